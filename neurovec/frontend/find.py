"""Find the nests of a unit as they are written, with what a stored change to each depends on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.frontend import libclang
from neurovec.frontend.nest import Nest
from neurovec.frontend.reader import NestReader
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target


@dataclass(frozen=True)
class Findings:
    nests: list[Nest]
    names: dict[Path, str]
    """Each wanted file that the unit reads, with the name that clang knows it by."""
    reads: tuple[str, ...]
    """The names of all the files that it reads."""


def find_nests(
    clang: Clang,
    unit: Unit,
    target: Target,
    texts: Mapping[Path, bytes],
    changed: Collection[Path] = (),
    with_outer_traces: bool = False,
    with_trees: bool = False,
) -> Findings:
    """Search the files in `texts`, by resolved path. Those in `changed` differ from what is on disk."""
    # Handing every parse all changed sources would be quadratic, and few are ever included.
    given = {path for path in changed if path.suffix not in SOURCE_LANGUAGES or path == unit.path.resolve()}
    while True:
        tree = libclang.parse(clang, unit, target, {path: texts[path] for path in given}, records_macros=True)
        spellings = [unit.name, *map(libclang.file_name, libclang.included_files(tree))]
        resolved = {libclang.resolve(unit.directory, name): name for name in reversed(spellings)}
        names = {path: name for path, name in resolved.items() if path in texts}
        if not (missing := {path for path in names if path in changed} - given):
            break
        given |= missing
    from neurovec.frontend.dependencies import Dependencies  # The wrapper stores nothing, so it needs none.

    dependencies, nests = Dependencies(tree, unit), []
    for loop, nest in NestReader(clang, tree, unit, texts, with_outer_traces, stored=True).nests(
        with_trees=with_trees
    ):
        # A debug build's assertion refuses a loop whose stored hint must still be checked.
        cursor, is_needed = loop.cursor, nest.trace or nest.tree or nest.site.path in changed
        needs = dependencies.of(cursor, loop.function) if is_needed else dependencies.of_text_alone(cursor)
        nests.append(replace(nest, **needs._asdict()))
    return Findings(nests, names, tuple(resolved.values()))
