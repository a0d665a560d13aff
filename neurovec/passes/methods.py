"""List the search methods by name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.passes import walks
from neurovec.passes.driver import Driver
from neurovec.passes.genetic import GUIDED, UNGUIDED, Evolution, Guidance
from neurovec.passes.knowledge import DEFAULT_KNOWLEDGE, Knowledge
from neurovec.passes.refine import refine
from neurovec.recipe import Passes

_MODULE_SHARE = 0.2
_MOST_MODULE_SHARE = 0.5
"""The default method searches the module up to this share of the budget while it has no usable result."""


@dataclass(frozen=True)
class Searcher:
    knowledge: Knowledge
    policy: Path | None = None
    guidance: Guidance = GUIDED

    @classmethod
    def load(cls, knowledge: Path | None, policy: Path | None, guidance: Guidance = GUIDED) -> "Searcher":
        """Load the given files or the shipped ones. The shipped policy needs NumPy, so it loads on use."""
        if policy:
            from neurovec.passes.policy import load_policy

            load_policy(policy)
        return cls(Knowledge.load(knowledge or DEFAULT_KNOWLEDGE), policy, guidance)

    def default(self, driver: Driver) -> None:
        sequence = self._evolve(
            driver, lambda: driver.spent() < (_MODULE_SHARE if driver.best else _MOST_MODULE_SHARE)
        )
        refine(driver, self.knowledge, sequence)

    def genetic(self, driver: Driver) -> None:
        self._evolve(driver, lambda: driver.spent() < 1)

    def ppo(self, driver: Driver) -> None:
        from neurovec.passes.policy import load_policy

        walks.by_function(driver, load_policy(self.policy).walk)

    def _evolve(self, driver: Driver, has_time: Callable[[], bool]) -> Passes:
        knowledge, prototype = self.knowledge, self.knowledge.prototype(driver.module.features)
        seeds = knowledge.nearest_first(driver.module.objective, driver.module.features)
        evolution = Evolution(knowledge, prototype, driver.sizes, driver.random, self.guidance)
        return evolution.run(seeds, has_time)


def _genetic(guidance: Guidance) -> Callable[[Searcher, Driver], None]:
    return lambda searcher, driver: Searcher(searcher.knowledge, guidance=guidance).genetic(driver)


METHODS: dict[str, Callable[[Searcher, Driver], None]] = {
    "random-module": lambda _, driver: walks.at_random_on_module(driver),
    "random-function": lambda _, driver: walks.by_function(driver, walks.at_random),
    "ppo": Searcher.ppo,
    "genetic": _genetic(UNGUIDED),
    "guided-no-prototypes": _genetic(Guidance(start=False)),
    "guided-no-crossover": _genetic(Guidance(crossover=False)),
    "guided-no-mutation": _genetic(Guidance(mutation=False)),
    "guided": Searcher.genetic,
    "default": Searcher.default,
}


def method_named(name: str) -> Callable[[Searcher, Driver], None]:
    if name not in METHODS:
        raise NeurovecError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]
