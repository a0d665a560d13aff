"""The variables that a nest uses from outside, spelled so that the test before it finds the same ones."""

import re
from collections.abc import Callable

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    Cursor,
    file_contents,
    has_attributes,
    has_global_storage,
    identity,
    initializer,
    is_public,
    is_register,
    is_static,
    kind,
    signature,
)
from neurovec.frontend.reading_order import ReadingOrder
from neurovec.frontend.scope import Scope
from neurovec.frontend.tree import Expr, Variable, pointer_to, read
from neurovec.frontend.tree_closures import is_captured, is_lambda
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.types import is_enum, is_reference, without_reference
from neurovec.refusal import Reason, RefusedError

_KEYWORD = re.compile(r"\b(?:bool|char|short|int|long|(?:un)?signed|float|double|void|const|true|false)\b")
_SCALARS = ("int", "float", "pointer")


class Names:
    def __init__(
        self,
        nest: Cursor,
        function: Cursor,
        scope: Scope,
        is_cxx: bool,
        is_private: Callable[[Cursor], bool],
        order: ReadingOrder,
    ) -> None:
        """`is_private` tells whether no pointer reaches a variable outside the function."""
        self.is_cxx = is_cxx
        self.outside: dict[Variable, Cursor] = {}
        self.has_using = False
        """A name in the nest may then mean something else before it."""
        self._nest, self._function, self._scope = nest, function, scope
        self._is_private, self._order = is_private, order

    def place(self, declaration: Cursor, mention: Cursor, number: int, in_a_callee: bool) -> Expr:
        """A variable in a register, or else a load."""
        category, name, scope = kind(declaration), declaration.spelling, self._scope
        if category not in (kinds.VARIABLE, kinds.PARAMETER) or _has_hidden_life(declaration):
            raise RefusedError(Reason.NOT_A_VARIABLE(name=name))
        type_, key = c_type(declaration.type), identity(declaration)
        is_global, is_own = has_global_storage(declaration), key in scope.declared
        is_adjusted = category == kinds.PARAMETER and not is_reference(declaration.type)
        if is_adjusted and type_.kind == "array" and type_.element:
            type_ = pointer_to(type_.element)
        if is_global and not is_own:
            name = self._global_name(declaration, mention, in_a_callee)
        elif self.is_cxx and self._is_out_of_reach(declaration, is_own, in_a_callee):
            raise RefusedError(Reason.HIDDEN_NAME(name=name))
        variable = Variable(name, type_, number, is_enum(without_reference(declaration.type)))
        self.outside[variable] = declaration
        if type_.kind in _SCALARS and key not in scope.escaped and not is_reference(declaration.type):
            # Only its own function can reach a static variable. In C++, a call of that may be out of sight.
            is_local = not is_global or (is_static(declaration) and not self.is_cxx)
            if is_local if is_own else is_global and self._is_private(declaration):
                return read(variable)
        if not self.is_cxx and is_register(declaration):  # C lets no one take its address.
            raise RefusedError(Reason.NOT_A_VARIABLE(name=name))
        return Expr("load", type_, (Expr("address", pointer_to(type_), value=variable),))

    def _is_out_of_reach(self, local: Cursor, is_own: bool, in_a_callee: bool) -> bool:
        """A lambda uses a static variable or a constant of the function around it without a capture."""
        if in_a_callee:
            return self._scope.names[local.spelling] != 1 or is_lambda(local.semantic_parent)
        if not is_own and local.type.get_canonical().is_const_qualified():
            return not is_lambda(self._function) or not is_captured(local.spelling, self._function)
        return _is_in_a_pack(local)

    def _global_name(self, declaration: Cursor, mention: Cursor, in_a_callee: bool) -> str:
        """An inlined function or a template's argument may bring one that the nest's function can't name."""
        names, parent = [declaration.spelling], declaration.semantic_parent
        refusal = RefusedError(Reason.HIDDEN_NAME(name=declaration.spelling))
        if self._is_declared_later(declaration):
            raise refusal
        while parent is not None and kind(parent) not in kinds.FUNCTIONS:
            if not is_public(parent) and (in_a_callee or not self._is_inside(parent.semantic_parent)):
                raise refusal
            if _has_no_sure_name(parent):
                if in_a_callee or self.has_using or mention.location != mention.extent.start:
                    raise refusal
                return str(declaration.spelling)
            if kind(parent) == kinds.NAMESPACE or kind(parent) in kinds.CLASSES:
                names[:0] = filter(None, [parent.displayname])
            parent = parent.semantic_parent
        is_hidden = not is_public(declaration) if self.is_cxx else names[0] in self._scope.names
        if parent is not None or (in_a_callee and is_hidden):
            raise refusal
        return "::" * self.is_cxx + "::".join(names)

    def _is_inside(self, record: Cursor) -> bool:
        scope = self._function
        while scope is not None and scope != record:
            scope = scope.semantic_parent
        return scope is not None

    def _is_declared_later(self, variable: Cursor) -> bool:
        """The functions in a class see all its members, so the class's place counts."""
        first = variable.canonical
        while kind(first.lexical_parent) in kinds.CLASSES:
            first = first.lexical_parent
        return first.location.file is not None and self._order.is_later(first, self._nest)


def _has_no_sure_name(scope: Cursor) -> bool:
    """For an unnamed namespace, `::gamma` would find the C library's function first. In `::Box<Tag>`,
    `Tag` would be looked up from the nest."""
    if kind(scope) == kinds.NAMESPACE:
        return not scope.spelling
    arguments = scope.displayname.partition("<")[2] if kind(scope) in kinds.CLASSES else ""
    return bool(re.search(r"\b[^\W\d]", _KEYWORD.sub("", arguments)))


def _has_hidden_life(variable: Cursor) -> bool:
    """Whether it may be missing, or code that the nest doesn't show initializes or reads it."""
    is_marked = has_attributes(variable) and re.search(rb"[(:](weak|cleanup)", signature(variable))
    # A class's constant needs no definition until its address is taken.
    is_inside = kind(variable.semantic_parent) in kinds.CLASSES and initializer(variable) is not None
    is_undefined = is_inside and variable.get_definition() is None
    return bool(is_marked) or is_undefined or variable.tls_kind.name == "DYNAMIC"


def _is_in_a_pack(variable: Cursor) -> bool:
    """An instantiation gives each element the name of the whole."""
    where = variable.location
    if where.file is None:
        return False
    return file_contents(variable.translation_unit, where.file)[: where.offset].rstrip().endswith(b"...")
