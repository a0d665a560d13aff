"""Tell apart the three clauses of a `for` header, which libclang only lists."""

from neurovec.frontend import kinds
from neurovec.frontend.libclang import Cursor, children, kind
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
