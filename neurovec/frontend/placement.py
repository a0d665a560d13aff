"""Refuse a loop for where it stands: its comments, pragmas, macros and directives."""

import os
from collections.abc import Callable

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, kind, walk
from neurovec.frontend.macros import Macros
from neurovec.frontend.tokens import Tokens
from neurovec.refusal import Reason, Refusal

_KEYWORDS = (b"for", b"while", b"do")
_INSTRUCTIONS = frozenset(("skip", "fp-reorder", "on", "off"))
_NEST_PRAGMAS = (b"collapse", b"simd", b"ordered", b"tile", b"unroll_and_jam", b"?")


def statement_start(tokens: Tokens, loop: Cursor) -> int:
    """The index of its first token, attributes included."""
    return tokens.attributes_start(tokens.at(loop.location.offset))


def scoped_instructions(tokens: Tokens, function: Cursor) -> list[tuple[range, set[str]]]:
    """The comments on a function and on its conditions and labels, each with the offsets that it covers."""
    headings = [function]

    def visit(cursor: Cursor, _: Cursor) -> int:
        if kind(cursor) in (kinds.IF, kinds.LABEL, kinds.SWITCH):
            headings.append(cursor)
        return VISIT_CHILDREN

    walk(function, visit)
    spans = (range(heading.extent.start.offset, heading.extent.end.offset) for heading in headings)
    return [(span, words) for span in spans if (words := tokens.instructions(tokens.at(span.start)))]


def is_included_in_a_class(function: Cursor) -> bool:
    """Whether what stands at the top of its file is a member."""
    scope = function.semantic_parent if kind(function) == kinds.LAMBDA else function
    while scope is not None:
        if kind(scope) in kinds.CLASSES and libclang.file_of(scope) != libclang.file_of(function):
            return True
        scope = scope.lexical_parent
    return False


def binding(pragmas: list[bytes], ignores_openmp: bool) -> list[bytes]:
    """Those that may change how a loop is compiled. `?` is a macro, and an `#include` may hold any."""
    known = b"clang GCC unroll nounroll unroll_and_jam nounroll_and_jam acc STDC float_control loop".split()
    known += [b"omp"] * (not ignores_openmp)

    def binds(words: list[bytes]) -> bool:
        is_pragma = words[1:2] == [b"pragma"]
        return not is_pragma or (b"".join(words[2:3]) in known and words[3:4] != [b"diagnostic"])

    return [pragma for pragma in pragmas if binds(pragma.split())]


def placement_refusal(
    tokens: Tokens,
    loop: Cursor,
    outer: list[Cursor],
    instructions: set[str],
    ignores_openmp: bool,
    refuses_directives: bool = True,
    macros: Callable[[], Macros] | None = None,
    own_pragmas: int = 0,
) -> Refusal | None:
    """`instructions` are the words of the `neurovec:` comments that cover the loop.

    With `macros`, a loop may be or follow one whose definition shows that it is harmless. The caller
    answers for `own_pragmas` pragmas right before it.
    """

    def pragmas_before(first: int) -> list[bytes]:
        found = binding(tokens.pragmas_before(first), ignores_openmp)
        if found == [b"?"] and macros and (name := tokens.macro_before(first)):
            return [] if macros().ends_statement(name) or macros().is_loop_header(name) else found
        return found

    where, first = loop.location, statement_start(tokens, loop)
    keyword, file_name = tokens.at(where.offset), libclang.file_name(where.file)
    if unknown := instructions - _INSTRUCTIONS:
        return Reason.UNKNOWN_COMMENT(word=min(unknown))
    if "skip" in instructions or tokens.is_switched_off(keyword):
        return Reason.MARKED_OFF()
    if tokens[keyword] not in _KEYWORDS:
        is_in_arguments = any(parent.location.offset == where.offset for parent in outer)
        if is_in_arguments or not (macros and macros().is_loop_header(tokens[keyword])):
            return Reason.IN_A_MACRO()
    if (pragmas := pragmas_before(first))[own_pragmas:]:
        return Reason.AFTER_A_MACRO() if pragmas == [b"?"] else Reason.HAS_PRAGMA()
    if not ignores_openmp and any(tokens[at] == b"omp" for at in range(first, keyword)):
        return Reason.HAS_PRAGMA()  # As an attribute.
    for parent in outer:
        around = b" ".join(pragmas_before(statement_start(tokens, parent)))
        if any(word in around for word in _NEST_PRAGMAS):
            return Reason.OUTER_PRAGMA(parent.location.line)
    if refuses_directives and tokens.has_directive(first, loop.extent.end.offset):
        return Reason.HAS_DIRECTIVES()
    if libclang.presumed_line(where) != (file_name, where.line):
        return Reason.AFTER_LINE_DIRECTIVE()
    if "\ufffd" in os.fsencode(file_name).decode(errors="replace"):
        return Reason.PATH_NOT_UTF8()
    return Reason.MODULE_UNIT() if tokens.is_module_unit() else None
