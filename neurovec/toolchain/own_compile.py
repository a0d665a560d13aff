"""What the remarks of the build's own compile show, and where by them a change may gain.

Most files get no further, so it imports little. Debug information may shorten a path or map it to another,
so files go by their base names. Two of one name share their remarks, which only adds copies of a loop.
"""

# ruff: noqa: PTH119
import bisect
import re
from collections.abc import Collection, Container, Iterable
from os.path import basename

from neurovec.toolchain import record
from neurovec.toolchain.record import Remark
from neurovec.toolchain.remark_words import CALL, LIFTED_BY_A_HINT

_MATHS = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|erfc?|hypot|fmod|fm(a|in|ax)|fabs|l*abs"
    r"|floor|ceil|trunc|round|rint|nearbyint|copysign)f?"
)
_ALGORITHM = re.compile(r"_ZN?St(3__1)?\d+(accumulate|inner_product|reduce|transform|for_each)")
"""Other loops of libraries don't count, since nearly every file reaches some."""
_OBSTACLES = (
    {"NonSimpleLoad"},
    {"NonSimpleStore"},
    {"CantVectorizeInstructionReturnType"},
    {"LoopContainsUnsupportedTerminator"},
    {"LoopContainsSwitch", "CantComputeNumberOfIterations"},
)
"""A volatile or atomic object, intrinsics, and a call that may throw, which an older LLVM calls a switch."""


class OwnCompile:
    def __init__(self, text: bytes, diagnostics: str, cpu_seconds: float) -> None:
        """`text` is its optimization record."""
        self.diagnostics, self.cpu_seconds, self._text = diagnostics, cpu_seconds, text
        self.remarks, self._calls = record.read_remarks(text), record.read_calls(text)
        harmless = {(x.file, x.line) for x in self._calls if _MATHS.fullmatch(x.callee)}
        harmless.update(record.read_idioms(text))
        open_loops, blocked, hintable = (set[tuple[str, int]]() for _ in range(3))
        for final, reasons in record.verdicts(self.remarks):
            place = basename(final.file), final.line
            (blocked if _is_blocked(reasons, harmless) else open_loops).add(place)
            if final.name != record.MISSED or LIFTED_BY_A_HINT.issuperset(x.name for x in reasons):
                hintable.add(place)
        self._open, self._blocked, self._hintable = map(_Lines, (open_loops, blocked - open_loops, hintable))
        self._inlinable = _Lines((basename(x.file), x.line) for x in self._calls if x.callee_file)

    @property
    def inlined(self) -> frozenset[str]:
        """The functions that are inlined anywhere, or specialized."""
        return frozenset([*(x.callee for x in self._calls if x.is_inlined), *record.specialized(self._text)])

    def has_candidate(self, files: Collection[str]) -> bool:
        """A nest's inner loop may be that of a standard algorithm."""
        calls = (x for x in self._calls if basename(x.file) in files and _ALGORITHM.match(x.callee))
        homes = {*files, *(basename(call.callee_file) for call in calls)}
        return not homes.isdisjoint(self._open.by_file)

    def may_take_hint(self, name: str, lines: range) -> bool:
        return self._hintable.has(basename(name), lines)

    def may_hold_nest(self, name: str, lines: range) -> bool:
        """Whether a loop there is left after inlining and unrolling, or a call that may lead to one."""
        return any(places.has(basename(name), lines) for places in (self._open, self._inlinable))

    def is_blocked(self, name: str, lines: range) -> bool:
        """Whether a loop starts there that no nest around it could be rewritten with."""
        return self._blocked.has(basename(name), lines)


class _Lines:
    def __init__(self, places: Iterable[tuple[str, int]]) -> None:
        self.by_file: dict[str, list[int]] = {}
        for name, line in sorted(set(places)):
            self.by_file.setdefault(name, []).append(line)

    def has(self, name: str, lines: range) -> bool:
        own = self.by_file.get(name, [])
        return bisect.bisect_left(own, lines.start) < bisect.bisect_left(own, lines.stop)


def _is_blocked(reasons: list[Remark], harmless: Container[tuple[str, int]]) -> bool:
    """`harmless` has the places of the calls that a rewrite can deal with."""
    tags = {reason.name for reason in reasons}
    calls = (x for x in reasons if x.name == CALL and "-fno-math-errno" not in x.arguments)
    return any(map(tags.issuperset, _OBSTACLES)) or any((x.file, x.line) not in harmless for x in calls)
