"""These searches add one pass at a time to unoptimized IR, and keep the best point on the way."""

import math
from collections.abc import Callable, Iterator, Sequence

from neurovec.passes.driver import Driver
from neurovec.passes.measured import Measured, Request
from neurovec.passes.refine import per_function
from neurovec.passes.starter import ACROSS_FUNCTIONS
from neurovec.recipe import FUNCTION_PASSES, PASSES, Passes, Step

Walk = Callable[[Driver, str], Iterator[tuple[Passes, Measured]]]
"""Gives each point that it reaches in a function, for as long as it is asked."""

PATIENCE = 1.25
"""A walk starts again after this many steps without a gain, for each pass that there is."""
_FOR_FUNCTIONS = 0.95


def at_random_on_module(driver: Driver) -> None:
    for _ in _at_random(driver, None, list(PASSES)):
        pass


def at_random(driver: Driver, function: str) -> Iterator[tuple[Passes, Measured]]:
    return _at_random(driver, function, list(FUNCTION_PASSES))


def by_function(driver: Driver, walk: Walk) -> None:
    """Search each function in turn, for a share of the time in proportion to its size."""
    if not (given := driver.measure([Request(())])[0]):
        return
    left, tails = given.size, {}
    for function, size in sorted(given.functions.items(), key=lambda pair: pair[1]):
        until = driver.spent() + (_FOR_FUNCTIONS - driver.spent()) * size / max(1, left)
        left -= size
        for tail, measured in walk(driver, function):
            if measured.size < size:
                size, tails[function] = measured.size, tail
            if driver.spent() >= until:
                break
    driver.submit(recipe := per_function(tails))
    # Function passes alone neither inline nor remove a function, which -Oz does.
    driver.submit((*recipe, Step(ACROSS_FUNCTIONS)))


def _at_random(driver: Driver, focus: str | None, names: Sequence[str]) -> Iterator[tuple[Passes, Measured]]:
    while driver.spent() < 1:
        tail, least, idle = Passes(), math.inf, 0
        while idle < PATIENCE * len(names):
            tail = (*tail, driver.random.choice(names))
            if not (measured := driver.measure([Request((), focus, tail)])[0]):
                break
            least, idle = (measured.size, 0) if measured.size < least else (least, idle + 1)
            yield tail, measured
