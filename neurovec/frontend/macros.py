"""What can be told of a unit's macros from the text of their definitions, in any branch of an `#if`."""

import re
from collections.abc import Iterable

_DEFINITION = re.compile(rb"#[ \t]*define[ \t]+(\w+)(?:\([^)]*\))?((?:[^\\\r\n]|\\\r?\n|\\)*)")
_COMMENT = re.compile(rb"/\*.*?\*/|//.*|\\\r?\n", re.DOTALL)
_WORD = re.compile(rb"\w+")
_INNERMOST_PARENTHESES = re.compile(rb"\([^()]*\)")
_LOOP_HEADER = re.compile(rb"(for|while)\s*@")
_OBSCURE = re.compile(rb"[\"']|/\*")


class Macros:
    def __init__(self, texts: Iterable[bytes], flags: bytes) -> None:
        self._bodies: dict[bytes, list[bytes]] = {}
        for text in texts:
            for name, body in _DEFINITION.findall(text):
                self._bodies.setdefault(name, []).append(body)
        self._flags = flags

    def is_loop_header(self, name: bytes) -> bool:
        """Whether it is `for (…)` or `while (…)` and no more."""
        bodies = self._definitions(name)
        return bool(bodies) and all(_LOOP_HEADER.fullmatch(_outline(body)) for body in bodies)

    def ends_statement(self, name: bytes) -> bool:
        """Whether it ends in `;` or `}`, and so puts no pragma before what follows it."""
        bodies = self._definitions(name)
        return bool(bodies) and all(body.endswith((b";", b"}")) for body in bodies)

    def words_reached(self, text: bytes) -> set[bytes]:
        """Its words, and those of the macros that it may expand."""
        found: set[bytes] = set()
        pending = [text]
        while pending:
            new = set(_WORD.findall(pending.pop())) - found
            found |= new
            pending += [body for word in new for body in self._bodies.get(word, ())]
        return found

    def _definitions(self, name: bytes) -> list[bytes]:
        """None if one of them can't be read: a quote or an open comment may hide what follows."""
        bodies = [_COMMENT.sub(b" ", body).strip() for body in self._bodies.get(name, ())]
        is_in_flags = re.search(rb"(?:-D|\s)%s\b" % re.escape(name), self._flags)
        return [] if is_in_flags or any(map(_OBSCURE.search, bodies)) else bodies


def _outline(body: bytes) -> bytes:
    """With `@` for each pair of parentheses and what it holds."""
    while (shorter := _INNERMOST_PARENTHESES.sub(b"@", body)) != body:
        body = shorter
    return body
