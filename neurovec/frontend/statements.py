"""Run one iteration of a loop symbolically, following calls into the code that can be seen."""

from dataclasses import replace

from neurovec.frontend import kinds
from neurovec.frontend.clauses import ForClauses
from neurovec.frontend.expressions import NO_RESULT, Expressions
from neurovec.frontend.libclang import (
    Cursor,
    binary_operator,
    children,
    constant,
    has_global_storage,
    initializer,
    kind,
    signature,
)
from neurovec.frontend.library import Container
from neurovec.frontend.machine import Jump, Machine, Operand
from neurovec.frontend.scope import Scope
from neurovec.frontend.types import (
    enclosing_class,
    has_variable_length,
    is_bool,
    is_reference,
    is_same_object,
    reduce_type,
)
from neurovec.frontend.values import BOOL, OFFSET, Trace, Value, Variable, const, reachable
from neurovec.refusal import Reason, RefusedError

_MAX_CALL_DEPTH = 6
_MAX_STATEMENTS = 2000


def trace_loop(loop: Cursor, scope: Scope, clauses: ForClauses) -> Trace:
    """Raises RefusedError if the loop does something whose effect can't be known for every caller."""
    try:
        return Interpreter(scope).trace(loop, clauses)
    except RecursionError:
        raise RefusedError(Reason.TOO_DEEP()) from None


def runs_once(loop: Cursor) -> bool:
    """Whether this is the `do { … } while (0)` of a macro, and so no loop."""
    return kind(loop) == kinds.DO and constant(children(loop)[-1]) == 0


class Interpreter:
    def __init__(self, scope: Scope) -> None:
        self._machine = Machine()
        self._expressions = Expressions(self._machine, scope, self._run_function)
        self._continues: list[Jump] = []
        self._returns: list[list[Jump]] = []
        self._gives_reference = False
        self._statements = 0

    def trace(self, loop: Cursor, clauses: ForClauses) -> Trace:
        machine, parts = self._machine, children(loop)
        if kind(loop) == kinds.RANGE_FOR:
            self._range_for(parts)
        elif kind(loop) == kinds.DO:
            self._enter()
            self._body(parts[0])
            machine.trace.tests_last = True
            machine.trace.condition = self._expressions.value(parts[1])
        else:
            first, test, step = clauses if kind(loop) == kinds.FOR else (None, parts[0], None)
            if test is None or kind(test) not in kinds.EXPRESSIONS:
                raise RefusedError(Reason.NO_CONDITION())
            self._enter(first)
            machine.trace.condition = self._expressions.value(test)
            self._body(parts[-1])
            if step is not None:
                self._expressions.evaluate(step)
        machine.trace.end = {key: value for key, value in machine.registers.items() if not key.is_private}
        return machine.trace

    def _enter(self, first: Cursor | None = None) -> None:
        """Run what comes before the first iteration, and keep only the values that it leaves."""
        machine, earlier = self._machine, len(self._machine.trace.accesses)
        for part in [] if first is None else [first] if kind(first) in kinds.EXPRESSIONS else children(first):
            try:
                if kind(part) == kinds.VARIABLE:
                    self._expressions.start_counter(part)
                elif kind(part) in kinds.EXPRESSIONS:
                    self._expressions.evaluate(part)
            except RefusedError:  # It may have changed anything.
                machine.registers, machine.guards, machine.reachable = {}, (), True
        accesses = machine.trace.accesses[earlier:]
        if any(access.is_store for access in accesses):  # Then two loads of one address may differ.
            loads = {access.value for access in accesses if not access.is_store}
            for variable, value in machine.registers.items():
                if not loads.isdisjoint(reachable([value])):
                    machine.registers[variable] = Value("symbol", variable.type)
        machine.trace = Trace(start=machine.registers)
        machine.registers, machine.guards, machine.in_loop = {}, (), True

    def _range_for(self, parts: list[Cursor]) -> None:
        machine = self._machine
        if len(parts) != 3 or kind(parts[0]) != kinds.VARIABLE:
            raise RefusedError(Reason.SEVERAL_ELEMENTS())
        element, sequence, body = parts
        reduce_type(sequence.type)
        container = Container(machine, sequence.type, self._expressions.evaluate(sequence))
        if not is_same_object(element.type, container.element_type):
            raise RefusedError(Reason.CONVERTS_ELEMENTS(type=element.type.spelling))
        begin, size, index = container.data(), container.size(), Variable(OFFSET)
        machine.registers = {index: const(0)}
        self._enter()
        position = machine.read(index)
        machine.trace.condition = Value("<", BOOL, (position, size))
        self._expressions.variables.declare(element, container.at(position, begin))
        self._body(body)
        machine.write(index, machine.binary("+", position, const(1)))

    def _body(self, body: Cursor) -> None:
        guards = self._machine.guards
        self._run(body)
        self._machine.join(self._continues, guards)

    def _run(self, statement: Cursor) -> None:
        try:
            self._statement(statement)
        except RefusedError as error:
            if error.refusal.line or self._returns:  # A called function may be in another file.
                raise
            raise RefusedError(replace(error.refusal, line=statement.location.line)) from None

    def _statement(self, statement: Cursor) -> None:
        machine, category = self._machine, kind(statement)
        self._statements += 1
        if self._statements > _MAX_STATEMENTS:
            raise RefusedError(Reason.MANY_STATEMENTS(limit=_MAX_STATEMENTS))
        if not machine.reachable or category in (kinds.EMPTY, kinds.STATIC_ASSERT):
            return
        if category in kinds.EXPRESSIONS:
            self._expressions.evaluate(statement)
        elif category in (kinds.BLOCK, kinds.DECLARATION, kinds.ATTRIBUTED):
            for child in children(statement):
                self._run(child)
        elif category == kinds.VARIABLE:
            if _has_cleanup(statement):
                raise RefusedError(Reason.CLEANUP(name=statement.spelling))
            if not has_global_storage(statement):
                initial = initializer(statement)
                value = None if initial is None else self._initial(initial, is_reference(statement.type))
                self._expressions.variables.declare(statement, value)
        elif category in (kinds.TYPEDEF, kinds.TYPE_ALIAS) and has_variable_length(statement.type):
            raise RefusedError(Reason.VARIABLE_LENGTH())
        elif category == kinds.UNEXPOSED_DECLARATION:
            raise RefusedError(Reason.UNPACKS())
        elif category == kinds.IF:
            self._if(children(statement))
        elif category == kinds.CONTINUE:
            self._continues.append(machine.jump())
        elif category == kinds.RETURN and self._returns:
            results = [self._initial(child, self._gives_reference) for child in children(statement)]
            self._returns[-1].append(machine.jump(results[0] if results else None))
        elif category in (kinds.BREAK, kinds.RETURN, kinds.GOTO):
            raise RefusedError(Reason.LEAVES_EARLY())
        elif runs_once(statement):
            outer, self._continues = self._continues, []
            self._inner_block(children(statement)[0])
            self._expressions.evaluate(children(statement)[-1])
            self._continues = outer
        elif category in kinds.LOOPS:
            raise RefusedError(Reason.CALLS_A_LOOP())
        elif category >= kinds.ATTRIBUTED:
            raise RefusedError(Reason.SWITCH() if category == kinds.SWITCH else Reason.UNKNOWN_STATEMENT())

    def _initial(self, cursor: Cursor, of_reference: bool) -> Operand:
        return self._expressions.referent(cursor) if of_reference else self._expressions.value(cursor)

    def _inner_block(self, block: Cursor) -> None:
        self._run(block)
        if self._continues:
            raise RefusedError(Reason.LEAVES_EARLY())

    def _if(self, parts: list[Cursor]) -> None:
        if len(parts) > 3 or kind(parts[0]) not in kinds.EXPRESSIONS:
            raise RefusedError(Reason.DECLARES_IN_CONDITION())
        test, then, *otherwise = parts
        if otherwise and may_be_condition(then):
            raise RefusedError(Reason.IF_WITH_STATEMENT())

        def run_else() -> None:
            for statement in otherwise:
                self._run(statement)

        self._machine.branch(self._expressions.value(test), lambda: self._run(then), run_else)

    def _run_function(self, function: Cursor, arguments: list[Operand], this: Value | None) -> Operand:
        parts, expressions = children(function), self._expressions
        parameters = list(function.get_arguments())
        if len(self._returns) >= _MAX_CALL_DEPTH or len(parameters) != len(arguments):
            raise RefusedError(Reason.CALL_TOO_DEEP(name=function.spelling))
        if not parts or kind(parts[-1]) != kinds.BLOCK or _is_lambda(function):
            raise RefusedError(Reason.CALL_NOT_FOLLOWED(name=function.spelling))
        guards, caller = self._machine.guards, (expressions.this, expressions.this_class)
        if this is not None:
            expressions.this, expressions.this_class = this, enclosing_class(function)
        gave_reference, self._gives_reference = self._gives_reference, is_reference(function.result_type)
        self._returns.append([])
        try:
            with expressions.variables.frame():
                for parameter, argument in zip(parameters, arguments, strict=True):
                    expressions.variables.declare(parameter, argument)
                self._run(parts[-1])
        finally:
            returns, self._gives_reference = self._returns.pop(), gave_reference
            expressions.this, expressions.this_class = caller
        return self._machine.join(returns, guards) or NO_RESULT


def _has_cleanup(variable: Cursor) -> bool:
    has_attribute = any(kind(part) == kinds.ATTRIBUTE for part in children(variable))
    return has_attribute and b"cleanup" in signature(variable)


def may_be_condition(part: Cursor) -> bool:
    """Whether it may be the `b` of `if (a; b) c;`, which libclang shows as it does `if (a) b; else c;`."""
    if kind(part) not in kinds.EXPRESSIONS or not is_bool(part.type):
        return False
    return kind(part) != kinds.COMPOUND_ASSIGNMENT and (
        kind(part) != kinds.BINARY or binary_operator(part) != "="
    )


def _is_lambda(function: Cursor) -> bool:
    """Lambdas aren't followed, since their captures name the original variables even when copied."""
    return bool(function.spelling == "operator()" and "lambda" in function.semantic_parent.type.spelling)
