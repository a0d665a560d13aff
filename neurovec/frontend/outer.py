"""Trace an innermost loop within the loops around it, so that its addresses show how those move them.

This serves lifting alone. The legality checks read the loop's own trace, which holds for any surroundings.
"""

from collections.abc import Sequence

from neurovec.frontend import kinds
from neurovec.frontend.clauses import ForClauses
from neurovec.frontend.libclang import Cursor, children, identity, kind
from neurovec.frontend.scope import Scope
from neurovec.frontend.statements import Interpreter
from neurovec.frontend.values import OFFSET, OuterLoop, Trace, Value, Variable, moved
from neurovec.refusal import Reason, RefusedError

Loops = Sequence[tuple[Cursor, ForClauses]]
"""The outermost loop comes first."""


def trace_nest(nest: Loops, scope: Scope) -> Trace:
    try:
        return _NestInterpreter(scope).trace_nest(nest)
    except RecursionError:
        raise RefusedError(Reason.TOO_DEEP()) from None


class _NestInterpreter(Interpreter):
    def trace_nest(self, nest: Loops) -> Trace:
        outer = [self._open(nest[depth:]) for depth in range(len(nest) - 1)]
        trace = self.trace(*nest[-1])
        trace.outer = outer
        return trace

    def _open(self, nest: Loops) -> OuterLoop:
        """Run the outermost loop up to the next one, in an iteration whose number is a symbol."""
        machine, counter = self._machine, Value("symbol", OFFSET)
        first, test, _ = _parts(*nest[0])
        self._set_up([first] if first else [])
        start = dict(machine.registers)
        with machine.before_loop():
            machine.in_loop = True
            machine.trace.condition = self._expressions.value(test)
            self._one_iteration(nest)
            machine.trace.start, machine.trace.end = start, machine.registers
            iteration = machine.trace
        current = {
            variable: Value("varies", variable.type, (machine.read(variable), counter))
            for variable in iteration.end
        }
        for variable, value in current.items():
            machine.write(variable, value)
        self._set_up(_around(nest)[0])
        return OuterLoop(counter, iteration, current)

    def _one_iteration(self, nest: Loops) -> None:
        """The next loop leaves no access in the trace, and moves its variables by an unknown amount."""
        machine, step = self._machine, _parts(*nest[0])[2]
        if not nest[1:]:
            self._body(children(nest[0][0])[-1])
            self._set_up([step] if step else [])
            return
        (before, after), (first, test, _) = _around(nest), _parts(*nest[1])
        self._set_up([*before, first] if first else before)
        entering, count = dict(machine.registers), len(machine.trace.accesses)
        self._expressions.value(test)
        self._one_iteration(nest[1:])
        del machine.trace.accesses[count:]
        leaving, machine.registers = machine.registers, entering
        for variable, value in leaving.items():
            if not variable.is_private and value is not entering.get(variable):
                machine.write(variable, moved(machine.read(variable), Value("symbol", OFFSET)))
        self._set_up([*after, step] if step else after)

    def _set_up(self, statements: Sequence[Cursor]) -> None:
        """Run statements of an outer loop. What they declare outlives the inner loop, so it isn't private."""
        for statement in statements:
            if kind(statement) == kinds.DECLARATION:
                for declaration in children(statement):
                    if not isinstance(self._expressions.variables.lookup(declaration), Variable):
                        raise RefusedError(Reason.OUTER_OBJECT())
                    self._expressions.start_counter(declaration)
            else:
                self._run(statement)
        if self._continues:
            raise RefusedError(Reason.OUTER_SKIPS())

    def _body(self, body: Cursor) -> None:
        super()._body(body)
        self._continues = []


def _parts(loop: Cursor, clauses: ForClauses) -> tuple[Cursor | None, Cursor, Cursor | None]:
    first, test, step = (None, children(loop)[0], None) if kind(loop) == kinds.WHILE else clauses
    if test is None:
        raise RefusedError(Reason.OUTER_NOT_PLAIN())
    return first, test, step


def _around(nest: Loops) -> tuple[list[Cursor], list[Cursor]]:
    """The outermost loop's statements before the next loop, and after it."""
    body = children(nest[0][0])[-1]
    statements = children(body) if kind(body) == kinds.BLOCK else [body]
    for number, statement in enumerate(statements):
        if identity(statement) == identity(nest[1][0]):
            return statements[:number], statements[number + 1 :]
    raise RefusedError(Reason.UNDER_A_CONDITION())
