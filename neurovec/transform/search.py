"""List the legal schedules of a nest. Rewrites compose, so theirs are searched for, led by the cost rule."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from neurovec.analysis.region import Body, Branch, Loop, Region, loops, nodes
from neurovec.codegen.body import steps
from neurovec.codegen.size_tests import is_too_small
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.transform import cost
from neurovec.transform import schedule as table
from neurovec.transform.base import Draft, Legal
from neurovec.transform.rewrite import Rewrite
from neurovec.transform.schedule import Checked, Schedule, guarded
from neurovec.transform.subject import Subject

_REORDERINGS = 8
_BEAM, _FAMILIES = 6, 4
_STEPS = (3, 4, 2)
"""The most transforms of each stage."""
_KEPT = 5
_EVEN = 0.95
_MOST_COPIES = 16
"""Of one statement, side by side."""
_STEP_PRICE, _STATEMENT_PRICE = 0.04, 0.0006
"""The share of the time that each transform, and each statement of generated code, must save."""


class _Partial(NamedTuple):
    rank: float
    """Its cycles, with the price of its steps and of its code."""
    schedule: Schedule
    draft: Draft
    legal: Legal

    @property
    def region(self) -> Region:
        assert self.draft.region is not None
        return self.draft.region

    def changes(self, counter: str) -> bool:
        return any(isinstance(step, Rewrite) and step.counter == counter for step in self.schedule)


def legal_schedules(subject: Subject) -> dict[Schedule, Checked]:
    """For an innermost loop, all of them. For any other, the most promising, the best first."""
    if subject.refusal:
        return {}
    if subject.region:
        return _rewrites(subject)
    hints = (step for transform in table.TRANSFORMS for step in transform.candidates(Draft(subject)))
    verdicts = ((schedule, schedule.check(subject)) for schedule in (Schedule([step]) for step in hints))
    return {schedule: verdict for schedule, verdict in verdicts if not isinstance(verdict, Refusal)}


def predicted_speedup(draft: Draft) -> float:
    """No gain from the cache makes up for a loss on data that are in it."""
    subject = draft.subject
    assert subject.region and draft.region
    usual, cached = (
        cost.cycles(subject, subject.region, is_cached) / cost.cycles(subject, draft.region, is_cached)
        for is_cached in (False, True)
    )
    return usual if cached > _EVEN else min(usual, cached)


def why_none(subject: Subject) -> Refusal:
    """What stands against the plainest rewrite of a nest's own loop."""
    draft = Draft(subject, region=subject.region)
    for transform in (transform for transform in table.TRANSFORMS if transform.stage):
        for step in transform.candidates(draft):
            if isinstance(step, Rewrite) and subject.region and step.counter == subject.region.root.counter:
                verdict = Schedule([step]).check(subject)
                return verdict if isinstance(verdict, Refusal) else Reason.NO_REWRITE_GAIN()
    return Reason.NO_REWRITE_GAIN()


def _rewrites(subject: Subject) -> dict[Schedule, Checked]:
    """Nests that stand side by side in a loop are searched apart, so here the loop itself must change."""
    assert subject.region is not None
    if is_too_small(subject.region):
        return {}
    draft, root = Draft(subject, region=subject.region), subject.region.root.counter
    firsts = (family[0] for stage in range(len(_STEPS)) for family in _families(draft, stage))
    # One guard around a lone inner nest is cheaper than one for each of its runs, and sees all their work.
    holds_one = sum(len(around) == 1 and isinstance(x, Loop) for x, around in nodes(subject.region.body)) == 1
    if not holds_one and not any(x.counter == root and isinstance(x.check(draft), Legal) for x in firsts):
        return {}
    found = _reorderings(_partial(Schedule(), draft, Legal()))
    for stage, depth in enumerate(_STEPS[1:], 1):
        frontier = found
        for _ in range(depth):
            frontier = _best(_distinct(_extensions(frontier, stage), found), _BEAM)
            found = found + frontier
        found = found[:1] + _best(found[1:], _BEAM)
    inner = min((x.rank for x in found[1:] if not x.changes(root)), default=math.inf)
    legal: dict[Schedule, Checked] = {}
    for partial in (x for x in found[1:] if holds_one or (x.changes(root) and x.rank < inner)):
        if len(legal) < _KEPT and not isinstance(checked := guarded(partial.draft, partial.legal), Refusal):
            legal[partial.schedule] = checked
    return legal


def _families(draft: Draft, stage: int) -> Iterator[list[Rewrite]]:
    """The steps of a stage, by transform and loop. A loop that holds only short ones is left to LLVM."""
    assert draft.region is not None
    deep = {x.counter for x in loops(draft.region.body) if not all(map(cost.is_short, loops(x.body)))}
    for transform in (transform for transform in table.TRANSFORMS if transform.stage == stage):
        rewrites = (x for x in transform.candidates(draft) if isinstance(x, Rewrite) and x.counter in deep)
        yield from (list(family) for _, family in itertools.groupby(rewrites, lambda step: step.counter))


def _reorderings(source: _Partial) -> list[_Partial]:
    """The first few, whatever they cost, since reordering may pay only later."""
    found = [source]
    for partial in found:
        for family in _families(partial.draft, 0) if len(partial.schedule) < _STEPS[0] else ():
            if len(found) < _REORDERINGS:
                found += _distinct(_extended(partial, family), found)
    return found


def _extensions(partials: Sequence[_Partial], stage: int) -> Iterator[_Partial]:
    """Try the first step of each family, and then the rest of the best families. A step must pay at once."""
    samples = [
        (sample, partial, family)
        for partial in partials
        for family in _families(partial.draft, stage)
        for sample in _extended(partial, family[:1])
    ]
    for sample, partial, family in sorted(samples, key=lambda found: found[0].rank)[:_FAMILIES]:
        if sample.rank < 2 * partial.rank:
            longer = [x for x in (sample, *_extended(partial, family[1:])) if x.rank < partial.rank]
            yield from _best(longer, _BEAM // 2)


def _extended(partial: _Partial, choices: Iterable[Rewrite]) -> Iterator[_Partial]:
    for step in choices:
        if isinstance(legal := step.check(partial.draft), Legal):
            with contextlib.suppress(RefusedError):
                yield _partial(
                    Schedule([*partial.schedule, step]), step.apply(partial.draft), partial.legal & legal
                )


def _partial(schedule: Schedule, draft: Draft, legal: Legal) -> _Partial:
    region = draft.region
    assert region is not None
    if any(math.prod(x.copies for x in around) > _MOST_COPIES for _, around in nodes(region.body)):
        return _Partial(math.inf, schedule, draft, legal)
    price = _STEP_PRICE * len(schedule) + _STATEMENT_PRICE * _statements(region.body)
    return _Partial(cost.cycles(draft.subject, region) * (1 + price), schedule, draft, legal)


def _statements(body: Body) -> int:
    """About how many the generated code has. Transposing makes several of each."""
    total = 0
    for node in body:
        if isinstance(node, Loop):
            total += (
                sum(count for _, count in steps(node))
                * (4 if node.transposes else 1)
                * _statements(node.body)
            )
        else:
            total += 1 + (2 * _statements(node.then + node.otherwise) if isinstance(node, Branch) else 0)
    return total


def _distinct(grown: Iterable[_Partial], known: Sequence[_Partial]) -> list[_Partial]:
    seen, fresh = set(map(_shape, known)), []
    for partial in grown:
        if (shape := _shape(partial)) not in seen:
            seen.add(shape)
            fresh.append(partial)
    return fresh


def _shape(partial: _Partial) -> tuple[object, ...]:
    return tuple(
        (x.counter, len(x.body), x.lanes, x.copies, x.transposes) for x in loops(partial.region.body)
    )


def _best(partials: Iterable[_Partial], count: int) -> list[_Partial]:
    return sorted(partials, key=lambda partial: partial.rank)[:count]
