"""Choose the sizes to run a nest at: from tiny to larger than the cache, with no gap in the trip counts."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.shape import Shape
from neurovec.frontend.tree import LONG, CType, Expr, Variable
from neurovec.refusal import Reason, RefusedError

_SQUARES = (4, 8, 16, 32, 64, 100, 200)
_ROWS = (4, 12, 24, 48, 100, 512)
_LONG_ROW, _FEW_ROWS = 1000, 4
_LARGE = {1: (4000, 1 << 22), 2: (1000, 2048)}
"""The sides that outgrow the caches, by how many loops of unknown length are nested."""
_DEEP_SIDE, _TILED_SIDE, _DEEP_ROOT = 1024, 2048, 16
"""A deeper nest would take seconds at such a side, so its outermost loop is kept short."""
_TILED_SIDES, _TILED_CUBES, _TILED_ROOT, _MOST_TILED_WORK = (1024, 1500, 2048), (640, 1024), 48, 1.1e9
"""For comparing tiles with none."""
_WINDOWS, _PICTURE = (3, 5), 100
"""The sides of the inner loops of a convolution, and of the two around them."""
_COLUMNS = ((200, 3), (200, 1000), (1024, 1024))
"""The trips and the stride of a lone loop that doesn't know its stride."""
_SMALL_WORK, _MOST_ROWS = 40_000, 64
_MOST_FIXED_WORK = 2e9
_REPAIRS, _LEAP = 60, 64
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": lambda a, b: math.trunc(math.fmod(a, b or 1)),
    "/": lambda a, b: a / (b or 1),
    "<<": lambda a, b: a << min(max(b, 0), 62),
    ">>": lambda a, b: a >> max(b, 0),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "negate": operator.neg,
    "cast": operator.pos,
    "select": lambda test, then, otherwise: then if test else otherwise,
}


class Values:
    """The integers that a nest is given: variables, members, lengths of arrays and distances of pointers."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.leaves: dict[Expr, int] = {}
        """One that nothing asks more of is 1."""
        for trips in itertools.chain(*shape.chains):
            self.of_form(trips)
        self._in_bounds = set(self.leaves)
        for value in shape.symbols.values():
            self.of(value)

    def of(self, value: Expr) -> Any:
        if value.op == "const":
            return float.fromhex(value.value) if isinstance(value.value, str) else value.value
        if value.op in ("variable", "load"):
            return self.leaves.setdefault(value, 1) if value.type.kind == "int" else 1.0
        if value.op == "length":
            variable = next(x.value for x in value.walk() if isinstance(x.value, Variable))
            return self.leaves.setdefault(length_of(variable, rank(value.args[0].type.element)), 1)
        if value.op == "distance":
            count = self.leaves.setdefault(leaf := Expr("distance", LONG, value.args), 1)
            return count * unit_of(leaf) // int(str(value.value))
        if value.op not in _OPERATORS or any(x.type.kind == "pointer" for x in value.args):
            raise RefusedError(Reason.NO_SIZES())
        result = _OPERATORS[value.op](*map(self.of, value.args))
        return math.trunc(result) if value.type.kind == "int" else result

    def of_form(self, form: Polynomial) -> int:
        return sum(factor * math.prod(map(self._named, names)) for names, factor in form.terms)

    def _named(self, name: str) -> int:
        if name in self._shape.derived:
            dividend, divisor = self._shape.derived[name]
            return math.trunc(self.of_form(dividend) / divisor)
        return int(self.of(self._shape.symbols[name]))

    def satisfy(self, needs: list[Polynomial]) -> bool:
        """Raise leaves until none of these is negative."""
        for _ in range(_REPAIRS):
            if (need := next((x for x in needs if self.of_form(x) < 0), None)) is None:
                return all(number <= leaf.type.limits[1] for leaf, number in self.leaves.items())
            if not self._repair(need):
                break
        return False

    def _repair(self, need: Polynomial) -> bool:
        def after(leaf: Expr, rise: int) -> int:
            self.leaves[leaf] += rise
            found = self.of_form(need)
            self.leaves[leaf] -= rise
            return found

        # A quotient rises in steps, so the slope is taken over many.
        now, slopes = self.of_form(need), {leaf: after(leaf, _LEAP) for leaf in self.leaves}
        if not (helpful := [leaf for leaf, slope in slopes.items() if slope > now]):
            return False
        # Raising a bound may shorten another loop, and its repair would undo this one.
        leaf = max(helpful, key=lambda x: (x not in self._in_bounds, slopes[x]))
        high = math.ceil(-now * _LEAP / (slopes[leaf] - now))
        low = high - 1 if after(leaf, high - 1) < 0 else 0
        while after(leaf, high) < 0:
            if high > _MOST_FIXED_WORK**2:
                return False
            low, high = high, 2 * high
        while high - low > 1:
            low, high = (low, middle) if after(leaf, middle := (low + high) // 2) >= 0 else (middle, high)
        self.leaves[leaf] += high
        return True


class Size(NamedTuple):
    trips: tuple[int, ...]
    """Of its busiest loops, outermost first."""
    values: Values


def length_of(variable: Variable, dimensions: int) -> Expr:
    """The leaf for the length of the part of a variable-length array that has so many dimensions."""
    return Expr("length", LONG, value=(variable, dimensions))


def rank(type_: CType | None) -> int:
    return 1 + rank(type_.element) if type_ and type_.kind == "array" else 0


def unit_of(distance: Expr) -> int:
    """The bytes that the value of a leaf for a distance counts."""
    pointees = (x.type.element for end in distance.args for x in end.walk() if x.op in ("variable", "load"))
    return next((x.size for x in pointees if x and x.size), 1)


def sizes_for(shape: Shape, usual_trips: int | None, has_tiles: bool = False) -> list[Size]:
    """With a mean trip count from a profile, only those near it. Raises RefusedError."""
    ladder = _Ladder(shape, _TILED_SIDE if has_tiles else _DEEP_SIDE)
    return ladder.in_order(ladder.near(usual_trips) if usual_trips and ladder.depth else ladder.all())


def sizes_for_tiles(shape: Shape) -> list[Size]:
    """Only those that outgrow the cache. Raises RefusedError."""
    ladder = _Ladder(shape, _TILED_SIDE, _MOST_TILED_WORK)
    return ladder.in_order(ladder.beyond_the_cache())


class _Ladder:
    def __init__(self, shape: Shape, side: int, most_work: float = 0) -> None:
        self._shape, self._side = shape, side
        self._unknown = [[trips for trips in chain if trips.constant is None] for chain in shape.chains]
        self.depth = max(map(len, self._unknown))
        """The most loops of unknown length that are nested."""
        self._needs = sorted(shape.needs | shape.layout)
        if not Values(shape).satisfy([*self._needs, *self._wishes(_SQUARES[1], _SQUARES[1], _SQUARES[1])]):
            self._needs = sorted(shape.needs)
        fixed = max(math.prod(trips.constant or 1 for trips in chain) for chain in shape.chains)
        self._most_work = min(_MOST_FIXED_WORK, max(most_work, _DEEP_ROOT * side**2, fixed * _SQUARES[2]))

    def in_order(self, sizes: Iterable[Size | None]) -> list[Size]:
        distinct = {tuple(size.values.leaves.values()): size for size in sizes if size}
        if not distinct:
            raise RefusedError(Reason.NO_SIZES() if self.depth else Reason.RUNS_TOO_LONG())
        return sorted(distinct.values(), key=lambda size: math.prod(size.trips))

    def beyond_the_cache(self) -> Iterator[Size | None]:
        if self.depth < 3:
            return (self._size(side, side, side) for side in _TILED_SIDES)
        cubes = (self._size(side, side, side) for side in _TILED_CUBES)
        return itertools.chain(cubes, (self._size(_TILED_ROOT, side, side) for side in _TILED_SIDES[1:]))

    def all(self) -> Iterator[Size | None]:
        if not self.depth:
            yield self._size(1, 1, 1)
            return
        squares = {side: self._size(side, side, side) for side in _SQUARES}
        yield from squares.values()
        yield from map(self._rows, _ROWS)
        yield self._size(_FEW_ROWS, _FEW_ROWS, _LONG_ROW)
        for side in _WINDOWS if self.depth > 2 else ():
            yield self._size(_PICTURE, _PICTURE, side, window=self.depth - 2)
        large = [self._size(side, side, side) for side in _LARGE.get(self.depth, ())]
        large += [self._size(_DEEP_ROOT, self._side, self._side)] if self.depth > 2 else []
        yield from large
        if not all(large):
            yield self._largest(max((side for side, size in squares.items() if size), default=1))
        if len(self._shape.chains[0]) == 1:
            for trips, stride in _COLUMNS if self._shape.strides else ():
                yield self._size(
                    trips, trips, trips, [Polynomial.of(x) - stride for x in self._shape.strides]
                )

    def near(self, usual: int) -> Iterator[Size | None]:
        return map(self._rows, (max(1, usual * 3 // 4), usual, usual * 5 // 4))

    def _rows(self, length: int) -> Size | None:
        """Many rows of this length, or a square if one variable is both."""
        count = round((_SMALL_WORK / length) ** (1 / max(1, self.depth - 1)))
        count = min(_MOST_ROWS, max(_FEW_ROWS, count))
        size = self._size(count, count, length)
        rows = (own[-1] for own in self._unknown if own)
        is_tied = size and count > length and min(map(size.values.of_form, rows)) >= count
        return self._size(length, length, length) if is_tied else size

    def _largest(self, known: int) -> Size | None:
        """The largest square that its arrays hold, and that takes no longer than the others."""
        low, high = known, _LARGE.get(self.depth, (_DEEP_SIDE,))[-1]
        while high - low > 1:
            side = (low + high) // 2
            low, high = (side, high) if self._size(side, side, side) else (low, side)
        return self._size(low, low, low)

    def _wishes(self, root: int, middle: int, row: int, window: int = 1) -> Iterator[Polynomial]:
        """`window` is how many of the innermost loops are as long as a row."""
        for own in filter(None, self._unknown):
            yield from (trips - row for trips in reversed(own[-window:]))
            yield from (trips - (middle if depth else root) for depth, trips in enumerate(own[:-window]))

    def _size(
        self, root: int, middle: int, row: int, more: Iterable[Polynomial] = (), window: int = 1
    ) -> Size | None:
        values = Values(self._shape)
        if not values.satisfy([*self._wishes(root, middle, row, window), *more, *self._needs]):
            return None
        trips = max((tuple(map(values.of_form, chain)) for chain in self._shape.chains), key=math.prod)
        return Size(trips, values) if math.prod(trips) <= self._most_work else None
