"""Evaluate C and C++ expressions symbolically. Whatever isn't understood is refused."""

import contextlib
import itertools
from collections.abc import Callable

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    Cursor,
    binary_operator,
    children,
    constant,
    identity,
    initializer,
    is_anonymous,
    kind,
    unary_operator,
)
from neurovec.frontend.library import Container, apply_function, is_container, known_function
from neurovec.frontend.machine import Machine, Memory, Operand, negation
from neurovec.frontend.scope import Scope
from neurovec.frontend.types import (
    class_of,
    enclosing_class,
    has_variable_length,
    in_template,
    is_bool,
    is_dependent,
    is_enum,
    is_reference,
    library_name,
    list_may_hide_calls,
    reduce_type,
)
from neurovec.frontend.values import (
    ADDRESS,
    BOOL,
    INT,
    OFFSET,
    TO_BOOL,
    VOID,
    Value,
    Variable,
    const,
)
from neurovec.frontend.variables import Variables
from neurovec.refusal import Reason, RefusedError

RunFunction = Callable[[Cursor, list[Operand], Value | None], Operand]
_MAX_DEPTH = 120  # Python's own limit would strike inside a call into libclang.
_ASSIGNMENTS = ("+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^=")


class Expressions:
    def __init__(self, machine: Machine, scope: Scope, run_function: RunFunction) -> None:
        self.machine = machine
        self.variables = Variables(machine, scope, self._preview)
        self.this = Value("outer", ADDRESS, info=Variable(ADDRESS))
        self.this_class = scope.owner
        self._run_function = run_function
        self._depth = 0
        self._handlers: dict[int, Callable[[Cursor], Operand]] = {
            kinds.NAME: self._name,
            kinds.THIS: lambda cursor: machine.convert(self.this, reduce_type(cursor.type)),
            kinds.STRING: self._string,
            kinds.MEMBER: self._member,
            kinds.SUBSCRIPT: self._subscript,
            kinds.UNARY: self._unary,
            kinds.BINARY: self._binary,
            kinds.COMPOUND_ASSIGNMENT: self._binary,
            kinds.CONDITIONAL: self._conditional,
            kinds.CALL: self._call,
            kinds.INITIALIZER_LIST: self._initializer_list,
            kinds.PARENTHESES: lambda cursor: self.evaluate(children(cursor)[-1]),
            **dict.fromkeys((*kinds.LITERALS, kinds.SIZEOF), self._literal),
            **dict.fromkeys((*kinds.CASTS, kinds.IMPLICIT, kinds.COMPOUND_LITERAL), self._cast),
        }

    def evaluate(self, cursor: Cursor) -> Operand:
        handler = self._handlers.get(kind(cursor))
        if handler is None:
            raise RefusedError(Reason.UNKNOWN_EXPRESSION())
        if self._depth > _MAX_DEPTH:
            raise RefusedError(Reason.TOO_DEEP())
        self._depth += 1
        try:
            return handler(cursor)
        finally:
            self._depth -= 1

    def value(self, cursor: Cursor) -> Value:
        return self.machine.read(self.evaluate(cursor))

    def referent(self, cursor: Cursor) -> Operand:
        """What a reference is bound to. libclang shows the end of temporaries' lives as it does a read."""
        inner = children(cursor) if kind(cursor) == kinds.IMPLICIT else []
        is_wrapper = len(inner) == 1 and inner[0].type.get_canonical() == cursor.type.get_canonical()
        return self.evaluate(inner[0] if is_wrapper else cursor)

    def start_counter(self, declaration: Cursor) -> None:
        """Note the first value of a variable that a `for` header declares."""
        initial = initializer(declaration)
        if initial is not None:
            value, place = self.value(initial), self.variables.lookup(declaration)
            if isinstance(place, Variable):
                self.machine.write(place, value)

    def _preview(self, cursor: Cursor) -> Value | None:
        with self.machine.before_loop(), contextlib.suppress(RefusedError):
            return self.value(cursor)
        return None

    def _name(self, cursor: Cursor) -> Operand:
        # In an instantiation, a template parameter names nothing and holds its argument.
        if cursor.referenced is None and len(argument := _operands(cursor)) == 1:
            return self.evaluate(argument[0])
        return self.variables.lookup(cursor)

    def _string(self, cursor: Cursor) -> Operand:
        type_ = reduce_type(cursor.type)
        return Memory(Value("object", ADDRESS, info=Variable(type_)), type_)

    def _literal(self, cursor: Cursor) -> Value:
        number, type_ = constant(cursor), reduce_type(cursor.type)
        if number is not None:
            return const(number, type_)
        # The size of a variable-length array runs its operand.
        for operand in _operands(cursor):
            if not is_dependent(operand.type) and self.evaluate(operand).type.kind == "int":
                raise RefusedError(Reason.VARIABLE_LENGTH())
        return Value("symbol", type_)

    def _cast(self, cursor: Cursor) -> Operand:
        parts = children(cursor)
        inner = [part for part in parts if kind(part) in kinds.EXPRESSIONS]
        # libclang shows `offsetof(S, a[i])` as it would a cast of `i`. A designated initializer has no type.
        if any(kind(part) == kinds.MEMBER_REFERENCE for part in parts) and reduce_type(cursor.type) != VOID:
            inner = []
        if len(inner) != 1:
            if not inner and (number := constant(cursor)) is not None:
                return const(number, reduce_type(cursor.type))
            reduce_type(cursor.type)
            raise RefusedError(Reason.UNKNOWN_EXPRESSION())
        # Rows are told apart by their spelling, though one `int[n]` may be longer than another.
        if kind(cursor) in kinds.CASTS and self.machine.in_loop and has_variable_length(cursor.type):
            raise RefusedError(Reason.VARIABLE_LENGTH())
        operand, type_ = self.evaluate(inner[0]), reduce_type(cursor.type)
        if type_.kind == "record" and operand.type != type_:
            step = _step_between(class_of(inner[0].type), class_of(cursor.type))
            return Memory(self.machine.offset(self.machine.address_of(operand), step), type_)
        if type_.kind == operand.type.kind == "pointer" and (target := class_of(cursor.type)):
            source = class_of(inner[0].type)
            if source and source != target:
                moved = self.machine.offset(self.machine.read(operand), _step_between(source, target))
                return self.machine.convert(moved, type_)
        if type_ == BOOL and is_bool(cursor.type) and not is_bool(inner[0].type):
            if isinstance(operand, Value) and operand.op == "const":
                return const(int(bool(operand.info)), BOOL)
            if operand.type.kind in ("int", "float"):
                return Value("convert", BOOL, (self.machine.read(operand),), TO_BOOL)
        # libclang shows an array parameter with its written type, though it is a pointer.
        if operand.type == type_ or type_.kind == "array":
            # A read makes a copy, which no later write changes. Its type is never const.
            is_read = kind(cursor) == kinds.IMPLICIT and not cursor.type.get_canonical().is_const_qualified()
            return self.machine.read(operand) if is_read and operand.type.is_scalar else operand
        if kind(cursor) != kinds.IMPLICIT and _casts_to_reference(cursor):
            return Memory(self.machine.address_of(operand), type_)
        return self.machine.convert(self.machine.read(operand), type_)

    def _object(self, member: Cursor) -> Value:
        """The address of the object that `member` belongs to."""
        if (written := _written_object(member)) is not None:
            return self._object_address(self.evaluate(written))
        # libclang hides an implicit `this`, and with it the step to a base class.
        owner = enclosing_class(member.referenced)
        if owner == self.this_class:
            return self.this
        # A base may occur twice, as in `Left::count` and `Right::count`.
        path = [x.spelling if kind(x) == kinds.TYPE_REFERENCE else identity(member) for x in children(member)]
        return self.machine.offset(self.this, _step_between(self.this_class, owner, *path))

    def _run_object(self, member: Cursor) -> None:
        """Evaluate the object of a static member for its effects, as in `p++->count`."""
        if kind(member) == kinds.MEMBER and (written := _written_object(member)) is not None:
            self.evaluate(written)

    def _object_address(self, operand: Operand) -> Value:
        is_object = operand.type.kind == "record"
        return self.machine.address_of(operand) if is_object else self.machine.read(operand)

    def _member(self, cursor: Cursor) -> Operand:
        field = cursor.referenced
        if field is None:
            raise RefusedError(Reason.DEPENDS_ON_TEMPLATE())
        if kind(field) != kinds.FIELD:
            self._run_object(cursor)
            return self.variables.lookup(cursor)
        if field.is_bitfield():
            raise RefusedError(Reason.BIT_FIELD())
        bits = field.get_field_offsetof()
        offset = const(bits // 8) if bits >= 0 else Value("symbol", OFFSET, info=field.spelling)
        address = self.machine.offset(self._object(cursor), offset)
        if is_anonymous(record := field.semantic_parent):  # libclang hides the step into it.
            address = self.machine.offset(address, Value("symbol", OFFSET, info=f"{identity(record):x}"))
        if is_reference(field.type):
            address = self.machine.read(Memory(address, ADDRESS))
        return Memory(address, reduce_type(cursor.type))

    def _subscript(self, cursor: Cursor) -> Operand:
        type_ = reduce_type(cursor.type)
        base, index = (self.value(child) for child in children(cursor))
        if base.type.kind == "pointer" and not base.type.element_size and type_.kind == "array":
            # A row of a variable-length array.
            row = Value("symbol", OFFSET, info=cursor.type.spelling)
            return Memory(self.machine.offset(base, self.machine.binary("*", index, row)), type_)
        return Memory(self.machine.binary("+", base, index), type_)

    def _unary(self, cursor: Cursor) -> Operand:
        return self._unary_operation(unary_operator(cursor), self.evaluate(children(cursor)[0]), cursor)

    def _unary_operation(self, op: str, operand: Operand, cursor: Cursor) -> Operand:
        machine, type_ = self.machine, reduce_type(cursor.type)
        if op == "&":
            return machine.convert(machine.address_of(operand), type_)
        if op in ("+", "__extension__"):
            return operand
        value = machine.read(operand)
        if op == "*":
            return Memory(value, type_)
        if op.endswith(("++", "--")):
            self._update(op[-1], operand, value, const(1, INT))
            return value if op.startswith("x") else operand
        if op == "-" and isinstance(value.info, int | float):
            return const(-value.info, type_)
        if op in ("-", "~", "!"):
            return machine.apply("negate" if op == "-" else op, type_, value)
        raise RefusedError(Reason.OPERATOR(op=op))

    def _binary(self, cursor: Cursor) -> Operand:
        op, (left, right) = binary_operator(cursor), children(cursor)
        if op == "=" and reduce_type(left.type).kind == "record":  # In C, clang finds a struct's place first.
            place = self.evaluate(left)
            return self._assign(place, self.value(right))
        return self._binary_operation(op, left, right)

    def _assign(self, place: Operand, value: Value) -> Operand:
        self.machine.write(place, value)
        return self.machine.borrow(self.machine.convert(value, place.type), place)

    def _binary_operation(self, op: str, left: Cursor, right: Cursor) -> Operand:
        machine = self.machine
        if op == ",":
            self.evaluate(left)
            return self.evaluate(right)
        if op in ("&&", "||"):
            first = self.value(left)
            second, _ = machine.branch(
                first if op == "&&" else negation(first), lambda: self.value(right), lambda: first
            )
            return machine.apply(op, BOOL, first, second)
        if op == "=" or op in _ASSIGNMENTS:
            if op not in ("=", "&=", "|=", "^=") and is_bool(left.type):
                raise RefusedError(Reason.OPERATOR_ON_BOOL(op=op))
            value, place = self.value(right), self.evaluate(left)
            if op == "=":
                return self._assign(place, value)
            return machine.borrow(self._update(op[:-1], place, machine.read(place), value), place)
        if op in (".*", "->*", "<=>"):
            raise RefusedError(Reason.OPERATOR(op=op))
        return machine.binary(op, self.value(left), self.value(right))

    def _update(self, op: str, place: Operand, old: Value, change: Value) -> Value:
        machine = self.machine
        may_wrap = old.op == change.op == "const" and old.type.size < INT.size
        if op in "+-" and old.type.kind == change.type.kind == "int" and not may_wrap:
            # The same as promoting and truncating, and it shows a narrow counter to be a counter.
            new = machine.apply(op, old.type, old, machine.convert(change, old.type))
        else:
            new = machine.convert(machine.binary(op, old, change), old.type)
        machine.write(place, new)
        return new

    def _conditional(self, cursor: Cursor) -> Operand:
        test, then, otherwise = children(cursor)
        machine, condition = self.machine, self.value(test)
        first, second = machine.branch(condition, lambda: self._both(then), lambda: self._both(otherwise))
        return machine.borrow(machine.select(condition, first[1], second[1]), first[0], second[0])

    def _both(self, cursor: Cursor) -> tuple[Operand, Value]:
        operand = self.evaluate(cursor)
        return operand, self.machine.read(operand)

    def _initializer_list(self, cursor: Cursor) -> Operand:
        written = _operands(cursor)
        parts, type_ = [self.value(child) for child in written], reduce_type(cursor.type)
        if type_.is_scalar:
            return self.machine.convert(parts[0], type_) if parts else const(0, type_)
        is_plain = type_ == VOID or cursor.type.is_pod()  # Destructors and defaults don't show.
        if not is_plain or list_may_hide_calls(cursor.type, [child.type for child in written]):
            raise RefusedError(Reason.CONSTRUCTS(type=cursor.type.spelling))
        return Value("aggregate", type_, tuple(parts))

    def _call(self, cursor: Cursor) -> Operand:
        callee, arguments = cursor.referenced, list(cursor.get_arguments())
        if callee is None or not _calls_by_name(cursor, callee):
            if len(arguments) == len(_operands(cursor)) == 1 and _copies_plain_object(cursor, arguments[0]):
                return self.value(arguments[0])  # An elided copy.
            for child in arguments:
                reduce_type(child.type)
            raise RefusedError(Reason.INDIRECT_CALL())
        name = callee.spelling
        if op := known_function(callee, len(arguments)):
            if op in ("min", "max", "clamp") and is_enum(cursor.type):
                raise RefusedError(Reason.CALL_ON_ENUM(name=name))
            given = [self._both(argument) for argument in arguments]
            value = apply_function(self.machine, op, reduce_type(cursor.type), [x for _, x in given], name)
            return self.machine.borrow(value, *(place for place, _ in given))
        if kind(callee) == kinds.CONSTRUCTOR:
            return self._construct(cursor, callee, arguments)
        is_method = kind(callee) != kinds.FUNCTION and not callee.is_static_method()
        target = children(cursor)[0]
        is_operator = name.startswith("operator") and not (
            is_method and kind(target) == kinds.MEMBER and target.referenced == callee
        )
        if is_operator and arguments and library_name(callee) and _is_pointer(arguments[0]):
            return self._iterator_operation(name.removeprefix("operator"), arguments, cursor)
        if (
            is_operator
            and name == "operator="
            and callee.is_default_method()
            and _copies_plain_object(*arguments)
        ):
            source, copy = map(self.evaluate, arguments[::-1])  # It copies once it has both places.
            return self._assign(copy, self.machine.read(source))
        if is_method and is_container(callee.semantic_parent):
            owner = self._method_owner(target, arguments, is_operator)
            place = Memory(owner, reduce_type(callee.semantic_parent.type))
            container = Container(self.machine, callee.semantic_parent.type, place)
            return container.call(name, [self.value(argument) for argument in arguments])

        definition = callee.get_definition()
        if definition is None or callee.is_virtual_method():
            raise RefusedError(Reason.CALL_UNSEEN(name=name))
        if in_template(callee):  # A later specialization could give it another body.
            raise RefusedError(Reason.DEPENDS_ON_TEMPLATE())
        right = []
        if is_operator and name.removeprefix("operator") in ("=", *_ASSIGNMENTS):  # Its right side is first.
            right.append(self.evaluate(arguments.pop()))
        this = self._method_owner(target, arguments, is_operator) if is_method else None
        if not is_method:
            self._run_object(_bare(target))
        parameters = itertools.chain(callee.get_arguments(), itertools.repeat(None))
        result = self._run_function(definition, [*map(self._argument, arguments, parameters), *right], this)
        return result if is_reference(callee.result_type) else self.machine.read(result)

    def _argument(self, argument: Cursor, parameter: Cursor | None) -> Operand:
        # A default argument shows no parts, and libclang gives its value whatever else it does.
        is_default = kind(argument) == kinds.IMPLICIT and not children(argument)
        if is_default and parameter is not None and (default := initializer(parameter)) is not None:
            return self.referent(default) if is_reference(parameter.type) else self.value(default)
        return self.evaluate(argument)

    def _method_owner(self, target: Cursor, arguments: list[Cursor], is_operator: bool) -> Value:
        """The object of a method call. An operator has it as its first argument, which is taken off."""
        return self._object_address(self.evaluate(arguments.pop(0))) if is_operator else self._object(target)

    def _construct(self, cursor: Cursor, constructor: Cursor, arguments: list[Cursor]) -> Operand:
        if len(arguments) == 1 and _is_pointer(cursor):
            return self.value(arguments[0])
        if constructor.is_default_method() and cursor.type.is_pod():
            return self.value(arguments[0]) if arguments else Value("aggregate", reduce_type(cursor.type))
        raise RefusedError(Reason.CONSTRUCTS(type=cursor.type.spelling))

    def _iterator_operation(self, op: str, arguments: list[Cursor], cursor: Cursor) -> Operand:
        if op == "->":
            return self.value(arguments[0])
        if op == "[]":
            return Memory(self.machine.binary("+", *map(self.value, arguments)), reduce_type(cursor.type))
        if op in ("++", "--") or len(arguments) == 1:
            return self._unary_operation(
                f"x{op}" if arguments[1:] else op, self.evaluate(arguments[0]), cursor
            )
        return self._binary_operation(op, *arguments)


NO_RESULT = Value("symbol", VOID)


def _operands(cursor: Cursor) -> list[Cursor]:
    return [child for child in children(cursor) if kind(child) in kinds.EXPRESSIONS]


def _bare(cursor: Cursor) -> Cursor:
    while kind(cursor) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(cursor)) == 1:
        cursor = inner[0]
    return cursor


def _calls_by_name(call: Cursor, callee: Cursor) -> bool:
    """Whether the call is direct: libclang also names `choose` as what `choose(x)(y)` calls."""
    # An operator's name follows its first operand.
    if kind(callee) == kinds.CONSTRUCTOR:
        return True
    names = (part for part in map(_bare, children(call)[:2]) if kind(part) in (kinds.NAME, kinds.MEMBER))
    is_function = kind(callee) in kinds.FUNCTIONS - {kinds.FUNCTION_TEMPLATE}
    return is_function and any(name.referenced is not None and name.referenced == callee for name in names)


def _written_object(member: Cursor) -> Cursor | None:
    """The object before a member, or None for an implicit `this`. The 1 of `get<1>()` is an operand too."""
    inner = _operands(member)
    return inner[0] if inner and reduce_type(inner[0].type).kind != "int" else None


def _step_between(*classes: int | str | None) -> Value:
    """The offset of a base class, which libclang doesn't give."""
    return Value("symbol", OFFSET, info=repr(classes))


def _is_pointer(cursor: Cursor) -> bool:
    return reduce_type(cursor.type).kind == "pointer"


def _copies_plain_object(target: Cursor, source: Cursor) -> bool:
    """Whether both are of one class that is copied byte for byte."""
    target_type = target.type.get_canonical()
    if reduce_type(target_type).kind != "record" and not _is_pointer(target):
        return False
    same = target_type.get_declaration() == source.type.get_canonical().get_declaration()
    return bool(same and target_type._kind_id == 105 and (target_type.is_pod() or _is_pointer(target)))


def _casts_to_reference(cursor: Cursor) -> bool:
    """Whether this is a cast like `(int &)x`, which has no implicit read below it."""
    inner = _operands(cursor)[0]
    while kind(inner) == kinds.PARENTHESES:
        inner = children(inner)[0]
    is_object = kind(inner) in (kinds.SUBSCRIPT, kinds.MEMBER) or (
        kind(inner) == kinds.NAME and kind(inner.referenced) in (kinds.VARIABLE, kinds.PARAMETER)
    )
    return is_object and reduce_type(cursor.type).is_scalar
