"""The sizes below which a nest runs as the source has it. Nothing that keeps results rests on them."""

import math
from collections.abc import Iterator, Sequence

from neurovec.analysis.bounds import greatest
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Form, Loop, Region, accesses, loops, nodes

_FEWEST_ITERATIONS = 256
"""Of the innermost loops. Fewer don't repay the call and the guard."""
_FEWEST_ALONE = 32
"""A lone loop has less to guard, and its source is scalar."""
_ITERATIONS_FOR_A_ROW = 48
"""The guard reads each row pointer several times."""
_SMALLEST_BLOCK = 4
_SHORTEST_TRIANGLE = 56
"""With two more for each lane, since a lane runs the ragged end of its row alone."""

Product = tuple[Polynomial, ...]


def fewest_iterations(is_lone: bool) -> int:
    return _FEWEST_ALONE if is_lone else _FEWEST_ITERATIONS


def least_sizes(region: Region) -> dict[Product, int]:
    """Products of trip counts, and the least that each must be. The quickest to test come first."""
    found: dict[Product, int] = {}
    for factors, least in _needs(region):
        unknown = sorted(factor for factor in factors if factor.constant is None)
        least /= math.prod(max(1, factor.constant or 1) for factor in factors)
        if len({factor - factor.offset for factor in unknown}) == 1:  # The side of a square or a cube.
            unknown, least = unknown[:1], least ** (1 / len(unknown))
        if unknown and least > 1:
            found[tuple(unknown)] = max(found.get(tuple(unknown), 0), math.ceil(least))
    kept = (
        (factors, least)
        for factors, least in found.items()
        if not factors[1:] or math.prod(found.get((factor,), 1) for factor in factors) < least
    )
    return dict(sorted(kept, key=lambda need: (len(need[0]), -need[1])))


def is_too_small(region: Region) -> bool:
    """Whether its constant trip counts, or the arrays that it walks, are below what a rewrite needs."""
    limits = _most_trips(region)
    for factors, least in _needs(region):
        counts = [limits.get(x, math.inf) if x.constant is None else x.constant for x in factors]
        if math.inf not in counts and math.prod(counts) < least:
            return True
    return False


def _most_trips(region: Region) -> dict[Polynomial, float]:
    """For the trip counts of the loops that step through an array of a declared size."""
    found: dict[Polynomial, float] = {}
    for access in (x for x in accesses(region.body) if x.place.op == "element" and not x.is_conditional):
        if length := region.arrays[access.element.array].length:
            for loop, trips in zip(access.loops, _longest_trips(access.loops), strict=True):
                if stride := access.element.index.coefficient(loop.counter).constant:
                    most = math.ceil(length / abs(stride))
                    found[trips] = min(most, found.get(trips, most))
    return found


def iterations(region: Region) -> Product:
    """About how often its deepest statements run."""
    return _longest_trips(_deepest(region))


def _needs(region: Region) -> Iterator[tuple[Product, float]]:
    deepest = _deepest(region)
    triangles = sum(any(x.counter in loop.trips.names for x in deepest) for loop in deepest)
    has_rows = any(array.row_step for array in region.arrays.values())
    yield _longest_trips(deepest), fewest_iterations(region.is_lone) * 2 ** (triangles + has_rows)
    for loop, around in nodes(region.body):
        if isinstance(loop, Loop) and loop.trips.constant is None:
            trips = _longest_trips((*around, loop))[-1:]
            yield trips, _fewest_trips(loop)
            for outer in (
                x for x in around if x.lanes > 1 and x.counter in loop.lower.names | loop.upper.names
            ):
                yield trips, _SHORTEST_TRIANGLE + 2 * outer.block
    for access in accesses(region.body) if has_rows else ():
        if access.place.op == "element" and (row := access.element.row) and len(access.loops) == len(deepest):
            pairs = zip(access.loops, _longest_trips(access.loops), strict=True)
            yield (
                tuple(trips for loop, trips in pairs if loop.counter not in row.names),
                _ITERATIONS_FOR_A_ROW,
            )


def _fewest_trips(loop: Loop) -> int:
    """A loop that is shorter than its block runs much as the source's does, but after the guard."""
    is_only_block = (
        loop.form is Form.LANES and loop.block > 1 and all(inner.block == 1 for inner in loops(loop.body))
    )
    return max(loop.fewest_trips, min(loop.block, _SMALLEST_BLOCK) if is_only_block else 1)


def _deepest(region: Region) -> tuple[Loop, ...]:
    """The loops around the statement that is likely to run most often."""
    return max(
        (around for _, around in nodes(region.body)),
        key=lambda around: math.prod(loop.trips.constant or _FEWEST_ITERATIONS for loop in around),
    )


def _longest_trips(nested: Sequence[Loop]) -> Product:
    """For a triangle, those of its longest row."""
    return tuple(greatest(loop.trips, nested[:depth], set()) for depth, loop in enumerate(nested))
