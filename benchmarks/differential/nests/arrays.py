"""The arrays of a generated nest: how each is declared and indexed, and how its twin notes an access."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.differential.nests.values import BOOL, Type

SIDE = 80
"""Of an array of fixed size."""


class Style(enum.Enum):
    FLAT = enum.auto()
    MACRO = enum.auto()
    FIXED = enum.auto()
    VLA = enum.auto()
    ROWS = enum.auto()
    GLOBAL = enum.auto()
    PAIRS = enum.auto()
    TALLY = enum.auto()


@dataclass
class Array:
    number: int
    name: str
    """As the nest spells it."""
    type: Type
    style: Style
    home: tuple[int, ...]
    """The depths of the loops that index it, as a rule."""
    strides: Sequence[str]
    """The extent of each dimension after the first."""
    is_written: bool
    has_offsets: bool

    def declaration(self, name: str) -> str:
        type_ = "const " * (not self.is_written) + self.type.name
        extents = "".join(f"[{stride}]" for stride in self.strides)
        match self.style:
            case Style.GLOBAL:
                return f'extern {self.type.name} {name}[{SIDE}]{extents} __asm__("global{self.number}")'
            case Style.FIXED | Style.VLA:
                return f"{type_} (*{name}){extents}"
            case Style.PAIRS:
                return f"struct {self.pair} *{name}"
        return f"{type_} *{'*' * (self.style is Style.ROWS)}{name}"

    @property
    def pair(self) -> str:
        return f"pair_{self.type.name.replace(' ', '_')}"

    @property
    def has_own_rows(self) -> bool:
        return self.style in (Style.FIXED, Style.VLA, Style.ROWS, Style.GLOBAL)

    def element(self, subscripts: Sequence[str], member: int) -> str:
        if self.has_own_rows:
            return self.name + "".join(f"[{subscript}]" for subscript in subscripts)
        if self.style is Style.MACRO and len(subscripts) == 2:
            return f"AT({self.name}, {subscripts[0]}, {self.strides[0]}, {subscripts[1]})"
        return f"{self.name}[{self._flat(subscripts)}]" + f".{'xy'[member]}" * (self.style is Style.PAIRS)

    def row(self, subscript: str) -> str:
        """A pointer to a row of a matrix."""
        return (
            f"{self.name}[{subscript}]"
            if self.has_own_rows
            else f"{self.name} + ({subscript}) * {self.strides[0]}"
        )

    def noting_row(self, subscript: str) -> str:
        if self.style is Style.ROWS:
            return f"touch_row({self.number}, {subscript});"
        within = f"need((size_t)({subscript}) < {SIDE}); " * (self.style is Style.GLOBAL)
        start = f"({subscript}) * {self.strides[0]}"
        return f"{within}need({start} < 99999); touch_row({self.number}, 0);"

    def noting(self, subscripts: Sequence[str], member: int, is_by_row: bool = False) -> str:
        if self.style is Style.ROWS:
            return f"touch({self.number}, {subscripts[0]}, {subscripts[1]});"
        if not self.has_own_rows and not is_by_row:
            index = self._flat(subscripts)
            index = f"2.0 * ({index}) + {member}" if self.style is Style.PAIRS else index
            return f"touch({self.number}, 0, {index});"
        extents = [SIDE if self.style is Style.GLOBAL else 9999, *self.strides]
        within = " && ".join(
            f"(size_t)({x}) < {extent}" for x, extent in zip(subscripts, extents, strict=True)
        )
        index = self._flat([f"(double)({subscript})" for subscript in subscripts])
        return f"need({within}); " * self.has_own_rows + f"touch({self.number}, 0, {index});"

    def description(self, family: int) -> str:
        """For the driver. Members of two structs that overlap would break the aliasing rules."""
        layout = self.style.name if self.style in (Style.ROWS, Style.GLOBAL, Style.TALLY) else "FLAT"
        values = "REAL" if self.type.is_real else "MODERATE" if self.type.can_overflow else "ANY_BITS"
        family *= self.style not in (Style.PAIRS, Style.TALLY)
        return f"{{{layout}, {'BOOLEAN' if self.type == BOOL else values}, {self.type.size}, {family}}}"

    def _flat(self, subscripts: Sequence[str]) -> str:
        index = subscripts[0]
        for stride, subscript in zip(self.strides, subscripts[1:], strict=True):
            index = f"{_operand(index)} * {stride} + {_operand(subscript)}"
        return index


def _operand(text: str) -> str:
    return f"({text})" if " " in text else text
