"""Give each name in a loop a place: a register, or memory that pointers might reach."""

import contextlib
from collections.abc import Callable, Iterator

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    Cursor,
    children,
    constant,
    has_attributes,
    has_global_storage,
    identity,
    initializer,
    kind,
    signature,
)
from neurovec.frontend.machine import Machine, Memory, Operand
from neurovec.frontend.scope import Scope
from neurovec.frontend.types import (
    has_variable_length,
    in_template,
    is_reference,
    reduce_type,
)
from neurovec.frontend.values import ADDRESS, Type, Value, Variable, const
from neurovec.refusal import Reason, RefusedError


class Variables:
    def __init__(self, machine: Machine, scope: Scope, preview: Callable[[Cursor], Value | None]) -> None:
        """`preview` evaluates an expression from before the loop, with no effect on the trace."""
        self._machine, self._scope, self._preview = machine, scope, preview
        self._places: dict[int, Operand] = {}
        self._shadowed: dict[int, Operand | None] = {}

    @contextlib.contextmanager
    def frame(self) -> Iterator[None]:
        """Keep a call's variables apart from its caller's, which may be the same function."""
        outer, self._shadowed = self._shadowed, {}
        try:
            yield
        finally:
            for key, place in self._shadowed.items():
                if place is None:
                    del self._places[key]
                else:
                    self._places[key] = place
            self._shadowed = outer

    def lookup(self, name: Cursor) -> Operand:
        declaration = name.referenced
        if declaration is None:
            reduce_type(name.type)
            raise RefusedError(Reason.UNRESOLVED(name=name.spelling))
        key = identity(declaration.canonical)
        if key not in self._places:
            self._places[key] = self._outer_place(name, declaration)
        return self._places[key]

    def declare(self, declaration: Cursor, initial: Operand | None) -> None:
        """Start a variable of the loop's body, or of a function that it calls."""
        machine, type_ = self._machine, reduce_type(declaration.type)
        if has_variable_length(declaration.type):
            raise RefusedError(Reason.VARIABLE_LENGTH())
        place: Operand
        if is_reference(declaration.type) and initial is not None:
            is_temporary = isinstance(initial, Value) and initial.type.kind == "record"
            place = Memory(machine.address_of(initial), type_) if is_temporary else initial
        else:
            if type_.kind == "record" and not declaration.type.is_pod():
                raise RefusedError(Reason.CONSTRUCTS(type=declaration.type.spelling))
            if kind(declaration) == kinds.PARAMETER and type_.kind == "array":
                type_ = _decayed(type_)
            place = Variable(type_, is_private=True) if type_.is_scalar else machine.private_object(type_)
            machine.write(place, Value("symbol", type_) if initial is None else machine.read(initial))
        key = identity(declaration.canonical)
        self._shadowed.setdefault(key, self._places.get(key))
        self._places[key] = place

    def _outer_place(self, name: Cursor, declaration: Cursor) -> Operand:
        category, type_ = kind(declaration), reduce_type(declaration.type)
        # A template's static member can be specialized later.
        if (
            category == kinds.VARIABLE
            and has_global_storage(declaration)
            and _is_template_member(declaration)
        ):
            raise RefusedError(Reason.DEPENDS_ON_TEMPLATE())
        is_constant = category == kinds.ENUM_CONSTANT or name.type.get_canonical().is_const_qualified()
        if is_constant and type_.kind in ("int", "float") and (number := constant(name)) is not None:
            return const(number, type_)
        if category in (kinds.TEMPLATE_VALUE, kinds.ENUM_CONSTANT) and type_.kind == "int":
            return Value("symbol", type_, info=declaration.spelling)
        if category not in (kinds.VARIABLE, kinds.PARAMETER):
            raise RefusedError(Reason.NOT_A_VARIABLE(name=name.spelling))

        scope, key = self._scope, identity(declaration)
        is_global = has_global_storage(declaration)
        is_parameter = category == kinds.PARAMETER and key in scope.declared
        if is_parameter and type_.kind == "array" and not is_reference(declaration.type):
            type_ = _decayed(type_)
        # What a lambda captures may be a copy or a reference, so it could be anywhere.
        is_elsewhere = _is_alias(declaration) if is_global else key not in scope.declared
        if is_reference(declaration.type) or is_elsewhere:
            target = Variable(ADDRESS, is_argument=is_parameter)
            return Memory(Value("outer", ADDRESS, info=target), type_)
        is_watched = key in scope.escaped or (key in scope.observed and type_.kind == "float")
        if is_global or is_watched or not type_.is_scalar:
            return Memory(Value("object", ADDRESS, info=Variable(type_)), type_)

        variable = Variable(type_)
        self._places[identity(declaration.canonical)] = variable  # An initializer may name its own variable.
        if key not in scope.assigned:
            variable.is_argument = is_parameter
            # LLVM honours `restrict` on parameters alone, so a wrong one elsewhere has gone unpunished.
            variable.is_restrict = is_parameter and name.type.get_canonical().is_restrict_qualified()
            may_change = key in scope.stepped or key in scope.observed  # A cast can take `const` away.
            keeps_origin = type_.kind == "pointer" or (type_.kind == "int" and not may_change)
            if keeps_origin and not is_parameter and (initial := initializer(declaration)) is not None:
                variable.origin = self._preview(initial)
        return variable


def _decayed(array: Type) -> Type:
    return Type("pointer", 8, element_size=array.element_size)


def _is_alias(variable: Cursor) -> bool:
    """Whether it may be another name for another global."""
    for declaration in (variable, variable.get_definition() or variable):
        parts = {kind(part) for part in children(declaration)}
        if kinds.ASSEMBLER_NAME in parts or (kinds.ATTRIBUTE in parts and b"alias" in signature(declaration)):
            return True
    # libclang doesn't tell `#pragma weak a = b` from another pragma's attribute.
    return has_attributes(variable) and not any(kind(x) in kinds.ATTRIBUTES for x in children(variable))


def _is_template_member(variable: Cursor) -> bool:
    return in_template(variable) and kind(variable.semantic_parent) not in kinds.FUNCTIONS
