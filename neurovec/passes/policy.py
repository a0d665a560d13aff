"""The network that picks a function's next pass, in NumPy, and its files."""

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
    """The function's features, and how often each pass has run. Counts span thousands, hence the log."""
    return np.log1p(np.array([*features, *map(tail.count, actions)], np.float32)) / 2


@dataclass(frozen=True)
class Policy:
    weights: Weights
    """Of the layers 0, 2 and 4, with tanh between them."""
    actions: Sequence[str]
    about: Mapping[str, Any]

    def logits(self, seen: np.ndarray) -> np.ndarray:
        for layer in (0, 2, 4):
            seen = self.weights[f"{layer}.weight"] @ seen + self.weights[f"{layer}.bias"]
            seen = np.tanh(seen) if layer < 4 else seen
        return seen

    def walk(self, driver: Driver, function: str) -> Iterator[tuple[Passes, Measured]]:
        """Episode after episode, each drawn from the policy."""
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
        cards.save(folder, self.weights, {"actions": " ".join(self.actions), "about": self.about})


def load_policy(folder: Path | None) -> Policy:
    with cards.opened(folder or DEFAULT_KNOWLEDGE.parent, "a policy from `neurovec passes train`") as (
        weights,
        card,
    ):
        policy = Policy(weights, card["actions"].split(), card["about"])
        if unknown := set(policy.actions) - FUNCTION_PASSES.keys():
            raise ValueError(f"unknown pass {min(unknown)}")
        if weights["4.bias"].shape != (len(policy.actions),):
            raise ValueError("its weights don't match its passes")
        return policy
