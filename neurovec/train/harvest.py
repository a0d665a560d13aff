"""Gather the loops of a real project as kernels to measure."""

import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec.errors import SourceError
from neurovec.measure.kernels import Job
from neurovec.pipeline.lifted import TARGET_FLAGS, TUNING_FLAGS
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Needs, Project
from neurovec.pipeline.run import optimize
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.units import Units

_REPLACED = (*TUNING_FLAGS, *TARGET_FLAGS, "-fprofile-")
"""A kernel is timed for the target that was asked for, at every trip count."""


class Harvest:
    def __init__(self, clang: Clang, folder: Path, builds: Builds, nests: bool = True) -> None:
        self.errors: list[SourceError] = []
        self.skipped: Counter[str] = Counter()
        """How many loops have a legal schedule and can't be lifted, by reason."""
        self._project = Project(clang, stored=False, fp_reorder=True, with_outer_traces=nests)
        self._root = (folder if folder.is_dir() else folder.parent).resolve()
        self._family = "_".join(_storable(self._root.name).replace(",", " ").split())  # Lists use both.
        self._seen: set[object] = set()
        paths = collect([folder], (), self.errors)
        self._files = {path.resolve() for path in paths}
        self.units = Units(builds).of_sources(path for path in paths if path.suffix in SOURCE_LANGUAGES)

    def jobs(self, unit: Unit, flag_sets: Sequence[tuple[str, ...]], spread: bool) -> list[Job]:
        """Lift a unit's loops under every set of flags, or with `spread` under one."""
        if spread:
            flag_sets = [flag_sets[zlib.crc32(os.fsencode(unit.path.name)) % len(flag_sets)]]
        kept = (option for option in options(list(unit.flags)) if not option[0].startswith(_REPLACED))
        own = [flag for option in kept for flag in option]
        jobs: list[Job] = []
        for flags in flag_sets:
            jobs += self._lift(unit.with_flags([*own, *flags]), None if spread else flags)
        return jobs

    def _lift(self, unit: Unit, turn: object) -> Iterator[Job]:
        """A header's loop is lifted once in each `turn`."""
        results = optimize(self._project, [unit], LeaveAlone(Needs(code=True, kernels=True)))
        self.errors += [analysis.error for analysis in results.units if analysis.error]
        for candidate in (candidate for outcome in results.outcomes for candidate in outcome.candidates):
            site, job = candidate.subject.site, candidate.instance.job
            if site.path not in self._files or (site.key, turn) in self._seen or not candidate.legal:
                continue
            self._seen.add((site.key, turn))
            if job:
                name = f"{_storable(os.path.relpath(site.path, self._root))}:{site.line}"
                yield job._replace(kernel=replace(job.kernel, name=name, family=self._family))
            else:
                self.skipped[str(candidate.instance.not_lifted)] += 1


def _storable(name: str) -> str:
    """A file's name needn't be UTF-8, which a stored record must be."""
    return name.encode(errors="replace").decode()
