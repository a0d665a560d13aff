"""Find a file's compiler flags, in a compile database or a list of flags."""

import codecs
import functools
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.errors import NeurovecError, shown
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, expand_responses, options
from neurovec.toolchain.flags import code_flags, optimization, split_directory, split_language

DATABASE = "compile_commands.json"
FLAGS_FILE = "compile_flags.txt"
_OPTIMIZING = {"-O2", "-O3", "-O4", "-Ofast"}
_DEBUGGING = re.compile(r"-g(gdb|dwarf-?)?[1-5]?|--debug")
_UNITY = re.compile(r"unity|unified|jumbo", re.IGNORECASE)


@dataclass(frozen=True)
class Unit:
    """One way in which a source file is compiled."""

    path: Path
    directory: Path
    language: str
    flags: tuple[str, ...]
    spelling: str = ""
    """The name on the command line, where it matters: `./a.c` gives other header names than `a.c`."""
    reads: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Every file that it reads. Where that is given, its probes are remembered."""
    unity: "Unit | None" = field(default=None, compare=False, repr=False)
    """The unity file whose flags it has, if the build compiles it only as a part of that."""

    @property
    def name(self) -> str:
        return self.spelling or str(self.path)

    @classmethod
    def from_arguments(
        cls, path: Path, directory: Path, arguments: Sequence[str], cxx_driver: bool = False
    ) -> "Unit":
        language, flags = split_language(code_flags(arguments, directory))
        directory, flags = split_directory(flags, directory)
        by_name = SOURCE_LANGUAGES.get(path.suffix, "c" if path.suffix == ".h" else "c++")
        return cls(path, directory, language or ("c++" if cxx_driver else by_name), flags)

    def with_flags(self, flags: Sequence[str]) -> "Unit":
        return replace(self, flags=tuple(flags), reads=())


@dataclass(frozen=True)
class Build:
    """A compile database, or one set of flags for every file."""

    origin: Path | None
    directory: Path
    flags: tuple[str, ...]
    listed: dict[Path, list[Unit]] | None = None
    foreign: dict[Path, str] = field(default_factory=dict)
    """The sources whose entries can't be used, with their compiler's name."""

    @functools.cached_property
    def unified(self) -> dict[Path, list[Unit]]:
        """The sources in unity files, each as a unit of its own. Its hints apply in such a build too."""
        from neurovec.toolchain.includes import PROJECT_FOLDERS, included_sources, search_folders

        found: dict[Path, list[Unit]] = {}
        for unity in (unit for unit in self._all() if _UNITY.search(unit.path.name)):
            folders = search_folders(options(list(unity.flags)), PROJECT_FOLDERS)
            for name in included_sources(str(unity.path), [str(unity.directory / x) for x in folders]):
                path = _tidy(Path(name))
                found.setdefault(path.resolve(), []).append(replace(unity, path=path, unity=unity))
        return found

    def _all(self) -> Iterator[Unit]:
        return (unit for own in (self.listed or {}).values() for unit in own)

    def sources_in(self, folder: Path) -> int:
        prefix = f"{folder.resolve()}/".replace("//", "/")
        return sum(str(path).startswith(prefix) for path in {*(self.listed or ()), *self.unified})

    @functools.cached_property
    def merit(self) -> tuple[bool, bool]:
        """Whether it is optimized, and for this machine. A debug build says little of a release's loops."""
        if self.listed is None:
            return True, True
        optimized = [unit for unit in self._all() if optimization(unit.flags) in _OPTIMIZING]
        targets = ([x for x in unit.flags if x.startswith(("--target", "-target"))] for unit in optimized)
        return bool(optimized), not all(targets)

    def units(self, path: Path) -> list[Unit]:
        if self.listed is not None:
            return [*self.listed.get(real := path.resolve(), []), *self.unified.get(real, [])]
        unit = Unit.from_arguments(path, self.directory, self.flags)
        if path.suffix == ".h" and any(flag.startswith("-std=") and "++" in flag for flag in unit.flags):
            return [replace(unit, language="c++")]
        # One flag list serves both languages, so a dialect applies only to its own.
        is_cxx = unit.language == "c++"
        return [
            unit.with_flags([f for f in unit.flags if not f.startswith("-std=") or ("++" in f) == is_cxx])
        ]


class Builds:
    """Finds the build of each file. Flags after `--` replace the search, and add to a build named by -p."""

    def __init__(self, named: Path | None, flags: Sequence[str]) -> None:
        self._flags = tuple(flags)
        self._load = functools.cache(self._read)
        self._nearest = functools.cache(self._search)
        self._files_near = functools.cache(_files_near)
        self._counts: dict[tuple[Path | None, Path], int] = {}
        self._plain = Build(None, Path.cwd(), self._flags)
        self._fixed = self._plain if flags else None
        self._notes: dict[Path | None, list[str]] = {}
        if named is not None:
            self._fixed = self._named(named)

    def of(self, path: Path) -> Build:
        return self._fixed or self._nearest(path.parent)

    def notes(self, build: Build) -> list[str]:
        """How it was found, unless the user named it."""
        return self._notes.get(build.origin, [])

    def _named(self, named: Path) -> Build:
        from neurovec.toolchain.build_folders import below

        if found := named if named.is_file() else _build_file(named):
            return _usable(self._load(found.absolute()))
        files = [file.absolute() for folder in below(named) if (file := _build_file(folder))]
        if build := self._best(files, [], Path("/"), Path.cwd()):
            return build
        is_cmakes = (named / "CMakeCache.txt").is_file()
        advice = f"; run `cmake {named} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`" * is_cmakes
        raise NeurovecError(f"-p {named}: found neither {DATABASE} nor {FLAGS_FILE} there{advice}")

    def _search(self, asked: Path) -> Build:
        for folder in (asked, *asked.parents):
            usual, further = self._files_near(folder)
            # One that stands among the sources was put there to be used, and reading the others takes time.
            if usual and usual[0].parent == folder and self._load(usual[0]).merit[0]:
                usual, further = usual[:1], []
            if build := self._best(usual, further, folder, asked):
                return build
            if (folder / ".git").exists():
                break
        return self._plain

    def _best(self, usual: list[Path], further: list[Path], top: Path, asked: Path) -> Build | None:
        """Of the `further` files, only those count that list a source under `top`."""
        files: dict[Path, Path] = {}
        for path in (*usual, *further):
            files.setdefault(path.resolve(), path)
        builds: list[Build] = []
        errors: list[NeurovecError] = []
        for path in files.values():
            try:
                build = self._load(path)
            except NeurovecError as error:
                if path in usual and not any(x.merit[0] for x in builds):  # It may well be the release's.
                    raise
                errors.append(error)
            else:
                builds += [build] * (path in usual or bool(build.foreign) or self._count(build, top) > 0)
        if not builds:
            if errors and (top / "CMakeLists.txt").exists():
                raise errors[0]
            return None
        builds = [build for build in builds if build.listed or not build.foreign] or [_usable(builds[0])]
        most = max(self._count(build, top) for build in builds)

        def rank(build: Build) -> tuple[bool, ...]:
            # A bundled library or a test may have a small build of its own.
            is_whole = build.listed is None or 2 * self._count(build, top) >= most
            return build.listed is None or self._count(build, asked) > 0, is_whole, *build.merit

        best = max(builds, key=rank) if builds[1:] else builds[0]
        assert best.origin
        others = f", of {len(builds)} that were found; -p names another" if builds[1:] else ""
        self._notes[best.origin] = [
            f"flags come from {shown(best.origin)}{others}",
            *(f"passed over: {error}" for error in errors),
        ]
        return best

    def _count(self, build: Build, folder: Path) -> int:
        if (key := (build.origin, folder)) not in self._counts:
            self._counts[key] = build.sources_in(folder)
        return self._counts[key]

    def _read(self, path: Path) -> Build:
        try:
            text = os.fsdecode(path.read_bytes().removeprefix(codecs.BOM_UTF8))  # As paths are spelled.
        except OSError as error:
            raise NeurovecError(f"can't read {shown(path)}: {error}") from None
        if "\0" in text:
            raise NeurovecError(
                f"{shown(path)} holds a NUL byte, so it is UTF-16 or damaged; save it as UTF-8"
            )
        if path.suffix.lower() == ".txt":
            lines = (line.strip() for line in text.splitlines())
            return Build(path, path.parent, (*filter(None, lines), *self._flags))
        return Build(path, path.parent, self._flags, *_read_database(path, text, self._flags))


def _files_near(folder: Path) -> tuple[list[Path], list[Path]]:
    from neurovec.toolchain.build_folders import further_folders, usual_folders

    further = (x / DATABASE for x in further_folders(folder))
    return list(filter(None, map(_build_file, usual_folders(folder)))), list(filter(os.path.isfile, further))


def _build_file(folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for name in (DATABASE, FLAGS_FILE))), None)


def _usable(build: Build) -> Build:
    if build.origin and build.foreign and not build.listed:
        raise NeurovecError(
            f"{shown(build.origin)} is for {min(build.foreign.values())}, and neurovec works only for clang"
            " with gcc's flags; configure a build with clang, or give its flags after --"
        )
    return build


def _tidy(path: Path) -> Path:
    """Without `build/..`, unless a link gives that another meaning."""
    short = Path(os.path.normpath(path))
    return short if short == path or os.path.realpath(short.parent) == os.path.realpath(path.parent) else path


@dataclass(frozen=True)
class _Entry:
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str = ""


def _read_database(
    path: Path, text: str, extra: Sequence[str]
) -> tuple[dict[Path, list[Unit]], dict[Path, str]]:
    from neurovec import records  # The wrapper needs `Unit`, and reads no database.

    try:
        entries = json.loads(text)
    except json.JSONDecodeError as error:
        raise NeurovecError(f"{shown(path)}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise NeurovecError(f"{shown(path)}: not valid JSON: {error}") from None
    if not isinstance(entries, list):
        raise NeurovecError(f"{shown(path)}: a compile database is a JSON list of entries")
    listed: dict[Path, list[Unit]] = {}
    foreign: dict[Path, str] = {}
    for number, entry in enumerate(entries, start=1):
        try:
            unit = _read_entry(records.convert(entry, _Entry), path.parent, extra, foreign)
        except ValueError as error:
            raise NeurovecError(
                f"{shown(path)}: entry {number} needs a 'directory' and a 'file' as text, and either a list"
                f" of 'arguments' or a 'command' with balanced quotes: {error}"
            ) from None
        except NeurovecError as error:
            raise NeurovecError(f"{shown(path)}: entry {number}: {error}") from None
        leads_nowhere = unit and unit.path.is_symlink() and not unit.path.exists()
        if unit and not leads_nowhere and unit not in listed.setdefault(unit.path.resolve(), []):
            listed[unit.path.resolve()].append(unit)
    for units in listed.values():
        # Of several configurations, a debug one has hints off, and may never have been built.
        if any(optimization(unit.flags) in _OPTIMIZING for unit in units):
            units[:] = [unit for unit in units if optimization(unit.flags) not in (None, "-O0")]
    return listed, foreign


def _read_entry(entry: _Entry, base: Path, extra: Sequence[str], foreign: dict[Path, str]) -> Unit | None:
    from neurovec.toolchain.compiler_names import dialect_of

    directory = base / entry.directory
    source = directory / entry.file
    if not (arguments := entry.arguments or shlex.split(entry.command)):
        raise ValueError("it has no command")
    if b"\0" in os.fsencode("".join([str(source), *arguments])):
        raise ValueError("no command holds a NUL")
    if source.suffix not in SOURCE_LANGUAGES or "-cc1" in arguments:
        return None
    if not arguments[1:]:
        raise ValueError(f"its command is the one word {arguments[0]!r}")
    if (dialect := dialect_of(arguments)).foreign:
        foreign[Path(os.path.realpath(source))] = dialect.foreign
        return None
    try:
        words = [word for word in arguments[1:] if not _is_unbuilt_module_map(word, directory)]
        words = expand_responses(words, str(directory))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    words = [word for group in options(words) if group != ["--"] for word in group]  # More flags follow.
    unit = Unit.from_arguments(_tidy(source), directory, [*dialect.flags, *words, *extra], dialect.is_cxx)
    if unit.directory != directory and not source.exists():
        unit = replace(unit, path=_tidy(unit.directory / entry.file))
    # CMake's Debug has `-g` alone. Taken for an optimized build, it would replace the release's hints.
    if any(map(_DEBUGGING.fullmatch, words)) and not optimization(unit.flags):
        unit = unit.with_flags(["-O0", *unit.flags])
    return unit if unit.language in ("c", "c++") else None


def _is_unbuilt_module_map(word: str, directory: Path) -> bool:
    """Tell whether the word names a module map that CMake's build has yet to write.

    CMake names one for each C++20 source. It is empty without an import.
    """
    return word.startswith("@") and word.endswith(".modmap") and not (directory / word[1:]).exists()
