"""Build the kernels, and time all the builds of one in shuffled rounds."""

import ctypes
import functools
import random
from collections.abc import Sequence
from pathlib import Path

from benchmarks.nests.builds import CONTENDERS, FLAGS, PLAIN
from benchmarks.nests.inputs import Inputs
from benchmarks.nests.suite import Nest
from benchmarks.projects import shell

_HERE = Path(__file__).parent
_SAMPLE_SECONDS = 0.0005
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 15
_SECONDS_FOR_A_BUILD = 0.15


@functools.cache
def driver(folder: Path) -> ctypes.CDLL:
    shell(f"clang-19 {FLAGS['native']} -shared -fPIC {_HERE / 'driver.c'} -o driver.so", folder)
    loaded = ctypes.CDLL(str(folder / "driver.so"), ctypes.RTLD_GLOBAL)
    loaded.seconds_per_call.restype = loaded.peak_flops.restype = ctypes.c_double
    return loaded


@functools.cache
def library(folder: Path, unit: str, flags: str, contender: str) -> ctypes.CDLL:
    """It is linked without the flags, since -ffast-math would change the rounding of the whole process."""
    stem, compiler = f"{unit}-{flags}-{contender}", CONTENDERS[contender].command
    # Where a kernel starts within a cache line would otherwise decide its time at the tiny size.
    common = "-fPIC -fno-semantic-interposition -falign-functions=64"
    compile_ = f"{compiler} {FLAGS[flags]} {common} -c {_HERE / 'kernels' / unit} -o {stem}.o"
    shell(f"{compile_} && clang-19 -shared {stem}.o -lm -o {stem}.so", folder)
    driver(folder)
    return ctypes.CDLL(str(folder / f"{stem}.so"))


def best_seconds(
    folder: Path, nest: Nest, size: int, flags: str, contenders: Sequence[str]
) -> dict[str, float]:
    """The least CPU time of a call, for each contender. The first must be plain clang."""
    inputs = Inputs(driver(folder))
    arguments = (ctypes.c_long * 6)(*nest.arguments(inputs, size))
    kernels = {name: library(folder, nest.unit, flags, name)[nest.name] for name in contenders}

    def sample(name: str, calls: int) -> float:
        return float(driver(folder).seconds_per_call(kernels[name], arguments, ctypes.c_long(calls)))

    best, checksums = {}, {}
    for name in contenders:
        inputs.reset()
        best[name] = sample(name, 1)
        if name == PLAIN or CONTENDERS[name].keeps_bits:
            checksums[name] = inputs.checksum()
            if checksums[name] != checksums[PLAIN]:
                raise SystemExit(
                    f"{name} changes the result of {nest.name} at size {size} and {FLAGS[flags]}"
                )
    rounds = (
        _SECONDS_FOR_A_BUILD * len(best) / sum(max(seconds, _SAMPLE_SECONDS) for seconds in best.values())
    )
    for _ in range(min(_MOST_ROUNDS, max(_FEWEST_ROUNDS, round(rounds)))):
        for name in random.sample(contenders, len(contenders)):
            best[name] = min(best[name], sample(name, 1 + int(_SAMPLE_SECONDS / best[name])))
    return best
