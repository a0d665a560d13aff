"""The statements that reading a nest has given so far, and the variables and small objects that they use."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from neurovec.frontend.libclang import Cursor
from neurovec.frontend.tree import (
    Assign,
    CType,
    Expr,
    Statement,
    Variable,
    assigned,
    cast,
    pointer_to,
    read,
    statements,
    values_in,
)
from neurovec.frontend.tree_objects import cells, constant_address
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.tree_values import address_of, member, pointee
from neurovec.frontend.types import without_reference
from neurovec.refusal import Reason, RefusedError


class TreeOutput:
    def __init__(self) -> None:
        self.output: list[Statement] = []
        self.line = 0
        self.objects: dict[Variable, dict[int, Expr]] = {}
        """The variables that stand for the parts of each local array or struct, by offset."""
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[Statement]]:
        outer, self.output = self.output, []
        try:
            yield self.output
        finally:
            self.output = outer

    def new_number(self) -> int:
        return next(self._numbers)

    def new_variable(self, name: str, type_: CType) -> Expr:
        if type_.kind not in ("int", "float", "pointer"):
            raise RefusedError(Reason.LOCAL_OBJECT(name=name))
        return read(Variable(name, type_, self.new_number()))

    def assign(self, target: Expr, value: Expr) -> Expr:
        if target.op not in ("variable", "load") or target.type.kind not in ("int", "float", "pointer"):
            raise RefusedError(Reason.COPIES_OBJECT())
        self.output.append(Assign(target, cast(value, target.type), self.line))
        return target

    def saved(self, value: Expr, name: str = "value") -> Expr:
        return self.assign(self.new_variable(name, value.type), value)

    def fixed(self, place: Expr) -> Expr:
        """The same place, whatever happens later to the variables in its address."""
        if place.op == "load" and self._in_an_object(place):
            return place
        if place.op == "load":
            return Expr("load", place.type, (self.saved(place.args[0], "place"),))
        return place if place.op == "variable" else self.saved(place)

    def _in_an_object(self, load: Expr) -> tuple[Variable, int] | None:
        found = constant_address(load.args[0]) if self.objects else None
        return found if found and found[0] in self.objects else None

    def _as_variable(self, place: Expr) -> Expr:
        if place.op != "load" or not (found := self._in_an_object(place)):
            return place
        part = self.objects[found[0]].get(found[1])
        return part if part and part.type == place.type else place

    def copy(self, target: Expr, source: Expr, clang_type: Any) -> Expr:
        parts = cells(without_reference(clang_type))
        if parts is None or target.op != "load" or source.op != "load":
            raise RefusedError(Reason.COPIES_OBJECT())
        addresses = [address_of(self.fixed(place)) for place in (target, source)]
        for field, type_ in parts:
            self.assign(*(self._as_variable(member(address, field, type_)) for address in addresses))
        return pointee(addresses[0])

    def check_order(self, earlier: Sequence[Expr], effects: list[Statement]) -> None:
        if effects and earlier:
            nodes = [node for value in earlier for node in value.walk()]
            stores = any(isinstance(x, Assign) and x.target.op == "load" for x in statements(effects))
            changed = set(map(read, assigned(effects)))
            is_active = stores or any(node.op == "call" for node in values_in(tuple(effects)))
            if any(
                x in changed or (is_active and x.op == "call") or (stores and x.op == "load") for x in nodes
            ):
                raise RefusedError(Reason.SIDE_EFFECTS())

    def new_object(self, declaration: Cursor) -> tuple[Expr, list[Expr]]:
        """The place of a local array or struct, and the variables that stand for its parts."""
        name, type_ = declaration.spelling or "unused", c_type(declaration.type)
        if (parts := cells(declaration.type)) is None:
            raise RefusedError(Reason.LOCAL_OBJECT(name=name))
        whole = Variable(name, type_, self.new_number())
        own = {field.offset: self.new_variable(f"{name}_{field.name}", cell) for field, cell in parts}
        self.objects[whole] = own
        return pointee(Expr("address", pointer_to(type_), value=whole)), list(own.values())
