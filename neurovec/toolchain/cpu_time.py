"""Time a compile, and cut it off, by CPU time, which other work on the machine hardly changes."""

import os
import resource
import subprocess
from collections.abc import Sequence
from pathlib import Path

from neurovec.toolchain.clang import Clang

_MARGIN = 0.9
"""The kernel enforces a limit by a coarser clock than the one that it reports."""


class CutOffError(Exception):
    """A compile reached its limit of CPU time."""


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_within(
    cpu_limit: int, clang: Clang, arguments: Sequence[str], cwd: Path, timeout: float
) -> "subprocess.CompletedProcess[str]":
    """Like `Clang.run`. The limit also holds for the processes that a shim or the driver starts."""
    ceiling = resource.getrlimit(resource.RLIMIT_CPU)[1]
    seconds = cpu_limit if ceiling == resource.RLIM_INFINITY else min(cpu_limit, ceiling)
    before = children_seconds()
    done = subprocess.run(
        [clang.path, *arguments],
        cwd=cwd,
        timeout=timeout,
        env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        # The hard limit kills outright. A soft one would have clang report a crash, or dump core.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
    )
    if done.returncode != 0 and children_seconds() - before > _MARGIN * cpu_limit:
        raise CutOffError
    return done
