"""Measure many kernels on pinned workers, keeping each result as it comes."""

import multiprocessing
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from neurovec.errors import NeurovecError
from neurovec.hint import HINTS
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure import store
from neurovec.measure.kernels import Job, Scope, measure_kernel
from neurovec.measure.limits import LoadWatch, cpu_name, pin, usable_cores
from neurovec.measure.record import Measurement, Setup
from neurovec.measure.timing import build_harness
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.flags import sets_optimization
from neurovec.toolchain.polly import has_polly
from neurovec.toolchain.target import find_target
from neurovec.workers import worker_pool

_BUSY_SHARE = 0.25
_core = 0


def flag_sets(clang: Clang, cpus: Sequence[str], extra: Sequence[str]) -> list[tuple[str, ...]]:
    """The flags for each named -march. With neither names nor flags, the target is this CPU."""
    base = tuple(extra) if sets_optimization(extra) else ("-O3", *extra)
    names = dict.fromkeys(cpus or ["none" if extra else "native"])
    sets = [base if name == "none" else (*base, f"-march={name}") for name in names]
    for flags in sets:
        target = find_target(clang, "c", flags)
        if target.unknown_flags or target.obstacle:
            problem = target.obstacle or f"clang doesn't know {target.unknown_flags[0]}"
            raise NeurovecError(f"can't measure with {' '.join(flags)}: {problem}")
    return sets


def scope(clang: Clang, max_lanes: int | None, polly: bool, compile_times: bool) -> Scope:
    if polly and not has_polly(clang):
        raise NeurovecError(f"{clang.path} was built without Polly")
    hints = frozenset(hint for hint in HINTS if hint.lanes <= (max_lanes or hint.lanes))
    return Scope(hints, polly, compile_times)


def plan(
    clang: Clang, kernels: Sequence[Kernel], flag_sets: Sequence[tuple[str, ...]], spread: bool
) -> list[Job]:
    """Every kernel under every set of flags, or with `spread` under one of them."""
    setups = [Setup(cpu_name(), clang.version, flags) for flags in flag_sets]
    if spread:
        return [Job(kernel, setups[int(kernel.digest, 16) % len(setups)]) for kernel in kernels]
    return [Job(kernel, setup) for kernel in kernels for setup in setups]


def remaining(jobs: Sequence[Job], output: Path) -> list[Job]:
    if output.suffix == ".xz":
        raise NeurovecError(f"can't add to the compressed file {output}; unpack it or name another")
    done = {measurement.key for measurement in store.load(output)} if output.exists() else set()
    return [job for job in jobs if job.key not in done]


def default_workers() -> int:
    """One core is left for everything else."""
    return max(1, len(usable_cores()) - 1)


def run(
    clang: Clang, jobs: Sequence[Job], output: Path, workers: int | None
) -> Generator[Measurement, None, None]:
    cores = usable_cores()[-(workers or default_workers()) :]
    free: Any = multiprocessing.SimpleQueue()
    for core in cores:
        free.put(core)
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        harness = build_harness(clang, Path(folder))
        with worker_pool(len(cores), _take_core, free) as pool:
            for future in as_completed([pool.submit(_measure, clang, job, harness) for job in jobs]):
                store.append(output, future.result())
                yield future.result()


def _take_core(free: Any) -> None:
    global _core
    _core = free.get()
    pin(_core)


def _measure(clang: Clang, job: Job, harness: Path) -> Measurement:
    watch = LoadWatch(_core)
    return measure_kernel(clang, job, harness, lambda: watch.lap() > _BUSY_SHARE)
