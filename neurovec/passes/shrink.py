"""Search for one source's recipe, and make its object. Whatever goes wrong, the answer is -Oz."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from neurovec.errors import NeurovecError
from neurovec.passes.driver import Driver
from neurovec.passes.evaluator import Evaluator, Module
from neurovec.passes.guard import Guard
from neurovec.passes.inputs import Source
from neurovec.passes.measured import Objective, ObjectSize
from neurovec.recipe import Recipe


@dataclass(frozen=True)
class Options:
    search: Callable[[Driver], None]
    objective: Objective = Objective.BYTES
    budget: float = 10
    fp_reorder: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Shrunk:
    contents: bytes
    """The object."""
    recipe: Recipe | None
    """None if it is -Oz's."""
    size: int
    oz_size: int
    """Both in the objective's unit."""
    object_size: ObjectSize
    oz_object_size: ObjectSize
    history: Sequence[tuple[float, float]] = ()
    """At each share of the budget, the estimated size against -Oz's."""
    candidates: int = 0
    failures: int = 0
    note: str | None = None
    was_interrupted: bool = False


def shrink(
    evaluator: Evaluator,
    source: Source,
    options: Options,
    clock: Callable[[], float] = time.monotonic,
    earlier: Recipe | None = None,
    on_progress: Callable[[Driver], None] = lambda _: None,
) -> Shrunk:
    start, plain = clock(), source.plain_object()
    # Making the object takes about as long again.
    seconds = max(options.budget / 2, options.budget - 1.5 * (clock() - start))
    module, plain_size = Module(evaluator, source.first_ir(), options.objective), evaluator.object_size(plain)
    guard = Guard(module.reference(source), options.fp_reorder)
    estimate = guard.reference.measured.size
    oz_size = plain_size.code if options.objective == Objective.BYTES else estimate
    result = Shrunk(plain, None, oz_size, oz_size, plain_size, plain_size, note=guard.obstacle)
    if guard.obstacle or not estimate:
        return result

    driver = Driver(
        module, guard, lambda: (clock() - start) / seconds, random.Random(options.seed), on_progress
    )
    try:
        if earlier:
            driver.submit(earlier)
        options.search(driver)
    except KeyboardInterrupt:
        result = replace(result, was_interrupted=True)
    history = [(when, size / estimate) for when, size in driver.history]
    result = replace(result, history=history, candidates=driver.candidates, failures=module.failures)
    if driver.best is None or (options.objective == Objective.INSTRUCTIONS and driver.best_size >= estimate):
        return result
    try:
        contents, instructions = object_by(evaluator, source, module.ir, driver.best, guard)
    except NeurovecError as error:
        return replace(result, note=f"the best recipe failed: {error}")
    size = evaluator.object_size(contents)
    found = replace(result, contents=contents, recipe=driver.best, object_size=size)
    if options.objective == Objective.BYTES:
        return replace(found, size=size.code) if size.beats(plain_size) else result
    return replace(found, size=instructions) if instructions < oz_size else result


def object_by(
    evaluator: Evaluator, source: Source, ir: bytes, recipe: Recipe, guard: Guard
) -> tuple[bytes, int]:
    """The object, and its count of IR instructions. Raises NeurovecError."""
    bitcode, measured = Module(evaluator, ir, Objective.INSTRUCTIONS, keeps_debug_info=True).bitcode(recipe)
    if guard.cost(measured) == math.inf:
        raise NeurovecError(
            guard.obstacle or "it needs other symbols than -Oz's object, or might round otherwise"
        )
    return source.object_from(bitcode), measured.size
