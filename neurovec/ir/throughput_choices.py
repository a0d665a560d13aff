"""Find what the throughput agent would choose for measured loops, so that `evaluate` can score it."""

from collections.abc import Sequence

from neurovec.ir.hot_blocks import UNCHANGED, CompiledLoop, loops_in_units
from neurovec.ir.throughput import ThroughputModel
from neurovec.ir.throughput_agent import estimate_speedups, ranked
from neurovec.pipeline.project import Project, Run
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.train.examples import Example
from neurovec.train.origins import Origins
from neurovec.workers import usable_cores, workers


def choices(
    model: ThroughputModel, origins: Origins, loops: Sequence[Example], fp_reorder: bool
) -> list[Factors | None]:
    """Compile each hint again, since a measurement doesn't hold its instructions in order."""
    project = Project(origins.clang, stored=False, searches_headers=False, fp_reorder=fp_reorder)
    chosen: list[Factors | None] = [None] * len(loops)
    with origins.of(loops) as locations, workers(project, len(usable_cores())) as run:
        lines: dict[Unit, dict[int, int | None]] = {}
        for number, location in enumerate(locations):
            if location:
                lines.setdefault(location.unit, {})[number] = location.line
        for unit, by_number in origins.track(lines.items(), "Compiling each hint", len(lines)):
            compiled = _compiled(project, unit, set(by_number.values()), run)
            for number, line in by_number.items():
                example, allowed = loops[number], loops[number].allowed(fp_reorder)
                for loop in [loop for loop in compiled if line in (None, loop.outcome.site.line)][:1]:
                    speedups = estimate_speedups(model, origins.clang, loop, example.description.trip_count)
                    hints = (schedule.factors for schedule in ranked(speedups))
                    chosen[number] = next((hint for hint in hints if hint in allowed), None)
    return chosen


def _compiled(project: Project, unit: Unit, lines: set[int | None], run: Run) -> list[CompiledLoop]:
    loops, _ = loops_in_units(project, [unit], lambda site: None in lines or site.line in lines, run)
    return [loop for loop in loops if UNCHANGED in loop.bodies]
