"""What is asked of a worker, and what it answers."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

from neurovec.recipe import Passes, Recipe

TABLE_PREFIX = "switch.table."


class Objective(enum.StrEnum):
    BYTES = "bytes"
    INSTRUCTIONS = "instructions"


class Request(NamedTuple):
    recipe: Recipe
    focus: str | None = None
    """A function to look at alone, after the recipe."""
    tail: Passes = ()
    """Further passes. A tail that extends the last request's costs only its new ones."""
    wants_features: bool = False


class Measured(NamedTuple):
    functions: Mapping[str, int]
    """Each one's size."""
    digest: bytes
    """The same for the same IR."""
    reals: Mapping[str, frozenset[bytes]]
    """The floating-point constants in each function."""
    needs: frozenset[str]
    """Symbols that it doesn't define."""
    data: int
    """Bytes of variables and tables, if the objective is bytes."""
    tables: Mapping[str, int]
    """Those that switches have become."""
    features: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(self.functions.values())

    def table_bytes(self, function: str) -> int:
        own = TABLE_PREFIX + function
        return sum(size for name, size in self.tables.items() if own in (name, name.rpartition(".")[0]))


class Reference(NamedTuple):
    """What -Oz makes of a module."""

    measured: Measured
    is_hosted: bool
    """Whether the program will have GNU/Linux's standard libraries."""
    has_loose_rounding: bool
    """Whether flags other than -ffast-math let passes change floating-point results."""


class ObjectSize(NamedTuple):
    code: int
    data: int
    needs: frozenset[str] = frozenset()
    """With the helpers that the back end calls."""

    def beats(self, other: "ObjectSize") -> bool:
        """Code that has only moved into tables doesn't count as saved."""
        return self.code + max(0, self.data - other.data) < other.code
