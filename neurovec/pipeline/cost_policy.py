"""Choose a nest's rewrite by the cost rule."""

import itertools
from collections.abc import Sequence

from neurovec.pipeline.policy import Candidate, Policy, Proposal, Review, Tried
from neurovec.refusal import Reason
from neurovec.transform.schedule import Schedule, is_left_to_llvm
from neurovec.transform.search import LEAST_SPEEDUP, predicted_speedup, why_none


class CostRulePolicy(Policy):
    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return list(map(by_cost_rule, candidates))

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(rewrite_speedups(trial.candidate).get(trial.schedule)) for trial in trials]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        return list(map(rewrite_speedups, candidates))


def by_cost_rule(candidate: Candidate) -> Proposal:
    if candidate.subject.region is None:
        return Proposal([], Reason.ONLY_HINTS())
    best = [schedule for schedule, speedup in rewrite_speedups(candidate).items() if speedup >= LEAST_SPEEDUP]
    # LLVM may not vectorize a copy that is left to it, so one that needs nothing of LLVM comes second.
    sure = (x for x in best if not is_left_to_llvm(candidate.legal[x]))
    return Proposal(
        list(dict.fromkeys([*best[:1], *itertools.islice(sure, 1)])),
        None if best else why_none(candidate.subject),
    )


def rewrite_speedups(candidate: Candidate) -> dict[Schedule, float]:
    legal = candidate.legal if candidate.subject.region else {}
    return {schedule: predicted_speedup(checked.draft) for schedule, checked in legal.items()}
