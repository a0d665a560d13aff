"""Choose a nest's schedule by the agent, or by the cost rule for the kinds of nest where that did better."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from neurovec import cards
from neurovec.analysis.region import exits
from neurovec.model_card import HINTS, TILES, RewriteCard, kind_of
from neurovec.pipeline.policy import Candidate, Policy, Proposal, Review, Tried
from neurovec.refusal import Reason, Refusal
from neurovec.settings import rewrite_model_in
from neurovec.transform.schedule import Checked, Schedule, is_left_to_llvm
from neurovec.transform.search import least_speedup, predicted_speedup, tiles_pay, tilings, why_none
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.agents.rewrite_model import RewriteModel


class _Opinion(NamedTuple):
    speedups: dict[Schedule, float]
    ranked: list[Schedule]
    """The rewrites that are worth having, best first."""
    refusal: Refusal | None = None
    """Why there are none, if something else is better."""


class CostRulePolicy(Policy):
    def __init__(self) -> None:
        self._opinions: dict[Candidate, _Opinion] = {}

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return list(map(self._proposal, candidates))

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(self._opinion(x.candidate).speedups.get(x.schedule.untiled)) for x in trials]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        opinions = zip(candidates, map(self._opinion, candidates), strict=True)
        return [
            {x: own[x.untiled] for x in candidate.legal if x.untiled in own}
            for candidate, (own, _, _) in opinions
        ]

    def _proposal(self, candidate: Candidate) -> Proposal:
        if candidate.subject.region is None:
            return Proposal([], Reason.ONLY_HINTS())
        _, ranked, refusal = self._opinion(candidate)
        if not ranked:
            return Proposal([], refusal or why_none(candidate.subject))
        # LLVM may not vectorize a copy that is left to it, so one that needs nothing of LLVM comes second.
        sure = (x for x in ranked if not is_left_to_llvm(candidate.untiled[x]))
        tiled = self._tiled(ranked[0], candidate.untiled[ranked[0]])
        return Proposal([tiled, *(x for x in itertools.islice(sure, 1) if x != ranked[0])])

    def _tiled(self, schedule: Schedule, checked: Checked) -> Schedule:
        return next(iter(tilings(schedule, checked)), schedule) if tiles_pay(checked) else schedule

    def _opinion(self, candidate: Candidate) -> _Opinion:
        if candidate not in self._opinions:
            is_open = candidate.subject.region and candidate.untiled
            self._opinions[candidate] = self._judge(candidate) if is_open else _Opinion({}, [])
        return self._opinions[candidate]

    def _judge(self, candidate: Candidate) -> _Opinion:
        speedups = {x: predicted_speedup(checked.draft) for x, checked in candidate.untiled.items()}
        least = least_speedup(candidate.subject)
        return _Opinion(speedups, [x for x, speedup in speedups.items() if speedup >= least])


class RewritePolicy(CostRulePolicy):
    """The agent picks a rewrite, a hint for the busiest loop or neither, and then a rewrite's tiles.

    A version for short rows gains at too few sizes to show in a reward, so the rule adds that.
    """

    def __init__(self, model: Path | None = None) -> None:
        """The model is loaded only once a nest needs it, since NumPy is slow to import."""
        super().__init__()
        self._folder = rewrite_model_in(model)
        self.hints: dict[Candidate, dict[Schedule, float]] = {}
        """For the loops of the nests that it has judged: the hints that it trusts, with their speed-ups."""

    @functools.cached_property
    def _model(self) -> "RewriteModel":
        from neurovec.rewrite_model_store import load_rewrite_model

        return load_rewrite_model(self._folder)

    @functools.cached_property
    def _card(self) -> RewriteCard:
        return cards.card(self._folder, RewriteCard, "a model of rewrites")

    def _covers(self, subject: Subject) -> bool:
        """How long a search runs rests on its data. On the made-up data of training, it ends early."""
        if not (region := subject.region) or exits(region.body):
            return False
        return kind_of(subject.isa, region.is_lone) in self._card.chooses_for

    def _tiled(self, schedule: Schedule, checked: Checked) -> Schedule:
        if TILES not in self._card.chooses_for or checked.draft.subject.isa == "NEON":
            return super()._tiled(schedule, checked)
        if not (tiled := tilings(schedule, checked)):
            return schedule
        from neurovec.pipeline.describe_nest import describe_tiles

        ((_, trusted),) = self._model.judge([describe_tiles(checked, tiled)])
        return Schedule.parse(trusted[0]) if trusted else schedule

    def _judge(self, candidate: Candidate) -> _Opinion:
        steps = {f"step {step.name}" for schedule in candidate.untiled for step in schedule}
        if not self._covers(candidate.subject) or not steps.issubset(
            self._model.vocabulary.candidate_features
        ):
            return super()._judge(candidate)
        from neurovec.pipeline.describe_nest import describe_nest

        legal = candidate.untiled | (candidate.rival_hints if HINTS in self._card.chooses_for else {})
        by_name = {str(schedule): schedule for schedule in legal}
        (verdict,) = self._model.judge([describe_nest(candidate.subject, legal)])
        speedups = {by_name[name]: speedup for name, speedup in verdict.speedups.items()}
        trusted, loop = [by_name[name] for name in verdict.trusted], candidate.busiest_loop
        if loop and (hints := {x: speedups[x] for x in trusted if not x.is_rewrite}):
            self.hints.setdefault(loop, hints)
            if not trusted[0].is_rewrite:
                return _Opinion(speedups, [], Reason.HINT_GAINS_MORE(at=loop.subject.site.line))
        versions = [] if trusted else [x for x in super()._judge(candidate).ranked[:1] if x.is_for_some_sizes]
        return _Opinion(speedups, [x for x in trusted if x.is_rewrite] + versions)
