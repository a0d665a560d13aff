"""A policy that draws legal schedules at random. It is quicker than the search, and reaches more of them."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis.region import loops
from neurovec.pipeline.policy import Candidate, Policy, Proposal
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Stage, Transform
from neurovec.transform.early_exit import EarlyExit
from neurovec.transform.extremes import Extremes
from neurovec.transform.hoist import Hoist
from neurovec.transform.jam import Jam
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import TRANSFORMS, Schedule
from neurovec.transform.tile import Tile
from neurovec.transform.wider_version import WiderVersion

_CHANCES = {Stage.REORDER: (0.45, 0.5, 0.5), Stage.VECTORIZE: (0.75, 0.5), Stage.JAM: (0.45, 0.25)}
"""For each stage of a nest, the chance of a first step, and of each further one."""
_TILE_CHANCES = (0.3, 0.6)
_TRIES = 3
_INNER_NESTS = 0.05
"""How often a nest is passed over, so that those inside it are rewritten."""


class _Drawn(NamedTuple):
    draft: Draft
    steps: tuple[Transform, ...] = ()


class RandomSchedules(Policy):
    def __init__(self, rng: random.Random, versions: float) -> None:
        """`versions` is how often a nest gets those for short rows, where it can."""
        self._rng, self._versions = rng, versions
        self._refusal = Reason.NO_REWRITE_GAIN()

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        proposals, taken = {}, range(0)
        for candidate in sorted(candidates, key=lambda x: x.subject.site.offset):
            site = candidate.subject.site
            is_inside = site.offset in taken[1:]  # A template's instantiations start at one place.
            is_open = not is_inside and (site.is_innermost or not self._maybe(_INNER_NESTS))
            proposal = self._draw(candidate) if is_open else Proposal([], Reason.NOT_ASKED())
            proposals[candidate] = proposal
            taken = range(site.offset, site.end_offset) if proposal.schedules else taken
        return [proposals[candidate] for candidate in candidates]

    def _maybe(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _draw(self, candidate: Candidate) -> Proposal:
        region, self._refusal = candidate.subject.region, Reason.NO_REWRITE_GAIN()
        assert region is not None
        drawn = _Drawn(Draft(candidate.subject, region=region))
        for transform in _of_stage(Stage.PREPARE):
            for step in list(transform.candidates(drawn.draft)):
                if self._maybe(0.6 if transform is WiderVersion else 0.9):
                    drawn = self._first(drawn, [step]) or drawn
        found = self._of_lone_loop(drawn) if region.is_lone else self._of_nest(drawn)
        return Proposal([Schedule(x.steps) for x in found], None if found else self._refusal)

    def _of_lone_loop(self, prepared: _Drawn) -> list[_Drawn]:
        """Nearly any can be hoisted, so that comes last. A second serves if LLVM leaves the first scalar."""
        start = (self._maybe(0.9) and self._step(prepared, _of_stage(Stage.REORDER))) or prepared
        if special := self._step(start, [EarlyExit, Extremes]):
            return [special]
        lanes = self._step(start, [Lanes])
        if lanes and self._maybe(0.4):
            return [lanes]
        rest = [lanes] if lanes else [start] * any(not isinstance(x, WiderVersion) for x in start.steps)
        hoisted = self._step(start, [Hoist])
        return [hoisted, *(rest or [hoisted])] if hoisted else rest

    def _of_nest(self, prepared: _Drawn) -> list[_Drawn]:
        if self._maybe(self._versions) and (version := self._step(prepared, _of_stage(Stage.VERSION))):
            return [version]
        drawn = prepared
        for is_forced in (False, True):
            for stage, chances in _CHANCES.items():
                for chance in chances:
                    if (drawn is not prepared or not is_forced) and not self._maybe(chance):
                        break
                    if not (longer := self._step(drawn, _of_stage(stage))):
                        break
                    drawn = longer
            if (drawn := self._with_tiles(drawn)) is not prepared:
                return [drawn]
        return []

    def _with_tiles(self, drawn: _Drawn) -> _Drawn:
        """Of any inner loop, and so small that the driver's sizes span several."""
        for chance in _TILE_CHANCES:
            region = drawn.draft.region
            assert region is not None
            inner = [x for x in loops(region.body) if region.around(x.counter) and not x.tiling]
            if not self._maybe(chance):
                break
            options = (
                Tile(x.counter, self._rng.choice([1, 2, 3, 5, 8, x.block, x.block + 3, 2 * x.block]))
                for x in self._rng.sample(inner, min(len(inner), _TRIES))
            )
            drawn = self._first(drawn, options) or drawn
        return drawn

    def _first(self, drawn: _Drawn, options: Iterable[Transform]) -> _Drawn | None:
        for step in options:
            if not isinstance(verdict := step.check(drawn.draft), Refusal):
                return _Drawn(step.apply(drawn.draft), (*drawn.steps, step))
            self._refusal = verdict
        return None

    def _step(self, drawn: _Drawn, transforms: Iterable[type[Transform]]) -> _Drawn | None:
        """Try one of each transform for each loop. Large blocks are rare, since they are slow to compile."""
        groups: dict[str, list[Transform]] = {}
        for transform in transforms:
            for step in transform.candidates(drawn.draft):
                groups.setdefault(str(step).partition(",")[0], []).append(step)
        options = [self._rng.choices(x, [_copies(step) ** -2 for step in x])[0] for x in groups.values()]
        return self._first(drawn, map(self._resized, self._rng.sample(options, min(len(options), _TRIES))))

    def _resized(self, step: Transform) -> Transform:
        if isinstance(step, Lanes | Extremes | EarlyExit) and self._maybe(0.4):
            return replace(step, width=self._rng.choice([2, 4, 4, 8]))
        return step


def _of_stage(stage: Stage) -> list[type[Transform]]:
    return [transform for transform in TRANSFORMS if transform.stage is stage]


def _copies(step: Transform) -> int:
    if isinstance(step, Lanes | Extremes | EarlyExit):
        return step.vectors
    return step.copies if isinstance(step, Jam) else 1
