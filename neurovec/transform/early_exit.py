"""Vectorize a search that can end early, over memory that is known to be readable to its end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis import bounds
from neurovec.analysis.lanes import Variation
from neurovec.analysis.region import Body, Branch, Form, Loop, Region, Set, accesses, expressions
from neurovec.analysis.scalars import owners
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, is_untouched


@dataclass(frozen=True)
class EarlyExit(Rewrite):
    """Skip the blocks in which no lane would leave, and run the source's own statements from there.

    for (i...)                                for (; i + 16 <= n; i += 16)
      if (v[i] == key) return i;                if (any(v[i..i+15] == key)) break;
                                              for (; i < n; i++) if (v[i] == key) return i;
    """

    width: int
    vectors: int
    name: ClassVar[str] = "search"
    stage: ClassVar[Stage] = Stage.VECTORIZE
    may_leave: ClassVar[bool] = True

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if sizes := [x.type.size for x in expressions(_tests(loop)) if x.op == "element"]:
            width = min(32, isa.vector_bits // 8 // max(sizes))
            yield from (cls(loop.counter, width, vectors) for vectors in (1, 2, 4) if width * vectors <= 64)

    def verify(self, loop: Loop, region: Region) -> Region:
        tests = replace(loop, body=_tests(loop))
        is_sized = self.width in (2, 4, 8, 16, 32) and 1 <= self.vectors <= 4
        is_plain = (
            region.is_lone
            and is_untouched(region.body)
            and all(x.type.size <= 8 for x in expressions(loop.body))
        )
        if not is_sized or not is_plain or not any(isinstance(x, Branch) for x in tests.body):
            raise RefusedError(Reason.BAD_PARAMETERS(name=str(self)))
        private = owners(region.body, region.outputs)
        variation, needs = Variation(loop, private), set(region.assumptions)
        for node in tests.body:
            is_private = isinstance(node, Set) and loop.counter in private.get(str(node.target.value), ())
            if isinstance(node, Loop) or not (is_private or (isinstance(node, Branch) and node.exit)):
                raise RefusedError(Reason.NOT_A_SEARCH())
            if not variation.can_speculate(node.value if isinstance(node, Set) else node.test):
                raise RefusedError(Reason.NOT_A_SEARCH())
        first_exit = next(at for at, node in enumerate(tests.body, 1) if isinstance(node, Branch))
        for access in (x for x in accesses(tests.body) if x.place.op == "element"):
            array, index = region.arrays[access.element.array], access.element.index
            if (
                loop.counter not in access.element.names
                and access.position[0] <= first_exit
                and not access.is_conditional
            ):
                continue  # The first iteration reads it.
            if array.readable is None:
                raise RefusedError(Reason.NOT_KNOWN_READABLE(name=access.element.array))
            first, last = bounds.least(index, [loop], needs), bounds.greatest(index, [loop], needs)
            needs |= {first, array.readable - (last + 1) * array.element.size}
        return replace(region, assumptions=frozenset(needs))

    def change(self, loop: Loop, region: Region) -> Region:
        vectorized = replace(loop, lanes=self.width, copies=self.vectors, form=Form.SEARCH)
        return region.replacing(loop.counter, replace(vectorized, fewest_trips=max(32, 2 * self.width)))


def _tests(loop: Loop) -> Body:
    """What an iteration does if it doesn't leave."""
    return tuple(replace(x, then=()) if isinstance(x, Branch) and x.exit else x for x in loop.body)
