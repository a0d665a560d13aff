"""The values that a nest doesn't change, which are computed once, before it, and given names."""

import math
from collections.abc import Callable, Iterable, Iterator

from neurovec.analysis.polynomial import Polynomial
from neurovec.frontend.tree import LONG, STABLE, THIS, Expr, Field, Tree, Variable
from neurovec.refusal import Reason, RefusedError


class Invariants:
    def __init__(self, tree: Tree, fresh: Callable[[str], str]) -> None:
        self._tree, self._fresh = tree, fresh
        self._names: dict[Expr, str] = {}
        self._values: dict[str, Expr] = {}
        self._derived: dict[str, tuple[Polynomial, int]] = {}
        self._certain: set[Expr] = set()

    def symbol(self, value: Expr) -> str:
        if value not in self._names:
            named = (node.value for node in value.walk() if isinstance(node.value, Variable | Field))
            stem = next((x.name for x in named if not (isinstance(x, Field) and x.is_hidden)), "value")
            self._names[value] = name = self._fresh(stem + "_at" * (value.type.kind == "pointer"))
            self._values[name] = value
        return self._names[value]

    def quotient(self, dividend: Polynomial, divisor: int) -> Polynomial:
        """Rounded toward zero."""
        if dividend.constant is not None:
            return Polynomial.of(math.trunc(dividend.constant / divisor))
        name = next((name for name, known in self._derived.items() if known == (dividend, divisor)), None)
        self._derived[name := name or self._fresh("stride" if divisor == 1 else "steps")] = dividend, divisor
        return Polynomial.of(name)

    def is_pointer(self, name: str) -> bool:
        return name in self._values and self._values[name].type.kind == "pointer"

    def pointer(self, name: str) -> Expr:
        return self._values[name]

    def without_pointers(self, form: Polynomial, size: int = 1) -> Polynomial | None:
        """In units of so many bytes. The difference of two pointers is a number."""
        names = {form.coefficient(name).constant: name for name in form.names if self.is_pointer(name)}
        if names.keys() != {1, -1}:
            return form.divided_by(size)
        rest = (form - names[1] + names[-1]).divided_by(size)
        distance = Expr("distance", LONG, (self._values[names[1]], self._values[names[-1]]), size)
        return None if rest is None else rest + self.symbol(distance)

    def distances_to(self, name: str) -> Iterator[tuple[str, Polynomial]]:
        """The pointers that a loop's test compares with this one, and how many bytes after it each is."""
        for value, symbol in list(self._names.items()):
            if value.op == "distance" and value.value == 1 and value.args[1] == self._values[name]:
                yield self.symbol(value.args[0]), Polynomial.of(symbol)

    def readable(self, name: str, is_used: bool) -> int | None:
        """The size of the object whose address this is, if it is sure to be there.

        That the source computes a member's address shows nothing, unless the address also `is_used`.
        """
        address = self._values[name]
        size = address.type.element.size if address.type.element else 0
        if isinstance(field := address.value, Field):
            is_reached = is_used and address in self._certain
            is_there = is_named(address) or is_reached or self._is_in_a_live_object(address)
            return size or None if is_there and not field.may_be_cut_short else None
        return size or None if address.op == "address" else None

    def needs_loads(self, form: Polynomial) -> bool:
        """Whether it takes more than the nest's variables to compute."""
        return any(
            self.needs_loads(self._derived[name][0]) if name in self._derived else self._values[name].args
            for name in form.names
            if name in self._values or name in self._derived
        )

    def proves(self, need: Polynomial) -> bool:
        """Whether the symbols' types alone keep it from being negative."""
        total = need.offset
        for monomial, factor in (need - need.offset).terms:
            if monomial[1:] or monomial[0] not in self._values or self._values[monomial[0]].type.size > 4:
                return False
            total += min(factor * limit for limit in self._values[monomial[0]].type.limits)
        return total >= 0

    def integers(self, names: set[str]) -> tuple[dict[str, Expr], dict[str, tuple[Polynomial, int]]]:
        """The symbols with these names, and those that they are derived from."""
        for name, (dividend, _) in reversed(self._derived.items()):
            names = names | dividend.names if name in names else names
        symbols = {name: value for name, value in self._values.items() if name in names}
        derived = {name: value for name, value in self._derived.items() if name in names}
        if names - symbols.keys() - derived.keys() or any(map(self.is_pointer, symbols)):
            raise RefusedError(Reason.POINTER_AS_DATA())
        return symbols, derived

    def note_certain(self, value: Expr) -> None:
        self._certain.add(value)
        for operand in value.args[: 1 if value.op == "select" else None]:
            self.note_certain(operand)

    def hoisted(self, values: Iterable[Expr], symbols: set[str]) -> tuple[tuple[Expr, ...], bool]:
        """The loads in both that a store could change, and whether computing them could fail."""
        parts: list[Expr] = []
        for value in (*values, *(self._values[name] for name in sorted(symbols))):
            self.check_available(value)
            parts += value.walk()
        loads = tuple(dict.fromkeys(part for part in parts if part.op == "load"))
        for load in loads:  # The guard takes its address, on whichever side of a choice it stands.
            self.check_available(load)
        may_fail = any(
            not is_named(x.args[0]) if x.op == "load" else x.op in ("/", "%", "length") for x in parts
        )
        changeable = tuple(load for load in loads if load.value != STABLE)
        return changeable, may_fail or any(part.op == "member" and not is_named(part) for part in parts)

    def check_available(self, value: Expr) -> None:
        """Refuse to compute what the source might not: it could crash, or have no value."""
        if value in self._certain:
            return
        is_risky = value.op == "variable" and value.value in self._tree.maybe_unset
        if value.op == "load":
            is_risky = not is_named(address := value.args[0]) and not self._is_in_a_live_object(address)
        elif value.op in ("/", "%"):
            is_risky = value.args[1].op != "const" or value.args[1].value in (0, -1)
        if is_risky:
            raise RefusedError(Reason.CONDITIONAL_INVARIANT())
        for operand in value.args:
            self.check_available(operand)

    def _is_in_a_live_object(self, address: Expr) -> bool:
        """Whether the source is sure to read a member of the same object."""
        owners = (x.args[0].args[0] for x in self._certain if x.op == "load" and x.args[0].op == "member")
        return address.op == "member" and address.args[0] in owners


def is_named(address: Expr) -> bool:
    """Whether it is that of a variable, or of a member of one or of `this`."""
    is_member = address.op == "member"
    while address.op == "member":
        address = address.args[0]
    is_this = is_member and address.value == THIS
    return address.op == "address" or is_this
