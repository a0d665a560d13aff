"""Gather what there is to say of each loop. Nothing is written."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import Options, plan_annotation
from neurovec.annotate.wrapped import NestReport
from neurovec.edit.lines import line_starts
from neurovec.edit.stored import strip
from neurovec.explain import obstacles
from neurovec.explain.causes import Kind
from neurovec.explain.explanation import Explanation
from neurovec.explain.observed import Observed, Verdict, observe
from neurovec.explain.swaps import find_swaps, may_split
from neurovec.explain.unlocks import FP_REORDER, Unlock, find_unlocks
from neurovec.files import read_source
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.policy import FixedSchedule, Policy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import choose
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.factors import AUTO
from neurovec.toolchain.probe import Place
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import legal_schedules
from neurovec.transform.subject import Subject
from neurovec.workers import RunJobs, Track, workers

PlanRewrites = Callable[[Sequence[Path], Options, Track], Report]
"""What `neurovec rewrite` would do."""

_WORTH_OTHER_BITS = 1.2
_USUAL_HINT = FixedSchedule(Schedule.of_factors((4, AUTO)))


def explain(
    paths: Sequence[Path], options: Options, track: Track, plan_rewrites: PlanRewrites
) -> tuple[list[Explanation], Report]:
    """Explain each innermost loop and each call of a standard algorithm. What matters most comes first."""
    report = plan_annotation(paths, replace(options, probing=Probing.ALL), track)
    assert report.project and report.results
    project, analyses = report.project, report.results.units
    # Its places are in the texts without hints, as those of every compile here are.
    found = {loop.outcome.site.place: _of_loop(loop) for loop in report.loops}
    _add_nests(found, report.nests)
    rated = [
        (x, x.loop.outcome.candidates[0]) for x in found.values() if x.loop and x.loop.outcome.candidates
    ]
    for (explanation, _), speedups in zip(rated, options.policy.speedups([x for _, x in rated]), strict=True):
        explanation.speedups = speedups
    with workers(project, options.jobs, track) as run:
        _add_findings(found, run(_examine, analyses, "Trying suggestions"), project.texts)
        for policy in () if options.fp_reorder else (options.policy.adviser, _USUAL_HINT):
            _add_reordering(found, project, analyses, policy, run)
    for explanation in found.values():
        explanation.unlocks = _worthwhile_unlocks(explanation)
    rewritten = [explanation for explanation in found.values() if explanation.nest]
    if rewritten and options.wrapper_policy:
        files = list(dict.fromkeys(explanation.path for explanation in rewritten))
        # A header's copy must hold in its includers, which are looked for among the paths.
        named = files if all(any(x.unit.path == path for x in analyses) for path in files) else paths
        _add_storing(rewritten, plan_rewrites(named, replace(options, policy=options.wrapper_policy), track))
    ordered = sorted(found.values(), key=lambda explanation: explanation.importance, reverse=True)
    for explanation in {x.nest.site.key: x for x in reversed(ordered) if x.nest}.values():
        explanation.shows_nest = True
    return ordered, report


def shown_nests(report: Report) -> list[NestReport]:
    """The rewritten ones first. One inside those, or a lone loop that is refused, is left out."""
    nests = (x for x in report.nests if not (x.refusal and x.refusal.reason is Reason.IN_A_REWRITE))
    return sorted((x for x in nests if x.schedule or not x.site.is_innermost), key=lambda x: not x.schedule)


def _of_loop(loop: LoopReport) -> Explanation:
    """With LLVM's own reasons, until the IR tells more."""
    outcome = loop.outcome
    subjects = [instance.subject for instance in outcome.instances]
    explanation = Explanation(loop.path, loop.line, loop.column, outcome.site.function, loop)
    explanation.is_vectorizing = any(subject.target.vectorizes for subject in subjects)
    if outcome.llvm:
        scalar = [copy for subject in subjects for copy in subject.copies if copy.outcome.width == 1]
        copy = (
            max(scalar, key=lambda x: (bool(x.refusal), x.needs_fp_reorder))
            if outcome.llvm.width == 1
            else None
        )
        explanation.verdict = Verdict(outcome.llvm, obstacles.causes(copy, {}, str) if copy else ())
    return explanation


def _add_nests(found: Mapping[Place, Explanation], nests: Sequence[NestReport]) -> None:
    by_file: dict[Path, list[NestReport]] = {}
    for nest in reversed(nests):  # Inner ones first.
        by_file.setdefault(nest.site.path, []).append(nest)
    swaps = {nest.site.key: list(find_swaps(nest)) for nest in nests}
    for (path, _, _), explanation in found.items():
        place = path, explanation.line, explanation.column
        for nest in (nest for nest in by_file.get(path, ()) if nest.holds(*place)):
            if nest.site.place == place:
                explanation.lone = nest
            else:
                explanation.outer.append(nest)
        if explanation.lone and explanation.outer:
            explanation.may_split = may_split(explanation.lone, explanation.outer[0])
        around = (swaps[nest.site.key] for nest in explanation.outer)
        explanation.swaps = [swap for own in around for swap in own if swap.inner.place[1:] == place[1:]][:1]


def _examine(project: Project, analysis: UnitAnalysis) -> tuple[Observed, dict[Place, list[Unlock]]]:
    observed = observe(project, analysis)
    return observed, find_unlocks(project, analysis, observed)


def _add_findings(
    found: dict[Place, Explanation],
    findings: Sequence[tuple[Observed, Mapping[Place, Sequence[Unlock]]]],
    texts: Mapping[Path, bytes],
) -> None:
    """Of several units, one in which the loop is scalar speaks for it."""
    on_disk = _DiskPlaces(texts)
    outer: dict[Place, Verdict] = {}
    for observed, unlocks in findings:
        for place, verdict in observed.loops.items():
            if (explanation := found.get(place)) is None:
                outer[on_disk(place)] = verdict
            elif explanation.verdict and explanation.causes and verdict.causes:
                explanation.verdict = explanation.verdict._replace(causes=verdict.causes)
        for place, call in observed.calls.items():
            new = Explanation(*on_disk(place), call.function, algorithm=call.algorithm, verdict=call.verdict)
            if place not in found or (new.causes and not found[place].causes):
                found[place] = new
        for place in unlocks.keys() & found.keys():
            found[place].was_tried = True
            known = {unlock.changes for unlock in found[place].unlocks}
            found[place].unlocks += [unlock for unlock in unlocks[place] if unlock.changes not in known]
    for explanation in (x for x in found.values() if x.verdict is None):
        around = ((x.site.line, outer[x.site.place]) for x in explanation.outer if x.site.place in outer)
        explanation.unrolled_into = next(around, None)


class _DiskPlaces:
    """Turns a place in a text without hints into that in the file."""

    def __init__(self, texts: Mapping[Path, bytes]) -> None:
        self._file = functools.cache(lambda path: strip(read_source(path), path))
        self._starts = functools.cache(lambda path: line_starts(texts[path]))

    def __call__(self, place: Place) -> Place:
        path, line, column = place
        if not self._file(path).offsets or not 0 < line <= len(self._starts(path)):
            return place
        (on_disk,) = self._file(path).places([self._starts(path)[line - 1] + column - 1]).values()
        return path, *on_disk


def _add_storing(explanations: Sequence[Explanation], stored: Report) -> None:
    """A stored copy may be of another nest around the loop than the wrapper's is."""
    outcomes = {(nest.outcome.site.path, nest.line, nest.column): nest.outcome for nest in stored.loops}
    for explanation in explanations:
        places = [x.site.place for x in (explanation.nest, explanation.lone, *explanation.outer) if x]
        own = [outcomes[place] for place in places if place in outcomes]
        refusals: list[Refusal] = [outcome.refusal for outcome in own if outcome.refusal]
        if not any(outcome.choices for outcome in own):
            refusals.sort(key=lambda refusal: refusal.reason is not Reason.HAS_COPY)
            explanation.unstorable = next(iter(refusals), Reason.NOT_ASKED())


def _worthwhile_unlocks(explanation: Explanation) -> list[Unlock]:
    """--fp-reorder comes last, and only if nothing that keeps the bits does as well."""
    keeping = [unlock for unlock in explanation.unlocks if FP_REORDER not in unlock.changes]
    reordering = [unlock for unlock in explanation.unlocks if FP_REORDER in unlock.changes]
    if _has_vectors_with_the_same_bits(explanation):
        return keeping
    gain = max([_WORTH_OTHER_BITS, *(x.speedup or 0 for x in explanation.remedies if x.keeps_bits)])
    return keeping + [x for x in reordering if (x.speedup > gain if x.speedup else not keeping)]


def _has_vectors_with_the_same_bits(explanation: Explanation) -> bool:
    """Lanes in a lone loop still add its terms one after another, and short rows are only some rows."""
    if explanation.swaps:
        return True
    if not (nest := explanation.nest) or not nest.schedule or nest.schedule.is_for_some_sizes:
        return False
    is_sum = any(cause.kind is Kind.ORDER for cause in explanation.causes)
    return not (nest is explanation.lone and is_sum and any(isinstance(x, Lanes) for x in nest.schedule))


def _add_reordering(
    found: Mapping[Place, Explanation],
    project: Project,
    analyses: Sequence[UnitAnalysis],
    policy: Policy,
    run: RunJobs[Project],
) -> None:
    """Suggest --fp-reorder for the loops that the policy would then change."""

    def could_gain(subject: Subject) -> bool:
        if policy is _USUAL_HINT:  # It has no opinion, so it gets only what LLVM would like to reorder.
            return any(copy.needs_fp_reorder for copy in subject.copies)
        return any(
            checked.legal.reorders_fp
            for checked in legal_schedules(replace(subject, may_reorder=True)).values()
        )

    locked = {
        place
        for place, explanation in found.items()
        if explanation.loop
        and not explanation.loop.outcome.choices
        and not _has_vectors_with_the_same_bits(explanation)
        and not any(FP_REORDER in unlock.changes for unlock in explanation.unlocks)
        and any(could_gain(candidate.subject) for candidate in explanation.loop.outcome.candidates)
    }
    narrowed = [
        replace(analysis, instances=[loop for loop in analysis.instances if loop.site.place in locked])
        for analysis in analyses
    ]
    for outcome in choose(replace(project, fp_reorder=True), narrowed, policy, run).outcomes:
        if choice := next((choice for choice in outcome.choices if choice.reorders_fp), None):
            found[outcome.site.place].unlocks.append(
                Unlock((FP_REORDER,), choice.schedule, (), choice.speedup)
            )
