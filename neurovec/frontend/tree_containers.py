"""The contiguous standard containers, read by their layout, which each library's ABI fixes."""

import re
from typing import Any, NamedTuple

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import Cursor, children, kind
from neurovec.frontend.tree import LONG, SIZE, STABLE, CType, Expr, Field, cast, const, pointer_to
from neurovec.frontend.tree_types import c_type, pointed_to
from neurovec.frontend.tree_values import advanced, member
from neurovec.frontend.types import is_bool, library_name, without_reference
from neurovec.refusal import Reason, RefusedError


class _Layout(NamedTuple):
    """Offsets in bytes."""

    data: int
    size: int | None = None
    end: int | None = None
    is_stable: bool = True
    """It isn't trivially copyable, so no program may write numbers over it."""


_SHARED = {
    ("vector", 24): _Layout(0, end=8),
    ("span", 16): _Layout(0, size=8, is_stable=False),
    ("span", 8): _Layout(0, is_stable=False),
    ("unique_ptr", 8): _Layout(0),
}
"""By name and size. libstdc++ and libc++ agree on these."""
_LIBSTDCXX = {
    ("basic_string", 32): _Layout(0, size=8),
    ("basic_string_view", 16): _Layout(8, size=0, is_stable=False),
    ("valarray", 16): _Layout(8, size=0),
}
_LIBCXX = {
    ("basic_string_view", 16): _Layout(0, size=8, is_stable=False),
    ("valarray", 16): _Layout(0, end=8),
}
_NAMES = {"array", *(name for name, _ in (*_SHARED, *_LIBSTDCXX, *_LIBCXX))}
_FIXED_EXTENT = re.compile(r", (\d+)>$")
_CHECKS = re.compile(rb"assert_fail|replacement_assert|abort|trap|assertion_handler|hardening_failure")


def is_container(record: Cursor) -> bool:
    return library_name(record) in _NAMES


def has_checks(method: Cursor) -> bool:
    """Whether the library was built to stop at an index that is out of range."""
    definition = method.get_definition()
    return definition is None or bool(_CHECKS.search(libclang.printed(definition)))


class Container:
    """A built-in array or a standard container, at an address."""

    def __init__(self, clang_type: Any, address: Expr, is_stored: bool) -> None:
        """Text that `is_stored` may meet the other library."""
        canonical, whole = without_reference(clang_type), c_type(clang_type)
        record = canonical.get_declaration() if whole.kind == "record" else None
        name = record is not None and library_name(record)
        self._address, self._layout, self._count = address, None, None
        self.is_valarray = name == "valarray"
        if whole.kind == "array":
            self.element = canonical.get_array_element_type()
        elif name in _NAMES and record is not None:
            self.element = canonical.get_template_argument_type(0).get_canonical()
            if name == "unique_ptr" and c_type(self.element).kind == "array":
                self.element = pointed_to(self.element)
        else:
            raise RefusedError(Reason.NOT_CONTIGUOUS(type=clang_type.spelling))
        self._pointer = pointer_to(element := c_type(self.element))
        if whole.kind == "array" or name == "array":
            self._count = whole.size // max(1, element.size)
            is_known = self._count and (whole.kind == "array" or not canonical.spelling.endswith(", 0>"))
        else:
            self._layout = _layout(canonical, str(name), whole, is_stored)
            extent = _FIXED_EXTENT.search(canonical.spelling) if (name, whole.size) == ("span", 8) else None
            self._count = int(extent[1]) if extent else None
            is_known = self._layout is not None and not (name == "vector" and is_bool(self.element))
        if not is_known or not element.size:
            raise RefusedError(Reason.NOT_CONTIGUOUS(type=clang_type.spelling))

    def data(self) -> Expr:
        start = self._field("data", self._layout.data) if self._layout else cast(self._address, self._pointer)
        if self._count is None and self._layout and self._layout.size is None and self._layout.end is None:
            return start
        return Expr("storage", self._pointer, (start, advanced(start, self.size()).args[1]))

    def size(self) -> Expr:
        layout, element = self._layout, self._pointer.element
        if self._count is not None:
            return const(self._count, SIZE)
        if layout and layout.size is not None:
            return self._field("size", layout.size, SIZE)
        if not layout or layout.end is None or not element:
            raise RefusedError(Reason.CONTAINER_METHOD(name="size"))
        ends = self._field("end", layout.end), self._field("data", layout.data)
        return cast(Expr("distance", LONG, ends, element.size), SIZE)

    def _field(self, name: str, offset: int, type_: CType | None = None) -> Expr:
        mark = STABLE if self._layout and self._layout.is_stable else None
        return member(self._address, Field(name, offset, is_hidden=True), type_ or self._pointer, mark)


def _layout(canonical: Any, name: str, whole: CType, is_stored: bool) -> _Layout | None:
    namespace = canonical.get_declaration().semantic_parent.spelling
    if namespace in ("std", "__cxx11"):
        own = _LIBSTDCXX
    elif namespace in ("__1", "__ndk1"):
        own = _LIBCXX
    else:  # A debug mode, or another ABI.
        return None
    if name in ("vector", "unique_ptr", "basic_string"):
        last = canonical.get_template_argument_type(canonical.get_num_template_arguments() - 1)
        if not _has_raw_pointers(last.get_canonical().get_declaration()):
            return None
    if name == "span" and not any(_is_first_pointer(field) for field in canonical.get_fields()):
        return None  # libstdc++ 10 has the size first.
    return (_SHARED if is_stored else _SHARED | own).get((name, whole.size))


def _is_first_pointer(field: Cursor) -> bool:
    return c_type(field.type).kind == "pointer" and field.get_field_offsetof() == 0


def _has_raw_pointers(policy: Cursor) -> bool:
    """An allocator or a deleter may name another type in their place."""
    if library_name(policy) in ("allocator", "default_delete"):
        return True
    parts = children(policy) if kind(policy) in kinds.CLASSES else []
    parts = parts or children(libclang.pattern(policy) or policy)
    return any(kind(part) in kinds.FUNCTIONS for part in parts) and all(
        part.type.spelling.startswith("std::allocator<")
        if kind(part) == kinds.BASE
        else part.spelling != "pointer" or part.underlying_typedef_type.get_canonical().spelling.endswith("*")
        for part in parts
    )
