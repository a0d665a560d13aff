"""Which compiles to look at, for a set of files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.flags import sets_optimization


class Units:
    def __init__(self, builds: Builds) -> None:
        self._builds = builds
        self._seen: set[Unit] = set()
        self.assumed_o3 = False

    def of_sources(self, sources: Iterable[Path]) -> list[Unit]:
        return self._new(unit for path in sources for unit in self._builds.of(path).units(path))

    def that_may_include(self, headers: Sequence[Path]) -> list[Unit]:
        """The rest of the compile database; without one, the sources beside the headers."""
        builds = {id(build): build for build in map(self._builds.of, headers)}.values()
        listed = [unit for build in builds for units in (build.listed or {}).values() for unit in units]
        folders = sorted({path.parent for path in headers if self._builds.of(path).listed is None})
        beside = (
            path for folder in folders for path in sorted(folder.iterdir()) if path.suffix in SOURCE_LANGUAGES
        )
        return self._new(listed) + self.of_sources(beside)

    def of_lone_headers(self, headers: Iterable[Path], language: str) -> list[Unit]:
        """A header that nothing includes is read on its own, unless a database says that it is unused."""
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
