"""Remember probes, so that a run which was interrupted, or is repeated, compiles only what is new."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec import cache
from neurovec.cpu import cpu_name
from neurovec.toolchain import driver
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit


class Output(NamedTuple):
    remarks: bytes
    assembly: bytes
    diagnostics: str
    cpu_seconds: float
    was_cut_off: bool = False
    """It then has nothing but the limit that it reached."""
    inlined: frozenset[str] | None = None


def key(clang: Clang, unit: Unit, texts: Mapping[str, bytes], arguments: Sequence[str]) -> str | None:
    """Give the probe's key in the cache, or None unless it is known which files the unit reads."""
    if not unit.reads:
        return None
    real = driver.for_key([clang.path], list(unit.flags), unit.language, [unit.name], str(unit.directory))
    flags = [*unit.flags, *real.flags]
    # A flag may name a further input, such as a profile.
    named = [path for flag in flags if _is_file(path := unit.directory / flag.rpartition("=")[2])]
    try:
        contents = [texts[x] if x in texts else (unit.directory / x).read_bytes() for x in unit.reads]
        stamps = [(x.st_size, x.st_mtime_ns) for x in map(Path.stat, (Path(clang.path), *named))]
    except OSError:
        return None
    cpu = any(flag.endswith("=native") for flag in flags) and cpu_name()
    digests = list(map(cache.digest, contents))
    return cache.key(clang, real.stamp, unit, unit.reads, digests, stamps, cpu, arguments)


def recall(name: str | None) -> Output | None:
    if not (name and (stored := cache.load(name))) or len(stored) != len(Output._fields):
        return None
    return Output(zlib.decompress(stored[0]), zlib.decompress(stored[1]), *stored[2:])


def remember(name: str, output: Output) -> None:
    cache.save(name, (zlib.compress(output.remarks, 1), zlib.compress(output.assembly, 1), *output[2:]))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A macro's value may be too long for a name.
        return False
