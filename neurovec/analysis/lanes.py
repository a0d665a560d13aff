"""What differs between the lanes of a loop, and which of its statements vectors can do."""

from collections.abc import Iterator, Mapping

from neurovec.analysis.region import (
    Body,
    Branch,
    Element,
    Loop,
    Node,
    Set,
    accesses,
    assigned_scalars,
    counters_in,
    expressions,
    has_loop,
    loops,
    storage,
)
from neurovec.frontend.tree import Expr


class Variation:
    """The scalars that depend on one loop's counter, among those that each iteration has for itself."""

    def __init__(self, loop: Loop, owners: Mapping[str, tuple[str, ...]]) -> None:
        self.loop, self.counter = loop, loop.counter
        self.scalars: set[str] = set()
        self._private = {name for name, counters in owners.items() if loop.counter in counters}
        self.tail = _tail(loop)
        """The position of a loop that grows with the counter. Each lane finishes it, and the rest, alone."""
        while (found := set(self._varying(loop.body)) & self._private) - self.scalars:
            self.scalars |= found

    def varies(self, value: Expr) -> bool:
        return self.counter in counters_in(value) or any(
            node.op == "scalar" and node.value in self.scalars for node in value.walk()
        )

    def moves(self, loop: Loop) -> bool:
        """Whether an inner loop has other bounds in each lane."""
        return self.counter in loop.lower.names | loop.upper.names

    def stride(self, element: Element) -> int | None:
        """In elements, from one lane to the next."""
        is_in_one_row = element.row is None or self.counter not in element.row.names
        return element.index.coefficient(self.counter).constant if is_in_one_row else None

    def is_vector(self, node: Set | Branch, siblings: Body) -> bool:
        """Whether it can run in all lanes at once, with no load, store or trap that a lane wouldn't have."""
        unconditional = (x for x in siblings if not has_loop((x,)))
        touched = {access.place for access in accesses(tuple(unconditional)) if not access.is_conditional}
        return not node.is_serial and self._can_run(node, touched, is_masked=False)

    def can_compute(self, value: Expr) -> bool:
        """Whether all lanes can at once, if each iteration does."""
        first = Set(value, value)
        touched = {x.place for x in accesses((first,))[:-1] if not x.is_conditional}
        return self._can_compute(value, touched, is_masked=False)

    def can_speculate(self, value: Expr) -> bool:
        """Whether lanes may compute it for iterations that the source never reaches, if they may load."""
        return self._can_compute(value, {x for x in value.walk() if x.op == "element"}, is_masked=True)

    def transposed(self, inner: Loop) -> list[Expr]:
        found = self.walks_rows(inner)
        return found if found and all(self.is_vector(node, inner.body) for node in inner.body) else []  # type: ignore[arg-type]

    def walks_rows(self, inner: Loop) -> list[Expr]:
        """The elements that an innermost loop reads along a row, where each lane has another row."""
        found = accesses(inner.body)
        written = {x.element.array for x in found if x.is_write and x.place.op == "element"}
        reads = [
            access.place
            for access in found
            if access.place.op == "element"
            and not access.is_conditional
            and access.element.array not in written
            if self.stride(element := access.element) not in (0, 1, -1)
            if element.index.coefficient(inner.counter).constant == 1
            if element.row is None or inner.counter not in element.row.names
        ]
        alike = [place for place in dict.fromkeys(reads) if place.type.size == reads[0].type.size]
        return alike if inner.is_innermost else []

    def _varying(self, body: Body) -> Iterator[str]:
        if body is self.loop.body and self.tail is not None:
            yield from assigned_scalars(body[self.tail :])
        for node in body:
            if isinstance(node, Loop):
                yield from assigned_scalars(node.body) if self.moves(node) else self._varying(node.body)
            elif node.is_serial or self.varies(node.value if isinstance(node, Set) else node.test):
                yield from assigned_scalars((node,))
            elif isinstance(node, Branch) and has_loop((node,)):
                yield from self._varying(node.then + node.otherwise)
            elif isinstance(node, Branch):  # It may run once for each lane, whatever its test.
                yield from assigned_scalars((node,))

    def _can_run(self, node: Node, touched: set[Expr], is_masked: bool) -> bool:
        if isinstance(node, Set):
            is_kept = not is_masked or node.target.value in self.scalars
            return is_kept and self._can_compute(node.value, touched, is_masked)
        assert isinstance(node, Branch)
        inner = is_masked or self.varies(node.test)
        return self._can_compute(node.test, touched, is_masked) and all(
            self._can_run(part, touched, inner) for part in node.then + node.otherwise
        )

    def _can_compute(self, value: Expr, touched: set[Expr], is_masked: bool) -> bool:
        if is_masked and (may_fail(value) or (value.op == "element" and value not in touched)):
            return False
        if is_masked and _may_be_poison(value):
            return False
        if value.op == "select" and self.varies(value.args[0]):
            test, *sides = value.args
            return self._can_compute(test, touched, is_masked) and all(
                self._can_compute(x, touched, True) for x in sides
            )
        if value.op == "select" and any(
            x.op in ("call", "root") or is_lane_wise(x) for side in value.args[1:] for x in side.walk()
        ):
            return not self.varies(value)  # Its operands would be computed before the choice.
        if value.op == "select" and any(
            x.op == "select" and self.varies(x.args[0]) for side in value.args[1:] for x in side.walk()
        ):
            test, *sides = value.args  # So would their masks.
            return self._can_compute(test, touched, is_masked) and all(
                self._can_compute(x, touched, True) for x in sides
            )
        return all(self._can_compute(operand, touched, is_masked) for operand in value.args)


def may_fail(value: Expr) -> bool:
    """Whether the operation itself can trap or set errno."""
    if value.op in ("/", "%"):
        return value.args[1].op != "const" or value.args[1].value in (0, -1)
    return value.op == "root" or is_lane_wise(value)


def _may_be_poison(value: Expr) -> bool:
    """LLVM folds a conversion or a shift that doesn't fit to poison, which a mask doesn't keep out."""
    if value.op in ("<<", ">>"):
        return value.args[1].value not in range(8 * value.type.size)
    return value.op == "cast" and value.args[0].type.kind == "float" and value.type.kind == "int"


def is_invariant(value: Expr, loop: Loop) -> bool:
    """Whether it is the same in all iterations, given that arrays don't overlap."""
    written = {storage(x.place) for x in accesses(loop.body) if x.is_write}
    counters = {inner.counter for inner in loops((loop,))}
    places = (storage(x) for x in value.walk() if x.op in ("scalar", "element"))
    return counters.isdisjoint(counters_in(value)) and written.isdisjoint(places)


def is_absolute(value: Expr) -> bool:
    return value.op == "call" and value.value in ("fabs", "fabsf", "abs", "labs", "llabs")


def is_lane_wise(value: Expr) -> bool:
    """Whether vectors lack the operation, or would give other bits where C leaves the result open."""
    if value.op in ("/", "%", "<<", ">>"):
        return value.type.kind == "int" and value.args[1].op != "const"
    return (value.op == "call" and not is_absolute(value)) or depends_on_width(value)


def depends_on_width(value: Expr) -> bool:
    """A conversion that doesn't fit wraps or saturates, and fmin and fmax may pick either zero."""
    if value.op == "cast" and value.args[0].type.kind == "float" and value.type.kind == "int":
        return value.type.size < 4 or not value.type.signed
    is_extreme = value.op == "call" and str(value.value).startswith(("fmin", "fmax"))
    return is_extreme and not any(x.op == "const" and float.fromhex(str(x.value)) for x in value.args)


def _tail(loop: Loop) -> int | None:
    for position, node in enumerate(loop.body):
        if isinstance(node, Loop) and loop.counter in node.lower.names | node.upper.names:
            grows = (
                node.upper.coefficient(loop.counter).constant or 0
            ) > 0 and loop.counter not in node.lower.names
            return position if grows and not has_loop(loop.body[position + 1 :]) else None
    return None


def element_size(loop: Loop) -> int:
    """In bytes, of the widest value that the deepest loops assign."""
    deepest = max(len(access.loops) for access in accesses(loop.body))
    written = (x.place for x in accesses(loop.body) if x.is_write and len(x.loops) == deepest)
    computed = (x for x in expressions(loop.body) if x.type.kind == "float" and x.type.size > 8)
    return max((value.type.size for value in (*written, *computed)), default=4)
