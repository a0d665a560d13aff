"""Turn libclang's expressions into those of the tree. Side effects become statements that run first."""

import itertools
import math
from collections.abc import Callable, Sequence

from neurovec.frontend import kinds
from neurovec.frontend.cursors import bare, is_null, is_temporary, names_an_object
from neurovec.frontend.libclang import (
    Cursor,
    binary_operator,
    children,
    constant,
    has_global_storage,
    identity,
    is_anonymous,
    kind,
    stripped,
    unary_operator,
)
from neurovec.frontend.reports import is_report
from neurovec.frontend.tree import (
    ARITHMETIC,
    COMPARISONS,
    INT,
    LONG,
    THIS,
    VOID,
    Assign,
    Assume,
    Expr,
    Field,
    If,
    cast,
    const,
    pointer_to,
    read,
)
from neurovec.frontend.tree_closures import Closure
from neurovec.frontend.tree_fusing import Fusing, check_evaluated
from neurovec.frontend.tree_loops import OLD_VALUE, is_zero
from neurovec.frontend.tree_names import Names
from neurovec.frontend.tree_output import TreeOutput
from neurovec.frontend.tree_types import c_type, pointed_to
from neurovec.frontend.tree_values import address_of, as_truth, decayed, member, pointee, promoted
from neurovec.frontend.types import (
    class_of,
    enclosing_class,
    has_variable_length,
    is_all_of,
    is_arithmetic,
    is_bool,
    is_iterator,
    is_reference,
    starts_with,
)
from neurovec.refusal import Reason, RefusedError

NOTHING = Expr("const", VOID)
_MAX_DEPTH = 100


class TreeExpressions(TreeOutput):
    """`place` gives what an expression denotes: a variable, a load, or else a value."""

    def __init__(self, names: Names, call: Callable[[Cursor], Expr], run: Callable[[Cursor], object]) -> None:
        super().__init__()
        self.names = names
        self.bound: dict[int, Expr] = {}
        """The place that each declaration names."""
        self.inlining = 0
        self.this = read(THIS)
        self.this_class: Cursor | None = None
        self.closure: Closure | None = None
        """That of the lambda whose body is being read."""
        self._is_cxx, self._call, self._run = names.is_cxx, call, run
        self._fusing, self._depth = Fusing(), 0

    def value(self, cursor: Cursor) -> Expr:
        return decayed(self.place(cursor))

    def truth(self, cursor: Cursor) -> Expr:
        return as_truth(self.value(cursor))

    def address(self, cursor: Cursor) -> Expr:
        return address_of(self.place(cursor))

    def place(self, cursor: Cursor) -> Expr:
        if self._depth > _MAX_DEPTH:
            raise RefusedError(Reason.TOO_DEEP())
        self._depth += 1
        try:
            return self._as_variable(self._place(cursor))
        finally:
            self._depth -= 1

    def target(self, cursor: Cursor) -> Expr:
        """The place of what is assigned. For a choice of objects, `place` would give a copy."""
        if not names_an_object(cursor):
            raise RefusedError(Reason.ASSIGNS_TO_CHOICE())
        return self.place(cursor)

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
        if category == kinds.INITIALIZER_LIST and is_arithmetic(cursor.type) and not parts[1:]:  # `sum{}`
            value, type_ = (
                self.value(parts[0]) if parts else const(0, c_type(cursor.type)),
                c_type(cursor.type),
            )
            return cast(as_truth(value) if is_bool(cursor.type) else value, type_)
        if category == kinds.SUBSCRIPT:
            return pointee(self.binary("+", *self.values(parts)))
        if category == kinds.UNARY:
            return self._unary(cursor, parts[0])
        if category in (kinds.BINARY, kinds.COMPOUND_ASSIGNMENT):
            return self._operation(cursor, *parts)
        if category == kinds.CONDITIONAL and is_report(parts[2]) and c_type(cursor.type) == VOID:  # `assert`
            self.output.append(Assume(self.truth(parts[0]), True, self.line))
            return self.place(parts[1])
        if category == kinds.CONDITIONAL:
            return self._conditional(*parts)
        if category == kinds.STATEMENT_EXPRESSION and (block := children(children(cursor)[0])):
            has_value = c_type(cursor.type) != VOID
            if any(map(self._run, block[: len(block) - has_value])):
                raise RefusedError(Reason.LEAVES_EARLY())
            return self.saved(self.value(block[-1])) if has_value else NOTHING
        return _unsupported(cursor)

    def values(
        self, cursors: Sequence[Cursor], evaluate: Callable[[Cursor], Expr] | None = None
    ) -> list[Expr]:
        """Operands from left to right. One still to be computed must not see a later one's effects."""
        values: list[Expr] = []
        for cursor in cursors:
            start = len(self.output)
            value = (evaluate or self.value)(cursor)
            self.check_order(values, self.output[start:])
            values.append(value)
        return values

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
        if self.closure and key not in self.closure.own and not has_global_storage(declaration):
            return self.closure.captured(declaration.spelling)
        if key not in self.bound:
            self.bound[key] = self.names.place(declaration, cursor, self.new_number(), bool(self.inlining))
        return self.bound[key]

    def _member(self, cursor: Cursor) -> Expr:
        field = cursor.referenced
        if field is None or kind(field) != kinds.FIELD:
            return _unsupported(cursor)
        record, bits = field.semantic_parent, field.get_field_offsetof()
        if field.is_bitfield() or bits < 0 or is_anonymous(record) or kind(record) == kinds.UNION:
            raise RefusedError(Reason.ODD_MEMBER(name=field.spelling))
        c_type(cursor.type)  # It may be volatile through its object.
        type_ = pointer_to(c_type(field.type)) if is_reference(field.type) else c_type(field.type)
        owner = self.owner(cursor)
        is_last = type_.kind == "array" and [*record.type.get_fields()][-1] == field
        place = member(owner, Field(field.spelling, bits // 8, is_last), type_)
        return pointee(place) if is_reference(field.type) else place

    def owner(self, mention: Cursor) -> Expr:
        """The address of the object that a member belongs to."""
        written = [part for part in children(mention) if kind(part) in kinds.EXPRESSIONS]
        if written:
            if is_iterator(written[0].type):  # The tree holds its pointer, and not its address.
                raise RefusedError(Reason.CONTAINER_METHOD(name=mention.spelling))
            owner = self.value(written[0])
            return address_of(owner) if owner.type.kind == "record" else owner
        if not starts_with(self.this_class, enclosing_class(mention.referenced)):
            raise RefusedError(Reason.BASE_CLASS())
        return self.this

    def _cast(self, cursor: Cursor, parts: list[Cursor]) -> Expr:
        if len(parts) != 1 or any(kind(part) == kinds.MEMBER_REFERENCE for part in children(cursor)):
            return (not parts and _constant(cursor)) or _unsupported(cursor)
        # libclang shows `va_arg(list, T)`, `decltype(x)()` and tests of types as implicit casts too.
        if (
            kind(cursor) == kinds.IMPLICIT
            and cursor.extent != parts[0].extent
            and not _is_rewritten_comparison(cursor, parts[0])
        ):
            return _constant(cursor) or _unsupported(cursor)
        if c_type(cursor.type).kind == "pointer" and is_null(parts[0]):
            return const(0, c_type(cursor.type))
        type_, operand, source = c_type(cursor.type), self.place(parts[0]), pointed_to(parts[0].type)
        if (target := _class_pointed_to(cursor)) and _class_pointed_to(parts[0]) not in (None, target):
            is_base_alone = kind(cursor) == kinds.IMPLICIT and is_all_of(source, pointed_to(cursor.type))
            if not starts_with(source.get_declaration(), target) and not is_base_alone:
                raise RefusedError(Reason.BASE_CLASS())
            if type_.kind == "record":
                return pointee(cast(address_of(operand), pointer_to(type_)))
        if type_.kind == "void":
            return self.discard(operand)
        if kind(cursor) != kinds.IMPLICIT:
            if has_variable_length(cursor.type):  # The tree takes lengths from variables alone.
                raise RefusedError(Reason.VARIABLE_LENGTH())
            is_object = type_.kind == "record" or type_.kind == operand.type.kind == "array"
            if is_object and type_ != operand.type:  # As in `(Pixel &)word`.
                return pointee(cast(address_of(operand), pointer_to(type_)))
        # libclang shows an array parameter with its written type, though it is a pointer.
        if type_.kind in ("array", "record") or (type_ == operand.type and not is_bool(cursor.type)):
            return operand
        value = decayed(operand)
        if is_bool(cursor.type):
            return operand if is_bool(parts[0].type) else cast(as_truth(value), type_)
        is_reinterpreted = kind(cursor) != kinds.IMPLICIT and kind(bare(parts[0])) != kinds.IMPLICIT
        may_be_object = operand.op in ("load", "variable") and kind(parts[0]) != kinds.CALL
        if self._is_cxx and type_.kind != "pointer":  # As in `(int &)row[k]`, which keeps the bits.
            may_be_object |= names_an_object(parts[0]) or operand.op == "select"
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
            return self.step(op, part)
        if op == "&":
            return self.address(part)
        value = self.value(part)
        if op in ("+", "__extension__"):
            return value
        if op == "*":
            c_type(cursor.type)
            return pointee(value)
        if op == "!":
            return (value.op == "const" and _constant(cursor)) or cast(is_zero(value), c_type(cursor.type))
        if op not in ("-", "~"):
            return _unsupported(cursor)
        return _folded(cursor, Expr("negate" if op == "-" else op, value.type, (value,)))

    def step(self, op: str, operand: Cursor) -> Expr:
        """`op` is `++`, `--`, `x++` or `x--`."""
        place = self.fixed(self.target(operand))
        before = self.saved(place, OLD_VALUE) if op.startswith("x") else place
        one = const(1, place.type if place.type.kind == "float" else promoted(place.type))
        self.update(op[-1], place, one, operand)
        return before

    def _operation(self, cursor: Cursor, left: Cursor, right: Cursor) -> Expr:
        op = binary_operator(cursor)
        if op == ",":
            self.discard(self.place(left))
            return self.place(right)
        if op in ("&&", "||"):
            first = as_truth(self.value(left))
            sides = (lambda: as_truth(self.value(right)), lambda: const(op == "||", INT))
            return cast(self._select(first, *(sides if op == "&&" else sides[::-1])), c_type(cursor.type))
        if op == "=" or kind(cursor) == kinds.COMPOUND_ASSIGNMENT:
            if c_type(left.type).kind == "record":  # For a struct alone, clang finds the left side first.
                return self.copy(self.fixed(self.target(left)), self.value(right), left.type)
            value, start = self.value(right), len(self.output)
            place = self.target(left)
            self.check_order([value], self.output[start:])
            if op == "=" and has_variable_length(left.type):  # It would pass on the lengths of its value.
                raise RefusedError(Reason.VARIABLE_LENGTH())
            if place.op == "load" and any(node.op == "load" for node in place.args[0].walk()):
                place = self.fixed(place)  # The result is read from it again.
            return self.assign(place, value) if op == "=" else self.update(op[:-1], place, value, left)
        if op not in ARITHMETIC + COMPARISONS:
            return _unsupported(cursor)
        result = self.binary(op, *self.values([left, right]))
        result = _folded(cursor, cast(result, c_type(cursor.type)) if op in COMPARISONS else result)
        self._fusing.note_product(result, cursor)
        return result

    def update(self, op: str, place: Expr, change: Expr, cursor: Cursor) -> Expr:
        """clang has converted `change` to the type that the operation is done in."""
        if is_bool(cursor.type):
            return _unsupported(cursor)
        if place.type.kind == "pointer":
            return self.assign(place, self.binary(op, place, change))
        type_ = promoted(place.type) if op in ("<<", ">>") else change.type
        return self.assign(place, self.binary(op, cast(place, type_), change))

    def binary(self, op: str, left: Expr, right: Expr) -> Expr:
        if op in COMPARISONS:
            return Expr(op, INT, (left, right))
        if right.type.kind == "pointer" and op == "+":
            left, right = right, left
        if left.type.kind != "pointer":
            if op in ("+", "-"):
                self._fusing.check_sum(left, right)
            return Expr(op, left.type, (left, right))
        if right.type.kind == "pointer":
            if not (size := left.type.element and left.type.element.size):
                raise RefusedError(Reason.VARIABLE_ELEMENTS())
            return Expr("distance", LONG, (left, right), size)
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
        if element.element is None or root.value not in self.names.outside or self.inlining:
            raise RefusedError(Reason.VARIABLE_LENGTH())
        while root.type != pointer.type:
            root = decayed(pointee(root))
        length = Expr("length", LONG, (root,))
        return Expr("*", LONG, (length, self._element_size(decayed(pointee(root)))))

    def _conditional(self, condition: Cursor, then: Cursor, otherwise: Cursor) -> Expr:
        test, sides = self.value(condition), list[Expr]()

        def side(cursor: Cursor) -> Expr:
            sides.append(self.value(cursor))
            return sides[-1]

        result = self._select(test, lambda: side(then), lambda: side(otherwise))
        self._fusing.note_choice(result, sides, test, condition)
        return result

    def _select(self, test: Expr, then: Callable[[], Expr], otherwise: Callable[[], Expr]) -> Expr:
        if test.op == "const" and isinstance(test.value, int):  # clang emits one side alone.
            return then() if test.value else otherwise()
        sides = []
        for side in (then, otherwise):
            with self.collecting() as effects:
                sides.append((effects, side()))
        (first_effects, first), (second_effects, second) = sides
        if not first_effects and not second_effects:
            return Expr("select", first.type, (as_truth(test), first, second))
        result = NOTHING if first.type == VOID else self.new_variable("choice", first.type)
        for effects, value in sides if result is not NOTHING else ():
            effects.append(Assign(result, value, self.line))
        self.output.append(If(as_truth(test), tuple(first_effects), tuple(second_effects), self.line))
        return result

    def bind(self, declaration: Cursor, initial: Cursor | None) -> Expr:
        """The place of a new variable or parameter, with its first value in it."""
        type_ = c_type(declaration.type)
        if is_reference(declaration.type) and initial is not None:
            # A reference may be bound to a copy, which libclang doesn't show.
            if names_an_object(initial):
                return self.fixed(self.place(initial))
            if not is_temporary(initial):
                raise RefusedError(Reason.CONST_REFERENCE(name=declaration.spelling))
            return self.saved(self.value(initial))
        if kind(declaration) == kinds.PARAMETER and type_.element:
            type_ = pointer_to(type_.element)
        if type_.element and type_.element.kind == "array" and not type_.element.size:
            raise RefusedError(Reason.VARIABLE_LENGTH())
        if type_.kind in ("array", "record"):
            return self._initialized(declaration, initial)
        variable = self.new_variable(declaration.spelling or "unused", type_)
        return self.assign(variable, const(0, type_) if initial is None else self.value(initial))

    def _initialized(self, declaration: Cursor, initial: Cursor | None) -> Expr:
        place, parts = self.new_object(declaration)
        refusal = RefusedError(Reason.LOCAL_OBJECT(name=declaration.spelling))
        if initial is not None and self._is_cxx and kind(call := stripped(initial)) == kinds.CALL:
            if call.referenced is None or not call.referenced.is_default_method():
                raise refusal
            if kind(call.referenced) == kinds.CONSTRUCTOR:
                initial = next(call.get_arguments(), None)
        if initial is not None and kind(initial) != kinds.INITIALIZER_LIST:
            return self.copy(place, self.place(initial), declaration.type)
        given, start = children(initial) if initial is not None else [], len(self.output)
        for part, cursor in zip(parts, itertools.chain(given, itertools.repeat(None)), strict=False):
            value = const(0, part.type) if cursor is None else self.value(cursor)
            if value.type.kind not in ("int", "float"):
                raise refusal
            self.assign(part, value)
        if all(constant(cursor) is not None for cursor in given):
            check_evaluated(self.output[start:])
        return place

    def declare(self, declaration: Cursor, place: Expr) -> None:
        self.bound[key := identity(declaration.canonical)] = place
        if self.closure:
            self.closure.own.add(key)


def _is_rewritten_comparison(whole: Cursor, part: Cursor) -> bool:
    """C++20 makes `!(a == b)` of `a != b`, and `(a <=> b) < 0` of `a < b`."""
    is_not = kind(part) == kinds.UNARY and unary_operator(part) == "!"
    inner = next(iter(children(part)), part)
    is_order = kind(part) == kinds.CALL and inner.spelling == "operator<=>"
    return (is_not or is_order) and is_bool(whole.type) and whole.extent == inner.extent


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
