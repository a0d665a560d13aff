"""Measure in plain processes, for an install without Ray."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from neurovec.cpu import cpu_name
from neurovec.measure.kernels import Job
from neurovec.measure.limits import pin
from neurovec.measure.nests.job import NestJob, NestTimes
from neurovec.measure.nests.timing import time_nest
from neurovec.measure.record import Measurement
from neurovec.measure.worker import Machine, Worker, core_of
from neurovec.toolchain.clang import Clang
from neurovec.workers import FORKING, worker_pool

_number = 0
_core: int | None = None
_worker: Worker | None = None


@dataclass(frozen=True)
class LocalPool:
    clang: Clang
    executor: ProcessPoolExecutor
    size: int

    @property
    def machines(self) -> set[Machine]:
        return {Machine(cpu_name(), self.clang.version)}

    def time_nests(self, jobs: Sequence[NestJob]) -> Iterator[NestTimes]:
        return self.executor.map(_time_nest, [self.clang] * len(jobs), jobs)

    def measure(self, jobs: Sequence[Job]) -> Generator[Measurement, None, None]:
        futures = [self.executor.submit(_measure, self.clang, job) for job in jobs]
        try:
            yield from (future.result() for future in as_completed(futures))
        finally:
            for future in futures:
                future.cancel()


@contextlib.contextmanager
def local_pool(clang: Clang, count: int) -> Iterator[LocalPool]:
    numbers: Any = FORKING.SimpleQueue()
    for number in range(count):
        numbers.put(number)
    with worker_pool(count, _take_number, numbers) as executor:
        yield LocalPool(clang, executor, count)


def _take_number(numbers: Any) -> None:
    global _number
    _number = numbers.get()


def _measure(clang: Clang, job: Job) -> Measurement:
    global _worker
    _worker = _worker or Worker(clang, _number)  # Made here, where an error reaches the caller.
    return _worker.measure(job)


def _time_nest(clang: Clang, job: NestJob) -> NestTimes:
    global _core
    pin(_core := core_of(_number) if _core is None else _core)
    return time_nest(clang, job)
