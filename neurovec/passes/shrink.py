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

_ELF = b"\x7fELF"
_DRIFT = 0.02
"""Bitcode may reorder a value's uses, which moves a few bytes."""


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
    """Holds the bytes of the object file."""
    recipe: Recipe | None
    """It is None if the object is that of -Oz."""
    size: int
    oz_size: int
    """Both sizes are in the objective's unit."""
    object_size: ObjectSize
    oz_object_size: ObjectSize
    history: Sequence[tuple[float, float]] = ()
    """Pairs shares of the budget with the estimated size, relative to -Oz."""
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
    finishing = 1.5 * (clock() - start)  # Making the object takes about as long again.
    plain_size = evaluator.object_size(plain) if plain.startswith(_ELF) else ObjectSize(0, 0)
    result = Shrunk(plain, None, 0, 0, plain_size, plain_size)
    try:
        module, guard = opened(evaluator, source, plain, options.objective, options.fp_reorder)
    except NeurovecError as error:
        return replace(result, note=f"passes can't be ordered here: {error}")
    estimate = guard.reference.measured.size
    oz_size = plain_size.code if options.objective == Objective.BYTES else estimate
    result = replace(result, size=oz_size, oz_size=oz_size)
    if not estimate:
        return result

    # C++ may take the whole budget to parse, and that time is wasted unless a search follows.
    ready = clock()
    seconds = max(options.budget / 2, options.budget - (ready - start) - finishing)
    driver = Driver(
        module, guard, lambda: (clock() - ready) / seconds, random.Random(options.seed), on_progress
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
        contents, size, instructions = object_by(module, source, driver.best, guard, plain_size)
    except NeurovecError as error:
        return replace(result, note=f"the best recipe failed: {error}")
    found = replace(result, contents=contents, recipe=driver.best, object_size=size)
    if options.objective == Objective.BYTES:
        return replace(found, size=size.code) if size.beats(plain_size) else result
    return replace(found, size=instructions) if instructions < oz_size else result


def opened(
    evaluator: Evaluator, source: Source, plain: bytes, objective: Objective, fp_reorder: bool
) -> tuple[Module, Guard]:
    """Open the module. Raises NeurovecError unless a recipe could stand in for the plain compile."""
    if not plain.startswith(_ELF):
        raise NeurovecError("only ELF objects are supported")
    module, reference = Module.with_reference(evaluator, source, objective)
    if obstacle := (guard := Guard(reference, fp_reorder)).obstacle:
        raise NeurovecError(obstacle)
    # clang takes some of the back end's options from the language, and IR has none.
    through_ir, direct = map(evaluator.object_size, (source.object_from(source.oz_ir), plain))
    if through_ir.needs != direct.needs or abs(through_ir.code - direct.code) > _DRIFT * direct.code:
        raise NeurovecError("with these flags, clang compiles IR in another way than source")
    return module, guard


def object_by(
    module: Module, source: Source, recipe: Recipe, guard: Guard, plain: ObjectSize
) -> tuple[bytes, ObjectSize, int]:
    """Return a recipe's object, its size and its count of IR instructions. Raises NeurovecError."""
    bitcode, measured = module.bitcode(recipe)
    if guard.cost(measured) == math.inf:
        raise NeurovecError("the result needs other symbols than -Oz's, or might round in another way")
    size = module.evaluator.object_size(contents := source.object_from(bitcode))
    if missing := [name for name in sorted(size.needs - plain.needs) if not guard.is_provided(name)]:
        raise NeurovecError(f"the object needs {missing[0]}, and -Oz's doesn't")
    return contents, size, measured.size
