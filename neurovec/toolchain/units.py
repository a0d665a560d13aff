"""Choose the compiles to look at for a set of files."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.flags import sets_optimization
from neurovec.toolchain.includes import (
    PROJECT_FOLDERS,
    SYSTEM_FOLDERS,
    included_names,
    reachable,
    search_folders,
)


class Units:
    def __init__(self, builds: Builds) -> None:
        self._builds = builds
        self._seen: set[Unit] = set()
        self._names_in = functools.cache(_included_names)
        self.assumed_o3 = False

    def of_sources(self, sources: Iterable[Path]) -> list[Unit]:
        return self._new(unit for path in sources for unit in self._builds.of(path).units(path))

    def that_may_include(self, files: Sequence[Path]) -> list[Unit]:
        """Find other units that may include the files: in the compile database, or else beside them."""
        builds = {id(build): build for build in map(self._builds.of, files)}.values()
        listed = [unit for build in builds for units in (build.listed or {}).values() for unit in units]
        folders = sorted({path.parent for path in files if self._builds.of(path).listed is None})
        entries = (path for folder in folders for path in sorted(folder.iterdir()))
        beside = (path for path in entries if path.suffix in SOURCE_LANGUAGES and path.is_file())
        units = [*listed, *(unit for path in beside for unit in self._builds.of(path).units(path))]
        wanted = {path.resolve() for path in files}
        return self._new(unit for unit in units if unit not in self._seen and self.reach(unit, wanted))

    def reach(self, unit: Unit, wanted: set[Path]) -> set[Path]:
        """Give those of these resolved files that the unit might include, whether or not it compiles."""
        headers = {path for path in wanted if path.suffix not in SOURCE_LANGUAGES}
        flags = options([flag for flag in unit.flags if flag != "-Xclang"])
        folders = [
            str(unit.directory / folder) for folder in search_folders(flags, PROJECT_FOLDERS + SYSTEM_FOLDERS)
        ]
        forced = search_folders(flags, ("-include", "-imacros"))
        starts = [Path(place, name) for name in forced for place in (str(unit.directory), *folders)]
        # Nearly every run asks about a source, and following all headers would take too long for that.
        names_in = self._names_in if headers else self._sources_in
        files = list(reachable([str(unit.path), *map(str, starts)], folders, names_in))
        read = wanted & {Path(os.path.realpath(file)) for file in files} - {unit.path.resolve()}
        return read if all(name for file in files for name in names_in(file)) else read | headers

    def _sources_in(self, path: str) -> list[str]:
        return [name for name in self._names_in(path) if Path(name).suffix in SOURCE_LANGUAGES]

    def of_lone_headers(self, headers: Iterable[Path], language: str) -> list[Unit]:
        """Make a unit of each header that nothing includes, unless a database says that it is unused."""
        units = (
            unit
            for path in headers
            if self._builds.of(path).listed is None
            for unit in self._builds.of(path).units(path)
        )
        return self._new(
            Unit(u.path, u.directory, "c++" if language == "c++" else u.language, u.flags) for u in units
        )

    def is_unlisted(self, source: Path) -> bool:
        return not self._builds.of(source).units(source)

    def _new(self, units: Iterable[Unit]) -> list[Unit]:
        fresh = [unit for unit in dict.fromkeys(units) if unit not in self._seen]
        self._seen.update(fresh)
        self.assumed_o3 |= not all(sets_optimization(unit.flags) for unit in fresh)
        return [
            unit if sets_optimization(unit.flags) else unit.with_flags(["-O3", *unit.flags]) for unit in fresh
        ]


def _included_names(path: str) -> list[str]:
    try:
        return included_names(Path(path).read_bytes())
    except OSError:
        return []
