"""Find the static variables of a file that no pointer can reach."""

import functools
import os
from typing import Any

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import SKIP_CHILDREN, VISIT_CHILDREN, Cursor, identity, kind, walk
from neurovec.frontend.scope import read_scope


class Statics:
    """LLVM keeps such a variable in a register, or makes it a constant, in every function of the file.

    A rewrite that took its address would end that, so it takes the value.
    """

    def __init__(self, tree: Any, is_cxx: bool) -> None:
        self._tree, self._is_cxx = tree, is_cxx
        self._is_unreached = functools.cache(self._has_no_pointer)

    def is_private(self, variable: Cursor) -> bool:
        first = variable.canonical
        if not libclang.is_internal(first) or libclang.has_attributes(variable):
            return False
        # A precompiled header's functions can't be searched.
        is_in_source = libclang.file_name(first.location.file) == libclang.file_name(self._source)
        return (
            is_in_source
            and kind(first.semantic_parent) not in kinds.CLASSES
            and self._is_unreached(first.spelling)
        )

    @functools.cached_property
    def _source(self) -> Any:
        return libclang.included_files(self._tree)[0]

    @functools.cached_property
    def _declarations(self) -> list[tuple[Cursor, bytes]]:
        """With their text, in which macros are expanded."""
        found = []

        def note(cursor: Cursor, _: Cursor) -> int:
            if kind(cursor) in (kinds.NAMESPACE, kinds.LINKAGE) and not libclang.in_system_header(cursor):
                return VISIT_CHILDREN
            if (
                kind(cursor) not in kinds.PREPROCESSING
                and cursor.location.file
                and not libclang.in_system_header(cursor)
            ):
                found.append((cursor, libclang.printed(cursor)))
            return SKIP_CHILDREN

        walk(self._tree.cursor, note)
        return found

    def _has_no_pointer(self, name: str) -> bool:
        mentions: set[int] = set()

        def note(cursor: Cursor, _: Cursor) -> int:
            if kind(cursor) == kinds.NAME and cursor.spelling == name and cursor.referenced is not None:
                mentions.update(
                    [identity(cursor.referenced)] * libclang.has_global_storage(cursor.referenced)
                )
            return VISIT_CHILDREN

        for declaration, text in (x for x in self._declarations if os.fsencode(name) in x[1]):
            walk(declaration, note)
            scope = read_scope(
                declaration, libclang.file_contents(self._tree, declaration.location.file), self._is_cxx
            )
            # An alias, a template's argument and an initializer before a range can take it unseen.
            is_hidden = (
                b"alias(" in text or b"asm" in text or scope.hides_uses or os.fsencode(f"<{name}") in text
            )
            if (
                is_hidden
                or os.fsencode(f"&{name}") in text
                or not mentions.isdisjoint(scope.escaped | scope.observed)
            ):
                return False
        return True
