"""Tell which of two places in a unit the compiler reads first."""

import functools
from typing import Any

from neurovec.frontend import libclang
from neurovec.frontend.libclang import Cursor, file_name

_SOURCE = 0


class ReadingOrder:
    """A file that is read several times goes by the first."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree

    def is_later(self, one: Cursor, other: Cursor) -> bool:
        return self._position(one) > self._position(other)

    def precedes_the_source(self, cursor: Cursor) -> bool:
        return self._position(cursor)[0] < _SOURCE

    def _position(self, cursor: Cursor) -> tuple[int, ...]:
        """The file that no other includes, the offset of each `#include` on the way, and its own."""
        name: str | None = file_name(cursor.location.file)
        offsets = [cursor.location.offset]
        while name in self._includers:
            name, offset = self._includers[name]
            offsets.append(offset)
        return tuple(reversed(offsets))

    @functools.cached_property
    def _includers(self) -> dict[str | None, tuple[str | None, int]]:
        """The files of `-include` have none, and negative offsets in their order."""
        (source, _, _), *others = libclang.inclusions(self._tree)
        found: dict[str | None, tuple[str | None, int]] = {file_name(source): (None, _SOURCE)}
        for number, (file, includer, offset) in enumerate(others, -len(others)):
            found.setdefault(file_name(file), (file_name(includer), offset) if includer else (None, number))
        return found
