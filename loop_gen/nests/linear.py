"""Sizes, counters and subscripts, as linear expressions."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    name: str
    largest: int
    """What a fixed array makes room for."""
    size: "Linear | None" = None
    """Set for a counter: what it stays below."""


@dataclass(frozen=True)
class Linear:
    terms: tuple[tuple[Variable, int], ...] = ()
    constant: int = 0

    def __add__(self, other: "Linear | int") -> "Linear":
        other, terms = linear(other), Counter(dict(self.terms))
        terms.update(dict(other.terms))
        return Linear(tuple(term for term in terms.items() if term[1]), self.constant + other.constant)

    def __sub__(self, other: "Linear | int") -> "Linear":
        return self + other * -1

    def __mul__(self, by: int) -> "Linear":
        return Linear(tuple((variable, factor * by) for variable, factor in self.terms), self.constant * by)

    def __str__(self) -> str:
        parts = [f"{factor} * {variable.name}" for variable, factor in self.terms]
        text = " + ".join(parts + [str(self.constant)] * bool(self.constant)) or "0"
        return f" {text}".replace("+ -", "- ").replace(" 1 * ", " ").strip()

    @property
    def largest(self) -> int:
        return self.constant + sum(variable.largest * max(factor, 0) for variable, factor in self.terms)

    @property
    def counters(self) -> set[str]:
        return {variable.name for variable, _ in self.terms if variable.size}

    @property
    def extent(self) -> "Linear":
        """How many elements this subscript needs. Its terms must be counters with positive factors."""
        steps = ((variable.size - 1) * factor for variable, factor in self.terms if variable.size)
        return sum(steps, linear(self.constant + 1))


def linear(value: Linear | Variable | int) -> Linear:
    if isinstance(value, Variable):
        return Linear(((value, 1),))
    return Linear((), value) if isinstance(value, int) else value
