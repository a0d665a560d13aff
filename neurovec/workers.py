"""A pool of worker processes that never outlives the command."""

import contextlib
import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from neurovec.errors import NeurovecError

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""It shows progress through so many items, under a label."""

_GRACE_SECONDS = 10
_busy, _is_ending = threading.Lock(), False


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


class WorkerDiedError(NeurovecError):
    pass


class _Pool(ProcessPoolExecutor):
    def submit(self, job: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return super().submit(_run, functools.partial(job, *arguments, **named))

    def end_jobs(self) -> None:
        for process in list((self._processes or {}).values()):
            process.terminate()


@contextlib.contextmanager
def worker_pool(
    count: int, initializer: Callable[..., None] | None = None, *arguments: Any
) -> Iterator[ProcessPoolExecutor]:
    pool = _Pool(count, initializer=_start, initargs=(initializer, arguments))
    try:
        yield pool
    except BrokenProcessPool:
        raise WorkerDiedError("a worker process died; it may have run out of memory (try -j 1)") from None
    except BaseException:
        pool.end_jobs()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start(initializer: Callable[..., None] | None, arguments: tuple[Any, ...]) -> None:
    # These reach every process. The parent reports them, and then ends the jobs.
    for number in (x for x in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(x) is not signal.SIG_IGN):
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
    """Unwinding ends the job's compiler and removes its files. To exit here could cut a result short."""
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
