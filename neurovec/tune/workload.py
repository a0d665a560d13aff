"""Run the user's workload: how long it takes, and whether it still gives the baseline's output."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from neurovec.errors import NeurovecError
from neurovec.processes import Finished
from neurovec.tune import outputs
from neurovec.tune.commands import failure, run_shell

REORDERING_TOLERANCE = 1e-4
_BASELINE_RUNS = 5
_MIN_SECONDS = 0.02
_MAX_SPREAD = 0.15
_TIMEOUT_FACTOR, _TIMEOUT_SECONDS = 10, 5
_HOPELESS_FACTOR = 3
_VARIES = (
    "the output of --run varies between runs of the same build. Judge it with --check CMD,"
    " or name a time that it prints with --time-pattern"
)


class RejectedError(Exception):
    """A candidate doesn't behave as the baseline does. The message says how."""


class TooSlowError(RejectedError):
    """A candidate's run or build was stopped."""


class ChangedOutputError(RejectedError):
    """The last line of the message says what would accept the output."""

    def __init__(self, message: str, seconds: float | None) -> None:
        """The run's time is None if `--time-pattern` found none."""
        super().__init__(message)
        self.seconds = seconds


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
        share: float = math.inf,
        may_reorder: bool = True,
    ) -> None:
        """Run the baseline, which must be in place, a few times. `check_budget` is told the first time.

        A later run that takes several times as long, and `share` seconds more, is stopped.
        """
        self._workload, self._scratch = workload, scratch
        self._accepting = "--tolerance" if may_reorder else "--fp-reorder --tolerance"
        self._expected = self._run_baseline(timeout)
        check_budget(self._expected.seconds)
        runs = [self._run_baseline(timeout) for _ in range(_BASELINE_RUNS)]
        self.wall_seconds = median(run.seconds for run in runs)
        self.latest_seconds = self.wall_seconds
        self.seconds = median(self._time(run, NeurovecError) for run in runs)
        self._longest = _TIMEOUT_FACTOR * self.wall_seconds + _TIMEOUT_SECONDS
        self._limit = min(self._longest, _HOPELESS_FACTOR * self.wall_seconds + max(share, _TIMEOUT_SECONDS))
        # Standard error counts only if it is steady, since timings and progress go there. A wide tolerance
        # mustn't make them look steady, or it would reject what a narrow one accepts.
        noise = [difference for run in runs for difference in self._in_stderr(run)]
        self._is_stderr_steady = outputs.is_within(noise, REORDERING_TOLERANCE)
        self._compares_stderr = self._is_stderr_steady and outputs.is_within(noise, workload.tolerance)
        try:
            times = [self._accepted(run) for run in runs]
        except RejectedError as error:
            problem = f"with no change to the build, {error}" if workload.check else _VARIES
            raise NeurovecError(problem) from None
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
        done = run_shell(self._workload.command, {**os.environ, **(variables or {})}, self._limit)
        self.latest_seconds = done.seconds
        return self._accepted(done)

    def run_unchecked(self, variables: Mapping[str, str], slowdown: float) -> Finished:
        return run_shell(self._workload.command, {**os.environ, **variables}, slowdown * self._longest)

    def _run_baseline(self, timeout: float) -> Finished:
        done = run_shell(self._workload.command, os.environ, timeout)
        if done.returncode:
            raise NeurovecError(failure("--run", done))
        self._time(done, NeurovecError)
        return done

    def _accepted(self, done: Finished) -> float:
        if done.timed_out:
            usual = f"it usually takes {self.wall_seconds:.2f} s"
            raise TooSlowError(f"the run was stopped after {done.seconds:.0f} s; {usual}")
        if done.returncode:
            raise RejectedError(failure("the run", done))
        if self._workload.check:
            self._check(self._workload.check, done)
        else:
            self._compare(done)
        return self._time(done, RejectedError)

    def _compare(self, done: Finished) -> None:
        tolerance = self._workload.tolerance
        printed = list(self._differences(done.stdout, self._expected.stdout))
        # The tolerance that we name must hold for all that would be compared under it.
        logged = list(self._in_stderr(done)) if self._is_stderr_steady else []
        if not outputs.is_within(printed, tolerance):
            what = "it changes the output"
        elif self._compares_stderr and not outputs.is_within(logged, tolerance):
            what = "it changes standard error; if that holds a time, give --time-pattern"
        else:
            return
        seconds = None
        with contextlib.suppress(RejectedError):  # The time may be missing too.
            seconds = self._time(done, RejectedError)
        lines = outputs.described(printed + logged, tolerance, self._accepting)
        raise ChangedOutputError("\n  ".join([what, *lines]), seconds)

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

    def _in_stderr(self, done: Finished) -> Iterator[outputs.Difference]:
        return self._differences(done.stderr, self._expected.stderr, " of standard error")

    def _differences(self, text: str, expected: str, stream: str = "") -> Iterator[outputs.Difference]:
        if pattern := self._workload.time_pattern:
            text, expected = pattern.sub("", text), pattern.sub("", expected)
        return outputs.differences(text, expected, stream)
