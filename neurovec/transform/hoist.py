"""Give LLVM a copy of a loop in which arrays are known to lie apart, and invariant loads are hoisted."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import errno_values
from neurovec.analysis.lanes import depends_on_width
from neurovec.analysis.region import Form, Loop, Node, exits, expressions, loops, map_values, rebuild
from neurovec.frontend.tree import INT, Expr
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Legal, Stage, Transform
from neurovec.transform.rewrite import is_untouched
from neurovec.transform.scalar_replacement import with_invariants_in_scalars


@dataclass(frozen=True)
class Hoist(Transform):
    """The guard and the call do the work, and LLVM's vectorizer the rest. A trial shows whether it does.

    for (i = 0; i < s->n; i++)          if (no store reaches s) copy(s->data, s->n, s->lift);
      s->data[i] += s->lift;            else ...
    """

    name: ClassVar[str] = "hoist"
    stage: ClassVar[Stage] = Stage.VECTORIZE

    @classmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        region = draft.region
        return (
            [cls()]
            if region and region.is_lone and is_untouched(region.body) and not exits(region.body)
            else []
        )

    def check(self, draft: Draft) -> Legal | Refusal:
        if not draft.region or not self.candidates(draft):
            return Reason.BAD_PARAMETERS(name=str(self))
        divisions: list[Expr] = []

        def note(value: Expr, is_conditional: bool) -> Expr:
            if (
                is_conditional
                and value.op == "/"
                and value.type.kind == "float"
                and value.args[1].op != "const"
            ):
                divisions.append(value)
            return value

        for loop in loops(draft.region.body):
            map_values(loop.body, note)
            calls = (x for x in expressions(loop.body) if errno_values([x]))
            if call := next(calls, None):
                return Reason.MATHS_CALL(name=call.value)
        return Reason.GUARDED_DIVISION() if divisions else Legal()

    def apply(self, draft: Draft) -> Draft:
        def by_llvm(node: Node) -> tuple[Node]:
            return (replace(node, form=Form.BY_LLVM) if isinstance(node, Loop) else node,)

        assert draft.region is not None and draft.isa is not None
        region = with_invariants_in_scalars(draft.region)
        body = rebuild(region.body, by_llvm)
        if "__x86_64__" in draft.isa.needs:
            body = map_values(body, _through_int)
        return replace(draft, region=replace(region, body=body))


def _through_int(value: Expr, _: bool) -> Expr:
    """Scalar x86 makes a narrow integer of a real by way of an int. Spelled so, vectors do the same."""
    if value.op == "cast" and value.type.size < INT.size and depends_on_width(value):
        return replace(value, args=(replace(value, type=INT),))
    return value
