"""Gather the loops of a real project, to measure them."""

import enum
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.loop_gen import families, nests
from neurovec.measure.kernels import Job
from neurovec.pipeline.lifted import TARGET_FLAGS, TUNING_FLAGS
from neurovec.pipeline.policy import Candidate, LeaveAlone
from neurovec.pipeline.project import Needs, Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.units import Units

_REPLACED = (*TUNING_FLAGS, *TARGET_FLAGS, "-fprofile-")
"""A kernel is timed for the target that was asked for, at every trip count."""
GENERATED = {*families.FAMILIES, *nests.FAMILIES}


class Wanted(enum.Enum):
    KERNELS = enum.auto()
    """The loops that could take a hint, lifted alone."""
    NESTED_KERNELS = enum.auto()
    HINTS = enum.auto()
    """Those loops in their own text."""
    REWRITES = enum.auto()
    """With the hints that compete with them."""
    TILES = enum.auto()
    """Of the choices among rewrites, only the rare one of cache tiles."""


class Found(NamedTuple):
    name: str
    family: str
    """Its project, or the family that `generate --nests` drew it from."""
    flags: tuple[str, ...]
    candidate: Candidate


class Harvest:
    def __init__(self, clang: Clang, folder: Path, builds: Builds, wanted: Wanted = Wanted.KERNELS) -> None:
        self.wanted = wanted
        self.errors: list[SourceError] = []
        self.skipped: Counter[str] = Counter()
        """How many loops have a legal schedule and can't be lifted, by reason."""
        is_lifted = wanted in (Wanted.KERNELS, Wanted.NESTED_KERNELS)
        self._needs = Needs(code=True, kernels=is_lifted, originals=not is_lifted)
        self._project = (
            Project(
                clang,
                stored=False,
                hints=wanted is Wanted.REWRITES,
                rewrites=True,
                probing=Probing.CHANGEABLE,
            )
            if wanted in (Wanted.REWRITES, Wanted.TILES)
            else Project(
                clang, stored=False, fp_reorder=is_lifted, with_outer_traces=wanted is Wanted.NESTED_KERNELS
            )
        )
        self._root = (folder if folder.is_dir() else folder.parent).resolve()
        self._family = "_".join(_storable(self._root.name).replace(",", " ").split())  # Lists use both.
        self._seen: set[object] = set()
        paths = collect([folder], (), self.errors)
        self._files = {path.resolve() for path in paths}
        self.units = Units(builds).of_sources(path for path in paths if path.suffix in SOURCE_LANGUAGES)

    def jobs(self, unit: Unit, flag_sets: Sequence[tuple[str, ...]], spread: bool) -> list[Job]:
        """Lift a unit's loops into kernels."""
        jobs = []
        for name, family, _, candidate in self.candidates(unit, flag_sets, spread):
            if job := candidate.instance.job:
                jobs.append(job._replace(kernel=replace(job.kernel, name=name, family=family)))
            else:
                self.skipped[str(candidate.instance.not_lifted)] += 1
        return jobs

    def candidates(self, unit: Unit, flag_sets: Sequence[tuple[str, ...]], spread: bool) -> Iterator[Found]:
        """Under every set of flags, or with `spread` under one. A header's loop comes once for each."""
        if spread:
            flag_sets = [flag_sets[zlib.crc32(os.fsencode(unit.path.name)) % len(flag_sets)]]
        kept = (option for option in options(list(unit.flags)) if not option[0].startswith(_REPLACED))
        own = [flag for option in kept for flag in option]
        for flags in flag_sets:
            results = optimize(self._project, [unit.with_flags([*own, *flags])], LeaveAlone(self._needs))
            self.errors += [analysis.error for analysis in results.units if analysis.error]
            for candidate in (candidate for outcome in results.outcomes for candidate in outcome.candidates):
                site = candidate.subject.site
                key = site.key, None if spread else flags
                is_wanted = site.path in self._files and site.is_whole == self._project.rewrites
                if is_wanted and key not in self._seen and candidate.legal:
                    self._seen.add(key)
                    name, folder = _storable(os.path.relpath(site.path, self._root)), site.path.parent.name
                    is_generated = folder in GENERATED and site.path.name.startswith(f"{folder}_")
                    yield Found(
                        f"{name}:{site.line}", folder if is_generated else self._family, flags, candidate
                    )


def _storable(name: str) -> str:
    """A file's name needn't be UTF-8, which a stored record must be."""
    return name.encode(errors="replace").decode()
