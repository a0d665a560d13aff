"""Run one of the user's shell commands, so that nothing it starts outlives it."""

from collections.abc import Mapping

from neurovec.processes import Finished, run

_SHOWN_LINES = 15


def run_shell(command: str, environment: Mapping[str, str], timeout: float) -> Finished:
    return run(["sh", "-c", command], env=environment, timeout=timeout, own_group=True)


def failure(what: str, done: Finished) -> str:
    """Say how a command failed, and quote the end of its output."""
    stopped = f"was stopped after {done.seconds:.0f} s (see --timeout)"
    how = stopped if done.timed_out else f"ended with status {done.returncode}"
    lines = (done.stderr or done.stdout)[-4000:].splitlines()[-_SHOWN_LINES:]
    return "\n  ".join([f"{what} {how}{':' * bool(lines)}", *lines])
