"""A unified diff of two texts that differ only in their hints."""

import bisect
import difflib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.edit.stored import strip

# difflib's time grows with lines times changes, so it is given this many lines at a time.
_STRETCH = 100


def hunks(path: Path, old: bytes, new: bytes) -> Iterator[bytes]:
    before, after = _lines(old), _lines(new)
    cuts = [(0, 0), *zip(_cuts(path, old), _cuts(path, new), strict=True), (len(before), len(after))]
    for group in _Matcher(before, after, cuts).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_span(first[1], last[2]), _span(first[3], last[4]))
        for tag, old_start, old_end, new_start, new_end in group:
            lines = [(b" " if tag == "equal" else b"-") + line for line in before[old_start:old_end]]
            lines += [b"+" + line for line in after[new_start:new_end] if tag != "equal"]
            yield from (x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines)


class _Matcher(difflib.SequenceMatcher[bytes]):
    def __init__(self, old: list[bytes], new: list[bytes], cuts: Sequence[tuple[int, int]]) -> None:
        super().__init__(a=(), b=())
        self._old, self._new, self._cuts = old, new, cuts

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks = [difflib.Match(0, 0, 0)]
        for (old_start, new_start), (old_end, new_end) in itertools.pairwise(self._cuts):
            stretches = self._old[old_start:old_end], self._new[new_start:new_end]
            for a, b, size in difflib.SequenceMatcher(None, *stretches, False).get_matching_blocks()[:-1]:
                last = blocks[-1]
                if (last.a + last.size, last.b + last.size) == (old_start + a, new_start + b):
                    blocks[-1] = last._replace(size=last.size + size)
                else:
                    blocks.append(difflib.Match(old_start + a, new_start + b, size))
        return [*blocks, difflib.Match(*self._cuts[-1], 0)]


def _cuts(path: Path, text: bytes) -> list[int]:
    """The numbers of the lines where the stretches of the text without hints begin."""
    edited, ends = strip(text, path), _ends(text)
    return [bisect.bisect_right(ends, edited.position(x)) for x in _ends(edited.plain)[_STRETCH::_STRETCH]]


def _ends(text: bytes) -> list[int]:
    return list(itertools.accumulate(map(len, _lines(text))))


def _lines(text: bytes) -> list[bytes]:
    """Lines as `patch` sees them: only a line feed ends one."""
    *ended, last = text.split(b"\n")
    return [line + b"\n" for line in ended] + [last] * bool(last)


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)
