"""Prove the least and greatest number that a value can be, for any caller: an interval analysis.

Signed arithmetic may wrap here, since no macro reveals a later -fwrapv.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from neurovec.analysis.facts import Facts
from neurovec.frontend.machine import COMPARISONS, wrapped
from neurovec.frontend.values import TO_BOOL, Type, Value, Variable

Number = int | Fraction | float
"""A number is exact. Only the infinities are floats."""

# Each choice doubles the paths. Past this many, conditions teach nothing more.
_MAX_ASSUMPTIONS = 2000
_CONJUNCTIONS = ("&&", "all", "path")
_TESTS = (*COMPARISONS, *_CONJUNCTIONS, "||", "either", "!", "not")
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ARITHMETIC: dict[str, Callable[[Any, Any], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
# By size: the bits of precision, the exponent of the last bit of a subnormal, and the one that overflows.
_FORMATS = {4: (24, -149, 128), 8: (53, -1074, 1024)}
_TINY = Fraction(1, 2**1100)


class Range(NamedTuple):
    low: Number
    high: Number
    may_be_nan: bool = False

    @property
    def is_finite(self) -> bool:
        return -math.inf < self.low and self.high < math.inf

    def is_within(self, other: "Range") -> bool:
        return other.low <= self.low and self.high <= other.high


def whole_range(type_: Type) -> Range:
    if type_.kind != "int" or not type_.size:
        return Range(-math.inf, math.inf, may_be_nan=True)
    bits = 8 * type_.size - type_.signed
    return Range(-(type_.signed << bits), (1 << bits) - 1)


class Ranges:
    """What is known on one path through an iteration."""

    def __init__(
        self, facts: Facts, fuel: Iterator[int], limits: dict[int, Range], truths: dict[int, bool]
    ) -> None:
        """All paths share `fuel`, and each assumption takes an item. The dictionaries go by value number."""
        self._facts, self._fuel, self._limits, self._truths = facts, fuel, limits, truths
        self._found: dict[Value, Range] = {}
        self._paths: dict[tuple[Value, bool], Ranges] = {}

    @staticmethod
    def before_test(facts: Facts) -> "Ranges":
        """The ranges as any iteration starts. A counter keeps to one side of its start if each step does."""
        trace, fuel = facts.trace, iter(range(_MAX_ASSUMPTIONS))
        limits: dict[int, Range] = {}
        for variable, end in trace.end.items():
            if variable.type.kind == "int" and variable in trace.start:
                start, whole = (
                    Ranges(facts, fuel, {}, {}).of(trace.start[variable]),
                    whole_range(variable.type),
                )
                counter = facts.number(Value("carried", variable.type, info=variable))
                for guess in (Range(start.low, whole.high), Range(whole.low, start.high)):
                    if Ranges(facts, fuel, {counter: guess}, {}).in_body().of(end).is_within(guess):
                        limits[counter] = _intersection(limits.get(counter, whole), guess)
        return Ranges(facts, fuel, limits, {})

    def in_body(self) -> "Ranges":
        trace = self._facts.trace
        return self if trace.tests_last else self.assuming(trace.condition)

    def assuming(self, condition: Value, holds: bool = True) -> "Ranges":
        if (condition, holds) not in self._paths:
            if next(self._fuel, None) is None:
                return self
            path = Ranges(self._facts, self._fuel, dict(self._limits), dict(self._truths))
            path._learn(condition, holds)
            self._paths[condition, holds] = path
        return self._paths[condition, holds]

    def of(self, value: Value) -> Range:
        if value not in self._found:
            whole, exact = whole_range(value.type), self._exact(value)
            if exact and value.type.kind == "float":
                low, high = (
                    _rounded(exact.low, value.type, math.floor),
                    _rounded(exact.high, value.type, math.ceil),
                )
                exact = Range(low, high, exact.may_be_nan)
            found = exact if exact and exact.is_within(whole) else whole
            self._found[value] = _intersection(found, self._limits.get(self._facts.number(value), whole))
        return self._found[value]

    def may_wrap(self, value: Value) -> bool:
        """Whether an integer operation could give a number that its type can't hold."""
        exact = self._exact(value)
        return exact is None or not exact.is_within(whole_range(value.type))

    def _exact(self, value: Value) -> Range | None:
        """The range before the result is wrapped or rounded to its type."""
        op, info, is_integer = value.op, value.info, value.type.kind == "int"
        if value.type.kind not in ("int", "float") or op == "load":
            return None
        if op in _TESTS or info == TO_BOOL:
            return Range(0, 1)
        if op == "const" and isinstance(info, int | float) and math.isfinite(info):
            number = wrapped(int(info), value.type) if is_integer else Fraction(info)
            return Range(number, number)
        if isinstance(info, Variable):
            return self.of(info.origin) if info.origin and info.origin.op == "const" else None
        if op == "select":
            test, then, otherwise = value.args
            return _hull([self.assuming(test).of(then), self.assuming(test, False).of(otherwise)])
        args = [self.of(arg) for arg in value.args]
        if op == "convert":
            if is_integer and not args[0].is_finite:
                return None
            return _whole_numbers(args[0], math.trunc, math.trunc) if is_integer else args[0]
        if op in ("min", "max", "fmin", "fmax"):
            return _extreme(op, *args)
        if op == "*" and len({*map(self._facts.number, value.args)}) == 1:
            args = [_magnitude(args[0])] * 2
        if op in _ARITHMETIC:
            return _arithmetic(op, args[0], args[1], value.type)
        return _other_operation(value, args)

    def _learn(self, test: Value, holds: bool) -> None:
        op, args = test.op, test.args
        self._truths[self._facts.number(test)] = holds
        if op in ("!", "not"):
            self._learn(args[0], not holds)
        elif op == "convert" and (test.info == TO_BOOL or self.of(args[0]) == Range(0, 1)):
            if test.info == TO_BOOL or args[0].type.kind == "int":
                self._learn(args[0], holds)
        elif op in (*_CONJUNCTIONS, "||"):
            if holds != (op == "||"):
                for part in args:
                    self._learn(part, holds)
            # If all parts but one are known not to decide it, that one does.
            elif len(undecided := [part for part in args if self._truth(part) != (not holds)]) == 1:
                self._learn(undecided[0], holds)
        elif op in COMPARISONS and args[0].type == args[1].type:
            # Only != is true of NaN.
            is_ordered, relation = holds != (op == "!="), op if holds else _OPPOSITE[op]
            left, right = map(self.of, args)
            for value, other, side in ((args[0], right, relation), (args[1], left, _MIRRORED[relation])):
                if is_ordered or not other.may_be_nan:
                    self._limit(value, _beside(other, side)._replace(may_be_nan=not is_ordered))

    def _truth(self, test: Value) -> bool | None:
        if test.op == "not" and (inner := self._truth(test.args[0])) is not None:
            return not inner
        return self._truths.get(self._facts.number(test))

    def _limit(self, value: Value, limit: Range) -> None:
        if value.type.kind not in ("int", "float"):
            return
        low, high = _rounded(limit.low, value.type, math.ceil), _rounded(limit.high, value.type, math.floor)
        number = self._facts.number(value)
        self._limits[number] = _intersection(self.of(value), Range(low, high, limit.may_be_nan))
        if value.op == "convert" and self._keeps_number(value):
            self._limit(value.args[0], limit)
        elif value.op == "abs" and value.type.kind == value.args[0].type.kind == "float":
            self._limit(value.args[0], limit._replace(low=-limit.high))
        self._found, self._paths = {}, {}

    def _keeps_number(self, conversion: Value) -> bool:
        source, target = conversion.args[0].type, conversion.type
        if source.kind != target.kind or conversion.info == TO_BOOL:
            return False
        return target.size >= source.size if source.kind == "float" else not self.may_wrap(conversion)


def _beside(other: Range, relation: str) -> Range:
    """The numbers that can stand in this relation to one of `other`."""
    gap = _TINY if relation in ("<", ">") and other.is_finite else 0
    low = other.low + gap if relation in (">", ">=", "==") else -math.inf
    return Range(low, other.high - gap if relation in ("<", "<=", "==") else math.inf)


def _intersection(found: Range, limit: Range) -> Range:
    low, high = max(found.low, limit.low), min(found.high, limit.high)
    return Range(low, high, found.may_be_nan and limit.may_be_nan) if low <= high else found


def _hull(ranges: Iterable[Range]) -> Range:
    lows, highs, nans = zip(*ranges, strict=True)
    return Range(min(lows), max(highs), any(nans))


def _rounded(number: Number, type_: Type, direction: Callable[[Any], int]) -> Number:
    """The next number in one direction that the type can hold."""
    if isinstance(number, float) or not number:
        return number
    if type_.kind == "int":
        return direction(number)
    precision, least, overflow = _FORMATS[type_.size]
    size = abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent += size >= Fraction(2) ** exponent
    last_bit = Fraction(2) ** max(exponent - precision, least)
    result = direction(number / last_bit) * last_bit
    return result if abs(result) < 2**overflow else math.inf if result > 0 else -math.inf


def _whole_numbers(numbers: Range, down: Callable[[Any], int], up: Callable[[Any], int]) -> Range:
    return Range(down(numbers.low), up(numbers.high))


def _magnitude(numbers: Range) -> Range:
    return Range(max(numbers.low, -numbers.high, 0), max(-numbers.low, numbers.high), numbers.may_be_nan)


def _extreme(op: str, first: Range, second: Range) -> Range:
    """Beside a NaN, fmin gives its other operand, and std::min its first."""
    pick = min if op.endswith("min") else max
    results = [Range(pick(first.low, second.low), pick(first.high, second.high))]
    if second.may_be_nan:
        results.append(first)
    if first.may_be_nan:
        results.append(second if op.startswith("f") else results[0]._replace(may_be_nan=True))
    found = _hull(results)
    return found._replace(may_be_nan=first.may_be_nan and (second.may_be_nan or not op.startswith("f")))


def _arithmetic(op: str, left: Range, right: Range, type_: Type) -> Range | None:
    # A subnormal divisor may be flushed to zero.
    if not (left.is_finite and right.is_finite) or (op == "/" and _magnitude(right).low < 2**-126):
        return None
    if op in ("<<", ">>") and not right.is_within(Range(0, 8 * type_.size - 1)):
        return None
    corners = list(itertools.starmap(_ARITHMETIC[op], itertools.product(left[:2], right[:2])))
    found = Range(min(corners), max(corners), left.may_be_nan or right.may_be_nan)
    return _whole_numbers(found, math.trunc, math.trunc) if type_.kind == "int" else found


def _other_operation(value: Value, args: list[Range]) -> Range | None:
    op, name = value.op, str(value.info)
    if op == "negate":
        return Range(-args[0].high, -args[0].low, args[0].may_be_nan)
    if op == "abs":
        return _magnitude(args[0])
    if op == "&" and (masks := [arg.high for arg in args if arg.low >= 0]):
        return Range(0, min(masks))
    if not args or not args[0].is_finite:
        return None
    first = args[0]
    if op in ("|", "^") and min(arg.low for arg in args) >= 0:
        return Range(0, (1 << int(max(arg.high for arg in args)).bit_length()) - 1)
    if op == "%":
        largest = max(_magnitude(args[1]).high - 1, 0)
        return Range(max(min(first.low, 0), -largest), min(max(first.high, 0), largest))
    if op == "copysign":
        return Range(-_magnitude(first).high, _magnitude(first).high, first.may_be_nan)
    if op == "sqrt" and first.high >= 0:
        root = math.isqrt(max(math.ceil(first.high) - 1, 0)) + 1
        return Range(0, root, first.may_be_nan or first.low < 0)
    if op == "round":
        up = math.floor if name.startswith("floor") else math.trunc if name.startswith("trunc") else math.ceil
        return _whole_numbers(first, math.floor, up)._replace(may_be_nan=first.may_be_nan)
    return None
