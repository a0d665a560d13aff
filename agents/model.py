"""A model on disk: safetensors weights and a JSON card. Loading one runs no code."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from safetensors import numpy as safetensors_numpy

from neurovec.agents.inference import Bandit, Decision
from neurovec.embeddings.description import Description
from neurovec.embeddings.features import UNKNOWN, Action, Vocabulary

CARD, WEIGHTS = "card.json", "weights.safetensors"
_VERSION = 1
_BATCH = 128


class ModelError(Exception):
    """The folder doesn't hold a model that this version can use."""


@dataclass(frozen=True)
class Model:
    bandit: Bandit
    vocabulary: Vocabulary
    actions: Sequence[Action]
    about: dict[str, Any]
    """Where and how it was trained."""

    def decide(self, loops: Sequence[Description], allowed: Sequence[Sequence[Action]]) -> list[Decision]:
        decisions: list[Decision] = []
        for start in range(0, len(loops), _BATCH):
            sets = map(set, allowed[start : start + _BATCH])
            mask = np.array([[action is None or action in each for action in self.actions] for each in sets])
            decisions += self.bandit.decide(
                self.vocabulary.encode(loops[start : start + _BATCH], self.actions), mask
            )
        return decisions

    def save(self, folder: Path) -> None:
        networks = {"policy": self.bandit.policy} | {f"judge{n}": w for n, w in enumerate(self.bandit.judges)}
        arrays = {
            f"{net}/{name}": a.astype(np.float16) for net, own in networks.items() for name, a in own.items()
        }
        # The names that the weights are indexed by are no reading matter, so they travel with the weights.
        names = {
            "words": list(self.vocabulary.words),
            "counts": self.vocabulary.counts,
            "actions": self.actions,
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
            return cls(
                Bandit(networks.pop("policy"), list(networks.values()), float(card["min_confidence"])),
                Vocabulary(words, tuple(names["counts"]), tuple(card["instruction_sets"])),
                [action and (action[0], action[1]) for action in names["actions"]],
                card["about"],
            )
        except OSError as error:
            raise ModelError(
                f"{folder} is not a model: can't read {error.filename}: {error.strerror}"
            ) from None
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise ModelError(f"the model in {folder} is damaged: {error}") from None
