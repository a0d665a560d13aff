"""Vectorize an outer loop whose lanes each walk a row, by loading blocks of rows and transposing them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from neurovec.analysis.lanes import Variation, element_size
from neurovec.analysis.region import Loop, Region, loops
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.lanes import Lanes
from neurovec.transform.rewrite import is_untouched


@dataclass(frozen=True)
class TransposedLanes(Lanes):
    """Like `Lanes`, but four columns of four rows take four loads and some shuffles, not sixteen loads.

    for (i...)                                for (i...; i += 4)
      for (k...) s += w[i][k] * x[k];           for (k...; k += 4) {
                                                  c0, c1, c2, c3 = transpose(w[i..i+3][k..k+3]);
                                                  s += c0 * x[k]; s += c1 * x[k + 1]; ...
    """

    name: ClassVar[str] = "rows"
    transposes: ClassVar[bool] = True

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if loop.is_innermost or not is_untouched((loop,)) or element_size(loop) > 8:
            return
        if any(map(Variation(loop, {}).walks_rows, loops(loop.body))):
            widest = min(16, isa.vector_bits // 8 // element_size(loop))
            widths = sorted({widest, min(widest, 32 // element_size(loop))})
            shapes = ((width, vectors) for width in widths for vectors in (1, 2, 4) if width * vectors <= 16)
            yield from (cls(loop.counter, *shape) for shape in shapes)
