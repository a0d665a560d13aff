"""Run a trained model with NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.features import PADDING, Encoded

Weights = Mapping[str, NDArray[Any]]


class Decision(NamedTuple):
    action: int
    """0 for no hint."""
    speedup: float
    confidence: float


@dataclass(frozen=True)
class Bandit:
    """The policy proposes an action, and the judges must be confident of its gain."""

    policy: Weights
    judges: Sequence[Weights]
    min_confidence: float

    def decide(self, loops: Encoded, allowed: NDArray[np.bool_]) -> list[Decision]:
        proposed = np.where(allowed, forward(self.policy, loops)[..., 0], -np.inf).argmax(-1)
        only_proposed = loops._replace(actions=loops.actions[np.arange(len(proposed)), proposed][:, None])
        verdicts = np.stack([forward(judge, only_proposed)[:, 0] for judge in self.judges])
        speedups = np.exp(verdicts[..., 0].mean(0))
        confidences = (0.5 + 0.5 * np.tanh(verdicts[..., 1] / 2)).mean(0)
        return [
            Decision(
                int(action) if confidence >= self.min_confidence else 0, float(speedup), float(confidence)
            )
            for action, speedup, confidence in zip(proposed, speedups, confidences, strict=True)
        ]


def forward(weights: Weights, loops: Encoded) -> NDArray[np.float32]:
    def linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    words = weights["code.words.weight"][loops.contexts]
    combined = np.tanh(linear("code.combine", words.reshape(*words.shape[:2], -1)))
    scores = np.where(loops.contexts[..., :1] == PADDING, -np.inf, linear("code.attention", combined))
    attention = np.exp(scores - scores.max(1, keepdims=True))
    code = (attention * combined).sum(1) / attention.sum(1)
    state = linear("state2", linear("state1", np.concatenate([code, loops.features], -1)).clip(min=0))
    scale, shift = np.split(state[:, None], 2, -1)
    mixed = (linear("action", loops.actions) * (1 + scale) + shift).clip(min=0)
    return np.asarray(linear("out", linear("joint", mixed).clip(min=0)), dtype=np.float32)
