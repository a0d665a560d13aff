"""Load, save and run the network that picks a function's next pass, using only NumPy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurovec import cards
from neurovec.agents.inference import Weights
from neurovec.passes.driver import Driver
from neurovec.passes.knowledge import DEFAULT_KNOWLEDGE
from neurovec.passes.measured import Measured, Request
from neurovec.recipe import FUNCTION_PASSES, Passes

EPISODE_STEPS = 45
ACTIONS = tuple(FUNCTION_PASSES)


def observation(features: Sequence[int], tail: Passes, actions: Sequence[str] = ACTIONS) -> np.ndarray:
    """Encode the features and how often each pass has run, as logarithms since counts span thousands."""
    return np.log1p(np.array([*features, *map(tail.count, actions)], np.float32)) / 2


@dataclass(frozen=True)
class _Card:
    actions: str
    about: Mapping[str, Any]


@dataclass(frozen=True)
class Policy:
    weights: Weights
    """The layers are 0, 2 and 4, with tanh between them."""
    actions: Sequence[str]
    about: Mapping[str, Any]

    def logits(self, seen: np.ndarray) -> np.ndarray:
        for layer in (0, 2, 4):
            seen = self.weights[f"{layer}.weight"] @ seen + self.weights[f"{layer}.bias"]
            seen = np.tanh(seen) if layer < 4 else seen
        return seen

    def walk(self, driver: Driver, function: str) -> Iterator[tuple[Passes, Measured]]:
        """Sample episodes from the policy without end, and yield each step's passes and measurement."""
        while start := driver.measure([Request((), function, wants_features=True)])[0]:
            tail, features = Passes(), start.features
            for _ in range(EPISODE_STEPS):
                logits = self.logits(observation(features, tail, self.actions))
                tail = (*tail, driver.random.choices(self.actions, np.exp(logits - logits.max()).tolist())[0])
                if not (measured := driver.measure([Request((), function, tail, wants_features=True)])[0]):
                    break
                features = measured.features
                yield tail, measured

    def save(self, folder: Path) -> None:
        cards.save(folder, self.weights, _Card(" ".join(self.actions), self.about))


def load_policy(folder: Path | None) -> Policy:
    what = "a policy from `neurovec passes train`"
    with cards.opened(folder or DEFAULT_KNOWLEDGE.parent, _Card, what) as (weights, card):
        policy = Policy(weights, card.actions.split(), card.about)
        if unknown := set(policy.actions) - FUNCTION_PASSES.keys():
            raise ValueError(f"unknown pass {min(unknown)}")
        if weights["4.bias"].shape != (len(policy.actions),):
            raise ValueError("its weights don't match its passes")
        return policy
