"""Bring each loop's views together, choose its hint, and pass that through the gate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from neurovec.choose.choosers import Candidate, Choice, Chooser
from neurovec.choose.survey import View
from neurovec.hint import Hint
from neurovec.safety.gate import Gate
from neurovec.source.edit import GuardedHint
from neurovec.source.find import Site
from neurovec.source.guards import Guard


@dataclass
class Verdict:
    """What becomes of one loop. It has several hints when it is built for several instruction sets."""

    site: Site
    llvm: Hint | None = None
    hints: dict[GuardedHint, float | None] = field(default_factory=dict)
    """Each with its predicted speed-up."""
    reason: str | None = None
    unlockable: bool = False
    """It would get a hint if floating-point reordering were allowed."""

    def in_order(self) -> list[GuardedHint]:
        return sorted(self.hints, key=lambda each: each.guard)


def decide(views: Iterable[View], chooser: Chooser, fp_reorder: bool) -> dict[Site, Verdict]:
    by_place: dict[object, list[View]] = {}
    for view in views:
        by_place.setdefault((view.site.path, view.site.offset), []).append(view)
    verdicts: dict[Site, Verdict] = {}
    open_questions: list[tuple[Verdict, Candidate]] = []
    for same_loop in by_place.values():
        verdict = Verdict(same_loop[0].site)
        verdicts |= {view.site: verdict for view in same_loop}
        open_questions += [(verdict, candidate) for candidate in _candidates(verdict, same_loop, fp_reorder)]

    locked = []
    for verdict, candidate, choice in _ask(chooser, open_questions):
        gate = candidate.gate
        if choice.hint and not choice.reason:
            verdict.hints[GuardedHint(choice.hint, gate.guard, bool(gate.fp_risk(choice.hint)))] = (
                choice.speedup
            )
            continue
        verdict.reason = choice.reason
        relaxed = replace(gate, may_reorder=True)
        if relaxed.allowed() != gate.allowed():
            locked.append((verdict, candidate._replace(gate=relaxed)))
    for verdict, candidate, choice in _ask(chooser, locked):
        if choice.hint and not choice.reason and not verdict.hints:
            verdict.unlockable = True
            verdict.reason = (
                replace(candidate.gate, may_reorder=False).objection(choice.hint) or verdict.reason
            )
    return verdicts


def _candidates(verdict: Verdict, views: Sequence[View], fp_reorder: bool) -> list[Candidate]:
    # A debug configuration beside a release one is no reason to leave the loop alone.
    views = [view for view in views if not view.target.obstacle] or views
    risks = list({view.risks: None for view in views})
    may_reorder = fp_reorder or views[0].may_reorder
    by_guard: dict[Guard | None, list[View]] = {}
    for view in views:
        guard = Gate(risks, [], view.target, may_reorder).guard if view.target.isa else None
        by_guard.setdefault(guard, []).append(view)
    candidates = []
    for group in by_guard.values():
        gate = Gate(risks, [copy for view in group for copy in view.copies], group[0].target, may_reorder)
        if gate.copies:
            verdict.llvm = gate.llvm_choice
        if obstacle := gate.obstacle():
            verdict.reason = obstacle
        else:
            candidates.append(Candidate(gate, next(view.description for view in group if view.description)))
    return candidates


def _ask(
    chooser: Chooser, questions: Sequence[tuple[Verdict, Candidate]]
) -> Iterable[tuple[Verdict, Candidate, Choice]]:
    """Choices with a reason are refused: by the chooser, or by the gate that every hint passes."""
    choices = chooser.choose([candidate for _, candidate in questions])
    for (verdict, candidate), choice in zip(questions, choices, strict=True):
        gate = candidate.gate
        if choice.hint:
            choice = replace(choice, reason=gate.objection(choice.hint))
        elif not gate.allowed():
            choice = replace(choice, reason=gate.objection(Hint(2, 1)))
        yield verdict, candidate, choice
