"""A loop nest as a small typed tree, with macros expanded, calls inlined and side effects made statements.

Each arithmetic expression keeps its shape from the source, since clang fuses a multiply-add by that.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple


class CType(NamedTuple):
    kind: Literal["int", "float", "pointer", "array", "record", "void"]
    size: int
    """In bytes; 0 for an array of variable length."""
    name: str = ""
    """The spelling of an arithmetic type. ITERATOR marks a pointer that is wrapped in a class."""
    signed: bool = False
    element: "CType | None" = None
    """What a pointer points to, or an array holds."""

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        half = 1 << 8 * self.size - 1
        return (-half, half - 1) if self.signed else (0, 2 * half - 1)


INT = CType("int", 4, "int", signed=True)
LONG = CType("int", 8, "long", signed=True)
SIZE = CType("int", 8, "unsigned long")
VOID = CType("void", 0)
ITERATOR = "iterator"
STABLE = "stable"
"""The value of a load that no store of a number may change, such as that of a vector's own pointer."""
ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^")
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
OPPOSITES = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
"""For integers and pointers."""


def pointer_to(element: CType) -> CType:
    return CType("pointer", 8, element=element)


class Variable(NamedTuple):
    name: str
    """As it is spelled where the nest stands."""
    type: CType
    number: int
    """Tells variables of one name apart."""
    is_enum: bool = False
    """Its name must be cast to its type, since C++ may not convert it, or may have operators for it."""


THIS = Variable("this", pointer_to(VOID), -1)
"""That of C++. In C, a variable of this name may be null."""


class Field(NamedTuple):
    name: str
    offset: int
    may_be_cut_short: bool = False
    """An array that ends its struct may have been given less room than its type says."""
    is_hidden: bool = False
    """It is a library's, and no name to call a value by."""


@dataclass(frozen=True, slots=True)
class Expr:
    """An expression without side effects, but for `errno`. `op` is one of C's operators, or:

    const (value: the number), variable (a Variable in a register), address (of a Variable in memory),
    member (the address of a Field), offset (a pointer plus bytes), load, cast, negate, select,
    call (value: the name of a maths function), length (of the array type that its operand points to),
    distance (from its second pointer to its first; value: the size of an element), and storage (its first
    operand, a pointer to as many readable bytes as its second).
    """

    op: str
    type: CType
    args: tuple["Expr", ...] = ()
    value: Hashable = None

    def walk(self) -> Iterator["Expr"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.args[::-1]


def const(number: int | float, type_: CType = LONG) -> Expr:
    """A float is kept in hexadecimal, where 0 and -0 are two values."""
    return Expr("const", type_, value=float(number).hex() if type_.kind == "float" else int(number))


def read(variable: Variable) -> Expr:
    return Expr("variable", variable.type, value=variable)


def cast(value: Expr, type_: CType) -> Expr:
    if value.type == type_:
        return value
    if value.op == "const" and isinstance(value.value, int) and type_.kind == "int":
        least, greatest = type_.limits
        return const((value.value - least) % (greatest - least + 1) + least, type_)
    return Expr("cast", type_, (value,))


def is_product(value: Expr) -> bool:
    """Whether clang would fuse it with a sum around it."""
    return (
        is_product(value.args[0]) if value.op == "negate" else value.op == "*" and value.type.kind == "float"
    )


@dataclass(frozen=True)
class Assign:
    target: Expr
    value: Expr
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class If:
    test: Expr
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...] = ()
    line: int = field(default=0, compare=False)
    jump: str = ""
    """The `break`, `return` or `goto` with which its first side leaves the nest."""


@dataclass(frozen=True)
class While:
    """Any loop. The step of a `for` ends its body, and the first clause stands before it."""

    test: Expr
    body: tuple["Statement", ...]
    line: int = field(default=0, compare=False)
    place: tuple[str, int, int] = field(default=("", 0, 0), compare=False)
    """The file, line and column of its keyword. `line` is that of the call, in an inlined function."""
    is_entered: bool = False
    """Its first iteration runs without the test, as in a `do` loop."""


@dataclass(frozen=True)
class Assume:
    """The tree stands for the source only while the test gives this result, as an assertion's does."""

    test: Expr
    result: bool
    line: int = field(default=0, compare=False)


Statement = Assign | If | While | Assume


class Setting(NamedTuple):
    """What the place of a nest asks of the code that stands in for it."""

    is_constexpr: bool = False
    """The compiler may evaluate it."""
    threads: str = ""
    """If OpenMP shares out its outermost loop, the kind of schedule."""
    captures: tuple[str, ...] = ()
    """What its lambda captures by default and first mentions in it. That order lays out the closure."""


class Declaration(NamedTuple):
    """What is known of a variable from outside the nest. Timing declares another like it."""

    is_global: bool
    is_parameter: bool
    is_reference: bool
    escapes: bool
    is_constant: bool = False
    """It keeps the number that it is initialized with."""

    @property
    def has_value(self) -> bool:
        """Any other may be unset, or a copy of something that is."""
        return self.is_global or self.is_parameter or self.is_constant


RESULT = "neurovec_result"
"""Names what a `return` in the nest gives."""


@dataclass(frozen=True)
class Tree:
    body: tuple[Statement, ...]
    """It ends with the nest's outermost loop."""
    outside: frozenset[Variable]
    """The variables that are declared outside the nest."""
    live_out: frozenset[Variable]
    """Those that the nest assigns, and that may be read after it."""
    maybe_unset: frozenset[Variable]
    """Those that may have no value yet where the nest stands."""
    inlined: tuple[str, ...] = ()
    """The functions whose code it holds."""
    setting: Setting = Setting()  # noqa: RUF009
    declarations: Mapping[Variable, Declaration] = field(default_factory=dict, compare=False)


def statements(body: tuple[Statement, ...] | list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, If):
            yield from statements(statement.then + statement.otherwise)
        elif isinstance(statement, While):
            yield from statements(statement.body)


def assigned(body: tuple[Statement, ...] | list[Statement]) -> list[Variable]:
    targets = (statement.target.value for statement in statements(body) if isinstance(statement, Assign))
    return list(dict.fromkeys(target for target in targets if isinstance(target, Variable)))


def replaced(value: Expr, old: Expr, new: Expr) -> Expr:
    return new if value == old else replace(value, args=tuple(replaced(x, old, new) for x in value.args))


def unconditional(body: tuple[Statement, ...]) -> Iterator[Expr]:
    """The nodes that stand under no `if`, and in no side of a choice. Targets are included."""

    def nodes(value: Expr) -> Iterator[Expr]:
        yield value
        for operand in value.args[: 1 if value.op == "select" else None]:
            yield from nodes(operand)

    for statement in body:
        for root in (
            (statement.target, statement.value) if isinstance(statement, Assign) else (statement.test,)
        ):
            yield from nodes(root)
        if isinstance(statement, While):
            yield from unconditional(statement.body)


def always_assigned(body: tuple[Statement, ...]) -> Iterator[Hashable]:
    """The variables that are assigned under no `if`."""
    for statement in body:
        if isinstance(statement, Assign):
            yield statement.target.value
        elif isinstance(statement, While):
            yield from always_assigned(statement.body)


def values_in(body: tuple[Statement, ...]) -> Iterator[Expr]:
    """Every node of every expression, targets included."""
    for statement in statements(body):
        for root in (
            (statement.target, statement.value) if isinstance(statement, Assign) else (statement.test,)
        ):
            yield from root.walk()
