"""Rank a loop's schedules by the throughput model's estimates of their machine code. Nothing is run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from neurovec.frontend.nest import Anchor
from neurovec.ir.blocks import tokens
from neurovec.ir.hot_blocks import UNCHANGED, CompiledLoop, loops_in_files
from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
from neurovec.pipeline.policy import Candidate, Policy, Proposal, Review, Tried
from neurovec.pipeline.project import Project
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import SCALAR
from neurovec.transform.schedule import Schedule
from neurovec.workers import Track

if TYPE_CHECKING:
    from neurovec.annotate.run import Options

_TRIPS = (20, 100, 1000)
"""These trip counts are assumed for a loop whose own isn't known."""
_LEAST_SPEEDUP = 1.1
"""An estimate is often a tenth out."""
_SCALAR = Schedule.of_factors(SCALAR)


def estimate_speedups(
    model: ThroughputModel, clang: Clang, loop: CompiledLoop, trips: int | None
) -> dict[Schedule, float]:
    """Estimate speed-ups over LLVM's choice, except for code with an instruction that the model never saw."""
    blocks = {schedule: tokens(code) for schedule, code in loop.machine_code(clang).items()}
    blocks = {schedule: block for schedule, block in blocks.items() if not model.unknown(block)}
    if UNCHANGED not in blocks:
        return {}
    cycles = dict(zip(blocks, model.estimate(list(blocks.values()), model.cpus[-1]), strict=True))
    plain = _SCALAR if _SCALAR in cycles else UNCHANGED
    leftover = cycles[plain] / loop.bodies[plain].lanes

    def time(schedule: Schedule, count: int) -> float:
        passes, rest = divmod(count, loop.bodies[schedule].lanes)
        return passes * cycles[schedule] + rest * leftover

    counts = [trips] if trips else _TRIPS
    return {
        schedule: 1 / fmean(time(schedule, count) / time(UNCHANGED, count) for count in counts)
        for schedule in filter(None, cycles)
    }


def ranked(speedups: Mapping[Schedule, float]) -> list[Schedule]:
    worthwhile = [schedule for schedule, speedup in speedups.items() if speedup >= _LEAST_SPEEDUP]
    return sorted(worthwhile, key=speedups.__getitem__, reverse=True)


@dataclass(frozen=True)
class ThroughputPolicy(Policy):
    estimates: Mapping[tuple[Anchor, str], Mapping[Schedule, float]]
    """Holds the speed-ups by loop and instruction set."""
    cpu: str

    @classmethod
    def of(cls, model: ThroughputModel, clang: Clang, loops: Sequence[CompiledLoop]) -> "ThroughputPolicy":
        estimates = {}
        for loop in loops:
            for candidate in loop.outcome.candidates[:1]:
                about = candidate.description
                trips = about.trip_count or about.usual_trips if about else None
                if candidate.subject.isa != "NEON":
                    estimates[_key(candidate)] = estimate_speedups(model, clang, loop, trips)
        return cls(estimates, model.cpus[-1])

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [
            Proposal(ranked(speedups), Reason.NO_ESTIMATED_GAIN() if speedups else Reason.NO_ESTIMATE())
            for speedups in self.speedups(candidates)
        ]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        return [dict(self.estimates.get(_key(candidate), {})) for candidate in candidates]

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(self.estimates[_key(trial.candidate)][trial.schedule]) for trial in trials]

    def caution(self, isas: Collection[str]) -> str:
        return f"the speed-ups are estimates for {self.cpu}, from each loop's main body alone"


def with_throughput_agent(
    options: "Options", paths: Sequence[Path], model: Path | None, track: Track
) -> "Options":
    """Estimate every loop of `paths`, and return options whose policy chooses by those estimates."""
    loaded, clang = ThroughputModel.load(model or DEFAULT_MODEL), options.clang
    project = Project(
        clang, stored=False, excludes=options.excludes, fp_reorder=options.fp_reorder, profile=options.profile
    )
    listing = loops_in_files(project, paths, options.builds, options.jobs, track)
    return replace(options, policy=ThroughputPolicy.of(loaded, clang, listing.loops))


def _key(candidate: Candidate) -> tuple[Anchor, str]:
    return candidate.subject.site.anchor, candidate.subject.isa
