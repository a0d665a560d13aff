"""The trained agent: its policy proposes hints, and its critics estimate what each compiled one gains."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurovec.agents.inference import CHOICE, GAIN, Bandit, Weights, embed, forward
from neurovec.embeddings.description import ANY_CPU, Description, MachineCode
from neurovec.embeddings.features import Action, Vocabulary
from neurovec.embeddings.machine_code import SCENARIOS, Run

_BATCH = 128
_LATER_GAIN = 0.05
"""Each proposal costs a compile. The first must promise a gain, and a later one this much."""
_CAUTION = 0.1
"""The further confidence that a hint needs on a CPU that the model wasn't measured on."""
_SHORT_TRIPS = (4, 8, 12, 16, 24, 32, 48, 64, 100)

Hint = tuple[int, int]
H = TypeVar("H", bound=Hint)


def first_of_each_width(ranked: Iterable[H]) -> list[H]:
    """Keep the best hint of each width, since a poor width is poor at any count."""
    by_width: dict[int, H] = {}
    for hint in ranked:
        by_width.setdefault(hint[0], hint)
    return list(by_width.values())


class Estimate(NamedTuple):
    speedup: float
    is_confident: bool
    """Whether the critics are sure of a gain that is worth a hint."""


@dataclass(frozen=True)
class Model:
    bandit: Bandit
    vocabulary: Vocabulary
    actions: Sequence[Action]
    coverage: Mapping[str, Sequence[str]]
    """The instruction sets that it knows on each family of CPUs."""
    max_lanes: int
    """It proposes no hint with a larger width times count."""
    about: dict[str, Any]
    """Where and how it was trained."""
    checks_sizes: bool = True
    """Whether it withholds hints that may lose on short runs, or on a walk down columns."""
    cpu_aliases: Mapping[str, str] = field(default_factory=dict)
    """Its own name for each CPU that it was measured on and knows by another."""

    def own_name(self, cpu: str) -> str:
        return cpu if cpu in self.coverage else self.cpu_aliases.get(cpu, cpu)

    def knows(self, cpu: str, isa: str) -> bool:
        return isa in self.coverage.get(self.own_name(cpu), ())

    def offered(self, loop: Description, legal: Iterable[H]) -> list[H]:
        return [hint for hint in legal if not (self.checks_sizes and loop.may_wait_for_memory(hint[0]))]

    def propose(self, loops: Sequence[Description], allowed: Sequence[Sequence[Action]]) -> list[list[Hint]]:
        """Give each loop's hints that are worth compiling, best first."""
        proposals = []
        for loop, outputs, own in zip(loops, self.opinions(loops), map(set, allowed), strict=True):
            most_lanes = min(self.max_lanes, loop.usual_trips or self.max_lanes)
            ranked: list[Hint] = []
            for number in np.argsort(-outputs[:, CHOICE]):
                if (hint := self.actions[number]) is None:
                    break
                is_offered = hint in own and hint[0] * (hint[1] or 1) <= most_lanes
                if is_offered and outputs[number, GAIN] > (_LATER_GAIN if ranked else 0):
                    ranked.append(hint)
            proposals.append(first_of_each_width(ranked))
        return proposals

    def opinions(self, loops: Sequence[Description]) -> Iterator[NDArray[np.float32]]:
        """Give the policy's outputs for each loop, by action."""
        for start in range(0, len(loops), _BATCH):
            placed, groups = self._place(loops[start : start + _BATCH])
            outputs = forward(self.bandit.policy, self.vocabulary.encode(placed, self.actions))
            yield from (outputs[group].mean(0) for group in groups)

    def log_gains(self, loops: Sequence[Description]) -> Iterator[dict[Action, float]]:
        """Give the policy's estimates, which need no compile and are rougher than the critics'."""
        return (dict(zip(self.actions, row[:, GAIN].tolist(), strict=True)) for row in self.opinions(loops))

    def embed(self, loops: Sequence[Description]) -> NDArray[np.float32]:
        """Give the vector that the policy has learnt for each loop."""
        placed, groups = self._place(loops)
        vectors = embed(self.bandit.policy, self.vocabulary.encode(placed, [None]))
        return np.stack([vectors[group].mean(0) for group in groups])

    def review(self, trials: Sequence[tuple[Description, Hint, MachineCode]]) -> list[Estimate]:
        """Estimate each compiled hint's gain. On an unknown CPU, it must convince for all known ones."""
        estimates = []
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            placed, groups = self._place([loop for loop, _, _ in batch])
            copies = [trial for trial, group in zip(batch, groups, strict=True) for _ in group]
            encoded = self.vocabulary.encode_each(placed, [[hint] for _, hint, _ in copies])
            results = self.vocabulary.with_results(placed, encoded, [[code] for _, _, code in copies])
            gains, confidences, risks = self.bandit.review(results)
            for (loop, _, code), group in zip(batch, groups, strict=True):
                caution = _CAUTION * (loop.cpu != ANY_CPU and not self.knows(loop.cpu, loop.isa))
                is_trusted = self.bandit.trusts(confidences[group] - caution, risks[group]).all()
                gain = float(gains[group].mean())
                if loop.usual_trips:
                    gain += fmean(self._gain_from_trips(placed[number], code) for number in group)
                    is_trusted &= gain > _LATER_GAIN / 2
                estimates.append(Estimate(math.exp(gain), bool(is_trusted)))
        return estimates

    def minds_short_runs(self, loop: Description) -> bool:
        return self.checks_sizes and not (loop.trip_count or loop.usual_trips)

    def loses_when_short(self, loop: Description, code: MachineCode) -> bool:
        """Whether the hinted code is estimated to be slower at a trip count that the loop may have.

        The critics judge a mix of trip counts, in which a loss at one of them hardly shows.
        """
        if not self.minds_short_runs(loop):
            return False
        placed, _ = self._place([loop])
        before, after = (
            self.vocabulary.costs.features(
                [Run(variant, trips, own.cpu) for own in placed for trips in _SHORT_TRIPS]
            )[:, 1]  # With smooth data.
            for variant in (loop.code, code)
        )
        return bool((after - before).reshape(len(placed), -1).mean(0).max() > 0)

    def _gain_from_trips(self, loop: Description, code: MachineCode) -> float:
        """Estimate how much more a hint gains at the usual trip count than at the critics' mix of them."""
        runs = [
            Run(variant, trips, loop.cpu)
            for trips in (None, loop.usual_trips)
            for variant in (loop.code, code)
        ]
        before, after, usual_before, usual_after = self.vocabulary.costs.features(runs)[:, :SCENARIOS]
        return float(np.log(np.exp(after - before).mean() / np.exp(usual_after - usual_before).mean()))

    def with_cpu(self, cpu: str) -> "Model":
        """Give a copy with room to learn about a further CPU, which starts as the mean of the others."""
        count = len(self.vocabulary.costs.cpus)

        def widened(weights: Weights) -> Weights:
            first = weights["state1.weight"]
            return {**weights, "state1.weight": np.hstack([first, first[:, -count:].mean(1, keepdims=True)])}

        bandit = replace(
            self.bandit, policy=widened(self.bandit.policy), critics=list(map(widened, self.bandit.critics))
        )
        vocabulary = replace(self.vocabulary, costs=self.vocabulary.costs.with_cpu(cpu))
        return replace(self, bandit=bandit, vocabulary=vocabulary)

    def _place(self, loops: Sequence[Description]) -> tuple[list[Description], list[range]]:
        """Copy each loop for its own CPU if that is known, or else for all, and give the copies' indices."""
        placed: list[Description] = []
        groups = []
        for loop in loops:
            known = [cpu for cpu in self.coverage if self.knows(cpu, loop.isa)] or list(self.coverage)
            cpus = [own] if (own := self.own_name(loop.cpu)) in known else known
            groups.append(range(len(placed), len(placed) + len(cpus)))
            placed += [replace(loop, cpu=cpu) for cpu in cpus]
        return placed, groups
