"""Try every short sequence of 13 passes: one for the whole module, against one for each function."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from neurovec.errors import NeurovecError
from neurovec.passes.evaluator import Module
from neurovec.passes.measured import Measured, Request
from neurovec.recipe import Passes, Step

PASSES = tuple(
    """gvn loop-reduce loop-deletion reassociate loop-rotate early-cse adce instcombine simplifycfg dse
    loop-unroll mem2reg sroa""".split()  # noqa: SIM905
)


class Best(NamedTuple):
    size: int
    passes: Passes
    """This is one of the shortest sequences that reach the size."""


class Optimum(NamedTuple):
    module: Best
    functions: Mapping[str, Best]
    visited: int


def exhaust(module: Module, length: int, on_progress: Callable[[int, int], None]) -> Optimum:
    """Find the best sequences. `on_progress` gets the length reached and the count of distinct modules."""
    whole, functions, visited = None, dict[str, Best](), 0
    # A function pass treats each function alone, so one walk serves both questions.
    for passes, measured in _distinct(module, length):
        on_progress(len(passes), visited := visited + 1)
        if whole is None or measured.size < whole.size:
            whole = Best(measured.size, passes)
        for name, size in measured.functions.items():
            if name not in functions or size < functions[name].size:
                functions[name] = Best(size, passes)
    if whole is None:
        raise NeurovecError("LLVM can't read this module")
    return Optimum(whole, functions, visited)


def _distinct(module: Module, length: int) -> Iterator[tuple[Passes, Measured]]:
    """Search breadth first, extending only one of the sequences that give the same IR."""
    seen: set[bytes] = set()
    level: list[Passes] = [()]
    for _ in range(length + 1):
        fresh = []
        for start in range(0, len(level), len(PASSES)):
            batch = level[start : start + len(PASSES)]
            requests = [Request((Step(passes[:-1]), Step(passes[-1:]))) for passes in batch]
            for passes, measured in zip(batch, module.measure_all(requests), strict=True):
                if measured and measured.digest not in seen:
                    seen.add(measured.digest)
                    fresh.append(passes)
                    yield passes, measured
        level = [(*passes, name) for passes in fresh for name in PASSES]
