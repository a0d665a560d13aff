"""The network that picks a function's next pass, in NumPy, and its files."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from safetensors import numpy as safetensors_numpy

from neurovec.agents.inference import Weights
from neurovec.errors import NeurovecError, shown
from neurovec.files import write_whole
from neurovec.passes.driver import Driver
from neurovec.passes.knowledge import DEFAULT_KNOWLEDGE
from neurovec.passes.measured import Measured, Request
from neurovec.recipe import FUNCTION_PASSES, Passes

EPISODE_STEPS = 45
ACTIONS = tuple(FUNCTION_PASSES)
_VERSION = 1
_CARD, _WEIGHTS = "card.json", "weights.safetensors"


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
        data = safetensors_numpy.save({name: x.astype(np.float16) for name, x in self.weights.items()})
        card = {
            "version": _VERSION,
            "sha256": hashlib.sha256(data).hexdigest(),
            "actions": " ".join(self.actions),
        }
        write_whole(folder / _WEIGHTS, data)
        write_whole(folder / _CARD, json.dumps(card | {"about": self.about}, indent=1).encode() + b"\n")


def load_policy(folder: Path | None) -> Policy:
    folder = folder or DEFAULT_KNOWLEDGE.parent
    try:
        card, data = json.loads((folder / _CARD).read_bytes()), (folder / _WEIGHTS).read_bytes()
        if card["version"] > _VERSION:
            raise NeurovecError(f"the policy in {shown(folder)} is from a newer neurovec; upgrade to use it")
        if card["sha256"] != hashlib.sha256(data).hexdigest():
            raise ValueError("its weights don't match its card")
        weights = {name: x.astype(np.float32) for name, x in safetensors_numpy.load(data).items()}
        policy = Policy(weights, card["actions"].split(), card["about"])
        if unknown := set(policy.actions) - FUNCTION_PASSES.keys():
            raise ValueError(f"unknown pass {min(unknown)}")
        if weights["4.bias"].shape != (len(policy.actions),):
            raise ValueError("its weights don't match its passes")
        return policy
    except OSError as error:
        raise NeurovecError(f"can't read the policy in {shown(folder)}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, safetensors.SafetensorError) as error:
        raise NeurovecError(
            f"{shown(folder)} is not a policy from `neurovec passes train`: {error}"
        ) from None
