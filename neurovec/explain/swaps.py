"""Find the loops that could be swapped by hand, with the same bits."""

from collections.abc import Iterator
from typing import NamedTuple

from neurovec.analysis.region import Loop, accesses, loops
from neurovec.refusal import Refusal
from neurovec.transform.cost import is_short
from neurovec.transform.interchange import Interchange
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import LEAST_SPEEDUP, predicted_speedup
from neurovec.transform.subject import Subject


class Swap(NamedTuple):
    outer: Loop
    inner: Loop
    is_plain: bool
    """The headers can trade places. Otherwise the outer loop's own statements need loops of their own."""
    speedup: float | None = None


def find_swaps(subject: Subject) -> Iterator[Swap]:
    """Those that leave a scalar loop's accesses contiguous. The rewrites' own checks say what is legal."""
    assert subject.region is not None
    for outer in loops(subject.region.body):
        inners = list(loops(outer.body))
        if len(inners) != 1 or inners[0] not in outer.body or not _would_be_contiguous(outer, inners[0]):
            continue
        (inner,) = inners
        if not isinstance(checked := Schedule([Interchange(outer.counter)]).check(subject), Refusal):
            if (speedup := predicted_speedup(checked.draft)) >= LEAST_SPEEDUP:
                yield Swap(outer, inner, True, speedup)
        elif (
            subject.widths.get(inner.place, 1) == 1
            and outer.counter not in inner.lower.names | inner.upper.names
            # Lanes may run the inner loop side by side only if any number of outer iterations could.
            and not isinstance(Schedule([Lanes(outer.counter, 2, 1)]).check(subject), Refusal)
        ):
            yield Swap(outer, inner, False)


def _would_be_contiguous(outer: Loop, inner: Loop) -> bool:
    elements = [access.element for access in accesses(inner.body) if access.place.op == "element"]
    strides = {element.index.coefficient(outer.counter).constant for element in elements}
    crosses_rows = any(element.row and outer.counter in element.row.names for element in elements)
    return 1 in strides and strides <= {0, 1} and not crosses_rows and not is_short(outer)
