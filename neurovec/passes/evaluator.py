"""Measure recipes in worker processes, which are replaced when a pass kills them."""

import contextlib
import functools
import itertools
import queue
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from neurovec.errors import NeurovecError
from neurovec.passes.inputs import Source
from neurovec.passes.llvm import OLDEST
from neurovec.passes.measured import Measured, Objective, ObjectSize, Reference, Request
from neurovec.passes.worker import prepare, serve
from neurovec.recipe import Recipe
from neurovec.toolchain.clang import Clang
from neurovec.workers import Worker, WorkerDiedError

_FIRST_SECONDS = 600
_PATIENCE, _LEAST_SECONDS = 4, 1
"""A candidate may take this many times as long as opening the module and running -Oz did."""
_UNKNOWN_SECONDS = 20
_OPEN_MODULES = 16
_keys = itertools.count(1)


class _Worker:
    def __init__(self, clang: Clang) -> None:
        self.cpu_seconds = 0.0
        self._clang = clang
        self.process = Worker(prepare)
        self._opened = OrderedDict[int, None]()
        self.is_closed = False

    def open(self, key: int, arguments: tuple[Any, ...]) -> None:
        if key not in self._opened:
            if len(self._opened) == _OPEN_MODULES:
                self.send(self._opened.popitem(last=False)[0], "close", (), _FIRST_SECONDS)
            self._opened[key] = self.send(key, "open", arguments, _FIRST_SECONDS)
        self._opened.move_to_end(key)

    def send(self, key: int, method: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        """Call a method in the worker. Raises NeurovecError if it fails, crashes or hangs."""
        if self.is_closed:  # Another thread was interrupted.
            raise CancelledError
        start = time.monotonic()
        try:
            result, spent = self.process.call(serve, self._clang, key, method, arguments, seconds)
        except BaseException as error:  # After Ctrl-C too, or the next call would wait for this one.
            self.process.stop()
            self._opened = OrderedDict()
            self.cpu_seconds += min(time.monotonic() - start, seconds)
            if isinstance(error, WorkerDiedError | MemoryError) and not self.is_closed:
                raise NeurovecError("LLVM crashed or hung") from None
            raise CancelledError if self.is_closed else error from None
        self.cpu_seconds += spent
        if isinstance(result, NeurovecError):
            raise result
        return result


class Evaluator:
    def __init__(self, clang: Clang, workers: int = 1) -> None:
        if clang.major < OLDEST:
            raise NeurovecError(
                f"ordering passes needs clang {OLDEST} or later, not {clang.version}; name it with --cc"
            )
        self.clang, self.size = clang, workers
        self._workers, self._idle = [_Worker(clang) for _ in range(workers)], queue.LifoQueue[_Worker]()
        for worker in self._workers:
            self._idle.put(worker)
        self.threads = ThreadPoolExecutor(workers)

    def cpu_seconds(self) -> float:
        """Return the CPU time of the workers and of the calling thread."""
        return time.thread_time() + sum(worker.cpu_seconds for worker in self._workers)

    def object_size(self, contents: bytes) -> ObjectSize:
        with self.worker() as worker:
            size: ObjectSize = worker.send(0, "object_size", (contents,), _FIRST_SECONDS)
        return size

    @contextlib.contextmanager
    def worker(self) -> Iterator[_Worker]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.is_closed = True
            worker.process.stop()

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Module:
    """A module of IR that the workers hold. Its measurements are cached."""

    def __init__(
        self,
        evaluator: Evaluator,
        ir: bytes,
        objective: Objective,
        at_oz: bytes | None = None,
        keeps_debug_info: bool = False,
    ) -> None:
        self.evaluator, self.objective, self._ir, self._at_oz = evaluator, objective, ir, at_oz
        self._key, self._opening = next(_keys), (ir, at_oz, objective, keeps_debug_info)
        self._known: dict[Request, Measured | None] = {}
        self._seconds: float = _UNKNOWN_SECONDS
        self.failures = 0

    @classmethod
    def with_reference(
        cls, evaluator: Evaluator, source: Source, objective: Objective
    ) -> tuple["Module", Reference]:
        """Open a source's IR, and measure clang's -Oz, which differs from libLLVM's. Raises NeurovecError."""
        start = time.monotonic()
        module = cls(evaluator, source.first_ir(), objective, source.oz_ir)
        reference: Reference = module._call("reference", _FIRST_SECONDS)
        module._seconds = _LEAST_SECONDS + _PATIENCE * (time.monotonic() - start)
        return module, reference._replace(is_hosted=reference.is_hosted and source.has_standard_libraries)

    @functools.cached_property
    def features(self) -> tuple[int, ...]:
        """Return the Autophase features before any pass has run. Raises NeurovecError."""
        return tuple(self._call("features", _FIRST_SECONDS))

    def measure(self, request: Request) -> Measured | None:
        """Measure one candidate, or return None if a pass crashed or hung."""
        if request not in self._known:
            try:
                self._known[request] = self._call(
                    "measure", self._seconds * min(_PATIENCE, 1 + len(request.recipe) / 2), request
                )
            except NeurovecError:
                self._known[request], self.failures = None, self.failures + 1
        return self._known[request]

    def measure_all(self, requests: Sequence[Request]) -> list[Measured | None]:
        return list((self.evaluator.threads.map if self.evaluator.size > 1 else map)(self.measure, requests))

    def size_alone_at_oz(self, function: str) -> int:
        """Return a function's size after -Oz's function passes. Raises NeurovecError."""
        return int(self._call("size_alone_at_oz", self._seconds, function))

    def bitcode(self, recipe: Recipe) -> tuple[bytes, Measured]:
        """Apply a recipe, keeping debug information, and count instructions. Raises NeurovecError."""
        whole = Module(self.evaluator, self._ir, Objective.INSTRUCTIONS, self._at_oz, keeps_debug_info=True)
        made: tuple[bytes, Measured] = whole._call("bitcode", _FIRST_SECONDS, recipe)
        return made

    def _call(self, method: str, seconds: float, *arguments: Any) -> Any:
        with self.evaluator.worker() as worker:
            worker.open(self._key, self._opening)
            return worker.send(self._key, method, arguments, seconds)
