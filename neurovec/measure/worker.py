"""A worker measures kernels on one core. A worker pool spreads jobs over several."""

import tempfile
from collections.abc import Collection, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from neurovec.cpu import cpu_name
from neurovec.measure.kernels import Job, measure_kernel
from neurovec.measure.limits import LoadWatch, pin
from neurovec.measure.record import Measurement
from neurovec.measure.timing import build_harness
from neurovec.toolchain.clang import Clang
from neurovec.workers import usable_cores

_BUSY_SHARE = 0.25


class Machine(NamedTuple):
    cpu: str
    clang: str


class WorkerPool(Protocol):
    @property
    def machines(self) -> Collection[Machine]: ...

    @property
    def size(self) -> int: ...

    def measure(self, jobs: Sequence[Job]) -> Generator[Measurement, None, None]:
        """Yield each job's result as it finishes."""


class Worker:
    def __init__(self, clang: Clang, number: int) -> None:
        """Pin this process to a core."""
        self._clang, self._core = clang, core_of(number)
        self.machine = Machine(cpu_name(), clang.version)
        pin(self._core)
        with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
            self._harness = build_harness(clang, Path(folder)).read_bytes()

    def measure(self, job: Job) -> Measurement:
        """The result names this machine, whichever one planned the job."""
        job = job._replace(setup=replace(job.setup, cpu=self.machine.cpu, clang=self.machine.clang))
        watch = LoadWatch(self._core)
        with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
            harness = Path(folder, "harness.o")
            harness.write_bytes(self._harness)
            return measure_kernel(self._clang, job, harness, lambda: watch.lap() > _BUSY_SHARE)


def core_of(number: int) -> int:
    """Workers take the cores from the last one down."""
    cores = usable_cores()
    return cores[-1 - number % len(cores)]


def worker_count(cores: int) -> int:
    """One core is left for everything else."""
    return max(1, cores - 1)
