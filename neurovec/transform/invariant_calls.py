"""Move a maths call with invariant operands out of its loop, where LLVM leaves it because of `errno`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import errno_values
from neurovec.analysis.lanes import is_invariant
from neurovec.analysis.region import (
    Loop,
    Node,
    Region,
    Set,
    accesses,
    expressions,
    map_values,
    scalar,
    stores,
)
from neurovec.frontend.tree import Expr
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Draft, Legal, Stage
from neurovec.transform.rewrite import Rewrite, is_untouched


@dataclass(frozen=True)
class InvariantCalls(Rewrite):
    """A call whose result is a normal number has set no errno, so other calls may stay behind in a lone loop.

    for (i...) y[i] = x[i] * exp(-k);           t = exp(-k); for (i...) y[i] = x[i] * t;
    """

    name: ClassVar[str] = "calls"
    stage: ClassVar[Stage] = Stage.PREPARE

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if loop.is_innermost and errno_values(expressions(loop.body)) and _moved(loop, region)[1]:
            yield cls(loop.counter)

    def check(self, draft: Draft) -> Legal | Refusal:
        # Without errno, LLVM moves such calls by itself.
        return super().check(draft) if draft.subject.target.math_errno else Reason.NO_REWRITE_GAIN()

    def verify(self, loop: Loop, region: Region) -> Region:
        _, calls, inner = _moved(loop, region)
        if not (calls and loop.is_innermost and loop.always_runs and is_untouched(region.body)):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        if _is_ordered(loop, inner) and (stores(region.replacing(loop.counter).body) or not region.is_lone):
            raise RefusedError(Reason.ERRNO_ORDER())
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        region, calls, inner = _moved(loop, region)
        if _is_ordered(loop, inner):
            calls = [replace(call, value=replace(call.value, op="normal")) for call in calls]
        return region.replacing(loop.counter, *calls, inner)


def _is_ordered(loop: Loop, inner: Loop) -> bool:
    """Whether errno would show that the calls which are left now come after those that were moved."""
    return bool(errno_values(expressions(inner.body))) and len(errno_values(expressions(loop.body))) > 1


def _moved(loop: Loop, region: Region) -> tuple[Region, list[Set], Loop]:
    """Those that every iteration makes, in their order."""
    calls: list[Set] = []
    targets = [x.place for x in accesses(loop.body) if x.is_write]
    known: dict[Expr, Expr] = {}  # The scalars that an iteration has set, once, to an invariant.

    def resolved(value: Expr) -> Expr:
        return known.get(value) or replace(value, args=tuple(map(resolved, value.args)))

    def change(value: Expr, is_conditional: bool) -> Expr:
        nonlocal region
        if is_conditional or not errno_values([value]) or not is_invariant(call := resolved(value), loop):
            return value
        result = scalar(name := region.fresh(f"{value.value}_value"), value.type)
        region = replace(region, scalars={**region.scalars, name: value.type})
        calls.append(Set(result, call, loop.line))
        return result

    body: list[Node] = []
    for statement in loop.body:
        body += map_values((statement,), change)
        node = body[-1]
        is_once = isinstance(node, Set) and node.target.op == "scalar" and targets.count(node.target) == 1
        if is_once and isinstance(node, Set) and is_invariant(value := resolved(node.value), loop):
            may_fuse = value.type.kind == "float" and value.args
            known[node.target] = Expr("apart", value.type, (value,)) if may_fuse else value
    return region, calls, replace(loop, body=tuple(body))
