"""Time a compile, and cut it off, by CPU time, which other work on the machine hardly changes."""

import contextlib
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
    before = children_seconds()
    with subprocess.Popen(
        [clang.path, *arguments],
        cwd=cwd,
        env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
    ) as child:
        try:
            # From outside, because Python's fork handlers would swallow an interrupt. The hard limit kills
            # outright, where a soft one would have clang report a crash. The user's own may be lower, and
            # only Linux has this call; the compile is then judged by its time once it ends.
            with contextlib.suppress(PermissionError, ProcessLookupError, AttributeError):
                resource.prlimit(child.pid, resource.RLIMIT_CPU, (cpu_limit, cpu_limit))
            output, diagnostics = child.communicate(timeout=timeout)
        except BaseException:
            child.kill()
            raise
    if child.returncode != 0 and children_seconds() - before > _MARGIN * cpu_limit:
        raise CutOffError
    return subprocess.CompletedProcess(child.args, child.returncode, output, diagnostics)
