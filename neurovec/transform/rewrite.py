"""What the transforms that reorder a nest's iterations have in common."""

import abc
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import Conflict, Dependences, earlier, later, same
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import (
    Body,
    Form,
    Loop,
    Node,
    Region,
    assigned_scalars,
    exits,
    loops,
    rebuild,
    substitute,
)
from neurovec.analysis.scalars import owners, renamed
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Draft, Legal, Transform


@dataclass(frozen=True)
class Rewrite(Transform):
    """It changes one loop of a region, which it names by its counter."""

    counter: str
    may_leave: ClassVar[bool] = False
    """Whether it is for a region that can end early."""

    @classmethod
    @abc.abstractmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterable[Self]:
        """The parameters that are worth trying."""

    @abc.abstractmethod
    def verify(self, loop: Loop, region: Region) -> Region:
        """Raise RefusedError if the change could alter a result. Gives the region that it examined."""

    @abc.abstractmethod
    def change(self, loop: Loop, region: Region) -> Region: ...

    @classmethod
    def candidates(cls, draft: Draft) -> Iterator[Self]:
        if (region := draft.region) and draft.isa and bool(exits(region.body)) == cls.may_leave:
            for loop in loops(region.body):
                yield from cls.for_loop(loop, region, draft.isa)

    def check(self, draft: Draft) -> Legal | Refusal:
        if draft.region is None or (loop := draft.region.loop(self.counter)) is None:
            return Reason.NO_SUCH_LOOP(name=self.counter)
        if exits(draft.region.body) and not self.may_leave:
            return Reason.LEAVES_EARLY()
        try:
            examined = self.verify(loop, draft.region)
            return Legal(assumptions=examined.assumptions | dependences(examined).assumptions)
        except RefusedError as error:
            return error.refusal

    def apply(self, draft: Draft) -> Draft:
        loop = draft.region.loop(self.counter) if draft.region else None
        assert draft.region and loop
        return replace(draft, region=self.change(loop, draft.region))


@functools.lru_cache(maxsize=64)
def dependences(region: Region) -> Dependences:
    return Dependences(region)


def carried(conflict: Conflict, loop: Loop) -> RefusedError:
    place = conflict.first.place
    name = conflict.first.element.array if place.op == "element" else place.value
    return RefusedError(Reason.CARRIED_DEPENDENCE(line=loop.line, counter=loop.counter, name=name))


def runs_sooner(conflict: Conflict, loop: Loop) -> str:
    """The condition under which jamming the loop's iterations may put the second access before the first."""
    inner = conflict.common[[x.counter for x in conflict.common].index(loop.counter) + 1 :]
    ways, level = [], ["true"]
    for other in inner:
        ways.append(" and ".join([*level, later(other)]))
        # Iterations of a loop that is jammed already run side by side.
        level.append(f"({same(other)} or {earlier(other)})" if other.block > 1 else same(other))
    depth = len(conflict.common)
    if conflict.second.position[depth] < conflict.first.position[depth]:
        ways.append(" and ".join(level))
    return " or ".join(f"({way})" for way in ways) or "false"


def is_untouched(body: Body) -> bool:
    return all(loop.block == 1 and loop.form is Form.LANES for loop in loops(body))


def versions(region: Region, variants: Iterable[Loop]) -> tuple[Region, list[Loop]]:
    """Copies of one loop that are to stand side by side, each with counters and scalars of its own."""
    made, private = list[Loop](), owners(region.body, region.outputs)
    for loop in variants:
        for inner in loops((loop,)) if made else ():
            taken = replace(region, body=(*region.body, *made, loop))
            (loop,) = _with_counter((loop,), inner.counter, taken.fresh(inner.counter))
        for name in (x for x in assigned_scalars(loop.body) if made and private.get(x)):
            new = replace(region, body=(*region.body, *made, loop)).fresh(name)
            region = replace(region, scalars={**region.scalars, new: region.scalars[name]})
            loop = replace(loop, body=renamed(loop.body, [(name, new)]))
        made.append(loop)
    return region, made


def _with_counter(body: Body, old: str, new: str) -> list[Loop]:
    def named(node: Node) -> tuple[Node]:
        return (replace(node, counter=new) if isinstance(node, Loop) and node.counter == old else node,)

    return list(loops(rebuild(substitute(body, {old: Polynomial.of(new)}), named)))[:1]
