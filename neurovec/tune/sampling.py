"""Tell the times of many loops apart in one run, by sampling where the program is."""

import json
import os
import shutil
from array import array
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from neurovec import processes
from neurovec.errors import NeurovecError
from neurovec.toolchain.clang import Clang
from neurovec.tune.artifacts import Snapshot
from neurovec.tune.workload import Runner

_Address = tuple[Path, int]
"""The copy of an artifact, and an offset in it."""


class Location(NamedTuple):
    """Where in the source a sample fell."""

    symbol: str
    """The function, after inlining."""
    lines: tuple[tuple[Path, int], ...]
    """The line of the instruction, and that of each call that was inlined on the way to it."""


Samples = Counter[Location]
ELSEWHERE = Location("", ())


class Sampler:
    def __init__(self, clang: Clang, runner: Runner, scratch: Path) -> None:
        """Raises NeurovecError if it can't work here."""
        self._symbolizer, self._runner = clang.tool("llvm-symbolizer"), runner
        self._library, self._folder = scratch / "sampler.so", scratch / "samples"
        self._locations: dict[_Address, Location] = {}
        source = Path(__file__).with_name("sampler.c")
        done = clang.run(
            ["-O2", "-shared", "-fPIC", str(source), "-pthread", "-ldl", "-lrt", "-o", str(self._library)]
        )
        if done.returncode:
            raise NeurovecError("the sampler doesn't compile")

    def run(self, snapshot: Snapshot) -> Samples:
        """Sample one run of the build that is in place. Raises RejectedError."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        programs = "".join(f"{path}\n" for path in snapshot if path.suffix != ".o")
        self._runner.run(
            {
                "LD_PRELOAD": f"{self._library} {os.environ.get('LD_PRELOAD', '')}".strip(),
                "NEUROVEC_SAMPLES": str(self._folder),
                "NEUROVEC_SAMPLED": f"\n{programs}",
            }
        )
        counts = Counter[_Address | None]()
        for listing in self._folder.glob("*.map"):
            counts.update(_read(listing, snapshot))
        self._symbolize(sorted(address for address in counts if address and address not in self._locations))
        samples = Samples()
        for address, count in counts.items():
            samples[self._locations[address] if address else ELSEWHERE] += count
        return samples

    def _symbolize(self, addresses: list[_Address]) -> None:
        if not addresses:
            return
        questions = "".join(f'"{module}" {offset:#x}\n' for module, offset in addresses)
        command = [self._symbolizer, "--output-style=JSON", "--no-demangle"]
        # With that variable it would ask a server for missing debug information.
        environment = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
        done = processes.run(command, stdin=os.fsencode(questions), env=environment)
        answers, previous = iter(done.stdout.splitlines()), ELSEWHERE
        for address in addresses:
            frames = json.loads(next(answers, "{}")).get("Symbol") or [{"FunctionName": "", "Line": 0}]
            lines = tuple((_resolved(frame["FileName"]), frame["Line"]) for frame in frames if frame["Line"])
            location = Location(frames[-1]["FunctionName"], lines)
            # An instruction that was merged from several lines has none. It goes with the one before.
            is_unplaced = not frames[0]["Line"] and location.symbol == previous.symbol
            self._locations[address] = previous = previous if is_unplaced else location


def _read(listing: Path, snapshot: Snapshot) -> Iterable[_Address | None]:
    rows = (os.fsdecode(line).split(" ", 3) for line in set(listing.read_bytes().splitlines()))
    segments = [(int(base), range(int(start), int(end)), Path(name)) for base, start, end, name in rows]
    with listing.with_suffix("").open("rb") as stream:
        addresses = array("Q", stream.read(8 * array("Q", stream.read(8))[0]))

    @cache
    def place(address: int) -> _Address | None:
        found = ((snapshot[path], address - base) for base, span, path in segments if address in span)
        return next(found, None)

    return map(place, addresses)


@cache
def _resolved(name: str) -> Path:
    return Path(os.path.realpath(name))
