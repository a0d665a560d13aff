"""Let the bandit choose, from its description of each loop."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from neurovec import cards, model_card
from neurovec.embeddings.description import ANY_CPU, Description
from neurovec.errors import NeurovecError
from neurovec.pipeline.policy import (
    ATTEMPTS,
    Candidate,
    FixedSchedule,
    PlanPolicy,
    Policy,
    Proposal,
    Review,
    Tried,
)
from neurovec.pipeline.project import Needs
from neurovec.pipeline.rewrite_policy import RewritePolicy
from neurovec.refusal import Reason
from neurovec.settings import DEFAULT_MODEL, Settings
from neurovec.toolchain.target import MARCH
from neurovec.transform.schedule import Schedule

if TYPE_CHECKING:
    from neurovec.agents.model import Model

_WORTH_A_TRIAL = 0.4
"""The log of the gain that a hint must promise where the trip count is open. Of those that promise less, one
in twenty passes the review, since most lose on short runs."""


def worth_a_trial(model: "Model", loop: Description, hints: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The one proposal, if any, for which a build should compile the loop's file once more."""
    if not hints or not model.minds_short_runs(loop):
        return hints[:1]
    (gains,) = model.log_gains([loop])
    return [hint for hint in hints[:ATTEMPTS] if gains[hint] >= _WORTH_A_TRIAL][:1]


class ModelPolicy(Policy):
    def __init__(self, folder: Path | None, cpu: str = ANY_CPU, in_a_build: bool = False) -> None:
        """The model is loaded only once a loop needs it, since NumPy is slow to import.

        `in_a_build`, it spares the trials that seldom pay.
        """
        self._in_a_build = in_a_build
        self._folder, self.cpu = folder or DEFAULT_MODEL, cpu
        self._rewrites = RewritePolicy(folder)

    @functools.cached_property
    def model(self) -> "Model":
        from neurovec.model_store import load_model

        return load_model(self._folder)

    def loaded(self) -> Self:
        """A bad model is then an error whether or not a loop needs it, and workers needn't load it."""
        _ = self.model
        return self

    @property
    def instruction_sets(self) -> Collection[str]:
        return self._card.instruction_sets

    @property
    def needs(self) -> Needs:
        card = self._card
        return Needs(code=True, ir=card.version > 1, sparingly=self._in_a_build and card.checks_sizes)

    @functools.cached_property
    def _card(self) -> model_card.Card:
        return cards.card(self._folder, model_card.Card, "a model", model_card.VERSION)

    def caution(self, isas: Collection[str]) -> str | None:
        if untrained := sorted(set(isas) - set(self.instruction_sets)):
            return (
                f"the model wasn't trained for {' or '.join(untrained)}, so it gives no hints there; time the"
                " loops with `annotate --measure` or `tune`, or make a model with `neurovec train`"
            )
        unknown = sorted(isa for isa in isas if not self.model.knows(self.cpu, isa))
        if self.cpu == ANY_CPU or not unknown:
            return None
        targets = "".join(f" --march {MARCH[isa]}" for isa in unknown if isa in MARCH)
        return (
            f"the model wasn't measured with {' and '.join(unknown)} on this kind of CPU ({self.cpu}), so it"
            f" hints more cautiously; adapt it with `neurovec train --from default --budget 600{targets}`"
        )

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        known = self._described([x for x in candidates if x not in self._rewrites.hints])
        actions = [
            self.model.offered(loop, [x.factors for x in candidate.legal if x.factors])
            for candidate, loop in known.items()
        ]
        ranked = (
            dict(zip(known, self.model.propose(list(known.values()), actions), strict=True)) if known else {}
        )
        if self._in_a_build:
            ranked = {x: worth_a_trial(self.model, known[x], hints) for x, hints in ranked.items()}
        proposals = []
        for candidate in candidates:
            if candidate.subject.region:
                proposals += self._rewrites.propose([candidate])
            elif hints := self._rewrites.hints.get(candidate):
                proposals.append(Proposal(list(hints)[: 1 if self._in_a_build else ATTEMPTS]))
            elif (isa := candidate.subject.isa) not in self.instruction_sets:
                proposals.append(Proposal([], Reason.NOT_TRAINED(isa=isa)))
            else:
                refusal = Reason.NOT_CONFIDENT() if candidate.description else Reason.NO_MACHINE_CODE()
                proposals.append(Proposal(list(map(Schedule.of_factors, ranked.get(candidate, ()))), refusal))
        return proposals

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        known = self._described(candidates)
        rows = dict(zip(known, self.model.log_gains(list(known.values())), strict=True)) if known else {}
        return [
            self._rewrites.speedups([candidate])[0]
            | {
                x: math.exp(rows[candidate][x.factors])
                for x in candidate.legal
                if x.factors and candidate in rows
            }
            | self._rewrites.hints.get(candidate, {})
            for candidate in candidates
        ]

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        if all(trial.candidate.subject.region for trial in trials):
            return self._rewrites.review(trials)
        readable = {
            number: (replace(candidate.description, cpu=self.cpu), schedule.factors, code)
            for number, (candidate, schedule, code) in enumerate(trials)
            if candidate.description and schedule.factors and code and candidate not in self._rewrites.hints
        }
        estimates = (
            dict(zip(readable, self.model.review(list(readable.values())), strict=True)) if readable else {}
        )
        reviews = [
            Review(own[x.schedule])
            if (own := self._rewrites.hints.get(x.candidate))
            else Review(refusal=Reason.NOT_CONFIDENT())
            for x in trials
        ]
        for number, (loop, _, code) in readable.items():
            if (estimate := estimates[number]).is_confident:
                loses = self.model.loses_when_short(loop, code)
                reviews[number] = (
                    Review(refusal=Reason.SLOWER_WHEN_SHORT()) if loses else Review(estimate.speedup)
                )
        return reviews

    def _described(self, candidates: Sequence[Candidate]) -> dict[Candidate, Description]:
        return {x: replace(x.description, cpu=self.cpu) for x in candidates if x.description and x.legal}


def policy_for(settings: Settings, cpu: str = ANY_CPU, in_a_build: bool = False) -> Policy:
    if settings.plan:
        from neurovec.plan import Plan

        return PlanPolicy(Plan.load(settings.plan))
    try:
        return (
            FixedSchedule(Schedule.parse(settings.hint))
            if settings.hint
            else ModelPolicy(settings.model, cpu, in_a_build)
        )
    except NeurovecError as error:
        raise NeurovecError(f"{settings.hint_origin}{error}") from None
