"""Run the compiler so that signals, terminals and exit statuses behave as if the wrapper weren't there.

It stands apart from `neurovec.processes` and `neurovec.workers` because importing `subprocess` or
`multiprocessing` takes longer than a whole cache hit, and because it passes signals and a terminal through.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING or sys.implementation.name != "cpython":
    import signal
    from collections.abc import Callable
    from typing import NoReturn
else:  # The same module, without the enums that take longer to build than a cache hit.
    import _signal as signal

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.005
_unfinished: set[str] = set()


class _Interrupted(BaseException):
    pass


def undo_python_start_up() -> None:
    """Undo Python's handler for Ctrl-C, and the UTF-8 locale that it puts in place of the C one."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.environ.get("LC_CTYPE") == "C.UTF-8" and os.access("/proc/self/environ", os.R_OK):
        with open("/proc/self/environ", "rb") as stream:
            original = [entry[9:] for entry in stream.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        del os.environ["LC_CTYPE"]
        if original:
            os.environb[b"LC_CTYPE"] = original[0]


def has_standard_streams() -> bool:
    """Tell whether all three streams are open. Otherwise our own files would take their numbers."""
    return None not in (sys.stdin, sys.stdout, sys.stderr)


def appearance() -> tuple[object, ...]:
    """Give what clang looks at to colour and wrap its diagnostics."""
    return os.isatty(2), *map(os.environ.get, ("TERM", "NO_COLOR", "COLUMNS"))


def become(command: list[str]) -> "NoReturn":
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


def exit_like(status: int) -> "NoReturn":
    """End as a child with this status did. A negative status is a signal."""
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


def remove_if_ended(path: str) -> None:
    """From now on a signal takes this output with it. The next build would count it as finished."""
    _unfinished.add(path)
    for number in _ENDING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _abandon)


def remove_unfinished() -> None:
    for path in filter(os.path.isfile, _unfinished):
        os.unlink(path)


def _abandon(number: int, _: object = None) -> "NoReturn":
    try:
        remove_unfinished()
    finally:
        exit_like(-number)


def exit_with(output: tuple[bytes, bytes], status: int) -> "NoReturn":
    """Pass on what a compile wrote to stdout and stderr, and how it ended."""
    for descriptor, data in enumerate(output, start=1):
        try:
            write(descriptor, data)
        except OSError:
            continue
    exit_like(status)


def scratch_file(data: bytes = b"") -> int:
    """Make a file with no name, which children can open as /dev/fd/N and no kill can leave behind."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("neurovec")
    else:
        import tempfile

        descriptor, name = tempfile.mkstemp()
        os.unlink(name)
    os.set_inheritable(descriptor, True)
    write(descriptor, data)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def take(descriptor: int) -> bytes:
    """Read a scratch file and close it."""
    with open(descriptor, "rb") as stream:
        stream.seek(0)
        return stream.read()


def run(command: list[str], seconds: float = 0) -> tuple[int | None, tuple[bytes, bytes]]:
    """Run a command. Give its status, or None after `seconds`, and its stdout and stderr."""
    stdout = scratch_file()
    reader, writer = _terminal() if os.isatty(2) else os.pipe()

    def start() -> int:
        actions = [(os.POSIX_SPAWN_DUP2, stdout, 1), (os.POSIX_SPAWN_DUP2, writer, 2)]
        return os.posix_spawn(
            command[0], command, os.environ, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON
        )

    status, stderr = _supervise(start, reader, writer, seconds)
    return status, (take(stdout), stderr)


def fork(work: "Callable[[], bytes]", seconds: float) -> tuple[int | None, bytes]:
    """Do `work` in a silent copy of this process. The status is None after `seconds`."""
    reader, writer = os.pipe()

    def start() -> int:
        if child := os.fork():
            return child
        try:
            # It keeps our handlers, so a signal unwinds it, which ends its compiler and removes its files.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(
                signal.ITIMER_REAL, seconds + 2 * _GRACE_SECONDS
            )  # In case the parent is killed.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for standard in (0, 1, 2):
                os.dup2(nowhere, standard)
            os.close(reader)
            write(writer, work())
            os._exit(0)
        finally:
            os._exit(1)

    return _supervise(start, reader, writer, seconds)


def _supervise(
    start: "Callable[[], int]", reader: int, writer: int, seconds: float
) -> tuple[int | None, bytes]:
    """Collect a child's output until it ends. A signal that ends the build ends the child, then us."""

    def interrupt(number: int, _: object) -> None:
        for ignored in handled:
            signal.signal(ignored, signal.SIG_IGN)
        raise _Interrupted(number)

    before = {number: signal.getsignal(number) for number in (*_ENDING, signal.SIGALRM)}
    handled = [number for number, handler in before.items() if handler in (signal.SIG_DFL, _abandon)]
    child, chunks = 0, []
    try:
        for number in handled:
            signal.signal(number, interrupt)
        try:
            child = start()
        finally:
            os.close(writer)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while chunk := _read(reader):
            chunks.append(chunk)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), b"".join(chunks)
    except _Interrupted as interruption:
        number = interruption.args[0]
        if child:
            _end(child, signal.SIGTERM if number == signal.SIGALRM else number)
        if number != signal.SIGALRM:
            _abandon(number)
        return None, b""
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number in handled:
            signal.signal(number, before[number])
        os.close(reader)


def _end(child: int, number: int) -> None:
    # Ctrl-C has reached the child already, and a second signal would cut its clean-up short.
    for patience, then in ((0.05, number), (_GRACE_SECONDS, signal.SIGKILL), (_GRACE_SECONDS, 0)):
        deadline = time.monotonic() + patience
        try:
            while time.monotonic() < deadline:
                if os.waitpid(child, os.WNOHANG)[0]:
                    return
                time.sleep(_POLL_SECONDS)
        except ChildProcessError:
            return
        os.kill(child, then)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except OSError:  # A terminal's way to say that the other side has closed.
        return b""


def _terminal() -> tuple[int, int]:
    """Open a stand-in for the user's terminal, so that clang picks the same colours and width."""
    import termios
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    termios.tcsetwinsize(writer, termios.tcgetwinsize(2))
    return reader, writer
