"""Store a model as a folder: its weights, and a card that describes them and holds their checksum."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from neurovec import records
from neurovec.errors import MALFORMED, NeurovecError, shown
from neurovec.files import read_text, write_together

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")
Arrays = dict[str, "NDArray[Any]"]
Weights = Mapping[str, "NDArray[Any]"]

CARD, WEIGHTS = "card.json", "weights.safetensors"


class _Checksum(msgspec.Struct):
    weights_sha256: str = ""
    sha256: str = ""
    """Its name in earlier cards of policies, throughput models and translators."""


def save(
    folder: Path, weights: Weights, card: object, version: int = 1, exact: Weights | None = None
) -> None:
    """Store `weights` in half precision, and the `exact` ones as they are."""
    from safetensors import numpy as arrays

    data = arrays.save({**_cast(weights, "float32", "float16"), **(exact or {})})
    fields = {"weights_sha256": hashlib.sha256(data).hexdigest(), **records.to_fields(card)}
    write_together(folder, {WEIGHTS: data, CARD: records.encode(fields, version, indent=2)})


def flattened(parts: Mapping[str, Weights]) -> Arrays:
    """Several networks' weights as one file's, each under its part's name."""
    return {f"{part}/{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def by_part(arrays: Weights) -> dict[str, Arrays]:
    parts: dict[str, Arrays] = {}
    for key, array in sorted(arrays.items()):
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = array
    return parts


def card(folder: Path, kind: type[T], what: str, version: int = 1) -> T:
    """The card alone, which takes no import of NumPy."""
    with _reading(folder, what):
        return records.decode(read_text(folder / CARD), kind, version)


@contextlib.contextmanager
def opened(folder: Path, kind: type[T], what: str, version: int = 1) -> Iterator[tuple[Arrays, T]]:
    """Give the weights and the card. An error in the block is reported as their not being `what`."""
    from safetensors import SafetensorError
    from safetensors import numpy as arrays

    own, checksum = card(folder, kind, what, version), card(folder, _Checksum, what, version)
    with _reading(folder, what, SafetensorError):
        data = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(data).hexdigest() != (checksum.weights_sha256 or checksum.sha256):
            raise ValueError(f"its weights don't match the checksum in {CARD}")
        yield _cast(arrays.load(data), "float16", "float32"), own


@contextlib.contextmanager
def _reading(folder: Path, what: str, damage: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"can't read {error.filename}: {error.strerror}"
        raise NeurovecError(f"{shown(folder)} is not {what}: {cause}") from None
    except records.NewerFormatError:
        raise NeurovecError(f"{shown(folder)} is from a newer neurovec; upgrade to use it") from None
    except (*MALFORMED, msgspec.DecodeError, damage) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise NeurovecError(f"{shown(folder)} is damaged, or is not {what}: {cause}") from None


def _cast(arrays: Weights, old: str, new: str) -> Arrays:
    return {name: array.astype(new) if array.dtype == old else array for name, array in arrays.items()}
