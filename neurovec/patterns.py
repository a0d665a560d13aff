"""Match paths against patterns written as in .gitignore. Each list is relative to a folder."""

from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from neurovec.errors import NeurovecError

Rules = list[tuple[Path, GitIgnoreSpec]]
Excludes = Sequence[tuple[Path, Sequence[str]]]


def exclusion_rules(excludes: Excludes) -> Rules:
    try:
        return [(base, GitIgnoreSpec.from_lines(patterns)) for base, patterns in excludes]
    except ValueError as error:
        raise NeurovecError(f"bad exclude pattern: {error}") from None


def matches(path: Path, rules: Rules, is_folder: bool = False) -> bool:
    for base, spec in reversed(rules):
        name = path.relative_to(base) if path.is_relative_to(base) else path.name
        if (is_match := spec.check_file(f"{name}{'/' * is_folder}").include) is not None:
            return is_match
    return False
