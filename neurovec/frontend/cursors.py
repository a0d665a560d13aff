"""Tell what kind of thing an expression denotes, where libclang doesn't say."""

from typing import Any

from neurovec.frontend import kinds
from neurovec.frontend.libclang import Cursor, binary_operator, children, constant, kind, unary_operator
from neurovec.frontend.tree import ARITHMETIC, COMPARISONS
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.types import CHOOSING, class_of, is_reference, library_name


def names_an_object(cursor: Cursor) -> bool:
    """Whether it is plainly a variable, an element, a member, a pointee or a reference that a call gives."""
    cursor = _unconverted(cursor)
    category, named = kind(cursor), cursor.referenced
    if category == kinds.CALL:
        is_plain = named is not None and kind(named) in (kinds.FUNCTION, kinds.METHOD)
        return is_plain and is_reference(named.result_type) and library_name(named) not in CHOOSING
    if category == kinds.NAME:
        return named is not None and kind(named) in (kinds.VARIABLE, kinds.PARAMETER)
    if category == kinds.IMPLICIT and class_of(cursor.type) and len(inner := children(cursor)) == 1:
        return c_type(cursor.type).kind == "record" and names_an_object(inner[0])  # As its base class.
    is_pointee = category == kinds.UNARY and unary_operator(cursor) == "*"
    return is_pointee or category in (kinds.SUBSCRIPT, kinds.MEMBER)


def is_temporary(cursor: Cursor) -> bool:
    """Whether it is plainly the result of arithmetic, of a conversion or of a call."""
    cursor = _unconverted(cursor)
    category, named = kind(cursor), cursor.referenced
    if category == kinds.CALL:
        return named is not None and not is_reference(named.result_type)
    if category == kinds.BINARY:
        return binary_operator(cursor) in ARITHMETIC + COMPARISONS
    if category == kinds.UNARY:
        return unary_operator(cursor) in ("-", "+", "~", "!", "x++", "x--")
    return category in kinds.LITERALS or (category == kinds.IMPLICIT and len(children(cursor)) == 1)


def _unconverted(cursor: Cursor) -> Cursor:
    """Without parentheses, and without the implicit casts that at most add `const`."""
    while kind(cursor) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(cursor)) == 1:
        if unqualified(cursor.type) != unqualified(inner[0].type):
            break
        cursor = inner[0]
    return cursor


def unqualified(clang_type: Any) -> list[str]:
    return [x for x in clang_type.get_canonical().spelling.replace("*", " * ").split() if x != "const"]


def bare(cursor: Any) -> Cursor:
    while kind(cursor) == kinds.PARENTHESES:
        cursor = children(cursor)[-1]
    return cursor


def is_null(cursor: Cursor) -> bool:
    """Whether it is a null pointer constant, perhaps under casts."""
    while (
        kind(cursor) in (kinds.PARENTHESES, kinds.IMPLICIT, *kinds.CASTS)
        and len(parts := children(cursor)) == 1
    ):
        if kind(cursor) == kinds.IMPLICIT and cursor.extent != parts[0].extent:
            return False
        cursor = parts[0]
    return kind(cursor) in kinds.NULL_POINTERS or (kind(cursor) in kinds.LITERALS and constant(cursor) == 0)


def may_have_effects(cursor: Cursor) -> bool:
    category = kind(cursor)
    is_step = category == kinds.UNARY and unary_operator(cursor).endswith(("++", "--"))
    is_store = category == kinds.BINARY and binary_operator(cursor) == "="
    is_active = category in (kinds.CALL, kinds.COMPOUND_ASSIGNMENT)
    return is_step or is_store or is_active or any(map(may_have_effects, children(cursor)))
