"""One iteration of a loop as a graph of values, with no syntax left in it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Type(NamedTuple):
    kind: Literal["int", "float", "pointer", "array", "record", "void"]
    size: int
    """In bytes; 0 when unknown."""
    signed: bool = False
    element_size: int = 0
    """For a pointer or an array."""

    @property
    def is_scalar(self) -> bool:
        return self.kind in ("int", "float", "pointer")


BOOL = Type("int", 1)
INT = Type("int", 4, signed=True)
OFFSET = Type("int", 8, signed=True)
ADDRESS = Type("pointer", 8, element_size=1)
VOID = Type("void", 0)
TO_BOOL = ("bool",)
"""The info of a conversion to `bool`, which its types don't tell from one to a byte."""


@dataclass(eq=False)
class Variable:
    type: Type
    is_private: bool = False
    """Declared inside the loop, so it starts afresh in each iteration."""
    is_argument: bool = False
    """A parameter that still points into what the caller passed."""
    is_restrict: bool = False
    origin: "Value | None" = None
    """The initializer of a variable that is never assigned again."""


@dataclass(eq=False, slots=True)
class Value:
    """An operation and its operands. These operations are leaves:

    const (info: the number), outer (a Variable's value before the loop), carried (a Variable's value at
    the top of an iteration), object (a Variable's address), and symbol (anything else that is invariant).
    A library function has its name as info.
    """

    op: str
    type: Type
    args: tuple["Value", ...] = ()
    info: Hashable = None


def unconverted(value: Value) -> Value:
    return unconverted(value.args[0]) if value.op == "convert" else value


def reachable(
    starts: Iterable[Value], extra: dict[Value, list[Value]] | None = None, through_loads: bool = True
) -> dict[Value, None]:
    """Every value that `starts` are computed from, themselves included, in a stable order."""
    seen = dict.fromkeys(starts)
    pending = list(seen)
    while pending:
        value = pending.pop()
        operands = value.args if through_loads or value.op != "load" else ()
        for source in (*operands, *(extra or {}).get(value, ())):
            if source not in seen:
                seen[source] = None
                pending.append(source)
    return seen


def moved(value: Value, by: Value) -> Value:
    return Value("offset" if value.type.kind == "pointer" else "+", value.type, (value, by))


def const(number: int | float, type_: Type = OFFSET) -> Value:
    return Value("const", type_, info=number)


@dataclass(eq=False)
class Access:
    address: Value
    value: Value
    """What is stored, or the `load` value itself."""
    is_store: bool
    guards: tuple[Value, ...]
    """The conditions under which it happens."""


class OuterLoop(NamedTuple):
    counter: Value
    """A symbol for the number of its iteration."""
    iteration: "Trace"
    """Of its own statements, without the loop that it holds."""
    current: dict[Variable, Value]
    """Stands for each variable that it changes, at the top of that iteration. The operands are the variable's
    first value and the counter."""


@dataclass
class Trace:
    accesses: list[Access] = field(default_factory=list)
    start: dict[Variable, Value] = field(default_factory=dict)
    """Values set by a `for` loop's first clause."""
    end: dict[Variable, Value] = field(default_factory=dict)
    """What the iteration leaves in each outer variable that it writes."""
    condition: Value = field(default_factory=lambda: const(1))
    tests_last: bool = False
    guarded: list[Value] = field(default_factory=list)
    """Operations that run only under a condition."""
    multiply_adds: list[tuple[Value, Value]] = field(default_factory=list)
    """Products and addends that share an expression, so that clang may fuse them."""
    outer: list[OuterLoop] = field(default_factory=list)
    """Outermost first. Only a nest's trace has them."""

    def __getstate__(self) -> tuple[list[Value], dict[str, object]]:
        """Operands go first, or pickle would recurse down a long chain of operations."""
        ordered: dict[Value, None] = {}
        pending = [*self.roots(), *self.start.values(), *self.guarded]
        pending += [value for pair in self.multiply_adds for value in pair]
        while pending:
            if missing := [arg for arg in pending[-1].args if arg not in ordered]:
                pending += missing
            else:
                ordered[pending.pop()] = None
        return list(ordered), vars(self)

    def __setstate__(self, state: tuple[list[Value], dict[str, object]]) -> None:
        vars(self).update(state[1])

    def roots(self) -> list[Value]:
        """The values that an iteration stores, addresses, tests or leaves in a variable."""
        used = (value for access in self.accesses for value in (access.value, access.address, *access.guards))
        return [*used, *self.end.values(), self.condition]
