"""The least and greatest number that an integer can be, given the ranges of its inputs."""

import itertools
import operator
from collections.abc import Callable

from neurovec.frontend.machine import COMPARISONS
from neurovec.frontend.values import Type, Value, unconverted

Range = tuple[int, int]

_MONOTONIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "min": min,
    "max": max,
    "<<": lambda left, right: left << min(max(right, 0), 64),
    ">>": lambda left, right: left >> min(max(right, 0), 64),
}


def whole_range(type_: Type) -> Range:
    bits = 8 * type_.size - type_.signed
    return -(type_.signed << bits), (1 << bits) - 1


class Ranges:
    def __init__(self, of_input: Callable[[Value], Range | None]) -> None:
        """`of_input` answers for loads, parameters and counters, and gives None for the rest."""
        self._of_input = of_input
        self._known: dict[Value, Range] = {}

    def of(self, value: Value) -> Range:
        if value not in self._known:
            whole = whole_range(value.type)
            found = self._of_input(value) or self._computed(value) or whole
            fits = value.type.kind == "float" or whole[0] <= found[0] <= found[1] <= whole[1]
            self._known[value] = found if fits else whole
        return self._known[value]

    def _computed(self, value: Value) -> Range | None:
        op, args = value.op, [self.of(arg) for arg in value.args]
        if isinstance(value.info, int | float):
            return int(value.info // 1), -int(-value.info // 1)
        if op in (*COMPARISONS, "!", "&&", "||"):
            return 0, 1
        if op == "convert":
            return args[0]
        if op == "select":
            return self._selected(value, *args[1:])
        if op in _MONOTONIC:
            corners = list(itertools.starmap(_MONOTONIC[op], itertools.product(*args)))
            return min(corners), max(corners)
        if op == "&" and (masks := [high for low, high in args if low >= 0]):
            return 0, min(masks)
        if op in ("|", "^") and min(low for low, _ in args) >= 0:
            return 0, (1 << max(high for _, high in args).bit_length()) - 1
        if op in ("/", "%", "abs", "negate") and (op != "/" or value.type.kind == "int" or args[1][0] > 0):
            largest = max(map(abs, args[op == "%"]))
            return -largest * (op == "negate" or (op != "abs" and args[0][0] < 0)), largest
        return (0, 64) if op == "bitcount" else None

    def _selected(self, value: Value, then: Range, otherwise: Range) -> Range:
        """A clamp is a choice between a value and the bound that it is compared with."""
        test, *sides = value.args
        if test.op in ("<", "<=", ">", ">=") and {*map(unconverted, test.args)} == {*map(unconverted, sides)}:
            picks_less = (test.op[0] == "<") == (unconverted(test.args[0]) is unconverted(sides[0]))
            pick = min if picks_less else max
            return pick(then[0], otherwise[0]), pick(then[1], otherwise[1])
        return min(then[0], otherwise[0]), max(then[1], otherwise[1])
