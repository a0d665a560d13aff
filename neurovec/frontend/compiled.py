"""Find the nests of one compile, in its source and the project's headers, with templates as instantiated."""

import functools
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import (
    SKIP_CHILDREN,
    VISIT_CHILDREN,
    Cursor,
    children,
    is_internal,
    kind,
    walk,
)
from neurovec.frontend.nest import Nest, Site
from neurovec.frontend.reader import NestReader
from neurovec.frontend.types import in_template, is_dependent
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.own_compile import OwnCompile
from neurovec.toolchain.target import Target

_LOOP_MACRO = re.compile(rb"define[ \t]+(\w+)(?:\([^)\n]*\))?[\s\\]*(?:for|while)\b")


@dataclass(frozen=True)
class Compiled:
    nests: list[Nest]
    """A template's loop is here once for each instantiation."""
    names: dict[Path, str]
    """The files that were searched, with the name that clang knows each by."""
    contents: dict[str, bytes]
    """Every file that was read, by that name."""
    may_be_used: Callable[[Site], bool]
    """False for a loop in a C header's static function that nothing refers to."""


def find_compiled_nests(
    clang: Clang,
    unit: Unit,
    target: Target,
    is_wanted: Callable[[Path], bool],
    without_hints: Callable[[Path, bytes], bytes],
    with_outer_traces: bool = False,
    with_trees: bool = False,
    own_compile: OwnCompile | None = None,
) -> Compiled:
    """Each file that is searched is read as `without_hints` gives it. `contents` are still the originals.

    With `own_compile`, the loops that it shows to be past help are left out.
    """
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

    source = unit.path.resolve()
    if with_trees and names and is_wanted(source):  # A function of its own may include the others.
        names.setdefault(source, next(iter(contents)))
    texts = {path: contents[name] for path, name in names.items()}
    blank = {path: bare for path, text in texts.items() if (bare := without_hints(path, text)) != text}
    if blank:
        tree, texts = libclang.parse(clang, unit, target, blank, instantiations=True), texts | blank

    hiding = (
        {b"#include", *(x for text in texts.values() for x in _LOOP_MACRO.findall(text))}
        if with_trees
        else ()
    )

    def skips(cursor: Cursor) -> bool:
        start, end = cursor.extent.start, cursor.extent.end
        name = libclang.file_name(start.file) if start.file else ""  # A second parse may spell it otherwise.
        text = contents.get(name) or texts.get(libclang.resolve(unit.directory, name), b"")
        own = text[start.offset : end.offset]
        if not (_has_keyword(own) or any(word in own for word in hiding)):
            return True
        is_spent = own_compile and b"#include" not in own and not own_compile.may_hold_nest(*_lines(cursor))
        return is_spent or is_template(cursor)

    def is_open(loop: Cursor, is_whole: bool) -> bool:
        if own_compile is None:
            return True
        if is_whole:
            return own_compile.may_hold_nest(*(lines := _lines(loop))) and not own_compile.is_blocked(*lines)
        return own_compile.may_take_hint(*_lines(loop))

    used = functools.cache(lambda: _used_functions(tree))

    def may_be_used(site: Site) -> bool:
        return unit.language != "c" or site.path == source or site.function in used()

    found = (
        NestReader(clang, tree, unit, texts, with_outer_traces, stored=False).nests(
            skips, with_trees, is_open
        )
        if texts
        else ()
    )
    nests = [nest for _, nest in found]
    if libclang.own_library(clang) is None and any(x.tree or x.trace for x in nests):
        from neurovec.frontend.other_version import check_same_branches

        check_same_branches(clang, unit, target, tree)
    return Compiled(nests, names, contents, may_be_used)


def find_whole_nests(
    clang: Clang, unit: Unit, target: Target, texts: Mapping[Path, bytes], changed: Container[Path]
) -> list[Nest]:
    """Read the nests in `texts` for this one compile. Those in `changed` differ from what is on disk."""
    given = {path: text for path, text in texts.items() if path in changed}
    tree = libclang.parse(clang, unit, target, given, instantiations=True)
    found = NestReader(clang, tree, unit, texts, False, stored=False).nests(is_template, with_trees=True)
    return [nest for _, nest in found if nest.site.is_whole]


def _used_functions(tree: Any) -> set[str]:
    """The functions of a C unit that aren't static, and all that they or its variables refer to."""
    used: set[str] = set()
    pending: list[Cursor] = []

    def note_root(cursor: Cursor, _: Cursor) -> int:
        is_exported = kind(cursor) == kinds.FUNCTION and cursor.is_definition() and not is_internal(cursor)
        if is_exported or kind(cursor) == kinds.VARIABLE:
            used.add(cursor.spelling)
            pending.append(cursor)
        return SKIP_CHILDREN

    def note_reference(cursor: Cursor, _: Cursor) -> int:
        target = cursor.referenced if kind(cursor) == kinds.NAME else None
        if target is not None and kind(target) == kinds.FUNCTION and target.spelling not in used:
            used.add(target.spelling)
            pending.extend(body for body in [target.get_definition()] if body is not None)
        return VISIT_CHILDREN

    walk(tree.cursor, note_root)
    while pending:
        walk(pending.pop(), note_reference)
    return used


def _lines(cursor: Cursor) -> tuple[str, range]:
    start, end = cursor.extent.start, cursor.extent.end
    return libclang.file_name(start.file) if start.file else "", range(start.line, end.line + 1)


def _has_keyword(text: bytes) -> bool:
    """Whether it may hold a loop that doesn't come from a macro."""
    return b"for" in text or b"while" in text


def is_template(cursor: Cursor) -> bool:
    if kind(cursor) == kinds.LAMBDA:
        return any(kind(part) == kinds.PARAMETER and is_dependent(part.type) for part in children(cursor))
    return in_template(cursor)
