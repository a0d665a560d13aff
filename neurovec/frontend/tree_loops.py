"""Bring the ways in which people write a loop's test into one form, where the test has no side effects."""

from collections.abc import Callable
from dataclasses import replace

from neurovec.frontend.tree import (
    INT,
    OPPOSITES,
    Assign,
    CType,
    Expr,
    If,
    Statement,
    Variable,
    While,
    assigned,
    const,
    read,
    replaced,
    statements,
)
from neurovec.frontend.tree_types import MATHS
from neurovec.refusal import Reason, RefusedError

OLD_VALUE = "old value"
"""Names the result of `n++`. No variable of the source can have this name."""
_MOST_UNROLLED = 16


def testing_first(loop: While, effects: list[Statement]) -> list[Statement]:
    """`effects` are those of the test, which run before it."""
    match effects:  # `while (n > 0 && n--) …` is `while (n > 0) { n--; … }`.
        case [If(test, (*steps, Assign(result, then)), (Assign(_, otherwise),))] if postfix := _postfix(
            steps
        ):
            (copy, update), zero = postfix, const(0, postfix[0].value.type)
            wanted = Expr(">", INT, (copy.value, zero)), Expr("!=", INT, (copy.target, zero)), const(0, INT)
            if (test, then, otherwise) == wanted and _is_test_of(loop.test, result):
                return [replace(loop, test=test, body=(update, *loop.body))]
    if postfix := _postfix(effects):  # `while (n--) …` is `while (n) { n--; … } n--;`.
        copy, update = postfix
        if copy.value in loop.test.walk():
            raise RefusedError(Reason.NOT_COUNTED())
        test = replaced(loop.test, copy.target, copy.value)
        return [replace(loop, test=test, body=(update, *loop.body)), update]
    _check_updates(effects)  # `while (--n) …` is `--n; while (n) { … --n; }`.
    return [*effects, replace(loop, body=(*loop.body, *effects))]


def testing_last(loop: While, effects: list[Statement], rest: list[Statement]) -> list[Statement]:
    """A `do` loop, or one that leaves by a `break`. `rest` follows that, and may only step pointers."""
    test = loop.test
    if postfix := _postfix(effects):
        test = replaced(test, postfix[0].target, _undone(postfix[1]).value)
    _check_updates(effects)
    rest = [step for step in rest if not _keeps_old_value(step)]
    changed = set(map(read, assigned(rest)))
    undone = list(map(_undone, rest))
    operands = [part for value in (test, *(x.value.args[1] for x in undone)) for part in value.walk()]
    if any(x.target.type.kind != "pointer" for x in undone) or not changed.isdisjoint(operands):
        raise RefusedError(Reason.LEAVES_EARLY())
    if rest and any(part.op in ("load", "call", "/", "%") for x in undone for part in x.value.walk()):
        raise RefusedError(Reason.LEAVES_EARLY())
    # The last iteration now steps them too, which is then taken back.
    return [replace(loop, test=test, body=(*loop.body, *effects, *rest), is_entered=True), *undone]


def without_temporaries(
    test: Expr, effects: list[Statement], is_temporary: Callable[[Variable], bool]
) -> tuple[Expr, list[Statement]]:
    """A call such as `rows()` leaves only assignments to its own variables, which can go into the test."""
    folded = test
    for effect in reversed(effects):
        if not isinstance(effect, Assign) or not isinstance(variable := effect.target.value, Variable):
            return test, effects
        has_call = any(part.op == "call" for part in effect.value.walk())
        if has_call or variable.type.kind == "float" or not is_temporary(variable):
            return test, effects
        folded = replaced(folded, effect.target, effect.value)
    return folded, []


def few_iterations(before: list[Statement], loop: While, steps: list[Statement]) -> tuple[Expr, range] | None:
    """The counter and its values, for a loop such as `for (c = 0; c < 3; c++)`. `loop` lacks its steps."""
    match before, loop.test, [step for step in steps if not _keeps_old_value(step)]:
        case (
            [*_, Assign(Expr("variable") as counter, Expr("const", value=int(first)))],
            Expr("<" | "<=" as op, _, (tested, Expr("const", value=int(bound)))),
            [step],
        ) if tested == counter and counter.value not in assigned(loop.body):
            values = range(first, bound + (op == "<="))
            is_plain = step == Assign(counter, Expr("+", counter.type, (counter, const(1, counter.type))))
            return (counter, values) if is_plain and 0 <= first < values.stop <= _MOST_UNROLLED else None
    return None


def with_best_value(loop: While, new_variable: Callable[[str, CType], Expr]) -> list[Statement]:
    """Keep the `x[best]` of `if (x[i] < x[best]) best = i;` in a variable, so that no subscript is data."""
    changed = assigned(loop.body)
    if any(isinstance(x, Assign) and x.target.op == "load" for x in statements(loop.body)):
        return [loop]
    for position, branch in enumerate(loop.body):
        match branch:
            case If(Expr("<" | ">" | "<=" | ">=", _, sides) as test, (Assign(index, new),), (), jump=""):
                others = loop.body[:position] + loop.body[position + 1 :]
                for side, other in (sides, sides[::-1]) if index.value not in assigned(others) else ():
                    # Or it would compute a value that the source might not.
                    if _without_casts(replaced(side, index, new)) != _without_casts(other):
                        continue
                    parts = list(side.walk())
                    is_exact = not any(x.op == "call" and MATHS[str(x.value)] for x in parts)
                    is_indexed = any(x.op == "load" and index in x.walk() for x in parts)
                    if is_indexed and is_exact and all(x == index or x.value not in changed for x in parts):
                        best = new_variable("best", side.type)
                        then = Assign(best, replaced(side, index, new), branch.line), *branch.then
                        kept = If(replaced(test, side, best), then, (), branch.line)
                        body = (*loop.body[:position], kept, *loop.body[position + 1 :])
                        return [Assign(best, side, loop.line), replace(loop, body=body)]
    return [loop]


def _without_casts(value: Expr) -> Expr:
    if value.op == "cast" and value.type.kind == value.args[0].type.kind == "int":
        return _without_casts(value.args[0])
    return replace(value, args=tuple(map(_without_casts, value.args)))


def opposite(test: Expr) -> Expr:
    if test.op not in OPPOSITES or test.args[0].type.kind == "float":
        raise RefusedError(Reason.LEAVES_EARLY())
    return Expr(OPPOSITES[test.op], INT, test.args)


def is_zero(value: Expr) -> Expr:
    """C++ makes a bool of a number before it negates it, which would hide the comparison."""
    inner = value.args[0] if value.op == "cast" else value
    if inner.op in ("==", "!=") or (inner.op in OPPOSITES and inner.args[0].type.kind != "float"):
        return Expr(OPPOSITES[inner.op], INT, inner.args)
    return Expr("==", INT, (value, const(0, value.type)))


def _postfix(effects: list[Statement]) -> tuple[Assign, Assign] | None:
    """The copy of the old value and the update, if the effects are those of one `n++` or `n--`."""
    match effects:
        case [Assign() as copy, Assign() as update] if _keeps_old_value(copy) and update.target == copy.value:
            return (copy, update) if copy.value.op == "variable" else None
    return None


def _is_test_of(test: Expr, result: Expr) -> bool:
    operand, *others = test.args or (test,)
    is_nonzero = test.op == "!=" and others == [const(0, operand.type)]
    return is_nonzero and result in (operand, *operand.args[: operand.op == "cast"])


def _keeps_old_value(statement: Statement) -> bool:
    return isinstance(statement, Assign) and [x.name for x in assigned([statement])] == [OLD_VALUE]


def _check_updates(effects: list[Statement]) -> None:
    if not all(isinstance(effect, Assign) and effect.target.op == "variable" for effect in effects):
        raise RefusedError(Reason.NOT_COUNTED())


def _undone(step: Statement) -> Assign:
    if not isinstance(step, Assign) or step.target.op != "variable" or step.value.args[:1] != (step.target,):
        raise RefusedError(Reason.LEAVES_EARLY())
    if step.value.op not in ("+", "-", "offset") or step.target.type.kind == "float":
        raise RefusedError(Reason.LEAVES_EARLY())
    start, distance = step.value.args
    return replace(step, value=replace(step.value, args=(start, Expr("negate", distance.type, (distance,)))))
