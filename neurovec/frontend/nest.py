"""A loop nest as plain data, and where it stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from neurovec.frontend.tree import Tree
from neurovec.frontend.values import Trace
from neurovec.refusal import Refusal


class Anchor(NamedTuple):
    """How a plan finds a loop again."""

    path: Path
    """It is a resolved path."""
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
    is_innermost: bool = True
    is_whole: bool = False
    """It is read for a rewrite. An innermost loop is read once more, for a hint."""
    instantiation: int = 0
    """How many instantiations of its template the unit has before this one."""
    function_path: Path | None = None
    """The file that its function starts in, if that includes the loop's file."""

    @property
    def place(self) -> tuple[Path, int, int]:
        """Its position, as remarks and debug information give it."""
        return self.path, self.line, self.column

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.path, self.function, self.fingerprint)

    @property
    def key(self) -> tuple[Path, int]:
        """It identifies the loop across units and instantiations."""
        return self.path, self.offset


@dataclass(frozen=True)
class Nest:
    """A loop with all that it holds. It has a trace for a hint, or a tree for a rewrite."""

    site: Site
    depth: int
    trace: Trace | None
    refusal: Refusal | None
    """Why it can't be changed at all. It is set exactly when it has neither."""
    tree: Tree | None = None
    symbol: str = ""
    """Its function's name in the object file, if it has a tree."""
    text: bytes = b""
    """The text of the outermost loop around this one, if it has a trace."""
    offset_in_text: int = 0
    may_reorder: bool = False
    """A comment allows floating-point reordering."""
    has_fp_pragma: bool = False
    uses_fp_environment: bool = False
    """The project's code in this unit reads or sets exception flags, traps or the rounding mode."""
    outer_traces: tuple[Trace, ...] = ()
    """On request, its trace within as many outer loops as can be followed, then within fewer."""
    configuration: str = ""
    """For `#if`: true here, and false wherever a definition that the loop depends on would be another."""
    unstorable: Refusal | None = None
    """Why no hint may be stored with it, if no such condition can be made."""
    checksum: str = ""
    """It covers its own tokens, and after a dash the definitions that it depends on."""
