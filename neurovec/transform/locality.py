"""The cost rule for nests that outgrow the cache: which matrices gain from tiles, and from what size on.

Nothing that keeps results rests on it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from neurovec.analysis.bounds import greatest
from neurovec.analysis.polynomial import ONE, Polynomial
from neurovec.analysis.region import Access, Loop, Region, accesses
from neurovec.transform.cost import LINE_BYTES, is_short

_SECOND_LEVEL, _LAST_LEVEL = 1 << 20, 8 << 20
"""In bytes. Beyond the first, tiles pay for a matrix that is walked down its columns again and again. Any
other walk is quick enough until it outgrows the second."""
_FEWEST_ROWS, _FEW_ROWS, _MANY_ROWS = 8, 16, 64
"""Few suit the prefetcher and the cache's ways. Many are for a loop that also walks along other rows."""
_LONG_PIECE, _SHORT_PIECE = 2048, 256
"""The bytes that a tile takes of each row, if it has only some of the rows, and if it has all."""
_NARROWEST = 64
"""With fewer columns, tiles save less than it costs to walk another matrix's rows in pieces."""

Need = tuple[tuple[Polynomial, ...], int]


class Matrix(NamedTuple):
    """An array that the two innermost long loops around an access walk."""

    access: Access
    rows: Loop
    columns: Loop
    reuser: Loop | None
    """The loop around both, if each of its iterations walks the same elements again."""
    is_walked_down: bool
    length: int | None
    """Of its array, if that is declared."""

    @property
    def least_sizes(self) -> tuple[Need, ...]:
        """Products of trip counts, and the least that each must be for tiles to pay."""
        area = self._trips(self.rows), self._trips(self.columns)
        cache = _SECOND_LEVEL if self.reuser and self.is_walked_down else _LAST_LEVEL
        needs: list[Need] = [(area, cache // self.access.place.type.size)]
        # Unless an outer loop has a second block, nothing comes back to a row.
        if self.reuser:
            needs.append(((self._trips(self.reuser),), self.reuser.block + 1))
        if self.is_walked_down:
            needs.append((area[1:], max(self.columns.block + 1, _NARROWEST * self.cuts_rows)))
        return tuple(needs)

    @property
    def may_be_large(self) -> bool:
        """Unless its constant trip counts or its declaration say otherwise."""
        (_, least_area), *_ = needs = self.least_sizes
        products = ((math.prod(factors, start=ONE).constant, least) for factors, least in needs)
        return all(x is None or x >= least for x, least in (*products, (self.length, least_area)))

    @property
    def tile_shapes(self) -> list[dict[str, int]]:
        """Sizes by counter, the best first. Each is a whole number of blocks."""
        size = self.access.place.type.size
        counts = (_MANY_ROWS, _FEW_ROWS) if self.cuts_rows else (_FEW_ROWS, _MANY_ROWS)
        rows, other_rows = ((self.rows, count) for count in counts)
        shapes = [[rows], [other_rows], [(self.rows, _FEWEST_ROWS)]]
        if self.reuser:
            long, short = ((self.columns, piece // size) for piece in (_LONG_PIECE, _SHORT_PIECE))
            shapes = [[rows, long], [rows], [short], [other_rows, long]]
        return [
            {loop.counter: math.ceil(trips / loop.block) * loop.block for loop, trips in shape}
            for shape in shapes
            if all((loop.trips.constant or math.inf) > trips for loop, trips in shape)
        ]

    @property
    def cuts_rows(self) -> bool:
        """Whether the loop over its rows also walks along the rows of another matrix."""
        around = self.access.loops[: self.access.loops.index(self.rows) + 1]
        return any(
            _is_near(x, self.rows) and sum(loop.counter in x.element.names for loop in x.loops) > 1
            for x in accesses(self.rows.body, around)
            if x.place.op == "element"
        )

    def _trips(self, loop: Loop) -> Polynomial:
        return greatest(loop.trips, self.access.loops[: self.access.loops.index(loop)], set())


def matrices(region: Region) -> list[Matrix]:
    """Those that are walked again or down their columns. The deepest come first, and then the reused."""
    found = (x for x in _walked(region) if x.reuser or x.is_walked_down)
    return sorted(found, key=lambda x: (-len(x.access.loops), x.reuser is None))


def _walked(region: Region) -> Iterator[Matrix]:
    for access in accesses(region.body):
        long = [x for x in access.loops if not is_short(x)]
        if access.place.op != "element" or not long[1:]:
            continue
        (*others, outer, inner), names = long, access.element.names
        if {outer.counter, inner.counter} <= names and _is_near(access, outer) != _is_near(access, inner):
            reuser = others[-1] if others and others[-1].counter not in names else None
            is_down = _is_near(access, outer)
            rows, columns = (inner, outer) if is_down else (outer, inner)
            yield Matrix(access, rows, columns, reuser, is_down, region.arrays[access.element.array].length)


def _is_near(access: Access, loop: Loop) -> bool:
    """Whether it moves along a row, by less than a cache line in each iteration."""
    element = access.element
    stride = element.index.coefficient(loop.counter).constant
    is_in_one_row = element.row is None or loop.counter not in element.row.names
    return is_in_one_row and 0 < abs(stride or 0) * access.place.type.size < LINE_BYTES
