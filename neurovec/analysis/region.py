"""A nest in affine form: counted loops, and array elements whose subscripts are polynomials.

Its expressions are the tree's, with three leaves: scalar (value: a name), polynomial and element.
`root` is a square root that leaves `errno` until the region ends (value: a Root), and `apart` is its
operand, which no multiply-add takes in. `normal` is a call that gives up the region unless its result is.
"""

import enum
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from neurovec.analysis.memo import by_identity
from neurovec.analysis.polynomial import Polynomial
from neurovec.frontend.tree import CType, Expr, Setting


class Element(NamedTuple):
    array: str
    index: Polynomial  # type: ignore[assignment]
    row: Polynomial | None = None
    """Which row pointer it goes through, in an array of those."""

    @property
    def names(self) -> set[str]:
        return self.index.names | (self.row.names if self.row else set())

    def substitute(self, values: Mapping[str, Polynomial]) -> "Element":
        return Element(self.array, self.index.substitute(values), self.row and self.row.substitute(values))


class Root(NamedTuple):
    may_be_negative: bool
    is_conditional: bool


class Exit(NamedTuple):
    jump: str
    """The statement that the source leaves by."""
    live: frozenset[str]
    """The scalars that are read after it."""


DECLINE = Exit("", frozenset())
"""The source's own loop is to run after all. Nothing may have been stored."""


class Form(enum.Enum):
    """How an innermost loop comes to use vectors."""

    LANES = enum.auto()
    """Its lanes and copies run side by side, if it has any."""
    BY_LLVM = enum.auto()
    EXTREMES = enum.auto()
    SEARCH = enum.auto()
    OVERLAPPING = enum.auto()
    """Its vectors cover it at once, and the last ends where it does."""


class Tiling(NamedTuple):
    """A loop runs `size` iterations at a time, under a loop over its tiles that stands further out."""

    size: int
    outside: str
    """The counter of the outermost loop that runs once for each tile."""
    repeated: frozenset[str] = frozenset()
    """The scalars that each tile sets again. Other statements before the loop run in the first tile alone,
    and those after it in the last."""
    parked: tuple[tuple[Expr, Expr], ...] = ()
    """The scalars that last from one tile to the next, each with the element that holds it meanwhile."""
    least_sizes: tuple[tuple[tuple[Polynomial, ...], int], ...] = ()
    """Products of trip counts, and the least that each must be. Below that, a copy without tiles runs."""


@dataclass(frozen=True)
class Set:
    """An assignment to a scalar or an element."""

    target: Expr
    value: Expr
    line: int = 0
    is_serial: bool = False
    """Lanes must run it one after another."""


@dataclass(frozen=True)
class Branch:
    test: Expr
    then: "Body"
    otherwise: "Body" = ()
    line: int = 0
    is_serial: bool = False
    exit: Exit | None = None
    """The region ends after its first side."""


@dataclass(frozen=True)
class Loop:
    """The counter rises by one, from `lower` to just below `upper`."""

    counter: str
    lower: Polynomial
    upper: Polynomial
    body: "Body"
    line: int = 0
    always_runs: bool = False
    """The guard has checked that it has an iteration."""
    lanes: int = 1
    """How many iterations a vector holds."""
    copies: int = 1
    """How many iterations, or vectors of them, are jammed into one."""
    transposes: bool = False
    """Whether lanes that walk rows load blocks of them."""
    fewest_trips: int = 1
    """Below this, the source's own code is as quick."""
    place: tuple[str, int, int] = ("", 0, 0)
    form: Form = Form.LANES
    tiling: Tiling | None = None

    @property
    def trips(self) -> Polynomial:
        return self.upper - self.lower

    @property
    def block(self) -> int:
        return self.lanes * self.copies

    @property
    def is_innermost(self) -> bool:
        return not has_loop(self.body)


Node = Set | Branch | Loop
Body = tuple[Node, ...]
Chain = tuple[Loop, ...]
"""An innermost loop, after those around it."""


class Array(NamedTuple):
    element: CType
    address: Expr
    """Where the nest stands. For an array of row pointers, it is that of the pointers."""
    row_step: int = 0
    """For an array of row pointers, how many pointers apart they lie."""
    readable: Polynomial | None = None
    """How many bytes from its address are known to be there."""

    @property
    def length(self) -> int | None:
        """In elements, if it is declared with one."""
        room = self.readable.constant if self.readable and not self.row_step else None
        return room and room // self.element.size


@dataclass(frozen=True, eq=False)
class Region:
    body: Body
    arrays: Mapping[str, Array]
    symbols: Mapping[str, Expr]
    """The integers that polynomials name, as they are computed where the nest stands."""
    derived: Mapping[str, tuple[Polynomial, int]]
    """Further symbols, in order: each is a polynomial of earlier ones, divided by a constant."""
    inputs: Mapping[str, Expr]
    """The scalars that come from outside."""
    outputs: frozenset[str]
    """Those of them that are read after the nest."""
    scalars: Mapping[str, CType]
    entry_tests: tuple[Expr, ...]
    """Only if these hold, in this order, does the source compute all the symbols and addresses."""
    hoisted: tuple[Expr, ...]
    """The loads in those, which no store of the nest may change."""
    assumptions: frozenset[Polynomial]
    """Each must be at least zero."""
    setting: Setting = Setting()  # noqa: RUF009
    maybe_unset: frozenset[Expr] = frozenset()
    """The symbols, addresses and inputs that may have no value, in a run that doesn't use them."""
    is_wide: bool = False
    """It is compiled for AVX2, and runs where the processor has that."""
    size_range: tuple[int, int] = (0, 0)
    """The fewest and the most iterations that it is run for, where those are not 0."""
    has_ordered_sums: bool = False
    """It is compiled for AArch64, where LLVM may vectorize a sum of products, and then doesn't fuse them."""

    @property
    def is_lone(self) -> bool:
        """Whether no loop of it holds another."""
        return all(loop.is_innermost for loop in loops(self.body))

    @property
    def root(self) -> Loop:
        return next(loops(self.body))

    def loop(self, counter: str) -> Loop | None:
        return next((loop for loop in loops(self.body) if loop.counter == counter), None)

    def around(self, counter: str) -> tuple[Loop, ...]:
        """The loops that hold this one, outermost first."""
        return next(
            outer for node, outer in nodes(self.body) if isinstance(node, Loop) and node.counter == counter
        )

    def replacing(self, counter: str, *new: Node) -> "Region":
        def swap(node: Node) -> Sequence[Node]:
            return new if isinstance(node, Loop) and node.counter == counter else (node,)

        return replace(self, body=rebuild(self.body, swap))

    def fresh(self, stem: str) -> str:
        taken = {*self.arrays, *self.symbols, *self.derived, *self.scalars}
        return fresh_name(stem, taken | {loop.counter for loop in loops(self.body)})


class Access(NamedTuple):
    place: Expr
    """A scalar or an element."""
    is_write: bool
    loops: tuple[Loop, ...]
    position: tuple[int, ...]
    """The number of its statement in the region's body, then in each loop's."""
    is_conditional: bool
    """Under a condition, inside the innermost of its loops or outside."""

    @property
    def element(self) -> Element:
        assert isinstance(self.place.value, Element)
        return self.place.value


def is_same_region(one: Region | None, other: Region | None) -> bool:
    return one is other or (one is not None and other is not None and vars(one) == vars(other))


def fresh_name(stem: str, taken: set[str]) -> str:
    return next(
        name
        for number in range(1, len(taken) + 2)
        if (name := f"{stem}{number if number > 1 else ''}") not in taken
    )


def scalar(name: str, type_: CType) -> Expr:
    return Expr("scalar", type_, value=name)


def storage(place: Expr) -> object:
    """The name of a scalar, or of an element's array."""
    return place.value.array if isinstance(place.value, Element) else place.value


def nodes(body: Body, outer: tuple[Loop, ...] = ()) -> Iterator[tuple[Node, tuple[Loop, ...]]]:
    for node in body:
        yield node, outer
        if isinstance(node, Loop):
            yield from nodes(node.body, (*outer, node))
        elif isinstance(node, Branch):
            yield from nodes(node.then + node.otherwise, outer)


def loops(body: Body) -> Iterator[Loop]:
    for node in body:
        if isinstance(node, Loop):
            yield node
            yield from loops(node.body)
        elif isinstance(node, Branch):
            yield from loops(node.then + node.otherwise)


def stores(body: Body) -> list["Access"]:
    return [access for access in accesses(body) if access.is_write and access.place.op == "element"]


def exits(body: Body) -> list[Exit]:
    return [node.exit for node, _ in nodes(body) if isinstance(node, Branch) and node.exit and node.exit.jump]


def has_loop(body: Body) -> bool:
    return next(loops(body), None) is not None


def expressions(body: Body) -> Iterator[Expr]:
    """Every node of every expression, targets included."""
    for node, _ in nodes(body):
        for root in (
            (node.target, node.value)
            if isinstance(node, Set)
            else (node.test,)
            if isinstance(node, Branch)
            else ()
        ):
            yield from root.walk()


def assigned_scalars(body: Body) -> list[str]:
    targets = (node.target for node, _ in nodes(body) if isinstance(node, Set))
    return list(dict.fromkeys(str(target.value) for target in targets if target.op == "scalar"))


def accesses(body: Body, outer: tuple[Loop, ...] = ()) -> list[Access]:
    """A statement with no loop in it has one position, however many branches it has."""
    return _accesses(body, outer) if outer else list(_own_accesses(body))


@by_identity
def _own_accesses(body: Body) -> list[Access]:
    return _accesses(body, ())


@by_identity
def places_read(value: Expr) -> tuple[tuple[Expr, bool], ...]:
    """Its scalars and elements, each with whether it stands in a side of a choice."""
    found = [(value, False)] if value.op in ("scalar", "element") else []
    for number, operand in enumerate(value.args):
        is_side = value.op == "select" and number > 0
        found += [(place, is_side or is_under) for place, is_under in places_read(operand)]
    return tuple(found)


def _accesses(body: Body, outer: tuple[Loop, ...]) -> list[Access]:
    found: list[Access] = []

    def read(value: Expr, around: tuple[Loop, ...], position: tuple[int, ...], is_conditional: bool) -> None:
        for place, is_chosen in places_read(value):
            found.append(Access(place, False, around, position, is_conditional or is_chosen))

    def visit(block: Body, around: tuple[Loop, ...], prefix: tuple[int, ...], is_conditional: bool) -> None:
        count = 0

        def statement(node: Node, is_conditional: bool, is_whole: bool) -> None:
            nonlocal count
            count += is_whole
            position = (*prefix, count)
            if isinstance(node, Set):
                read(node.value, around, position, is_conditional)
                found.append(Access(node.target, True, around, position, is_conditional))
            elif isinstance(node, Loop):
                visit(node.body, (*around, node), position, is_conditional)
            else:
                read(node.test, around, position, is_conditional)
                for part in node.then + node.otherwise:
                    statement(part, True, is_whole and has_loop((node,)))

        for node in block:
            statement(node, is_conditional, True)

    visit(body, outer, (0,) * len(outer), False)
    return found


def chains(body: Body) -> Iterator[Chain]:
    return ((*around, x) for x, around in nodes(body) if isinstance(x, Loop) and x.is_innermost)


def rebuild(body: Body, change: Callable[[Node], Sequence[Node]]) -> Body:
    """Change each statement, inner ones first. What stays the same keeps its identity."""
    result: list[Node] = []
    for node in body:
        if isinstance(node, Loop):
            inner = rebuild(node.body, change)
            node = node if inner is node.body else replace(node, body=inner)
        elif isinstance(node, Branch):
            node = replace(node, then=rebuild(node.then, change), otherwise=rebuild(node.otherwise, change))
        result += change(node)
    is_same = len(result) == len(body) and all(map(operator.is_, result, body))
    return body if is_same else tuple(result)


def map_leaves(body: Body, change: Callable[[Expr], Expr]) -> Body:
    def expression(value: Expr) -> Expr:
        if not value.args:
            return change(value)
        args = tuple(map(expression, value.args))
        return (
            value
            if all(map(operator.is_, args, value.args))
            else Expr(value.op, value.type, args, value.value)
        )

    def statement(node: Node) -> Sequence[Node]:
        if isinstance(node, Set):
            return (replace(node, target=change(node.target), value=expression(node.value)),)
        return (replace(node, test=expression(node.test)) if isinstance(node, Branch) else node,)

    return rebuild(body, statement)


def map_values(body: Body, change: Callable[[Expr, bool], Expr], is_conditional: bool = False) -> Body:
    """Change each node of each value and test, operands first. `change` is told if one is conditional."""

    def expression(value: Expr, is_under: bool) -> Expr:
        args = (expression(x, is_under or (value.op == "select" and n > 0)) for n, x in enumerate(value.args))
        return change(replace(value, args=tuple(args)), is_under)

    def statement(node: Node) -> Node:
        if isinstance(node, Set):
            return replace(node, value=expression(node.value, is_conditional))
        if isinstance(node, Loop):
            return replace(node, body=map_values(node.body, change, is_conditional))
        then, otherwise = (map_values(side, change, True) for side in (node.then, node.otherwise))
        return replace(node, test=expression(node.test, is_conditional), then=then, otherwise=otherwise)

    return tuple(map(statement, body))


def substitute(body: Body, values: Mapping[str, Polynomial]) -> Body:
    """Put polynomials in place of counters."""

    def leaf(value: Expr) -> Expr:
        if isinstance(value.value, Element | Polynomial):
            new = value.value.substitute(values)
            return value if new == value.value else replace(value, value=new)
        return value

    def bounds(node: Node) -> Sequence[Node]:
        if isinstance(node, Loop):
            return (replace(node, lower=node.lower.substitute(values), upper=node.upper.substitute(values)),)
        return (node,)

    return rebuild(map_leaves(body, leaf), bounds)


def counters_in(value: Expr) -> set[str]:
    """The counters and symbols that its subscripts and polynomials name."""
    return {
        name
        for node in value.walk()
        if isinstance(node.value, Element | Polynomial)
        for name in node.value.names
    }
