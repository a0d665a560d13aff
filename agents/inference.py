"""Run a trained model with NumPy alone."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.features import PADDING, Encoded

Weights = Mapping[str, NDArray[Any]]
GAIN, CHOICE, HARM = range(3)
"""A network's outputs."""


class Reviews(NamedTuple):
    """The critics' mean opinion, by loop and action."""

    gains: NDArray[np.float32]
    """Log speed-ups."""
    confidences: NDArray[np.float32]
    risks: NDArray[np.float32]


@dataclass(frozen=True)
class Bandit:
    """The policy proposes actions. The critics see what each compiles to, and must be sure of its gain."""

    policy: Weights
    critics: Sequence[Weights]
    min_confidence: float
    max_risk: float

    def review(self, results: Encoded) -> Reviews:
        outputs = np.stack([forward(critic, results) for critic in self.critics])
        chances = (0.5 + 0.5 * np.tanh(outputs / 2)).mean(0)
        return Reviews(outputs[..., GAIN].mean(0), chances[..., CHOICE], chances[..., HARM])

    def trusts(self, confidences: NDArray[Any], risks: NDArray[Any]) -> NDArray[np.bool_]:
        return (confidences >= self.min_confidence) & (risks <= self.max_risk)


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
    mixed += linear("refine2", linear("refine1", mixed).clip(min=0))
    return linear("out", linear("joint", mixed).clip(min=0))


def _linear(weights: Weights, name: str, inputs: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"], dtype=np.float32)
