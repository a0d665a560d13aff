"""Gather what there is to say of each loop. Nothing is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import Options, plan_annotation
from neurovec.annotate.wrapped import NestReport
from neurovec.explain import words
from neurovec.explain.unlocks import FP_REORDER, Unlock, find_unlocks
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import FixedSchedule, Policy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import choose
from neurovec.refusal import Reason
from neurovec.toolchain.factors import AUTO
from neurovec.toolchain.remarks import Copy
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import legal_schedules
from neurovec.transform.subject import Subject
from neurovec.workers import RunJobs, Track, workers

Key = tuple[Path, int]

_USUAL_GAIN = 1.3
"""When loops are sorted, a change without an estimate is taken to be worth this."""
_USUAL_HINT = FixedSchedule(Schedule.of_factors((4, AUTO)))


@dataclass
class Explanation:
    loop: LoopReport
    why_scalar: str | None = None
    unlocks: list[Unlock] = field(default_factory=list)
    speedups: dict[Schedule, float] = field(default_factory=dict)
    """The policy's opinion of the legal schedules."""
    is_vectorizing: bool = False
    nest: NestReport | None = None
    """The nest around it that the wrapper would rewrite."""

    @property
    def outcome(self) -> Outcome:
        return self.loop.outcome

    @property
    def importance(self) -> tuple[float, float, bool]:
        """Loops sort by the share of time that could be saved, if there is a profile, and then by gain."""
        gains = [choice.speedup for choice in self.outcome.choices] + [
            unlock.speedup for unlock in self.unlocks
        ]
        saving = 1 - 1 / max((gain or _USUAL_GAIN for gain in gains), default=1)
        share = self.outcome.heat.share if self.outcome.heat else 0
        return share * max(saving, 0.01), saving, self.why_scalar is not None

    @property
    def llvm(self) -> str:
        if not self.is_vectorizing:
            return "doesn't vectorize in this build"
        because = f", because {self.why_scalar}" if self.why_scalar else ""
        return words.what_llvm_does(self.outcome.llvm) + because

    @property
    def choice(self) -> str:
        refusal, how = self.outcome.refusal, "measured" if self.outcome.is_measured else "predicted"
        choices = [
            f"{choice.schedule.label} for {choice.isa}"
            + (f", {how} {choice.speedup:.2f}x" if choice.speedup else "")
            for choice in self.outcome.choices
        ]
        if self.nest:
            rewrite = f"the wrapper rewrites the nest at line {self.nest.site.line}, with the same results"
            return "; ".join([rewrite, *(f"`annotate` stores the {choice}" for choice in choices)])
        if not choices and refusal and refusal.reason is Reason.LLVM_REFUSES:
            return "no hint could change that"
        return "; ".join(choices) or f"no hint: {refusal}"

    @property
    def suggestions(self) -> list[str]:
        return list(map(words.suggestion, self.unlocks))

    @property
    def heat(self) -> str | None:
        if (heat := self.outcome.heat) is None:
            return None
        # The count of runs misses those that leave by `break`.
        trips = f", {heat.trips:.0f} iterations a run" if heat.trips and self.outcome.candidates else ""
        return f"{heat.share:.1%} of the profile's counts{trips}"


def explain(paths: Sequence[Path], options: Options, track: Track) -> tuple[list[Explanation], Report]:
    """Explain what `annotate` would do with each loop. What matters most comes first."""
    report = plan_annotation(paths, replace(options, probing=Probing.ALL), track)
    assert report.project and report.results
    found = {loop.outcome.site.key: Explanation(loop) for loop in report.loops}
    analyses = report.results.units
    _add_reasons(found, analyses)
    rewritten = [nest for nest in report.nests if nest.schedule]
    for explanation in found.values():
        place = explanation.outcome.site.path, explanation.loop.line, explanation.loop.column
        explanation.nest = next((nest for nest in rewritten if nest.holds(*place)), None)
    rated = [explanation for explanation in found.values() if explanation.outcome.candidates]
    opinions = options.policy.speedups([explanation.outcome.candidates[0] for explanation in rated])
    for explanation, speedups in zip(rated, opinions, strict=True):
        explanation.speedups = speedups
    with workers(report.project, options.jobs, track) as run:
        for pairs in run(find_unlocks, analyses, "Trying suggestions"):
            for site, unlock in pairs:
                own = found[site.key].unlocks if site.key in found else []
                if FP_REORDER in unlock.changes and site.key in found and found[site.key].nest:
                    continue
                own += [unlock] * all(unlock.changes != other.changes for other in own)
        for policy in () if options.fp_reorder else (options.policy.adviser, _USUAL_HINT):
            _add_reordering(found, report.project, analyses, policy, run)
    return sorted(found.values(), key=lambda explanation: explanation.importance, reverse=True), report


def shown_nests(report: Report) -> list[NestReport]:
    """The rewritten ones first. One inside those needs no word of its own."""
    nests = (x for x in report.nests if not (x.refusal and x.refusal.reason is Reason.IN_A_REWRITE))
    return sorted(nests, key=lambda nest: nest.schedule is None)


def _add_reasons(found: dict[Key, Explanation], analyses: Sequence[UnitAnalysis]) -> None:
    copies: dict[Key, list[Copy]] = {}
    for loop in (instance.subject for analysis in analyses for instance in analysis.instances):
        copies.setdefault(loop.site.key, []).extend(loop.copies)
        if loop.site.key in found and loop.target.vectorizes:
            found[loop.site.key].is_vectorizing = True
    for key, explanation in found.items():
        if explanation.outcome.llvm and explanation.outcome.llvm.width == 1:
            explanation.why_scalar = words.why_scalar(copies[key])


def _add_reordering(
    found: dict[Key, Explanation],
    project: Project,
    analyses: Sequence[UnitAnalysis],
    policy: Policy,
    run: RunJobs[Project],
) -> None:
    """Suggest --fp-reorder for the loops that the policy would then change."""

    def could_gain(subject: Subject) -> bool:
        if (
            policy is _USUAL_HINT
        ):  # It has no opinion, so it gets only what LLVM itself would like to reorder.
            return any(copy.needs_fp_reorder for copy in subject.copies)
        return any(
            checked.legal.reorders_fp
            for checked in legal_schedules(replace(subject, may_reorder=True)).values()
        )

    locked = {
        key
        for key, explanation in found.items()
        if not explanation.outcome.choices
        and not explanation.nest
        and not any(FP_REORDER in unlock.changes for unlock in explanation.unlocks)
        and any(could_gain(candidate.subject) for candidate in explanation.outcome.candidates)
    }
    narrowed = [
        replace(analysis, instances=[loop for loop in analysis.instances if loop.site.key in locked])
        for analysis in analyses
    ]
    for outcome in choose(replace(project, fp_reorder=True), narrowed, policy, run).outcomes:
        if choice := next((choice for choice in outcome.choices if choice.reorders_fp), None):
            found[outcome.site.key].unlocks.insert(
                0, Unlock((FP_REORDER,), choice.schedule, (), choice.speedup)
            )
