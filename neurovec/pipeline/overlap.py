"""Nests that lie inside each other: which hints compete with a rewrite, and which nest is rewritten."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace

from neurovec.pipeline.outcome import Choice, Outcome
from neurovec.refusal import Reason, Refusal
from neurovec.transform.schedule import is_left_to_llvm
from neurovec.transform.search import predicted_speedup

_OUTER_SHARE = 0.9
"""An outer nest needs one guard for all its inner ones, so it may gain a little less."""


def link_loops(outcomes: Sequence[Outcome]) -> None:
    """Tell each nest of the loops in it whose hint could be chosen with its rewrites.

    A hint holds for all instantiations of a template, and one that has a profile is chosen for its trips.
    """
    free = [x for x in outcomes if not (x.is_for_some or x.active_hint or x.heat)]
    for outcome, inner in (pair for pair in _with_inner(free) if pair[0].site.is_whole):
        loops = [y for x in inner if not x.site.is_whole for y in x.candidates]
        outcome.candidates = [
            replace(x, loops=[y for y in loops if y.subject.target == x.subject.target])
            for x in outcome.candidates
        ]


def overlap_refusals(outcomes: Sequence[Outcome]) -> Iterator[tuple[Outcome, Refusal]]:
    """The outcomes that must give way to a rewrite around them or inside them."""
    taken: Outcome | None = None
    for outcome, inner in _with_inner(outcomes):
        if taken and _holds(taken, outcome):
            yield outcome, Reason.IN_A_REWRITE(at=taken.site.line)
        elif outcome.choices and not outcome.choices[0].schedule.is_for_some_sizes:
            if any(_beats(y, outcome) for x in inner for y in x.choices if _is_rival(y)):
                yield outcome, Reason.INNER_REWRITE()
            else:
                taken = outcome


def _with_inner(outcomes: Sequence[Outcome]) -> Iterator[tuple[Outcome, list[Outcome]]]:
    """Each, before those that it holds."""
    ordered = sorted(outcomes, key=lambda outcome: (outcome.site.key, not outcome.site.is_whole))
    keys = [outcome.site.key for outcome in ordered]
    for number, outcome in enumerate(ordered):
        later = ordered[number + 1 : bisect.bisect(keys, (outcome.site.path, outcome.site.end_offset))]
        yield outcome, [x for x in later if _holds(outcome, x)]


def _beats(inner: Choice, outer: Outcome) -> bool:
    """The agent's estimates are means over other sizes for each depth, so the cost rule must agree."""
    own = outer.choices[0]
    if not (own.speedup and inner.speedup and own.speedup < _OUTER_SHARE * inner.speedup):
        return False
    if outer.is_measured or not (own.checked and inner.checked):
        return True
    return predicted_speedup(own.checked.draft) < _OUTER_SHARE * predicted_speedup(inner.checked.draft)


def _is_rival(choice: Choice) -> bool:
    """What LLVM does for a lone loop's copy, it also does in the copy of a nest around it."""
    return not choice.schedule.is_for_some_sizes and not (choice.checked and is_left_to_llvm(choice.checked))


def _holds(outer: Outcome, inner: Outcome) -> bool:
    """A loop's rewrite holds its hint, but not the rewrites of its other instantiations."""
    one, other = outer.site, inner.site
    return one.path == other.path and one.offset + other.is_whole <= other.offset < one.end_offset
