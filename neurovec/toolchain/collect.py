"""Find the files that a command covers."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from neurovec.errors import SourceError
from neurovec.patterns import Excludes, Rules, exclusion_rules, matches
from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES


def collect(paths: Sequence[Path], excludes: Excludes, errors: list[SourceError]) -> list[Path]:
    """List the C and C++ files, each once. One that is named outright is taken even if git ignores it."""
    excluded = exclusion_rules(excludes)
    found: dict[Path, Path] = {}
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100  (links stay as they are named)
        if path.is_dir():
            # A pattern may be relative to the folder that is searched, too.
            own = excluded + [(path, spec) for base, spec in excluded if base == Path.cwd()]
            files = list(_walk(path, _inherited_rules(path), own, errors))
        elif not path.exists():
            errors.append(SourceError(path, 1, "no such file or folder"))
            continue
        elif not _is_code(path):
            errors.append(SourceError(path, 1, "its name doesn't end as a C or C++ source or header's does"))
            continue
        else:
            files = [] if matches(path, excluded) else [path]
        for file in files:
            found.setdefault(Path(os.path.realpath(file)), file)
    return list(found.values())


def _walk(folder: Path, ignored: Rules, excluded: Rules, errors: list[SourceError]) -> Iterator[Path]:
    ignored = ignored + _rules(folder, ".gitignore")
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        errors.append(SourceError(folder, 1, f"can't read the folder: {error.strerror}"))
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "CMakeFiles":
            continue
        is_folder = entry.is_dir()
        if not (is_folder or _is_code(entry)) or any(
            matches(entry, rules, is_folder) for rules in (ignored, excluded)
        ):
            continue
        if is_folder and not entry.is_symlink():
            yield from _walk(entry, ignored, excluded, errors)
        elif entry.is_file():
            yield entry
        elif not entry.exists():
            errors.append(SourceError(entry, 1, "it is a link that leads to no file"))


def _inherited_rules(folder: Path) -> Rules:
    """Give the rules of the repository above this folder, unless they ignore the folder itself."""
    top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    # Outside a repository, the folder that the command runs in stands for its top.
    top = top or (Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)
    rules = _rules(top, ".git/info/exclude")
    for parent in reversed(folder.parents):
        if parent.is_relative_to(top):
            rules += _rules(parent, ".gitignore")
    return [] if folder != top and matches(folder, rules, is_folder=True) else rules


def _rules(folder: Path, name: str) -> Rules:
    try:
        lines = (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines()
    except OSError:
        return []
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]


def _is_pattern(line: str) -> bool:
    """Tell whether a line is a valid pattern. git passes over the others."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_code(path: Path) -> bool:
    return path.suffix in SOURCE_LANGUAGES or path.suffix in HEADER_SUFFIXES
