"""Read and write typed records as JSON. Each carries the version of its format."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from neurovec.errors import MALFORMED, NeurovecError, shown
from neurovec.files import read_text, write_whole

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


class NewerFormatError(ValueError):
    """A later neurovec wrote the record."""


def decode(text: str | bytes, kind: type[T], version: int = 1) -> T:
    """Read a dataclass or Struct of at most this `version`. The ValueError for a bad one names the field."""
    if msgspec.json.decode(text, type=_Versioned).version > version:
        raise NewerFormatError("it is from a newer neurovec; upgrade to use it")
    return msgspec.json.decode(text, type=kind)


def encode(record: object, version: int = 1, indent: int = -1) -> bytes:
    """Give the record as JSON that starts with its version and ends in a newline, by default on one line."""
    fields = {"version": version, **msgspec.to_builtins(record)}
    return msgspec.json.format(msgspec.json.encode(fields), indent=indent) + b"\n"


def load(path: Path, kind: type[T], noun: str, version: int = 1) -> T:
    with reading(path, noun):
        return decode(read_text(path), kind, version)


def save(path: Path, record: object, version: int = 1, indent: int = 2) -> None:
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
