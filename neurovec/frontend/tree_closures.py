"""Find a lambda's captures among the fields of its closure, which libclang leaves unnamed."""

import re
from typing import Any

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, children, kind, walk
from neurovec.frontend.tree import STABLE, Expr, Field, pointer_to
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.tree_values import member, pointee
from neurovec.frontend.types import is_reference
from neurovec.refusal import Reason, RefusedError

_NAME = re.compile(rb"\w*")


def is_lambda(function: Cursor) -> bool:
    """Whether it is a lambda, or the call operator of one. Their classes have no name."""
    if kind(function) == kinds.LAMBDA:
        return True
    return function.spelling == "operator()" and not function.semantic_parent.spelling.isidentifier()


class Closure:
    def __init__(self, function: Cursor, address: Expr) -> None:
        self.own: set[int] = set()
        """The lambda's parameters and local variables."""
        self._address, self._fields = address, dict[str, Cursor]()
        for name, field in _captures(function):
            if name in self._fields or field.spelling:
                raise RefusedError(Reason.CALL_NOT_FOLLOWED(name="a lambda"))
            self._fields[name] = field

    def captured(self, name: str) -> Expr:
        if (field := self._fields.get(name)) is None:
            raise RefusedError(Reason.HIDDEN_NAME(name=name))
        place, type_ = Field(name, field.get_field_offsetof() // 8), c_type(field.type)
        if is_reference(field.type):
            return pointee(member(self._address, place, pointer_to(type_), STABLE))
        return member(self._address, place, type_)

    def this(self) -> tuple[Expr, Any] | None:
        """The captured pointer, and the class that it points to."""
        if (field := self._fields.get("this")) is None:
            return None
        if c_type(field.type).kind != "pointer":
            raise RefusedError(Reason.COPIES_OBJECT())
        return self.captured("this"), field.type.get_canonical().get_pointee().get_declaration()


def first_captured_in(nest: Cursor, function: Cursor) -> tuple[str, ...]:
    """The names that a lambda captures because this nest mentions them, in the order of their fields."""
    span = range(nest.extent.start.offset, nest.extent.end.offset + 1)
    own = [(name, field) for name, field in _captures(function) if field.location.offset in span]
    if any(name == "this" and c_type(field.type).kind != "pointer" for name, field in own):
        raise RefusedError(Reason.VARIABLE_LENGTH())  # The length of such an array is captured too.
    return tuple(name for name, _ in own)


def is_captured(name: str, function: Cursor) -> bool:
    return any(own == name for own, _ in _captures(function))


def _captures(function: Cursor) -> list[tuple[str, Cursor]]:
    body, mentions = children(function)[-1], list[Cursor]()

    def note(cursor: Cursor, _: Cursor) -> int:
        # The name of an overloaded operator may stand at the same place as its operand.
        if kind(cursor) == kinds.NAME and (
            cursor.referenced is None or kind(cursor.referenced) not in kinds.FUNCTIONS
        ):
            mentions.append(cursor)
        return VISIT_CHILDREN

    walk(body, note)
    closure = function if kind(function) == kinds.LAMBDA else function.semantic_parent
    return [(_captured_name(x, body, mentions), x) for x in closure.type.get_canonical().get_fields()]


def _captured_name(field: Cursor, body: Cursor, mentions: list[Cursor]) -> str:
    """A field stands where its capture is listed, or else where it is first used."""
    where = field.location
    if mention := next((x for x in mentions if x.location == where), None):
        return str(mention.spelling)
    if where.offset >= body.extent.start.offset:  # What is left to capture there is `this`, by a member.
        return "this"
    name = _NAME.match(libclang.file_contents(field.translation_unit, where.file), where.offset)
    return name[0].decode() if name and name[0] else "this"
