"""A folder with weights in half precision, and a card that describes them and holds their checksum."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from safetensors import numpy as safetensors_numpy

from neurovec.agents.storage import write_together
from neurovec.errors import MALFORMED, NeurovecError, shown

CARD = "card.json"
_WEIGHTS = "weights.safetensors"
_VERSION = 1


def save(folder: Path, weights: Mapping[str, NDArray[Any]], fields: Mapping[str, Any]) -> None:
    data = safetensors_numpy.save(_with_precision(weights, np.float16))
    card = {"version": _VERSION, "sha256": hashlib.sha256(data).hexdigest(), **fields}
    write_together(folder, {_WEIGHTS: data, CARD: json.dumps(card, indent=1).encode() + b"\n"})


@contextlib.contextmanager
def opened(folder: Path, what: str) -> Iterator[tuple[dict[str, NDArray[Any]], Any]]:
    """The weights and the card. An error in making sense of them is reported as their not being `what`."""
    try:
        card, data = json.loads((folder / CARD).read_bytes()), (folder / _WEIGHTS).read_bytes()
        if card["version"] > _VERSION:
            raise NeurovecError(f"{shown(folder)} is from a newer neurovec; upgrade to use it")
        if card["sha256"] != hashlib.sha256(data).hexdigest():
            raise ValueError("its weights don't match its card")
        yield _with_precision(safetensors_numpy.load(data), np.float32), card
    except OSError as error:
        raise NeurovecError(f"can't read {what} in {shown(folder)}: {error.strerror}") from None
    except (*MALFORMED, safetensors.SafetensorError) as error:
        cause = f"its card lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise NeurovecError(f"{shown(folder)} is not {what}: {cause}") from None


def _with_precision(arrays: Mapping[str, NDArray[Any]], real: type) -> dict[str, NDArray[Any]]:
    return {name: each.astype(real) if each.dtype.kind == "f" else each for name, each in arrays.items()}
