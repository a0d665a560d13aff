"""The one step that varies: who picks the hint."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from neurovec.embeddings.description import Description
from neurovec.errors import NeurovecError
from neurovec.hint import Hint
from neurovec.safety.gate import Gate
from neurovec.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    from neurovec.agents.model import Model


class Candidate(NamedTuple):
    gate: Gate
    description: Description


@dataclass(frozen=True)
class Choice:
    hint: Hint | None
    reason: str | None = None
    """Why there is no hint."""
    speedup: float | None = None
    """As predicted."""


class Chooser(Protocol):
    def choose(self, candidates: Sequence[Candidate]) -> list[Choice]: ...


@dataclass(frozen=True)
class FixedHint:
    hint: Hint

    def choose(self, candidates: Sequence[Candidate]) -> list[Choice]:
        return [Choice(self.hint) for _ in candidates]


@dataclass(frozen=True)
class ModelChooser:
    model: "Model"

    def choose(self, candidates: Sequence[Candidate]) -> list[Choice]:
        descriptions = [candidate.description for candidate in candidates]
        decisions = self.model.decide(descriptions, [candidate.gate.allowed() for candidate in candidates])
        choices = []
        for description, decision in zip(descriptions, decisions, strict=True):
            action = self.model.actions[decision.action]
            if description.isa not in self.model.vocabulary.isas:
                choices.append(Choice(None, f"the model wasn't trained for {description.isa}"))
            elif action is None:
                choices.append(Choice(None, "the model isn't confident of a gain of 5% or more"))
            else:
                choices.append(Choice(Hint(*action), speedup=decision.speedup))
        return choices


def chooser_for(hint: str | None, model: Path | None) -> Chooser:
    return FixedHint(Hint.parse(hint)) if hint else ModelChooser(load_model(model))


def load_model(folder: Path | None) -> "Model":
    from neurovec.agents.model import Model, ModelError

    try:
        return Model.load(folder or DEFAULT_MODEL)
    except ModelError as error:
        raise NeurovecError(str(error)) from None
