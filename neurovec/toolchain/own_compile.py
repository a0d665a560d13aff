"""What the remarks of the build's own compile show, and where by them a change may gain.

Most files get no further, so it imports little. Debug information may shorten a path or map it to another,
so files go by their base names. Two of one name share their remarks, which only adds copies of a loop.
"""

# ruff: noqa: PTH119
import bisect
import re
from collections.abc import Collection, Iterable
from os.path import basename

from neurovec.toolchain import record
from neurovec.toolchain.record import Call, Remark
from neurovec.toolchain.remark_words import CALL, LIFTED_BY_A_HINT

_MATHS = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|erfc?|hypot|fmod|fm(a|in|ax)|fabs|l*abs"
    r"|floor|ceil|trunc|round|rint|nearbyint|copysign)f?"
)
_FAILED_CHECK = re.compile(r"__assert_fail|abort|_ZN?St(3__1)?\d+__(throw_|glibcxx_assert|libcpp_verbose)")
_INTRINSIC = re.compile(r"(_ZL\d+)?(_mm\d*_|v[a-z0-9_]+_[fpsu](8|16|32|64))")
_ALGORITHM = re.compile(r"_ZN?St(3__1)?\d+(accumulate|inner_product|reduce|transform|for_each)")
"""Other loops of libraries don't count, since nearly every file reaches some."""
_ALGORITHM_FILES = """stl_numeric.h stl_algo.h numeric accumulate.h inner_product.h reduce.h transform.h
    transform_reduce.h for_each.h"""
_VOLATILE = ("NonSimpleLoad", "NonSimpleStore")
_VECTOR, _THROWING_CALL = "CantVectorizeInstructionReturnType", "LoopContainsUnsupportedTerminator"
_SWITCH, _UNCOUNTED = "LoopContainsSwitch", "CantComputeNumberOfIterations"
_BLOCKED, _DOUBTFUL, _OPEN = range(3)
"""What a loop means for a rewrite. A doubtful one is read, but no file is parsed for its sake."""


class OwnCompile:
    def __init__(self, text: bytes, diagnostics: str, cpu_seconds: float) -> None:
        """`text` is its optimization record."""
        self.diagnostics, self.cpu_seconds, self._text = diagnostics, cpu_seconds, text
        self.remarks, self._calls = record.read_remarks(text), record.read_calls(text)
        self._open_files: set[str] = set()
        obstacles = _Obstacles(self._calls, record.read_idioms(text))
        unblocked, blocked, hintable = (set[tuple[str, int]]() for _ in range(3))
        for final, reasons in record.verdicts(self.remarks):
            place, prospect = (basename(final.file), final.line), obstacles.prospect(reasons)
            (blocked if prospect == _BLOCKED else unblocked).add(place)
            if prospect == _OPEN:
                self._open_files.add(place[0])
            if final.name != record.MISSED or LIFTED_BY_A_HINT.issuperset(x.name for x in reasons):
                hintable.add(place)
        self._open, self._blocked, self._hintable = map(_Lines, (unblocked, blocked - unblocked, hintable))
        self._inlinable = _Lines((basename(x.file), x.line) for x in self._calls if x.is_defined)

    @property
    def inlined(self) -> frozenset[str]:
        """The functions that are inlined anywhere, or specialized."""
        return frozenset([*record.inlined(self._calls), *record.specialized(self._text)])

    def has_candidate(self, files: Collection[str]) -> bool:
        """A nest's inner loop may be that of a standard algorithm."""
        uses_one = any(_ALGORITHM.match(x.callee) and basename(x.file) in files for x in self._calls)
        return not self._open_files.isdisjoint([*files, *_ALGORITHM_FILES.split() * uses_one])

    def may_take_hint(self, name: str, lines: range) -> bool:
        return self._hintable.has(basename(name), lines)

    def may_hold_nest(self, name: str, lines: range) -> bool:
        """Whether a loop there is left after inlining and unrolling, or a call that may lead to one."""
        return any(places.has(basename(name), lines) for places in (self._open, self._inlinable))

    def is_blocked(self, name: str, lines: range) -> bool:
        """Whether a loop starts there that no nest around it could be rewritten with.

        One on the first or the last line may stand beside the nest.
        """
        return self._blocked.has(
            name := basename(name), lines[1:-1] if self._open.has(name, lines) else lines
        )


class _Lines:
    def __init__(self, places: Iterable[tuple[str, int]]) -> None:
        self._by_file: dict[str, list[int]] = {}
        for name, line in sorted(set(places)):
            self._by_file.setdefault(name, []).append(line)

    def has(self, name: str, lines: range) -> bool:
        own = self._by_file.get(name, [])
        return bisect.bisect_left(own, lines.start) < bisect.bisect_left(own, lines.stop)


class _Obstacles:
    """LLVM's reasons name no callee and no type, so the inliner's remarks have to tell what is behind one."""

    def __init__(self, calls: Collection[Call], idioms: Iterable[tuple[str, int]]) -> None:
        self._callers: dict[str, set[str]] = {}
        for call in calls:
            self._callers.setdefault(call.callee, set()).add(call.caller)
        external = self._callers.keys() - {x.callee for x in calls if x.is_defined}
        maths = set(filter(_MATHS.fullmatch, self._callers))
        self._with_maths = {caller for name in maths for caller in self._callers[name]}
        self._with_vectors = self._reaching(filter(_INTRINSIC.match, self._callers))
        self._opaque = self._reaching(x for x in external - maths if not _FAILED_CHECK.match(x))
        """The functions that a rewrite can't follow."""
        kept = [x for x in calls if not x.is_inlined and not _FAILED_CHECK.match(x.callee)]
        self._by_line = dict.fromkeys(((x.file, x.line) for x in kept if x.line), _BLOCKED)
        self._by_line |= {(x.file, x.line): _OPEN for x in kept if x.callee not in self._opaque}
        self._by_line |= dict.fromkeys(idioms, _OPEN)

    def prospect(self, reasons: list[Remark]) -> int:
        is_counted = all(x.name != _UNCOUNTED for x in reasons)
        return min((self._of(x) for x in reasons if not (x.name == _SWITCH and is_counted)), default=_OPEN)

    def _of(self, reason: Remark) -> int:
        place = reason.file, reason.line
        if reason.name == CALL and "-fno-math-errno" not in reason.arguments:
            if not reason.line:  # LLVM has merged the calls of two branches.
                return _OPEN if reason.function in self._with_maths else _DOUBTFUL
            return self._by_line.get(place, _DOUBTFUL)  # It goes through a pointer, or copies a struct.
        if reason.name == _THROWING_CALL:
            return self._by_line.get(place, _BLOCKED)
        if reason.name == _SWITCH:  # It may be a chain of ||, or to an older LLVM a call that may throw.
            return self._by_line.get(place, _DOUBTFUL if reason.function in self._opaque else _OPEN)
        if reason.name == _VECTOR:  # A small struct of floats is passed as a vector too.
            return _BLOCKED if reason.function in self._with_vectors else _OPEN
        return _BLOCKED if reason.name in _VOLATILE else _OPEN

    def _reaching(self, functions: Iterable[str]) -> set[str]:
        """These, and all that lead to a call of one."""
        pending = list(found := set(functions))
        while pending:
            pending += (new := self._callers.get(pending.pop(), set()) - found)
            found |= new
        return found
