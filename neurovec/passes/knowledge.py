"""What `passes learn` finds out about passes, for the genetic search to go by."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurovec.errors import MALFORMED, NeurovecError, shown
from neurovec.files import write_whole
from neurovec.passes.features import NAMES
from neurovec.recipe import PASSES, Passes

DEFAULT_KNOWLEDGE = Path(__file__).parent.parent / "models" / "passes" / "knowledge.json"
_VERSION = 1


@dataclass(frozen=True)
class Knowledge:
    centres: Sequence[Sequence[float]]
    """Of each prototype's programs, in `composition`."""
    behaviours: Mapping[str, Sequence[float]]
    """The percentage of instructions that each pass removes, by prototype."""
    groups: Mapping[str, int]
    synergy: Mapping[str, Mapping[str, float]]
    """How often running one pass first made another one remove more."""
    sequences: Mapping[str, Sequence[Passes]]
    """By objective, one for each prototype."""
    about: Mapping[str, Any]

    def prototype(self, features: Sequence[int]) -> int:
        return self._by_distance(features)[0]

    def nearest_first(self, objective: str, features: Sequence[int]) -> list[Passes]:
        """The prototypes' sequences."""
        own = self.sequences.get(objective, ())
        return [own[number] for number in self._by_distance(features) if number < len(own)]

    def _by_distance(self, features: Sequence[int]) -> list[int]:
        own = composition(features)
        return sorted(range(len(self.centres)), key=lambda number: math.dist(own, self.centres[number]))

    def save(self, path: Path) -> None:
        sequences = {objective: [" ".join(each) for each in own] for objective, own in self.sequences.items()}
        fields = {"version": _VERSION, **vars(self), "sequences": sequences}
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
        write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())

    @classmethod
    def load(cls, path: Path) -> "Knowledge":
        try:
            fields = json.loads(path.read_bytes())
            if fields["version"] > _VERSION:
                raise NeurovecError(f"{shown(path)} is from a newer neurovec; upgrade to use it")
            centres = [list(map(float, each)) for each in fields["centres"]]
            loaded = cls(
                centres,
                {
                    name: list(map(float, fields["behaviours"].get(name, [0] * len(centres))))
                    for name in PASSES
                },
                {name: int(fields["groups"].get(name, -1)) for name in PASSES},
                {name: {x: float(n) for x, n in fields["synergy"].get(name, {}).items()} for name in PASSES},
                {
                    objective: [tuple(x.split()) for x in own]
                    for objective, own in fields["sequences"].items()
                },
                fields["about"],
            )
            loaded._check()
            return loaded
        except OSError as error:
            raise NeurovecError(f"can't read the knowledge base {shown(path)}: {error.strerror}") from None
        except MALFORMED as error:
            raise NeurovecError(f"{shown(path)} is not a knowledge base: {error!r}") from None

    def _check(self) -> None:
        named = {name for own in self.sequences.values() for genes in own for name in genes}
        if unknown := named.union(*self.synergy.values()) - PASSES.keys():
            raise ValueError(f"unknown pass {min(unknown)}")
        is_whole = {len(each) for each in self.centres} == {len(NAMES)}
        if not is_whole or {len(each) for each in self.behaviours.values()} != {len(self.centres)}:
            raise ValueError("its vectors have the wrong lengths")


def composition(features: Sequence[int]) -> list[float]:
    """Without the program's size."""
    total = max(1, sum(features))
    return [count / total for count in features]
