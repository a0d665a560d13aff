"""Give a nest versions for rows that are too short for LLVM's vector loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.lanes import Variation, element_size, is_lane_wise
from neurovec.analysis.region import Branch, Form, Loop, Node, Region, Set, accesses, expressions, loops
from neurovec.analysis.scalars import owners
from neurovec.frontend.tree import INT, LONG, Expr, const
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Draft, Legal, Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences, is_untouched, versions

LONGEST = 24
_SHAPES = ((2, 2), (4, 2), (8, 2), (8, 3))
"""The width and the number of vectors for rows of up to 4, 8, 16 and 24 elements."""
_MOST_STATEMENTS = 4


@dataclass(frozen=True)
class ShortRows(Rewrite):
    """A few vectors cover a row, and the last overlaps the one before, so no row has a loop or a remainder.

    for (i...)                                if (m <= 8) for (i...) {
      for (j = 0; j < m; j++)                   a = x[i][0..3] * g[0..3], b = x[i][m-4..m-1] * g[m-4..m-1];
        y[i][j] = x[i][j] * g[j];               y[i][0..3] = a, y[i][m-4..m-1] = b;
                                              } else if (m <= 16) ...
    """

    name: ClassVar[str] = "short"
    stage: ClassVar[Stage] = Stage.VERSION

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if [x.counter for x in loops(region.body)][1:] == [loop.counter] and len(
            loop.body
        ) <= _MOST_STATEMENTS:
            yield cls(loop.counter)

    def check(self, draft: Draft) -> Legal | Refusal:
        loop = draft.region.loop(self.counter) if draft.region else None
        if loop and loop.trips.constant and draft.subject.widths.get(loop.place, 1) > 1:
            return Reason.VECTORIZED_ALREADY()
        return super().check(draft)

    def verify(self, loop: Loop, region: Region) -> Region:
        root, trips = region.root, loop.trips.constant
        is_plain = (
            list(loops(root.body)) == [loop]
            and loop in root.body
            and loop.always_runs
            and is_untouched(region.body)
        )
        if (
            not is_plain
            or region.setting.threads
            or element_size(loop) > 8
            or not 3 <= (trips or 3) <= LONGEST
        ):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        variation = Variation(loop, owners(region.body, region.outputs))
        elements = [x for x in accesses(loop.body) if x.place.op == "element"]
        is_vector = all(isinstance(x, Set) and variation.is_vector(x, loop.body) for x in loop.body)
        is_contiguous = all(variation.stride(x.element) in ((1,) if x.is_write else (0, 1)) for x in elements)
        if not is_vector or not is_contiguous or any(map(is_lane_wise, expressions(loop.body))):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        # One across rows would be safe, but a load from two overlapping stores waits for both.
        for outer in (loop, root):
            for conflict, _ in dependences(region).carried_by(outer):
                if outer is loop or conflict.first.place.op == "element":
                    raise carried(conflict, outer)
        return replace(region, assumptions=region.assumptions | {loop.trips - 2, -loop.trips + LONGEST})

    def change(self, loop: Loop, region: Region) -> Region:
        root, shapes = region.root, list(_SHAPES)
        if trips := loop.trips.constant:
            width = min(8, 1 << trips.bit_length() - 1)
            shapes = [(width, -(-trips // width))]
        rows = (replace(loop, lanes=width, copies=count, form=Form.OVERLAPPING) for width, count in shapes)
        region, made = versions(region, [region.replacing(loop.counter, row).root for row in rows])
        chain: Node = made[-1]
        for (width, count), version in reversed(list(zip(shapes, made[:-1], strict=False))):
            test = Expr("<=", INT, (Expr("polynomial", LONG, value=loop.trips), const(width * count)))
            chain = Branch(test, (version,), (chain,), root.line)
        return region.replacing(root.counter, chain)
