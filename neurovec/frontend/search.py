"""Walk a syntax tree for the loops of some files."""

from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NamedTuple

from neurovec import limits
from neurovec.errors import UnreadableError
from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import SKIP_CHILDREN, VISIT_CHILDREN, Cursor, walk
from neurovec.frontend.statements import runs_once

_CONTAINERS = (kinds.NAMESPACE, kinds.LINKAGE, kinds.UNEXPOSED_DECLARATION)


class LoopCursor(NamedTuple):
    cursor: Cursor
    function: Cursor
    outer: list[Cursor]
    """The loops around it in that function, outermost first."""
    is_innermost: bool


def search_loops(
    tree: Any, directory: Path, paths: Container[Path], skips: Callable[[Cursor], bool]
) -> list[LoopCursor]:
    """Every loop, each after those that it holds. `skips` picks declarations and lambdas to leave out."""
    loops: list[LoopCursor] = []

    def search(root: Cursor, function: Cursor, outer: list[Cursor], depth: int) -> None:
        if depth > limits.LOOP_DEPTH:
            cause = f"loops and lambdas are nested past the limit of {limits.LOOP_DEPTH}"
            raise UnreadableError(libclang.path_of(root, directory), root.location.line, cause)

        def visit(cursor: Cursor, _: Cursor) -> int:
            category = cursor._kind_id
            if category in kinds.LOOPS and not runs_once(cursor):
                before = len(loops)
                search(cursor, function, [*outer, cursor], depth + 1)
                loops.append(LoopCursor(cursor, function, outer, len(loops) == before))
            elif category not in kinds.FUNCTIONS and category != kinds.LAMBDA:
                return VISIT_CHILDREN
            elif not skips(cursor):
                search(cursor, cursor, [], depth + 1)
            return SKIP_CHILDREN

        walk(root, visit)

    def visit_top_level(cursor: Cursor, _: Cursor) -> int:
        if cursor._kind_id in kinds.PREPROCESSING or libclang.in_system_header(cursor):
            return SKIP_CHILDREN
        if cursor._kind_id in _CONTAINERS:
            return VISIT_CHILDREN
        if cursor.location.file and libclang.path_of(cursor, directory) in paths and not skips(cursor):
            search(cursor, cursor, [], 0)
        return SKIP_CHILDREN

    walk(tree.cursor, visit_top_level)
    return loops
