"""Run a program within limits of time and memory, and collect its output."""

import contextlib
import math
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_GRACE_SECONDS = 2
_CPU_MARGIN, _KILLED_MARGIN = 0.9, 0.5
"""The kernel enforces a limit by a coarser clock than it reports, and on a busy core the two drift apart."""

# A worker that is forked in the middle of a spawn would hold the command's pipes open for ever.
_spawning = threading.Lock()
os.register_at_fork(
    before=_spawning.acquire, after_in_parent=_spawning.release, after_in_child=_spawning.release
)


class Finished(NamedTuple):
    """How a program ended. Its output is UTF-8, and other bytes are kept as surrogate escapes."""

    returncode: int
    """A negative one is a signal."""
    stdout: str
    stderr: str
    seconds: float
    cpu_seconds: float
    timed_out: bool
    """It was killed at one of its two limits of time."""


def run(
    command: Sequence[str | Path],
    *,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    timeout: float | None = None,
    cpu_limit: float | None = None,
    memory_limit: int | None = None,
    own_group: bool = False,
) -> Finished:
    """Run `command` to its end. Raises OSError if it can't be started.

    `cpu_limit` is in seconds of CPU time, rounded up, which other work on the machine hardly changes.
    With `own_group`, nothing that the command starts outlives it, and its wall time is exact.
    """
    with contextlib.ExitStack() as stack:
        # A process that is left in the background would keep a pipe open.
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(2 * own_group)]
        start, cpu_start = time.perf_counter(), children_seconds()
        with _spawning:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
                stdout=files[0] if files else subprocess.PIPE,
                stderr=files[1] if files else subprocess.PIPE,
                start_new_session=own_group,
            )
        stack.enter_context(child)
        stack.callback(_end_group if own_group else subprocess.Popen.kill, child)
        _limit(child.pid, resource.RLIMIT_CPU, cpu_limit)
        _limit(child.pid, resource.RLIMIT_AS, memory_limit)
        if own_group and timeout is not None:  # Waiting with a time-out would poll, which blurs the time.
            alarm = threading.Timer(timeout, _signal_group, (child.pid, signal.SIGKILL))
            stack.callback(alarm.cancel)
            alarm.start()
        try:
            outputs: Sequence[bytes] = child.communicate(stdin, None if own_group else timeout)
        except subprocess.TimeoutExpired as expired:
            child.kill()
            outputs = expired.stdout or b"", expired.stderr or b""
        status = child.wait()
        seconds, cpu_seconds = time.perf_counter() - start, children_seconds() - cpu_start
        for file in files:
            file.seek(0)
        stdout, stderr = [file.read() for file in files] or outputs
    margin = _KILLED_MARGIN if status == -signal.SIGKILL else _CPU_MARGIN
    is_late = seconds >= (timeout or math.inf) or cpu_seconds > margin * math.ceil(cpu_limit or 1e9)
    return Finished(status, _text(stdout), _text(stderr), seconds, cpu_seconds, status != 0 and is_late)


def children_seconds() -> float:
    """The CPU time of all children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _text(output: bytes) -> str:
    return output.decode(errors="surrogateescape")


def _limit(process: int, kind: int, amount: float | None) -> None:
    # From outside, because Python's fork handlers would swallow an interrupt. A hard limit kills outright,
    # where a soft one would have clang report a crash. The user's own may be lower. Only Linux has this call.
    if amount:
        with contextlib.suppress(PermissionError, ProcessLookupError, AttributeError):
            resource.prlimit(process, kind, (math.ceil(amount), math.ceil(amount)))


def _end_group(leader: "subprocess.Popen[bytes]") -> None:
    if leader.poll() is None:  # A build tool gets to delete what it has half written.
        _signal_group(leader.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            leader.wait(_GRACE_SECONDS)
    _signal_group(leader.pid, signal.SIGKILL)
    leader.wait()


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
