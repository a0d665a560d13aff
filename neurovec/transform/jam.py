"""Unroll an outer loop, and jam the copies of the loops inside it into one."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.lanes import Variation
from neurovec.analysis.region import Loop, Region, loops
from neurovec.analysis.scalars import owners
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences, is_untouched, runs_sooner
from neurovec.transform.scalar_replacement import with_accumulators_in_scalars

_MOST_COPIES = 16


@dataclass(frozen=True)
class Jam(Rewrite):
    """Unroll and jam. The copies share loads, and their sums don't wait for each other.

    for (i...)                                for (i...; i += 2)
      for (k...) y[i] += w[i][k] * x[k];        for (k...) {
                                                  y0 += w[i][k] * x[k];
                                                  y1 += w[i + 1][k] * x[k];
    """

    copies: int
    name: ClassVar[str] = "jam"
    stage: ClassVar[Stage] = Stage.JAM

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if not loop.is_innermost and _is_outermost_block(loop, region):
            yield from (cls(loop.counter, copies) for copies in (2, 3, 4, 6, 8))

    def verify(self, loop: Loop, region: Region) -> Region:
        if not 2 <= self.copies <= _MOST_COPIES or loop.is_innermost or not _is_outermost_block(loop, region):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        _verify(region := _prepared(region, loop), loop.counter)
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        region = _prepared(region, loop)
        jammed = replace(region.loop(loop.counter) or loop, copies=self.copies)
        return region.replacing(loop.counter, jammed)


def _is_outermost_block(loop: Loop, region: Region) -> bool:
    """Loops are jammed from the inside out, since each one's legality depends on the order inside it."""
    return all(other.block == 1 for other in (*region.around(loop.counter), loop))


def _prepared(region: Region, loop: Loop) -> Region:
    return with_accumulators_in_scalars(region, loop.counter) if is_untouched((loop,)) else region


@functools.lru_cache(maxsize=64)
def _verify(region: Region, counter: str) -> None:
    loop = region.loop(counter)
    assert loop is not None
    variation = Variation(loop, owners(region.body, region.outputs))
    if any(map(variation.moves, loops(loop.body))):
        raise RefusedError(Reason.MOVING_BOUNDS(line=loop.line, counter=counter))
    for conflict, conditions in dependences(region).carried_by(loop):
        is_peeled = any(
            x.lanes > 1 and any(map(Variation(x, {}).moves, loops(x.body))) for x in conflict.common
        )
        if is_peeled or conflict.exists(*conditions, runs_sooner(conflict, loop)):
            raise carried(conflict, loop)
