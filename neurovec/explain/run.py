"""Gather what there is to say of each loop. Nothing is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import Options, plan_annotation
from neurovec.explain import words
from neurovec.explain.unlocks import FP_REORDER, Unlock, find_unlocks
from neurovec.pipeline.choosers import Chooser, FixedHint
from neurovec.pipeline.decide import Verdict, decide
from neurovec.pipeline.pool import RunJobs, project_workers
from neurovec.pipeline.survey import Survey
from neurovec.pipeline.trial import try_hints
from neurovec.toolchain.factors import AUTO, Factors
from neurovec.toolchain.remarks import Copy
from neurovec.workers import Track

Key = tuple[Path, int]

_USUAL_GAIN = 1.3
"""Only for sorting: what an unlock without an estimate is taken to be worth."""


@dataclass
class Explanation:
    loop: LoopReport
    why_scalar: str | None = None
    unlocks: list[Unlock] = field(default_factory=list)
    gains: dict[Factors, float] = field(default_factory=dict)
    """For the hints that the gate allows."""
    is_vectorizing: bool = False

    @property
    def importance(self) -> tuple[float, float, bool]:
        """The share of time that could be saved, if there is a profile; then the gain."""
        verdict = self.loop.verdict
        known = [
            each or _USUAL_GAIN for each in (*verdict.hints.values(), *(x.speedup for x in self.unlocks))
        ]
        saving, share = 1 - 1 / max(known, default=1), verdict.heat.share if verdict.heat else 0
        return share * max(saving, 0.01), saving, self.why_scalar is not None

    @property
    def llvm(self) -> str:
        if not self.is_vectorizing:
            return "doesn't vectorize in this build"
        because = f", because {self.why_scalar}" if self.why_scalar else ""
        return words.what_llvm_does(self.loop.verdict.llvm) + because

    @property
    def choice(self) -> str:
        verdict = self.loop.verdict
        how = "measured" if verdict.is_measured else "predicted"
        hints = [
            f"hint {each.hint} for {each.guard.isa}" + (f", {how} {speedup:.2f}x" if speedup else "")
            for each, speedup in verdict.hints.items()
        ]
        if not hints and (verdict.reason or "").startswith("LLVM can't"):
            return "no hint could change that"
        return "; ".join(hints) or f"no hint: {verdict.reason}"

    @property
    def suggestions(self) -> list[str]:
        return list(map(words.suggestion, self.unlocks))

    @property
    def heat(self) -> str | None:
        if (heat := self.loop.verdict.heat) is None:
            return None
        # The count of runs misses those that leave by `break`.
        trips = f", {heat.trips:.0f} iterations a run" if heat.trips and self.loop.verdict.candidates else ""
        return f"{heat.share:.1%} of the profile's counts{trips}"


def explain(paths: Sequence[Path], options: Options, track: Track) -> tuple[list[Explanation], Report]:
    """What matters most comes first."""
    report = plan_annotation(paths, replace(options, probes_all=True), track)
    assert report.project is not None
    found = {loop.verdict.site.key: Explanation(loop) for loop in report.loops}
    _add_reasons(found, report.surveys)
    chooser = options.chooser
    rated = [each for each in found.values() if each.loop.verdict.candidates]
    for each, gains in zip(rated, chooser.gains([x.loop.verdict.candidates[0] for x in rated]), strict=True):
        each.gains = gains
    with project_workers(report.project, options.jobs, track) as run:
        for pairs in run(find_unlocks, report.surveys, "Trying suggestions"):
            for site, unlock in pairs:
                own = found[site.key].unlocks if site.key in found else []
                own += [unlock] * all(unlock.changes != other.changes for other in own)
        for reorderer in (chooser.adviser, FixedHint(Factors(4, AUTO))) if not options.fp_reorder else ():
            _add_reordering(found, report.surveys, reorderer, run)
    return sorted(found.values(), key=lambda each: each.importance, reverse=True), report


def _add_reasons(found: dict[Key, Explanation], surveys: Sequence[Survey]) -> None:
    copies: dict[Key, list[Copy]] = {}
    for view in (view for survey in surveys for view in survey.views):
        copies.setdefault(view.site.key, []).extend(view.copies)
        if view.site.key in found and view.target.vectorizes:
            found[view.site.key].is_vectorizing = True
    for key, each in found.items():
        if each.loop.verdict.llvm and each.loop.verdict.llvm.width == 1:
            each.why_scalar = words.why_scalar(copies[key])


def _add_reordering(
    found: dict[Key, Explanation], surveys: Sequence[Survey], chooser: Chooser, run: RunJobs
) -> None:
    """The model is asked of every floating-point loop, and a fixed hint only of those that need it."""

    def is_open(key: Key) -> bool:
        each = found.get(key)
        if each is None or each.loop.verdict.hints or any(FP_REORDER in x.changes for x in each.unlocks):
            return False
        gates = [candidate.gate for candidate in each.loop.verdict.candidates]
        if isinstance(chooser, FixedHint):
            return any(copy.needs_fp_reorder for gate in gates for copy in gate.copies)
        return any(gate.fp_risk(Factors(2, 1)) for gate in gates)

    narrowed = [replace(x, views=[view for view in x.views if is_open(view.site.key)]) for x in surveys]
    verdicts: list[Verdict] = decide(
        narrowed, chooser, True, lambda x: run(try_hints, x, "Trying suggestions")
    )
    for verdict in verdicts:
        unlocks = [
            Unlock((FP_REORDER,), x.hint, speedup=gain) for x, gain in verdict.hints.items() if x.reorders
        ]
        found[verdict.site.key].unlocks[:0] = unlocks[:1]
