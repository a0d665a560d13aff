"""The contextual bandit as a Gymnasium environment: one loop, one action, one reward."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from neurovec.agents.table import RewardTable

Observation = NDArray[np.float32]


def part_shapes(table: RewardTable) -> list[tuple[int, ...]]:
    """An observation is these arrays end to end: contexts, features, action features and the mask."""
    return [part.shape[1:] for part in (*table.loops, table.allowed)]


class LoopBandit(gymnasium.Env[Observation, int]):
    def __init__(self, table: RewardTable) -> None:
        self._table = table
        self._row, self._rows = 0, table.one_pass()
        size = sum(map(math.prod, part_shapes(table)))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.action_space: Any = gymnasium.spaces.Discrete(table.allowed.shape[1])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._row = int(self._rows[self.np_random.integers(len(self._rows))])
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The reward is NaN until the action has been measured."""
        reward = float(self._table.rewards[self._row, action])
        return self._observe(), reward, True, False, {"row": self._row}

    def _observe(self) -> Observation:
        parts = (*self._table.loops, self._table.allowed)
        return np.concatenate([part[self._row].ravel() for part in parts], dtype=np.float32)
