"""The one step that varies: who picks the hint."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from neurovec.embeddings.description import ANY_CPU, Description, MachineCode
from neurovec.errors import NeurovecError
from neurovec.hint import Hint
from neurovec.safety.gate import Gate
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.target import MARCH

if TYPE_CHECKING:
    from neurovec.agents.model import Model

ATTEMPTS = 2
"""How many hints may be tried on a loop. Each attempt is one more compile of its file."""
WRAPPER_ATTEMPTS = 1  # A build waits for each.
_NOT_CONFIDENT = "the model isn't confident of a gain of 5% or more"


class Candidate(NamedTuple):
    gate: Gate
    description: Description | None
    """None if the chooser reads no code, or if the loop's can't be found."""


@dataclass(frozen=True)
class Proposal:
    hints: Sequence[Hint]
    """Best first."""
    reason: str | None = None
    """Why there are none."""


@dataclass(frozen=True)
class Judgement:
    speedup: float | None = None
    """As predicted."""
    objection: str | None = None


class Chooser(Protocol):
    @property
    def reads_code(self) -> bool:
        """Whether probes must go on past the vectorizer, to machine code."""

    def caution(self, isas: Collection[str]) -> str | None:
        """What the user should know of its choices for these instruction sets."""

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]: ...

    def judge(self, trials: Sequence[tuple[Candidate, Hint, MachineCode | None]]) -> list[Judgement]: ...


@dataclass(frozen=True)
class FixedHint:
    hint: Hint
    reads_code = False

    def caution(self, isas: Collection[str]) -> None:
        return None

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([self.hint]) for _ in candidates]

    def judge(self, trials: Sequence[tuple[Candidate, Hint, MachineCode | None]]) -> list[Judgement]:
        return [Judgement() for _ in trials]


@dataclass(frozen=True)
class ModelChooser:
    model: "Model"
    cpu: str = ANY_CPU
    """The family to choose for."""
    reads_code = True

    def caution(self, isas: Collection[str]) -> str | None:
        covered = (isa for isa in isas if isa in self.model.vocabulary.isas)
        unknown = sorted(isa for isa in covered if not self.model.knows(self.cpu, isa))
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
        for gate, description in candidates:
            hints = [Hint(*action) for action in next(ranked)] if description else []
            if gate.guard.isa not in self.model.vocabulary.isas:
                proposals.append(Proposal([], f"the model wasn't trained for {gate.guard.isa}"))
            else:
                proposals.append(
                    Proposal(hints, _NOT_CONFIDENT if description else "its machine code can't be found")
                )
        return proposals

    def judge(self, trials: Sequence[tuple[Candidate, Hint, MachineCode | None]]) -> list[Judgement]:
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


def chooser_for(hint: str | None, model: Path | None, cpu: str = ANY_CPU) -> Chooser:
    return FixedHint(Hint.parse(hint)) if hint else ModelChooser(load_model(model), cpu)


def load_model(folder: Path | None) -> "Model":
    from neurovec.agents.model import Model, ModelError

    try:
        return Model.load(folder or DEFAULT_MODEL)
    except ModelError as error:
        raise NeurovecError(str(error)) from None
