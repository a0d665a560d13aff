"""The hints that compete with a nest's rewrites: a few for its busiest loop."""

from collections.abc import Iterator

from neurovec.analysis.region import Loop, Region, accesses
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.transform.busiest import busiest
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.subject import Subject

_SCALED_WIDTHS = (0.5, 1, 2, 4)
_UNROLLED = Factors(1, 8)
"""With width 1, these have nine tenths of the gain of all the hints that lose at no size."""
MOST_LANES = 32
"""Wider hints take most of the time to compile, and hardly ever win."""


def element_sizes(loop: Loop) -> list[int]:
    return [x.place.type.size for x in accesses(loop.body) if x.place.op == "element"] or [4]


def rival_hints(region: Region, loop: Subject) -> dict[Schedule, Checked]:
    """Those that are legal for the region's busiest loop, and keep its bits."""
    schedules = map(Schedule.of_factors, _factors(busiest(region)[-1], loop))
    verdicts = ((schedule, schedule.check(loop)) for schedule in schedules)
    return {x: own for x, own in verdicts if isinstance(own, Checked) and not own.legal.reorders_fp}


def _factors(loop: Loop, subject: Subject) -> Iterator[Factors]:
    assert subject.target.isa
    full = max(2, subject.target.isa.vector_bits // 8 // max(element_sizes(loop)))
    usual = subject.llvm_choice.width if subject.llvm_choice.width > 1 else full
    widths = sorted({1, *(int(usual * scale) for scale in _SCALED_WIDTHS)})
    for factors in (*(Factors(width, 1) for width in widths), _UNROLLED):
        if factors in ALL_FACTORS and factors.lanes <= min(MOST_LANES, loop.trips.constant or MOST_LANES):
            yield factors
