"""Tune one file: search for its recipe, write its object, and keep the plan up to date."""

import enum
from collections.abc import Callable
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.files import is_compiled, require_writable_folder, write_whole
from neurovec.passes.driver import Driver
from neurovec.passes.evaluator import Evaluator
from neurovec.passes.inputs import IR_SUFFIXES, Source
from neurovec.passes.measured import Objective
from neurovec.passes.shrink import Options, Shrunk, shrink
from neurovec.plan import Plan, SizeEntry, editing
from neurovec.workers import usable_cores

_MOST_WORKERS = 4
"""A search has few candidates at a time."""


class PlanChange(enum.Enum):
    ADDED = enum.auto()
    REMOVED = enum.auto()


def tune(
    source: Source, options: Options, output: Path, plan: Path, jobs: int | None, show: Callable[[str], None]
) -> tuple[Shrunk, PlanChange | None]:
    """Search from the plan's recipe, if it has one. IR gets no plan entry, since no build compiles it."""
    path, is_ir = source.unit.path.resolve(), source.unit.path.suffix in IR_SUFFIXES
    _check_outputs(output, None if is_ir else plan)
    earlier = Plan.load(plan).sizes.get(path) if plan.exists() and not is_ir else None

    def on_progress(driver: Driver) -> None:
        saving = max(0, 1 - driver.best_size / driver.guard.reference.measured.size)
        show(f"{min(1, driver.spent()):.0%} of the budget, {driver.candidates} tried, {saving:.1%} saved")

    with Evaluator(source.clang, jobs or min(_MOST_WORKERS, len(usable_cores()))) as evaluator:
        recipe = earlier.recipe if earlier else None
        found = shrink(evaluator, source, options, earlier=recipe, on_progress=on_progress)
    write_whole(output, found.contents)
    if found.recipe and not is_ir and found.object_size.beats(found.oz_object_size):
        with editing(plan) as edited:
            edited.sizes[path] = SizeEntry(found.recipe, found.object_size.code, found.oz_object_size.code)
        return found, PlanChange.ADDED
    if earlier and options.objective == Objective.BYTES and not found.note:
        with editing(plan) as edited:
            edited.sizes.pop(path, None)
        return found, PlanChange.REMOVED
    return found, None


def _check_outputs(output: Path, plan: Path | None) -> None:
    is_object = output.suffix in (".o", ".obj") or (output.suffix != ".bc" and is_compiled(output))
    if plan and output.resolve() == plan.resolve():
        raise NeurovecError(f"-o and --plan both name {output}")
    if output.is_dir() or (output.is_file() and output.stat().st_size and not is_object):
        raise NeurovecError(f"-o {output}: it isn't an object, so it is not overwritten")
    for path in filter(None, (output, plan)):
        if not path.exists():
            require_writable_folder(path)
