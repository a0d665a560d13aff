"""Build the tree's expressions from others."""

from neurovec.frontend.tree import COMPARISONS, INT, LONG, CType, Expr, Field, cast, const, pointer_to
from neurovec.refusal import Reason, RefusedError


def as_truth(value: Expr) -> Expr:
    """An int that is 1 or 0."""
    while value.op == "cast" and value.args[0].type == INT and _is_truth(value.args[0]):
        value = value.args[0]
    if value.op == "const" and isinstance(value.value, int):
        return const(bool(value.value), INT)
    return value if _is_truth(value) else Expr("!=", INT, (value, const(0, value.type)))


def _is_truth(value: Expr) -> bool:
    if value.op == "select":
        return all(map(_is_truth, value.args[1:]))
    return value.op in COMPARISONS or value in (const(0, INT), const(1, INT))


def pointee(pointer: Expr) -> Expr:
    if pointer.type.element is None:
        raise RefusedError(Reason.UNKNOWN_EXPRESSION())
    return Expr("load", pointer.type.element, (pointer,))


def address_of(place: Expr) -> Expr:
    if place.op != "load":
        raise RefusedError(Reason.ADDRESS_OF_LOCAL())
    return place.args[0]


def decayed(place: Expr) -> Expr:
    if place.type.kind != "array" or place.type.element is None:
        return place
    return Expr("cast", pointer_to(place.type.element), (address_of(place),), "decay")


def promoted(type_: CType) -> CType:
    return type_ if type_.kind == "int" and type_.size >= INT.size else INT


def member(owner: Expr, field: Field, type_: CType, mark: str | None = None) -> Expr:
    return Expr("load", type_, (Expr("member", pointer_to(type_), (owner,), field),), mark)


def advanced(pointer: Expr, count: Expr) -> Expr:
    """For elements of a constant size."""
    assert pointer.type.element is not None
    distance = Expr("*", LONG, (cast(count, LONG), const(pointer.type.element.size)))
    return Expr("offset", pointer.type, (pointer, distance))
