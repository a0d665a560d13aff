"""Find the source of measured loops again, for what their measurements don't hold."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import NeurovecError, SourceError, counted
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.loop_ir import LoopIr, read_loops
from neurovec.train.examples import Example, portable_flags
from neurovec.train.reporter import Reporter
from neurovec.workers import Track, usable_cores


class Location(NamedTuple):
    unit: Unit
    line: int | None
    """None for a generated kernel, which has one innermost loop."""


@dataclass(frozen=True)
class Origins:
    clang: Clang
    projects: Path | None
    """It has a folder for each project that real loops came from, named as their family is."""
    track: Track

    @contextlib.contextmanager
    def of(self, loops: Sequence[Example]) -> Iterator[list[Location | None]]:
        """Locate each loop. A real loop whose source is missing, or is a header, gets None."""
        if self.projects and not self.projects.is_dir():
            raise NeurovecError(f"--projects {self.projects}: no such folder")
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            builds = Builds(None, ())
            yield [
                self._origin(loop, Path(scratch, f"{at}.c").resolve(), builds)
                for at, loop in enumerate(loops)
            ]

    def with_ir(self, loops: Sequence[Example]) -> list[Example]:
        """Add each loop's IR to its description, leaving out the loops whose IR can't be found."""
        pool = ThreadPoolExecutor(len(usable_cores()))
        with self.of(loops) as origins, contextlib.ExitStack() as stack:
            stack.callback(pool.shutdown, cancel_futures=True)
            units = list(dict.fromkeys(location.unit for location in origins if location))
            results = self.track(pool.map(self._read, units), "Reading IR", len(units))
            found = dict(zip(units, results, strict=True))
        result = []
        for loop, origin in zip(loops, origins, strict=True):
            if origin and (own := [ir for ir in found[origin.unit] if origin.line in (None, ir.line)]):
                # A kernel's innermost loop starts last.
                text = max(own, key=lambda ir: (ir.line, ir.column)).text
                result.append(replace(loop, description=replace(loop.description, ir=text)))
        return result

    def _read(self, unit: Unit) -> list[LoopIr]:
        try:
            return read_loops(self.clang, unit, {})
        except SourceError:
            return []

    def _origin(self, loop: Example, scratch: Path, builds: Builds) -> Location | None:
        kernel, flags = loop.measurement.kernel, portable_flags(loop.measurement)
        if not loop.is_real:
            scratch.write_text(kernel.source)
            return Location(Unit(scratch, scratch.parent, "c", flags), None)
        name, _, line = kernel.name.rpartition(":")
        if not self.projects or not (path := (self.projects / kernel.family / name).absolute()).is_file():
            return None
        units = [unit for unit in builds.of(path).units(path) if path.suffix != ".h" and line.isdecimal()]
        own = [flag for flag in flags if flag != "-ffreestanding"]
        return Location(units[0].with_flags([*units[0].flags, *own]), int(line)) if units else None


def with_ir(clang: Clang, projects: Path | None, loops: Sequence[Example], report: Reporter) -> list[Example]:
    """Add each loop's IR, and tell the user how many loops are left out for lack of it."""
    found = Origins(clang, projects, report.track).with_ir(loops)
    if lost := len(loops) - len(found):
        advice = "" if projects or not any(loop.is_real for loop in loops) else "; real loops need --projects"
        report.say(f"Left out {counted(lost, 'loop')} whose IR can't be found{advice}.")
    return found
