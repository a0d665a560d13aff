"""Vectorize a loop: each lane runs the whole of the loops inside it, in their own order."""

import bisect
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import Conflict, isl_text, same
from neurovec.analysis.lanes import Variation, element_size
from neurovec.analysis.region import Body, Branch, Loop, Node, Region, accesses, has_loop, loops, nodes
from neurovec.analysis.scalars import owners
from neurovec.frontend.tree import INT, const
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences, is_untouched, runs_sooner
from neurovec.transform.scalar_replacement import (
    with_accumulators_in_scalars,
    with_invariants_in_scalars,
    with_terms_in_scalars,
)


@dataclass(frozen=True)
class Lanes(Rewrite):
    """Run `vectors` times `width` iterations side by side, and what is left in narrower steps.

    for (j...) {                        for (j...; j += 16) {
      float s = 0;                        float16 s = 0;
      for (k...) s += x[k] * w[k][j];     for (k...) s += x[k] * *(float16 *)&w[k][j];
      y[j] = s;                           *(float16 *)&y[j] = s;
    }                                   }

    In a lone loop, a sum takes its terms from vectors one after another, so that only they are vectorized.
    """

    width: int
    vectors: int
    name: ClassVar[str] = "lanes"
    stage: ClassVar[Stage] = Stage.VECTORIZE
    transposes: ClassVar[bool] = False

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if (region.is_lone or not loop.is_innermost) and is_untouched((loop,)) and element_size(loop) <= 8:
            width = min(16, isa.vector_bits // 8 // element_size(loop))
            while width > 2 and width > (loop.trips.constant or width):
                width //= 2
            yield from (
                cls(loop.counter, width, vectors) for vectors in (1, 2, 4, 8)[: 2 if region.is_lone else 4]
            )

    def verify(self, loop: Loop, region: Region) -> Region:
        is_sized = self.width in (2, 4, 8, 16, 32) and 1 <= self.vectors <= 8 and element_size(loop) <= 8
        is_first = is_untouched((loop,)) and all(outer.block == 1 for outer in region.around(loop.counter))
        if not is_sized or (loop.is_innermost and not region.is_lone) or not is_first:
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        _marked(region, loop.counter)
        return _prepared(region, loop.counter)

    def change(self, loop: Loop, region: Region) -> Region:
        region, loop = _marked(region, loop.counter)
        vectorized = replace(loop, lanes=self.width, copies=self.vectors, transposes=self.transposes)
        return region.replacing(loop.counter, replace(vectorized, fewest_trips=min(self.width, 8)))


@functools.lru_cache(maxsize=64)
def _prepared(region: Region, counter: str) -> Region:
    region = with_accumulators_in_scalars(region, counter)
    if region.is_lone:
        region = with_terms_in_scalars(with_invariants_in_scalars(region), counter)
    return _with_cycles_joined(region, counter)


def _with_cycles_joined(region: Region, counter: str) -> Region:
    """Make one statement of those that a dependence leads back through, so that each lane runs them in turn.

    That leaves the sums of a nest in vectors where what follows them, such as a running maximum, can't be.
    """
    loop, depth = region.loop(counter), len(region.around(counter))
    assert loop is not None
    ends = [
        max((x.position[0] for x in accesses(loop.body[:end])), default=0)
        for end in range(1, len(loop.body) + 1)
    ]
    joined = set[int]()
    for conflict, _ in dependences(region).carried_by(loop):
        last, first = (
            bisect.bisect_left(ends, x.position[depth + 1]) for x in (conflict.first, conflict.second)
        )
        joined.update(() if has_loop(loop.body[first : last + 1]) else range(first + 1, last + 1))
    if not joined:
        return region
    starts = [at for at in range(len(loop.body) + 1) if at not in joined]
    groups = (loop.body[start:end] for start, end in itertools.pairwise(starts))
    body = tuple(
        Branch(const(1, INT), group, (), group[0].line) if group[1:] else group[0] for group in groups
    )
    return region.replacing(counter, replace(loop, body=body))


@functools.lru_cache(maxsize=64)
def _marked(region: Region, counter: str) -> tuple[Region, Loop]:
    """The loop with accumulators in scalars, and with the statements marked that lanes must run in turn."""
    region = _prepared(region, counter)
    loop, depth = region.loop(counter), len(region.around(counter))
    assert loop is not None
    private = owners(region.body, region.outputs)
    variation, serial = Variation(loop, private), set[tuple[int, ...]]()
    tail = None if variation.tail is None else loop.body[variation.tail]
    peeled = [inner for inner in loops(loop.body) if variation.moves(inner)]
    if any(not inner.is_innermost for inner in peeled):
        raise RefusedError(Reason.MOVING_BOUNDS(line=loop.line, counter=counter))
    for conflict, conditions in dependences(region).carried_by(loop):
        # A lane runs the ends of such a loop alone, out of step with the others.
        if any(x is not tail and x in (*conflict.first.loops, *conflict.second.loops) for x in peeled):
            raise carried(conflict, loop)
        if isinstance(tail, Loop):
            conditions.append(_is_before_tail(conflict, loop, tail, depth))
        if conflict.exists(*conditions, runs_sooner(conflict, loop)):
            raise carried(conflict, loop)
        in_step = map(same, conflict.common[depth + 1 :])
        if conflict.first.position == conflict.second.position and conflict.exists(*conditions, *in_step):
            serial.add(conflict.first.position[depth + 1 :])
    loop = replace(loop, body=_with_marks(loop.body, serial, ()))
    variation = Variation(loop, private)
    for node, _ in nodes(loop.body):
        if isinstance(node, Branch) and has_loop((node,)) and variation.varies(node.test):
            raise RefusedError(Reason.CONDITIONAL_LOOP(line=node.line, counter=counter))
    return region.replacing(counter, loop), loop


def _is_before_tail(conflict: Conflict, loop: Loop, tail: Loop, depth: int) -> str:
    """Whether the second access is in the part that all lanes run together, the first's among them."""
    second = conflict.second
    if any(inner.counter == tail.counter for inner in second.loops):
        return f"b_{tail.counter} < {isl_text(tail.upper, conflict.first.loops[: depth + 1], 'a')}"
    start = accesses((*loop.body[: loop.body.index(tail)], tail), (loop,))[-1].position[1]
    return "true" if second.position[depth + 1] < start else "false"


def _with_marks(body: Body, serial: set[tuple[int, ...]], prefix: tuple[int, ...]) -> Body:
    """Statements are numbered as in `accesses`."""
    count = itertools.count(1)

    def mark(node: Node) -> Node:
        position = (*prefix, next(count))
        if isinstance(node, Loop):
            return replace(node, body=_with_marks(node.body, serial, position))
        if isinstance(node, Branch) and has_loop((node,)):
            return replace(node, then=tuple(map(mark, node.then)), otherwise=tuple(map(mark, node.otherwise)))
        return replace(node, is_serial=position in serial)

    return tuple(map(mark, body))
