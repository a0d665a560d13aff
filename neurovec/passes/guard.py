"""Reject results that link or round differently from -Oz, since a program may depend on either."""

import ctypes
import functools
import math
from collections.abc import Set
from dataclasses import dataclass

from neurovec.passes.measured import Measured, Reference


@dataclass(frozen=True)
class Guard:
    reference: Reference
    fp_reorder: bool = False

    @property
    def obstacle(self) -> str | None:
        if self.reference.has_loose_rounding and not self.fp_reorder:
            return "its flags let passes change floating-point rounding, which needs --fp-reorder"
        return None

    def cost(self, measured: Measured | None) -> float:
        """Return a module's size plus any growth of its data, or infinity if the result can't be used."""
        if measured is None or self.obstacle or not self.links(measured.needs):
            return math.inf
        if not self.rounds_alike(measured, self.reference.measured):
            return math.inf
        return measured.size + max(0, measured.data - self.reference.measured.data)

    def rounds_alike(self, one: Measured, other: Measured, function: str | None = None) -> bool:
        """Compare floating-point constants, which show if folding rounded a multiply-add or `pow` anew."""
        return self.fp_reorder or _reals(one, function) == _reals(other, function)

    def links(self, needs: Set[str]) -> bool:
        """Check that the symbols will resolve. -Oz may inline or drop a call that nothing defines."""
        return all(map(self.is_provided, needs - self.reference.measured.needs))

    def is_provided(self, name: str) -> bool:
        if name.startswith("llvm."):
            # Only the whole pipeline lowers coroutines, and the others become calls of the C library.
            return not name.startswith(("llvm.coro.", *["llvm.mem"] * (not self.reference.is_hosted)))
        library = _system_library(is_cxx=name.startswith("_Z"))
        return self.reference.is_hosted and name.isascii() and hasattr(library, name)


def _reals(measured: Measured, function: str | None) -> frozenset[bytes]:
    if function is None:
        return frozenset[bytes]().union(*measured.reals.values())
    return measured.reals.get(function, frozenset())


@functools.cache
def _system_library(is_cxx: bool) -> object:
    try:
        return ctypes.CDLL("libstdc++.so.6" if is_cxx else "libc.so.6")
    except OSError:
        return None
