"""The knowledge base holds what `passes learn` finds out about passes, and guides the genetic search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurovec import records
from neurovec.passes.features import NAMES
from neurovec.recipe import PASSES, Passes

DEFAULT_KNOWLEDGE = Path(__file__).parent.parent / "models" / "passes" / "knowledge.json"
_NOUN = "knowledge base"


@dataclass(frozen=True)
class Knowledge:
    centres: Sequence[Sequence[float]]
    """Holds the mean `composition` of the programs in each cluster, which is called a prototype."""
    behaviours: Mapping[str, Sequence[float]]
    """Gives the percentage of instructions that each pass removes, by prototype."""
    groups: Mapping[str, int]
    synergy: Mapping[str, Mapping[str, float]]
    """Counts how often running one pass first made another one remove more."""
    sequences: Mapping[str, Sequence[str]]
    """Gives the best sequence for each prototype, by objective, with spaces between its passes."""
    about: Mapping[str, Any]

    def prototype(self, features: Sequence[int]) -> int:
        return self._by_distance(features)[0]

    def sequences_for(self, objective: str) -> list[Passes]:
        return [tuple(text.split()) for text in self.sequences.get(objective, ())]

    def nearest_first(self, objective: str, features: Sequence[int]) -> list[Passes]:
        """Return the prototypes' sequences, starting with the prototype nearest to the features."""
        own = self.sequences_for(objective)
        return [own[number] for number in self._by_distance(features) if number < len(own)]

    def _by_distance(self, features: Sequence[int]) -> list[int]:
        own = composition(features)
        return sorted(range(len(self.centres)), key=lambda number: math.dist(own, self.centres[number]))

    def save(self, path: Path) -> None:
        records.save(path, self, indent=0)

    @classmethod
    def load(cls, path: Path) -> "Knowledge":
        """Read a knowledge base. A pass that it doesn't mention counts as having no effect."""
        stored = records.load(path, cls, _NOUN)
        loaded = replace(
            stored,
            behaviours={name: stored.behaviours.get(name, [0] * len(stored.centres)) for name in PASSES},
            groups={name: stored.groups.get(name, -1) for name in PASSES},
            synergy={name: stored.synergy.get(name, {}) for name in PASSES},
        )
        with records.reading(path, _NOUN):
            loaded._check()
        return loaded

    def _check(self) -> None:
        named = {name for own in self.sequences.values() for text in own for name in text.split()}
        if unknown := named.union(*self.synergy.values()) - PASSES.keys():
            raise ValueError(f"unknown pass {min(unknown)}")
        is_whole = {len(centre) for centre in self.centres} == {len(NAMES)}
        if not is_whole or {len(vector) for vector in self.behaviours.values()} != {len(self.centres)}:
            raise ValueError("its vectors have the wrong lengths")


def composition(features: Sequence[int]) -> list[float]:
    """Scale the features to sum to one, so that the program's size doesn't matter."""
    total = max(1, sum(features))
    return [count / total for count in features]
