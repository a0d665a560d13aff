"""The trained agent for rewrites: its policy ranks a nest's schedules, and its critics may veto each."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from neurovec.agents.inference import CHOICE, Bandit, forward
from neurovec.embeddings.description import NestDescription
from neurovec.embeddings.rewrites import MOST_CANDIDATES, NestVocabulary

_BATCH = 256


class Verdict(NamedTuple):
    speedups: dict[str, float]
    """For each candidate, over all sizes."""
    trusted: list[str]
    """Those that beat leaving the nest alone and are unlikely to lose at any size, best first."""


@dataclass(frozen=True)
class RewriteModel:
    bandit: Bandit
    vocabulary: NestVocabulary
    coverage: Collection[str]
    """The kinds of nest on which it beat the cost rule."""
    about: dict[str, Any]

    def judge(self, nests: Sequence[NestDescription]) -> Iterator[Verdict]:
        for start in range(0, len(nests), _BATCH):
            encoded = self.vocabulary.encode(batch := nests[start : start + _BATCH])
            logits = forward(self.bandit.policy, encoded)[..., CHOICE]
            gains, confidences, risks = self.bandit.review(encoded)
            passes = self.bandit.trusts(confidences, risks) & (logits > logits[:, :1])
            for row, nest in enumerate(batch):
                columns = {x: n for n, x in enumerate(list(nest.candidates)[:MOST_CANDIDATES], start=1)}
                ranked = sorted((-logits[row, n], x) for x, n in columns.items() if passes[row, n])
                yield Verdict(
                    {x: math.exp(gains[row, n]) for x, n in columns.items()}, [x for _, x in ranked]
                )
