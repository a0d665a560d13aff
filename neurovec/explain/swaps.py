"""Find the loops that could be swapped by hand, with the same bits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurovec.analysis.region import Loop, accesses, loops
from neurovec.annotate.wrapped import NestReport
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Transform
from neurovec.transform.cost import is_short
from neurovec.transform.interchange import Interchange
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import LEAST_SPEEDUP, predicted_speedup
from neurovec.transform.subject import Subject

_VECTORS = 2
_ROUNDS_OTHERWISE = (Reason.FOLDED, Reason.FOLDED_AT_LINK, Reason.FOLDING_UNKNOWN)
"""A swap by hand could change these nests' bits, as a rewrite could."""


class Swap(NamedTuple):
    outer: Loop
    inner: Loop
    is_plain: bool
    """The headers can trade places. Otherwise the outer loop's own statements need loops of their own."""
    speedup: float


def find_swaps(nest: NestReport) -> Iterator[Swap]:
    """Those that make an inner loop's accesses contiguous. The rewrites' own checks say what is legal."""
    subject = nest.subject
    if not subject or not subject.region or not subject.target.isa or nest.site.is_innermost:
        return
    if nest.refusal and nest.refusal.reason in _ROUNDS_OTHERWISE:
        return
    for outer in loops(subject.region.body):
        inners = list(loops(outer.body))
        if len(inners) != 1 or inners[0] not in outer.body or not _would_be_contiguous(outer, inners[0]):
            continue
        (inner,) = inners
        gains = _gains(subject, [Interchange(outer.counter)])
        is_plain = bool(gains)
        if not is_plain and outer.counter not in inner.lower.names | inner.upper.names:
            # Lanes are legal only if any number of outer iterations could run side by side. A few vectors
            # of them gain about what the swapped loops do.
            lanes = Lanes.for_loop(outer, subject.region, subject.target.isa)
            gains = _gains(subject, [step for step in lanes if step.vectors <= _VECTORS])
        if max(gains, default=0) >= LEAST_SPEEDUP:
            yield Swap(outer, inner, is_plain, max(gains))


def _gains(subject: Subject, steps: Sequence[Transform]) -> list[float]:
    """Of those that are legal."""
    verdicts = (Schedule([step]).check(subject) for step in steps)
    return [predicted_speedup(checked.draft) for checked in verdicts if not isinstance(checked, Refusal)]


def _would_be_contiguous(outer: Loop, inner: Loop) -> bool:
    elements = [access.element for access in accesses(inner.body) if access.place.op == "element"]
    strides = {element.index.coefficient(outer.counter).constant for element in elements}
    crosses_rows = any(element.row and outer.counter in element.row.names for element in elements)
    return 1 in strides and strides <= {0, 1} and not crosses_rows and not is_short(outer)
