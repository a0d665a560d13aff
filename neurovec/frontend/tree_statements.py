"""Turn libclang's statements into those of the tree, inlining the functions that they call."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from neurovec.frontend import kinds
from neurovec.frontend.clauses import ForClauses, around_break, conjunction, is_true, labels_in, switch_cases
from neurovec.frontend.cursors import names_an_object, unqualified
from neurovec.frontend.libclang import (
    Cursor,
    children,
    has_attributes,
    has_global_storage,
    identity,
    initializer,
    kind,
    signature,
    with_inherited_attributes,
)
from neurovec.frontend.remark_place import remark_place
from neurovec.frontend.reports import is_report
from neurovec.frontend.statements import may_be_condition, runs_once
from neurovec.frontend.tree import (
    INT,
    RESULT,
    SIZE,
    VOID,
    Assume,
    Expr,
    If,
    Statement,
    Variable,
    While,
    cast,
    const,
    pointer_to,
    read,
    values_in,
)
from neurovec.frontend.tree_calls import TreeCalls
from neurovec.frontend.tree_closures import Closure, is_lambda
from neurovec.frontend.tree_containers import Container
from neurovec.frontend.tree_expressions import NOTHING, TreeExpressions
from neurovec.frontend.tree_loops import (
    few_iterations,
    is_zero,
    opposite,
    testing_first,
    testing_last,
    without_temporaries,
)
from neurovec.frontend.tree_names import Names
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.tree_values import advanced, as_truth, pointee
from neurovec.frontend.types import (
    class_around,
    class_of,
    has_variable_length,
    is_bool,
    is_enum,
    is_reference,
    without_reference,
)
from neurovec.refusal import Reason, RefusedError

_END = None
"""Stands for a jump at the end of a body, so that all its paths end in one."""
_JUMPS = (kinds.BREAK, kinds.RETURN, kinds.GOTO)
_MAX_STATEMENTS = 400
_MAX_INLINING = 6
_OWN_RULES = (b"weak", b"target", b"optnone", b"ifunc", b"cpu_", b"gnu_inline", b"naked")


@dataclass(frozen=True)
class Jump(Assume):
    """A way out of the nest, until the `if` that it ends takes it over."""

    text: str = ""


class TreeStatements:
    def __init__(
        self,
        names: Names,
        is_stored: bool,
        clauses: Callable[[Cursor], ForClauses],
        check: Callable[[Cursor], None],
    ) -> None:
        self.expressions = TreeExpressions(names, self._call, lambda cursor: self.run([cursor]))
        self._calls = TreeCalls(self.expressions, self._inline, is_stored)
        self._is_cxx, self._is_stored = names.is_cxx, is_stored
        self.returns_values = self.calls_a_lambda = False
        self.lone_loop: Cursor | None = None
        self.results: list[Variable] = []
        self._jumps: tuple[int, ...] = ()
        """The kinds of statement that leave the nest from here."""
        self.inlined: list[str] = []
        self._clauses, self._check = clauses, check
        self._result: Expr | None = None
        """Where `return` puts its value, in an inlined function and outside its loops."""
        self._gives_reference = False
        self._count = 0
        self._open: list[int] = []

    def _call(self, cursor: Cursor) -> Expr:
        return self._calls.place(cursor)

    @contextlib.contextmanager
    def _jumping(self, *jumps: int) -> Iterator[None]:
        outer, self._jumps = self._jumps, jumps
        yield
        self._jumps = outer

    def run(self, block: Sequence[Cursor]) -> bool:
        """Add these statements, and say whether every path ends in a jump."""
        expressions, pending = self.expressions, deque(block)
        while pending:
            if (statement := pending.popleft()) is _END:
                return True
            category = kind(statement)
            self._count += 1
            if self._count > _MAX_STATEMENTS:
                raise RefusedError(Reason.MANY_STATEMENTS(limit=_MAX_STATEMENTS))
            if not expressions.inlining:
                expressions.line = statement.location.line
            if category in kinds.EXPRESSIONS:
                expressions.discard(expressions.place(statement))
            elif category in (kinds.BLOCK, kinds.DECLARATION):
                pending.extendleft(reversed(children(statement)))
            elif category == kinds.VARIABLE:
                self._declare(statement)
            elif category == kinds.IF:
                if self._if(children(statement), pending):
                    return True
            elif category == kinds.CONTINUE:
                return True
            elif category == kinds.RETURN and self._result is not None:
                self._return(children(statement), self._result)
                return True
            elif runs_once(statement):
                with self._jumping():
                    if self.run(children(statement)[:1]):
                        raise RefusedError(Reason.LEAVES_EARLY())
                pending.appendleft(children(statement)[-1])  # Though constant, the test may have effects.
            elif category in (kinds.FOR, kinds.WHILE, kinds.DO):
                self._loop(statement)
            elif category == kinds.RANGE_FOR:
                self._range_loop(statement)
            elif category in self._jumps:
                self._jump(statement)
                return True
            elif category in _JUMPS:
                raise RefusedError(Reason.LEAVES_EARLY())
            elif category == kinds.SWITCH:
                if self._switch(statement):
                    return True
            elif category == kinds.ATTRIBUTED:
                raise RefusedError(Reason.HAS_PRAGMA())
            elif category in (kinds.TYPEDEF, kinds.TYPE_ALIAS):
                if has_variable_length(statement.underlying_typedef_type):
                    raise RefusedError(Reason.VARIABLE_LENGTH())
            elif category in (kinds.USING, kinds.USING_DIRECTIVE):
                expressions.names.has_using |= not expressions.inlining
            elif category not in (kinds.EMPTY, kinds.STATIC_ASSERT):
                raise RefusedError(Reason.UNKNOWN_STATEMENT())
        return False

    def _declare(self, variable: Cursor) -> None:
        if has_global_storage(variable) or (has_attributes(variable) and b"cleanup" in signature(variable)):
            raise RefusedError(Reason.LOCAL_OBJECT(name=variable.spelling))
        place = self.expressions.bind(variable, initializer(variable))
        # As in `struct span s = {at, s.start + n}`, where `s` has been taken for one from outside.
        if identity(variable) in map(identity, self.expressions.names.outside.values()):
            raise RefusedError(Reason.USED_BEFORE_DECLARED(name=variable.spelling))
        self.expressions.declare(variable, place)

    def _jump(self, statement: Cursor) -> None:
        expressions, parts = self.expressions, children(statement)
        text = f"goto {parts[0].spelling}" if kind(statement) == kinds.GOTO else "break"
        if parts and text in (f"goto {x.spelling}" for x in labels_in(self.lone_loop, kinds.LABEL)):
            raise RefusedError(Reason.UNKNOWN_STATEMENT())
        if kind(statement) == kinds.RETURN:
            text = "return"
            if parts:
                # clang has converted it to the function's type, which `auto` must be given exactly.
                value, type_ = expressions.value(parts[0]), parts[0].type
                if (
                    value.type.kind not in ("int", "float")
                    or (self._is_cxx and is_enum(type_))
                    or not self.returns_values
                ):
                    raise RefusedError(Reason.RETURNS_NO_NUMBER())
                self.results = [result := Variable(RESULT, value.type, -2)]
                expressions.assign(read(result), value)
                text = f"return ({'bool' if self._is_cxx and is_bool(type_) else value.type.name}){RESULT}"
        expressions.output.append(Jump(NOTHING, True, expressions.line, text))

    def _switch(self, statement: Cursor) -> bool:
        """One whose cases don't fall through is a chain of conditions."""
        expressions, line = self.expressions, self.expressions.line
        subject, cases = switch_cases(statement)
        if self._is_cxx:
            self._clauses(statement)
        value, chain, jumps = expressions.value(subject), list[Statement](), set()
        for labels, block in sorted(cases, key=lambda case: None not in case[0]):
            with expressions.collecting() as side, self._jumping():
                jumps.add(self.run(block))
            if None in labels:
                chain = side
                continue
            tests = [Expr("==", INT, (value, cast(const(x or 0), value.type))) for x in labels]
            test = functools.reduce(lambda a, b: Expr("select", INT, (a, const(1, INT), b)), tests)
            chain = [If(test, tuple(side), tuple(chain), line)]
        expressions.discard(value)
        jumps |= set() if any(None in labels for labels, _ in cases) else {False}
        if len(jumps) > 1:
            raise RefusedError(Reason.NESTED_JUMP())
        expressions.output += chain
        return jumps == {True}

    def _if(self, parts: list[Cursor], rest: Sequence[Cursor]) -> bool:
        """After a side that jumps, `rest` goes into the other side."""
        expressions = self.expressions
        if (
            len(parts) > 3
            or kind(parts[0]) not in kinds.EXPRESSIONS
            or (parts[2:] and may_be_condition(parts[1]))
        ):
            raise RefusedError(Reason.DECLARES_IN_CONDITION())
        line, test = expressions.line, expressions.truth(parts[0])
        for result, (unlikely, usual) in enumerate(((parts[1:2], parts[2:]), (parts[2:], parts[1:2]))):
            if any(map(is_report, unlikely)):
                expressions.output.append(Assume(test, bool(result), line))
                return self.run(usual)
        sides = []
        for side in (parts[1:2], parts[2:]):
            with expressions.collecting() as output:
                sides.append((output, self.run(side)))
        jumps = [has_jumped for _, has_jumped in sides]
        if sum(jumps) == 1 and not _leaves(sides[jumps.index(True)][0]):
            with expressions.collecting() as output:
                has_jumped = self.run(rest)
            sides[jumps.index(False)][0].extend(output)
            # What follows the enclosing statement would have to run on some of these paths alone.
            if not has_jumped:
                raise RefusedError(Reason.NESTED_JUMP())
            jumps = [True, True]
        (then, _), (otherwise, _) = sides
        if not _leaves(then) and not _leaves(otherwise):
            expressions.output.append(If(test, tuple(then), tuple(otherwise), line))
            return any(jumps)
        if not _leaves(then):
            test, then, otherwise = is_zero(test), otherwise, then
        expressions.output += [If(test, tuple(then[:-1]), (), line, _leaves(then)), *otherwise]
        return all(jumps)

    def _loop(self, loop: Cursor) -> None:
        expressions, parts, is_do = self.expressions, children(loop), kind(loop) == kinds.DO
        if kind(loop) == kinds.FOR:
            first, test, step = self._clauses(loop)
        else:
            first, test, step = None, parts[is_do], None
        block, rest = [parts[0 if is_do else -1]], list[Cursor]()
        if is_endless := not is_do and (test is None or is_true(test)):
            block, test, rest = around_break(block[0])
        if test is None or kind(test) not in kinds.EXPRESSIONS:
            raise RefusedError(Reason.NOT_COUNTED())
        line, where = expressions.line, loop.location
        self.run([first] if first else [])
        result, self._result = self._result, None
        may_leave = loop is self.lone_loop and not is_do and not is_endless
        sides = conjunction(test) if may_leave else None  # As in `i < n && x[i] != key`.
        with expressions.collecting() as body, self._jumping(*_JUMPS * may_leave):
            if sides:
                test = sides[0]
                body.append(If(is_zero(expressions.truth(sides[1])), (), (), line, "break"))
            has_continued = self.run(block if is_endless else [*block, _END])
        expressions.line = line
        condition, effects = self._test(test)
        with expressions.collecting() as steps:
            if is_endless and (has_continued or self.run(rest)):
                raise RefusedError(Reason.LEAVES_EARLY())
            self.run([step] if step else [])
        place = remark_place(where)
        bare = While(opposite(condition) if is_endless else condition, tuple(body), line, place)
        if is_do or is_endless:
            expressions.output += testing_last(bare, effects, steps)
        elif (
            self.object_in(bare.body)
            and not (effects or sides)
            and (few := few_iterations(expressions.output, bare, steps))
        ):
            self._unroll(block, *few)
        else:
            expressions.output += testing_first(replace(bare, body=(*body, *steps)), effects)
        self._result = result

    def _range_loop(self, loop: Cursor) -> None:
        expressions, (variable, *others) = self.expressions, children(loop)
        self._clauses(loop)
        if kind(variable) != kinds.VARIABLE or len(others) != 2:
            raise RefusedError(Reason.UNPACKS())
        if not names_an_object(others[0]):
            raise RefusedError(Reason.NOT_CONTIGUOUS(type=others[0].type.spelling))
        address = expressions.saved(expressions.address(others[0]))
        container, line, where = (
            Container(others[0].type, address, self._is_stored),
            expressions.line,
            loop.location,
        )
        data, size = expressions.saved(container.data()), expressions.saved(container.size())
        index = expressions.saved(const(0, SIZE), f"{variable.spelling}_index")
        result, self._result = self._result, None
        with expressions.collecting() as body, self._jumping(*_JUMPS * (loop is self.lone_loop)):
            element = pointee(advanced(data, index))
            expressions.declare(variable, self._element(variable, element, container.element))
            self.run([others[1], _END])
            expressions.line = line
            expressions.assign(index, Expr("+", SIZE, (index, const(1, SIZE))))
        self._result, place = result, remark_place(where)
        expressions.output.append(While(Expr("<", INT, (index, size)), tuple(body), line, place))

    def _element(self, variable: Cursor, element: Expr, element_type: Any) -> Expr:
        """The place of a range-for's variable."""
        expressions, type_, own = self.expressions, c_type(variable.type), without_reference(variable.type)
        is_same = type_ == element.type and is_bool(own) == is_bool(element_type)
        if is_same and class_of(own) == class_of(element_type):
            if is_reference(variable.type) and unqualified(own) == unqualified(element_type):
                return expressions.fixed(element)
            if type_.kind == "record" and not is_reference(variable.type):
                return expressions.copy(expressions.new_object(variable)[0], element, own)
        is_number = {type_.kind, element.type.kind} <= {"int", "float"}
        if not (
            is_number or (is_same and type_.kind == "pointer" and class_of(own) == class_of(element_type))
        ):
            raise RefusedError(Reason.CONVERTS_ELEMENTS(type=variable.type.spelling))
        return expressions.saved(
            cast(as_truth(element) if is_bool(own) else element, type_), variable.spelling
        )

    def object_in(self, body: tuple[Statement, ...]) -> Variable | None:
        """A local array or struct that it uses otherwise than at constant places."""
        used = (value.value for value in values_in(body)) if self.expressions.objects else ()
        return next((x for x in used if isinstance(x, Variable) and x in self.expressions.objects), None)

    def _unroll(self, block: list[Cursor], counter: Expr, values: range) -> None:
        bound = self.expressions.bound
        names = [key for key, place in bound.items() if place == counter]
        for value in values:
            bound.update(dict.fromkeys(names, const(value, counter.type)))
            self.expressions.assign(counter, const(value, counter.type))  # A struct may have it as a member.
            self.run([*block, _END])
        bound.update(dict.fromkeys(names, counter))
        self.expressions.assign(counter, const(values.stop, counter.type))

    def _test(self, test: Cursor) -> tuple[Expr, list[Statement]]:
        """It, and the statements that run before it."""
        expressions, newest = self.expressions, self.expressions.new_number()
        with expressions.collecting() as effects:
            condition = expressions.truth(test)
        return without_temporaries(
            condition,
            effects,
            lambda variable: variable.number > newest and variable not in expressions.names.outside,
        )

    def _return(self, parts: list[Cursor], result: Expr) -> None:
        expressions = self.expressions
        if parts and self._gives_reference:
            expressions.assign(result, expressions.address(parts[0]))
        elif parts and result is not NOTHING:
            expressions.assign(result, expressions.value(parts[0]))
        elif parts:
            expressions.discard(expressions.place(parts[0]))

    def _inline(self, function: Cursor, arguments: list[Expr], this: Expr | None) -> Expr:
        expressions, parts, name = self.expressions, children(function), function.spelling
        attributes = with_inherited_attributes(function) if has_attributes(function) else b""
        has_own_rules = any(word in attributes for word in _OWN_RULES)
        is_plain = parts and kind(parts[-1]) == kinds.BLOCK and not has_own_rules
        if not is_plain or expressions.inlining >= _MAX_INLINING or identity(function) in self._open:
            raise RefusedError(Reason.CALL_UNSEEN(name=name))
        self._check(function)
        self.inlined.append(name)
        type_, gives_reference = c_type(function.result_type), is_reference(function.result_type)
        result = NOTHING
        if type_ != VOID:
            type_ = pointer_to(type_) if gives_reference else type_
            result = expressions.assign(expressions.new_variable("result", type_), const(0, type_))
        caller = (
            self._result,
            self._gives_reference,
            expressions.this,
            expressions.this_class,
            expressions.closure,
        )
        self._result, self._gives_reference = result, gives_reference
        expressions.this, expressions.this_class = this or NOTHING, class_around(function)
        expressions.closure = closure = Closure(function, this) if this and is_lambda(function) else None
        if closure:
            self.calls_a_lambda = True
            expressions.this, expressions.this_class = closure.this() or (NOTHING, None)
        for parameter, argument in zip(function.get_arguments(), arguments, strict=True):
            expressions.declare(parameter, argument)
        expressions.inlining += 1
        self._open.append(identity(function))
        with self._jumping():
            self.run([parts[-1], _END])
        self._open.pop()
        expressions.inlining -= 1
        self._result, self._gives_reference, expressions.this, expressions.this_class, expressions.closure = (
            caller
        )
        return Expr("load", c_type(function.result_type), (result,)) if gives_reference else result


def _leaves(side: list[Statement]) -> str:
    return side[-1].text if side and isinstance(side[-1], Jump) else ""
