"""A model on disk: safetensors weights and a JSON card. Loading one runs no code."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import safetensors
from numpy.typing import NDArray
from safetensors import numpy as safetensors_numpy

from neurovec.agents.inference import CHOICE, GAIN, Bandit, Weights, embed, forward
from neurovec.agents.storage import write_together
from neurovec.embeddings.description import ANY_CPU, Description, MachineCode
from neurovec.embeddings.features import UNKNOWN, Action, Vocabulary
from neurovec.embeddings.machine_code import SCENARIOS, Costs, Run

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

CARD, WEIGHTS = "card.json", "weights.safetensors"
_VERSION = 2
"""Only a model with an encoder of IR needs the second."""
_BATCH = 128
_LATER_GAIN = 0.05
"""Each proposal costs a compile. The first must promise a gain, and a later one this much."""
_CAUTION = 0.1
"""The further confidence that a hint needs on a CPU that the model wasn't measured on."""

Hint = tuple[int, int]
H = TypeVar("H", bound=Hint)


class ModelError(Exception):
    """The folder doesn't hold a model that this version can use."""


def first_of_each_width(ranked: Iterable[H]) -> list[H]:
    """A poor width is poor at any count, so each is worth one try."""
    by_width: dict[int, H] = {}
    for hint in ranked:
        by_width.setdefault(hint[0], hint)
    return list(by_width.values())


class Estimate(NamedTuple):
    speedup: float
    is_confident: bool
    """Of a gain that is worth a hint."""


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

    def knows(self, cpu: str, isa: str) -> bool:
        return isa in self.coverage.get(cpu, ())

    def propose(self, loops: Sequence[Description], allowed: Sequence[Sequence[Action]]) -> list[list[Hint]]:
        """The hints worth compiling, best first."""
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
        """The policy's outputs for each loop, by action."""
        for start in range(0, len(loops), _BATCH):
            placed, groups = self._place(loops[start : start + _BATCH])
            outputs = forward(self.bandit.policy, self.vocabulary.encode(placed, self.actions))
            yield from (outputs[group].mean(0) for group in groups)

    def log_gains(self, loops: Sequence[Description]) -> Iterator[dict[Action, float]]:
        """The policy's estimates, which need no compile and are rougher than the judges'."""
        return (dict(zip(self.actions, x[:, GAIN].tolist(), strict=True)) for x in self.opinions(loops))

    def embed(self, loops: Sequence[Description]) -> NDArray[np.float32]:
        """The vector that the policy has learnt for each loop."""
        placed, groups = self._place(loops)
        vectors = embed(self.bandit.policy, self.vocabulary.encode(placed, [None]))
        return np.stack([vectors[group].mean(0) for group in groups])

    def judge(self, trials: Sequence[tuple[Description, Hint, MachineCode]]) -> list[Estimate]:
        """A hint for no CPU that the model knows must convince the judges on all that it does."""
        estimates = []
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            placed, groups = self._place([loop for loop, _, _ in batch])
            each = [trial for trial, group in zip(batch, groups, strict=True) for _ in group]
            encoded = self.vocabulary.encode_each(placed, [[hint] for _, hint, _ in each])
            results = self.vocabulary.with_results(placed, encoded, [[code] for _, _, code in each])
            gains, confidences, risks = self.bandit.judge(results)
            for (loop, _, code), group in zip(batch, groups, strict=True):
                caution = _CAUTION * (loop.cpu != ANY_CPU and not self.knows(loop.cpu, loop.isa))
                is_trusted = self.bandit.trusts(confidences[group] - caution, risks[group]).all()
                gain = float(gains[group].mean())
                if loop.usual_trips:
                    gain += fmean(self._gain_from_trips(placed[number], code) for number in group)
                    is_trusted &= gain > _LATER_GAIN / 2
                estimates.append(Estimate(math.exp(gain), bool(is_trusted)))
        return estimates

    def _gain_from_trips(self, loop: Description, code: MachineCode) -> float:
        """How much more a hint gains at the loop's usual trip count than at the judges' mix of them."""
        runs = [
            Run(each, trips, loop.cpu) for trips in (None, loop.usual_trips) for each in (loop.code, code)
        ]
        before, after, usual_before, usual_after = self.vocabulary.costs.features(runs)[:, :SCENARIOS]
        return float(np.log(np.exp(after - before).mean() / np.exp(usual_after - usual_before).mean()))

    def with_cpu(self, cpu: str) -> "Model":
        """With room to learn about a further CPU, which starts as the mean of the others."""
        count = len(self.vocabulary.costs.cpus)

        def widened(weights: Weights) -> Weights:
            first = weights["state1.weight"]
            return {**weights, "state1.weight": np.hstack([first, first[:, -count:].mean(1, keepdims=True)])}

        bandit = replace(
            self.bandit, policy=widened(self.bandit.policy), judges=list(map(widened, self.bandit.judges))
        )
        return replace(
            self,
            bandit=bandit,
            vocabulary=replace(self.vocabulary, costs=self.vocabulary.costs.with_cpu(cpu)),
        )

    def _place(self, loops: Sequence[Description]) -> tuple[list[Description], list[range]]:
        """Each loop on its own CPU if that is known, or else on every one; and where its copies are."""
        placed: list[Description] = []
        groups = []
        for loop in loops:
            known = [cpu for cpu in self.coverage if self.knows(cpu, loop.isa)] or list(self.coverage)
            cpus = [loop.cpu] if loop.cpu in known else known
            groups.append(range(len(placed), len(placed) + len(cpus)))
            placed += [replace(loop, cpu=cpu) for cpu in cpus]
        return placed, groups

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
        }
        arrays |= {f"costs/{name}": array for name, array in self.vocabulary.costs.to_arrays().items()}
        encoder = self.vocabulary.encoder.to_arrays() if self.vocabulary.encoder else {}
        arrays |= {f"encoder/{name}": array for name, array in encoder.items()}
        arrays["names"] = np.frombuffer(json.dumps(names).encode(), np.uint8)
        weights = safetensors_numpy.save(arrays)
        card = {
            "version": _VERSION if encoder else 1,
            "instruction_sets": self.vocabulary.isas,
            "instruction_sets_by_cpu": {cpu: " ".join(isas) for cpu, isas in self.coverage.items()},
            "max_lanes": self.max_lanes,
            "min_confidence": self.bandit.min_confidence,
            "max_risk": self.bandit.max_risk,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "about": self.about,
        }
        write_together(folder, {WEIGHTS: weights, CARD: json.dumps(card, indent=2).encode() + b"\n"})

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
                networks.setdefault(network, {})[name] = (
                    array.astype(np.float32) if array.dtype == np.float16 else array
                )
            words = {word: number for number, word in enumerate(names["words"], start=UNKNOWN + 1)}
            costs = Costs.from_arrays(networks.pop("costs"))
            encoder = _encoder(networks.pop("encoder"), folder) if "encoder" in networks else None
            coverage = {cpu: isas.split() for cpu, isas in card["instruction_sets_by_cpu"].items()}
            if not coverage or not coverage.keys() <= set(costs.cpus):
                raise ValueError(f"{CARD} names other CPUs than the weights know")
            limits = float(card["min_confidence"]), float(card["max_risk"])
            model = cls(
                Bandit(networks.pop("policy"), list(networks.values()), *limits),
                Vocabulary(words, tuple(names["counts"]), tuple(card["instruction_sets"]), costs, encoder),
                [action and (action[0], action[1]) for action in names["actions"]],
                coverage,
                int(card["max_lanes"]),
                card["about"],
            )
            if encoder is None:  # One would need a loop's IR.
                model._check_fit()
            return model
        except OSError as error:
            raise ModelError(
                f"{folder} is not a model: can't read {error.filename}: {error.strerror}"
            ) from None
        except (
            ValueError,
            LookupError,
            OverflowError,
            TypeError,
            AttributeError,
            RuntimeError,
            safetensors.SafetensorError,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"the model in {folder} is damaged: {cause}") from None

    def _check_fit(self) -> None:
        """Each instruction set on the card is an input of the networks, and no checksum covers the card."""
        loop = Description([], {}, 4, 4, 1, None, "", 16, 1, 1, MachineCode(1, {"addl": 1}, (), 0))
        try:
            self.embed([loop])
        except ValueError:
            raise ValueError(f"{CARD} names other instruction sets than the weights know") from None


def _encoder(arrays: Weights, folder: Path) -> "IrEncoder":
    try:
        from neurovec.embeddings.ir_encoder import IrEncoder
    except ImportError as error:
        raise ModelError(f"the model in {folder} needs {error.name}, from the [train] extra") from None
    return IrEncoder.from_arrays(arrays)
