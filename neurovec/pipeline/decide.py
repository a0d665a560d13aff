"""Bring each loop's views together, choose its hint, and pass that through the gate and a trial compile."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from neurovec.analysis.risks import Risks
from neurovec.edit.conditions import Guard
from neurovec.edit.stored import GuardedHint
from neurovec.frontend.nest import Site
from neurovec.pipeline.choosers import ATTEMPTS, Candidate, Chooser
from neurovec.pipeline.survey import COLD, Survey, View
from neurovec.pipeline.trial import Check, Result, Trial, plan_trials
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.profile import Heat
from neurovec.transform.gate import KEEPS_COUNTS_SAFE, Gate, distance_test

RunTrials = Callable[[list[Trial]], Iterable[dict[Check, Result]]]


@dataclass(frozen=True)
class Storing:
    """The hints go into the user's files, where they outlive edits and meet other configurations."""

    clang: int
    is_named: bool
    """The user gave the hint, and with it its count."""


@dataclass
class Verdict:
    """What becomes of one loop. It has several hints when it is built for several instruction sets."""

    site: Site
    llvm: Factors | None = None
    hints: dict[GuardedHint, float | None] = field(default_factory=dict)
    """Each with its speed-up."""
    reason: str | None = None
    unlockable: bool = False
    """It would be offered a hint if floating-point reordering were allowed."""
    heat: Heat | None = None
    candidates: list[Candidate] = field(default_factory=list)
    is_measured: bool = False
    """The speed-ups come from runs, not from the model."""
    not_measured: str | None = None
    """Why they don't, if they were asked to."""
    is_slow_to_compile: bool = False
    """A hint was refused for that."""
    configurations: dict[str, set[str]] = field(default_factory=dict)
    """The loop's checksums, by the configuration that it was seen in."""

    def in_order(self) -> list[GuardedHint]:
        return sorted(self.hints, key=lambda each: each.guard)


@dataclass
class _Question:
    """One loop on one instruction set."""

    verdict: Verdict
    candidate: Candidate
    proposals: list[GuardedHint] = field(default_factory=list)
    is_settled: bool = False


def decide(
    surveys: Sequence[Survey],
    chooser: Chooser,
    fp_reorder: bool,
    run: RunTrials,
    attempts: int = ATTEMPTS,
    storing: Storing | None = None,
) -> list[Verdict]:
    by_place: dict[object, list[View]] = {}
    for view in (view for survey in surveys for view in survey.views):
        by_place.setdefault(view.site.key, []).append(view)
    verdicts, questions = [], []
    for views in by_place.values():
        heat = max((view.heat for view in views if view.heat), default=None)
        verdicts.append(verdict := Verdict(views[0].site, heat=heat))
        verdict.candidates = _candidates(verdict, views, fp_reorder, storing)
        if heat and heat.is_cold:
            verdict.reason, verdict.candidates = COLD, []
        questions += [_Question(verdict, each) for each in verdict.candidates]

    _propose(chooser, questions, storing)
    for attempt in range(attempts):
        tried = [(q, q.proposals[attempt]) for q in questions if q.proposals[attempt:] and not q.is_settled]
        _try(chooser, tried, surveys, run)
    _test_distances(questions, surveys, run)
    _mark_unlockable(chooser, [each for each in questions if not each.verdict.hints])
    return verdicts


def _candidates(
    verdict: Verdict, views: Sequence[View], fp_reorder: bool, storing: Storing | None
) -> list[Candidate]:
    # A debug build's assertions are no reason to leave the loop alone, since hints are off there.
    counted = [v for v in views if not v.risks.obstacle or (v.target.obeys_hints and v.target.isa)] or views
    risks = list({view.risks: None for view in counted})
    views = [view for view in views if not view.target.obstacle] or views
    may_reorder = fp_reorder or views[0].may_reorder
    for view in views:
        verdict.configurations.setdefault(view.configuration, set()).add(view.checksum)
    if storing and not any(risk.obstacle for risk in risks):
        risks += [Risks(obstacle=view.unstorable) for view in views if view.unstorable]
    allows_counts = not storing or storing.is_named or storing.clang >= KEEPS_COUNTS_SAFE
    by_guard: dict[Guard | None, list[View]] = {}
    for view in views:
        guard = Gate(risks, [], view.target, may_reorder).guard if view.target.isa else None
        by_guard.setdefault(guard, []).append(view)
    candidates = []
    for group in by_guard.values():
        copies = [copy for view in group for copy in view.copies]
        gate = Gate(risks, copies, group[0].target, may_reorder, allows_counts)
        if gate.copies:
            verdict.llvm = gate.llvm_choice
        if obstacle := gate.obstacle():
            verdict.reason = obstacle
        else:
            candidates.append(Candidate(gate, next((v for v in group if v.description), group[0])))
    return candidates


def _propose(chooser: Chooser, questions: Sequence[_Question], storing: Storing | None) -> None:
    for each, proposal in zip(questions, chooser.propose([q.candidate for q in questions]), strict=True):
        gate = each.candidate.gate
        each.verdict.is_measured = chooser.has_measured(each.candidate)
        each.verdict.not_measured = chooser.why_not_measured(each.candidate) if gate.allowed() else None
        each.verdict.reason = proposal.reason if gate.allowed() else gate.objection(Factors(2, 1))
        for hint in proposal.hints:
            if objection := gate.objection(hint):
                each.verdict.reason = objection
            else:
                guarded = GuardedHint(hint, gate.guard, bool(gate.fp_risk(hint)))
                each.proposals.append(_for_storing(guarded, each.verdict, storing) if storing else guarded)


def _for_storing(guarded: GuardedHint, verdict: Verdict, storing: Storing) -> GuardedHint:
    if guarded.hint.interleave > 1 and not storing.is_named:
        guarded = replace(guarded, guard=replace(guarded.guard, oldest_clang=KEEPS_COUNTS_SAFE))
    conditions = sorted(filter(None, verdict.configurations))
    either = " || ".join(f"({text})" for text in conditions) if conditions[1:] else "".join(conditions)
    checksum = min(verdict.configurations[conditions[0] if conditions else ""])
    return replace(guarded, configuration=either, checksum=checksum)


def _try(
    chooser: Chooser,
    tried: Sequence[tuple[_Question, GuardedHint]],
    surveys: Sequence[Survey],
    run: RunTrials,
) -> None:
    results: dict[Check, list[Result]] = {}
    for of_unit in run(plan_trials(surveys, [(each.verdict.site, hint) for each, hint in tried])):
        for check, result in of_unit.items():
            results.setdefault(check, []).append(result)
    obeyed = []
    for each, hint in tried:
        own = results[each.verdict.site.key, hint]
        if failure := next((result.failure for result in own if result.failure), None):
            each.verdict.reason = failure
            each.verdict.is_slow_to_compile |= any(result.is_slow_to_compile for result in own)
        else:
            # Like the description, the code comes from the first unit that has the loop's.
            obeyed.append((each, hint, next((result.code for result in own if result.was_described), None)))
    judgements = chooser.judge([(each.candidate, hint.hint, code) for each, hint, code in obeyed])
    for (each, hint, _), judgement in zip(obeyed, judgements, strict=True):
        if judgement.objection:
            each.verdict.reason = judgement.objection
        else:
            each.verdict.hints[hint], each.is_settled = judgement.speedup, True


def _test_distances(questions: Sequence[_Question], surveys: Sequence[Survey], run: RunTrials) -> None:
    tested = [
        (each.verdict, chosen, replace(chosen, hint=wide))
        for each in questions
        for chosen in each.proposals
        if chosen in each.verdict.hints and (wide := distance_test(chosen.hint, each.candidate.gate.copies))
    ]
    trials = plan_trials(surveys, [(verdict.site, test) for verdict, _, test in tested])
    results = run([replace(each, tests_distance=True) for each in trials])
    failures = {check: result.failure for of_unit in results for check, result in of_unit.items()}
    for verdict, chosen, test in tested:
        if failure := failures.get((verdict.site.key, test)):
            verdict.hints.pop(chosen, None)
            verdict.reason = failure


def _mark_unlockable(chooser: Chooser, questions: Sequence[_Question]) -> None:
    relaxed = [(each, replace(each.candidate.gate, may_reorder=True)) for each in questions]
    locked = [(each, gate) for each, gate in relaxed if gate.allowed() != each.candidate.gate.allowed()]
    proposals = chooser.adviser.propose([each.candidate._replace(gate=gate) for each, gate in locked])
    for (each, gate), proposal in zip(locked, proposals, strict=True):
        for hint in proposal.hints[:1]:
            if not gate.objection(hint) and (objection := each.candidate.gate.objection(hint)):
                each.verdict.unlockable, each.verdict.reason = True, objection
