"""Run the user's workload: how long it takes, and whether it still gives the baseline's output."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from neurovec.errors import NeurovecError
from neurovec.processes import Finished
from neurovec.tune.commands import failure, run_shell

_BASELINE_RUNS = 5
_MIN_SECONDS = 0.02
_MAX_SPREAD = 0.15
_TIMEOUT_FACTOR, _TIMEOUT_SECONDS = 10, 5
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)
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
    time_pattern: re.Pattern[str] | None = None


class Runner:
    def __init__(
        self,
        workload: Workload,
        scratch: Path,
        timeout: float,
        check_budget: Callable[[float], None] = lambda _: None,
    ) -> None:
        """Run the baseline, which must be in place, a few times. `check_budget` is told the first time."""
        self._workload, self._scratch = workload, scratch
        self._expected = self._run_baseline(timeout)
        check_budget(self._expected.seconds)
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
        self.spread = median(abs(seconds / self.seconds - 1) for seconds in times)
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
            or (pattern.sub("", self._expected.stdout) if pattern else self._expected.stdout).strip()
        )

    def run(self, variables: Mapping[str, str] | None = None) -> float:
        """Time whichever build is in place. Raises RejectedError."""
        return self._accepted(self.run_unchecked(variables or {}))

    def run_unchecked(self, variables: Mapping[str, str], slowdown: float = 1) -> Finished:
        limit = slowdown * (_TIMEOUT_FACTOR * self.wall_seconds + _TIMEOUT_SECONDS)
        return run_shell(self._workload.command, {**os.environ, **variables}, limit)

    def _run_baseline(self, timeout: float) -> Finished:
        done = run_shell(self._workload.command, os.environ, timeout)
        if done.returncode:
            raise NeurovecError(failure("--run", done))
        self._time(done, NeurovecError)
        return done

    def _accepted(self, done: Finished) -> float:
        if done.returncode:
            raise RejectedError(failure("the run", done))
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
            path.write_bytes(run.stdout.encode(errors="surrogateescape"))
        limit = 60 + _TIMEOUT_FACTOR * self.wall_seconds
        checked = run_shell(
            command, {**os.environ, **{name: str(path) for name, path in files.items()}}, limit
        )
        if checked.returncode:
            raise RejectedError(failure("--check", checked))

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

    def _same(self, text: str, expected: str) -> bool:
        if pattern := self._workload.time_pattern:
            text, expected = pattern.sub("", text), pattern.sub("", expected)
        if text == expected or not self._workload.tolerance:
            return text == expected
        mine, theirs = _NUMBER.split(text), _NUMBER.split(expected)
        return mine[::2] == theirs[::2] and all(map(self._is_close, mine[1::2], theirs[1::2]))

    def _is_close(self, one: str, other: str) -> bool:
        if one.lstrip("+-").isdigit() and other.lstrip("+-").isdigit():
            return one == other
        tolerance = self._workload.tolerance  # Near zero, as for a residual, its square counts.
        return math.isclose(float(one), float(other), rel_tol=tolerance, abs_tol=tolerance**2)
