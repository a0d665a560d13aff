"""Read and write typed records as JSON. Each carries the version of its format.

msgspec converts and checks them. The text is left to `json`, since msgspec's own codec refuses NaN and the
file names that aren't UTF-8.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from neurovec.errors import MALFORMED, NeurovecError, shown
from neurovec.files import read_text, write_whole

T = TypeVar("T")

_WRONG_TYPE = re.compile(r"Expected .* - at `\$\.(.+)`")


class _Versioned(msgspec.Struct):
    version: int


class NewerFormatError(ValueError):
    """A later neurovec wrote the record."""


def decode(text: str | bytes, kind: type[T], version: int = 1) -> T:
    """Read a dataclass or Struct of at most this `version`. The ValueError for a bad one names the field."""
    fields = json.loads(text)
    if convert(fields, _Versioned).version > version:
        raise NewerFormatError("it is from a newer neurovec; upgrade to use it")
    return convert(fields, kind)


def convert(fields: object, kind: type[T]) -> T:
    """Check parsed JSON against a type. A class that msgspec doesn't know is called with the value."""
    try:
        return msgspec.convert(fields, kind, str_keys=True, dec_hook=lambda own, value: own(value))
    except msgspec.ValidationError as error:
        field = _WRONG_TYPE.fullmatch(str(error))
        cause = f"'{field[1]}' is missing or of the wrong type: {error}" if field else str(error)
        raise ValueError(cause) from None


def encode(record: object, version: int = 1, indent: int | None = None) -> bytes:
    """Give the record as JSON that starts with its version and ends in a newline, by default on one line."""
    fields = {"version": version, **to_fields(record)}
    separators = None if indent else (",", ":")
    return json.dumps(fields, indent=indent or None, separators=separators).encode() + b"\n"


def to_fields(record: object) -> dict[str, Any]:
    return dict(msgspec.to_builtins(record, enc_hook=_plain))


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, str) else value.item()  # The others are NumPy's scalars.


def load(path: Path, kind: type[T], noun: str, version: int = 1) -> T:
    with reading(path, noun):
        return decode(read_text(path), kind, version)


def save(path: Path, record: object, version: int = 1, indent: int | None = 2) -> None:
    write_whole(path, encode(record, version, indent))


@contextlib.contextmanager
def reading(path: Path, noun: str, line: int | None = None) -> Iterator[None]:
    """Turn an error in reading the file, or in making sense of it, into a message that names it."""
    try:
        yield
    except OSError as error:
        raise NeurovecError(f"can't read the {noun} {shown(path)}: {error.strerror}") from None
    except NewerFormatError:
        place = f"{shown(path)}:{line}" if line else shown(path)
        raise NeurovecError(f"the {noun} {place} is from a newer neurovec; upgrade to use it") from None
    except (*MALFORMED, msgspec.DecodeError) as error:
        place = f"{shown(path)}:{line}:" if line else f"{shown(path)} is"
        raise NeurovecError(f"{place} not a {noun}: {error}") from None
