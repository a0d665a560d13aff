"""Measurements on disk: JSON Lines, one finished kernel or search a line. `.xz` files can be read too."""

import fcntl
import functools
import lzma
import os
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from neurovec import records
from neurovec.embeddings.description import Description, MachineCode
from neurovec.errors import MALFORMED, NeurovecError
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure.record import Measurement, Outcome, Setup, Status
from neurovec.toolchain.factors import Factors
from neurovec.transform.schedule import Schedule

T = TypeVar("T")

_LINE_START = b'{"version":'


class _Outcome(msgspec.Struct, array_like=True):
    """Outcomes are most of a file, so they are stored as arrays."""

    status: Status
    reorders: int
    choose: tuple[int, ...]
    score: tuple[int, ...]
    code: tuple[int, dict[str, int], tuple[tuple[int, int], ...], int] | None
    compile_time: int | None = None

    def unpacked(self) -> Outcome:
        code = MachineCode(*self.code) if self.code else None
        return Outcome(self.status, self.choose, self.score, bool(self.reorders), code, self.compile_time)


class _Row(msgspec.Struct, omit_defaults=True):
    kernel: Kernel
    cpu: str
    clang: str
    flags: tuple[str, ...]
    isa: str
    llvm: Factors | None
    outcomes: dict[str, _Outcome]
    control: _Outcome | None
    skipped: str | None
    placements: int = 1
    description: Description | None = None
    polly: _Outcome | None = None
    untried: dict[str, int] = {}


def _packed(outcome: Outcome) -> Any:
    """The array of an `_Outcome`. It ends before a missing compile time, where msgspec would write a null."""
    code = outcome.code and astuple(outcome.code)
    fields = [outcome.status, int(outcome.reorders), outcome.choose, outcome.score, code]
    return fields + [outcome.compile_time] * (outcome.compile_time is not None)


def encode(row: Measurement) -> bytes:
    return records.encode(
        _Row(
            row.kernel,
            row.setup.cpu,
            row.setup.clang,
            row.setup.flags,
            isa=row.isa,
            llvm=row.llvm,
            outcomes={str(schedule): _packed(outcome) for schedule, outcome in row.outcomes.items()},
            control=_packed(row.control) if row.control else None,
            skipped=row.skipped,
            placements=row.placements,
            description=row.description and replace(row.description, ir=cast(str, msgspec.UNSET)),
            polly=_packed(row.polly) if row.polly else None,
            untried={str(schedule): int(reorders) for schedule, reorders in row.untried.items()},
        )
    )


def decode(line: bytes) -> Measurement:
    """Raises ValueError."""
    row = records.decode(line, _Row)
    return Measurement(
        row.kernel,
        Setup(row.cpu, row.clang, row.flags),
        row.isa,
        row.llvm,
        {_schedule(text): outcome.unpacked() for text, outcome in row.outcomes.items()},
        row.control.unpacked() if row.control else None,
        row.skipped,
        row.description,
        row.polly.unpacked() if row.polly else None,
        {_schedule(text): bool(reorders) for text, reorders in row.untried.items()},
        row.placements,
    )


@functools.cache
def _schedule(text: str) -> Schedule:
    try:
        return Schedule.parse(text)
    except NeurovecError as error:
        raise ValueError(error) from None


def load(path: Path) -> list[Measurement]:
    return read_rows(path, decode, "measurement")


def append(path: Path, measurement: Measurement) -> None:
    append_row(path, encode(measurement))


def read_rows(path: Path, decode_line: Callable[[bytes], T], noun: str) -> list[T]:
    try:
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise NeurovecError(f"can't read the {noun}s in {path}: {error}") from None
    rows = []
    for number, line in enumerate(data[: _complete_length(data)].splitlines(), start=1):
        if line.strip():
            with records.reading(path, noun, number):
                rows.append(decode_line(line))
    return rows


def append_row(path: Path, line: bytes) -> None:
    """Add a line from `records.encode`, in place of a last one that a kill cut short."""
    try:
        with path.open("a+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            size = stream.seek(0, os.SEEK_END)
            if size and os.pread(stream.fileno(), 1, size - 1) != b"\n":
                length = _complete_length(path.read_bytes())
                stream.truncate(length)
                line = b"\n" * (length == size) + line
            stream.write(line)
    except OSError as error:
        raise NeurovecError(f"can't write to {path}: {error.strerror}") from None


def _complete_length(data: bytes) -> int:
    """The length without a last line that a kill cut short."""
    start = data.rfind(b"\n") + 1
    try:
        msgspec.json.decode(data[start:])
    except (*MALFORMED, msgspec.DecodeError):
        if _LINE_START.startswith(data[start : start + len(_LINE_START)]):
            return start
    return len(data)
