"""Spell a global variable so that the test before a nest finds the one that the nest means."""

import re
from collections.abc import Container

from neurovec.frontend import kinds
from neurovec.frontend.libclang import Cursor, file_name, is_public, kind
from neurovec.refusal import Reason, RefusedError

_KEYWORD = re.compile(r"\b(?:bool|char|short|int|long|(?:un)?signed|float|double|void|const|true|false)\b")


def global_name(
    declaration: Cursor,
    mention: Cursor,
    nest: Cursor | None,
    local_names: Container[str],
    is_cxx: bool,
    in_a_callee: bool,
) -> str:
    """The name by which the nest's function reaches a global, which an inlined function may have used."""
    names, parent = [declaration.spelling], declaration.semantic_parent
    is_barred = not is_public(declaration)
    while parent is not None and kind(parent) not in kinds.FUNCTIONS:
        is_barred |= not is_public(parent)
        if _has_no_sure_name(parent):
            if in_a_callee or mention.location != mention.extent.start:
                raise RefusedError(Reason.HIDDEN_NAME(name=names[-1]))
            return str(names[-1])
        if kind(parent) == kinds.NAMESPACE or kind(parent) in kinds.CLASSES:
            names[:0] = filter(None, [parent.displayname])
        parent = parent.semantic_parent
    is_hidden = is_barred if is_cxx else names[0] in local_names
    if parent is not None or (in_a_callee and (is_hidden or _is_later(declaration, nest))):
        raise RefusedError(Reason.HIDDEN_NAME(name=names[-1]))
    return "::" * is_cxx + "::".join(names)


def _is_later(variable: Cursor, nest: Cursor | None) -> bool:
    """Whether it is first declared after the nest. A class's functions see all its members."""
    own, start = variable.canonical.location, nest and nest.location
    is_after = start and file_name(own.file) == file_name(start.file) and own.offset > start.offset
    return bool(is_after) and kind(variable.semantic_parent) not in kinds.CLASSES


def _has_no_sure_name(scope: Cursor) -> bool:
    """For an unnamed namespace, `::gamma` would find the C library's function first. In `::Box<Tag>`,
    `Tag` would be looked up from the nest."""
    if kind(scope) == kinds.NAMESPACE:
        return not scope.spelling
    arguments = scope.displayname.partition("<")[2] if kind(scope) in kinds.CLASSES else ""
    return bool(re.search(r"\b[^\W\d]", _KEYWORD.sub("", arguments)))
