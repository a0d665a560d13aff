"""Choose by timing each nest's own text on this CPU. A nest that can't be timed is left alone."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean

from neurovec import cache
from neurovec.cpu import cpu_name
from neurovec.measure.local_pool import local_pool
from neurovec.measure.nests.job import NestJob, NestTimes, Times
from neurovec.measure.record import Half
from neurovec.measure.worker import worker_count
from neurovec.pipeline.policy import ATTEMPTS, Candidate, Policy, Proposal, Review, Tried
from neurovec.pipeline.project import Needs
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.clang import Clang
from neurovec.transform.nest_hints import MOST_LANES
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.search import why_none
from neurovec.transform.size_range import SizeRange
from neurovec.workers import Track, untracked

_LEAST_GAIN = {False: 1.03, True: 1.1}
"""Of a hint, and of a rewrite, which adds code."""
_WORTH_A_RANGE, _NEARLY_HARMED = 1.1, 1070
_WORTH_A_TEST, _TEST_OF_SIZE = 2, 1200
"""A rewrite that gains this much may take so long at its smallest size, where its test is a cycle in ten."""
_BUSY_ERROR = 0.1
_RETIMED = 4


@dataclass
class MeasuringPolicy(Policy):
    what_if: Policy
    clang: Clang
    cores: int = 1
    track: Track = untracked
    _times: dict[Candidate, NestTimes] = field(default_factory=dict)
    _retimed: dict[Candidate, NestTimes] = field(default_factory=dict)
    """Of the best schedules, on other data at other addresses."""

    @property
    def needs(self) -> Needs:
        return self.what_if.needs._replace(code=True, originals=True)

    @property
    def adviser(self) -> Policy:
        return self.what_if

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        jobs = {x: job for x in candidates if (job := job_for(x))}
        for candidate, times in zip(jobs, self._measure(list(jobs.values())), strict=True):
            self._times[candidate] = replace(times, schedules=dict(times.schedules))
        again = {x: job for x in jobs if (job := _for_some_sizes(x, jobs[x], self._times[x]))}
        for candidate, more in zip(again, self._measure(list(again.values())), strict=True):
            self._times[candidate].schedules.update(more.schedules)
        best = {x: job for x in jobs if (job := _of_the_best(x, jobs[x], self._times[x]))}
        self._retimed |= zip(best, self._measure(list(best.values())), strict=True)
        return list(map(self._proposal, candidates))

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(self._retimed[x.candidate].schedules[x.schedule].speedup("score")) for x in trials]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        rows = (self._times.get(candidate, NestTimes()).schedules for candidate in candidates)
        return [{x: own.speedup("score") for x, own in row.items() if own.status == "timed"} for row in rows]

    def has_measured(self, candidate: Candidate) -> bool:
        return self._untimed(candidate) is None

    def why_not_measured(self, candidate: Candidate) -> str | None:
        return str(refusal) if (refusal := self._untimed(candidate)) else None

    def _untimed(self, candidate: Candidate) -> Refusal | None:
        if times := self._retimed.get(candidate, self._times.get(candidate)):
            return times.untimed
        return candidate.instance.not_lifted or Reason.NOTHING_LEGAL()

    def _proposal(self, candidate: Candidate) -> Proposal:
        if candidate.subject.region and not candidate.legal:
            return Proposal([], why_none(candidate.subject))
        if refusal := self._untimed(candidate):
            return Proposal([], Reason.NOT_TIMED(cause=refusal))
        times = self._times[candidate].schedules
        if all(x.status == "wrong-output" for x in times.values()):
            return Proposal([], Reason.OTHER_BITS())
        again = self._retimed.get(candidate, NestTimes()).schedules
        kept = proven(times, again)
        if any(
            x.harms and x.speedup("choose") >= _LEAST_GAIN[True] for x in (*times.values(), *again.values())
        ):
            return Proposal(kept, Reason.SLOWER_AT_SOME_SIZE())
        return Proposal(
            kept, Reason.REWRITE_NOT_FASTER() if candidate.subject.region else Reason.NOT_FASTER()
        )

    def _measure(self, jobs: Sequence[NestJob]) -> list[NestTimes]:
        keys = [_cache_key(job, self.clang) for job in jobs]
        rows = {key: _unpacked(stored) for key in keys if (stored := cache.load(key))}
        if left := {key: job for key, job in zip(keys, jobs, strict=True) if key not in rows}:
            with local_pool(self.clang, min(len(left), worker_count(self.cores))) as pool:
                results = self.track(pool.time_nests(list(left.values())), "Timing loops", len(left))
                for key, row in zip(left, results, strict=True):
                    is_busy = row.control_error > _BUSY_ERROR
                    rows[key] = NestTimes(untimed=Reason.MACHINE_BUSY()) if is_busy else row
                    if not rows[key].untimed:
                        cache.save(key, (row.sizes, {str(x): tuple(own) for x, own in row.schedules.items()}))
        return [rows[key] for key in keys]


def job_for(candidate: Candidate) -> NestJob | None:
    legal: Mapping[Schedule, Checked] = candidate.legal if candidate.instance.original else {}
    wanted = {x: checked for x, checked in legal.items() if x.is_rewrite or x.growth <= MOST_LANES}
    return NestJob(original, wanted) if (original := candidate.instance.original) and wanted else None


def proven(times: Mapping[Schedule, Times], again: Mapping[Schedule, Times]) -> list[Schedule]:
    """The best schedules of one run, if they gain in another too, and lose at no size in either."""
    return [x for x in _promising(times) if x in again and _holds(x, again[x], "score")][:ATTEMPTS]


def _promising(times: Mapping[Schedule, Times]) -> list[Schedule]:
    safe = (x for x, own in times.items() if _holds(x, own, "choose"))
    return sorted(safe, key=lambda schedule: -times[schedule].speedup("choose"))[:_RETIMED]


def _holds(schedule: Schedule, times: Times, half: Half) -> bool:
    if schedule.is_rewrite and times.speedup(half) >= _WORTH_A_TEST and times.worst <= _TEST_OF_SIZE:
        return not times.beyond(1).harms
    # A hint gains little, so it must stay well clear of harm.
    is_safe = not times.harms and (schedule.is_rewrite or times.worst <= _NEARLY_HARMED)
    return is_safe and times.speedup(half) >= _LEAST_GAIN[schedule.is_rewrite]


def _of_the_best(candidate: Candidate, job: NestJob, times: NestTimes) -> NestJob | None:
    verdicts = {x: job.schedules.get(x) or x.check(candidate.subject) for x in _promising(times.schedules)}
    best = {x: checked for x, checked in verdicts.items() if isinstance(checked, Checked)}
    return NestJob(job.original, best, job.seed + 1) if best else None


def _for_some_sizes(candidate: Candidate, job: NestJob, times: NestTimes) -> NestJob | None:
    """If a rewrite loses only at its smallest or largest sizes, it is tried once more without those."""
    works = [math.prod(trips) for trips in times.sizes]
    best = (
        max((times.schedules[x].speedup("choose") for x in _promising(times.schedules)), default=1)
        * _WORTH_A_RANGE
    )
    found = None
    for schedule, own in times.schedules.items():
        losing = {
            x for x, *both in zip(works, own.choose, own.score, strict=False) if min(both) > _NEARLY_HARMED
        }
        for is_losing, group in itertools.groupby(sorted(set(works)), losing.__contains__):
            kept = list(group)
            ratios = [ratio if work in kept else 1000 for work, ratio in zip(works, own.choose, strict=False)]
            if schedule.is_rewrite and own.harms and not is_losing and 1000 / geometric_mean(ratios) > best:
                limits = SizeRange(kept[0] * (kept[0] > min(works)), kept[-1] * (kept[-1] < max(works)))
                best, found = 1000 / geometric_mean(ratios), Schedule([limits, *schedule])
    checked = found and found.check(candidate.subject)
    return job._replace(schedules={found: checked}) if found and isinstance(checked, Checked) else None


def _unpacked(stored: tuple[list[tuple[int, ...]], dict[str, tuple[object, ...]]]) -> NestTimes:
    return NestTimes(stored[0], {Schedule.parse(text): Times._make(own) for text, own in stored[1].items()})


def _cache_key(job: NestJob, clang: Clang) -> str:
    original = job.original
    trees = [(x.tree.body, sorted(x.tree.declarations.items())) for x in original.enclosures]
    code = original.code and replace(
        original.code, instructions=dict(sorted(original.code.instructions.items()))
    )
    what = trees, original.unit.flags, sorted(map(str, job.schedules)), code, original.usual_trips, job.seed
    return cache.key("times", cpu_name(), clang.version, original.site.fingerprint, what)
