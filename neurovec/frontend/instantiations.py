"""Name a template's instantiations as `__PRETTY_FUNCTION__` does, by which one text can tell them apart."""

from collections.abc import Collection, Mapping
from pathlib import Path

from neurovec.frontend import kinds, libclang
from neurovec.frontend.compiled import is_template
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, kind, walk
from neurovec.frontend.nest import Site
from neurovec.frontend.search import search_loops
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target

_MARK = b"if (!__PRETTY_FUNCTION__) {} else "


def pretty_names(
    clang: Clang, unit: Unit, target: Target, texts: Mapping[Path, bytes], sites: Collection[Site]
) -> dict[tuple[Path, int], list[str]]:
    """For each site's key, a string literal for each instantiation in turn. It takes a parse."""
    marked, keys = dict(texts), {}
    for number, (path, offset) in enumerate(places := sorted({site.key for site in sites})):
        moved = offset + len(_MARK) * sum(other == path for other, _ in places[:number])
        marked[path] = marked[path][:moved] + _MARK + marked[path][moved:]
        keys[path, moved + len(_MARK)] = path, offset
    tree = libclang.parse(clang, unit, target, marked, instantiations=True)
    found: dict[tuple[Path, int], list[str]] = {key: [] for key in places}
    for loop in search_loops(tree, unit.directory, marked, is_template):
        offset = loop.cursor.location.offset
        if key := keys.get((libclang.path_of(loop.cursor, unit.directory), offset)):
            found[key].append(_literal(loop.function, range(offset - len(_MARK), offset)))
    return found


def _literal(function: Cursor, offsets: range) -> str:
    spellings = []

    def note(cursor: Cursor, _: Cursor) -> int:
        if kind(cursor) == kinds.STRING and cursor.location.offset in offsets:
            spellings.append(cursor.spelling)
        return VISIT_CHILDREN

    walk(function, note)
    return str(spellings[0]) if spellings else ""
