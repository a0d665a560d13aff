"""Take square roots without the branch that sets `errno`, which keeps them out of vectors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import errno_values
from neurovec.analysis.region import Root, exits, expressions, map_values
from neurovec.frontend.tree import Expr
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Legal, Stage, Transform


@dataclass(frozen=True)
class SquareRoots(Transform):
    """The instruction gives the library's bits. If any operand was negative, one real call sets `errno`.

    for (i...) y[i] = sqrt(x[i]);       for (i...) { negative |= x[i] < 0; y[i] = instruction(x[i]); }
                                        if (negative) sqrt(-1);
    """

    name: ClassVar[str] = "sqrt"
    stage: ClassVar[Stage] = Stage.PREPARE

    @classmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        return [cls()] if draft.region and any(map(_is_root, expressions(draft.region.body))) else []

    def check(self, draft: Draft) -> Legal | Refusal:
        if not draft.region or not self.candidates(draft):
            return Reason.BAD_PARAMETERS(name=str(self))
        if exits(draft.region.body):
            return Reason.LEAVES_EARLY()
        is_alone = errno_values(expressions(draft.region.body)) == {"EDOM"}
        return Legal() if is_alone or not _sets_errno(draft) else Reason.ERRNO_ORDER()

    def apply(self, draft: Draft) -> Draft:
        def change(value: Expr, is_conditional: bool) -> Expr:
            if not _is_root(value):
                return value
            may_be_negative = _sets_errno(draft) and not _is_never_negative(value.args[0])
            return replace(value, op="root", value=Root(may_be_negative, is_conditional))

        assert draft.region is not None
        return replace(draft, region=replace(draft.region, body=map_values(draft.region.body, change)))


def _is_root(value: Expr) -> bool:
    return value.op == "call" and value.value in ("sqrt", "sqrtf")


def _sets_errno(draft: Draft) -> bool:
    return draft.subject.target.math_errno or draft.subject.storage is not None


def _is_never_negative(value: Expr) -> bool:
    """A NaN isn't negative, and sets no `errno`."""
    if value.op == "const":
        return not str(value.value).startswith("-")
    if value.op == "*" and value.args[0] == value.args[1]:
        return value.type.kind == "float"
    if value.op == "cast" and value.args[0].type.kind == "int":
        return not value.args[0].type.signed
    if value.op in ("+", "*", "cast"):
        return value.type.kind == "float" and all(map(_is_never_negative, value.args))
    return value.op == "root" or (value.value in ("fabs", "fabsf") and value.op == "call")
