"""Add lines to a text without moving what stands on its own."""

import bisect
import functools
import itertools

from neurovec.edit.replacement import Replacement, insertion
from neurovec.frontend.tokens import is_continued


def unseen_before(text: bytes, offset: int, lines: list[bytes]) -> Replacement:
    """For one compile: every token keeps its line and its column."""
    line = bisect.bisect_right(line_starts(text), offset)
    return before_statement(text, offset, [*lines, b"#line %d" % line], b"")


def before_statement(plain: bytes, offset: int, lines: list[bytes], split_mark: bytes) -> Replacement:
    """Put directives before a statement, which keeps its column. The mark shows where its line was split."""
    start, newline = line_start(plain, offset), line_ending(plain, offset)
    before = plain[start:offset]
    previous = plain[line_start(plain, max(0, start - 2)) : start].splitlines()
    if not before.strip(b" \t") and not (previous and is_continued(previous[-1])):
        return insertion(start, newline.join([*lines, b""]))
    first_half = before.rstrip(b" \t")
    added = [b"", *lines[:-1], lines[-1] + split_mark, padding(first_half)]
    return insertion(start + len(first_half), newline.join(added))


def padding(first_half: bytes | bytearray) -> bytes:
    return bytes(byte if byte == ord("\t") else ord(" ") for byte in first_half)


@functools.lru_cache(maxsize=4)  # The wrapper asks once for each hint.
def line_starts(text: bytes) -> list[int]:
    return [0, *itertools.accumulate(map(len, text.splitlines(keepends=True)))]


def line_start(text: bytes | bytearray, offset: int) -> int:
    start = text.rfind(b"\n", 0, offset) + 1
    return max(start, text.rfind(b"\r", start, offset) + 1)


def line_ending(text: bytes, offset: int) -> bytes:
    """The line ending in use here."""
    start = line_start(text, offset)
    before = text[max(0, start - 2) : start] or text[:4096].splitlines(keepends=True)[0]
    return b"\r\n" if before.endswith(b"\r\n") else b"\r" if before.endswith(b"\r") else b"\n"
