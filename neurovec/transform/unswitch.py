"""Move invariant conditions out of a loop, which gets a version for each outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.lanes import is_invariant
from neurovec.analysis.region import (
    Body,
    Branch,
    Loop,
    Node,
    Region,
    accesses,
    loops,
    map_values,
    rebuild,
    storage,
)
from neurovec.frontend.tree import Expr
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, is_untouched, versions

_MOST_VERSIONS = 6


@dataclass(frozen=True)
class Unswitch(Rewrite):
    """At -O2 LLVM unswitches next to nothing, and at -O3 no test that a store could change.

    for (i...)                                if (s->adds) for (i...) y[i] += x[i];
      if (s->adds) y[i] += x[i];              else for (i...) y[i] = x[i];
      else y[i] = x[i];
    """

    name: ClassVar[str] = "unswitch"
    stage: ClassVar[Stage] = Stage.REORDER

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if region.is_lone and loop in region.body and _condition(loop):
            yield cls(loop.counter)

    def verify(self, loop: Loop, region: Region) -> Region:
        is_open = region.is_lone and loop.always_runs and is_untouched(region.body)
        if not is_open or not 1 < sum(1 for _ in loops((_split(loop),))) <= _MOST_VERSIONS:
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        tree = _split(loop)
        region, made = versions(region, loops((tree,)))
        in_turn = iter(made)
        region = region.replacing(
            loop.counter, *rebuild((tree,), lambda x: (next(in_turn) if isinstance(x, Loop) else x,))
        )
        # Where a test is repeated within its own branch, one side is gone, and perhaps its arrays too.
        used = {storage(x.place) for x in accesses(region.body) if x.place.op == "element"}
        return replace(region, arrays={name: x for name, x in region.arrays.items() if name in used})


def _split(loop: Loop, depth: int = 0) -> Node:
    if depth == _MOST_VERSIONS or (test := _condition(loop)) is None:
        return loop
    sides = (replace(loop, body=_given(loop.body, test, result)) for result in (True, False))
    then, otherwise = ((_split(side, depth + 1),) if side.body else () for side in sides)
    return Branch(test, then, otherwise, loop.line)


def _condition(loop: Loop) -> Expr | None:
    """An invariant one that every iteration tests, so that testing it first adds no load and no trap."""
    found: list[Expr] = []

    def note(value: Expr, is_conditional: bool) -> Expr:
        found.extend(value.args[:1] * (value.op == "select" and not is_conditional))
        return value

    for node in loop.body:
        found += [node.test] if isinstance(node, Branch) else []
        map_values((node,), note)
    is_quiet = (x for x in found if not any(part.op in ("call", "root") for part in x.walk()))
    return next((x for x in is_quiet if is_invariant(x, loop)), None)


def _given(body: Body, test: Expr, result: bool) -> Body:
    def chosen(value: Expr, _: bool) -> Expr:
        if value.op != "select" or value.args[0] != test:
            return value
        # Out of its choice, a product could be fused with a sum around it.
        side = value.args[2 - result]
        return Expr("apart", side.type, (side,)) if side.type.kind == "float" and side.args else side

    def taken(node: Node) -> Sequence[Node]:
        if isinstance(node, Branch) and node.test == test:
            return node.then if result else node.otherwise
        return (node,)

    return map_values(rebuild(body, taken), chosen)
