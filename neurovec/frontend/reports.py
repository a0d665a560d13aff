"""Recognize the side of a condition that reports something, which a working program seldom takes."""

from neurovec.frontend import kinds
from neurovec.frontend.libclang import SKIP_CHILDREN, VISIT_CHILDREN, Cursor, kind, walk
from neurovec.frontend.statements import runs_once


def is_report(side: Cursor) -> bool:
    """Whether it throws, has a message or ends the program, under no further condition.

    A mistake costs only time, since the source runs whenever the side could be taken.
    """
    found = False

    def visit(cursor: Cursor, _: Cursor) -> int:
        nonlocal found
        category = kind(cursor)
        if category in (kinds.IF, kinds.CONDITIONAL) or (category in kinds.LOOPS and not runs_once(cursor)):
            return SKIP_CHILDREN
        is_exit = category == kinds.CALL and cursor.spelling in ("abort", "exit", "__builtin_trap")
        found |= is_exit or category in (kinds.STRING, kinds.THROW)
        return VISIT_CHILDREN

    if visit(side, side) == VISIT_CHILDREN:
        walk(side, visit)
    return found
