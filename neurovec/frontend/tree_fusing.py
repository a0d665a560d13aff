"""Refuse a multiply-add that clang's front end may round otherwise in the source than in a copy.

The front end computes more than the tree takes for constant: members of constant structs, and calls of
`constexpr` functions. It never fuses what it computes, and it drops the other side of a constant choice.
"""

from neurovec.frontend.libclang import Cursor, constant
from neurovec.frontend.tree import Expr, Statement, is_product, values_in
from neurovec.refusal import Reason, RefusedError


class Fusing:
    def __init__(self) -> None:
        self._doubtful: set[Expr] = set()
        """The values that may be a product to only one of the source and the copy."""

    def note_product(self, value: Expr, cursor: Cursor) -> None:
        if is_product(value) and constant(cursor) is not None:
            self._doubtful.add(value)

    def note_choice(self, value: Expr, sides: list[Expr], test: Expr, condition: Cursor) -> None:
        has_product = any(is_product(side) or self._is_doubtful(side) for side in sides)
        if has_product and (test.op == "const") != (constant(condition) is not None):
            self._doubtful.add(value)

    def check_sum(self, *addends: Expr) -> None:
        if any(map(self._is_doubtful, addends)):
            raise RefusedError(Reason.FOLDED())

    def _is_doubtful(self, value: Expr) -> bool:
        if not self._doubtful:
            return False
        return value in self._doubtful or (value.op == "negate" and self._is_doubtful(value.args[0]))


def check_evaluated(body: list[Statement]) -> None:
    """For statements that stand for what the front end computes, and the copy would run."""
    if any(x.op in ("+", "-") and any(map(is_product, x.args)) for x in values_in(tuple(body))):
        raise RefusedError(Reason.FOLDED())
