"""A loop nest as plain data, and where it stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Anchor(NamedTuple):
    """How a plan finds a loop again."""

    path: Path
    """Resolved."""
    function: str
    fingerprint: str


@dataclass(frozen=True)
class Site:
    """Where a loop stands. Offsets are in bytes, in the text without our hints."""

    path: Path
    offset: int
    line: int
    column: int
    end_offset: int
    end_line: int
    end_column: int
    hint_offset: int
    break_offset: int | None
    """Where it ends, if another statement follows on that line."""
    kind: str
    function: str
    fingerprint: str = ""
    """A checksum of its text and its function's class and parameters, then its number if those repeat."""

    @property
    def place(self) -> tuple[Path, int, int]:
        """As remarks and debug information name it."""
        return self.path, self.line, self.column

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.path, self.function, self.fingerprint)

    @property
    def key(self) -> tuple[Path, int]:
        """The same for every unit and instantiation that has the loop."""
        return self.path, self.offset
