"""Measured rewards, by loop and action."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.features import Encoded


@dataclass(frozen=True)
class RewardTable:
    """Action 0 is "no hint": always allowed, and worth 0."""

    loops: Encoded
    allowed: NDArray[np.bool_]
    rewards: NDArray[np.float32]
    measured: NDArray[np.float32]
    """The rewards if every action were carried out. A hint that the judges turn down is not."""

    def __len__(self) -> int:
        return len(self.rewards)
