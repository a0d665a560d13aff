"""Gather the loops of a real project as kernels to measure, each with what is known of it at home."""

import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.cpu import cpu_name
from neurovec.edit.stored import strip
from neurovec.errors import SourceError
from neurovec.files import read_source
from neurovec.frontend.nest import Site
from neurovec.measure.kernels import Job
from neurovec.measure.lift import LiftError
from neurovec.measure.record import Setup
from neurovec.pipeline.examine import examine
from neurovec.pipeline.lifted import job_for, kernel_flags, split_flags
from neurovec.pipeline.trial import Project
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.units import Units
from neurovec.transform.gate import Gate


class Harvest:
    def __init__(self, clang: Clang, folder: Path, builds: Builds, nests: bool = True) -> None:
        self.errors: list[SourceError] = []
        self.skipped: Counter[str] = Counter()
        """Loops that could take a hint and can't be lifted, by reason."""
        self._root = (folder if folder.is_dir() else folder.parent).resolve()
        self._family = "_".join(self._root.name.replace(",", " ").split())  # Lists of families use both.
        self._seen: set[object] = set()
        self._nests = nests
        texts: dict[Path, bytes] = {}
        changed: set[Path] = set()
        paths = collect([folder], (), self.errors)
        for path in paths:
            try:
                file = strip(read_source(path), path)
            except SourceError as error:
                self.errors.append(error)
                continue
            texts[path.resolve()] = file.plain
            changed.update([path.resolve()] * bool(file.offsets))
        sources = (path for path in paths if path.suffix in SOURCE_LANGUAGES and path.resolve() in texts)
        self._project = Project(clang, texts, frozenset(changed))
        self.units = Units(builds).of_sources(sources)

    def jobs(self, unit: Unit, flag_sets: Sequence[tuple[str, ...]], spread: bool) -> list[Job]:
        """Under every set of flags, or with `spread` under one. They replace its own -O and -m flags."""
        if spread:
            flag_sets = [flag_sets[zlib.crc32(os.fsencode(unit.path.name)) % len(flag_sets)]]
        own = split_flags(unit.flags)[1]
        jobs: list[Job] = []
        for flags in flag_sets:
            setup = Setup(cpu_name(), self._project.clang.version, kernel_flags(flags, own))
            jobs += self._lift(unit.with_flags([*own, *flags]), setup, None if spread else flags)
        return jobs

    def _lift(self, unit: Unit, setup: Setup, turn: object) -> Iterator[Job]:
        """A header's loop is lifted once in each `turn`."""
        survey, loops = examine(self._project, unit, True, lambda x: (x.site.key, turn) not in self._seen)
        self.errors += filter(None, [survey.error])
        for loop, seen in zip(loops, survey.views, strict=True):
            gate = Gate([seen.risks], seen.copies, seen.target, may_reorder=True)
            if not gate.allowed() or loop.flow is None or (loop.site.key, turn) in self._seen:
                continue
            self._seen.add((loop.site.key, turn))
            try:
                yield job_for(loop, seen, setup, self._name(loop.site), self._family, self._nests)
            except LiftError as error:
                self.skipped[str(error)] += 1

    def _name(self, site: Site) -> str:
        return f"{os.path.relpath(site.path, self._root)}:{site.line}"
