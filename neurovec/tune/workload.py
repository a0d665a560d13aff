"""Run the user's workload: how long it takes, and whether it still gives the baseline's output."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from neurovec.errors import NeurovecError
from neurovec.tune.commands import Finished, run_shell

_BASELINE_RUNS = 5
_MIN_SECONDS = 0.02
_MAX_SPREAD = 0.15
_PATIENCE, _PATIENCE_SECONDS = 10, 5
_NUMBER = re.compile(rb"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_VARIES = (
    "the output of --run varies between runs of the same build. Judge it with --check CMD,"
    " or name a time that it prints with --time-pattern"
)


class RejectedError(Exception):
    """A candidate doesn't behave as the baseline does. The message says how."""


@dataclass(frozen=True)
class Workload:
    command: str
    check: str | None = None
    tolerance: float = 0
    time_pattern: re.Pattern[bytes] | None = None


class Runner:
    def __init__(
        self,
        workload: Workload,
        scratch: Path,
        timeout: float,
        afford: Callable[[float], None] = lambda _: None,
    ) -> None:
        """Runs the baseline, which must be in place, a few times. `afford` is told the first one's time."""
        self._workload, self._scratch = workload, scratch
        self._expected = self._run_baseline(timeout)
        afford(self._expected.seconds)
        runs = [self._run_baseline(timeout) for _ in range(_BASELINE_RUNS)]
        self.wall_seconds = median(run.seconds for run in runs)
        # Standard error counts only if it is steady, since timings and progress go there.
        self._compares_stderr = all(self._same(run.stderr, self._expected.stderr) for run in runs)
        try:
            times = [self._accepted(run) for run in runs]
        except RejectedError as error:
            problem = f"with no change to the build, {error}" if workload.check else _VARIES
            raise NeurovecError(problem) from None
        self.seconds = median(times)
        self.spread = median(abs(each / self.seconds - 1) for each in times)
        if self.wall_seconds < _MIN_SECONDS:
            raise NeurovecError(
                f"--run takes {1000 * self.wall_seconds:.0f} ms, too short to time; give it more work"
            )
        if self.spread > _MAX_SPREAD:
            raise NeurovecError(
                f"--run is too noisy to tune: its time varies by {self.spread:.0%} between runs of the same"
                " build. Stop other work, or give it a steadier workload"
            )

    @property
    def sees_results(self) -> bool:
        pattern = self._workload.time_pattern
        return bool(
            self._workload.check
            or (pattern.sub(b"", self._expected.stdout) if pattern else self._expected.stdout).strip()
        )

    def run(self, variables: Mapping[str, str] | None = None) -> float:
        """The time of whichever build is in place. Raises RejectedError."""
        return self._accepted(self.run_unchecked(variables or {}))

    def run_unchecked(self, variables: Mapping[str, str], patience: float = 1) -> Finished:
        limit = patience * (_PATIENCE * self.wall_seconds + _PATIENCE_SECONDS)
        return run_shell(self._workload.command, {**os.environ, **variables}, limit)

    def _run_baseline(self, timeout: float) -> Finished:
        done = run_shell(self._workload.command, os.environ, timeout)
        if done.status != 0:
            raise NeurovecError(done.failure("--run"))
        self._time(done, NeurovecError)
        return done

    def _accepted(self, done: Finished) -> float:
        if done.status != 0:
            raise RejectedError(done.failure("the run"))
        if self._workload.check:
            self._check(self._workload.check, done)
        elif not self._same(done.stdout, self._expected.stdout):
            raise RejectedError("it changes the output")
        elif self._compares_stderr and not self._same(done.stderr, self._expected.stderr):
            raise RejectedError("it changes standard error; if that holds a time, give --time-pattern")
        return self._time(done, RejectedError)

    def _check(self, command: str, done: Finished) -> None:
        files = {"NEUROVEC_OUTPUT": self._scratch / "output", "NEUROVEC_EXPECTED": self._scratch / "expected"}
        for path, run in zip(files.values(), (done, self._expected), strict=True):
            path.write_bytes(run.stdout)
        limit = 60 + _PATIENCE * self.wall_seconds
        checked = run_shell(command, {**os.environ, **{name: str(x) for name, x in files.items()}}, limit)
        if checked.status != 0:
            raise RejectedError(checked.failure("--check"))

    def _time(self, done: Finished, error: type[Exception]) -> float:
        if (pattern := self._workload.time_pattern) is None:
            return done.seconds
        try:
            total = sum(
                float(found[1]) for text in (done.stdout, done.stderr) for found in pattern.finditer(text)
            )
        except (ValueError, TypeError):
            total = 0
        if not 0 < total < math.inf:
            raise error("--time-pattern finds no positive number in what --run prints")
        return total

    def _same(self, text: bytes, expected: bytes) -> bool:
        if pattern := self._workload.time_pattern:
            text, expected = pattern.sub(b"", text), pattern.sub(b"", expected)
        if text == expected or not self._workload.tolerance:
            return text == expected
        mine, theirs = _NUMBER.split(text), _NUMBER.split(expected)
        return mine[::2] == theirs[::2] and all(map(self._is_close, mine[1::2], theirs[1::2]))

    def _is_close(self, one: bytes, other: bytes) -> bool:
        if one.lstrip(b"+-").isdigit() and other.lstrip(b"+-").isdigit():
            return one == other
        tolerance = self._workload.tolerance  # Near zero, as for a residual, its square counts.
        return math.isclose(float(one), float(other), rel_tol=tolerance, abs_tol=tolerance**2)
