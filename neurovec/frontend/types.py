"""Reduce clang's types to what matters in a vector register."""

from typing import Any

from neurovec.frontend import kinds
from neurovec.frontend.libclang import Cursor, children, identity, is_anonymous, is_virtual_base, kind
from neurovec.frontend.memo import remembered
from neurovec.frontend.values import VOID, Type
from neurovec.refusal import Reason, RefusedError

_VOID, _BOOL, _POINTER, _RECORD, _ENUM = 2, 3, 101, 105, 106
_UNSIGNED, _SIGNED, _FLOATS = range(3, 12), range(13, 20), (21, 22)
_REFERENCES, _ARRAYS = (103, 104), (112, 114, 115, 116)
_VARIABLE_ARRAY = 115
_DEPENDENT_SIZE = -3
_WORD = 8
CHOOSING = ("min", "max", "clamp")
"""These functions of the library give a reference to one of their arguments."""
_ITERATORS = ("__normal_iterator", "__wrap_iter")
_LIBRARY_NAMESPACES = ("std", "__gnu_cxx")


@remembered
def reduce_type(clang_type: Any) -> Type:
    """The type of a value. A reference is what it refers to, and a contiguous iterator is a pointer."""
    canonical = without_reference(clang_type)
    category = canonical._kind_id
    if canonical.is_volatile_qualified():
        raise RefusedError(Reason.VOLATILE())
    if category == _ENUM and 0 < canonical.get_size() < 4:  # Its sign decides how a constant wraps.
        return reduce_type(canonical.get_declaration().enum_type)
    if category in _UNSIGNED or category in _SIGNED or category == _ENUM:
        return Type("int", canonical.get_size(), signed=category not in _UNSIGNED)
    if category in _FLOATS:
        return Type("float", canonical.get_size())
    if category == _POINTER:
        return Type("pointer", 8, element_size=_size(canonical.get_pointee()))
    if category in _ARRAYS:
        return Type("array", _size(canonical), element_size=_size(canonical.get_array_element_type()))
    if category == _RECORD:
        if is_iterator(canonical):
            return reduce_type(canonical.get_template_argument_type(0))
        return Type("record", _size(canonical))
    if category == _VOID:
        return VOID
    if is_dependent(canonical):
        raise RefusedError(Reason.DEPENDS_ON_TEMPLATE())
    raise RefusedError(Reason.UNKNOWN_TYPE(type=clang_type.spelling))


@remembered
def is_iterator(clang_type: Any) -> bool:
    """Whether it is the class in which a contiguous standard container wraps a pointer."""
    canonical = without_reference(clang_type)
    if (
        canonical._kind_id != _RECORD
        or (declaration := canonical.get_declaration()).spelling not in _ITERATORS
    ):
        return False
    wrapped = canonical.get_template_argument_type(0).get_canonical()
    return bool(library_name(declaration)) and wrapped._kind_id == _POINTER and canonical.get_size() == 8


def is_dependent(clang_type: Any) -> bool:
    return bool(clang_type.get_size() == _DEPENDENT_SIZE)


def in_template(declaration: Cursor) -> bool:
    """Whether this is a template or a part of one, rather than an instantiation."""
    while declaration is not None and kind(declaration) not in kinds.TEMPLATES:
        declaration = declaration.semantic_parent
    return declaration is not None


@remembered
def class_of(clang_type: Any) -> int | None:
    """The identity of the class that this type is or points to."""
    canonical = without_reference(clang_type)
    if canonical._kind_id == _POINTER:
        canonical = canonical.get_pointee()
    return identity(canonical.get_declaration().canonical) if canonical._kind_id == _RECORD else None


def class_around(cursor: Cursor) -> Cursor | None:
    while cursor is not None and (kind(cursor) not in kinds.CLASSES or is_anonymous(cursor)):
        cursor = cursor.semantic_parent
    return cursor


def enclosing_class(cursor: Cursor) -> int | None:
    return None if (found := class_around(cursor)) is None else identity(found.canonical)


def starts_with(derived: Cursor | None, base: int | None) -> bool:
    """Whether an object of this class is, at the same address, one of the class with that identity."""
    while derived is not None and identity(derived.canonical) != base:
        parents = _bases(derived)
        if len(parents) != 1 or is_virtual_base(parents[0]):
            return False
        parent = parents[0].type.get_canonical().get_declaration()
        if _has_virtual_methods(derived) and not _has_virtual_methods(parent):  # Their table comes first.
            return False
        derived = parent
    return derived is not None


def is_all_of(derived: Any, base: Any) -> bool:
    """A base class that is as large as the whole starts where it does. A template's bases don't show."""
    return bool(derived.get_size() == base.get_size() >= _WORD and derived.get_align() == base.get_align())


def _bases(record: Cursor) -> list[Cursor]:
    return [part for part in children(record) if kind(part) == kinds.BASE]


def _has_virtual_methods(record: Cursor) -> bool:
    """An instantiation shows none."""
    own = (part for part in children(record) if kind(part) in kinds.FUNCTIONS)
    parents = (base.type.get_canonical().get_declaration() for base in _bases(record))
    return any(method.is_virtual_method() for method in own) or any(map(_has_virtual_methods, parents))


@remembered
def has_variable_length(clang_type: Any) -> bool:
    """Whether it is or points to an array whose length is computed where the type is written."""
    canonical = without_reference(clang_type)
    if canonical._kind_id == _POINTER:
        return has_variable_length(canonical.get_pointee())
    if canonical._kind_id == _VARIABLE_ARRAY:
        return True
    return canonical._kind_id in _ARRAYS and has_variable_length(canonical.get_array_element_type())


def is_same_object(first: Any, second: Any) -> bool:
    """Whether one can start from the other with no constructor or conversion operator between them."""
    one, other = reduce_type(first), reduce_type(second)
    return (one.is_scalar and other.is_scalar) or (one == other and class_of(first) == class_of(second))


def list_may_hide_calls(whole: Any, parts: list[Any]) -> bool:
    """Whether a braced list may call constructors or conversions, which libclang doesn't show."""
    whole = whole.get_canonical()
    if whole._kind_id in _ARRAYS:
        members = [whole.get_array_element_type()] * len(parts)
    elif whole._kind_id != _RECORD:  # A list that the members around it don't account for.
        return False
    elif parts and any(kind(part) == kinds.BASE for part in children(whole.get_declaration())):
        return True
    else:
        members = [field.type for field in whole.get_fields()]
    return any(map(_may_convert, (*members, *parts))) and not all(map(is_same_object, members, parts))


def _may_convert(clang_type: Any) -> bool:
    canonical = clang_type.get_canonical()
    if canonical._kind_id in _ARRAYS:
        return _may_convert(canonical.get_array_element_type())
    if canonical._kind_id != _RECORD:
        return False
    members = {kind(part) for part in children(canonical.get_declaration())}  # An instantiation shows none.
    if not members or members & {kinds.CONSTRUCTOR, kinds.CONVERSION, kinds.FUNCTION_TEMPLATE, kinds.BASE}:
        return True
    return any(_may_convert(field.type) for field in canonical.get_fields())


@remembered
def is_arithmetic(clang_type: Any) -> bool:
    return clang_type.get_canonical()._kind_id in (*_UNSIGNED, *_SIGNED, *_FLOATS)


@remembered
def is_enum(clang_type: Any) -> bool:
    return bool(clang_type.get_canonical()._kind_id == _ENUM)


@remembered
def is_bool(clang_type: Any) -> bool:
    return bool(clang_type.get_canonical()._kind_id == _BOOL)


@remembered
def is_reference(clang_type: Any) -> bool:
    return clang_type.get_canonical()._kind_id in _REFERENCES


@remembered
def without_reference(clang_type: Any) -> Any:
    canonical = clang_type.get_canonical()
    return canonical.get_pointee().get_canonical() if canonical._kind_id in _REFERENCES else canonical


@remembered
def library_name(declaration: Cursor) -> str | None:
    """The name of a class or function, if it belongs to the C++ standard library."""
    outermost, scope = None, declaration.semantic_parent
    while scope is not None:
        if kind(scope) == kinds.NAMESPACE:
            outermost = scope
        scope = scope.semantic_parent
    return str(declaration.spelling) if outermost and outermost.spelling in _LIBRARY_NAMESPACES else None


def _size(clang_type: Any) -> int:
    return max(0, int(clang_type.get_size()))
