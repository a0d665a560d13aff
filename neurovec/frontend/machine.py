"""The state of a symbolic run: variables, memory accesses and the conditions in force."""

import contextlib
import ctypes
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

from neurovec.frontend.values import (
    ADDRESS,
    BOOL,
    INT,
    OFFSET,
    Access,
    Trace,
    Type,
    Value,
    Variable,
    const,
)
from neurovec.refusal import Reason, RefusedError

T = TypeVar("T")

COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_FOLDS: dict[str, Callable[[Any, Any], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": lambda left, right: left << right % 64,
    ">>": lambda left, right: left >> right % 64,
    "/": lambda left, right: int(Fraction(left, right)) if right else 0,
}


class Memory(NamedTuple):
    address: Value
    type: Type


class Borrowed(NamedTuple):
    """A value that was read from one of several places.

    C++ can refer to that place itself, as in `int &r = c ? x : y`.
    """

    value: Value
    registers: dict[Variable, Value]
    accesses: int | None
    """How many accesses came before the read, if a place is in memory."""

    @property
    def type(self) -> Type:
        return self.value.type


Operand = Value | Memory | Variable | Borrowed
"""What an expression gives: a value, or a place that can be read and written."""


@dataclass
class Jump:
    """A path that left early by `continue` or `return`, and joins the others later."""

    guards: tuple[Value, ...]
    registers: dict[Variable, Value]
    result: Operand | None


def negation(condition: Value) -> Value:
    """The opposite of a condition. Unlike `!`, it isn't counted as an operation of the source."""
    return Value("not", BOOL, (condition,))


def wrapped(number: int, type_: Type) -> int:
    """The number that an integer of this type holds."""
    if type_.kind != "int" or type_.size <= 0:
        return number
    half = 1 << 8 * type_.size - 1
    return (number + half) % (2 * half) - half if type_.signed else number % (2 * half)


def _integer(number: int, type_: Type) -> Value:
    """Make a constant. An unsigned -1 stays -1, which is what adding it to an index does."""
    stays = type_.size >= INT.size and wrapped(number, type_._replace(signed=True)) == number
    return const(number if stays else wrapped(number, type_), type_)


class Machine:
    def __init__(self) -> None:
        self.trace = Trace()
        self.registers: dict[Variable, Value] = {}
        self.guards: tuple[Value, ...] = ()
        self.reachable = True
        self.in_loop = False
        self._rounded: set[Value] = set()
        self._entries: dict[tuple[Variable, bool], Value] = {}

    @contextlib.contextmanager
    def before_loop(self) -> Iterator[None]:
        """Evaluate something that ran earlier, leaving no mark on this iteration."""
        saved = self.trace, self.registers, self.guards, self.reachable, self.in_loop
        self.trace, self.registers, self.guards, self.in_loop = Trace(), {}, (), False
        try:
            yield
        finally:
            self.trace, self.registers, self.guards, self.reachable, self.in_loop = saved

    def read(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, Variable):
            return self.registers.get(operand) or self._entry(operand)
        if isinstance(operand, Borrowed):
            later = [] if operand.accesses is None else self.trace.accesses[operand.accesses :]
            if any(access.is_store for access in later) or any(
                self.read(variable) is not value for variable, value in operand.registers.items()
            ):
                raise RefusedError(Reason.CHOICE_MAY_CHANGE())
            return operand.value
        if operand.type.kind == "array":
            return self.convert(operand.address, Type("pointer", 8, element_size=operand.type.element_size))
        value = Value("load", operand.type, (operand.address,))
        self.trace.accesses.append(Access(operand.address, value, False, self.guards))
        return value

    def borrow(self, value: Value, *places: Operand) -> Operand:
        if all(isinstance(place, Value) for place in places):
            return value
        variables: list[Variable] = []
        in_memory = False
        for place in places:
            if isinstance(place, Borrowed):
                variables += place.registers
                in_memory |= place.accesses is not None
            elif isinstance(place, Variable):
                variables.append(place)
            else:
                in_memory |= isinstance(place, Memory)
        registers = {variable: self.read(variable) for variable in variables}
        return Borrowed(value, registers, len(self.trace.accesses) if in_memory else None)

    def write(self, place: Operand, value: Value) -> None:
        if isinstance(place, Value | Borrowed):
            raise RefusedError(Reason.ASSIGNS_TO_CHOICE())
        value = self.convert(value, place.type)
        self._rounded.add(value)
        if isinstance(place, Variable):
            self.registers[place] = value
        else:
            self.trace.accesses.append(Access(place.address, value, True, self.guards))

    def address_of(self, place: Operand) -> Value:
        if isinstance(place, Memory):
            return place.address
        if isinstance(place, Value) and place.type.kind == "record":
            temporary = self.private_object(place.type)
            self.write(temporary, place)
            return temporary.address
        is_choice = isinstance(place, Borrowed)
        raise RefusedError(Reason.ADDRESS_OF_CHOICE() if is_choice else Reason.ADDRESS_OF_LOCAL())

    def private_object(self, type_: Type) -> Memory:
        # One that was made before the loop, as by `p = &(struct S){0}`, is shared by all iterations.
        return Memory(Value("object", ADDRESS, info=Variable(type_, is_private=self.in_loop)), type_)

    def apply(self, op: str, type_: Type, *args: Value, function: str | None = None) -> Value:
        value = Value(op, type_, args, function)
        if self.guards:
            self.trace.guarded.append(value)
        return value

    def convert(self, value: Value, type_: Type) -> Value:
        if value.type == type_ or not (type_.is_scalar and value.type.is_scalar):
            return value
        if isinstance(value.info, int | float) and type_.kind != "pointer":
            number = value.info
            if isinstance(number, int) and (type_.kind == "float" or type_.size > value.type.size):
                number = wrapped(number, value.type)
            if type_.kind == "float":
                return const(ctypes.c_float(number).value if type_.size == 4 else float(number), type_)
            if isinstance(number, int):
                return _integer(number, type_)
        return Value("convert", type_, (value,))

    def binary(self, op: str, left: Value, right: Value) -> Value:
        if op in COMPARISONS:
            return self.apply(op, BOOL, left, right)
        if right.type.kind == "pointer" and op == "+":
            left, right = right, left
        if left.type.kind == "pointer":
            if not left.type.element_size:
                raise RefusedError(Reason.VARIABLE_ELEMENTS())
            size = const(left.type.element_size)
            if right.type.kind == "pointer":
                distance = Value("-", OFFSET, (left, right))
                return distance if size.info == 1 else Value("/", OFFSET, (distance, size))
            scale = size if op == "+" else const(-left.type.element_size)
            return self.offset(left, self.binary("*", self.convert(right, OFFSET), scale))
        type_ = max(left.type, right.type, INT, key=lambda x: (x.kind == "float", x.size, not x.signed))
        if op in ("<<", ">>"):
            type_ = max(left.type, INT, key=lambda type_: type_.size)
        if op in _FOLDS and isinstance(left.info, int) and isinstance(right.info, int):
            numbers = wrapped(left.info, left.type), wrapped(right.info, right.type)
            if op == "/":
                numbers = wrapped(numbers[0], type_), wrapped(numbers[1], type_)
            result = wrapped(_FOLDS[op](*numbers), type_._replace(signed=True))
            return _integer(result, type_) if op == "-" else const(wrapped(result, type_), type_)
        left, right = self.convert(left, type_), self.convert(right, type_)
        if type_.kind == "float" and op in ("+", "-"):
            for term, addend in ((left, right), (right, left)):
                product = term.args[0] if term.op == "negate" else term
                if product.op == "*" and self._rounded.isdisjoint((term, product)):
                    self.trace.multiply_adds.append((product, addend))
        return self.apply(op, type_, left, right)

    def offset(self, address: Value, distance: Value) -> Value:
        return Value("offset", address.type, (address, distance))

    def branch(self, condition: Value, then: Callable[[], T], otherwise: Callable[[], T]) -> tuple[T, T]:
        """Run both sides and merge the variables that they wrote."""
        guards, registers = self.guards, self.registers
        results, survivors = [], []
        for side, guard in ((then, condition), (otherwise, negation(condition))):
            self.guards, self.registers, self.reachable = (*guards, guard), dict(registers), True
            results.append(side())
            if self.reachable:
                survivors.append((self.guards, self.registers))
        self.reachable = bool(survivors)
        if len(survivors) == 2:
            # If a side lost a path to a jump, what follows runs only on the paths that are left.
            paths = tuple(Value("path", BOOL, kept[len(guards) :]) for kept, _ in survivors)
            lost_one = any(len(path.args) > 1 for path in paths)
            self.guards = (*guards, Value("either", BOOL, paths)) if lost_one else guards
            self.registers = self._merge(condition, survivors[0][1], survivors[1][1])
        elif survivors:
            self.guards, self.registers = survivors[0]
        return results[0], results[1]

    def jump(self, result: Operand | None = None) -> Jump:
        self.reachable = False
        return Jump(self.guards, self.registers, result)

    def join(self, jumps: list[Jump], guards: tuple[Value, ...]) -> Operand | None:
        """Merge the paths that left early into this one, and give the result of whichever path ran."""
        if self.reachable:
            jumps = [*jumps, self.jump()]
        self.registers, result = jumps[-1].registers, jumps[-1].result
        self.guards, self.reachable = guards, True
        for jump in reversed(jumps[:-1]):
            condition = jump.guards[-1] if len(jump.guards) == 1 else Value("all", BOOL, jump.guards)
            self.registers = self._merge(condition, jump.registers, self.registers)
            if jump.result is not None and result is not None:
                result = self.select(condition, self.read(jump.result), self.read(result))
        if len(jumps) > 1 and isinstance(result, Value):
            return self.borrow(result, *(jump.result for jump in jumps if jump.result is not None))
        return result

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return then if then is otherwise else Value("select", then.type, (condition, then, otherwise))

    def _merge(
        self, condition: Value, then: dict[Variable, Value], otherwise: dict[Variable, Value]
    ) -> dict[Variable, Value]:
        merged = then | otherwise
        for variable in merged:
            if not variable.is_private or (variable in then and variable in otherwise):
                sides = (side.get(variable) or self._entry(variable) for side in (then, otherwise))
                merged[variable] = self.select(condition, *sides)
        return merged

    def _entry(self, variable: Variable) -> Value:
        fresh = Value("carried" if self.in_loop else "outer", variable.type, info=variable)
        return self._entries.setdefault((variable, self.in_loop), fresh)
