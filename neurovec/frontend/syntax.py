"""Parse text with tree-sitter, which needs no headers or flags."""

import functools

import tree_sitter
import tree_sitter_c
import tree_sitter_cpp

_WRAPPER = b"void f() {"
_LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")


def parse(text: bytes, language: str) -> tree_sitter.Node:
    return _parser(language).parse(text).root_node


def parse_nest(nest: bytes, offset: int, language: str) -> tuple[tree_sitter.Node, tree_sitter.Node]:
    """The trees of a nest and of its loop at `offset`.

    The nest is parsed alone, so that a macro which confuses tree-sitter elsewhere in the file does no harm.
    """
    root = parse(_WRAPPER + nest + b"\n}", language)

    def loop_at(start: int) -> tree_sitter.Node:
        keyword = root.descendant_for_byte_range(start, start + 1)
        return keyword.parent if keyword and keyword.parent and keyword.parent.type in _LOOPS else root

    return loop_at(len(_WRAPPER)), loop_at(len(_WRAPPER) + offset)


def loop_text(text: bytes, offset: int) -> bytes:
    """The loop that starts at this offset, or nothing."""
    keyword = parse(text, "c++").descendant_for_byte_range(offset, offset + 1)
    return (
        (keyword.parent.text or b"") if keyword and keyword.parent and keyword.parent.type in _LOOPS else b""
    )


@functools.cache
def _parser(language: str) -> tree_sitter.Parser:
    grammar = tree_sitter_cpp if language == "c++" else tree_sitter_c
    return tree_sitter.Parser(tree_sitter.Language(grammar.language()))
