"""Split a loop into several, each with a part of its body."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Loop, Region, accesses, has_loop, substitute
from neurovec.analysis.scalars import owners
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, dependences, is_untouched


@dataclass(frozen=True)
class Distribute(Rewrite):
    """Split a loop beside each inner loop, so that the parts can be interchanged or vectorized apart.

    for (j...) {                              for (j...) m[j] = 0;
      m[j] = 0;                               for (j...)
      for (i...) m[j] += a[i][j];               for (i...) m[j] += a[i][j];
    }
    """

    name: ClassVar[str] = "distribute"
    stage: ClassVar[Stage] = Stage.REORDER

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if loop.body[1:] and not loop.is_innermost:
            yield cls(loop.counter)

    def verify(self, loop: Loop, region: Region) -> Region:
        if not is_untouched(region.body) or not _cuts(loop, region):
            raise RefusedError(Reason.INDIVISIBLE(line=loop.line, counter=loop.counter))
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        parts: list[Loop] = []
        for start, end in itertools.pairwise([0, *_cuts(loop, region), len(loop.body)]):
            counter = (
                region.replacing(loop.counter, loop, *parts).fresh(loop.counter) if parts else loop.counter
            )
            body = substitute(loop.body[start:end], {loop.counter: Polynomial.of(counter)})
            parts.append(replace(loop, counter=counter, body=body))
        return region.replacing(loop.counter, *parts)


def _cuts(loop: Loop, region: Region) -> list[int]:
    """The positions where no dependence leads from a later statement back to an earlier one."""
    depth, private = len(region.around(loop.counter)), owners(region.body, region.outputs)
    backward = [
        (conflict.second.position[depth + 1], conflict.first.position[depth + 1])
        for conflict, _ in dependences(region).carried_by(loop)
    ]
    cuts = []
    for cut in range(1, len(loop.body)):
        before, after = accesses(loop.body[:cut]), accesses(loop.body[cut:])
        last = max(access.position[0] for access in before)
        shared = {x.place.value for x in before if x.place.op == "scalar"} & {x.place.value for x in after}
        is_tied = any(loop.counter in private.get(str(name), ()) for name in shared)
        if (
            has_loop(loop.body[cut - 1 : cut + 1])
            and not is_tied
            and not any(a <= last < b for a, b in backward)
        ):
            cuts.append(cut)
    return cuts
