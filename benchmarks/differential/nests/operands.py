"""What holds a kernel's elements: how it is declared and indexed, and the words that the driver makes it of.

The driver lays a container over its own memory, so that elements can end at an unreadable page or overlap.
"""

import enum
from dataclasses import dataclass

from benchmarks.differential.nests.shapes import Dialect
from benchmarks.differential.nests.values import Type

TABLE_BYTES = 1008


class Holder(enum.Enum):
    """Each value declares a member."""

    POINTER = "{const}{T} *{name}"
    MEMBER = "{T} {name}[{N}], after_{name}"
    BLOCK = "struct {{ {T} items[{N}], last; }} *{name}"
    CUT_SHORT = "struct {{ {T} items[{N}]; }} *{name}"
    """Only the elements that are used are there."""
    PAIRS = "struct {{ {T} x, y; }} *{name}"
    TABLE = 'extern {T} {name}[{N}] __asm__("edge_table")'
    ROW_POINTERS = "{T} **{name}"
    VECTOR = "std::vector<{T}> {name}"
    ARRAY = "{const}std::array<{T}, {N}> &{name}"
    SPAN = "std::span<{const}{T}> {name}"
    FIXED_SPAN = "std::span<{const}{T}, {N}> {name}"
    STRING = "std::string {name}"
    VIEW = "std::string_view {name}"
    VALARRAY = "std::valarray<{T}> {name}"
    UNIQUE = "std::unique_ptr<{T}[]> {name}"
    MATRIX = "Matrix<{T}> {name}"
    NESTED = "std::vector<std::vector<{T}>> {name}"


FIXED = {Holder.MEMBER, Holder.BLOCK, Holder.TABLE, Holder.ARRAY, Holder.FIXED_SPAN}
SIZED = {Holder.VECTOR, Holder.SPAN, Holder.STRING, Holder.VIEW, Holder.VALARRAY}
"""Their size is the number of elements that the driver gives them."""
CHECKED = {Holder.VECTOR, Holder.STRING, Holder.VIEW}
"""They have `at`."""
BY_ROWS = {Holder.ROW_POINTERS, Holder.NESTED}
BY_VALUE = {Holder.POINTER, Holder.ROW_POINTERS, Holder.SPAN, Holder.FIXED_SPAN, Holder.VIEW}
IN_STRUCTS = {Holder.MEMBER, Holder.BLOCK, Holder.CUT_SHORT, Holder.PAIRS, Holder.ARRAY}

MATRIX = """\
template <class T> struct Matrix {
  std::vector<T> cells;
  size_t stride;
  T &operator()(size_t row, size_t column) { return cells[row * stride + column]; }
  const T &operator()(size_t row, size_t column) const { return cells[row * stride + column]; }
  T *operator[](size_t row) { return cells.data() + row * stride; }
  const T *operator[](size_t row) const { return &cells[row * stride]; }
};
"""


@dataclass
class Operand:
    number: int
    type: Type
    holder: Holder
    is_written: bool
    length: str
    """In the driver's terms, as are the next two. For an operand by rows, that of one."""
    rows: str = "1"
    stride: str = "0"
    name: str = ""
    """As the kernel spells it."""
    is_checked: bool = False
    """It is indexed by `at`, and may be too short."""

    @property
    def member(self) -> str:
        return "abcdefgh"[self.number]

    def declaration(self, name: str, type_: str, capacity: int) -> str:
        return self.holder.value.format(
            const="const " * (not self.is_written), T=type_, N=capacity, name=name
        )

    def at(self, index: str) -> str:
        if self.holder is Holder.PAIRS:
            return f"{self.name}[{index}].y"
        return f"{self.name}.at({index})" if self.is_checked else f"{self.name}[{index}]"

    @property
    def begin(self) -> str:
        if self.holder is Holder.VALARRAY:
            return f"std::begin({self.name})"
        if self.holder is Holder.UNIQUE:
            return f"{self.name}.get()"
        return f"{self.name}.begin()" if "std::" in self.holder.value else self.name

    def words(self, type_: Type, dialect: Dialect) -> list[str]:
        """The member, as its library lays it out."""
        start, count = f"(long)call->arrays[{self.number}]", f"({self.length})"
        end = f"{start} + {count} * {type_.size}"
        match self.holder:
            case Holder.VECTOR:
                return [start, end, end]
            case Holder.MATRIX:
                return [start, end, end, self.stride]
            case Holder.NESTED:
                rows = f"call->arrays[{self.number}], {self.rows}, {count} * {type_.size}"
                first = f"(long)as_vectors({self.number}, {rows})"
                return [first, *[f"{first} + ({self.rows}) * 24"] * 2]
            case Holder.STRING:
                return [start, count, count, "0"]
            case Holder.VALARRAY if dialect.has_libcxx:
                return [start, end]
            case Holder.VALARRAY | Holder.VIEW if not dialect.has_libcxx:
                return [count, start]
            case Holder.SPAN | Holder.VIEW:
                return [start, count]
        return [start]
