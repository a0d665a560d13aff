"""Tell apart the parts of a loop or a `switch`, which libclang only lists."""

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    SKIP_CHILDREN,
    VISIT_CHILDREN,
    Cursor,
    binary_operator,
    children,
    constant,
    kind,
    stripped,
    unary_operator,
    walk,
)
from neurovec.frontend.tokens import Tokens
from neurovec.refusal import Reason, RefusedError

ForClauses = tuple[Cursor | None, Cursor | None, Cursor | None]
"""The initialization, the condition and the increment."""


def for_clauses(loop: Cursor, tokens: Tokens) -> ForClauses:
    if kind(loop) != kinds.FOR:
        return None, None, None
    semicolons = tokens.semicolons(tokens.at(loop.location.offset))
    if len(semicolons) != 2:
        raise RefusedError(Reason.HEADER_FROM_MACRO())
    clauses: list[Cursor | None] = [None, None, None]
    for clause in children(loop)[:-1]:
        position = sum(semicolon < clause.extent.start.offset for semicolon in semicolons)
        if clauses[position] is not None:
            raise RefusedError(Reason.DECLARES_IN_CONDITION())
        clauses[position] = clause
    return clauses[0], clauses[1], clauses[2]


def is_true(test: Cursor) -> bool:
    test = stripped(test)
    return kind(test) in kinds.LITERALS and bool(constant(test))


def conjunction(test: Cursor) -> list[Cursor] | None:
    """The two sides of `&&`, unless the second is just a step, as in `n > 0 && n--`."""
    if kind(test := stripped(test)) != kinds.BINARY or binary_operator(test) != "&&":
        return None
    sides = children(test)
    is_step = kind(last := stripped(sides[1])) == kinds.UNARY and unary_operator(last).endswith("--")
    return None if is_step else sides


def around_break(body: Cursor) -> tuple[list[Cursor], Cursor | None, list[Cursor]]:
    """The statements before `if (test) break;`, that test, and the statements after it."""
    block = children(body) if kind(body) == kinds.BLOCK else []
    for position, statement in reversed(list(enumerate(block))):
        if kind(statement) == kinds.IF and len(parts := children(statement)) == 2:
            then = children(parts[1]) if kind(parts[1]) == kinds.BLOCK else parts[1:]
            if list(map(kind, then)) == [kinds.BREAK]:
                return block[:position], parts[0], block[position + 1 :]
    return [], None, []


def switch_cases(switch: Cursor) -> tuple[Cursor, list[tuple[list[int | None], list[Cursor]]]]:
    """Its subject, and each case's labels and statements, without the `break`. None is `default`."""
    parts, cases, is_open = children(switch), list[tuple[list[int | None], list[Cursor]]](), False
    if len(parts) != 2 or kind(parts[0]) not in kinds.EXPRESSIONS or kind(parts[1]) != kinds.BLOCK:
        raise RefusedError(Reason.SWITCH())
    for statement in children(parts[1]):
        if (kind(statement) in (kinds.CASE, kinds.DEFAULT)) == is_open:  # It falls through, or is dead.
            raise RefusedError(Reason.SWITCH())
        cases += [] if is_open else [([], [])]
        while kind(statement) in (kinds.CASE, kinds.DEFAULT):
            *label, statement = children(statement)
            value = constant(label[0]) if len(label) == 1 else None
            if label and not isinstance(value, int):
                raise RefusedError(Reason.SWITCH())
            cases[-1][0].append(value if isinstance(value, int) else None)
        block = children(statement) if kind(statement) == kinds.BLOCK else [statement]
        last = kind(block[-1]) if block else kinds.EMPTY
        cases[-1][1].extend(block[: len(block) - (last == kinds.BREAK)])
        is_open = last not in (kinds.BREAK, kinds.CONTINUE, kinds.RETURN)
    if sum(len(labels) for labels, _ in cases) != len(labels_in(parts[1], kinds.CASE, kinds.DEFAULT)):
        raise RefusedError(Reason.SWITCH())
    return parts[0], cases


def labels_in(statement: Cursor, *wanted: int) -> list[Cursor]:
    """Those of these kinds that a jump from outside it can reach, also in code that looks dead."""
    found = []

    def visit(cursor: Cursor, _: Cursor) -> int:
        found.extend([cursor] * (kind(cursor) in wanted))
        return SKIP_CHILDREN if kind(cursor) == kinds.SWITCH and kinds.CASE in wanted else VISIT_CHILDREN

    walk(statement, visit)
    return found
