"""A policy that draws legal schedules at random. It is quicker than the search, and reaches more of them."""

import random
from collections.abc import Sequence
from dataclasses import replace

from neurovec.pipeline.policy import Candidate, Policy, Proposal
from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Transform
from neurovec.transform.jam import Jam
from neurovec.transform.lanes import Lanes
from neurovec.transform.schedule import TRANSFORMS, Schedule

_CHANCES = ((0.45, 0.5, 0.5), (0.75, 0.5), (0.45, 0.25))
"""For each stage, the rng of a first step, and of each further one."""
_TRIES = 3
_INNER_NESTS = 0.05
"""How often a nest is passed over, so that those inside it are rewritten."""


class RandomSchedules(Policy):
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        proposals, taken_up_to = {}, 0
        for candidate in sorted(candidates, key=lambda x: x.subject.site.offset):
            site = candidate.subject.site
            is_open = site.offset >= taken_up_to and self._rng.random() > _INNER_NESTS
            proposal = self._draw(candidate) if is_open else Proposal([], Reason.NOT_ASKED())
            proposals[candidate] = proposal
            taken_up_to = site.end_offset if proposal.schedules else taken_up_to
        return [proposals[candidate] for candidate in candidates]

    def _draw(self, candidate: Candidate) -> Proposal:
        draft, steps = Draft(candidate.subject, region=candidate.subject.region), list[Transform]()
        refusal = Reason.NO_REWRITE_GAIN()
        for is_forced in (False, True):
            for stage, chances in enumerate(_CHANCES):
                for rng in chances:
                    if (steps or not is_forced) and self._rng.random() > rng:
                        break
                    for step in self._options(draft, stage, steps):
                        if not isinstance(verdict := step.check(draft), Refusal):
                            draft, steps = step.apply(draft), [*steps, step]
                            break
                        refusal = verdict
                    else:
                        break
            if steps:
                return Proposal([Schedule(steps)])
        return Proposal([], refusal)

    def _options(self, draft: Draft, stage: int, steps: Sequence[Transform]) -> list[Transform]:
        """One of each transform for each loop. Large blocks are rare, since they are slow to compile."""
        groups: dict[str, list[Transform]] = {}
        for transform in (transform for transform in TRANSFORMS if transform.stage == stage):
            for step in transform.candidates(draft):
                groups.setdefault(str(step).partition(",")[0], []).append(step)
        power = -2 if steps else -1.5
        options = [self._rng.choices(x, [_copies(step) ** power for step in x])[0] for x in groups.values()]
        return [
            replace(step, width=self._rng.choice([2, 4, 4, 8]))
            if isinstance(step, Lanes) and self._rng.random() < 0.4
            else step
            for step in self._rng.sample(options, min(len(options), _TRIES))
        ]


def _copies(step: Transform) -> int:
    return step.vectors if isinstance(step, Lanes) else step.copies if isinstance(step, Jam) else 1
