"""These records are the requests that a worker gets and the measurements that it returns."""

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
    """If set, only this function is measured after the recipe."""
    tail: Passes = ()
    """These passes run last. A tail that extends the previous request's costs only its new passes."""
    wants_features: bool = False


class Measured(NamedTuple):
    functions: Mapping[str, int]
    """Gives the size of each function."""
    digest: bytes
    """Equal IR has equal digests."""
    reals: Mapping[str, frozenset[bytes]]
    """Gives the floating-point constants in each function."""
    needs: frozenset[str]
    """Names the symbols that the module uses but doesn't define."""
    data: int
    """Counts the bytes of variables and tables, if the objective is bytes."""
    tables: Mapping[str, int]
    """Gives the size of each lookup table that a switch has become."""
    features: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(self.functions.values())

    def table_bytes(self, function: str) -> int:
        own = TABLE_PREFIX + function
        return sum(size for name, size in self.tables.items() if own in (name, name.rpartition(".")[0]))


class Reference(NamedTuple):
    """The result of -Oz, which every candidate is compared with."""

    measured: Measured
    is_hosted: bool
    """Whether the program will have GNU/Linux's standard libraries."""
    has_loose_rounding: bool
    """Whether flags other than -ffast-math let passes change floating-point results."""


class ObjectSize(NamedTuple):
    code: int
    data: int
    needs: frozenset[str] = frozenset()
    """Names the undefined symbols, including helpers that the back end calls."""

    def beats(self, other: "ObjectSize") -> bool:
        """Tell whether this object is smaller. Code that has only moved into tables isn't a saving."""
        return self.code + max(0, self.data - other.data) < other.code
