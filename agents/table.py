"""Measured rewards, by loop and action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.features import Encoded

Measure = Callable[[Sequence[tuple[int, int]]], Sequence[float]]
"""Gives the rewards of pairs of a loop's row and an action."""


@dataclass(frozen=True)
class RewardTable:
    """Action 0 is "no hint": always allowed, and worth 0."""

    loops: Encoded
    allowed: NDArray[np.bool_]
    rewards: NDArray[np.float32]
    """NaN for an action that is allowed and hasn't been measured."""
    measured: NDArray[np.float32]
    """The share of time that each action saves, whatever else it costs and whatever the critics say."""
    harms: NDArray[np.bool_]
    """Whether an action is clearly slower, overall or at short trip counts."""
    repeats: NDArray[np.int64]
    """How often each loop is shown in one pass."""

    def __len__(self) -> int:
        return len(self.rewards)

    def one_pass(self) -> NDArray[np.int64]:
        return np.arange(len(self)).repeat(self.repeats)
