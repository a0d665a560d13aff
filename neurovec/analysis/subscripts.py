"""Recover the dimensions of an array from flat indices such as `i * n + j`, which isl can't take."""

import math
from collections import Counter
from collections.abc import Sequence

from neurovec.analysis import bounds
from neurovec.analysis.polynomial import ONE, ZERO, Monomial, Polynomial
from neurovec.analysis.region import Access
from neurovec.refusal import Reason, RefusedError

_SHORTEST_ROW = 16
"""A smaller constant stride stays in its subscript, as in `2 * i + 1`."""

_Stride = tuple[Monomial, int]


def delinearize(accesses: Sequence[Access], assumptions: set[Polynomial]) -> list[tuple[Polynomial, ...]]:
    """The subscripts of each access to one array. Two are the same element only if all are equal.

    That holds while what the inner dimensions span is less than each stride, which is added to `assumptions`.
    """
    counters = {loop.counter for access in accesses for loop in access.loops}
    rest = [access.element.index for access in accesses]
    dimensions: list[list[Polynomial]] = []
    for stride in _strides(rest, counters):
        size, own = Polynomial((stride,)), set[Polynomial]()
        parts = [
            _split(index, stride, access, counters) for index, access in zip(rest, accesses, strict=True)
        ]
        inner = [(remainder, access.loops) for (_, remainder), access in zip(parts, accesses, strict=True)]
        lows = {bounds.least(remainder, around, own) for remainder, around in inner}
        highs = {bounds.greatest(remainder, around, own) for remainder, around in inner}
        own |= {size - 1 - (high - low) for low in lows for high in highs}
        if stride[0] or not any(need.constant is not None and need.constant < 0 for need in own):
            assumptions |= own
            dimensions.append([quotient for quotient, _ in parts])
            rest = [remainder for _, remainder in parts]
    if accesses[0].element.row is not None:
        dimensions.insert(0, [access.element.row or ZERO for access in accesses])
    if not all(
        subscript.is_affine_in(counters) for dimension in (*dimensions, rest) for subscript in dimension
    ):
        raise RefusedError(Reason.NOT_AFFINE())
    return list(zip(*dimensions, rest, strict=True))


def _strides(indices: Sequence[Polynomial], counters: set[str]) -> list[_Stride]:
    """The longest first, as far as that can be told."""
    terms = [term for index in indices for name in sorted(counters) for term in index.coefficient(name).terms]
    symbolic: dict[Monomial, int] = {}
    for monomial, factor in terms:
        if monomial:
            symbolic[monomial] = math.gcd(symbolic.get(monomial, 0), factor)
    constant = {abs(factor) for monomial, factor in terms if not monomial and abs(factor) >= _SHORTEST_ROW}
    longest = sorted(symbolic.items(), key=lambda stride: -len(stride[0]))
    return [*longest, *(((), factor) for factor in sorted(constant, reverse=True))]


def _split(
    index: Polynomial, stride: _Stride, access: Access, counters: set[str]
) -> tuple[Polynomial, Polynomial]:
    """The index as a multiple of the stride, and a remainder."""
    names, size = stride
    quotient, remainder = ZERO, ZERO
    for monomial, factor in (index - index.offset * (not names)).terms:
        if factor % size == 0 and Counter(names) <= Counter(monomial):
            quotient += Polynomial(
                ((tuple((Counter(monomial) - Counter(names)).elements()), factor // size),)
            )
        else:
            remainder += Polynomial(((monomial, factor),))
    if not names:  # A constant goes where it makes the columns start within the row.
        first = bounds.least(remainder, access.loops, set()).constant
        rows = round(index.offset / size) if first is None else (index.offset + first) // size
        return quotient + rows, remainder + ONE * (index.offset - rows * size)
    return quotient, remainder
