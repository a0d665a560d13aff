"""Keep from a policy the nests that may have no new stored copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from neurovec.pipeline.policy import Candidate, Policy, Proposal, Review, Tried
from neurovec.pipeline.project import Needs
from neurovec.refusal import Refusal


@dataclass(frozen=True)
class Filtered(Policy):
    policy: Policy
    refusal: Callable[[Candidate], Refusal | None]

    @property
    def needs(self) -> Needs:
        return self.policy.needs

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        refusals = {candidate: self.refusal(candidate) for candidate in candidates}
        asked = [candidate for candidate in candidates if not refusals[candidate]]
        proposals = dict(zip(asked, self.policy.propose(asked), strict=True))
        return [proposals.get(candidate) or Proposal([], refusals[candidate]) for candidate in candidates]

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return self.policy.review(trials)

    def has_measured(self, candidate: Candidate) -> bool:
        return self.policy.has_measured(candidate)
