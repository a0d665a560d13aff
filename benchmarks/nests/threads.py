"""Time nests under OpenMP by the wall clock, to see whether the gains of lanes and threads multiply."""

import ctypes
import itertools
import random
import timeit
from pathlib import Path

from benchmarks.nests.builds import CONTENDERS, FLAGS, KERNELS, PLAIN, WRAPPER
from benchmarks.nests.inputs import Inputs
from benchmarks.nests.report import print_table
from benchmarks.nests.timing import driver
from benchmarks.projects import shell

_ROUNDS, _CALLS = 7, 10
_RUNS = list(itertools.product((PLAIN, WRAPPER), (1, 2)))
_SIDE, _BATCHES, _BLOCK = 1000, 16, 96


def compare_threads(folder: Path, flags: str) -> None:
    libraries = {name: _library(folder, flags, name) for name in (PLAIN, WRAPPER)}
    x, cells = Inputs(driver(folder)), _BATCHES * _BLOCK**2
    products = x.floats(cells), x.floats(cells), x.out(cells, "f4")
    nests = {
        "row_products": (_SIDE, x.floats(_SIDE**2), x.floats(_SIDE), x.out(_SIDE, "f4")),
        "batched_products": (_BATCHES, _BLOCK, *products, x.out(1, "i4")),
    }
    rows = []
    for nest, arguments in nests.items():
        best, checksums = dict.fromkeys(_RUNS, float("inf")), set()
        for _ in range(_ROUNDS):
            for name, threads in random.sample(_RUNS, len(_RUNS)):
                x.reset()
                seconds = _wall_seconds(libraries[name], nest, arguments, threads)
                best[name, threads] = min(best[name, threads], seconds)
                checksums.add(tuple(x.checksum()))
        if len(checksums) > 1:
            raise SystemExit(f"the wrapper or the threads change the result of {nest} at {FLAGS[flags]}")
        rows.append([nest, *(f"{best[_RUNS[0]] / best[run]:.2f}" for run in _RUNS)])
    labels = (f"{name}, {threads} thread{'s' * (threads > 1)}" for name, threads in _RUNS)
    print_table([f"{FLAGS[flags]} -fopenmp", *labels], rows)


def _library(folder: Path, flags: str, contender: str) -> ctypes.CDLL:
    name = f"parallel-{flags}-{contender}.so"
    compiler = f"{CONTENDERS[contender].command} {FLAGS[flags]} -fopenmp"
    shell(f"{compiler} -fPIC -shared {KERNELS / 'parallel.c'} -o {name}", folder)
    return ctypes.CDLL(str(folder / name))


def _wall_seconds(library: ctypes.CDLL, nest: str, arguments: tuple[int, ...], threads: int) -> float:
    library.omp_set_num_threads(threads)
    kernel, values = library[nest], [ctypes.c_long(argument) for argument in arguments]
    return min(timeit.repeat(lambda: kernel(*values), number=1, repeat=_CALLS))
