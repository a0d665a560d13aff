"""Polynomials with integer coefficients, in named counters and symbols."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

Monomial = tuple[str, ...]
_remembered = functools.lru_cache(maxsize=1 << 14)


class Polynomial(NamedTuple):
    """A tuple is quick to hash, and a search asks for the same few sums and products again and again."""

    terms: tuple[tuple[Monomial, int], ...] = ()

    @classmethod
    def sum(cls, terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            total[monomial] = total.get(monomial, 0) + factor
        return cls(tuple(sorted(term for term in total.items() if term[1])))

    @classmethod
    def of(cls, value: "Polynomial | int | str") -> "Polynomial":
        if isinstance(value, Polynomial):
            return value
        return cls((((value,), 1),) if isinstance(value, str) else (((), value),) * bool(value))

    def __add__(self, other: "Polynomial | int | str") -> "Polynomial":  # type: ignore[override]
        return _added(self, other, 1)

    def __neg__(self) -> "Polynomial":
        return Polynomial(tuple((monomial, -factor) for monomial, factor in self.terms))

    def __sub__(self, other: "Polynomial | int | str") -> "Polynomial":
        return _added(self, other, -1)

    def __mul__(self, other: "Polynomial | int | str") -> "Polynomial":  # type: ignore[override]
        return _product(self, other)

    def __rmul__(self, other: "Polynomial | int | str") -> "Polynomial":  # type: ignore[override]
        return _product(self, other)

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def names(self) -> set[str]:
        return {name for monomial, _ in self.terms for name in monomial}

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def constant(self) -> int | None:
        return None if self.terms and self.terms[-1][0] else self.offset

    @property
    def degree(self) -> int:
        return max((len(monomial) for monomial, _ in self.terms), default=0)

    def coefficient(self, name: str) -> "Polynomial":
        """What a name is multiplied by, if no term has it twice."""
        return _coefficient(self, name)

    def is_linear_in(self, names: Collection[str]) -> bool:
        return all(sum(name in names for name in monomial) <= 1 for monomial, _ in self.terms)

    def is_affine_in(self, names: Collection[str]) -> bool:
        """Whether these names have constant coefficients."""
        return not any(monomial[1:] and any(name in names for name in monomial) for monomial, _ in self.terms)

    def divided_by(self, divisor: int) -> "Polynomial | None":
        if any(factor % divisor for _, factor in self.terms):
            return None
        return Polynomial(tuple((monomial, factor // divisor) for monomial, factor in self.terms))

    def substitute(self, values: Mapping[str, "Polynomial"]) -> "Polynomial":
        return _substituted(self, tuple(values.items()))

    def spelled(self, spell: Callable[[str], str] = str, times: str = " * ") -> str:
        text = ""
        for monomial, factor in sorted(self.terms, key=lambda term: (term[1] < 0, -len(term[0]))):
            factors = [str(abs(factor))] * (abs(factor) != 1 or not monomial) + list(map(spell, monomial))
            text += (" - " if factor < 0 else " + ") + times.join(factors)
        return text[3:] if text.startswith(" +") else f"-{text[3:]}" if text else "0"

    def __str__(self) -> str:
        return self.spelled()


@_remembered
def _added(form: Polynomial, other: Polynomial | int | str, sign: int) -> Polynomial:
    theirs = ((monomial, sign * factor) for monomial, factor in Polynomial.of(other).terms)
    return Polynomial.sum((*form.terms, *theirs))


@_remembered
def _product(form: Polynomial, other: Polynomial | int | str) -> Polynomial:
    theirs = Polynomial.of(other).terms
    return Polynomial.sum((tuple(sorted(a + b)), x * y) for a, x in form.terms for b, y in theirs)


@_remembered
def _coefficient(form: Polynomial, name: str) -> Polynomial:
    having = ((monomial, factor) for monomial, factor in form.terms if name in monomial)
    return Polynomial.sum((tuple(x for x in monomial if x != name), factor) for monomial, factor in having)


@_remembered
def _substituted(form: Polynomial, pairs: tuple[tuple[str, Polynomial], ...]) -> Polynomial:
    values, terms = dict(pairs), list[tuple[Monomial, int]]()
    for monomial, factor in form.terms:
        term = Polynomial(((tuple(name for name in monomial if name not in values), factor),))
        for name in filter(values.__contains__, monomial):
            term *= values[name]
        terms += term.terms
    return Polynomial.sum(terms)


ZERO, ONE = Polynomial(), Polynomial.of(1)
