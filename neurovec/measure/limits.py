"""Run a child within limits of CPU time and memory, and see how busy a core is."""

import contextlib
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

_MEMORY_BYTES = 4 << 30
_POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None when it ran out of time."""
    output: str
    cpu_seconds: float


def run_limited(command: Sequence[str | Path], cpu_seconds: float, limits_memory: bool = True) -> Finished:
    """The limit is on CPU time, so that other work on the machine can't make a compile look slow."""
    before = _children_seconds()
    with tempfile.TemporaryFile() as output:
        child = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)
        try:
            with contextlib.suppress(psutil.Error, AttributeError):
                if limits_memory:
                    child.rlimit(psutil.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
            start = time.monotonic()
            while (status := child.poll()) is None:
                elapsed = time.monotonic() - start
                if elapsed > cpu_seconds and (
                    sum(child.cpu_times()[:2]) > cpu_seconds or elapsed > 60 + cpu_seconds
                ):
                    break
                time.sleep(_POLL_SECONDS)
        finally:
            if child.poll() is None:
                child.kill()
                child.wait()
        output.seek(0)
        return Finished(status, output.read().decode(errors="replace"), _children_seconds() - before)


def pin(core: int) -> None:
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        process.cpu_affinity([core])


class LoadWatch:
    def __init__(self, core: int) -> None:
        self._core = core
        self._start = self._read()

    def lap(self) -> float:
        """The share of the core that other processes took since the last lap."""
        start, self._start = self._start, self._read()
        wall, busy, own = (now - then for now, then in zip(self._start, start, strict=True))
        return max(0.0, (busy - own) / wall)

    def _read(self) -> tuple[float, float, float]:
        times = psutil.cpu_times(percpu=True)[self._core]
        return (
            time.monotonic(),
            times.user + times.nice + times.system,
            time.process_time() + _children_seconds(),
        )


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
