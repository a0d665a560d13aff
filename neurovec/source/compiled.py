"""The loops of one compile, in its source and the project's headers, with templates as instantiated."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from neurovec.source import kinds, libclang
from neurovec.source.find import Loop, loops_in
from neurovec.source.libclang import Cursor, children, kind
from neurovec.source.types import in_template, is_dependent
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target


@dataclass(frozen=True)
class Compiled:
    loops: list[Loop]
    """A template's loop is here once for each instantiation."""
    names: dict[Path, str]
    """The files that were searched, with the name that clang knows each by."""
    contents: dict[str, bytes]
    """Every file that was read, by that name."""


def find_compiled_loops(
    clang: Clang, unit: Unit, target: Target, is_wanted: Callable[[Path], bool]
) -> Compiled:
    tree = libclang.parse(clang, unit, target, {}, instantiations=True)
    contents: dict[str, bytes] = {}
    names: dict[Path, str] = {}
    for file in libclang.included_files(tree):
        name = libclang.file_name(file)
        if name not in contents:
            contents[name] = libclang.file_contents(tree, file)
            may_hold_loops = _has_keyword(contents[name]) and not libclang.is_system_file(tree, file)
            if may_hold_loops and is_wanted(path := (unit.directory / name).resolve()):
                names.setdefault(path, name)

    def passes_over(cursor: Cursor) -> bool:
        start, end = cursor.extent.start, cursor.extent.end
        text = contents.get(libclang.file_name(start.file), b"") if start.file else b""
        return not _has_keyword(text[start.offset : end.offset]) or _is_template(cursor)

    texts = {path: contents[name] for path, name in names.items()}
    return Compiled(loops_in(tree, unit, texts, passes_over) if texts else [], names, contents)


def _has_keyword(text: bytes) -> bool:
    """Without one, a loop can only come from a macro, where no hint may stand."""
    return b"for" in text or b"while" in text


def _is_template(cursor: Cursor) -> bool:
    if kind(cursor) == kinds.LAMBDA:
        return any(kind(part) == kinds.PARAMETER and is_dependent(part.type) for part in children(cursor))
    return in_template(cursor)
