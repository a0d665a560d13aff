"""The kinds of everyday loop, each with the types that it is written for and its share of a batch."""

import random
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from benchmarks.differential.nests import lone_loops, row_nests, stateful
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.kernels import CHAR, Kernel
from benchmarks.differential.nests.shapes import Dialect, Nest
from benchmarks.differential.nests.values import Type

NESTS, OPENMP = "nests", "openmp"
"""The first is the random nests of `shapes`, which have batches of their own."""
_ROUNDS = 5
"""A batch starts with so many of each family, so that a small one has them all."""
_REALS = [c.FLOAT, c.DOUBLE]
_ANY = [*_REALS * 3, *c.INTEGERS, c.BYTE, CHAR]


class _Family(NamedTuple):
    write: Callable[[Kernel], list[str]]
    types: Sequence[Type]
    share: int


_FAMILIES = {
    "hoist": _Family(lone_loops.hoist, [*_ANY, *[c.BYTE] * 6], 18),
    "sqrt": _Family(lone_loops.square_roots, _REALS, 11),
    "calls": _Family(lone_loops.invariant_calls, _REALS, 6),
    "extremes": _Family(lone_loops.extremes, [*_ANY * 3, *_REALS * 6, c.LONG_DOUBLE], 20),
    "search": _Family(lone_loops.search, [*_ANY, CHAR], 20),
    "unswitch": _Family(lone_loops.unswitch, [*_ANY, *_REALS * 5], 7),
    "dependences": _Family(lone_loops.dependences, [*_ANY, *_REALS * 5], 8),
    "short": _Family(row_nests.short_rows, [*_ANY, *_REALS * 3], 6),
    "matrices": _Family(row_nests.matrices, [*_REALS * 3, c.INT, c.UNSIGNED], 4),
    "stateful": _Family(stateful.stateful, [*_ANY, *_REALS * 3, c.UNSIGNED, c.UNSIGNED], 20),
    OPENMP: _Family(row_nests.parallel, [*_REALS * 3, c.INT, c.UNSIGNED], 25),
}
NAMES = [NESTS, *_FAMILIES]


def generate(name: str, number: int, rng: random.Random, dialect: Dialect, among: Collection[str]) -> Nest:
    names = [x for x in _FAMILIES if x in among and (x != OPENMP or dialect.has_openmp)]
    (family,) = rng.choices(names, [_FAMILIES[x].share for x in names])
    if number < _ROUNDS * len(names):
        family = names[number % len(names)]
    kernel = Kernel(name, rng, dialect, rng.choice(_FAMILIES[family].types))
    return kernel.nest(family, _FAMILIES[family].write(kernel))
