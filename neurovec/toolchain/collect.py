"""Find the files that a command covers."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from neurovec import processes
from neurovec.errors import SourceError
from neurovec.patterns import Excludes, Rules, exclusion_rules, matches
from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES

_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""They hold only in the folder where git started the hook."""
_UNREADABLE = re.compile(r"^warning: could not open directory '(.*)': (.*)$", re.MULTILINE)


def collect(
    paths: Sequence[Path], excludes: Excludes, errors: list[SourceError], everywhere: bool = False
) -> list[Path]:
    """List the C and C++ files, each once. One that is named outright is taken even if git ignores it.

    With `everywhere`, it also enters submodules and other repositories.
    """
    excluded = exclusion_rules(excludes)
    found: dict[Path, Path] = {}
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100  (links stay as they are named)
        if path.is_dir():
            # A pattern may be relative to the folder that is searched, too.
            own = excluded + [(path, spec) for base, spec in excluded if base == Path.cwd()]
            files = list(_files_in(path, own, errors, everywhere))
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


def _files_in(folder: Path, excluded: Rules, errors: list[SourceError], everywhere: bool) -> Iterator[Path]:
    @functools.cache
    def is_left_out(inner: Path) -> bool:
        return inner != folder and (is_left_out(inner.parent) or matches(inner, excluded, is_folder=True))

    if (listing := _listed_by_git(folder)) is None:
        yield from _walk(folder, _inherited_rules(folder), excluded, errors)
        return
    entries, unreadable = listing
    errors += (error for error in unreadable if not is_left_out(error.path))
    for entry in entries:
        if everywhere and not entry.is_symlink() and (entry / ".git").exists() and not is_left_out(entry):
            yield from _files_in(entry, excluded, errors, everywhere)
        elif _is_code(entry) and not is_left_out(entry.parent) and not matches(entry, excluded):
            yield from _if_a_file(entry, errors)


def _listed_by_git(folder: Path) -> tuple[list[Path], list[SourceError]] | None:
    """None without git, outside a repository, and for a folder that git ignores as a whole."""
    if not (top := _repository(real := folder.resolve())):
        return None
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | {"LC_ALL": "C"}

    def git(*arguments: str) -> processes.Finished:
        # The monitor is a program that the repository's own settings name.
        return processes.run(["git", "-c", "core.fsmonitor=", *arguments], cwd=folder, env=env)

    try:
        done = git("ls-files", "-z", "-co", "--exclude-standard", "--exclude=.*", "--exclude=CMakeFiles/")
    except OSError:
        return None
    # Read as UTF-8, they must be spelled again as this locale spells paths.
    names = os.fsdecode(done.stdout.encode(errors="surrogateescape")).split("\0")[:-1]
    names = [name for name in names if name != "./"]
    if done.returncode or (not names and _is_ignored(git)):
        return None
    unreadable = [
        SourceError(folder / (top / name).relative_to(real), 1, f"can't read the folder: {cause}")
        for name, cause in _UNREADABLE.findall(done.stderr)
        if (top / name).is_relative_to(real)
    ]
    return sorted({folder / name for name in names}), unreadable


def _repository(folder: Path) -> Path | None:
    return next((x for x in (folder, *folder.parents) if os.path.exists(x / ".git")), None)  # noqa: PTH110


def _is_ignored(git: Callable[..., processes.Finished]) -> bool:
    parts = Path(git("rev-parse", "--show-prefix").stdout).parts
    return any(map(_is_hidden, parts)) or git("check-ignore", "-q", ".").returncode == 0


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "CMakeFiles"


def _if_a_file(entry: Path, errors: list[SourceError]) -> Iterator[Path]:
    if os.path.isfile(entry):  # noqa: PTH113  (a folder that can't be searched is no exception here)
        yield entry
    elif os.path.islink(entry) and not os.path.exists(entry):  # noqa: PTH110, PTH114
        errors.append(SourceError(entry, 1, "it is a link that leads to no file"))


def _walk(folder: Path, ignored: Rules, excluded: Rules, errors: list[SourceError]) -> Iterator[Path]:
    ignored = ignored + _rules(folder, ".gitignore")
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        errors.append(SourceError(folder, 1, f"can't read the folder: {error.strerror}"))
        return
    for entry in entries:
        if _is_hidden(entry.name):
            continue
        is_folder = entry.is_dir()
        if not (is_folder or _is_code(entry)) or any(
            matches(entry, rules, is_folder) for rules in (ignored, excluded)
        ):
            continue
        if is_folder and not entry.is_symlink():
            yield from _walk(entry, ignored, excluded, errors)
        else:
            yield from _if_a_file(entry, errors)


def _inherited_rules(folder: Path) -> Rules:
    """Give the rules of the repository above this folder, unless they ignore the folder itself."""
    # Outside a repository, the folder that the command runs in stands for its top.
    top = _repository(folder) or (Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)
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
