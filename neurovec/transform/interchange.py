"""Swap a loop with the one inside it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.analysis.dependences import later
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import (
    Loop,
    Region,
    Set,
    accesses,
    assigned_scalars,
    expressions,
    storage,
)
from neurovec.analysis.scalars import live_before, owners
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Stage
from neurovec.transform.rewrite import Rewrite, carried, dependences, is_untouched

_FEWEST_TRIPS = 16


@dataclass(frozen=True)
class Interchange(Rewrite):
    """Scalars that are set before the inner loop move into it.

    for (j...)                                for (i...)
      for (i...) b[i][j] = 2 * a[i][j];         for (j...) b[i][j] = 2 * a[i][j];
    """

    name: ClassVar[str] = "interchange"
    stage: ClassVar[Stage] = Stage.REORDER

    @classmethod
    def for_loop(cls, loop: Loop, region: Region, isa: InstructionSet) -> Iterator[Self]:
        if _inner(loop):
            yield cls(loop.counter)

    def verify(self, loop: Loop, region: Region) -> Region:
        region, loop, inner = _perfect(loop, region)
        _swapped_bounds(loop, inner)
        if region.setting.threads and loop.counter == region.root.counter:
            raise RefusedError(Reason.PARALLEL_LOOP())
        for conflict, conditions in dependences(region).carried_by(loop):
            if conflict.exists(*conditions, later(inner)):
                raise carried(conflict, loop)
        return region

    def change(self, loop: Loop, region: Region) -> Region:
        region, loop, inner = _perfect(loop, region)
        new_outer, new_inner = _swapped_bounds(loop, inner)
        new_inner = replace(new_inner, body=inner.body, fewest_trips=_FEWEST_TRIPS)
        return region.replacing(loop.counter, replace(new_outer, body=(new_inner,)))


def _inner(loop: Loop) -> Loop | None:
    *leading, last = loop.body
    sets_scalars = all(isinstance(node, Set) and node.target.op == "scalar" for node in leading)
    return last if isinstance(last, Loop) and sets_scalars else None


def _perfect(loop: Loop, region: Region) -> tuple[Region, Loop, Loop]:
    """The leading statements may be repeated in each inner iteration if it changes nothing that they use."""
    inner, leading = _inner(loop), loop.body[:-1]
    if inner is None or not is_untouched(region.body):
        raise RefusedError(Reason.IMPERFECT(line=loop.line, counter=loop.counter))

    written = {storage(access.place) for access in accesses(inner.body) if access.is_write}
    private = owners(region.body, region.outputs)
    is_repeatable = written.isdisjoint(storage(access.place) for access in accesses(leading)) and all(
        loop.counter in private[name] and name not in live_before(leading)
        for name in assigned_scalars(leading)
    )
    if not is_repeatable or any(part.op in ("call", "root") for part in expressions(leading)):
        raise RefusedError(Reason.IMPERFECT(line=loop.line, counter=loop.counter))
    inner = replace(inner, body=leading + inner.body)
    loop = replace(loop, body=(inner,))
    return region.replacing(loop.counter, loop), loop, inner


def _swapped_bounds(outer: Loop, inner: Loop) -> tuple[Loop, Loop]:
    """The new outer and inner loop. A triangle is swapped only if no bound needs a minimum or maximum."""
    low, high = (bound.coefficient(outer.counter).constant for bound in (inner.lower, inner.upper))
    position = Polynomial.of(inner.counter)
    if (low, high) == (0, 0):
        return inner, outer
    if (low, high) == (1, 0):  # From i + c up, so i is at most j - c.
        shift = inner.lower - outer.counter
        slack, swapped = (
            outer.upper - inner.upper + shift,
            (
                replace(inner, lower=outer.lower + shift),
                replace(outer, upper=position - shift + 1),
            ),
        )
    elif (low, high) == (0, 1):  # Below i + c, so i is above j - c.
        shift = inner.upper - outer.counter
        slack, swapped = (
            inner.lower - shift + 1 - outer.lower,
            (
                replace(inner, upper=outer.upper - 1 + shift),
                replace(outer, lower=position - shift + 1),
            ),
        )
    else:
        raise RefusedError(Reason.MOVING_BOUNDS(line=outer.line, counter=outer.counter))
    if slack.constant is None or slack.constant < 0:
        raise RefusedError(Reason.MOVING_BOUNDS(line=outer.line, counter=outer.counter))
    return replace(swapped[0], always_runs=False), replace(swapped[1], always_runs=False)
