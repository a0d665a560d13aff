"""Choose a nest's rewrite by timing its schedules on this CPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from neurovec.measure.lift import LiftError
from neurovec.measure.nests import time_rewrites
from neurovec.pipeline.lifted import kernel_flags
from neurovec.pipeline.policy import Candidate, Policy, Proposal, Review, Tried
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.transform.search import why_none
from neurovec.workers import Track, untracked


@dataclass
class TimingPolicy(Policy):
    """A nest that can't be timed is left alone."""

    clang: Clang
    track: Track = untracked
    units: dict[Target, Unit] = field(default_factory=dict)
    """One that is built for each target, whose flags the kernels get."""
    _speedups: dict[Candidate, float | None] = field(default_factory=dict)

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return list(map(self._proposal, self.track(candidates, "Timing rewrites", len(candidates))))

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(self._speedups[trial.candidate]) for trial in trials]

    def has_measured(self, candidate: Candidate) -> bool:
        return candidate in self._speedups

    def _proposal(self, candidate: Candidate) -> Proposal:
        subject = candidate.subject
        if not candidate.legal or subject.region is None:
            return Proposal([], why_none(subject))
        try:
            flags = kernel_flags(self.units[subject.target].flags)
            # No sizes suit both a version for short rows and a rewrite for long ones.
            general = {x: y for x, y in candidate.legal.items() if not x.is_for_some_sizes}
            best = time_rewrites(self.clang, flags, subject.region, general or candidate.legal)
        except LiftError as error:
            return Proposal([], Reason.NOT_TIMED(cause=str(error)))
        self._speedups[candidate] = best and best.speedup
        return Proposal([best.schedule] if best else [], Reason.REWRITE_NOT_FASTER())
