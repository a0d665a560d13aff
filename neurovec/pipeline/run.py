"""The one path from units to outcomes: find, propose, choose, apply and verify."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.analysis.region import is_same_region, nodes
from neurovec.analysis.risks import Risks
from neurovec.pipeline.analyze import analyze, crashed
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.outcome import Choice, Outcome, Results
from neurovec.pipeline.overlap import link_loops, overlap_refusals
from neurovec.pipeline.policy import ATTEMPTS, Candidate, Policy, Proposal, Tried
from neurovec.pipeline.profile_loss import profile_refusals
from neurovec.pipeline.project import Probing, Project, Run
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.transform.base import Draft
from neurovec.transform.hint import Hint
from neurovec.transform.schedule import Checked, Schedule, is_left_to_llvm
from neurovec.transform.subject import Storage

if TYPE_CHECKING:
    from neurovec.pipeline.trial import Finding, Key

FurtherUnits = Callable[[Sequence[UnitAnalysis]], Iterable[tuple[str, Sequence[Unit]]]]
"""Given the analyses, which grow as it goes, it yields more units to analyze, each batch with a label."""

_MILDEST = Schedule.of_factors(Factors(2, 1))
"""Where nothing is legal, its refusal is the one to give."""


@dataclass
class _Decision:
    """One nest on one instruction set."""

    outcome: Outcome
    candidate: Candidate
    proposals: list[Choice] = field(default_factory=list)
    accepted: Choice | None = None


def optimize(
    project: Project,
    units: Sequence[Unit],
    policy: Policy,
    run: Run | None = None,
    further: FurtherUnits = lambda _: (),
) -> Results:
    """Every workflow calls this. Without `run`, it works in this process. No file is written."""
    run = run or (lambda job, items, label, if_fatal=None: [job(project, item) for item in items])
    job = functools.partial(analyze, needs=policy.needs)
    analyses = run(job, units, "Reading loops", crashed)
    for label, more in further(analyses):
        analyses += run(job, more, label, crashed)
    return choose(project, analyses, policy, run)


def choose(project: Project, analyses: list[UnitAnalysis], policy: Policy, run: Run) -> Results:
    """The steps after finding. A what-if can repeat them with another policy, or with `fp_reorder`."""
    by_place: dict[object, list[NestInstance]] = {}
    texts, changed = dict(project.texts), set(project.changed)
    for analysis in analyses:
        if not project.stored:
            texts |= {
                path: analysis.blanked.get(path) or analysis.contents[x] for path, x in analysis.names.items()
            }
            changed.update(analysis.blanked)
        for instance in analysis.instances:
            by_place.setdefault((instance.site.key, instance.site.is_whole), []).append(instance)
    storage = Storage(project.clang.major, policy.is_named) if project.stored else None
    outcomes = [
        replace(_start(group, project.fp_reorder, storage), is_for_some=len(group) < len(instances))
        for instances in by_place.values()
        for group in (_by_instantiation(instances) if _can_tell_apart(project, analyses) else [instances])
    ]
    link_loops(outcomes)
    results = Results(outcomes, analyses, texts, frozenset(changed))
    decisions = [_Decision(outcome, candidate) for outcome in outcomes for candidate in outcome.candidates]
    rewrites = [decision for decision in decisions if decision.candidate.subject.region]
    _propose(policy, rewrites)
    _accept_rewrites(policy, rewrites, project, results, run)
    decisions = [x for x in decisions if not x.candidate.subject.region and x.outcome.candidates]
    _propose(policy, decisions)
    for attempt in range(ATTEMPTS):
        _try(
            policy, [x for x in decisions if x.proposals[attempt:] and not x.accepted], attempt, results, run
        )
    _test_distances([decision for decision in decisions if decision.accepted], results, run)
    unchecked = [x for x in decisions if x.accepted and x.candidate.subject.awaits_folding_check]
    folded = _folding_refusals(unchecked, project, results, run)
    for decision in decisions:
        decision.outcome.refusal = folded.get(key := decision.outcome.site.key, decision.outcome.refusal)
        decision.outcome.choices += filter(None, [None if key in folded else decision.accepted])
    if project.probing is not Probing.CHANGEABLE:
        _mark_unlockable(policy, [decision for decision in decisions if not decision.outcome.choices])
    return results


def _can_tell_apart(project: Project, analyses: Sequence[UnitAnalysis]) -> bool:
    """Whether a nest's text can pick a rewrite for each instantiation of its template, by `if constexpr`."""
    is_one_compile = not project.stored and len(analyses) == 1 and analyses[0].unit.language == "c++"
    return is_one_compile and analyses[0].target is not None and analyses[0].target.standard != "gnu++98"


def _by_instantiation(instances: list[NestInstance]) -> list[list[NestInstance]]:
    """Those with one region share a rewrite, and all share a hint."""
    groups: list[list[NestInstance]] = []
    for instance in instances:
        alike = (x for x in groups if is_same_region(x[0].subject.region, instance.subject.region))
        if group := next(alike, None):
            group.append(instance)
        else:
            groups.append([instance])
    return groups


def _start(instances: Sequence[NestInstance], fp_reorder: bool, storage: Storage | None) -> Outcome:
    """Bring a nest's instances together, as one candidate for each instruction set."""
    regions = [instance.subject.region for instance in instances]
    # A unit in which no loop of a header's nest is left has nothing against changing it.
    instances = [x for x in instances if x.subject.risks[0].obstacle != Reason.NO_COPY()] or instances
    # A debug build's assertions are no reason to leave the loop alone, since hints are off there.
    obeying = [
        x
        for x in instances
        if not x.subject.risks[0].obstacle or (x.subject.target.obeys_hints and x.subject.isa)
    ]
    risks = list(dict.fromkeys(instance.subject.risks[0] for instance in obeying or instances))
    outcome = Outcome(instances[0].site, [x for x in instances if not x.subject.target.refusal] or instances)
    outcome.heat = max((instance.heat for instance in instances if instance.heat), default=None)
    if storage and not any(risk.obstacle for risk in risks):
        risks += [Risks(obstacle=x.unstorable) for x in outcome.instances if x.unstorable]
    may_reorder = fp_reorder or all(instance.subject.may_reorder for instance in instances)
    uses_fp = any(risk.uses_fp for risk in risks)
    by_target: dict[object, list[NestInstance]] = {}
    for instance in outcome.instances:
        by_target.setdefault(
            (instance.subject.isa, uses_fp and instance.subject.target.fast_math), []
        ).append(instance)
    for group in by_target.values():
        copies = [copy for instance in group for copy in instance.subject.copies]
        subject = replace(
            group[0].subject, risks=risks, copies=copies, may_reorder=may_reorder, storage=storage
        )
        outcome.llvm = subject.llvm_choice if copies else outcome.llvm
        if not all(is_same_region(region, regions[0]) for region in regions) and not subject.refusal:
            outcome.refusal = Reason.DIFFERS()
        elif refusal := subject.refusal:
            outcome.refusal = refusal
        else:
            outcome.candidates.append(Candidate(subject, next((x for x in group if x.description), group[0])))
    if outcome.heat and outcome.heat.is_cold and not outcome.active_hint:
        outcome.refusal, outcome.candidates = Reason.COLD(), []
    return outcome


def _propose(policy: Policy, decisions: Sequence[_Decision]) -> None:
    asked = [decision.candidate for decision in decisions if not decision.outcome.active_hint]
    proposals = dict(zip(asked, policy.propose(asked), strict=True)) if asked else {}
    for decision in decisions:
        outcome, candidate = decision.outcome, decision.candidate
        proposal = proposals.get(candidate) or _stored_proposal(outcome, candidate)
        outcome.is_measured = policy.has_measured(candidate)
        why = policy.why_not_measured(candidate)
        outcome.not_measured = why if why and candidate.legal else None  # Listing a nest's schedules is slow.
        mildest = None if candidate.subject.region else _MILDEST.check(candidate.subject)
        outcome.refusal = (
            mildest if isinstance(mildest, Refusal) and not candidate.legal else proposal.refusal
        )
        for schedule in proposal.schedules:
            if isinstance(checked := schedule.check(candidate.subject), Refusal):
                outcome.refusal = checked
            else:
                decision.proposals.append(Choice.of(schedule, checked, *_configuration(outcome)))


def _accept_rewrites(
    policy: Policy, decisions: Sequence[_Decision], project: Project, results: Results, run: Run
) -> None:
    """Of nests that lie inside each other, one is rewritten. The loops in it are then left as they are."""
    if not (decisions := [decision for decision in decisions if decision.proposals]):
        return
    from neurovec.pipeline.libm import libm_refusals

    _drop_scalar_copies(decisions, results, run)
    decisions = [decision for decision in decisions if decision.proposals]
    heaviest_first = sorted(decisions, key=_depth, reverse=True)
    refusals = _folding_refusals(heaviest_first, project, results, run)
    chosen = [(x.outcome.site, y) for x in decisions if (y := x.proposals[0].checked)]
    refusals |= libm_refusals(project, results, [x for x in chosen if x[0].key not in refusals], run)
    for decision in decisions:
        outcome, choice = decision.outcome, decision.proposals[0]
        if not (refusal := refusals.get(outcome.site.key)):
            (review,) = policy.review([Tried(decision.candidate, choice.schedule, None)])
            refusal = review.refusal
            outcome.choices += [replace(choice, speedup=review.speedup)] * (refusal is None)
        outcome.refusal = refusal
    for outcome, refusal in () if project.stored or policy.is_named else list(profile_refusals(results)):
        outcome.choices, outcome.refusal = [], refusal
    for outcome, refusal in overlap_refusals(results.outcomes):
        outcome.choices, outcome.candidates, outcome.refusal = [], [], refusal


def _depth(decision: _Decision) -> int:
    region = decision.candidate.subject.region
    return max(len(around) for _, around in nodes(region.body)) if region else 0


def _drop_scalar_copies(decisions: Sequence[_Decision], results: Results, run: Run) -> None:
    by_unit: dict[Unit, list[tuple[_Decision, Checked]]] = {}
    for decision in decisions:
        if (checked := decision.proposals[0].checked) and is_left_to_llvm(checked):
            unit = next(x.unit for x in results.units if x.target == decision.candidate.subject.target)
            by_unit.setdefault(unit, []).append((decision, checked))
    if not by_unit:
        return
    from neurovec.pipeline.vectorized import are_vectorized

    jobs = [(unit, [checked for _, checked in own]) for unit, own in by_unit.items()]
    for own, answers in zip(by_unit.values(), run(are_vectorized, jobs, "Trying copies"), strict=True):
        for decision, _ in itertools.compress(own, map(operator.not_, answers)):
            decision.proposals, decision.outcome.refusal = decision.proposals[1:], Reason.STAYS_SCALAR()


def _folding_refusals(
    decisions: Sequence[_Decision], project: Project, results: Results, run: Run
) -> dict[tuple[Path, int], Refusal]:
    sites = [x.outcome.site for x in decisions if not x.candidate.subject.may_reorder]
    if not sites:
        return {}
    from neurovec.pipeline.folding import folding_refusals

    return folding_refusals(project, results, sites, run)


def _stored_proposal(outcome: Outcome, candidate: Candidate) -> Proposal:
    stored = outcome.active_hint.stored.hint if outcome.active_hint else None
    for schedule, checked in candidate.legal.items():
        if stored and checked.draft.clauses == stored.clauses:
            return Proposal([schedule])
    hint = Hint.from_clauses(" ".join(stored.clauses)) if stored else None  # Its check says what is wrong.
    return Proposal([Schedule([hint])]) if hint else Proposal([], Reason.EDITED_HINT())


def _configuration(outcome: Outcome) -> tuple[str, str]:
    """The condition for all the configurations that the nest was seen in, and its checksum in the first."""
    conditions = sorted(filter(None, outcome.checksums))
    either = " || ".join(f"({text})" for text in conditions) if conditions[1:] else "".join(conditions)
    return either, min(outcome.checksums[conditions[0] if conditions else ""])


def _compiled(
    proposals: Sequence[tuple[Outcome, Choice]], results: Results, run: Run, tests_distance: bool = False
) -> dict["Key", list["Finding"]]:
    """What each unit's trial compile shows of each proposal."""
    found: dict[Key, list[Finding]] = {}
    if proposals:
        from neurovec.pipeline import trial

        trials = trial.plan_trials(results, [(outcome.site, choice) for outcome, choice in proposals])
        for of_unit in run(trial.find_narrowed if tests_distance else trial.verify, trials, "Trying hints"):
            for key, finding in of_unit.items():
                found.setdefault(key, []).append(finding)
    return found


def _try(policy: Policy, decisions: Sequence[_Decision], attempt: int, results: Results, run: Run) -> None:
    findings = _compiled([(x.outcome, x.proposals[attempt]) for x in decisions], results, run)
    obeyed = []
    for decision in decisions:
        choice = decision.proposals[attempt]
        own = findings[decision.outcome.site.key, choice]
        if refusal := next((finding.refusal for finding in own if finding.refusal), None):
            decision.outcome.refusal = refusal
        elif decision.outcome.active_hint:
            decision.accepted = choice
        else:
            # Like the description, the code comes from the first unit that has the loop's.
            code = next((finding.code for finding in own if finding.was_described), None)
            obeyed.append((decision, Tried(decision.candidate, choice.schedule, code)))
    reviews = policy.review([tried for _, tried in obeyed]) if obeyed else []
    for (decision, _), review in zip(obeyed, reviews, strict=True):
        if review.refusal:
            decision.outcome.refusal = review.refusal
        else:
            decision.accepted = replace(decision.proposals[attempt], speedup=review.speedup)


def _test_distances(decisions: Sequence[_Decision], results: Results, run: Run) -> None:
    tests = []
    for decision in decisions:
        choice, subject = decision.accepted, decision.candidate.subject
        if (
            choice
            and choice.schedule.factors
            and (wide := Hint(choice.schedule.factors).distance_test(subject.copies))
        ):
            pragma = replace(choice.pragma, clauses=wide.apply(Draft(subject)).clauses)
            tests.append((decision, Choice(Schedule([wide]), pragma)))
    findings = _compiled(
        [(decision.outcome, test) for decision, test in tests], results, run, tests_distance=True
    )
    for decision, test in tests:
        for finding in findings.get((decision.outcome.site.key, test), ()):
            decision.accepted, decision.outcome.refusal = None, finding.refusal


def _mark_unlockable(policy: Policy, decisions: Sequence[_Decision]) -> None:
    relaxed = [
        (x, replace(x.candidate, subject=replace(x.candidate.subject, may_reorder=True))) for x in decisions
    ]
    locked = [(decision, x) for decision, x in relaxed if x.legal.keys() != decision.candidate.legal.keys()]
    proposals = policy.adviser.propose([candidate for _, candidate in locked])
    for (decision, candidate), proposal in zip(locked, proposals, strict=True):
        for schedule in filter(candidate.legal.__contains__, proposal.schedules[:1]):
            if isinstance(refusal := schedule.check(decision.candidate.subject), Refusal):
                decision.outcome.unlockable, decision.outcome.refusal = True, refusal
