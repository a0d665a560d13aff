"""A Gymnasium environment in which an agent orders one function's passes."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from neurovec.errors import NeurovecError
from neurovec.passes.evaluator import Evaluator, Module
from neurovec.passes.features import NAMES
from neurovec.passes.measured import Measured, Objective, Request
from neurovec.passes.policy import ACTIONS, EPISODE_STEPS, observation
from neurovec.recipe import Passes
from neurovec.toolchain.clang import Clang

_INSTRUCTIONS = range(12, 500)
"""Smaller functions teach nothing, and larger ones are slow."""
_FUNCTIONS_PER_MODULE = 3
_MOST_DRAWS = 200


class FunctionPasses(gymnasium.Env[np.ndarray, int]):
    """An episode runs 45 passes on one unoptimized function, drawn from modules of IR.

    A step earns the instructions that it removes, as a share of those that -Oz's function passes remove.
    """

    _module: Module
    _function: str
    _tail: Passes
    _state: Measured
    _removable: int
    _cap: int

    def __init__(self, clang: Clang, modules: Sequence[bytes]) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 10, (len(NAMES) + len(ACTIONS),), np.float32)
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self._evaluator, self._modules = Evaluator(clang), modules
        self._waiting: list[tuple[Module, str]] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._waiting = []
        for _ in range(_MOST_DRAWS):
            self._waiting = self._waiting or self._draw()
            if self._waiting and self._begin(*self._waiting.pop()):
                return observation(self._state.features, ()), {"function": self._function}
        raise NeurovecError(
            f"found no function of {_INSTRUCTIONS.start} to {_INSTRUCTIONS.stop} instructions"
        )

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._tail = (*self._tail, ACTIONS[action])
        before, after = self._state, self._measure()
        self._state = after or before
        # reg2mem can double a function, which would drown every other reward. A cap on the reward itself
        # would pay the agent for growing a function and shrinking it again.
        reward = (min(before.size, self._cap) - min(self._state.size, self._cap)) / self._removable
        is_over = after is None or len(self._tail) == EPISODE_STEPS
        return observation(self._state.features, self._tail), reward, is_over, False, {}

    def close(self) -> None:
        self._evaluator.close()

    def _draw(self) -> list[tuple[Module, str]]:
        ir = self._modules[int(self.np_random.integers(len(self._modules)))]
        module = Module(self._evaluator, ir, Objective.INSTRUCTIONS)
        given = module.measure(Request(()))
        names = [name for name, size in (given.functions if given else {}).items() if size in _INSTRUCTIONS]
        return [(module, names[at]) for at in self.np_random.permutation(len(names))[:_FUNCTIONS_PER_MODULE]]

    def _begin(self, module: Module, function: str) -> bool:
        self._module, self._function, self._tail = module, function, Passes()
        if (start := self._measure()) is None:
            return False
        try:
            self._state, self._removable = start, start.size - module.size_alone_at_oz(function)
        except NeurovecError:
            return False
        self._cap = start.size + self._removable // 2
        return self._removable > 0

    def _measure(self) -> Measured | None:
        return self._module.measure(Request((), self._function, self._tail, wants_features=True))
