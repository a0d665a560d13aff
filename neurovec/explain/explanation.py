"""All that there is to say of one innermost loop, or of one call of a standard algorithm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.annotate.report import LoopReport
from neurovec.annotate.wrapped import NestReport
from neurovec.errors import shown
from neurovec.explain import remedies, steps
from neurovec.explain.causes import Cause, Kind
from neurovec.explain.observed import Verdict
from neurovec.explain.remedies import Remedy
from neurovec.explain.swaps import Swap
from neurovec.explain.unlocks import NO_ERRNO, Unlock
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.factors import SCALAR
from neurovec.transform.schedule import Schedule

_USUAL_GAIN = 1.3
"""When loops are sorted, a change without an estimate is taken to be worth this."""
_PLAIN_TO_SEE = (Reason.NO_COPY, Reason.IN_A_REWRITE, Reason.INNER_REWRITE, Reason.VECTORIZED_ALREADY)


@dataclass
class Explanation:
    path: Path
    line: int
    column: int
    """In the file as it is on disk."""
    function: str
    loop: LoopReport | None = None
    algorithm: str | None = None
    """It has one of these two."""
    is_vectorizing: bool = True
    verdict: Verdict | None = None
    """None if it never reaches the vectorizer."""
    unrolled_into: tuple[int, Verdict] | None = None
    """Then the line of the loop around it that does, and what becomes of that."""
    unlocks: list[Unlock] = field(default_factory=list)
    was_tried: bool = False
    """Whether it was compiled with the changes that might unlock it."""
    speedups: dict[Schedule, float] = field(default_factory=dict)
    """The policy's opinion of the legal hints."""
    lone: NestReport | None = None
    outer: list[NestReport] = field(default_factory=list)
    """What the wrapper makes of the loop alone, and of each loop around it, from the inside out."""
    unstorable: Refusal | None = None
    """Why `neurovec rewrite` doesn't do as the wrapper does."""
    swaps: list[Swap] = field(default_factory=list)
    may_split: bool = False
    """It could be taken out of the loop around it, which neurovec can't read."""
    shows_nest: bool = False
    """Of the loops in one rewritten nest, the first shows its steps and code."""

    @property
    def place(self) -> str:
        return f"{shown(self.path)}:{self.line}"

    @property
    def title(self) -> str:
        return f"{f'std::{self.algorithm} ' * bool(self.algorithm)}in {self.function}"

    @property
    def rewrites(self) -> list[NestReport]:
        """Those that it is part of. One for short rows may hold one for the usual sizes."""
        return [nest for nest in (self.lone, *self.outer) if nest and nest.schedule]

    @property
    def nest(self) -> NestReport | None:
        return next(iter(self.rewrites), None)

    @property
    def causes(self) -> Sequence[Cause]:
        return self.verdict.causes if self.verdict else ()

    @property
    def why_scalar(self) -> str | None:
        return "; ".join(cause.text for cause in self.causes) or None

    @property
    def remedies(self) -> list[Remedy]:
        found = list(remedies.of_algorithm(self.algorithm, self.causes)) if self.algorithm else []
        found += [remedies.of_rewrite(nest, nest is self.lone) for nest in self.rewrites]
        found += [remedies.of_storing(self.nest)] if self.nest and not self.unstorable else []
        found += remedies.of_hints(self.loop.outcome) if self.loop else ()
        found += [*map(remedies.of_swap, self.swaps), *remedies.of_locals(self.causes, self.lone)]
        if self.may_split and not self.nest and [cause.kind for cause in self.causes] == [Kind.ORDER]:
            found.append(remedies.of_split(self.outer[0].site.line))
        return remedies.in_order([*found, *(remedies.of_unlock(x, self.lone) for x in self.unlocks)])

    @property
    def best(self) -> Remedy | None:
        """The first of those that are expected to gain most."""
        return max(self.remedies, key=lambda remedy: remedy.speedup or _USUAL_GAIN, default=None)

    @property
    def share(self) -> float | None:
        """Of the profile's counts."""
        return self.loop.outcome.heat.share if self.loop and self.loop.outcome.heat else None

    @property
    def saving(self) -> float:
        """The part of its own time that its best remedy would save."""
        return 1 - 1 / (best.speedup or _USUAL_GAIN) if (best := self.best) else 0

    @property
    def importance(self) -> tuple[float, float, bool]:
        """Loops sort by the share of time that could be saved, if there is a profile, and then by gain."""
        return (self.share or 0) * max(self.saving, 0.01), self.saving, bool(self.causes)

    @property
    def llvm(self) -> str:
        if not self.is_vectorizing:
            return "doesn't vectorize in this build"
        if self.verdict:
            return _what_llvm_does(self.verdict, "its loop" if self.algorithm else "it")
        if self.loop and self.loop.outcome.refusal and self.loop.outcome.refusal.reason is Reason.HAS_PRAGMA:
            return "follows its pragma"
        if self.unrolled_into:
            line, verdict = self.unrolled_into
            return f"unrolls or replaces it, and {_what_llvm_does(verdict, f'the loop at line {line}')}"
        return "unrolls, replaces or drops it"

    @property
    def rows(self) -> list[tuple[str, str]]:
        """What every view says of it, each line with its label."""
        return [
            *(("profile", text) for text in self._heat()),
            ("LLVM", self.llvm),
            *((remedy.way.value, remedy.text) for remedy in self.remedies),
            *(("neurovec", text) for text in self._refusals()),
        ]

    @property
    def steps(self) -> list[tuple[str, str]]:
        return steps.in_words(self.nest) if self.shows_nest and self.nest else []

    @property
    def considered(self) -> list[str]:
        """The schedules beside the chosen one. Hints have a heat map."""
        nest = self.nest if self.shows_nest else None
        gains = {schedule: gain for schedule, gain in self.speedups.items() if not schedule.factors}
        gains |= {x: gain for x, gain in nest.speedups.items() if x != nest.schedule} if nest else {}
        return [f"{schedule}, {gain:.2f}x" for schedule, gain in gains.items()]

    def _heat(self) -> Iterator[str]:
        if self.loop and (heat := self.loop.outcome.heat):
            # The count of runs misses those that leave by `break`.
            is_counted = heat.trips and self.loop.outcome.candidates
            trips = f", {heat.trips:.0f} iterations a run" if is_counted else ""
            yield f"{heat.share:.1%} of the profile's counts{trips}"

    def _refusals(self) -> Iterator[str]:
        if self.nest:
            if self.unstorable and self.unstorable.reason in (Reason.HAS_COPY, Reason.BESIDE_A_COPY):
                yield "the source holds a copy already, from `neurovec rewrite`"
            elif self.unstorable and self.unstorable.reason is not Reason.NOT_ASKED:
                is_generic = "type-parameter-" in str(self.unstorable)  # So clang spells a `T`.
                why = "its types depend on template arguments" if is_generic else self.unstorable
                yield f"`neurovec rewrite` can't store it: {why}"
            return
        if [cause.kind for cause in self.causes] == [Kind.ERRNO] and self.was_tried and not self.unlocks:
            yield f"found that {NO_ERRNO} isn't enough to get it vectorized"
        if not self.loop:
            yield from ["changes no system header"] * bool(self.causes)
            return
        refusal = None if self.loop.outcome.choices else self.loop.outcome.refusal
        is_vectorized = bool(self.verdict and not self.causes)
        own = self.lone.refusal if self.lone and not is_vectorized else None
        if own and own.reason not in _PLAIN_TO_SEE and str(own) == str(refusal):
            yield f"no hint and no rewrite: {own}"
        else:
            yield from _why_no_hint(refusal)
            if own and own.reason not in _PLAIN_TO_SEE:
                yield _why_no_rewrite(own)
        lines: dict[str, list[str]] = {}
        for nest in self.outer if not is_vectorized else ():
            if nest.refusal and nest.refusal.reason not in _PLAIN_TO_SEE:
                lines.setdefault(_why_no_rewrite(nest.refusal), []).append(str(nest.site.line))
        for why, own_lines in lines.items():
            nests = "nests at lines" if own_lines[1:] else "nest at line"
            yield f"for the {nests} {' and '.join(own_lines)}, {why}"


def _why_no_rewrite(refusal: Refusal) -> str:
    return str(refusal) if refusal.reason is Reason.NO_REWRITE_GAIN else f"no rewrite: {refusal}"


def _why_no_hint(refusal: Refusal | None) -> Iterator[str]:
    if refusal is None or refusal.reason is Reason.NO_COPY:
        return
    if refusal.reason is Reason.LLVM_REFUSES:
        yield "no hint could change that"
    elif refusal.reason is Reason.NEEDS_FP_REORDER:  # Whether to advise that is for the remedies to say.
        yield f"no hint with the same bits: {dict(refusal.facts)['risk']}"
    else:
        yield f"no hint: {refusal}"


def _what_llvm_does(verdict: Verdict, loop: str) -> str:
    factors = verdict.factors
    if factors.width > 1:
        return f"vectorizes {loop} with VF {factors.width}, IF {factors.interleave}"
    count = "" if factors == SCALAR else f", IF {factors.interleave}"
    return f"keeps {loop} scalar{count}, because {'; and '.join(map(str, verdict.causes))}"
