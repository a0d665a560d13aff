"""Run a nest's integers and pointers symbolically, as polynomials in its counters and its invariants.

A polynomial stands for a C value modulo the size of its type. Wherever the value is widened or compared,
the two must be equal, and that becomes an assumption for the guard. So nothing rests on a type not wrapping.

All loads from one fixed address share a symbol, though a store may lie between them. The symbol can cancel,
as in `s->size - old_size`, so each value also notes the loads that it takes for unchanged.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis.invariants import Invariants
from neurovec.analysis.polynomial import Polynomial
from neurovec.frontend.tree import (
    COMPARISONS,
    LONG,
    OPPOSITES,
    STABLE,
    CType,
    Expr,
    If,
    Tree,
    Variable,
    statements,
)

_MAX_DEGREE = 6
_MAX_TERMS = 40
_MAX_FACTOR = 1 << 40
_FAR = 1 << 55
ENTRY = "@"
"""Starts the name of a variable's value at the top of an iteration."""
_UNCHANGED = "="
"""Before a symbol's name, it makes a need that is met if no store changes what the symbol loads."""


class Value(NamedTuple):
    form: Polynomial
    needs: frozenset[Polynomial] = frozenset()
    """It holds only where each of these is at least zero."""


class State(NamedTuple):
    forms: dict[Variable, Value | None]
    invariants: dict[Variable, Expr | None]
    """The same values in terms of what holds where the nest stands. None is unknown."""


class Symbolic:
    def __init__(self, tree: Tree, invariants: Invariants) -> None:
        self._tree, self._invariants = tree, invariants
        self.state = State({}, {})
        self.counters: set[str] = set()
        self.rows: dict[str, tuple[str, Polynomial, int]] = {}
        """For each row pointer that varies: its array, its offset there, and the bytes to the next one."""
        self.may_leave = any(isinstance(x, If) and x.jump for x in statements(tree.body))
        self.storage: dict[str, Polynomial] = {}
        """The bytes that a container's pointer leads to."""

    def needs_for(self, test: Expr, result: bool) -> frozenset[Polynomial] | None:
        """If all of these are at least zero, the test gives that result. It is 1 or 0."""
        if any(part.op == "call" for part in test.walk()):  # It may set errno.
            return None
        if test.op == "const":
            return frozenset() if bool(test.value) == result else None
        if test.op == "select":  # `&&` and `||`: both sides give the result, or one does and is chosen.
            first, (then, otherwise) = test.args[0], (self.needs_for(x, result) for x in test.args[1:])
            ways = [(then, otherwise)]
            ways += [(self.needs_for(first, True), then), (self.needs_for(first, False), otherwise)]
            return next((one | other for one, other in ways if one is not None and other is not None), None)
        if test.op not in COMPARISONS or test.args[0].type.kind != "int":
            return None
        if (sides := self.compared(test)) is None:
            return None
        left, right = sides
        gap = right.form - left.form
        gaps = {"<": [gap - 1], "<=": [gap], ">": [-gap - 1], ">=": [-gap], "==": [gap, -gap]}
        own = gaps.get(test.op if result else OPPOSITES[test.op])
        return None if own is None else left.needs.union(right.needs, own)

    def compared(self, test: Expr) -> tuple[Value, Value] | None:
        """Its two sides. The guard limits the symbols of a need, so one that cancels gets a need of its own:
        under -fwrapv, `base + i < base` tests for overflow."""
        left, right = map(self.exact, test.args)
        if left is None or right is None:
            return None
        type_ = test.args[0].type
        cancelled = left.form.names - (left.form - right.form).names - self.counters
        needs = (Polynomial.of(x) + _FAR for x in cancelled if type_.signed and type_.size == LONG.size)
        return Value(left.form, left.needs.union(needs)), right

    def set(self, variable: Variable, form: Value | None, invariant: Expr | None = None) -> None:
        if variable.type.kind == "float" and invariant and any(x.op == "*" for x in invariant.walk()):
            invariant = None  # In the variable's place, clang might fuse the product with a sum.
        self.state.forms[variable], self.state.invariants[variable] = form, invariant

    def invariant(self, value: Expr) -> Expr | None:
        if isinstance(variable := value.value, Variable) and value.op == "variable":
            return self.state.invariants.get(variable, value if variable in self._tree.outside else None)
        operands = list(map(self.invariant, value.args))
        known = tuple(operand for operand in operands if operand)
        if len(known) < len(operands) or value.op == "call":
            return None
        return Expr(value.op, value.type, known, value.value) if known else value

    def form(self, value: Expr) -> Value | None:
        op, type_ = value.op, value.type
        if type_.kind not in ("int", "pointer"):
            return None
        if op == "const":
            return Value(wrapped(Polynomial.of(value.value), type_)) if type_.kind == "int" else None  # type: ignore[arg-type]
        if (
            isinstance(variable := value.value, Variable)
            and op == "variable"
            and variable in self.state.forms
        ):
            return self.state.forms[variable]
        # A member of a fixed object is an array of its own.
        if not (op == "member" and self.invariant(value)) and (found := self._arithmetic(value)):
            form = found.form
            is_small = form.degree <= _MAX_DEGREE and all(
                abs(factor) < _MAX_FACTOR for _, factor in form.terms
            )
            if is_small and len(form.terms) <= _MAX_TERMS:
                return found
        if invariant := self.invariant(value):
            name, loads = self._invariants.symbol(invariant), (x for x in invariant.walk() if x.op == "load")
            needs = [Polynomial.of(_UNCHANGED + name)] * any(load.value != STABLE for load in loads)
            return Value(Polynomial.of(name), frozenset(needs))
        return self._row(value) if op == "load" and type_.kind == "pointer" else None

    def _arithmetic(self, value: Expr) -> Value | None:
        op, args = value.op, value.args
        if op == "cast":
            inner = args[0]
            if inner.op in ("+", "-") and value.type.size < inner.type.size:
                # Only the low bits are kept, so a narrow operand, as in `i++` on a short, need not be exact.
                narrow = (
                    x.args[0] if x.op == "cast" and x.args[0].type == value.type else x for x in inner.args
                )
                return self._arithmetic(replace(inner, args=tuple(narrow)))
            widens = value.type.size > args[0].type.size
            return self.exact(args[0]) if widens else self.form(args[0])
        if op == "storage":
            start, size = self.form(args[0]), self.form(args[1]) if self.may_leave else None
            if (
                start
                and size
                and all(map(unchanged_symbol, size.needs))
                and (base := self.base(start.form))
                and not start.form - base
            ):
                self.storage[base] = size.form
            return start
        if op == "distance":
            end, start = map(self.form, args)
            if not end or not start:
                return None
            count = self._invariants.without_pointers(end.form - start.form, int(str(value.value)))
            return None if count is None or self.has_pointer(count) else Value(count, end.needs | start.needs)
        if op not in ("+", "-", "*", "<<", "negate", "offset", "member"):
            return None
        operands = [form for form in map(self.form, args) if form]
        if len(operands) < len(args):
            return None
        left, right = operands[0].form, operands[-1].form
        result: Polynomial | None = None
        if op == "member":
            result = left + value.value.offset  # type: ignore[attr-defined]
        elif op == "negate":
            result = -left
        elif op == "*":
            result = self.product(left, right)
        elif op != "<<":
            result = left - right if op == "-" else left + right
        elif right.constant is not None and 0 <= right.constant < 31:
            result = left * (1 << right.constant)
        return None if result is None else Value(result, operands[0].needs | operands[-1].needs)

    def product(self, left: Polynomial, right: Polynomial) -> Polynomial | None:
        """A sum that multiplies a counter, as in `i * (n + 1)`, is one stride, so it gets one name."""
        varies = [
            any(x in self.counters or x.startswith(ENTRY) for x in side.names) for side in (left, right)
        ]
        if all(varies):
            return None
        if not varies[0]:
            left, right = right, left
        if any(varies) and len(right.terms) > 1:
            right = self._invariants.quotient(right, 1)
        return left * right

    def exact(self, value: Expr) -> Value | None:
        """The value itself, not just a number that is congruent to it."""
        if (found := self.form(value)) is None or value.type.kind == "pointer":
            return found
        form, (least, greatest) = found.form, value.type.limits
        if form.constant is not None:
            return Value(Polynomial.of((form.constant - least) % (greatest - least + 1) + least), found.needs)
        needs = [form - least] * (value.type.size < LONG.size or not value.type.signed)
        needs += [-form + greatest] * (value.type.size < LONG.size)
        return Value(form, found.needs | {need for need in needs if not self._invariants.proves(need)})

    def _row(self, pointer: Expr) -> Value | None:
        address = self.form(pointer.args[0])
        if address is None or (base := self.base(address.form)) is None or base in self.rows:
            return None
        offset = address.form - base
        # Between the pointers that are members of structs lie other things, which the guard must step over.
        step = math.gcd(*(factor for monomial, factor in offset.terms if monomial)) or LONG.size
        self.rows[name := f"{base}[{offset}]"] = (
            base,
            offset,
            step if pointer.args[0].op == "member" else LONG.size,
        )
        return Value(Polynomial.of(name), address.needs)

    def has_pointer(self, form: Polynomial) -> bool:
        return any(name in self.rows or self._invariants.is_pointer(name) for name in form.names)

    def base(self, address: Polynomial) -> str | None:
        bases = [name for name in address.names if self.has_pointer(Polynomial.of(name))]
        return bases[0] if len(bases) == 1 and address.coefficient(bases[0]).constant == 1 else None


def unchanged_symbol(need: Polynomial) -> str | None:
    """The one whose loads no store may change, if that is what the need asks."""
    return next((x.removeprefix(_UNCHANGED) for x in need.names if x.startswith(_UNCHANGED)), None)


def wrapped(form: Polynomial, type_: CType) -> Polynomial:
    """With the constant that is nearest to zero: adding 255 to a byte steps back by one."""
    half = 1 << 8 * type_.size - 1
    return form - form.offset + ((form.offset + half) % (2 * half) - half)
