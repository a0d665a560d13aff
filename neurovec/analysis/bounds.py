"""Bound a polynomial over all the iterations of some loops, by a polynomial in symbols alone."""

import functools
from collections.abc import Sequence
from typing import Protocol

from neurovec.analysis.polynomial import ZERO, Polynomial


class Counted(Protocol):
    @property
    def counter(self) -> str: ...
    @property
    def lower(self) -> Polynomial: ...
    @property
    def upper(self) -> Polynomial: ...


def least(value: Polynomial, loops: Sequence[Counted], assumptions: set[Polynomial]) -> Polynomial:
    """It adds to `assumptions` that the symbols which multiply a counter are not negative."""
    for loop in reversed(loops):
        if not (coefficient := value.coefficient(loop.counter)):
            continue
        value = value.substitute({loop.counter: ZERO})
        for monomial, factor in coefficient.terms:
            assumptions.update(map(Polynomial.of, monomial))
            value += Polynomial(((monomial, factor),)) * (loop.lower if factor > 0 else loop.upper - 1)
    return value


def greatest(value: Polynomial, loops: Sequence[Counted], assumptions: set[Polynomial]) -> Polynomial:
    return -least(-value, loops, assumptions)


def magnitude(value: Polynomial, loops: Sequence[Counted]) -> Polynomial:
    """With each symbol taken for its absolute value, no partial sum of the polynomial exceeds this."""
    value = _positive(value)
    for loop in reversed(loops):
        value = value.substitute({loop.counter: _positive(loop.lower) + _positive(loop.upper) + 1})
    return value


@functools.lru_cache(maxsize=1024)
def _positive(form: Polynomial) -> Polynomial:
    return Polynomial(tuple((monomial, abs(factor)) for monomial, factor in form.terms))
