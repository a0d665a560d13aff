"""Choose by timing each loop's kernel on this CPU. The model orders the work, and covers for the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from neurovec import cache
from neurovec.measure import store
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.local_pool import local_pool
from neurovec.measure.record import CLEARLY_SLOWER, Half, Measurement
from neurovec.measure.worker import worker_count
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.pipeline.policy import ATTEMPTS, Candidate, Policy, Proposal, Review, Tried
from neurovec.pipeline.project import Needs
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.transform.schedule import Schedule
from neurovec.workers import Track, untracked

_MIN_GAIN = 1.02
_BUSY_ERROR = 0.1
_TRANSIENT = {
    Reason.MACHINE_BUSY,
    Reason.KERNEL_TIMED_OUT,
    Reason.KERNEL_CRASHED,
    Reason.KERNEL_LINK_FAILED,
    Reason.KERNEL_COMPILE_FAILED,
}
"""A kernel that is skipped for one of these may run the next time, so its result isn't cached."""
_COMPILE_SECONDS = 0.5
"""After this long, no further schedules of a loop are compiled."""


@dataclass
class MeasuringPolicy(Policy):
    fallback: ModelPolicy
    clang: Clang
    cores: int = 1
    track: Track = untracked
    _rows: dict[Candidate, Measurement] = field(default_factory=dict)

    @property
    def needs(self) -> Needs:
        return self.fallback.needs._replace(kernels=True)

    @property
    def adviser(self) -> Policy:
        return self.fallback

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        lifted = {
            candidate: job for candidate in candidates if (job := candidate.instance.job) and candidate.legal
        }
        jobs = [
            # A schedule that the model doesn't know is expected to change nothing.
            favourites_first(
                job, dict.fromkeys(candidate.legal, 1.0) | expected, self.fallback.model.max_lanes
            )
            for (candidate, job), expected in zip(
                lifted.items(), self.fallback.speedups(list(lifted)), strict=True
            )
        ]
        self._rows |= zip(lifted, self._measure(jobs), strict=True)
        return [
            Proposal(proven(row, candidate.legal), Reason.NOT_FASTER())
            if (row := self._timed(candidate))
            else by_model
            for candidate, by_model in zip(candidates, self.fallback.propose(candidates), strict=True)
        ]

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [
            Review(1 / row.time(schedule, "score")) if (row := self._timed(candidate)) else by_model
            for (candidate, schedule, _), by_model in zip(trials, self.fallback.review(trials), strict=True)
        ]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        return [
            _measured_speedups(row) if (row := self._timed(candidate)) else by_model
            for candidate, by_model in zip(candidates, self.fallback.speedups(candidates), strict=True)
        ]

    def has_measured(self, candidate: Candidate) -> bool:
        return self._timed(candidate) is not None

    def why_not_measured(self, candidate: Candidate) -> str | None:
        row = self._rows.get(candidate)
        refusal = candidate.instance.not_lifted
        return row.skipped if row else str(refusal) if refusal else None

    def _timed(self, candidate: Candidate) -> Measurement | None:
        row = self._rows.get(candidate)
        return row if row and not row.skipped else None

    def _measure(self, jobs: Sequence[Job]) -> list[Measurement]:
        keys = list(map(_cache_key, jobs))
        rows = {key: store.decode(line) for key in keys if (line := cache.load(key))}
        if left := {key: job for key, job in zip(keys, jobs, strict=True) if key not in rows}:
            with local_pool(self.clang, min(len(left), worker_count(self.cores))) as pool:
                results = self.track(pool.in_order(list(left.values())), "Timing hints", len(left))
                for key, row in zip(left, results, strict=True):
                    if row.control_error > _BUSY_ERROR:
                        row = replace(
                            row, skipped=str(Reason.MACHINE_BUSY()), skip_reason=Reason.MACHINE_BUSY
                        )
                    rows[key] = row
                    if row.skip_reason not in _TRANSIENT:
                        cache.save(key, store.encode(row))
        return [rows[key] for key in keys]


def favourites_first(job: Job, expected: Mapping[Schedule, float], max_lanes: int) -> Job:
    """Limit a job to a short time, which it spends on the schedules that are expected to gain the most."""
    modest = (schedule for schedule in expected if schedule.growth <= max_lanes)
    order = tuple(sorted(modest, key=lambda schedule: -expected[schedule]))
    return job._replace(scope=Scope(frozenset(order), order=order, compile_seconds=_COMPILE_SECONDS))


def proven(row: Measurement, legal: Iterable[Schedule]) -> list[Schedule]:
    """The best schedules of the choosing rounds, if they gain on the other rounds as well."""

    def holds(schedule: Schedule, half: Half) -> bool:
        outcome = row.outcomes.get(schedule)
        if outcome is None or outcome.status != "timed":
            return False
        return outcome.time(half) * _MIN_GAIN <= 1 and max(getattr(outcome, half)) <= 1000 * CLEARLY_SLOWER

    promising = [schedule for schedule in legal if holds(schedule, "choose")]
    promising.sort(key=lambda schedule: row.time(schedule, "choose"))
    return [schedule for schedule in promising[:ATTEMPTS] if holds(schedule, "score")]


def _measured_speedups(row: Measurement) -> dict[Schedule, float]:
    timed = (schedule for schedule, outcome in row.outcomes.items() if outcome.status == "timed")
    return {schedule: 1 / row.time(schedule, "score") for schedule in timed}


def _cache_key(job: Job) -> str:
    assert job.origin is not None
    code, schedules = job.origin.description.code, sorted(map(str, job.scope.order))
    loop = job.kernel.usual_trips, schedules, job.origin.llvm, code.lanes, code.size
    return cache.key("measurement", job.key, job.setup.machine, loop)
