"""Build the kernels, and time all the builds of one in shuffled rounds."""

import ctypes
import functools
import random
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.nests.builds import CONTENDERS, FLAGS, KERNELS, PLAIN, POLLY, WRAPPER
from benchmarks.nests.inputs import Inputs
from benchmarks.nests.suite import Nest
from benchmarks.projects import shell

_HERE = Path(__file__).parent
_SAMPLE_SECONDS = 0.0005
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 12
_SECONDS_FOR_A_BUILD = 0.25
_POLLY_SECONDS = 8
_OFFSETS = (0, 16, 32, 48)
"""Where the same short loop lies in a cache line can change its time by a third, so all four are averaged."""


@functools.cache
def driver(folder: Path) -> ctypes.CDLL:
    shell(f"clang-19 {FLAGS['native']} -shared -fPIC {_HERE / 'driver.c'} -o driver.so", folder)
    loaded = ctypes.CDLL(str(folder / "driver.so"), ctypes.RTLD_GLOBAL)
    loaded.seconds_per_call.restype = loaded.peak_flops.restype = ctypes.c_double
    return loaded


@functools.cache
def _object(folder: Path, unit: str, flags: str, contender: str, only: str) -> str:
    """Polly takes minutes over a few nests, so it gets `only` one, and plain clang may stand in."""
    name, source = f"{unit}-{flags}-{contender}{only}.o", KERNELS / unit
    command = f"{CONTENDERS[contender].command} {FLAGS[flags]} -fPIC -fno-semantic-interposition"
    command += f"{' -std=c++20' * (source.suffix == '.cpp')} -c {source} -o {name}"
    if not only:
        shell(command, folder, {"NEUROVEC_LOG": str(folder / f"{name}.log")})
        return name
    limited = f"ulimit -t {_POLLY_SECONDS}; exec {command} -mllvm -polly-only-func={only}"
    status = subprocess.run(limited, shell=True, cwd=folder, check=False).returncode
    if status == -signal.SIGKILL:
        print(
            f"Polly didn't build {only} at {FLAGS[flags]} in {_POLLY_SECONDS} s, so it counts as plain clang."
        )
        return _object(folder, unit, flags, PLAIN, "")
    if status:
        raise SystemExit(f"`{command}` failed")
    return name


def schedule(folder: Path, nest: Nest, flags: str) -> str:
    """What the wrapper did between the comment that names this kernel and the next such comment."""
    log = (folder / f"{_object(folder, nest.unit, flags, WRAPPER, '')}.log").read_text()
    lines, changes = (KERNELS / nest.unit).read_text().splitlines(), []
    for line, change in re.findall(
        rf"^  .*{re.escape(nest.unit)}:(\d+): (?:schedule )?(.*)", log, re.MULTILINE
    ):
        if re.findall(r"^// (\w+):", "\n".join(lines[: int(line)]), re.MULTILINE)[-1:] == [nest.name]:
            changes.append(change)
    return "; ".join(changes)


@functools.cache
def _library(folder: Path, object_: str, offset: int) -> ctypes.CDLL:
    """It is linked without the flags, since -ffast-math would change the rounding of the whole process."""
    name = f"{object_}-{offset}.so"
    shell(f"gcc -shared -nostartfiles -Wl,-Ttext={0x10000 + offset:x} {object_} -lm -o {name}", folder)
    return ctypes.CDLL(str(folder / name))


def seconds_per_call(
    folder: Path, nest: Nest, size: int, flags: str, contenders: Sequence[str]
) -> dict[str, float]:
    """The CPU time of a call, for each contender. The first must be plain clang."""
    inputs = Inputs(driver(folder))
    arguments = (ctypes.c_long * 6)(*nest.arguments(inputs, size))
    timings, label = [], f"{nest.name} at size {size} and {FLAGS[flags]}"
    objects = {x: _object(folder, nest.unit, flags, x, nest.name * (x == POLLY)) for x in contenders}
    for offset in _OFFSETS if size < nest.sizes[-1] else _OFFSETS[:1]:
        libraries = {x: _library(folder, objects[x], offset) for x in contenders}
        kernels = {name: library[nest.name] for name, library in libraries.items()}
        timings.append(_best_seconds(driver(folder), kernels, inputs, arguments, nest, label))
    return {name: geometric_mean(timing[name] for timing in timings) for name in contenders}


def _best_seconds(
    timer: ctypes.CDLL,
    kernels: Mapping[str, object],
    inputs: Inputs,
    arguments: object,
    nest: Nest,
    label: str,
) -> dict[str, float]:
    contenders = list(kernels)

    def sample(name: str, calls: int) -> float:
        return float(timer.seconds_per_call(kernels[name], arguments, ctypes.c_long(calls)))

    best, checksums = {}, {}
    for name in contenders:
        inputs.reset()
        best[name] = sample(name, 1)
        if name == PLAIN or CONTENDERS[name].keeps_bits:
            checksums[name] = inputs.checksum(), nest.returns and ctypes.c_int.in_dll(timer, "returned").value
            if checksums[name] != checksums[PLAIN]:
                raise SystemExit(f"{name} changes the result of {label}")
    rounds = (
        _SECONDS_FOR_A_BUILD * len(best) / sum(max(seconds, _SAMPLE_SECONDS) for seconds in best.values())
    )
    for _ in range(min(_MOST_ROUNDS, max(_FEWEST_ROUNDS, round(rounds)))):
        for name in random.sample(contenders, len(contenders)):
            best[name] = min(best[name], sample(name, 1 + int(_SAMPLE_SECONDS / best[name])))
    return best
