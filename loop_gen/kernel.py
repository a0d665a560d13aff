"""A kernel: one C function with one innermost loop, and how to call it."""

import hashlib
from dataclasses import dataclass, replace

MAX_TRIP_COUNT = 2048
"""The largest `n` that a kernel is called with."""
MAX_WINDOW = 8192
"""Calls slide through the buffers by up to this many items, so that branches can't be learnt."""
_WITHHELD = "withheld: "
FUNCTION_MARK = "/* The kernel. */\n"


@dataclass(frozen=True)
class Buffer:
    name: str
    type: str
    count: int
    low: int | float
    high: int | float
    """Inputs are drawn from low to high. An int must stay one when it is stored, or the digest changes."""
    written: bool = False
    declarator: str = ""
    """Set for a global that the kernel names itself: how it is defined."""


@dataclass(frozen=True)
class Kernel:
    name: str
    family: str
    source: str
    """Declarations, then FUNCTION_MARK, then the function `kernel`."""
    signature: str
    arguments: tuple[str, ...]
    """C expressions in the buffers' names, the trip count `n` and the sliding offset `at`."""
    result: str
    buffers: tuple[Buffer, ...]
    trip_count: int | None = None
    """Set when the innermost loop ignores `n`."""
    outer_loops: int = 0
    """How many outer loops were lifted along with a real loop."""
    usual_trips: int | None = None
    """The mean trip count in a profile. The kernel is then timed only near this `n`."""

    @property
    def digest(self) -> str:
        if self.source.startswith(_WITHHELD):
            return self.source.removeprefix(_WITHHELD)
        return hashlib.sha256(repr((self.source, self.arguments, self.buffers)).encode()).hexdigest()[:16]

    def without_source(self) -> "Kernel":
        """A copy with the same digest and no source, so that other people's code is never stored."""
        return replace(
            self, source=_WITHHELD + self.digest, signature="", arguments=(), result="", buffers=()
        )
