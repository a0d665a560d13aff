"""Save and load the model that chooses hints. Loading one runs no code."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from neurovec import cards, records
from neurovec.agents.inference import Bandit, Weights
from neurovec.agents.model import Model
from neurovec.cpu import cpu_family, whole_family
from neurovec.embeddings.description import Description, MachineCode
from neurovec.embeddings.features import UNKNOWN, Vocabulary
from neurovec.embeddings.machine_code import Costs
from neurovec.errors import NeurovecError, shown
from neurovec.model_card import VERSION, Card
from neurovec.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

_CRITIC = "judge"
"""What the keys of a critic's weights start with."""


class _Names(msgspec.Struct):
    """What the weights are indexed by. People don't read these, so they are stored with the weights."""

    words: list[str]
    counts: tuple[str, ...]
    actions: list[tuple[int, int] | None]


def save_model(model: Model, folder: Path) -> None:
    bandit, vocabulary = model.bandit, model.vocabulary
    networks = {f"{_CRITIC}{number}": critic for number, critic in enumerate(bandit.critics)}
    parts = {"costs": vocabulary.costs.to_arrays()}
    if vocabulary.encoder:
        parts["encoder"] = vocabulary.encoder.to_arrays()
    actions = [action and (action[0], action[1]) for action in model.actions]
    names = _Names(list(vocabulary.words), tuple(vocabulary.counts), actions)
    card = Card(
        tuple(vocabulary.isas),
        {cpu: " ".join(isas) for cpu, isas in model.coverage.items()},
        model.max_lanes,
        float(bandit.min_confidence),
        float(bandit.max_risk),
        model.about,
        VERSION if vocabulary.encoder else 1,
        model.checks_sizes,
    )
    exact = cards.flattened(parts) | {
        "names": np.frombuffer(json.dumps(records.to_fields(names)).encode(), np.uint8)
    }
    cards.save(folder, cards.flattened({"policy": bandit.policy, **networks}), card, card.version, exact)


def load_model(folder: Path | None) -> Model:
    """Load the model in `folder`, or else the one that is shipped."""
    folder = folder or DEFAULT_MODEL
    with cards.opened(folder, Card, "a model", VERSION) as (arrays, card):
        names = records.convert(json.loads(arrays.pop("names").tobytes()), _Names)
        parts = cards.by_part(arrays)
        words = {word: number for number, word in enumerate(names.words, start=UNKNOWN + 1)}
        costs = Costs.from_arrays(parts.pop("costs"))
        encoder = _encoder(parts.pop("encoder"), folder) if "encoder" in parts else None
        coverage = {cpu: isas.split() for cpu, isas in card.instruction_sets_by_cpu.items()}
        if not coverage or not coverage.keys() <= set(costs.cpus):
            raise ValueError(f"{cards.CARD} names other CPUs than the weights know")
        bandit = Bandit(parts.pop("policy"), list(parts.values()), card.min_confidence, card.max_risk)
        vocabulary = Vocabulary(words, names.counts, card.instruction_sets, costs, encoder)
        model = Model(
            bandit,
            vocabulary,
            names.actions,
            coverage,
            card.max_lanes,
            card.about,
            card.checks_sizes,
            _aliases(card),
        )
        if encoder is None:  # One would need a loop's IR.
            _check_fit(model)
        return model


def _aliases(card: Card) -> dict[str, str]:
    machines = (
        *card.about.get("measured_on", ()),
        *card.about.get("adapted_from", {}).get("measured_on", ()),
    )
    return {design: whole_family(design) for design in (cpu_family(machine["cpu"]) for machine in machines)}


def _check_fit(model: Model) -> None:
    """Try the networks once, since the card's instruction sets are their inputs and no checksum covers it."""
    try:
        model.embed([Description([], {}, 4, 4, 1, None, "", 16, 1, 1, MachineCode(1, {"addl": 1}, (), 0))])
    except ValueError:
        raise ValueError(f"{cards.CARD} names other instruction sets than the weights know") from None


def _encoder(arrays: Weights, folder: Path) -> "IrEncoder":
    try:
        from neurovec.embeddings.ir_encoder import IrEncoder
    except ImportError as error:
        raise NeurovecError(
            f"the model in {shown(folder)} needs {error.name}, from the [train] extra"
        ) from None
    return IrEncoder.from_arrays(arrays)
