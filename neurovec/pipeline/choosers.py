"""The one step that varies: who picks the hint."""

import abc
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from neurovec.embeddings.description import ANY_CPU, Description, MachineCode
from neurovec.errors import NeurovecError
from neurovec.frontend.nest import Anchor
from neurovec.pipeline.survey import View
from neurovec.plan import Plan
from neurovec.settings import DEFAULT_MODEL, Settings
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.target import MARCH
from neurovec.transform.gate import Gate

if TYPE_CHECKING:
    from neurovec.agents.model import Model

ATTEMPTS = 2
"""How many hints may be tried on a loop. Each attempt is one more compile of its file."""
WRAPPER_ATTEMPTS = 1  # A build waits for each.
_NOT_CONFIDENT = "the model isn't confident of a gain of 5% or more"


class Candidate(NamedTuple):
    gate: Gate
    view: View
    """One that has the loop's description, if any does."""

    @property
    def description(self) -> Description | None:
        """None if the chooser reads no code, or if the loop's can't be found."""
        return self.view.description


Tried = tuple[Candidate, Factors, MachineCode | None]


@dataclass(frozen=True)
class Proposal:
    hints: Sequence[Factors]
    """Best first."""
    reason: str | None = None
    """Why there are none."""


@dataclass(frozen=True)
class Judgement:
    speedup: float | None = None
    objection: str | None = None


class Chooser(abc.ABC):
    reads_code = False
    """Whether probes must go on past the vectorizer, to machine code."""
    lifts = False
    """Whether it runs the loops."""
    is_named = False
    """Whether the user asked for its hints by name, counts included."""

    @property
    def reads_ir(self) -> bool:
        """Whether descriptions must have it, which takes a further compile."""
        return False

    @abc.abstractmethod
    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]: ...

    @property
    def adviser(self) -> "Chooser":
        """Who answers a what-if, which isn't worth a measurement."""
        return self

    def judge(self, trials: Sequence[Tried]) -> list[Judgement]:
        return [Judgement() for _ in trials]

    def gains(self, candidates: Sequence[Candidate]) -> list[dict[Factors, float]]:
        """The speed-up of each allowed hint that it has an opinion on."""
        return [{} for _ in candidates]

    def has_measured(self, candidate: Candidate) -> bool:
        return False

    def why_not_measured(self, candidate: Candidate) -> str | None:
        return None

    def caution(self, isas: Collection[str]) -> str | None:
        """What the user should know of its choices for these instruction sets."""
        return None


@dataclass(frozen=True)
class FixedHint(Chooser):
    hint: Factors
    is_named = True

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([self.hint]) for _ in candidates]


@dataclass(frozen=True)
class StoredHints(Chooser):
    """Proposes the hint that each loop has in its file, so that it is judged again."""

    hints: Mapping[tuple[Path, int], Factors]
    """By a site's key."""

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([self.hints[candidate.view.site.key]]) for candidate in candidates]


class PlanChooser(Chooser):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._entries = {(entry.anchor, entry.isa): entry for entry in plan.loops}
        self._isas = {entry.anchor: entry.isa for entry in plan.loops}

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [self._proposal(each.view.site.anchor, each.gate.guard.isa) for each in candidates]

    def judge(self, trials: Sequence[Tried]) -> list[Judgement]:
        return [Judgement(self._entries[x.view.site.anchor, x.gate.guard.isa].speedup) for x, _, _ in trials]

    def has_measured(self, candidate: Candidate) -> bool:
        return (candidate.view.site.anchor, candidate.gate.guard.isa) in self._entries

    def _proposal(self, anchor: Anchor, isa: str) -> Proposal:
        if entry := self._entries.get((anchor, isa)):
            return Proposal([entry.hint])
        other = self._isas.get(anchor)
        return Proposal([], f"the plan is for {other}, not {isa}" if other else "the plan has no hint for it")


@dataclass(frozen=True)
class ModelChooser(Chooser):
    model: "Model"
    cpu: str = ANY_CPU
    """The family to choose for."""
    reads_code = True

    @property
    def reads_ir(self) -> bool:
        return self.model.vocabulary.encoder is not None

    def caution(self, isas: Collection[str]) -> str | None:
        if untrained := sorted(set(isas) - set(self.model.vocabulary.isas)):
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
        known = [
            (replace(each.description, cpu=self.cpu), each.gate) for each in candidates if each.description
        ]
        ranked = iter(self.model.propose([loop for loop, _ in known], [gate.allowed() for _, gate in known]))
        proposals = []
        for gate, description in ((each.gate, each.description) for each in candidates):
            hints = [Factors(*action) for action in next(ranked)] if description else []
            if gate.guard.isa not in self.model.vocabulary.isas:
                proposals.append(Proposal([], f"the model wasn't trained for {gate.guard.isa}"))
            else:
                proposals.append(
                    Proposal(hints, _NOT_CONFIDENT if description else "its machine code can't be found")
                )
        return proposals

    def gains(self, candidates: Sequence[Candidate]) -> list[dict[Factors, float]]:
        known = [replace(each.description, cpu=self.cpu) for each in candidates if each.description]
        rows = self.model.log_gains(known)
        found = ((each.gate, next(rows) if each.description else None) for each in candidates)
        return [{hint: math.exp(row[hint]) for hint in gate.allowed()} if row else {} for gate, row in found]

    def judge(self, trials: Sequence[Tried]) -> list[Judgement]:
        readable = {
            number: (replace(candidate.description, cpu=self.cpu), hint, code)
            for number, (candidate, hint, code) in enumerate(trials)
            if candidate.description and code
        }
        estimates = dict(zip(readable, self.model.judge(list(readable.values())), strict=True))
        return [
            Judgement(each.speedup) if each and each.is_confident else Judgement(objection=_NOT_CONFIDENT)
            for each in map(estimates.get, range(len(trials)))
        ]


def chooser_for(chosen: Settings, cpu: str = ANY_CPU) -> Chooser:
    if chosen.plan:
        return PlanChooser(Plan.load(chosen.plan))
    return (
        FixedHint(Factors.parse(chosen.hint)) if chosen.hint else ModelChooser(load_model(chosen.model), cpu)
    )


def load_model(folder: Path | None) -> "Model":
    from neurovec.agents.model import Model, ModelError

    try:
        return Model.load(folder or DEFAULT_MODEL)
    except ModelError as error:
        raise NeurovecError(str(error)) from None
