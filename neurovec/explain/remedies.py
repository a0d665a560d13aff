"""What would make a loop faster, in words and in the order in which to try it."""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurovec.annotate.wrapped import NestReport
from neurovec.explain import algorithms
from neurovec.explain.causes import Cause, Kind, quoted
from neurovec.explain.swaps import Swap
from neurovec.explain.unlocks import FP_REORDER, NO_ERRNO, RESTRICT, Unlock
from neurovec.pipeline.outcome import Outcome
from neurovec.refusal import Reason
from neurovec.toolchain.factors import Factors
from neurovec.transform.hoist import Hoist

_LAST_DIGITS = "if floating-point results may change in their last digits"
_CONDITIONS = {
    RESTRICT: "if those never overlap",
    FP_REORDER: _LAST_DIGITS,
    NO_ERRNO: "if nothing reads errno after a maths function",
}


class Way(enum.StrEnum):
    """In the order of advice. All but the last keep the bits."""

    WRAPPER = "wrapper"
    REWRITE = "rewrite"
    HINT = "hint"
    BY_HAND = "by hand"
    FLAG = "flag"
    REORDER = "reorder"


class Remedy(NamedTuple):
    way: Way
    text: str
    speedup: float | None = None

    @property
    def keeps_bits(self) -> bool:
        return self.way is not Way.REORDER


def in_order(remedies: Sequence[Remedy]) -> list[Remedy]:
    return sorted(remedies, key=lambda remedy: list(Way).index(remedy.way))


def of_rewrite(nest: NestReport, is_own: bool) -> Remedy:
    what = "it" if is_own else f"the nest at line {nest.site.line}"
    rewritten, total = nest.instantiations
    some = f" in {rewritten} of its {total} instantiations" * (rewritten < total)
    sizes = " on short rows" * bool(nest.schedule and nest.schedule.is_for_some_sizes)
    gain = f", estimated {nest.speedup:.1f}x{sizes}" if nest.speedup else ""
    compiler = "CC=neurovec-cc CXX=neurovec-c++"
    return Remedy(
        Way.WRAPPER, f"the wrapper rewrites {what}{some}{gain}: build with {compiler}", nest.speedup
    )


def of_storing(nest: NestReport) -> Remedy:
    return Remedy(Way.REWRITE, "`neurovec rewrite` stores such a copy in the source", nest.speedup)


def of_hints(outcome: Outcome) -> Iterator[Remedy]:
    for choice in outcome.choices:
        how = "measured" if outcome.is_measured else "predicted"
        text = f"`neurovec annotate` stores the {choice.schedule.label} for {choice.isa}"
        text += f", {how} {choice.speedup:.2f}x" if choice.speedup else ""
        text += ", which reorders floating point" * choice.reorders_fp
        yield Remedy(Way.REORDER if choice.reorders_fp else Way.HINT, text, choice.speedup)


def of_swap(swap: Swap) -> Remedy:
    outer, inner = swap.outer.line, swap.inner.line
    text = f"swap the loops at {f'lines {outer} and' if outer != inner else 'line'} {inner}"
    text += "" if swap.is_plain else ", with the outer iterations' sums in an array"
    text += f", estimated {swap.speedup:.1f}x, if what they write overlaps nothing else"
    return Remedy(Way.BY_HAND, text, swap.speedup)


def of_split(line: int) -> Remedy:
    return Remedy(
        Way.BY_HAND,
        f"compute its sums for all of the loop at line {line} first, in a nest of their own that the wrapper"
        " can rewrite, if the rest of that loop changes nothing that they read",
    )


def of_locals(causes: Sequence[Cause], lone: NestReport | None) -> Iterator[Remedy]:
    """`lone` is what the wrapper makes of the loop alone, whose copy is that very change."""
    by_kind = {cause.kind: cause for cause in causes}
    if by_kind.keys() - {Kind.RELOAD, Kind.CONDITIONAL_LOAD, Kind.FIXED_STORE, Kind.ERRNO} or _is_in_vain(
        lone
    ):
        return
    changes, terms = [], "if no store really reaches that memory"
    if loads := by_kind.get(Kind.RELOAD) or by_kind.get(Kind.CONDITIONAL_LOAD):
        changes.append(f"load {quoted(loads.names) or 'its bound and pointers'} into locals before the loop")
        changes[-1] += " (of a container, also its `data()`)" * any("size()" in name for name in loads.names)
        terms = terms if loads.kind is Kind.RELOAD else "if that memory can always be read"
    if Kind.FIXED_STORE in by_kind:
        changes.append("keep what it updates in a local, to store after the loop")
        terms = "if no other access really reaches that memory"
    is_shown = bool(lone and lone.schedule and Hoist() in lone.schedule)
    flag = f" under {NO_ERRNO}" * (Kind.ERRNO in by_kind)
    effect = f"LLVM {'then vectorizes' if is_shown else 'may then vectorize'} it{flag}"
    yield from [Remedy(Way.BY_HAND, f"{' and '.join(changes)}, {terms}; {effect}")] * bool(changes)


def _is_in_vain(lone: NestReport | None) -> bool:
    """Whether a copy with its arrays apart and its invariants in locals was found to gain nothing."""
    return bool(
        lone and lone.refusal and lone.refusal.reason in (Reason.STAYS_SCALAR, Reason.NO_REWRITE_GAIN)
    )


def of_unlock(unlock: Unlock, lone: NestReport | None = None) -> Remedy:
    restrict = f"`restrict` on {', '.join(unlock.pointers)}"
    changes = (restrict if change == RESTRICT else change for change in unlock.changes)
    conditions = (_CONDITIONS.get(change, "if the CPU has those instructions") for change in unlock.changes)
    gets = unlock.result
    result = f"gives VF {gets.width}" if isinstance(gets, Factors) else f"allows the {gets.label}"
    gain = f" (predicted {unlock.speedup:.2f}x)" if unlock.speedup else ""
    way = Way.BY_HAND if RESTRICT in unlock.changes else Way.FLAG
    text = f"{' with '.join(changes)} {result}{gain}, {' and '.join(conditions)}"
    text += "; little gain is expected of that" * (unlock.changes == (RESTRICT,) and _is_in_vain(lone))
    return Remedy(Way.REORDER if FP_REORDER in unlock.changes else way, text, unlock.speedup)


def of_algorithm(name: str, causes: Sequence[Cause]) -> Iterator[Remedy]:
    """neurovec changes no system header, so its own remedies need the loop in the user's file."""
    kinds, start = {cause.kind for cause in causes}, "write it as a `for` loop"
    if name in algorithms.SEARCHES and kinds == {Kind.EXIT}:
        terms = "if it tests the numbers of a whole vector, array, span or string"
        yield Remedy(Way.BY_HAND, f"{start}: the wrapper vectorizes such a search, {terms}")
    elif name in algorithms.EXTREMES and kinds == {Kind.EXTREME}:
        terms = "if it compares plain numbers"
        yield Remedy(Way.BY_HAND, f"{start} that keeps the best index: the wrapper vectorizes that, {terms}")
    elif kinds and kinds <= {Kind.ERRNO, Kind.RELOAD}:
        yield Remedy(Way.BY_HAND, f"{start}, which the wrapper can rewrite")
    elif name in algorithms.REORDERING and kinds == {Kind.ORDER}:
        other = algorithms.REORDERING[name]
        yield Remedy(Way.REORDER, f"{start} for {FP_REORDER}, or call `{other}`, {_LAST_DIGITS}")
