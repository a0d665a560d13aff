"""What the throughput agent would choose for measured loops, for `neurovec evaluate`."""

from collections.abc import Sequence

from neurovec.annotate.run import Options
from neurovec.ir.hot_blocks import EveryHint, hot_loops
from neurovec.ir.throughput import ThroughputModel
from neurovec.ir.throughput_agent import ranked, speedups
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.factors import Factors
from neurovec.train.examples import Example
from neurovec.train.origins import Origins
from neurovec.workers import usable_cores


def choices(
    model: ThroughputModel, origins: Origins, loops: Sequence[Example], fp_reorder: bool
) -> list[Factors | None]:
    """Each hint is compiled again, since a measurement holds no machine code in order."""
    with origins.of(loops) as found:
        units: dict[Unit, list[int]] = {}
        for number, origin in enumerate(found):
            if origin:
                units.setdefault(origin.unit, []).append(number)
        chosen: list[Factors | None] = [None] * len(loops)
        for unit, numbers in origins.track(units.items(), "Compiling each hint", len(units)):
            builds = Builds.of_unit(unit)
            options = Options(origins.clang, builds, EveryHint(), fp_reorder, jobs=len(usable_cores()))
            lines = {each.line for each in found if each and each.unit == unit and each.line}
            compiled = hot_loops([unit.path], options, lines=lines)[0]
            for number in numbers:
                loop, line = loops[number], (origin := found[number]) and origin.line
                for hot in [each for each in compiled if line in (None, each.loop.line)][:1]:
                    hints = ranked(speedups(model, origins.clang, hot, loop.description.trip_count))
                    chosen[number] = next((x for x in hints if x in loop.allowed(fp_reorder)), None)
    return chosen
