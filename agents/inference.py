"""Run a trained model with NumPy alone."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.features import PADDING, Encoded

Weights = Mapping[str, NDArray[Any]]


class Estimate(NamedTuple):
    speedup: float
    is_confident: bool
    """Of a gain that is worth a hint."""


@dataclass(frozen=True)
class Bandit:
    """The policy proposes actions. The judges see what each compiles to, and must be sure of its gain."""

    policy: Weights
    judges: Sequence[Weights]
    min_confidence: float

    def rank(self, loops: Encoded, allowed: NDArray[np.bool_]) -> list[list[tuple[int, float]]]:
        """For each loop, best first, the actions that beat "no hint", each with its expected log speed-up."""
        logits, gains = np.moveaxis(forward(self.policy, loops), -1, 0)
        logits = np.where(allowed, logits, -np.inf)
        return [
            [(int(action), float(gain[action])) for action in np.argsort(-row) if row[action] > row[0]]
            for row, gain in zip(logits, gains, strict=True)
        ]

    def judge(self, results: Encoded) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The speed-up of each action, and whether it is trusted."""
        verdicts = np.stack([forward(judge, results) for judge in self.judges])
        confidences = (0.5 + 0.5 * np.tanh(verdicts[..., 1] / 2)).mean(0)
        return np.exp(verdicts[..., 0].mean(0)), confidences >= self.min_confidence


def embed(weights: Weights, loops: Encoded) -> NDArray[np.float32]:
    linear = functools.partial(_linear, weights)
    words = weights["code.words.weight"][loops.contexts]
    combined = np.tanh(linear("code.combine", words.reshape(*words.shape[:2], -1)))
    scores = np.where(loops.contexts[..., :1] == PADDING, -np.inf, linear("code.attention", combined))
    attention = np.exp(scores - scores.max(1, keepdims=True))
    code = (attention * combined).sum(1) / attention.sum(1)
    return linear("state2", linear("state1", np.concatenate([code, loops.features], -1)).clip(min=0))


def forward(weights: Weights, loops: Encoded) -> NDArray[np.float32]:
    linear = functools.partial(_linear, weights)
    scale, shift = np.split(embed(weights, loops)[:, None], 2, -1)
    mixed = (linear("action", loops.actions) * (1 + scale) + shift).clip(min=0)
    return linear("out", linear("joint", mixed).clip(min=0))


def _linear(weights: Weights, name: str, inputs: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"], dtype=np.float32)
