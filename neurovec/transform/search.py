"""List the legal schedules of a nest. Rewrites compose, so theirs are searched for, led by the cost rule."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurovec.analysis.region import Loop, loops
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.transform import cost
from neurovec.transform.base import Draft, Legal
from neurovec.transform.rewrite import Rewrite
from neurovec.transform.schedule import TRANSFORMS, Checked, Schedule, guarded
from neurovec.transform.subject import Subject

_REORDERINGS = 12
_BEAM = 6
_STEPS = (3, 4, 2)
"""The most transforms of each stage."""
_KEPT = 8


class _Partial(NamedTuple):
    cycles: float
    schedule: Schedule
    draft: Draft
    legal: Legal


def legal_schedules(subject: Subject) -> dict[Schedule, Checked]:
    """For an innermost loop, all of them. For any other, the most promising, the best first."""
    if subject.refusal:
        return {}
    if subject.region:
        return _rewrites(subject)
    steps = (step for transform in TRANSFORMS for step in transform.candidates(Draft(subject)))
    verdicts = ((schedule, schedule.check(subject)) for schedule in (Schedule([step]) for step in steps))
    return {schedule: verdict for schedule, verdict in verdicts if not isinstance(verdict, Refusal)}


def predicted_speedup(draft: Draft) -> float:
    subject = draft.subject
    assert subject.region and draft.region and subject.target.isa
    return cost.cycles(subject.region, subject.target.isa, subject.widths) / _cycles(draft)


def why_none(subject: Subject) -> Refusal:
    """What stands against the plainest rewrite of a nest's own loop."""
    draft = Draft(subject, region=subject.region)
    for transform in (transform for transform in TRANSFORMS if transform.stage):
        for step in transform.candidates(draft):
            if isinstance(step, Rewrite) and subject.region and step.counter == subject.region.root.counter:
                verdict = Schedule([step]).check(subject)
                return verdict if isinstance(verdict, Refusal) else Reason.NO_REWRITE_GAIN()
    return Reason.NO_REWRITE_GAIN()


def _rewrites(subject: Subject) -> dict[Schedule, Checked]:
    """Only those that change the outermost loop. The others are found for the nest that they change."""
    assert subject.region is not None
    draft, root = Draft(subject, region=subject.region), subject.region.root.counter
    found = [_Partial(_cycles(draft), Schedule(), draft, Legal())]
    for stage, depth in enumerate(_STEPS):
        frontier = found
        for _ in range(depth):
            grown = _distinct(
                [longer for partial in frontier for longer in _extensions(partial, stage)], found
            )
            frontier = grown[:_REORDERINGS] if stage == 0 else _best(grown)
            found = found + frontier
        found = found[:_REORDERINGS] if stage == 0 else _best(found) + found[:1] * (stage == 1)
    legal: dict[Schedule, Checked] = {}
    for partial in sorted(found, key=_rank):
        changes_root = any(isinstance(step, Rewrite) and step.counter == root for step in partial.schedule)
        if changes_root and len(legal) < _KEPT and not isinstance(checked := guarded(*partial[2:]), Refusal):
            legal[partial.schedule] = checked
    return legal


def _extensions(partial: _Partial, stage: int) -> Iterator[_Partial]:
    """Reordering may pay only later. Any other step must pay at once."""
    for transform in (transform for transform in TRANSFORMS if transform.stage == stage):
        for step in transform.candidates(partial.draft):
            if isinstance(legal := step.check(partial.draft), Legal):
                draft = step.apply(partial.draft)
                with contextlib.suppress(RefusedError):
                    if (cycles := _cycles(draft)) < partial.cycles * 0.97 or stage == 0:
                        yield _Partial(
                            cycles, Schedule([*partial.schedule, step]), draft, partial.legal & legal
                        )


def _distinct(grown: Sequence[_Partial], known: Sequence[_Partial]) -> list[_Partial]:
    seen, fresh = set(map(_shape, known)), []
    for partial in grown:
        if (shape := _shape(partial)) not in seen:
            seen.add(shape)
            fresh.append(partial)
    return fresh


def _shape(partial: _Partial) -> tuple[object, ...]:
    assert partial.draft.region is not None
    return tuple(_outline(loop) for loop in loops(partial.draft.region.body))


def _outline(loop: Loop) -> tuple[object, ...]:
    return loop.counter, len(loop.body), loop.lanes, loop.copies, loop.transposes


def _best(partials: Sequence[_Partial]) -> list[_Partial]:
    return sorted(partials, key=_rank)[:_BEAM]


def _rank(partial: _Partial) -> float:
    """Of two that are nearly as quick, the one with fewer steps and less code."""
    assert partial.draft.region is not None
    copies = sum(loop.copies for loop in loops(partial.draft.region.body))
    return partial.cycles * (1 + 0.03 * len(partial.schedule) + 0.004 * copies)


def _cycles(draft: Draft) -> float:
    assert draft.region is not None and draft.subject.target.isa is not None
    return max(1.0, cost.cycles(draft.region, draft.subject.target.isa))
