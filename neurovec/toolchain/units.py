"""Choose the compiles to look at for a set of files."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from neurovec.errors import shown
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.database import Build, Builds, Unit
from neurovec.toolchain.flags import sets_optimization
from neurovec.toolchain.includes import (
    PROJECT_FOLDERS,
    SYSTEM_FOLDERS,
    names_in_file,
    reachable,
    search_folders,
)

_UNFOLLOWED = ("-iwith", "-vfsoverlay", "-ivfsoverlay", "-cxx-isystem", "-iframework", "-F", "-Xarch_")
"""With these, a header may be found anywhere."""


class Units:
    def __init__(self, builds: Builds) -> None:
        self._builds = builds
        self._seen: set[Unit] = set()
        self._names_in = functools.cache(names_in_file)
        self.level = "-O3"
        """For a unit whose flags name none."""
        self.assumed_o3 = self._assumed_o0 = False

    def notes(self, files: Iterable[Path]) -> list[str]:
        """Where the flags of these files came from."""
        builds = self._builds_of(files)
        notes = [note for build in builds for note in self._builds.notes(build)]
        for build in (build for build in builds if self._assumed_o0 and build.origin):
            notes.append(
                "the compile database names no optimization level, so stored hints are only checked;"
                f" configure a release build, or renew them with `-p {shown(build.directory)} -- -O3`"
            )
        return notes

    def _builds_of(self, files: Iterable[Path]) -> list[Build]:
        return list({id(build): build for build in map(self._builds.of, files)}.values())

    def _listed(self, files: Iterable[Path]) -> list[Unit]:
        return [x for build in self._builds_of(files) for own in (build.listed or {}).values() for x in own]

    def of_sources(self, sources: Iterable[Path]) -> list[Unit]:
        return self._new(unit for path in sources for unit in self._builds.of(path).units(path))

    def that_may_include(self, files: Sequence[Path]) -> list[Unit]:
        """Find other units that may include the files: in the compile database, or else beside them."""
        folders = sorted({path.parent for path in files if self._builds.of(path).listed is None})
        entries = (path for folder in folders for path in sorted(folder.iterdir()))
        beside = (path for path in entries if path.suffix in SOURCE_LANGUAGES and path.is_file())
        units = [
            *self._listed(files),
            *(unit for path in beside for unit in self._builds.of(path).units(path)),
        ]
        wanted = {path.resolve() for path in files}
        return self._new(unit for unit in units if unit not in self._seen and self.reach(unit, wanted))

    def included(self, sources: Sequence[Path]) -> set[Path]:
        """Give those of these sources, resolved, that a unit in the compile database may include."""
        wanted = {path.resolve() for path in sources}
        return {path for unit in self._listed(sources) for path in self.reach(unit, wanted)}

    def of_unity_files(self, members: Iterable[Unit]) -> list[Unit]:
        return self._new(unit.unity for unit in members if unit.unity)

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
        is_whole = all(name for file in files for name in names_in(file))
        return read if is_whole and not any(x[0].startswith(_UNFOLLOWED) for x in flags) else read | headers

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

    def why_unlisted(self, source: Path) -> str:
        compiler = self._builds.of(source).foreign.get(source.resolve())
        return (
            f"it is compiled by {compiler}, not clang" if compiler else "the compile database doesn't list it"
        )

    def _new(self, units: Iterable[Unit]) -> list[Unit]:
        fresh = [unit for unit in dict.fromkeys(units) if unit not in self._seen]
        self._seen.update(fresh)
        lacks_level = not all(sets_optimization(unit.flags) for unit in fresh)
        self.assumed_o3 |= lacks_level and self.level == "-O3"
        self._assumed_o0 |= lacks_level and self.level == "-O0"
        return [x if sets_optimization(x.flags) else x.with_flags([self.level, *x.flags]) for x in fresh]
