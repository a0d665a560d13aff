"""The training settings, as a model's card holds them."""

from dataclasses import asdict
from typing import Any

import msgspec

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.errors import NeurovecError

_CRITICS_KEY = "judges"
"""The card's name for `critics`."""


def for_card(config: TrainingConfig) -> dict[str, Any]:
    return {_CRITICS_KEY if name == "critics" else name: value for name, value in asdict(config).items()}


def config_of(model: Model) -> TrainingConfig:
    """The settings that a model was trained with."""
    fields = {
        "critics" if key == _CRITICS_KEY else key: value for key, value in model.about["config"].items()
    }
    try:
        return msgspec.convert(fields, TrainingConfig)
    except msgspec.ValidationError as error:
        raise NeurovecError(f"the model's card has a bad training setting: {error}") from None
