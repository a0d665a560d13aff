"""Edits as values, and the one splicer. The wrapper's cache hit uses it, so it imports nothing."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Replacement(tuple[int, int, bytes]):
    """New text for the bytes from `start` up to `end`. If those are equal, it is an insertion."""

    __slots__ = ()

    def __new__(cls, start: int, end: int, text: bytes) -> "Replacement":
        return super().__new__(cls, (start, end, text))

    def __getnewargs__(self) -> tuple[int, int, bytes]:
        return self[0], self[1], self[2]


def insertion(offset: int, text: bytes) -> Replacement:
    return Replacement(offset, offset, text)


def splice(text: bytes, replacements: "Iterable[tuple[int, int, bytes]]") -> bytes:
    """Insertions at one offset keep their order. Raises ValueError if two replacements overlap."""
    pieces, position = [], 0
    for start, end, new in sorted(replacements, key=lambda replacement: replacement[:2]):
        if not position <= start <= end <= len(text):
            raise ValueError(f"the replacement of bytes {start} to {end} overlaps another, or the text's end")
        pieces += [text[position:start], new]
        position = end
    return b"".join([*pieces, text[position:]])
