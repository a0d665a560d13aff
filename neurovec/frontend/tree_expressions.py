"""Turn libclang's expressions into those of the tree. Side effects become statements that run first."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    Cursor,
    binary_operator,
    children,
    constant,
    has_attributes,
    has_global_storage,
    identity,
    initializer,
    is_anonymous,
    is_static,
    kind,
    signature,
    unary_operator,
)
from neurovec.frontend.reports import is_report
from neurovec.frontend.scope import Scope
from neurovec.frontend.tree import (
    COMPARISONS,
    INT,
    LONG,
    THIS,
    VOID,
    Assign,
    Assume,
    CType,
    Expr,
    Field,
    If,
    Statement,
    Variable,
    assigned,
    cast,
    const,
    pointer_to,
    read,
    statements,
)
from neurovec.frontend.tree_loops import OLD_VALUE, is_zero
from neurovec.frontend.tree_objects import cells, constant_address
from neurovec.frontend.tree_types import MATHS, c_type, pointed_to
from neurovec.frontend.types import (
    class_of,
    enclosing_class,
    is_bool,
    is_reference,
    library_name,
    starts_with,
    without_reference,
)
from neurovec.refusal import Reason, RefusedError

Inline = Callable[[Cursor, list[Expr], Expr | None], Expr]
"""Adds a function's statements, given its arguments and `this`, and gives its result."""

NOTHING = Expr("const", VOID)
_MAX_DEPTH = 100
_ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^")


class TreeExpressions:
    """`place` gives what an expression denotes: a variable, a load, or else a value."""

    def __init__(self, scope: Scope, is_cxx: bool, inline: Inline, run: Callable[[Cursor], object]) -> None:
        self.output: list[Statement] = []
        self.line = 0
        self.bound: dict[int, Expr] = {}
        """The place that each declaration names."""
        self.outside: dict[Variable, Cursor] = {}
        self.inlining = 0
        self.objects: dict[Variable, dict[int, Expr]] = {}
        """The variables that stand for the parts of each local array or struct, by offset."""
        self.this = read(THIS)
        self.this_class: Cursor | None = None
        self._scope, self._is_cxx, self._inline, self._run = scope, is_cxx, inline, run
        self._numbers, self._depth = itertools.count(), 0

    @contextlib.contextmanager
    def collecting(self) -> Iterator[list[Statement]]:
        outer, self.output = self.output, []
        try:
            yield self.output
        finally:
            self.output = outer

    def new_number(self) -> int:
        return next(self._numbers)

    def new_variable(self, name: str, type_: CType) -> Expr:
        if type_.kind not in ("int", "float", "pointer"):
            raise RefusedError(Reason.LOCAL_OBJECT(name=name))
        return read(Variable(name, type_, self.new_number()))

    def assign(self, target: Expr, value: Expr) -> Expr:
        if target.op not in ("variable", "load") or target.type.kind not in ("int", "float", "pointer"):
            raise RefusedError(Reason.COPIES_OBJECT())
        self.output.append(Assign(target, cast(value, target.type), self.line))
        return target

    def saved(self, value: Expr, name: str = "value") -> Expr:
        return self.assign(self.new_variable(name, value.type), value)

    def fixed(self, place: Expr) -> Expr:
        """The same place, whatever happens later to the variables in its address."""
        if place.op == "load" and self._in_an_object(place):
            return place
        if place.op == "load":
            return Expr("load", place.type, (self.saved(place.args[0], "place"),))
        return place if place.op == "variable" else self.saved(place)

    def value(self, cursor: Cursor) -> Expr:
        return _decayed(self.place(cursor))

    def truth(self, cursor: Cursor) -> Expr:
        return _truth(self.value(cursor))

    def address(self, cursor: Cursor) -> Expr:
        return _address(self.place(cursor))

    def place(self, cursor: Cursor) -> Expr:
        if self._depth > _MAX_DEPTH:
            raise RefusedError(Reason.TOO_DEEP())
        self._depth += 1
        try:
            return self._as_variable(self._place(cursor))
        finally:
            self._depth -= 1

    def _target(self, cursor: Cursor) -> Expr:
        """The place of what is assigned. For a choice of objects, `place` would give a copy."""
        if not _names_an_object(cursor):
            raise RefusedError(Reason.ASSIGNS_TO_CHOICE())
        return self.place(cursor)

    def _in_an_object(self, load: Expr) -> tuple[Variable, int] | None:
        found = constant_address(load.args[0]) if self.objects else None
        return found if found and found[0] in self.objects else None

    def _as_variable(self, place: Expr) -> Expr:
        if place.op != "load" or not (found := self._in_an_object(place)):
            return place
        part = self.objects[found[0]].get(found[1])
        return part if part and part.type == place.type else place

    def _copy(self, target: Expr, source: Expr, clang_type: Any) -> Expr:
        parts = cells(without_reference(clang_type))
        if parts is None or target.op != "load" or source.op != "load":
            raise RefusedError(Reason.COPIES_OBJECT())
        addresses = [_address(self.fixed(place)) for place in (target, source)]
        for field, type_ in parts:
            members = (Expr("member", pointer_to(type_), (address,), field) for address in addresses)
            self.assign(*(self._as_variable(_pointee(member)) for member in members))
        return _pointee(addresses[0])

    def _place(self, cursor: Cursor) -> Expr:
        category = kind(cursor)
        if category in kinds.LITERALS or category == kinds.SIZEOF:
            return _constant(cursor) or _unsupported(cursor)
        if category == kinds.NAME:
            return self._name(cursor)
        if category == kinds.THIS:
            return self.this
        if category == kinds.MEMBER:
            return self._member(cursor)
        if category == kinds.CALL:
            return self._call(cursor)
        parts = [part for part in children(cursor) if kind(part) in kinds.EXPRESSIONS]
        if category == kinds.PARENTHESES:
            return self.place(parts[-1])
        if category == kinds.IMPLICIT or category in kinds.CASTS:
            return self._cast(cursor, parts)
        if category == kinds.SUBSCRIPT:
            return _pointee(self._binary("+", *self._values(parts)))
        if category == kinds.UNARY:
            return self._unary(cursor, parts[0])
        if category in (kinds.BINARY, kinds.COMPOUND_ASSIGNMENT):
            return self._operation(cursor, *parts)
        if category == kinds.CONDITIONAL and is_report(parts[2]) and c_type(cursor.type) == VOID:  # `assert`
            self.output.append(Assume(self.truth(parts[0]), True, self.line))
            return self.place(parts[1])
        if category == kinds.CONDITIONAL:
            return self._select(self.value(parts[0]), *(lambda x=part: self.value(x) for part in parts[1:]))
        if category == kinds.STATEMENT_EXPRESSION and (block := children(children(cursor)[0])):
            has_value = c_type(cursor.type) != VOID
            if any(map(self._run, block[: len(block) - has_value])):
                raise RefusedError(Reason.LEAVES_EARLY())
            return self.saved(self.value(block[-1])) if has_value else NOTHING
        return _unsupported(cursor)

    def _values(
        self, cursors: Sequence[Cursor], evaluate: Callable[[Cursor], Expr] | None = None
    ) -> list[Expr]:
        """Operands from left to right. One still to be computed must not see a later one's effects."""
        values: list[Expr] = []
        for cursor in cursors:
            start = len(self.output)
            value = (evaluate or self.value)(cursor)
            self._check_order(values, self.output[start:])
            values.append(value)
        return values

    def _check_order(self, earlier: Sequence[Expr], effects: list[Statement]) -> None:
        if effects and earlier:
            nodes = [node for value in earlier for node in value.walk()]
            stores = any(isinstance(x, Assign) and x.target.op == "load" for x in statements(effects))
            changed = set(map(read, assigned(effects)))
            if any(node in changed or node.op == "call" or (stores and node.op == "load") for node in nodes):
                raise RefusedError(Reason.SIDE_EFFECTS())

    def _name(self, cursor: Cursor) -> Expr:
        declaration = cursor.referenced
        if declaration is None:
            return _constant(cursor) or _unsupported(cursor)
        # As clang does, which then forms no multiply-add from two such constants.
        is_constant = (
            kind(declaration) == kinds.ENUM_CONSTANT or cursor.type.get_canonical().is_const_qualified()
        )
        if is_constant and (folded := _constant(cursor)):
            return folded
        key = identity(declaration.canonical)
        if key not in self.bound:
            self.bound[key] = self._outside(declaration, cursor)
        return self.bound[key]

    def _outside(self, declaration: Cursor, mention: Cursor) -> Expr:
        category, name, scope = kind(declaration), declaration.spelling, self._scope
        if category not in (kinds.VARIABLE, kinds.PARAMETER) or _has_hidden_life(declaration):
            raise RefusedError(Reason.NOT_A_VARIABLE(name=name))
        type_, key, is_global = (
            c_type(declaration.type),
            identity(declaration),
            has_global_storage(declaration),
        )
        if category == kinds.PARAMETER and type_.element and not is_reference(declaration.type):
            type_ = pointer_to(type_.element)
        if is_global and key not in scope.declared:
            name = self._global_name(declaration, mention)
        variable = Variable(name, type_, self.new_number())
        self.outside[variable] = declaration
        in_register = type_.kind in ("int", "float", "pointer") and key in scope.declared - scope.escaped
        # Only its own function can reach a static variable. In C++, a call of that may be out of sight.
        is_private = not is_global or (is_static(declaration) and not self._is_cxx)
        if in_register and is_private and not is_reference(declaration.type):
            return read(variable)
        return Expr("load", type_, (Expr("address", pointer_to(type_), value=variable),))

    def _global_name(self, declaration: Cursor, mention: Cursor) -> str:
        """The name by which the nest's function reaches a global, which an inlined function may have used."""
        names, parent = [declaration.spelling], declaration.semantic_parent
        while parent is not None and kind(parent) not in kinds.FUNCTIONS:
            if kind(parent) == kinds.NAMESPACE and not parent.spelling:
                # No qualifier names this namespace: `::gamma` would find the C library's function first.
                if self.inlining or mention.location != mention.extent.start:
                    raise RefusedError(Reason.HIDDEN_NAME(name=names[-1]))
                return str(names[-1])
            if kind(parent) == kinds.NAMESPACE or kind(parent) in kinds.CLASSES:
                names[:0] = filter(None, [parent.displayname])
            parent = parent.semantic_parent
        if parent is not None or (self.inlining and not self._is_cxx and names[0] in self._scope.names):
            raise RefusedError(Reason.HIDDEN_NAME(name=names[-1]))
        return "::" * self._is_cxx + "::".join(names)

    def _member(self, cursor: Cursor) -> Expr:
        field = cursor.referenced
        if field is None or kind(field) != kinds.FIELD:
            return _unsupported(cursor)
        record, bits = field.semantic_parent, field.get_field_offsetof()
        if field.is_bitfield() or bits < 0 or is_anonymous(record) or kind(record) == kinds.UNION:
            raise RefusedError(Reason.ODD_MEMBER(name=field.spelling))
        c_type(cursor.type)  # It may be volatile through its object.
        type_ = pointer_to(c_type(field.type)) if is_reference(field.type) else c_type(field.type)
        owner = self._owner(cursor)
        place = _pointee(Expr("member", pointer_to(type_), (owner,), Field(field.spelling, bits // 8)))
        return _pointee(place) if is_reference(field.type) else place

    def _owner(self, member: Cursor) -> Expr:
        """The address of the object that a member belongs to."""
        written = [part for part in children(member) if kind(part) in kinds.EXPRESSIONS]
        if written:
            owner = self.value(written[0])
            return _address(owner) if owner.type.kind == "record" else owner
        if not starts_with(self.this_class, enclosing_class(member.referenced)):
            raise RefusedError(Reason.BASE_CLASS())
        return self.this

    def _cast(self, cursor: Cursor, parts: list[Cursor]) -> Expr:
        if len(parts) != 1 or any(kind(part) == kinds.MEMBER_REFERENCE for part in children(cursor)):
            return (not parts and _constant(cursor)) or _unsupported(cursor)
        # libclang shows `va_arg(list, T)`, `decltype(x)()` and tests of types as implicit casts too.
        if kind(cursor) == kinds.IMPLICIT and cursor.extent != parts[0].extent:
            return _constant(cursor) or _unsupported(cursor)
        type_, operand, source = c_type(cursor.type), self.place(parts[0]), pointed_to(parts[0].type)
        if (target := _class_pointed_to(cursor)) and _class_pointed_to(parts[0]) not in (None, target):
            if not starts_with(source.get_declaration(), target):
                raise RefusedError(Reason.BASE_CLASS())
            if type_.kind == "record":
                return _pointee(cast(_address(operand), pointer_to(type_)))
        if type_.kind == "void":
            return self.discard(operand)
        # libclang shows an array parameter with its written type, though it is a pointer.
        if type_.kind in ("array", "record") or (type_ == operand.type and not is_bool(cursor.type)):
            return operand
        value = _decayed(operand)
        if is_bool(cursor.type):
            return operand if is_bool(parts[0].type) else cast(_truth(value), type_)
        is_reinterpreted = kind(cursor) != kinds.IMPLICIT and kind(_bare(parts[0])) != kinds.IMPLICIT
        may_be_object = operand.op in ("load", "variable") and kind(parts[0]) != kinds.CALL
        if self._is_cxx and type_.kind != "pointer":  # As in `(int &)row[k]`, which keeps the bits.
            may_be_object |= _names_an_object(parts[0]) or operand.op == "select"
        if (value.type.kind == "pointer") != (type_.kind == "pointer") or (
            is_reinterpreted and may_be_object
        ):
            return _unsupported(cursor)
        return _folded(cursor, cast(value, type_))

    def discard(self, value: Expr) -> Expr:
        if any(node.op == "call" for node in value.walk()):  # It may set errno.
            self.saved(value)
        return NOTHING

    def _unary(self, cursor: Cursor, part: Cursor) -> Expr:
        op = unary_operator(cursor)
        if op.endswith(("++", "--")):
            place = self.fixed(self._target(part))
            before = self.saved(place, OLD_VALUE) if op.startswith("x") else place
            one = const(1, place.type if place.type.kind == "float" else _promoted(place.type))
            self._update(op[-1], place, one, part)
            return before
        if op == "&":
            return self.address(part)
        value = self.value(part)
        if op in ("+", "__extension__"):
            return value
        if op == "*":
            c_type(cursor.type)
            return _pointee(value)
        if op == "!":
            return cast(is_zero(value), c_type(cursor.type))
        if op not in ("-", "~"):
            return _unsupported(cursor)
        return _folded(cursor, Expr("negate" if op == "-" else op, value.type, (value,)))

    def _operation(self, cursor: Cursor, left: Cursor, right: Cursor) -> Expr:
        op = binary_operator(cursor)
        if op == ",":
            self.discard(self.place(left))
            return self.place(right)
        if op in ("&&", "||"):
            first = _truth(self.value(left))
            sides = (lambda: _truth(self.value(right)), lambda: const(op == "||", INT))
            return cast(self._select(first, *(sides if op == "&&" else sides[::-1])), c_type(cursor.type))
        if op == "=" or kind(cursor) == kinds.COMPOUND_ASSIGNMENT:
            value, start = self.value(right), len(self.output)
            place = self._target(left)
            self._check_order([value], self.output[start:])
            if place.type.kind == "record":
                return self._copy(place, value, left.type)
            if place.op == "load" and any(node.op == "load" for node in place.args[0].walk()):
                place = self.fixed(place)  # The result is read from it again.
            return self.assign(place, value) if op == "=" else self._update(op[:-1], place, value, left)
        if op not in _ARITHMETIC + COMPARISONS:
            return _unsupported(cursor)
        result = self._binary(op, *self._values([left, right]))
        return _folded(cursor, cast(result, c_type(cursor.type)) if op in COMPARISONS else result)

    def _update(self, op: str, place: Expr, change: Expr, cursor: Cursor) -> Expr:
        """clang has converted `change` to the type that the operation is done in."""
        if is_bool(cursor.type):
            return _unsupported(cursor)
        if place.type.kind == "pointer":
            return self.assign(place, self._binary(op, place, change))
        type_ = _promoted(place.type) if op in ("<<", ">>") else change.type
        return self.assign(place, self._binary(op, cast(place, type_), change))

    def _binary(self, op: str, left: Expr, right: Expr) -> Expr:
        if op in COMPARISONS:
            return Expr(op, INT, (left, right))
        if right.type.kind == "pointer" and op == "+":
            left, right = right, left
        if left.type.kind != "pointer":
            return Expr(op, left.type, (left, right))
        if right.type.kind == "pointer":
            raise RefusedError(Reason.POINTER_AS_DATA())
        distance = Expr("*", LONG, (cast(right, LONG), self._element_size(left)))
        return Expr("offset", left.type, (left, Expr("negate", LONG, (distance,)) if op == "-" else distance))

    def _element_size(self, pointer: Expr) -> Expr:
        element = pointer.type.element
        assert element is not None
        if element.size:
            return const(element.size)
        # The lengths are part of a variable's type, so they are taken from the variable.
        root = pointer
        while root.op == "offset" or (root.op == "cast" and root.value == "decay"):
            root = root.args[0]
        if element.element is None or root.value not in self.outside or self.inlining:
            raise RefusedError(Reason.VARIABLE_LENGTH())
        while root.type != pointer.type:
            root = _decayed(_pointee(root))
        length = Expr("length", LONG, (root,))
        return Expr("*", LONG, (length, self._element_size(_decayed(_pointee(root)))))

    def _select(self, test: Expr, then: Callable[[], Expr], otherwise: Callable[[], Expr]) -> Expr:
        if test.op == "const" and isinstance(test.value, int):  # clang emits one side alone.
            return then() if test.value else otherwise()
        sides = []
        for side in (then, otherwise):
            with self.collecting() as effects:
                sides.append((effects, side()))
        (first_effects, first), (second_effects, second) = sides
        if not first_effects and not second_effects:
            return Expr("select", first.type, (_truth(test), first, second))
        result = NOTHING if first.type == VOID else self.new_variable("choice", first.type)
        for effects, value in sides if result is not NOTHING else ():
            effects.append(Assign(result, value, self.line))
        self.output.append(If(_truth(test), tuple(first_effects), tuple(second_effects), self.line))
        return result

    def _call(self, cursor: Cursor) -> Expr:
        callee, arguments, parts = cursor.referenced, list(cursor.get_arguments()), children(cursor)
        if callee is not None and kind(callee) == kinds.CONSTRUCTOR:
            raise RefusedError(Reason.COPIES_OBJECT())
        if callee is None or kind(callee) not in (kinds.FUNCTION, kinds.METHOD) or not parts:
            raise RefusedError(Reason.INDIRECT_CALL())
        name, target = callee.spelling.removeprefix("__builtin_"), _stripped(parts[0])
        is_method = kind(callee) == kinds.METHOD and not callee.is_static_method()
        is_operator = (
            name.startswith("operator") and len(parts) > 1 and _stripped(parts[1]).referenced == callee
        )
        if not is_operator and (
            kind(target) not in (kinds.NAME, kinds.MEMBER) or target.referenced != callee
        ):
            raise RefusedError(Reason.INDIRECT_CALL())
        if is_operator and name == "operator=" and callee.is_default_method():
            source, place = self._values(arguments[::-1], self.place)
            return self._copy(place, source, cursor.type)
        definition = callee.get_definition()
        if callee.spelling == "__builtin_expect":
            return self._values(arguments)[0]
        if definition is None and name in MATHS and _is_from_libm(callee, name):
            return Expr("call", c_type(cursor.type), tuple(self._values(arguments)), name)
        if library_name(callee) in ("min", "max") and len(arguments) == 2:
            first, second = self._values(arguments, lambda argument: self.saved(self.value(argument)))
            test = Expr("<", INT, (first, second) if name == "max" else (second, first))
            return Expr("select", first.type, (test, second, first))
        if definition is None or callee.is_virtual_method():
            raise RefusedError(Reason.CALL_UNSEEN(name=callee.spelling))
        this = None
        if is_method:
            this = self.saved(_address(self.place(arguments.pop(0))) if is_operator else self._owner(target))
        elif kind(target) == kinds.MEMBER and not is_operator:
            return _unsupported(cursor)
        parameters = list(definition.get_arguments())
        if len(parameters) != len(arguments):
            raise RefusedError(Reason.CALL_UNSEEN(name=callee.spelling))
        # libclang gives a default argument's value alone, whatever effects it has.
        for parameter, argument in zip(callee.get_arguments(), arguments, strict=False):
            if argument.extent.start.file is None and _may_have_effects(parameter):
                raise RefusedError(Reason.SIDE_EFFECTS())
        given = [self.bind(*pair) for pair in zip(parameters, arguments, strict=True)]
        return self._inline(definition, given, this)

    def bind(self, declaration: Cursor, initial: Cursor | None) -> Expr:
        """The place of a new variable or parameter, with its first value in it."""
        type_ = c_type(declaration.type)
        if is_reference(declaration.type) and initial is not None:
            # A reference may be bound to a copy, which libclang doesn't show.
            if _names_an_object(initial):
                return self.fixed(self.place(initial))
            if not _is_temporary(initial):
                raise RefusedError(Reason.CONST_REFERENCE(name=declaration.spelling))
            return self.saved(self.value(initial))
        if kind(declaration) == kinds.PARAMETER and type_.element:
            type_ = pointer_to(type_.element)
        if type_.element and type_.element.kind == "array" and not type_.element.size:
            raise RefusedError(Reason.VARIABLE_LENGTH())
        if type_.kind in ("array", "record"):
            return self._new_object(declaration, type_, initial)
        variable = self.new_variable(declaration.spelling or "unused", type_)
        return self.assign(variable, const(0, type_) if initial is None else self.value(initial))

    def _new_object(self, declaration: Cursor, type_: CType, initial: Cursor | None) -> Expr:
        name = declaration.spelling or "unused"
        refusal = RefusedError(Reason.LOCAL_OBJECT(name=name))
        if (parts := cells(declaration.type)) is None:
            raise refusal
        if initial is not None and self._is_cxx and kind(call := _stripped(initial)) == kinds.CALL:
            if call.referenced is None or not call.referenced.is_default_method():
                raise refusal
            if kind(call.referenced) == kinds.CONSTRUCTOR:
                initial = next(call.get_arguments(), None)
        whole = Variable(name, type_, self.new_number())
        own = {field.offset: self.new_variable(f"{name}_{field.name}", cell) for field, cell in parts}
        self.objects[whole], place = own, _pointee(Expr("address", pointer_to(type_), value=whole))
        if initial is not None and kind(initial) != kinds.INITIALIZER_LIST:
            return self._copy(place, self.place(initial), declaration.type)
        given = children(initial) if initial is not None else []
        for part, cursor in zip(own.values(), itertools.chain(given, itertools.repeat(None)), strict=False):
            value = const(0, part.type) if cursor is None else self.value(cursor)
            if value.type.kind not in ("int", "float"):
                raise refusal
            self.assign(part, value)
        return place

    def declare(self, declaration: Cursor) -> None:
        self.bound[identity(declaration.canonical)] = self.bind(declaration, initializer(declaration))


def _is_from_libm(callee: Cursor, name: str) -> bool:
    """A function of the user's may have the same name, in a namespace or with other types."""
    if callee.spelling.startswith("__builtin_"):
        return True
    real = "float" if name.endswith("f") and name[:-1] in MATHS else "double"
    has_type = name.endswith("abs") or c_type(callee.result_type).name == real
    return has_type and callee.mangled_name.removeprefix("_") == name


def _has_hidden_life(variable: Cursor) -> bool:
    """Whether it may be missing, or code that the nest doesn't show initializes or reads it."""
    is_marked = has_attributes(variable) and re.search(rb"[(:](weak|cleanup)", signature(variable))
    # A class's constant needs no definition until its address is taken.
    is_inside = kind(variable.semantic_parent) in kinds.CLASSES and initializer(variable) is not None
    is_undefined = is_inside and variable.get_definition() is None
    return bool(is_marked) or is_undefined or variable.tls_kind.name == "DYNAMIC"


def _may_have_effects(cursor: Cursor) -> bool:
    category = kind(cursor)
    is_step = category == kinds.UNARY and unary_operator(cursor).endswith(("++", "--"))
    is_store = category == kinds.BINARY and binary_operator(cursor) == "="
    is_active = category in (kinds.CALL, kinds.COMPOUND_ASSIGNMENT)
    return is_step or is_store or is_active or any(map(_may_have_effects, children(cursor)))


def _class_pointed_to(cursor: Cursor) -> int | None:
    target = pointed_to(cursor.type)
    return class_of(target) if c_type(target).kind == "record" else None


def _unsupported(cursor: Cursor) -> Expr:
    raise RefusedError(Reason.UNKNOWN_EXPRESSION())


def _constant(cursor: Cursor) -> Expr | None:
    type_ = c_type(cursor.type)
    number = constant(cursor) if type_.kind in ("int", "float") else None
    if number is None or math.isnan(number):
        return None
    # libclang gives a long double as a double, in which `LDBL_MIN` is 0 and `1e30L` another number.
    if type_.size > 8:
        return None
    return const(number, type_) if type_.kind == "float" else cast(const(int(number)), type_)


def _folded(cursor: Cursor, value: Expr) -> Expr:
    is_constant = value.args and all(operand.op == "const" for operand in value.args)
    return (is_constant and value.type.size <= 8 and _constant(cursor)) or value


def _truth(value: Expr) -> Expr:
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


def _pointee(pointer: Expr) -> Expr:
    if pointer.type.element is None:
        raise RefusedError(Reason.UNKNOWN_EXPRESSION())
    return Expr("load", pointer.type.element, (pointer,))


def _address(place: Expr) -> Expr:
    if place.op != "load":
        raise RefusedError(Reason.ADDRESS_OF_LOCAL())
    return place.args[0]


def _decayed(place: Expr) -> Expr:
    if place.type.kind != "array" or place.type.element is None:
        return place
    return Expr("cast", pointer_to(place.type.element), (_address(place),), "decay")


def _promoted(type_: CType) -> CType:
    return type_ if type_.kind == "int" and type_.size >= INT.size else INT


def _names_an_object(cursor: Cursor) -> bool:
    """Whether it is plainly a variable, an element, a member, a pointee or a reference that a call gives."""
    cursor = _unconverted(cursor)
    category, named = kind(cursor), cursor.referenced
    if category == kinds.CALL:
        is_plain = named is not None and kind(named) in (kinds.FUNCTION, kinds.METHOD)
        return is_plain and is_reference(named.result_type) and library_name(named) not in ("min", "max")
    if category == kinds.NAME:
        return named is not None and kind(named) in (kinds.VARIABLE, kinds.PARAMETER)
    if category == kinds.IMPLICIT and class_of(cursor.type) and len(inner := children(cursor)) == 1:
        return c_type(cursor.type).kind == "record" and _names_an_object(inner[0])  # As its base class.
    is_pointee = category == kinds.UNARY and unary_operator(cursor) == "*"
    return is_pointee or category in (kinds.SUBSCRIPT, kinds.MEMBER)


def _is_temporary(cursor: Cursor) -> bool:
    """Whether it is plainly the result of arithmetic, of a conversion or of a call."""
    cursor = _unconverted(cursor)
    category, named = kind(cursor), cursor.referenced
    if category == kinds.CALL:
        return named is not None and not is_reference(named.result_type)
    if category == kinds.BINARY:
        return binary_operator(cursor) in _ARITHMETIC + COMPARISONS
    if category == kinds.UNARY:
        return unary_operator(cursor) in ("-", "+", "~", "!", "x++", "x--")
    return category in kinds.LITERALS or (category == kinds.IMPLICIT and len(children(cursor)) == 1)


def _unconverted(cursor: Cursor) -> Cursor:
    """Without parentheses, and without the implicit casts that at most add `const`."""

    def plain(clang_type: Any) -> list[str]:
        words = clang_type.get_canonical().spelling.replace("*", " * ").split()
        return [word for word in words if word != "const"]

    while kind(cursor) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(cursor)) == 1:
        if plain(cursor.type) != plain(inner[0].type):
            break
        cursor = inner[0]
    return cursor


def _bare(cursor: Any) -> Cursor:
    while kind(cursor) == kinds.PARENTHESES:
        cursor = children(cursor)[-1]
    return cursor


def _stripped(cursor: Cursor) -> Cursor:
    while kind(cursor) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(cursor)) == 1:
        cursor = inner[0]
    return cursor
