"""Lay out the memory and the arguments of a nest at one size, as a script for harness.c."""

from dataclasses import dataclass
from typing import NamedTuple

from neurovec.analysis.shape import Extent, Reference, Shape
from neurovec.frontend.tree import THIS, CType, Expr, Field, Variable
from neurovec.measure.nests.closures import FLOAT_SLOTS, INTEGER_SLOTS, Closures, Passing
from neurovec.measure.nests.sizes import Values, unit_of
from neurovec.refusal import Reason, RefusedError

_POINTER_BYTES, _ROW_ALIGNMENT = 8, 16
_LARGEST_DATUM = 64
_INDIRECT_ELEMENTS = 1 << 14
"""How far data may move a subscript. Beyond that the run crashes, and the size is left out."""
_MOST_BYTES = 1 << 29
_SETTING = 3
"""An integer that is neither a size nor in an array. It is true, and can divide and shift."""


@dataclass(eq=False)
class _Block:
    number: int
    global_number: int = -1
    low: int = 0
    high: int = _POINTER_BYTES
    is_written: bool = False


class _Address(NamedTuple):
    block: _Block
    offset: int

    def plus(self, distance: int) -> "_Address":
        return _Address(self.block, self.offset + distance)

    def touch(self, size: int) -> str:
        self.block.low = min(self.block.low, self.offset)
        self.block.high = max(self.block.high, self.offset + size)
        return f"{self.block.number} {self.offset}"


class _Rows(NamedTuple):
    table: _Address
    number: int
    step: int
    first_row: _Address
    row_bytes: int


def script(shape: Shape, closures: Closures, values: Values) -> str:
    """Raises RefusedError."""
    return _State(shape, closures, values).script()


class _State:
    def __init__(self, shape: Shape, closures: Closures, values: Values) -> None:
        self._shape, self._bindings, self._values = shape, closures.bindings, values
        self._blocks = [_Block(0, high=_POINTER_BYTES * (INTEGER_SLOTS + FLOAT_SLOTS))]
        self._objects: dict[Variable, _Address] = {}
        self._pointers: dict[_Address, _Address] = {}
        self._rows: list[_Rows] = []
        self._fills: list[str] = []
        self._cells: list[str] = []
        tables = (x.room // x.elements.stride - 1 for x in shape.references if x.is_indirect and x.room)
        self._largest = max(1, min([_LARGEST_DATUM, *tables]))

    def script(self) -> str:
        for key, binding in self._bindings.items():
            if isinstance(key, Variable) and binding.passing is not Passing.VALUE:
                self._object(key)
            elif isinstance(key, Variable) and key.type.kind != "pointer":
                self._setting(self._slot(binding.number), key.type)
        by_table: dict[tuple[_Address, int, int], list[Reference]] = {}
        for x in self._shape.references:
            if x.rows:
                step = x.rows.stride or _POINTER_BYTES
                phase = self._values.of_form(x.rows.first) % step
                by_table.setdefault((self._pointer(x.base), step, phase), []).append(x)
        for (table, step, _), own in by_table.items():
            self._lay_rows(table, step, own)
        for leaf, count in list(self._values.leaves.items()):
            if leaf.op == "distance":
                self._set_apart(leaf.args[0], leaf.args[1], count * unit_of(leaf))
        for reference in (x for x in self._shape.references if not x.rows):
            self._fill(self._pointer(reference.base), reference)
        stored: set[Expr] = set()
        while pending := [x for x in self._values.leaves if x not in stored and x.op != "distance"]:
            for leaf in pending:  # Finding one's place may name another.
                stored.add(leaf)
                if place := self._place(leaf):
                    self._integer(place, leaf.type.size, self._values.leaves[leaf])
        return self._spelled()

    def _spelled(self) -> str:
        tables = [*self._rows, *(_Rows(at, 1, _POINTER_BYTES, to, 0) for at, to in self._pointers.items())]
        pointers = [
            f"pointers {table.touch(number * step)} {number} {step} {first.block.number} {first.offset} {gap}"
            for table, number, step, first, gap in tables
        ]
        if sum(x.high - x.low for x in self._blocks) > _MOST_BYTES:
            raise RefusedError(Reason.LARGE_ARRAYS())
        blocks = [f"block {x.global_number} {x.low} {x.high} {int(x.is_written)}" for x in self._blocks]
        slots = max((x.number for x in self._bindings.values() if x.number < INTEGER_SLOTS), default=0)
        return "\n".join([*blocks, *self._fills, *self._cells, *pointers, f"run {slots + 1}", ""])

    def _new_block(self, global_number: int = -1) -> _Address:
        self._blocks.append(block := _Block(len(self._blocks), global_number, high=0))
        return _Address(block, 0)

    def _slot(self, number: int) -> _Address:
        return _Address(self._blocks[0], _POINTER_BYTES * number)

    def _object(self, variable: Variable) -> _Address:
        if variable not in self._objects:
            passing, number = self._bindings[variable]
            self._objects[variable] = address = self._new_block(number if passing is Passing.GLOBAL else -1)
            if passing is Passing.ADDRESS:
                self._pointers[self._slot(number)] = address
                address.touch(variable.type.size)
        return self._objects[variable]

    def _place(self, leaf: Expr) -> _Address | None:
        """Where a variable or a load is stored. The first length of a local array is stored nowhere."""
        if leaf.op == "load":
            return self._pointer(leaf.args[0])
        if leaf.value == THIS:
            return self._pointers.get(self._slot(0)) or self._pointers.setdefault(
                self._slot(0), self._new_block()
            )
        binding = self._bindings.get(leaf.value if isinstance(leaf.value, Variable) else leaf)
        return binding and self._slot(binding.number)

    def _pointer(self, value: Expr) -> _Address:
        if value.op == "address" and isinstance(value.value, Variable):
            return self._object(value.value)
        if isinstance(value.value, Field):
            return self._pointer(value.args[0]).plus(value.value.offset)
        if value.op == "offset":
            return self._pointer(value.args[0]).plus(self._values.of(value.args[1]))
        if value.op in ("cast", "storage") and value.args[0].type.kind == "pointer":
            return self._pointer(value.args[0])
        if value.op == "select":
            return self._pointer(value.args[1 if self._values.of(value.args[0]) else 2])
        if value.op not in ("variable", "load") or not (place := self._place(value)):
            raise RefusedError(Reason.POINTERS_IN_KERNEL())
        for rows in self._rows:
            number, rest = divmod(place.offset - rows.table.offset, rows.step)
            if place.block is rows.table.block and not rest and 0 <= number < rows.number:
                return rows.first_row.plus(number * rows.row_bytes)
        return self._pointers.get(place) or self._pointers.setdefault(place, self._new_block())

    def _set_apart(self, end: Expr, start: Expr, distance: int) -> None:
        for moved, fixed, gap in ((end, start, distance), (start, end, -distance)):
            while moved.op in ("cast", "storage"):
                moved = moved.args[0]
            place = self._place(moved) if moved.op in ("variable", "load") else None
            if place and place not in self._pointers:
                self._pointers[place] = self._pointer(fixed).plus(gap)
                return

    def _span(self, extent: Extent, is_indirect: bool = False) -> tuple[int, int]:
        first, last = (self._values.of_form(end) for end in extent[:2])
        reach = _INDIRECT_ELEMENTS * extent.stride * is_indirect
        return first - reach // 16 // max(1, extent.stride) * extent.stride, max(first, last) + reach

    def _lay_rows(self, table: _Address, step: int, references: list[Reference]) -> None:
        """Rows follow each other, with a small gap, as `malloc` leaves them."""
        places = [end for x in references if x.rows for end in self._span(x.rows)]
        spans = [(*self._span(x.elements, x.is_indirect), x.type.size) for x in references]
        length = max(last + size for _, last, size in spans) - min(0, *(first for first, _, _ in spans))
        alignment = max(_ROW_ALIGNMENT, *(x.elements.stride for x in references))
        while any(alignment % (x.elements.stride or 1) for x in references) or alignment % _ROW_ALIGNMENT:
            alignment += 1
        count, row_bytes = (max(places) - min(places)) // step + 1, (length // alignment + 1) * alignment
        self._rows.append(rows := _Rows(table.plus(min(places)), count, step, self._new_block(), row_bytes))
        for reference, (first, last, _) in zip(references, spans, strict=True):
            end = last + (count - 1) * row_bytes
            self._data(rows.first_row, first, end, reference.elements.stride or row_bytes, reference)

    def _fill(self, base: _Address, reference: Reference) -> None:
        (first, last), stride = (
            self._span(reference.elements, reference.is_indirect),
            reference.elements.stride,
        )
        if not stride:
            base.block.is_written |= reference.is_written
            self._setting(base.plus(first), reference.type)
            return
        if room := reference.room:
            first, last = max(first, first % stride), min(last, room - reference.type.size)
        self._data(base, first, last, stride, reference)

    def _data(self, base: _Address, first: int, last: int, stride: int, reference: Reference) -> None:
        base.block.is_written |= reference.is_written
        start, type_ = base.plus(first).touch(last - first + reference.type.size), reference.type
        largest = self._largest * (type_.kind == "int")
        self._fills.append(f"fill {start} {(last - first) // stride + 1} {stride} {type_.size} {largest}")

    def _setting(self, place: _Address, type_: CType) -> None:
        if type_.kind == "float":
            self._cells.append(f"fill {place.touch(type_.size)} 1 0 {type_.size} 0")
        else:  # A byte may be a bool.
            self._integer(place, type_.size, _SETTING if type_.size > 1 else 1)

    def _integer(self, place: _Address, size: int, number: int) -> None:
        size = _POINTER_BYTES if place.block is self._blocks[0] else size
        self._cells.append(f"integer {place.touch(size)} {size} {number}")
