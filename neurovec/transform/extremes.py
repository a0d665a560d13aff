"""Vectorize the search for a minimum or a maximum, and for where it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import errno_values
from neurovec.analysis.extremes import extremes, without_copies
from neurovec.analysis.lanes import Variation
from neurovec.analysis.region import Form, Loop, Region, accesses, expressions, storage, stores
from neurovec.analysis.scalars import owners, shared_places
from neurovec.frontend.tree import INT, Expr
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences, is_untouched

_FEWEST_TRIPS = 128
"""Below this, the source's loop is quicker whenever its branch is predicted."""
"""Fewer don't repay comparing the lanes at the end."""


@dataclass(frozen=True)
class Extremes(Rewrite):
    """Each lane keeps its best value and where it was. The best of those wins, and on a tie the first or the
    last, as the test has it. What the source notes there is then computed for that iteration alone.

    for (i...)                                for (i...; i += 8) {
      if (x[i] < best) {                        better = x[i..i+7] < bests;
        best = x[i];                            bests = better ? x[i..i+7] : bests;
        at = i;                                 places = better ? i..i+7 : places;
      }                                       }
    """

    width: int
    vectors: int
    name: ClassVar[str] = "extremes"
    stage: ClassVar[Stage] = Stage.VECTORIZE

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if region.is_lone and (found := extremes(*_plain(loop, region))):
            size = max(INT.size, *(extreme.best.type.size for extreme in found.values()))
            yield from (cls(loop.counter, isa.vector_bits // 8 // size, count) for count in (1, 2, 4))

    def verify(self, loop: Loop, region: Region) -> Region:
        plain, shared = _plain(loop, region)
        found = extremes(plain, shared) if region.is_lone and is_untouched((loop,)) else None
        is_sized = self.width in (2, 4, 8, 16) and self.vectors in (1, 2, 4)
        if not found or not is_sized or any(x.type.size > 8 for x in expressions(loop.body)):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        for conflict, _ in dependences(region).carried_by(loop):
            if conflict.first.place not in shared or conflict.first.place != conflict.second.place:
                raise carried(conflict, loop)
        others = [x for x in accesses(region.body) if x.place.op == "element" and x.place not in shared]
        written = {storage(x.place) for x in others if x.is_write}
        is_read = any(not x.is_write and storage(x.place) in written for x in others)
        has_stored = written or stores(region.replacing(loop.counter).body)
        is_mixed = any(
            len({x.place.op for x in accesses((node,)) if x.is_write and x.place not in shared}) > 1
            for node in loop.body
        )
        # The winning iteration is run again, and at a NaN the source's loop starts over.
        if any((x.notes and (is_read or is_mixed)) or (x.takes_nan and has_stored) for x in found.values()):
            raise RefusedError(Reason.EXTREME_AND_STORES())
        variation = Variation(plain, owners(region.replacing(loop.counter, plain).body, region.outputs))
        for extreme in found.values():
            # The source makes a call in a note at each new best, and any of those may set errno.
            has_calls = any(x.op == "root" for x in expressions(extreme.notes))
            if has_calls or errno_values(expressions(region.body)) or not variation.can_compute(extreme.key):
                raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        return replace(region, assumptions=region.assumptions | {-loop.trips + INT.limits[1]})

    def change(self, loop: Loop, region: Region) -> Region:
        vectorized = replace(
            _plain(loop, region)[0], lanes=self.width, copies=self.vectors, form=Form.EXTREMES
        )
        return region.replacing(
            loop.counter, replace(vectorized, fewest_trips=max(_FEWEST_TRIPS, 2 * vectorized.block))
        )


def _plain(loop: Loop, region: Region) -> tuple[Loop, set[Expr]]:
    shared = shared_places(loop, owners(region.body, region.outputs))
    return replace(loop, body=without_copies(loop.body, shared)), shared
