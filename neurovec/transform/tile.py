"""Run a nest for a few iterations of an inner loop at a time, so that what they reuse stays in the cache."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import later, same
from neurovec.analysis.region import (
    Access,
    Branch,
    Form,
    Loop,
    Region,
    Set,
    Tiling,
    accesses,
    loops,
    storage,
)
from neurovec.analysis.scalars import owners
from neurovec.frontend.tree import Expr
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform import locality
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences
from neurovec.transform.scalar_replacement import has_iterations

_LARGEST = 1 << 20
_FIRST, _EACH, _LAST = -1, 0, 1
"""The tiles in which a statement runs."""


@dataclass(frozen=True)
class Tile(Rewrite):
    """Cache tiles. Between them, a sum waits in the element that it is bound for.

    for (j...) {                      for (from = 0; from < n; from += 16)
      float s = 0;                      for (j...) {
      for (i...) s += a[i][j];            float s = from == 0 ? 0 : y[j];
      y[j] = s / n;                       for (i = from; i < from + 16; i++) s += a[i][j];
    }                                     y[j] = from + 16 < n ? s : s / n;
                                        }

    A matrix that fits in the cache is walked without tiles.
    """

    size: int
    name: ClassVar[str] = "tile"
    stage: ClassVar[Stage] = Stage.TILE

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if (matrix := _matrix(region, loop)) and matrix.may_be_large:
            sizes = dict.fromkeys(x[loop.counter] for x in matrix.tile_shapes if loop.counter in x)
            yield from (cls(loop.counter, size) for size in sizes)

    def verify(self, loop: Loop, region: Region) -> Region:
        around = region.around(loop.counter)
        if not 1 <= self.size <= _LARGEST or not around or not _is_open(loop, around):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        if region.setting.threads:
            raise RefusedError(Reason.PARALLEL_LOOP())
        _tiling(region, loop.counter)
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        tiling = _tiling(region, loop.counter)._replace(size=self.size)
        return region.replacing(loop.counter, replace(loop, tiling=tiling))


def _is_open(loop: Loop, around: tuple[Loop, ...]) -> bool:
    """Tiled loops must hold each other, so that they agree on what comes before them and what after. Only
    the innermost may park scalars."""
    related = {x.counter for x in (*around, *loops(loop.body))}
    return all(
        x.form is Form.LANES and (not x.tiling or x.counter in related) for x in loops(around[:1])
    ) and not any(x.tiling and x.tiling.parked for x in around)


def _matrix(region: Region, loop: Loop) -> locality.Matrix | None:
    """The one that tiles of this loop are for."""
    return next((x for x in locality.matrices(region) if x.rows is loop or x.columns is loop), None)


@functools.lru_cache(maxsize=64)
def _tiling(region: Region, counter: str) -> Tiling:
    """Outside the loop that uses a matrix again, or else the next one out."""
    loop, around = region.loop(counter), region.around(counter)
    assert loop is not None
    matrix = _matrix(region, loop)
    reuser = matrix and matrix.reuser
    # Inside lanes or jammed copies, tiles would run in another order than the one that is checked.
    depth = next((depth for depth, x in enumerate(around) if x is reuser or x.block > 1), len(around) - 1)
    return _Band(region, loop, depth).tiling()._replace(least_sizes=matrix.least_sizes if matrix else ())


class _Band:
    """The loops that would run once for each tile: those around the tiled one, from some depth on."""

    def __init__(self, region: Region, loop: Loop, depth: int) -> None:
        around = region.around(loop.counter)
        self._region, self._loop, self._loops = region, loop, around[depth:]
        self._accesses = [x for x in accesses(region.body) if _is_in(x, around[depth])]
        inside = (x.position[: len(around) + 1] for x in self._accesses if _is_in(x, loop))
        self._position = next(inside, ())

    def tiling(self) -> Tiling:
        top, loop = self._loops[0], self._loop
        self._check_shape()
        private = owners(self._region.body, self._region.outputs)
        private = {x: own for x, own in private.items() if top.counter in own and loop.counter not in own}
        self._check_order()
        repeated, parked = self._repeated(set(private)), dict[Expr, Expr]()
        holds_tiles = any(x.tiling for x in loops(loop.body))
        for name in (x for x in private if x not in repeated):
            own = [x for x in self._accesses if x.place.op == "scalar" and x.place.value == name]
            if set(map(self._tiles, own)) not in ({_FIRST}, {_LAST}):
                may_park = private[name][-1] == self._loops[-1].counter and not holds_tiles
                homes = (x for x in self._homes() if x.type == own[0].place.type and x not in parked.values())
                if not may_park or (home := next(homes, None)) is None:
                    raise RefusedError(
                        Reason.LOST_BETWEEN_TILES(line=loop.line, counter=loop.counter, name=name)
                    )
                parked[own[0].place] = home
        return Tiling(0, top.counter, repeated, tuple(parked.items()))

    def _tiles(self, access: Access) -> int:
        position = access.position[: len(self._position)]
        return (position > self._position) - (position < self._position)

    def _check_shape(self) -> None:
        for outer, inner in zip(self._loops, (*self._loops[1:], self._loop), strict=True):
            if not self._position or not any(node is inner for node in outer.body):
                raise RefusedError(Reason.IMPERFECT(line=outer.line, counter=outer.counter))
        # A lane runs the ragged ends of such a loop alone, and with them the statements that follow.
        for outer in (x for x in loops(self._loops[:1]) if x.block > 1):
            if any(outer.counter in x.lower.names | x.upper.names for x in loops(outer.body)):
                raise RefusedError(Reason.MOVING_BOUNDS(line=outer.line, counter=outer.counter))

    def _check_order(self) -> None:
        """No dependence may lead to an earlier tile. Within one, the order is as it was."""
        for outer in self._loops:
            for conflict, conditions in dependences(self._region).carried_by(outer):
                first, second = self._tiles(conflict.first), self._tiles(conflict.second)
                is_inside = first == second == _EACH
                if first > second or (is_inside and conflict.exists(*conditions, later(self._loop))):
                    raise carried(conflict, outer)

    def _repeated(self, private: set[str]) -> frozenset[str]:
        """The scalars that are set once before the loop, from values that nothing in the band changes."""
        targets = [storage(x.place) for x in self._accesses if x.is_write]
        found = set[str]()
        for outer, inner in zip(self._loops, (*self._loops[1:], self._loop), strict=True):
            for node in outer.body[: outer.body.index(inner)]:
                if not isinstance(node, Set) or node.target.op != "scalar":
                    continue
                name, parts = str(node.target.value), list(node.value.walk())
                reads = {storage(x) for x in parts if x.op in ("scalar", "element")} - found
                is_pure = reads.isdisjoint(targets) and not any(x.op in ("call", "root") for x in parts)
                if name in private and targets.count(name) == 1 and is_pure:
                    found.add(name)
        return frozenset(found)

    def _homes(self) -> Iterator[Expr]:
        """The elements that are sure to be stored after the loop, and that nothing looks at until then."""
        parent, loop = self._loops[-1], self._loop
        is_rectangle = all(x.counter not in loop.lower.names | loop.upper.names for x in self._loops)
        for at in range(parent.body.index(loop) + 1, len(parent.body)):
            node = parent.body[at]
            if isinstance(node, Branch) and is_rectangle and node.test == has_iterations(loop):
                node = node.then[0] if len(node.then + node.otherwise) == 1 else node  # Two tiles imply it.
            if isinstance(node, Set) and node.target.op == "element":
                number = accesses(parent.body[: at + 1])[-1].position[0]
                if self._is_free(node.target, (*self._position[:-1], number)):
                    yield node.target

    def _is_free(self, place: Expr, position: tuple[int, ...]) -> bool:
        """Whether the store at this position is the next access to its element, from the loop's start on."""
        found, parent = dependences(self._region), self._loops[-1]

        def is_the_store(access: Access) -> bool:
            return (access.place, access.is_write, access.position) == (place, True, position)

        others = (x for outer in self._loops for x, _ in found.carried_by(outer))
        return not any(is_the_store(x.first) or is_the_store(x.second) for x in others) and not any(
            conflict.exists(*outer, same(parent))
            for conflict, outer in found.within(parent)
            if is_the_store(conflict.first) and not is_the_store(conflict.second)
            if self._position <= conflict.second.position <= position
        )


def _is_in(access: Access, loop: Loop) -> bool:
    return any(x.counter == loop.counter for x in access.loops)
