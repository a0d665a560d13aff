"""Find a file's compiler flags, in a compile database or a list of flags."""

import codecs
import functools
import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.errors import NeurovecError, shown
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.flags import code_flags, sets_optimization, split_language

DATABASE = "compile_commands.json"
FLAGS_FILE = "compile_flags.txt"
_OPTIMIZING = {"-O2", "-O3", "-Ofast"}
_DEBUGGING = re.compile(r"-g(gdb|dwarf-?)?[1-5]?")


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

    @property
    def name(self) -> str:
        return self.spelling or str(self.path)

    @classmethod
    def from_arguments(
        cls, path: Path, directory: Path, arguments: Sequence[str], cxx_driver: bool = False
    ) -> "Unit":
        language, flags = split_language(code_flags(arguments, directory))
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

    @property
    def is_optimized(self) -> bool:
        """A debug build says little of the loops that a release runs."""
        units = (unit for own in (self.listed or {}).values() for unit in own)
        return self.listed is None or any(_OPTIMIZING.intersection(unit.flags) for unit in units)

    def units(self, path: Path) -> list[Unit]:
        if self.listed is not None:
            return self.listed.get(path.resolve(), [])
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
        self._plain = Build(None, Path.cwd(), self._flags)
        self._fixed = self._plain if flags else None
        if named is not None:
            found = named if named.is_file() else _build_file([named])
            if found is None:
                raise NeurovecError(f"-p {named}: found neither {DATABASE} nor {FLAGS_FILE} there")
            self._fixed = self._load(found.absolute())

    def of(self, path: Path) -> Build:
        return self._fixed or self._nearest(path.parent)

    def _search(self, folder: Path) -> Build:
        folders = dict.fromkeys([folder, folder / "build", *sorted(folder.glob("*build*/"))])
        if found := list(filter(None, (_build_file([x]) for x in folders))):
            return next((x for x in map(self._load, found) if x.is_optimized), self._load(found[0]))
        at_top = folder.parent == folder or (folder / ".git").exists()
        return self._plain if at_top else self._nearest(folder.parent)

    def _read(self, path: Path) -> Build:
        try:
            text = os.fsdecode(path.read_bytes().removeprefix(codecs.BOM_UTF8))  # As paths are spelled.
        except OSError as error:
            raise NeurovecError(f"can't read {shown(path)}: {error}") from None
        if "\0" in text:
            raise NeurovecError(
                f"{shown(path)} holds a NUL byte, so it is UTF-16 or damaged; save it as UTF-8"
            )
        if path.suffix == ".txt":
            lines = (line.strip() for line in text.splitlines())
            return Build(path, path.parent, (*filter(None, lines), *self._flags))
        return Build(path, path.parent, self._flags, _read_database(path, text, self._flags))


def _build_file(folders: Sequence[Path]) -> Path | None:
    candidates = (folder / name for folder in folders for name in (DATABASE, FLAGS_FILE))
    return next((path for path in candidates if path.is_file()), None)


@dataclass(frozen=True)
class _Entry:
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str = ""


def _read_database(path: Path, text: str, extra: Sequence[str]) -> dict[Path, list[Unit]]:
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
    for number, entry in enumerate(entries, start=1):
        try:
            unit = _read_entry(records.convert(entry, _Entry), path.parent, extra)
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
    return listed


def _read_entry(entry: _Entry, base: Path, extra: Sequence[str]) -> Unit | None:
    directory = base / entry.directory
    source = directory / entry.file
    if not (arguments := entry.arguments or shlex.split(entry.command)):
        raise ValueError("it has no command")
    if b"\0" in os.fsencode("".join([str(source), *arguments])):
        raise ValueError("no command holds a NUL")
    if source.suffix not in SOURCE_LANGUAGES or "-cc1" in arguments:
        return None
    cxx_driver = any(
        "++" in Path(word).name for word in arguments[:2] if word[:1] != "-" and ".c" not in word
    )
    words = [word for word in arguments[1:] if not _is_unbuilt_module_map(word, directory)]
    # CMake's Debug has `-g` alone. Taken for an optimized build, it would replace the release's hints.
    is_debug = any(map(_DEBUGGING.fullmatch, words)) and not sets_optimization([*words, *extra])
    unit = Unit.from_arguments(source, directory, [*["-O0"] * is_debug, *words, *extra], cxx_driver)
    return unit if unit.language in ("c", "c++") else None


def _is_unbuilt_module_map(word: str, directory: Path) -> bool:
    """Tell whether the word names a module map that CMake's build has yet to write.

    CMake names one for each C++20 source. It is empty without an import.
    """
    return word.startswith("@") and word.endswith(".modmap") and not (directory / word[1:]).exists()
