"""Measurements on disk: JSON Lines, one finished kernel or search a line. `.xz` files can be read too."""

import fcntl
import json
import lzma
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from neurovec.errors import MALFORMED, NeurovecError
from neurovec.measure.record import Measurement

T = TypeVar("T")

_VERSION = 1
_LINE_START = b'{"version":'


def load(path: Path) -> list[Measurement]:
    return read_rows(path, Measurement.from_json, "measurement")


def append(path: Path, measurement: Measurement) -> None:
    append_row(path, measurement.to_json())


def read_rows(path: Path, parse: Callable[[dict[str, Any]], T], noun: str) -> list[T]:
    try:
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise NeurovecError(f"can't read the {noun}s in {path}: {error}") from None
    rows = []
    for number, line in enumerate(data[: _complete_length(data)].splitlines(), start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            if row["version"] > _VERSION:
                raise NeurovecError("written by a newer neurovec; upgrade to read it")
            rows.append(parse(row))
        except NeurovecError as error:
            raise NeurovecError(f"{path}:{number}: {error}") from None
        except MALFORMED as error:
            raise NeurovecError(f"{path}:{number}: not a {noun}: {error!r}") from None
    return rows


def append_row(path: Path, fields: dict[str, Any]) -> None:
    line = json.dumps({"version": _VERSION, **fields}, separators=(",", ":")) + "\n"
    try:
        with path.open("a+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            size = stream.seek(0, os.SEEK_END)
            if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":
                length = _complete_length(path.read_bytes())
                stream.truncate(length)
                line = "\n" * (length == size) + line
            stream.write(line.encode())
    except OSError as error:
        raise NeurovecError(f"can't write to {path}: {error.strerror}") from None


def _complete_length(data: bytes) -> int:
    """The length without a last line that a kill cut short."""
    start = data.rfind(b"\n") + 1
    try:
        json.loads(data[start:])
    except MALFORMED:
        if _LINE_START.startswith(data[start : start + len(_LINE_START)]):
            return start
    return len(data)
