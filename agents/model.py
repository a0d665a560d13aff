"""A model on disk: safetensors weights and a JSON card. Loading one runs no code."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from safetensors import numpy as safetensors_numpy

from neurovec.agents.inference import Bandit, Estimate, embed
from neurovec.embeddings.description import Description, MachineCode
from neurovec.embeddings.features import UNKNOWN, Action, Vocabulary
from neurovec.embeddings.machine_code import Costs

CARD, WEIGHTS = "card.json", "weights.safetensors"
_VERSION = 1
_BATCH = 128
_LATER_GAIN = 0.1
"""Each proposal costs a compile. The first must promise a gain, and a later one this much."""

Hint = tuple[int, int]


class ModelError(Exception):
    """The folder doesn't hold a model that this version can use."""


@dataclass(frozen=True)
class Model:
    bandit: Bandit
    vocabulary: Vocabulary
    actions: Sequence[Action]
    about: dict[str, Any]
    """Where and how it was trained."""

    def propose(self, loops: Sequence[Description], allowed: Sequence[Sequence[Action]]) -> list[list[Hint]]:
        """The hints worth compiling, best first. A poor width is poor at any count, so each comes once."""
        proposals = []
        for start in range(0, len(loops), _BATCH):
            sets = map(set, allowed[start : start + _BATCH])
            mask = np.array([[action is None or action in each for action in self.actions] for each in sets])
            encoded = self.vocabulary.encode(loops[start : start + _BATCH], self.actions)
            for ranking in self.bandit.rank(encoded, mask):
                by_width: dict[int, Hint] = {}
                for number, gain in ranking:
                    if (hint := self.actions[number]) and gain > (_LATER_GAIN if by_width else 0):
                        by_width.setdefault(hint[0], hint)
                proposals.append(list(by_width.values()))
        return proposals

    def embed(self, loops: Sequence[Description]) -> NDArray[np.float32]:
        """The vector that the policy has learnt for each loop."""
        return embed(self.bandit.policy, self.vocabulary.encode(loops, [None]))

    def judge(self, trials: Sequence[tuple[Description, Hint, MachineCode]]) -> list[Estimate]:
        estimates: list[Estimate] = []
        for start in range(0, len(trials), _BATCH):
            loops, hints, codes = zip(*trials[start : start + _BATCH], strict=True)
            encoded = self.vocabulary.encode_each(loops, [[hint] for hint in hints])
            results = self.vocabulary.with_results(loops, encoded, [[code] for code in codes])
            speedups, trusted = self.bandit.judge(results)
            estimates += map(Estimate, speedups[:, 0].tolist(), trusted[:, 0].tolist())
        return estimates

    def save(self, folder: Path) -> None:
        networks = {"policy": self.bandit.policy} | {f"judge{n}": w for n, w in enumerate(self.bandit.judges)}
        arrays: dict[str, Any] = {
            f"{net}/{name}": a.astype(np.float16) for net, own in networks.items() for name, a in own.items()
        }
        # The names that the weights are indexed by are no reading matter, so they travel with the weights.
        names = {
            "words": list(self.vocabulary.words),
            "counts": self.vocabulary.counts,
            "actions": self.actions,
            "instructions": list(self.vocabulary.costs.words),
        }
        arrays |= {
            "costs/ports": self.vocabulary.costs.ports,
            "costs/overheads": self.vocabulary.costs.overheads,
        }
        arrays["names"] = np.frombuffer(json.dumps(names).encode(), np.uint8)
        weights = safetensors_numpy.save(arrays)
        card = {
            "version": _VERSION,
            "instruction_sets": self.vocabulary.isas,
            "min_confidence": self.bandit.min_confidence,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "about": self.about,
        }
        folder.mkdir(parents=True, exist_ok=True)
        files = {WEIGHTS: weights, CARD: json.dumps(card, indent=2).encode() + b"\n"}
        for name, data in files.items():
            (folder / f"{name}.new").write_bytes(data)
        for name in files:
            (folder / f"{name}.new").replace(folder / name)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        try:
            card = json.loads((folder / CARD).read_bytes())
            if card["version"] > _VERSION:
                raise ModelError(f"the model in {folder} was saved by a newer neurovec; upgrade to use it")
            weights = (folder / WEIGHTS).read_bytes()
            if hashlib.sha256(weights).hexdigest() != card["weights_sha256"]:
                raise ValueError(f"{WEIGHTS} doesn't match the checksum in {CARD}")
            arrays = safetensors_numpy.load(weights)
            names = json.loads(arrays.pop("names").tobytes())
            networks: dict[str, dict[str, Any]] = {}
            for key, array in sorted(arrays.items()):
                network, _, name = key.partition("/")
                networks.setdefault(network, {})[name] = array.astype(np.float32)
            words = {word: number for number, word in enumerate(names["words"], start=UNKNOWN + 1)}
            instructions = {word: number for number, word in enumerate(names["instructions"], start=1)}
            costs = Costs(instructions, **networks.pop("costs"))
            return cls(
                Bandit(networks.pop("policy"), list(networks.values()), float(card["min_confidence"])),
                Vocabulary(words, tuple(names["counts"]), tuple(card["instruction_sets"]), costs),
                [action and (action[0], action[1]) for action in names["actions"]],
                card["about"],
            )
        except OSError as error:
            raise ModelError(
                f"{folder} is not a model: can't read {error.filename}: {error.strerror}"
            ) from None
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise ModelError(f"the model in {folder} is damaged: {error}") from None
