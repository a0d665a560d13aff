"""Of nests that lie inside each other, choose the one to rewrite."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from neurovec.pipeline.outcome import Outcome
from neurovec.refusal import Reason, Refusal

_OUTER_SHARE = 0.9
"""An outer nest needs one guard for all its inner ones, so it may gain a little less."""


def overlap_refusals(outcomes: Sequence[Outcome]) -> Iterator[tuple[Outcome, Refusal]]:
    """The outcomes that must give way to a rewrite around them or inside them."""
    ordered = sorted(outcomes, key=lambda outcome: outcome.site.key)
    taken: Outcome | None = None
    for number, outcome in enumerate(ordered):
        if taken and _holds(taken, outcome):
            yield outcome, Reason.IN_A_REWRITE(at=taken.site.line)
        elif outcome.choices:
            inner = itertools.takewhile(functools.partial(_holds, outcome), ordered[number + 1 :])
            rival = max((choice.speedup or 0 for other in inner for choice in other.choices), default=0)
            if (outcome.choices[0].speedup or rival) < _OUTER_SHARE * rival:
                yield outcome, Reason.INNER_REWRITE()
            else:
                taken = outcome


def _holds(outer: Outcome, inner: Outcome) -> bool:
    return (
        outer.site.path == inner.site.path and outer.site.offset < inner.site.offset < outer.site.end_offset
    )
