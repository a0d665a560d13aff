"""Run a job on each of a project's units, in worker processes, so that a crash in libclang costs one unit."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from neurovec.pipeline.trial import Project
from neurovec.workers import Track, WorkerDiedError, worker_pool

T = TypeVar("T")
Job = Callable[[Project, Any], T]

_project: Project


def untracked(results: Iterable[T], label: str, total: int) -> Iterable[T]:
    return results


class RunJobs:
    def __init__(
        self, start: Callable[[int], ProcessPoolExecutor], project: Project, count: int, track: Track
    ) -> None:
        self._pool, self._project, self._count, self._track = functools.cache(start), project, count, track

    def __call__(
        self, job: Job[T], items: Sequence[Any], label: str, if_fatal: Callable[[Any], T] | None = None
    ) -> list[T]:
        """`if_fatal` gives the result for an item that kills its worker."""
        return list(self._track(self._results(job, items, if_fatal), label, len(items))) if items else []

    def _results(self, job: Job[T], items: Sequence[Any], if_fatal: Callable[[Any], T] | None) -> Iterator[T]:
        def submit(item: Any) -> Future[T]:
            return self._pool(self._count if items[1:] else 1).submit(_work, job, item)

        pending = deque((item, submit(item)) for item in items)
        while pending:
            item, future = pending.popleft()
            if not isinstance(future.exception(), BrokenProcessPool):
                yield future.result()
                continue
            # Any running job may have been the cause, or all of them together, by their memory.
            self._pool.cache_clear()
            yield self._alone(job, item, if_fatal)
            pending = deque((each, submit(each) if own.exception() else own) for each, own in pending)

    def _alone(self, job: Job[T], item: Any, if_fatal: Callable[[Any], T] | None) -> T:
        try:
            with worker_pool(1, _adopt, self._project) as pool:
                return pool.submit(_work, job, item).result()
        except WorkerDiedError:
            if if_fatal is None:
                raise
            return if_fatal(item)


@contextlib.contextmanager
def project_workers(project: Project, count: int, track: Track) -> Iterator[RunJobs]:
    with contextlib.ExitStack() as stack:
        yield RunJobs(
            lambda size: stack.enter_context(worker_pool(size, _adopt, project)), project, count, track
        )


def _adopt(project: Project) -> None:
    global _project
    _project = project


def _work(job: Job[T], item: Any) -> T:
    return job(_project, item)
