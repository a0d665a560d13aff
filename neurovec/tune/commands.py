"""Run one of the user's shell commands, so that nothing it starts outlives it."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

_GRACE_SECONDS = 2
_SHOWN_LINES = 15


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it ran out of time."""
    stdout: bytes
    stderr: bytes
    seconds: float

    def failure(self, what: str) -> str:
        """With the end of its output."""
        how = (
            f"was stopped after {self.seconds:.0f} s (see --timeout)"
            if self.status is None
            else f"ended with status {self.status}"
        )
        lines = (self.stderr or self.stdout)[-4000:].decode(errors="replace").splitlines()[-_SHOWN_LINES:]
        return "\n  ".join([f"{what} {how}{':' * bool(lines)}", *lines])


def run_shell(command: str, environment: Mapping[str, str], timeout: float) -> Finished:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            start_new_session=True,
        )
        # `wait` with a time-out would poll, which blurs the time.
        alarm = threading.Timer(timeout, _signal_group, (process.pid, signal.SIGKILL))
        try:
            alarm.start()
            status = process.wait()
            seconds = time.perf_counter() - start
        finally:
            alarm.cancel()
            if process.poll() is None:  # A build tool gets to delete what it has half written.
                _signal_group(process.pid, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            _signal_group(process.pid, signal.SIGKILL)
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return Finished(None if seconds >= timeout else status, stdout.read(), stderr.read(), seconds)


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
