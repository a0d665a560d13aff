"""Find the loops that could be swapped or split by hand, with the same bits."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurovec.analysis.region import Loop, accesses, loops
from neurovec.annotate.wrapped import NestReport
from neurovec.files import read_source
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Transform
from neurovec.transform.cost import is_short
from neurovec.transform.interchange import Interchange
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import least_speedup, predicted_speedup
from neurovec.transform.subject import Subject

_VECTORS = 2
_ROUNDS_OTHERWISE = (Reason.FOLDED, Reason.FUSED_SUM, Reason.FOLDED_AT_LINK, Reason.FOLDING_UNKNOWN)
"""A swap by hand could change these nests' bits, as a rewrite could."""
_UNREAD = (Reason.NOT_AFFINE, Reason.CALL_UNSEEN, Reason.LOCAL_OBJECT)
"""What an outer loop may hold beside a sum that is plain enough."""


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
        if max(gains, default=0) >= least_speedup(subject):
            yield Swap(outer, inner, is_plain, max(gains))


def may_split(lone: NestReport, outer: NestReport) -> bool:
    """Whether each iteration of a nest that can't be read starts the sums of its plain inner loop afresh."""
    region = lone.subject.region if lone.subject else None
    if not region or not region.outputs or not outer.refusal or outer.refusal.reason not in _UNREAD:
        return False
    before = read_source(outer.site.path)[outer.site.offset : lone.site.offset].decode("latin-1")
    return all(re.search(rf"\b{re.escape(name)}\s*=[^=]", before) for name in region.outputs)


def _gains(subject: Subject, steps: Sequence[Transform]) -> list[float]:
    """Of those that are legal."""
    verdicts = (Schedule([step]).check(subject) for step in steps)
    return [predicted_speedup(checked.draft) for checked in verdicts if not isinstance(checked, Refusal)]


def _would_be_contiguous(outer: Loop, inner: Loop) -> bool:
    elements = [access.element for access in accesses(inner.body) if access.place.op == "element"]
    strides = {element.index.coefficient(outer.counter).constant for element in elements}
    crosses_rows = any(element.row and outer.counter in element.row.names for element in elements)
    return 1 in strides and strides <= {0, 1} and not crosses_rows and not is_short(outer)
