"""Extract self-contained functions from C files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clang import cindex

from neurovec import cache
from neurovec.errors import NeurovecError, shown
from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import Cursor
from neurovec.ir.translation.declarations import UnsupportedError
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.isolate import TooLongError, isolated
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target

_NODES_FOR_A_TOKEN = 2
"""Implicit casts, parentheses and constants that are folded make nodes that leave no token."""
_BYTES_FOR_A_TOKEN = 12

_seen: dict[tuple[str, int, bytes], str | None] = {}
"""Caches texts by file, limit and definition, since a header's functions recur in many files."""


def in_file(clang: Clang, unit: Unit, limit: int, names: Sequence[str] | None) -> dict[str, Function | str]:
    """Isolate the named functions, or else the file's own. A string in place of one says why it failed."""
    definitions = {
        cursor.spelling: cursor for cursor in _definitions(_parse(clang, unit, despite_errors=False))
    }
    places = {
        name: Path(unit.directory, libclang.file_name(cursor.location.file))
        for name, cursor in definitions.items()
    }
    if not (names := names or [name for name, place in places.items() if place.samefile(unit.path)]):
        raise NeurovecError(f"{shown(unit.path)} defines no function")
    if missing := [name for name in names if name not in definitions]:
        raise NeurovecError(f"{shown(unit.path)} defines no function named {missing[0]}")
    found: dict[str, Function | str] = {}
    for name in names:
        try:
            found[name] = _within(definitions[name], limit, 10 * _NODES_FOR_A_TOKEN)
        except UnsupportedError as error:
            found[name] = str(error)
    return found


def for_corpus(clang: Clang, unit: Unit, limit: int) -> list[str]:
    """Return the texts of the short functions, including those in the project's headers. They are cached.

    A file need not compile, so a project need not be configured: a pair is made from the isolated text alone.
    """
    try:
        key = cache.key("functions", clang.version, unit, limit, cache.digest(unit.path.read_bytes()))
        if (texts := cache.load(key)) is None:
            cache.save(key, texts := list(_short(_parse(clang, unit, despite_errors=True), limit)))
    except (NeurovecError, OSError):
        return []
    return list(texts)


def _short(tree: Any, limit: int) -> Iterator[str]:
    faulty_lines = defaultdict[str, set[int]](set)
    for diagnostic in tree.diagnostics:
        if diagnostic.severity >= cindex.Diagnostic.Error and (place := diagnostic.location).file:
            faulty_lines[libclang.file_name(place.file)].add(place.line)
    for definition in _definitions(tree):
        start, end = (extent := definition.extent).start, extent.end
        if end.offset - start.offset > _BYTES_FOR_A_TOKEN * limit:
            continue
        name = libclang.file_name(definition.location.file)
        if not faulty_lines[name].isdisjoint(range(start.line, end.line + 1)):
            continue
        if (key := (name, limit, cache.digest(libclang.printed(definition)))) not in _seen:
            try:
                _seen[key] = _within(definition, limit, _NODES_FOR_A_TOKEN).text
            except Exception:  # The tree of a file with errors can have any shape.
                _seen[key] = None
        if text := _seen[key]:
            yield text


def _within(definition: Cursor, limit: int, nodes_for_a_token: int) -> Function:
    try:
        function = isolated(definition, nodes_for_a_token * limit)
    except (TooLongError, RecursionError):
        raise UnsupportedError(Reason.FAR_TOO_MANY_TOKENS(limit=limit)) from None
    if function.length > limit:
        raise UnsupportedError(Reason.TOO_MANY_TOKENS(count=function.length, limit=limit))
    return function


def _parse(clang: Clang, unit: Unit, despite_errors: bool) -> Any:
    if unit.language != "c":
        raise NeurovecError(f"{shown(unit.path)} is not C")
    target = find_target(clang, unit.language, unit.flags, unit.directory)
    if not target.isa or "__x86_64__" not in target.isa.needs:
        raise NeurovecError("the model writes IR for x86-64 only; add `-- --target=x86_64-linux-gnu`")
    known = unit.with_flags([flag for flag in unit.flags if flag not in target.unknown_flags])
    return libclang.parse(clang, known, target, {}, despite_errors=despite_errors)


def _definitions(tree: Any) -> Iterator[Cursor]:
    for cursor in libclang.children(tree.cursor):
        if (
            libclang.kind(cursor) == kinds.FUNCTION
            and cursor.is_definition()
            and not libclang.in_system_header(cursor)
        ):
            yield cursor
