"""Build the tree of a nest from libclang's statements, inlining the functions that it calls."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from neurovec.frontend import kinds
from neurovec.frontend.clauses import ForClauses
from neurovec.frontend.libclang import (
    Cursor,
    children,
    constant,
    file_name,
    has_attributes,
    has_global_storage,
    identity,
    initializer,
    is_extern,
    kind,
    signature,
)
from neurovec.frontend.liveness import Liveness
from neurovec.frontend.reports import is_report
from neurovec.frontend.scope import Scope
from neurovec.frontend.statements import may_be_condition, runs_once
from neurovec.frontend.tree import (
    THIS,
    VOID,
    Assume,
    Expr,
    If,
    Statement,
    Tree,
    Variable,
    While,
    always_assigned,
    assigned,
    const,
    pointer_to,
    unconditional,
    values_in,
)
from neurovec.frontend.tree_expressions import NOTHING, TreeExpressions
from neurovec.frontend.tree_loops import (
    few_iterations,
    opposite,
    testing_first,
    testing_last,
    without_temporaries,
)
from neurovec.frontend.tree_types import c_type
from neurovec.frontend.types import class_around, is_reference
from neurovec.refusal import Reason, RefusedError

_END = None
"""Stands for a jump at the end of a body, so that all its paths end in one."""
_MAX_STATEMENTS = 400
_MAX_INLINING = 4
_OWN_RULES = (b"weak", b"target", b"optnone", b"ifunc", b"cpu_", b"gnu_inline", b"naked")


def build_tree(
    loop: Cursor,
    function: Cursor,
    scope: Scope,
    liveness: Callable[[], Liveness],
    is_cxx: bool,
    clauses: Callable[[Cursor], ForClauses],
    check: Callable[[Cursor], None],
    has_threads: bool,
) -> Tree:
    """`clauses` gives the parts of a `for` header. `check` may refuse a function that is to be inlined.

    With `has_threads`, the function's variables may be shared by several.
    """
    builder = _Builder(scope, is_cxx, clauses, check)
    builder.expressions.this_class = class_around(function)
    builder.run([loop])
    body, outside = tuple(builder.expressions.output), builder.expressions.outside
    if local := builder.object_in(body):
        raise RefusedError(Reason.LOCAL_OBJECT(name=local.name))
    written = [variable for variable in assigned(body) if variable in outside]
    if watched := next((x for x in written if identity(outside[x]) in scope.observed), None):
        raise RefusedError(Reason.CONST_REFERENCE(name=watched.name))

    def is_live(declaration: Cursor) -> bool:
        return liveness().is_live_after(
            identity(declaration), identity(loop), has_global_storage(declaration)
        )

    def may_be_unset(declaration: Cursor) -> bool:
        is_automatic = kind(declaration) == kinds.VARIABLE and not has_global_storage(declaration)
        is_bare = is_automatic and initializer(declaration) is None
        return is_bare and not liveness().is_set_before(identity(declaration), identity(loop))

    # The call names every variable, so one that only dead code uses would no longer link.
    only_conditional = {x.value for x in values_in(body)} - {x.value for x in unconditional(body)}
    for variable, declaration in outside.items():
        if variable in only_conditional and _may_be_undefined(declaration):
            raise RefusedError(Reason.MAY_BE_UNDEFINED(name=variable.name))
    # It also writes back each that is live, which could undo another thread's `failed = 1`.
    live, always = [x for x in written if is_live(outside[x])], set(always_assigned(body))
    for variable in live:
        if variable not in always and (has_threads or has_global_storage(outside[variable])):
            raise RefusedError(Reason.SHARED_BY_THREADS(name=variable.name))

    return Tree(
        body,
        frozenset([*outside, THIS]),
        frozenset(live),
        frozenset(x for x, at in outside.items() if may_be_unset(at)),
        tuple(dict.fromkeys(builder.inlined)),
    )


def _may_be_undefined(variable: Cursor) -> bool:
    is_promise = is_extern(variable) or kind(variable.semantic_parent) in kinds.CLASSES
    return is_promise and variable.get_definition() is None


class _Builder:
    def __init__(
        self,
        scope: Scope,
        is_cxx: bool,
        clauses: Callable[[Cursor], ForClauses],
        check: Callable[[Cursor], None],
    ) -> None:
        self.expressions = TreeExpressions(scope, is_cxx, self._inline, lambda cursor: self.run([cursor]))
        self.inlined: list[str] = []
        self._clauses, self._check = clauses, check
        self._result: Expr | None = None
        """Where `return` puts its value, in an inlined function and outside its loops."""
        self._gives_reference = False
        self._count = 0
        self._open: list[str] = []

    def run(self, block: Sequence[Cursor]) -> bool:
        """Add these statements, and say whether every path ends in `continue` or `return`."""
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
                if self.run(children(statement)[:1]):
                    raise RefusedError(Reason.LEAVES_EARLY())
                pending.appendleft(children(statement)[-1])  # Though constant, the test may have effects.
            elif category in (kinds.FOR, kinds.WHILE, kinds.DO):
                self._loop(statement)
            elif category in (kinds.BREAK, kinds.RETURN, kinds.GOTO):
                raise RefusedError(Reason.LEAVES_EARLY())
            elif category == kinds.SWITCH:
                raise RefusedError(Reason.SWITCH())
            elif category == kinds.ATTRIBUTED:
                raise RefusedError(Reason.HAS_PRAGMA())
            elif category not in (kinds.EMPTY, kinds.STATIC_ASSERT):
                raise RefusedError(Reason.UNKNOWN_STATEMENT())
        return False

    def _declare(self, variable: Cursor) -> None:
        if has_global_storage(variable) or (has_attributes(variable) and b"cleanup" in signature(variable)):
            raise RefusedError(Reason.LOCAL_OBJECT(name=variable.spelling))
        self.expressions.declare(variable)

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
        if sum(jumps) == 1:
            with expressions.collecting() as output:
                has_jumped = self.run(rest)
            sides[jumps.index(False)][0].extend(output)
            # What follows the enclosing statement would have to run on some of these paths alone.
            if not has_jumped:
                raise RefusedError(Reason.NESTED_JUMP())
        expressions.output.append(If(test, tuple(sides[0][0]), tuple(sides[1][0]), line))
        return any(jumps)

    def _loop(self, loop: Cursor) -> None:
        expressions, parts, is_do = self.expressions, children(loop), kind(loop) == kinds.DO
        if kind(loop) == kinds.FOR:
            first, test, step = self._clauses(loop)
        else:
            first, test, step = None, parts[is_do], None
        block, rest = [parts[0 if is_do else -1]], list[Cursor]()
        if is_endless := not is_do and (test is None or _is_true(test)):
            block, test, rest = _around_break(block[0])
        if test is None or kind(test) not in kinds.EXPRESSIONS:
            raise RefusedError(Reason.NOT_COUNTED())
        line, where = expressions.line, loop.location
        self.run([first] if first else [])
        result, self._result = self._result, None
        with expressions.collecting() as body:
            has_continued = self.run(block if is_endless else [*block, _END])
        expressions.line = line
        condition, effects = self._test(test)
        with expressions.collecting() as steps:
            if is_endless and (has_continued or self.run(rest)):
                raise RefusedError(Reason.LEAVES_EARLY())
            self.run([step] if step else [])
        place = file_name(where.file), where.line, where.column
        bare = While(opposite(condition) if is_endless else condition, tuple(body), line, place)
        if is_do or is_endless:
            expressions.output += testing_last(bare, effects, steps)
        elif (
            self.object_in(bare.body)
            and not effects
            and (few := few_iterations(expressions.output, bare, steps))
        ):
            self._unroll(block, *few)
        else:
            expressions.output += testing_first(replace(bare, body=(*body, *steps)), effects)
        self._result = result

    def object_in(self, body: tuple[Statement, ...]) -> Variable | None:
        """A local array or struct that it uses otherwise than at constant places."""
        used = (value.value for value in values_in(body)) if self.expressions.objects else ()
        return next((x for x in used if isinstance(x, Variable) and x in self.expressions.objects), None)

    def _unroll(self, block: list[Cursor], counter: Expr, values: range) -> None:
        bound = self.expressions.bound
        names = [key for key, place in bound.items() if place == counter]
        for value in values:
            bound.update(dict.fromkeys(names, const(value, counter.type)))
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
            lambda variable: variable.number > newest and variable not in expressions.outside,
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
        is_lambda = name == "operator()" and "lambda" in function.semantic_parent.type.spelling
        has_own_rules = has_attributes(function) and any(word in signature(function) for word in _OWN_RULES)
        is_plain = parts and kind(parts[-1]) == kinds.BLOCK and not is_lambda and not has_own_rules
        if not is_plain or expressions.inlining >= _MAX_INLINING or name in self._open:
            raise RefusedError(Reason.CALL_UNSEEN(name=name))
        self._check(function)
        self.inlined.append(name)
        type_, gives_reference = c_type(function.result_type), is_reference(function.result_type)
        result = NOTHING
        if type_ != VOID:
            type_ = pointer_to(type_) if gives_reference else type_
            result = expressions.assign(expressions.new_variable("result", type_), const(0, type_))
        caller = self._result, self._gives_reference, expressions.this, expressions.this_class
        self._result, self._gives_reference = result, gives_reference
        expressions.this, expressions.this_class = this or NOTHING, class_around(function)
        for parameter, argument in zip(function.get_arguments(), arguments, strict=True):
            expressions.bound[identity(parameter.canonical)] = argument
        expressions.inlining += 1
        self._open.append(name)
        self.run([parts[-1], _END])
        self._open.pop()
        expressions.inlining -= 1
        self._result, self._gives_reference, expressions.this, expressions.this_class = caller
        return Expr("load", c_type(function.result_type), (result,)) if gives_reference else result


def _is_true(test: Cursor) -> bool:
    while kind(test) in (kinds.IMPLICIT, kinds.PARENTHESES) and len(inner := children(test)) == 1:
        test = inner[0]
    return kind(test) in kinds.LITERALS and bool(constant(test))


def _around_break(body: Cursor) -> tuple[list[Cursor], Cursor | None, list[Cursor]]:
    """The statements before `if (test) break;`, that test, and the statements after it."""
    block = children(body) if kind(body) == kinds.BLOCK else []
    for position, statement in reversed(list(enumerate(block))):
        if kind(statement) == kinds.IF and len(parts := children(statement)) == 2:
            then = children(parts[1]) if kind(parts[1]) == kinds.BLOCK else parts[1:]
            if list(map(kind, then)) == [kinds.BREAK]:
                return block[:position], parts[0], block[position + 1 :]
    return [], None, []
