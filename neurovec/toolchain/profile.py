"""Read how often each loop ran from the profile of a program built with -fprofile-instr-generate.

clang matches the profile's counters to the source and leaves them on the branches of its first IR.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec import processes
from neurovec.errors import NeurovecError, shown
from neurovec.toolchain.assembly import unescaped
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import Place, compile_unit

_COLD_SHARE = 1e-4
_SCALED, _SCALED_SHARE = 1 << 31, 0.05
"""clang scales counts down to 32 bits. Of a loop that reaches the top bit, we know only that it is hot."""
_USE_FLAGS = ("-fprofile-instr-use", "-fprofile-use")
_DEFAULT_NAME = "default.profdata"
_INDEXED_MAGIC = b"\xfflprofi\x81"
_FROM_IR = 1 << 56
_FIRST_IR = (
    "-S",
    "-emit-llvm",
    "-gline-tables-only",
    "-fno-discard-value-names",
    "-Xclang",
    "-disable-llvm-passes",
)

_NODE = re.compile(r"^!(\d+) = (.*)$", re.MULTILINE)
_FUNCTION = re.compile(r"^define [^\n]* !prof [^\n]*\n(.*?)^}", re.MULTILINE | re.DOTALL)
_LATCH = re.compile(r"^  br (?:i1 [^,]+, )?label %([\w.]+).*!llvm\.loop !(\d+)", re.MULTILINE)
_TEST = re.compile(r"^  br i1 [^,]+, label %(?:for|while|do)\.body\d*,(?:.*!prof !(\d+))?", re.MULTILINE)
_WEIGHTS = re.compile(r"i32 (-?\d+), i32 (-?\d+)")
_TOTAL = re.compile(r'!"TotalCount", i64 (\d+)')


@dataclass(frozen=True, order=True)
class Heat:
    share: float
    """Its iterations, against all that the profile counts."""
    trips: float
    """Iterations in each run of the loop, on average. 0 if that is unknown."""

    @property
    def is_cold(self) -> bool:
        return self.share < _COLD_SHARE


def used_profile(unit: Unit) -> Path | None:
    """Find the profile that the unit's flags name."""
    for name, _, value in (flag.partition("=") for flag in reversed(unit.flags)):
        if name in _USE_FLAGS:
            path = unit.directory / value
            return path / _DEFAULT_NAME if path.is_dir() else path
    return None


def counts_source(profile: Path) -> bool:
    """Tell whether a profile is merged and counts source loops. -fprofile-generate counts optimized IR."""
    with profile.open("rb") as stream:
        magic, version = stream.read(8), int.from_bytes(stream.read(8), "little")
    return magic == _INDEXED_MAGIC and not version & _FROM_IR


def merge(clang: Clang, raw: Sequence[Path], output: Path) -> None:
    listing = output.with_suffix(".inputs")
    listing.write_bytes(b"".join(b"1," + os.fsencode(path) + b"\n" for path in raw))
    done = processes.run(
        [clang.tool("llvm-profdata"), "merge", "--failure-mode=all", "-f", listing, "-o", output]
    )
    if done.returncode:
        raise NeurovecError(f"can't read the profile {shown(raw[0])}: {done.stderr.strip()[:300]}")


def prepared(clang: Clang, profile: Path, scratch: Path) -> Path:
    """Convert the user's profile, raw or merged, to one that `read_heat` takes."""
    if not profile.is_file():
        raise NeurovecError(f"--profile {profile}: no such file")
    merge(clang, [profile.absolute()], merged := scratch / _DEFAULT_NAME)
    if not counts_source(merged):
        raise NeurovecError(f"{profile} doesn't count source loops; make it with -fprofile-instr-generate")
    return merged


def read_heat(clang: Clang, unit: Unit, texts: Mapping[str, bytes], profile: Path) -> dict[Place, Heat]:
    """Read each loop's counts. It is left out if the profile lacks this version of its function."""
    unit = unit.with_flags([flag for flag in unit.flags if flag.partition("=")[0] not in _USE_FLAGS])
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "first.ll")
        mode = ["-w", f"-fprofile-instr-use={profile}", *_FIRST_IR, "-o", str(output)]
        compile_unit(clang, unit, texts, mode, Path(scratch))
        text = output.read_text("latin-1")
    nodes, total = dict(_NODE.findall(text)), _TOTAL.search(text)
    counts: dict[Place, tuple[int, int]] = {}
    for loop, iterations, runs in _loops(text, nodes):
        if place := _place(loop, nodes, unit.directory):
            earlier = counts.get(place, (0, 0))  # A template has a copy for each instantiation.
            counts[place] = earlier[0] + iterations, earlier[1] + runs
    whole = max(1, int(total[1]) if total else 0)
    return {
        place: Heat(max(count / whole, _SCALED_SHARE * (count >= _SCALED)), count / runs if runs else 0)
        for place, (count, runs) in counts.items()
    }


def _loops(text: str, nodes: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    """Give each loop's metadata, its iterations and its runs."""
    for body in _FUNCTION.findall(text):
        seen = set()
        for latch in _LATCH.finditer(body):
            header, loop = latch.groups()
            is_do = header.startswith("do.body")
            start = latch.start() if is_do else max(0, body.rfind(f"\n{header}:", 0, latch.start()))
            if loop in seen or not (test := _TEST.search(body, start, latch.end())):
                continue
            seen.add(loop)
            weights = _WEIGHTS.search(nodes.get(test[1], ""))
            # clang adds one to each count, and gives a branch that never ran no weights.
            again, leave = (int(x) % (1 << 32) - 1 for x in weights.groups()) if weights else (0, 0)
            yield nodes[loop], again + leave * is_do, leave


def _place(loop: str, nodes: Mapping[str, str], directory: Path) -> Place | None:
    for node in (nodes.get(number, "") for number in re.findall(r"!(\d+)", loop)):
        if start := re.search(r"DILocation\(line: (\d+), column: (\d+), scope: !(\d+)", node):
            file = re.search(r"file: !(\d+)", nodes[start[3]])
            names = re.search(r'filename: "([^"]*)", directory: "([^"]*)"', nodes[file[1]] if file else "")
            if names:
                name, folder = (unescaped(re.sub(r"\\([0-9A-F]{2})", r"\\x\1", x)) for x in names.groups())
                return (directory / folder / name).resolve(), int(start[1]), int(start[2])
    return None
