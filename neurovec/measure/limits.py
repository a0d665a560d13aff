"""Run a child within limits of CPU time and memory, and see how busy a core is."""

import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from neurovec.processes import Finished, children_seconds, run

_MEMORY_BYTES = 4 << 30


def run_limited(command: Sequence[str | Path], cpu_seconds: float, limits_memory: bool = True) -> Finished:
    """The limit is on CPU time, so that other work on the machine can't make a compile look slow."""
    memory = _MEMORY_BYTES if limits_memory else None
    return run(command, cpu_limit=cpu_seconds, timeout=60 + cpu_seconds, memory_limit=memory)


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
            time.process_time() + children_seconds(),
        )
