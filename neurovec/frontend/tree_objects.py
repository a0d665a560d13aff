"""Small local arrays and structs, which the tree holds as one variable for each number in them."""

from typing import Any

from neurovec.frontend import kinds
from neurovec.frontend.libclang import children, kind
from neurovec.frontend.tree import CType, Expr, Field, Variable
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.types import is_bool, is_reference

_MAX_BYTES = 128


def cells(clang_type: Any, name: str = "", offset: int = 0) -> list[tuple[Field, CType]] | None:
    """The numbers that an object is made of, in order. None if it holds anything else, even padding."""
    canonical, type_ = clang_type.get_canonical(), c_type(clang_type)
    if is_reference(canonical) or is_bool(canonical) or not 0 < type_.size <= _MAX_BYTES:
        return None
    if type_.kind in ("int", "float"):
        return [(Field(name, offset), type_)] if type_.size <= 8 else None
    if type_.kind == "array" and type_.element:
        element, starts = canonical.get_array_element_type(), range(0, type_.size, type_.element.size)
        parts = [cells(element, name, offset + start) for start in starts]
    elif type_.kind == "record" and canonical.is_pod() and _is_flat(canonical):
        fields = canonical.get_fields()
        parts = [cells(x.type, x.spelling, offset + x.get_field_offsetof() // 8) for x in fields]
    else:
        return None
    found = [cell for part in parts for cell in part or ()]
    return found if all(parts) and sum(cell.size for _, cell in found) == type_.size else None


def constant_address(address: Expr) -> tuple[Variable, int] | None:
    """The variable that it points into, and how many bytes from its start."""
    if address.op == "address" and isinstance(address.value, Variable):
        return address.value, 0
    if address.op not in ("cast", "member", "offset") or not (base := constant_address(address.args[0])):
        return None
    if address.op != "offset":
        return base[0], base[1] + (address.value.offset if isinstance(address.value, Field) else 0)
    return None if (distance := _small_number(address.args[1])) is None else (base[0], base[1] + distance)


def _small_number(value: Expr) -> int | None:
    """Each part must fit any integer type, so that nothing wraps."""
    result = None
    match value.op, list(map(_small_number, value.args)):
        case "const", _ if isinstance(value.value, int):
            result = value.value
        case "cast", [int(inner)]:
            result = inner
        case "+" | "*" as op, [int(left), int(right)]:
            result = left + right if op == "+" else left * right
    return result if value.type.kind == "int" and result is not None and 0 <= result < _MAX_BYTES else None


def _is_flat(record: Any) -> bool:
    declaration = record.get_declaration()
    has_base = any(kind(part) == kinds.BASE for part in children(declaration))
    is_shared = kind(declaration) == kinds.UNION or any(field.is_bitfield() for field in record.get_fields())
    return not has_base and not is_shared
