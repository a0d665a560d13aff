"""Turn a call into the tree's statements: a known function by its meaning, and any other by its code."""

import re
from collections.abc import Callable

from neurovec.frontend import kinds
from neurovec.frontend.cursors import is_temporary, may_have_effects, names_an_object
from neurovec.frontend.libclang import Cursor, children, in_system_header, kind, printed, signature, stripped
from neurovec.frontend.tree import COMPARISONS, INT, SIZE, Assume, Expr, cast, const, values_in
from neurovec.frontend.tree_closures import is_lambda
from neurovec.frontend.tree_containers import Container, has_checks, is_container
from neurovec.frontend.tree_expressions import NOTHING, TreeExpressions
from neurovec.frontend.tree_fusing import check_evaluated
from neurovec.frontend.tree_types import MATHS, c_type, prototype
from neurovec.frontend.tree_values import advanced, pointee
from neurovec.frontend.types import CHOOSING, is_arithmetic, is_bool, is_iterator, library_name
from neurovec.refusal import Reason, RefusedError

Inline = Callable[[Cursor, list[Expr], Expr | None], Expr]
"""Adds a function's statements, given its arguments and `this`, and gives its result."""

_FREE_ACCESSORS = ("size", "ssize", "data", "begin", "end", "cbegin", "cend")
_ASSIGNING = re.compile(r"operator([-+*/%&|^]|<<|>>)?=")


class TreeCalls:
    def __init__(self, expressions: TreeExpressions, inline: Inline, is_stored: bool) -> None:
        self._expressions, self._inline, self._is_stored = expressions, inline, is_stored

    def place(self, cursor: Cursor) -> Expr:
        callee, arguments, parts = cursor.referenced, list(cursor.get_arguments()), children(cursor)
        expressions = self._expressions
        if callee is not None and kind(callee) == kinds.CONSTRUCTOR:
            if not is_iterator(cursor.type) or not all(is_iterator(x.type) for x in arguments):
                raise RefusedError(Reason.COPIES_OBJECT())
            type_ = c_type(cursor.type)
            return cast(expressions.value(arguments[0]), type_) if arguments else const(0, type_)
        if callee is None or kind(callee) not in (kinds.FUNCTION, kinds.METHOD) or not parts:
            raise RefusedError(Reason.INDIRECT_CALL())
        name, target = callee.spelling.removeprefix("__builtin_"), stripped(parts[0])
        is_method = kind(callee) == kinds.METHOD and not callee.is_static_method()
        is_operator = (
            name.startswith("operator") and len(parts) > 1 and stripped(parts[1]).referenced == callee
        )
        if not is_operator and (
            kind(target) not in (kinds.NAME, kinds.MEMBER) or target.referenced != callee
        ):
            raise RefusedError(Reason.INDIRECT_CALL())
        is_library = bool(library_name(callee)) and in_system_header(callee)
        if is_library and is_operator and (order := _three_way(arguments[0])):  # C++20's `(a <=> b) < 0`.
            arguments = order
        if is_library and is_operator and is_iterator(arguments[0].type):
            return self._on_iterator(cursor, name.removeprefix("operator"), arguments)
        if is_operator and name == "operator=" and callee.is_default_method():
            source, place = expressions.values(arguments[::-1], expressions.place)
            return expressions.copy(place, source, cursor.type)
        definition = callee.get_definition()
        if callee.spelling == "__builtin_expect":
            return expressions.values(arguments)[0]
        if definition is None and name in MATHS and _is_from_libm(callee, name, arguments):
            return Expr("call", c_type(cursor.type), tuple(expressions.values(arguments)), name)
        if is_library and not is_method and (known := self._utility(cursor, name, arguments)):
            return known
        this, right = None, list[Expr]()
        if is_operator and definition is not None and _ASSIGNING.fullmatch(name):  # Its right side is first.
            right.append(expressions.bind([*definition.get_arguments()][-1], arguments[-1]))
        if is_method:
            owner = expressions.address(arguments.pop(0)) if is_operator else expressions.owner(target)
            if is_library and is_container(callee.semantic_parent):
                container = Container(callee.semantic_parent.type, owner, self._is_stored)
                start, values = len(expressions.output), expressions.values(arguments)
                expressions.check_order([owner], expressions.output[start:])
                return self._on_container(cursor, container, values)
            this = expressions.saved(owner)
        elif kind(target) == kinds.MEMBER and not is_operator:
            raise RefusedError(Reason.UNKNOWN_EXPRESSION())
        if self._is_stored and is_lambda(callee):  # No test could tell that its captures have changed.
            raise RefusedError(Reason.CALL_NOT_FOLLOWED(name="a lambda"))
        if definition is None or callee.is_virtual_method():
            raise RefusedError(Reason.CALL_UNSEEN(name=callee.spelling))
        parameters = list(definition.get_arguments())
        if len(parameters) != len(arguments):
            raise RefusedError(Reason.CALL_UNSEEN(name=callee.spelling))
        # Without a prototype, the callee makes a bool of an int, and clang keeps its lowest bit.
        if any(is_bool(x.type) and not is_bool(y.type) for x, y in zip(parameters, arguments, strict=True)):
            raise RefusedError(Reason.CALL_NOT_FOLLOWED(name=callee.spelling))
        # libclang gives a default argument's value alone, whatever effects it has.
        for parameter, argument in zip(callee.get_arguments(), arguments, strict=False):
            if argument.extent.start.file is None and may_have_effects(parameter):
                raise RefusedError(Reason.SIDE_EFFECTS())
        start = len(expressions.output)
        given = self._given(parameters[: len(parameters) - len(right)], arguments)
        result = self._inline(definition, given + right, this)
        if b"consteval " in signature(callee):
            check_evaluated(expressions.output[start:])
        return result

    def _given(self, parameters: list[Cursor], arguments: list[Cursor]) -> list[Expr]:
        """The places of the parameters, which get their values from left to right."""
        expressions, given = self._expressions, list[Expr]()
        for pair in zip(parameters, arguments, strict=False):
            start, place = len(expressions.output), expressions.bind(*pair)
            if not expressions.names.is_cxx:  # clang copies a struct only once it has all the arguments.
                structs = [x for x in given if x.type.kind == "record"]
                expressions.check_order(structs, expressions.output[start:])
            given.append(place)
        return given

    def _referred_to(self, arguments: list[Cursor]) -> list[Expr]:
        """Copies of numbers that are passed by reference. A later argument may not change their objects."""
        expressions, objects, copies = self._expressions, list[Expr](), []
        for argument in arguments:
            start, value = len(expressions.output), expressions.value(argument)
            expressions.check_order(objects, expressions.output[start:])
            if names_an_object(argument):
                objects.append(value)
            elif not is_temporary(argument):  # An inner `std::min` may give any object that it has read.
                objects += [value, *values_in(tuple(expressions.output[start:]))]
            copies.append(expressions.saved(value))
        return copies

    def _utility(self, call: Cursor, name: str, arguments: list[Cursor]) -> Expr | None:
        expressions = self._expressions
        if name in _FREE_ACCESSORS and len(arguments) == 1:
            container = Container(arguments[0].type, expressions.address(arguments[0]), self._is_stored)
            return self._on_container(call, container, [])
        real = c_type(call.type) if name in MATHS and is_arithmetic(call.type) else None
        if (
            real
            and real.kind == "float"
            and real.size <= 8
            and (len(arguments) < 3 or name == "fma")  # C has no `hypot` of three.
            and all(c_type(x.type) == real for x in arguments)
        ):
            own = ("fabs" if name == "abs" else name) + "f" * (real.size == 4)
            if own in MATHS:  # It only hands on to the C function.
                return Expr("call", real, tuple(expressions.values(arguments)), own)
        if name not in (*CHOOSING, "swap") or len(arguments) != 2 + (name == "clamp"):
            return None
        if not all(is_arithmetic(x.type) for x in arguments):
            raise RefusedError(Reason.PASSES_OBJECTS())
        if name == "swap":
            one, other = expressions.values(arguments, lambda x: expressions.fixed(expressions.target(x)))
            kept = expressions.saved(one)
            expressions.assign(one, other)
            expressions.assign(other, kept)
            return NOTHING
        first, *others = self._referred_to(arguments)
        if name != "clamp":
            return _chosen(name, first, others[0])
        if (definition := call.referenced.get_definition()) is None or has_checks(definition):
            raise RefusedError(Reason.MAY_REPORT())
        low, high = others
        if b"min(" in printed(definition):  # The libraries differ where the bounds are out of order.
            return _chosen("min", expressions.saved(_chosen("max", first, low)), high)
        return Expr("select", first.type, (Expr("<", INT, (first, low)), low, _chosen("min", first, high)))

    def _on_container(self, call: Cursor, container: Container, arguments: list[Expr]) -> Expr:
        name, data, index = call.referenced.spelling, container.data(), None
        if name in ("size", "ssize", "length"):
            return cast(container.size(), c_type(call.type))
        if name == "empty":
            return cast(Expr("==", INT, (container.size(), const(0, SIZE))), c_type(call.type))
        if name in ("data", "c_str", "get", "begin", "cbegin", "end", "cend"):
            if container.is_valarray:  # libstdc++ gives a null pointer for an empty one.
                test = Expr("<", INT, (const(0, SIZE), container.size()))
                self._expressions.output.append(Assume(test, True, self._expressions.line))
            end = advanced(data, container.size()) if name.endswith("end") else data
            return cast(end, c_type(call.type))
        if name in ("operator*", "operator->", "front"):
            index = const(0, SIZE)
        elif name == "back":
            index = Expr("-", SIZE, (container.size(), const(1, SIZE)))
        elif name in ("operator[]", "at") and arguments[0].type.kind == "int":
            index = cast(arguments[0], SIZE)
        if index is None:
            raise RefusedError(Reason.CONTAINER_METHOD(name=name))
        if name == "at" or self._is_stored or has_checks(call.referenced):  # A later build may have checks.
            test = Expr("<", INT, (index, container.size()))
            self._expressions.output.append(Assume(test, True, self._expressions.line))
        return data if name == "operator->" else pointee(advanced(data, index))

    def _on_iterator(self, call: Cursor, op: str, arguments: list[Cursor]) -> Expr:
        expressions, (first, *others) = self._expressions, arguments
        if op in ("++", "--"):
            return expressions.step("x" * len(others) + op, first)
        if op in ("=", "+=", "-="):
            value = expressions.saved(expressions.value(others[0]))
            place = expressions.fixed(expressions.target(first))
            return (
                expressions.assign(place, value)
                if op == "="
                else expressions.update(op[0], place, value, first)
            )
        left, *right = expressions.values(arguments)
        if not right and op in ("*", "->"):
            return pointee(left) if op == "*" else left
        if right and op in ("+", "-", "[]", *COMPARISONS):
            result = expressions.binary(op.replace("[]", "+"), left, right[0])
            return pointee(result) if op == "[]" else cast(result, c_type(call.type))
        raise RefusedError(Reason.CONTAINER_METHOD(name=f"operator{op}"))


def _three_way(operand: Cursor) -> list[Cursor] | None:
    """The iterators that it orders."""
    call = stripped(operand)
    operands = (
        list(call.get_arguments()) if kind(call) == kinds.CALL and call.spelling == "operator<=>" else []
    )
    return operands if operands and all(is_iterator(x.type) for x in operands) else None


def _chosen(name: str, first: Expr, second: Expr) -> Expr:
    """`std::min` and `std::max` give the first on a tie, and beside a NaN."""
    return Expr(
        "select",
        first.type,
        (Expr("<", INT, (first, second) if name == "max" else (second, first)), second, first),
    )


def _is_from_libm(callee: Cursor, name: str, arguments: list[Cursor]) -> bool:
    """A function of the user's may have the same name, in a namespace or with other types."""
    if callee.spelling.startswith("__builtin_"):
        return True
    types = [c_type(x).name for x in (callee.result_type, *(x.type for x in arguments))]
    return types == prototype(name) and callee.mangled_name.removeprefix("_") == name
