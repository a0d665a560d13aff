"""List the legal schedules of a nest. Rewrites compose, so theirs are searched for, led by the cost rule."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from neurovec.analysis.region import Body, Branch, Loop, Region, exits, loops, nodes
from neurovec.codegen.body import steps
from neurovec.codegen.size_tests import is_too_small
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.transform import cost, locality
from neurovec.transform import schedule as table
from neurovec.transform.base import Draft, Legal, Stage, Transform
from neurovec.transform.rewrite import Rewrite
from neurovec.transform.schedule import Checked, Schedule, guarded
from neurovec.transform.subject import Subject
from neurovec.transform.tile import Tile
from neurovec.transform.transposed_lanes import TransposedLanes

LEAST_SPEEDUP = 1.5
"""The rule is rough, so a nest is left alone unless it promises this much."""
_LEAST_UNTIMED = 2.0
"""For Arm, on which the rule's estimates have never been compared with times."""
_WORTH_TIMING = 1.2
_REORDERINGS = 8
_BEAM, _FAMILIES = 6, 4
_STEPS = {Stage.REORDER: 3, Stage.VECTORIZE: 4, Stage.JAM: 2}
"""The most transforms of each stage."""
_FULL_BLOCK = 8
"""LLVM unrolls a row of this length, but gathers its elements one by one."""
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
    """All the hints, or else the most promising rewrites, the best first."""
    return with_tilings(untiled_schedules(subject))


def untiled_schedules(subject: Subject) -> dict[Schedule, Checked]:
    if subject.refusal:
        return {}
    if subject.region:
        return _rewrites(subject)
    hints = (step for transform in table.TRANSFORMS for step in transform.candidates(Draft(subject)))
    verdicts = ((schedule, schedule.check(subject)) for schedule in (Schedule([step]) for step in hints))
    return {schedule: verdict for schedule, verdict in verdicts if not isinstance(verdict, Refusal)}


def with_tilings(legal: dict[Schedule, Checked]) -> dict[Schedule, Checked]:
    """Of the best. Tiles change nothing at the rule's usual sizes, so another says if they come first."""
    if not legal:
        return legal
    tiled = tilings(*(best := next(iter(legal.items()))))
    return dict(itertools.islice(tiled.items(), int(tiles_pay(best[1])))) | legal | tiled


def promising_rewrites(subject: Subject) -> list[Schedule]:
    least, legal = least_speedup(subject), with_tilings(_rewrites(subject))
    return [x for x, checked in legal.items() if predicted_speedup(checked.draft) >= least]


def least_speedup(subject: Subject) -> float:
    return _LEAST_UNTIMED if subject.isa == "NEON" else LEAST_SPEEDUP


def predicted_speedup(draft: Draft) -> float:
    """No gain from the cache makes up for a loss on data that are in it."""
    subject = draft.subject
    assert subject.region and draft.region
    usual, cached = (
        cost.cycles(draft, subject.region, is_cached) / cost.cycles(draft, draft.region, is_cached)
        for is_cached in (False, True)
    )
    return usual if cached > _EVEN else min(usual, cached)


def why_none(subject: Subject) -> Refusal:
    """What stands against the plainest rewrite of a nest's own loop."""
    assert subject.region is not None
    if subject.region.is_lone and max(subject.widths.values(), default=1) > 1:
        return Reason.VECTORIZED_ALREADY()
    prepared = _prepared(subject)
    for step in (family[0] for family in _families(prepared.draft, Stage.VECTORIZE, of_any_loop=True)):
        if not isinstance(step, Rewrite) or step.counter == subject.region.root.counter:
            verdict = Schedule([*prepared.schedule, step]).check(subject)
            return verdict if isinstance(verdict, Refusal) else Reason.NO_REWRITE_GAIN()
    return Reason.NOT_A_SEARCH() if exits(subject.region.body) else Reason.NO_REWRITE_GAIN()


def _rewrites(subject: Subject) -> dict[Schedule, Checked]:
    assert subject.region is not None
    if is_too_small(subject.region):
        return {}
    prepared, legal = _prepared(subject), dict[Schedule, Checked]()
    found = _of_lone_loop(prepared) if subject.region.is_lone else _of_nest(prepared)
    families = _families(prepared.draft, Stage.VERSION, of_any_loop=True)
    versions = [partial for family in families for partial in _extended(prepared, family)]
    # Where the sizes are constants, a version serves every run.
    is_known = all(loop.trips.constant for loop in loops(subject.region.root.body))
    for partial in [*versions, *found] if is_known else [*found, *versions]:
        is_wanted = len(legal) < _KEPT or partial.schedule.is_for_some_sizes
        is_wanted = is_wanted and not is_too_small(partial.region)
        if is_wanted and not isinstance(checked := guarded(partial.draft, partial.legal), Refusal):
            legal[partial.schedule] = checked
    return legal


def tilings(schedule: Schedule, checked: Checked) -> dict[Schedule, Checked]:
    """The schedule with each shape of cache tile that is legal, the most promising first."""
    matrix, tiled = tiled_matrix(checked), dict[Schedule, Checked]()
    for shape in matrix.tile_shapes if matrix and not schedule.is_for_some_sizes else ():
        partial: _Partial | None = _Partial(0, schedule, checked.draft, checked.legal)
        for counter, size in shape.items():
            partial = partial and next(_extended(partial, [Tile(counter, size)]), None)
        if partial and not isinstance(verdict := guarded(partial.draft, partial.legal), Refusal):
            tiled[partial.schedule] = verdict
    return tiled


def tiled_matrix(checked: Checked) -> locality.Matrix | None:
    """The one that tiles would be for."""
    matrix = next(iter(locality.matrices(region)), None) if (region := checked.draft.region) else None
    return matrix if matrix and matrix.may_be_large else None


def tiles_pay(checked: Checked) -> bool:
    """By the cost rule. A matrix that is walked only once gains at some sizes and loses at others."""
    return bool((matrix := tiled_matrix(checked)) and matrix.reuser)


def _prepared(subject: Subject) -> _Partial:
    partial = _partial(Schedule(), Draft(subject, region=subject.region), Legal())
    for transform in (transform for transform in table.TRANSFORMS if transform.stage is Stage.PREPARE):
        for step in list(transform.candidates(partial.draft)):
            partial = next(_extended(partial, [step]), partial)
    return partial


def _of_lone_loop(prepared: _Partial) -> list[_Partial]:
    """Where LLVM vectorizes the source, only unswitching can add to that, and only if LLVM hasn't done it."""
    subject, starts = prepared.draft.subject, _reorderings(prepared)
    if max(subject.widths.values(), default=1) > 1:
        functions = [copy.function for copies in subject.loop_copies.values() for copy in copies]
        starts = starts[1:] if len(functions) == len(set(functions)) else []
    found = [x for x in starts if x.changes(x.region.root.counter)]
    for start in starts:
        for family in _families(start.draft, Stage.VECTORIZE, of_any_loop=True):
            # Each version of an unswitched loop would need a step of its own.
            if start is prepared or not isinstance(family[0], Rewrite):
                found += _best(_extended(start, family), 2)
    return _best((x for x in found if predicted_speedup(x.draft) >= _WORTH_TIMING), _BEAM)


def _of_nest(prepared: _Partial) -> list[_Partial]:
    """Nests that stand side by side in a loop are searched apart, so here the loop itself must change."""
    draft, root = prepared.draft, prepared.region.root.counter
    firsts = (family[0] for stage in _STEPS for family in _families(draft, stage))
    # One guard around a lone inner nest is cheaper than one for each of its runs, and sees all their work.
    holds_one = (
        sum(len(around) == 1 and isinstance(x, Loop) for x, around in nodes(prepared.region.body)) == 1
    )
    holds_one &= not prepared.region.setting.threads
    own = (x for x in firsts if isinstance(x, Rewrite) and x.counter == root)
    if not holds_one and not any(isinstance(x.check(draft), Legal) for x in own):
        return []
    found = _reorderings(prepared)
    for stage in (Stage.VECTORIZE, Stage.JAM):
        frontier = found
        for _ in range(_STEPS[stage]):
            frontier = _best(_distinct(_extensions(frontier, stage), found), _BEAM)
            found = found + frontier
        found = found[:1] + _best(found[1:], _BEAM)
    inner = min((x.rank for x in found[1:] if not x.changes(root)), default=math.inf)
    return [x for x in found[1:] if holds_one or (x.changes(root) and x.rank < inner)]


def _families(draft: Draft, stage: Stage, of_any_loop: bool = False) -> Iterator[list[Transform]]:
    """The steps of a stage, by transform and loop. A loop that holds only short ones is left to LLVM."""
    assert draft.region is not None
    deep = {x.counter for x in loops(draft.region.body) if not all(map(cost.is_short, loops(x.body)))}
    full = {
        x.counter
        for x in loops(draft.region.body)
        if any(y.trips.constant == _FULL_BLOCK for y in loops(x.body))
    }
    for transform in (transform for transform in table.TRANSFORMS if transform.stage is stage):
        by_loop = itertools.groupby(transform.candidates(draft), lambda step: getattr(step, "counter", None))
        is_open = of_any_loop or draft.region.is_lone
        own = deep | full if transform is TransposedLanes else deep
        yield from (list(family) for counter, family in by_loop if is_open or counter in own)


def _reorderings(source: _Partial) -> list[_Partial]:
    """The first few, whatever they cost, since reordering may pay only later."""
    found, most = [source], len(source.schedule) + _STEPS[Stage.REORDER]
    for partial in found:
        for family in _families(partial.draft, Stage.REORDER) if len(partial.schedule) < most else ():
            if len(found) < _REORDERINGS:
                found += _distinct(_extended(partial, family), found)
    return found


def _extensions(partials: Sequence[_Partial], stage: Stage) -> Iterator[_Partial]:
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


def _extended(partial: _Partial, choices: Iterable[Transform]) -> Iterator[_Partial]:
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
    price = _STEP_PRICE * len(schedule) + _STATEMENT_PRICE * generated_statements(region.body)
    return _Partial(cost.cycles(draft, region) * (1 + price), schedule, draft, legal)


def generated_statements(body: Body) -> int:
    """About how many the generated code has. Transposing makes several of each."""
    total = 0
    for node in body:
        if isinstance(node, Loop):
            total += (
                sum(count for _, count in steps(node))
                * (4 if node.transposes else 1)
                * generated_statements(node.body)
            )
        else:
            total += 1 + (
                2 * generated_statements(node.then + node.otherwise) if isinstance(node, Branch) else 0
            )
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
        (x.counter, len(x.body), x.lanes, x.copies, x.transposes, x.form) for x in loops(partial.region.body)
    )


def _best(partials: Iterable[_Partial], count: int) -> list[_Partial]:
    return sorted(partials, key=lambda partial: partial.rank)[:count]
