"""Measure the candidates that a search proposes, within a budget, and remember the best recipe."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from neurovec.passes.evaluator import Module
from neurovec.passes.guard import Guard
from neurovec.passes.measured import Measured, Request
from neurovec.recipe import Passes, Recipe, Step


@dataclass
class Driver:
    module: Module
    guard: Guard
    spent: Callable[[], float]
    """Returns the share of the budget that has been used."""
    random: random.Random
    on_progress: Callable[["Driver"], None] = lambda _: None
    best: Recipe | None = None
    best_size: float = math.inf
    history: list[tuple[float, float]] = field(default_factory=list)
    """Holds the share of the budget at which each improvement came, and the size that it reached."""
    candidates: int = 0

    def measure(self, requests: Sequence[Request]) -> list[Measured | None]:
        """Measure the candidates. One that fails, or that there is no time left for, gives None."""
        results: list[Measured | None] = []
        for start in range(0, len(requests), self.module.evaluator.size):
            if self.spent() >= 1:
                return results + [None] * (len(requests) - start)
            batch = requests[start : start + self.module.evaluator.size]
            results += self.module.measure_all(batch)
            for request, measured in zip(batch, results[start:], strict=True):
                self._note(request, measured)
            self.on_progress(self)
        return results

    def sizes(self, sequences: Sequence[Passes]) -> list[float]:
        return list(map(self.guard.cost, self.measure([Request((Step(passes),)) for passes in sequences])))

    def submit(self, recipe: Recipe) -> None:
        """Measure a search's final recipe, even if the time has run out."""
        self._note(Request(recipe), self.module.measure(Request(recipe)))

    def _note(self, request: Request, measured: Measured | None) -> None:
        self.candidates += 1
        if request.focus is None and (size := self.guard.cost(measured)) < self.best_size:
            # A tail was run a pass at a time, and the same steps are sure to give the same result.
            self.best, self.best_size = (*request.recipe, *(Step((name,)) for name in request.tail)), size
            self.history.append((self.spent(), size))
