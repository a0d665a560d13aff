"""Choose by timing each loop's kernel on this CPU. The model orders the hints, and covers for the rest."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from neurovec import cache
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.local_crew import local_crew
from neurovec.measure.record import CLEARLY_SLOWER, Half, Measurement
from neurovec.measure.worker import worker_count
from neurovec.pipeline.choosers import ATTEMPTS, Candidate, Chooser, Judgement, ModelChooser, Proposal, Tried
from neurovec.pipeline.pool import untracked
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import Factors
from neurovec.workers import Track

_MIN_GAIN = 1.02
_BUSY_ERROR = 0.1
_BUSY = "the machine was too busy to time it"
_PASSING_FAULTS = (_BUSY, "it ran out of time", "it crashed", "it doesn't link", "clang failed")
_COMPILE_SECONDS = 0.5
"""After this long, no further hints of a loop are compiled."""


@dataclass
class MeasuringChooser(Chooser):
    fallback: ModelChooser
    clang: Clang
    cores: int = 1
    track: Track = untracked
    _rows: dict[int, Measurement] = field(default_factory=dict)
    """By the identity of a candidate's job."""
    reads_code = lifts = True

    @property
    def reads_ir(self) -> bool:
        return self.fallback.reads_ir

    def caution(self, isas: Collection[str]) -> None:
        return None

    @property
    def adviser(self) -> Chooser:
        return self.fallback

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        lifted = [each for each in candidates if each.view.job and each.gate.allowed()]
        jobs = [
            favourites_first(each.view.job, gains, self.fallback.model.max_lanes)
            for each, gains in zip(lifted, self.fallback.gains(lifted), strict=True)
            if each.view.job
        ]
        self._rows |= zip((id(each.view.job) for each in lifted), self._measure(jobs), strict=True)
        proposals = self.fallback.propose(candidates)
        for number, each in enumerate(candidates):
            if row := self._timed(each):
                proposals[number] = Proposal(
                    proven(row, each.gate.allowed()), "no hint was measurably faster"
                )
        return proposals

    def judge(self, trials: Sequence[Tried]) -> list[Judgement]:
        return [
            Judgement(1 / row.time(hint, "score")) if (row := self._timed(candidate)) else by_model
            for (candidate, hint, _), by_model in zip(trials, self.fallback.judge(trials), strict=True)
        ]

    def gains(self, candidates: Sequence[Candidate]) -> list[dict[Factors, float]]:
        return [
            {hint: 1 / each.time("score") for hint, each in row.outcomes.items() if each.status == "timed"}
            if (row := self._timed(candidate))
            else by_model
            for candidate, by_model in zip(candidates, self.fallback.gains(candidates), strict=True)
        ]

    def has_measured(self, candidate: Candidate) -> bool:
        return self._timed(candidate) is not None

    def why_not_measured(self, candidate: Candidate) -> str | None:
        row = self._rows.get(id(candidate.view.job))
        return row.skipped if row else candidate.view.not_lifted

    def _timed(self, candidate: Candidate) -> Measurement | None:
        row = self._rows.get(id(candidate.view.job))
        return row if row and not row.skipped else None

    def _measure(self, jobs: Sequence[Job]) -> list[Measurement]:
        keys = [cache.key("measured", job.key, job.setup.machine, _home_key(job)) for job in jobs]
        texts = {key: cache.load(key) for key in keys}
        left = {key: job for key, job in zip(keys, jobs, strict=True) if not texts[key]}
        if left:
            with local_crew(self.clang, min(len(left), worker_count(self.cores))) as crew:
                results = self.track(crew.in_order(list(left.values())), "Timing hints", len(left))
                for key, row in zip(left, results, strict=True):
                    if row.control_error > _BUSY_ERROR:
                        row = replace(row, skipped=_BUSY)
                    texts[key] = json.dumps(row.to_json())
                    if not (row.skipped or "").startswith(_PASSING_FAULTS):
                        cache.save(key, texts[key])
        return [Measurement.from_json(json.loads(texts[key])) for key in keys]


def favourites_first(job: Job, gains: dict[Factors, float], max_lanes: int) -> Job:
    order = tuple(hint for hint in sorted(gains, key=lambda hint: -gains[hint]) if hint.lanes <= max_lanes)
    return job._replace(scope=Scope(frozenset(order), order=order, compile_seconds=_COMPILE_SECONDS))


def proven(row: Measurement, allowed: Iterable[Factors]) -> list[Factors]:
    """The best hints of the choosing rounds, if they gain on the other rounds as well."""

    def holds(hint: Factors, half: Half) -> bool:
        outcome = row.outcomes.get(hint)
        if outcome is None or outcome.status != "timed":
            return False
        return outcome.time(half) * _MIN_GAIN <= 1 and max(getattr(outcome, half)) <= 1000 * CLEARLY_SLOWER

    promising = sorted(
        (hint for hint in allowed if holds(hint, "choose")), key=lambda x: row.time(x, "choose")
    )
    return [hint for hint in promising[:ATTEMPTS] if holds(hint, "score")]


def _home_key(job: Job) -> object:
    assert job.home is not None
    code = job.home.description.code
    return job.kernel.usual_trips, sorted(job.scope.hints), job.home.llvm, code.lanes, code.size
