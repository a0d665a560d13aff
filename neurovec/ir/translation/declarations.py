"""Spell clang's types as plain C, and define as little of each record as a function needs."""

from dataclasses import dataclass, field
from typing import Any

from neurovec.frontend.libclang import Cursor, identity, kind
from neurovec.refusal import Reason, RefusedError

_SCALARS = {2: "void", 3: "_Bool", 4: "unsigned char", 5: "unsigned char", 8: "unsigned short", 9: "unsigned"}
_SCALARS |= {10: "unsigned long", 11: "unsigned long", 13: "char", 14: "char", 16: "short", 17: "int"}
_SCALARS |= {18: "long", 19: "long", 21: "float", 22: "double"}
POINTER, RECORD, _ENUM, _OLD_FUNCTION, _FUNCTION, _ARRAY, _OPEN_ARRAY = 101, 105, 106, 110, 111, 112, 114
_UNION = 3


class UnsupportedError(RefusedError):
    """A function can't be isolated."""


@dataclass
class _Record:
    type: Any
    tag: str
    used: set[int] = field(default_factory=set)
    """Holds the fields that the function names."""
    is_whole: bool = False
    """The record is copied, so every field counts."""

    @property
    def keyword(self) -> str:
        return "union" if kind(self.type.get_declaration()) == _UNION else "struct"


class Declarations:
    """Spells a function's types in C. Tell it how each type is used before asking for a spelling."""

    def __init__(self, names: dict[str, str]) -> None:
        self._names, self._records, self._called = names, dict[int, _Record](), set[str]()
        self._fields: dict[int, str] = {}

    def need_layout(self, clang_type: Any, is_whole: bool = False) -> None:
        """Note that a type's layout matters. Pointers to other records are spelled `void *`."""
        canonical = _element(clang_type)
        if canonical._kind_id != RECORD:
            return
        declaration = canonical.get_declaration()
        if canonical.get_size() <= 0 or declaration.spelling == "__va_list_tag":
            raise UnsupportedError(Reason.USES(what=f"'{canonical.spelling}'"))
        record = self._records.setdefault(identity(declaration), _Record(canonical, f"R{len(self._records)}"))
        self._names[record.tag] = declaration.spelling if declaration.spelling.isidentifier() else "anon"
        if is_whole and not record.is_whole:
            record.is_whole = True
            for member in canonical.get_fields():
                self.need_layout(member.type, is_whole)

    def need_field(self, owner: Any, member: Cursor) -> None:
        self.need_layout(owner)
        if identity(member) not in map(identity, owner.get_fields()):
            raise UnsupportedError(Reason.ANONYMOUS_MEMBER())
        self._records[identity(owner.get_declaration())].used.add(identity(member))
        self.need_layout(member.type)

    def need_call(self, function: Any) -> None:
        self._called.add(function.spelling)
        for used in (function.get_result(), *_parameters(function)):
            self.need_layout(used, is_whole=True)

    def definitions(self) -> list[str]:
        """Define the records, and assign the names of their fields."""
        defined: dict[str, str] = {}
        for record in self._records.values():
            self._define(record, defined)
        return list(defined.values())

    def field_name(self, member: Cursor) -> str:
        return self._fields[identity(member)]

    def declare(self, clang_type: Any, inner: str = "") -> str:
        """Declare `inner`, a name or declarator, with the type. Of the qualifiers, only volatile stays."""
        canonical = clang_type.get_canonical()
        category, volatile = canonical._kind_id, "volatile " if canonical.is_volatile_qualified() else ""
        if category == POINTER:
            pointee, inner = canonical.get_pointee(), f"* {volatile}{inner}"
            if not self._is_needed(pointee):
                return f"void {inner}"
            is_simple = pointee._kind_id not in (_ARRAY, _OPEN_ARRAY, _FUNCTION, _OLD_FUNCTION)
            return self.declare(pointee, inner if is_simple else f"({inner})")
        if category in (_ARRAY, _OPEN_ARRAY):
            count = canonical.get_array_size() if category == _ARRAY else ""
            return volatile + self.declare(canonical.get_array_element_type(), f"{inner}[{count}]")
        if category in (_FUNCTION, _OLD_FUNCTION):
            parameters = [self.declare(parameter) for parameter in _parameters(canonical)]
            if category == _FUNCTION:
                parameters += ["..."] if canonical.is_function_variadic() else ["void"] * (not parameters)
            return self.declare(canonical.get_result(), f"{inner}({', '.join(parameters)})")
        if category == _ENUM:
            return volatile + self.declare(canonical.get_declaration().enum_type, inner)
        if category == RECORD and (record := self._records.get(identity(canonical.get_declaration()))):
            return f"{volatile}{record.keyword} {record.tag} {inner}".rstrip()
        if category not in _SCALARS:
            raise UnsupportedError(Reason.USES(what=f"'{canonical.spelling}'"))
        return f"{volatile}{_SCALARS[category]} {inner}".rstrip()

    def _is_needed(self, pointee: Any) -> bool:
        if pointee._kind_id in (_FUNCTION, _OLD_FUNCTION):
            return pointee.spelling in self._called
        element = _element(pointee)
        return element._kind_id != RECORD or identity(element.get_declaration()) in self._records

    def _define(self, record: _Record, defined: dict[str, str]) -> None:
        """Define a record. Unused fields become padding, so the offsets and the size don't change."""
        members, end, is_union = list[str](), 0, record.keyword == "union"

        def next_name() -> str:
            return f"{record.tag.lower()}_{len(members)}"

        for member in record.type.get_fields():
            if not record.is_whole and identity(member) not in record.used:
                continue
            offset, alignment = member.get_field_offsetof() // 8, member.type.get_canonical().get_align()
            if (
                member.is_bitfield()
                or alignment <= 0
                or offset % alignment
                or record.type.get_size() % alignment
            ):
                raise UnsupportedError(Reason.PACKED())
            if (inner := _element(member.type))._kind_id == RECORD:
                self._define(self._records[identity(inner.get_declaration())], defined)
            if offset >= end + alignment:
                members.append(f"char {next_name()}[{offset - end}];")
            self._fields[identity(member)] = next_name()
            members.append(f"{self.declare(member.type, next_name())}{f' /*at {offset}*/' * bool(offset)};")
            end = max(end, offset + max(0, member.type.get_size()))
        if (size := record.type.get_size()) >= end + (record.type.get_align() if record.is_whole else 1):
            members.append(f"char {next_name()}[{size if is_union else size - end}];")
        defined.setdefault(record.tag, f"{record.keyword} {record.tag} {{ {' '.join(members)} }};")


def _element(clang_type: Any) -> Any:
    canonical = clang_type.get_canonical()
    while canonical._kind_id in (_ARRAY, _OPEN_ARRAY):
        canonical = canonical.get_array_element_type()
    return canonical


def _parameters(function: Any) -> list[Any]:
    return list(function.argument_types()) if function._kind_id == _FUNCTION else []
