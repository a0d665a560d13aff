"""What the user should know of a run of `annotate` as a whole."""

from collections.abc import Iterator
from pathlib import Path

from neurovec.annotate.report import Change, Report
from neurovec.edit.conditions import HEADERS
from neurovec.edit.stored import strip
from neurovec.errors import shown
from neurovec.pipeline.notes import build_notes
from neurovec.pipeline.policy import PlanPolicy, Policy
from neurovec.plan import Plan
from neurovec.refusal import Reason

_SLOW = (Reason.SLOW_TO_COMPILE, Reason.AMONG_THE_SLOW)


def add_notes(report: Report, policy: Policy, assumed_o3: bool, unlisted: int, checked: set[Path]) -> None:
    assert report.results is not None and report.project is not None
    notes, analyses = report.notes, report.results.units
    targets = [analysis.target for analysis in analyses if analysis.target]
    notes += build_notes(targets, report.errors, assumed_o3, unlisted)
    for loop in report.loops:
        if not loop.outcome.choices and (refusal := loop.outcome.refusal) and refusal.reason in _SLOW:
            notes.append(f"{shown(loop.path)}:{loop.line}: {refusal}")
    removed = {isa for change in report.changes for isa in _lost_instruction_sets(change)}
    if lost := sorted(removed - {target.isa.name for target in targets if target.isa}):
        notes.append(
            f"the hints for {' and '.join(lost)} go, since these flags are for another instruction set;"
            " to keep both, list each file once for each in the compile database"
        )
    hinted = {loop.outcome.site.path for loop in report.loops if loop.outcome.choices}
    unified = (x.unit for x in analyses if x.unit.unity and not hinted.isdisjoint(x.names))
    if any(f"-D{HEADERS}" not in unit.flags for unit in unified):
        notes.append(
            f"a unity build takes stored hints only with -D{HEADERS} -Wno-pass-failed; add those to its"
            " flags, or build with CC=neurovec-cc"
        )
    if targets and all(target.refusal for target in targets):
        notes.append(str(targets[0].refusal))
    if isinstance(policy, PlanPolicy):
        _note_plan(report, policy.plan, checked)
    if report.project.profile and report.loops and not any(loop.outcome.heat for loop in report.loops):
        notes.append("the profile knows none of these loops; it may be from other or older sources")
    described = (instance.description for analysis in analyses for instance in analysis.instances)
    notes += filter(None, [policy.caution({loop.isa for loop in described if loop})])


def _lost_instruction_sets(change: Change) -> set[str]:
    texts = (strip(text, change.path) for text in (change.old, change.new))
    before, after = ({stored.hint.guard.isa for stored in text.stored if stored.hint} for text in texts)
    return before - after


def plan_notes(report: Report, plan: Plan, checked: set[Path], of_rewrites: bool) -> Iterator[str]:
    """Of the entries that weren't applied. A command stores either the plan's hints or its rewrites."""
    outcomes = {loop.outcome.site.anchor: loop.outcome for loop in report.loops}
    own = [entry for entry in plan.loops if entry.schedule.is_rewrite == of_rewrites]
    for entry in own:
        if outcome := outcomes.get(entry.anchor):
            if not outcome.choices and outcome.refusal != Reason.HAS_COPY():
                yield f"{entry} isn't applied: {outcome.refusal}"
        elif entry.anchor.path in checked or not entry.anchor.path.exists():
            yield f"{entry} is stale: the loop has changed or gone"
    if len(own) < len(plan.loops):
        others, command = ("hints", "annotate") if of_rewrites else ("rewrites", "rewrite")
        yield f"the plan has {others} too; build with NEUROVEC_PLAN, or store them with `{command} --plan`"


def _note_plan(report: Report, plan: Plan, checked: set[Path]) -> None:
    report.notes += plan_notes(report, plan, checked, of_rewrites=False)
    if lost := sum(len(change.new.splitlines()) < len(change.old.splitlines()) for change in report.changes):
        report.notes.append(f"the plan replaces all earlier hints, so {lost} of the files lose some")
    if plan.polly:
        report.notes.append("source can't ask for Polly; for that part of the plan, build with NEUROVEC_PLAN")
