"""Run jobs in worker processes, so that a crash costs one job. No worker outlives the command."""

import contextlib
import functools
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Generic, TypeVar

from neurovec.errors import NeurovecError

T = TypeVar("T")
Shared = TypeVar("Shared")
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""A function that shows progress through so many items, under a label."""

FORKING = multiprocessing.get_context("fork")
"""The other ways to start a worker run the caller's script again, and put a server between it and us."""
_DIED = "a worker process died; it may have run out of memory (try -j 1)"
_GRACE_SECONDS = 10
_busy, _is_ending = threading.Lock(), False
_forking = threading.Lock()
_shared: Any = None


def untracked(results: Iterable[T], label: str, total: int) -> Iterable[T]:
    return results


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


class WorkerDiedError(NeurovecError):
    """A job ended its process, or the system did."""


class _Pool(ProcessPoolExecutor):
    def __init__(
        self, count: int, initializer: Callable[..., None] | None, arguments: tuple[Any, ...]
    ) -> None:
        super().__init__(count, FORKING, _start, (initializer, arguments))

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        with _forking:  # A worker that inherits another's pipes would hide that one's death.
            return super().submit(_run, functools.partial(job, *arguments, **named))

    def signal_workers(self, number: int) -> None:
        for process in list((self._processes or {}).values()):
            if process.is_alive() and process.pid:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, number)


@contextlib.contextmanager
def worker_pool(
    count: int, initializer: Callable[..., None] | None = None, *arguments: Any
) -> Iterator[ProcessPoolExecutor]:
    """Give an executor whose jobs end with the block. A crash raises WorkerDiedError."""
    pool = _Pool(count, initializer, arguments)
    try:
        yield pool
    except BrokenProcessPool:
        raise WorkerDiedError(_DIED) from None
    except BaseException:
        pool.signal_workers(signal.SIGTERM)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


class Worker:
    """One process that keeps its state between calls. After a crash, the next call starts another."""

    def __init__(self, initializer: Callable[..., None] | None = None, *arguments: Any) -> None:
        self._start = initializer, arguments
        self._pool: _Pool | None = None

    def call(self, job: Callable[..., T], *arguments: Any) -> T:
        """Raises what the job raises, or WorkerDiedError."""
        pool = self._pool = self._pool or _Pool(1, *self._start)
        try:
            result: T = pool.submit(job, *arguments).result()
        except BrokenProcessPool:
            self.stop()
            raise WorkerDiedError(_DIED) from None
        return result

    def stop(self) -> None:
        """Kill the process at once. Any thread may call this."""
        pool, self._pool = self._pool, None
        if pool:
            pool.signal_workers(signal.SIGKILL)
            pool.shutdown(cancel_futures=True)


class RunJobs(Generic[Shared]):
    """Calls `job(shared, item)` for each item in a pool of workers, and gives the results in order."""

    def __init__(self, stack: contextlib.ExitStack, shared: Shared, count: int, track: Track) -> None:
        self._pool = functools.cache(lambda size: stack.enter_context(worker_pool(size, _share, shared)))
        self._shared, self._count, self._track = shared, count, track

    def __call__(
        self,
        job: Callable[[Shared, Any], T],
        items: Sequence[Any],
        label: str,
        if_fatal: Callable[[Any], T] | None = None,
    ) -> list[T]:
        """`if_fatal` gives the result for an item that kills its worker."""
        return list(self._track(self._results(job, items, if_fatal), label, len(items))) if items else []

    def _results(
        self, job: Callable[[Shared, Any], T], items: Sequence[Any], if_fatal: Callable[[Any], T] | None
    ) -> Iterator[T]:
        def submit(item: Any) -> Future[T]:
            return self._pool(self._count if items[1:] else 1).submit(_with_shared, job, item)

        pending = deque((item, submit(item)) for item in items)
        while pending:
            item, future = pending.popleft()
            if not isinstance(future.exception(), BrokenProcessPool):
                yield future.result()
                continue
            # Any running job may have been the cause, or all of them together, by their memory.
            self._pool.cache_clear()
            yield self._alone(job, item, if_fatal)
            pending = deque((later, submit(later) if own.exception() else own) for later, own in pending)

    def _alone(self, job: Callable[[Shared, Any], T], item: Any, if_fatal: Callable[[Any], T] | None) -> T:
        try:
            with worker_pool(1, _share, self._shared) as pool:
                return pool.submit(_with_shared, job, item).result()
        except WorkerDiedError:
            if if_fatal is None:
                raise
            return if_fatal(item)


@contextlib.contextmanager
def workers(shared: Shared, count: int, track: Track = untracked) -> Iterator[RunJobs[Shared]]:
    """Give a pool of up to `count` workers. Each gets `shared` once, and they start with the first job."""
    with contextlib.ExitStack() as stack:
        yield RunJobs(stack, shared, count, track)


def _share(shared: object) -> None:
    global _shared
    _shared = shared


def _with_shared(job: Callable[[Any, Any], T], item: Any) -> T:
    return job(_shared, item)


def _start(initializer: Callable[..., None] | None, arguments: tuple[Any, ...]) -> None:
    global _forking, _busy
    _forking, _busy = threading.Lock(), threading.Lock()  # The fork may have copied them while held.
    # These reach every process. The parent reports them, and then ends the jobs.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, _end_job)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    if initializer:
        initializer(*arguments)


def _run(job: Callable[[], Any]) -> Any:
    with _busy:
        if _is_ending:
            raise KeyboardInterrupt
        return job()


def _end_job(*_: object) -> None:
    """Unwind the job, which ends its compiler and removes its files. To exit could cut a result short."""
    global _is_ending
    was_ending, _is_ending = _is_ending, True
    signal.alarm(_GRACE_SECONDS)
    if _busy.locked() and not was_ending:
        raise KeyboardInterrupt


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    _busy.acquire(timeout=_GRACE_SECONDS)
    os._exit(1)
