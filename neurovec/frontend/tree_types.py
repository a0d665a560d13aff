"""The types and the library functions that a nest's tree can hold."""

from typing import Any

from neurovec.frontend.memo import remembered
from neurovec.frontend.tree import ITERATOR, VOID, CType, pointer_to
from neurovec.frontend.types import is_bool, is_iterator, without_reference
from neurovec.refusal import Reason, RefusedError

_VOID, _POINTER, _RECORD, _ENUM = 2, 101, 105, 106
_REFERENCES, _ARRAYS = (103, 104), (112, 114, 115)
# By libclang's number for the kind. A bool is a byte that conversions keep at 0 or 1.
_INTEGERS = {3: "unsigned char", 4: "char", 5: "unsigned char", 8: "unsigned short", 9: "unsigned"}
_INTEGERS |= {10: "unsigned long", 11: "unsigned long long", 13: "char", 14: "signed char", 16: "short"}
_INTEGERS |= {17: "int", 18: "long", 19: "long long"}
_FIRST_SIGNED = 13
_FLOATS = {21: "float", 22: "double", 23: "long double"}

_ERRORS = {
    **dict.fromkeys(("fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint"), ()),
    **dict.fromkeys(("copysign", "fma", "fmin", "fmax", "cbrt"), ()),
    **dict.fromkeys(("sqrt", "sin", "cos", "asin", "acos", "fmod"), ("EDOM",)),
    **dict.fromkeys(("exp", "exp2", "expm1", "sinh", "cosh", "tanh", "erf", "erfc"), ("ERANGE",)),
    **dict.fromkeys(("atan", "atan2", "hypot"), ("ERANGE",)),
    **dict.fromkeys(("log", "log2", "log10", "log1p", "pow", "tan"), ("EDOM", "ERANGE")),
}
_OF_INTEGERS = {"abs": "int", "labs": "long", "llabs": "long long"}
_OPERANDS = {"fma": 3, **dict.fromkeys(("copysign", "fmin", "fmax", "fmod", "atan2", "hypot", "pow"), 2)}
MATHS: dict[str, tuple[str, ...]] = {
    **{name + suffix: errors for name, errors in _ERRORS.items() for suffix in ("", "f")},
    **dict.fromkeys(_OF_INTEGERS, ()),
}
"""Functions whose only effect is to set errno, with the values that each may give it."""


def prototype(name: str) -> list[str]:
    """The types of a maths function's result and of its parameters."""
    stem = name if name in _ERRORS else name.removesuffix("f")
    type_ = _OF_INTEGERS.get(name) or ("double" if stem == name else "float")
    return [type_] * (1 + _OPERANDS.get(stem, 1))


def pointed_to(clang_type: Any) -> Any:
    """What a pointer points to, or else the type itself. libclang shows an array parameter as an array."""
    canonical = without_reference(clang_type)
    if canonical._kind_id in _ARRAYS:
        return canonical.get_array_element_type()
    return canonical.get_pointee() if canonical._kind_id == _POINTER else canonical


@remembered
def c_type(clang_type: Any) -> CType:
    """A reference is what it refers to."""
    canonical = clang_type.get_canonical()
    if (category := canonical._kind_id) in _REFERENCES:
        return c_type(canonical.get_pointee())
    if canonical.is_volatile_qualified():
        raise RefusedError(Reason.VOLATILE())
    if category == _ENUM and not is_bool(canonical.get_declaration().enum_type):  # It converts as a bool.
        return c_type(canonical.get_declaration().enum_type)
    if category in _INTEGERS:
        return CType("int", canonical.get_size(), _INTEGERS[category], category >= _FIRST_SIGNED)
    if category in _FLOATS:
        return CType("float", canonical.get_size(), _FLOATS[category], signed=True)
    if category == _POINTER and not canonical.get_pointee().get_address_space():
        return pointer_to(c_type(canonical.get_pointee()))
    if category in _ARRAYS:
        element = c_type(canonical.get_array_element_type())
        return CType("array", max(0, canonical.get_size()) if element.size else 0, element=element)
    if category == _RECORD and is_iterator(canonical):
        return c_type(canonical.get_template_argument_type(0))._replace(name=ITERATOR)
    if category == _RECORD:
        return CType("record", max(0, canonical.get_size()))
    if category == _VOID:
        return VOID
    raise RefusedError(Reason.UNKNOWN_TYPE(type=clang_type.spelling))
