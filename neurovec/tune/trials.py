"""Build a set of choices, and time it against the baseline in pairs of runs."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from neurovec.errors import NeurovecError
from neurovec.plan import Entry, LoopEntry, PollyEntry
from neurovec.toolchain.polly import polly_pattern
from neurovec.tune.building import Build, Builder, SlowBuildError
from neurovec.tune.options import Options
from neurovec.tune.sampling import Sampler
from neurovec.tune.search import Choice, Search
from neurovec.tune.workload import ChangedOutputError, RejectedError, Runner, TooSlowError

T = TypeVar("T")

_MAX_SPEEDUP = 100
"""A larger speed-up means that the loop's samples were put down to other lines."""
_BUILD_MARGIN = 2
_LEAST_LOSS = 1
"""In seconds."""


@dataclass
class Trials:
    builder: Builder
    runner: Runner
    sampler: Sampler | None
    search: Search
    options: Options
    deadline: float
    choosing_seconds: float
    """What the wrapper adds to a build."""
    build_seconds: float = 0
    """How long the latest build took."""

    def build(self, choices: Sequence[Choice]) -> Build:
        """Build the program with these choices. Raises RejectedError."""
        self.builder.artifacts.forget_all_but(self.builder.baseline.snapshot)
        limit = _BUILD_MARGIN * (self.builder.baseline.seconds + self.choosing_seconds) + self.options.share
        built = self.builder.build(
            self.search.plan(choices), {unit for hotspot, _ in choices for unit in hotspot.units}, limit
        )
        self.build_seconds = built.seconds
        return built

    def measure(self, choices: Sequence[Choice], pairs: int) -> dict[Entry, list[float]]:
        """Return the speed-ups of the choices that work. Bisection finds the others, and rejects them."""
        try:
            built = self.build(choices)
            applied = [choice for choice in choices if self._was_applied(choice[1], built)]
            return self._speedups(applied, built, pairs) if applied else {}
        except RejectedError as error:
            if len(choices) == 1:
                self._reject(choices[0][1], error)
            elif isinstance(error, TooSlowError):  # Bisection would wait as long again at each step.
                self.options.say(f"note: {error}, so these {len(choices)} choices are tried one at a time")
                self.search.suspect(choices)
            else:
                return self._bisect(choices, pairs)
            return {}

    def whole_program(self, built: Build, pairs: int) -> list[float]:
        """Return the whole program's speed-up in each pair of runs. Raises RejectedError."""
        return [before / after for before, after in self._pairs(built, pairs, lambda _: self.runner.run())]

    def _bisect(self, choices: Sequence[Choice], pairs: int) -> dict[Entry, list[float]]:
        found, half = dict[Entry, list[float]](), len(choices) // 2
        for part in (choices[:half], choices[half:]):
            if time.monotonic() + self.build_seconds < self.deadline:
                found |= self.measure(part, pairs)
            else:
                self.search.suspect(part)
        return found

    def _reject(self, entry: Entry, error: RejectedError) -> None:
        if isinstance(error, SlowBuildError):
            self.search.time_out(entry, self.options.share)
            self.options.say(f"skipped {entry}: {error}")
        else:
            speedup = self._one_speedup(error.seconds) if isinstance(error, ChangedOutputError) else None
            self.search.reject(entry, str(error), speedup)
            self.options.say(f"rejected {entry}: {error}")

    def _one_speedup(self, seconds: float | None) -> float:
        """Judge a lone run. The machine may have been busier when the baseline was first timed."""
        if seconds is None or seconds >= self.runner.seconds:
            return 1
        self.builder.artifacts.install(self.builder.baseline.snapshot)
        try:
            return min(self.runner.seconds, self.runner.run()) / seconds
        except RejectedError:  # The next pair of runs reports it.
            return 1

    def _speedups(self, choices: Sequence[Choice], built: Build, pairs: int) -> dict[Entry, list[float]]:
        # A much slower choice needs few runs to show it.
        most_lost = max(_LEAST_LOSS, pairs * self.runner.wall_seconds)
        if (sampler := self.sampler) is None:
            times = self._pairs(built, pairs, lambda _: self.runner.run(), most_lost)
            return {choices[0][1]: [before / after for before, after in times]}
        runs = self._pairs(built, pairs, lambda build: sampler.run(build.snapshot), most_lost)
        return {
            entry: [
                min(_MAX_SPEEDUP, (hotspot.samples(before) + 1) / (hotspot.samples(after) + 1))
                for before, after in runs
            ]
            for hotspot, entry in choices
        }

    def _pairs(
        self, built: Build, count: int, run: Callable[[Build], T], most_lost: float = math.inf
    ) -> list[tuple[T, T]]:
        """Run the baseline and the candidate in pairs. Each goes first in half of them.

        It ends early once the candidate has taken `most_lost` seconds longer than the baseline.
        """
        lost = 0.0

        def one(build: Build) -> T:
            nonlocal lost
            self.builder.artifacts.install(build.snapshot)
            try:
                result = run(build)
            except RejectedError as error:
                if build is built:
                    raise
                advice = ". The sampler's signals cut sleeps short; try --no-sampling" * bool(self.sampler)
                raise NeurovecError(f"with the baseline's build, {error}{advice}") from None
            lost += self.runner.latest_seconds * (1 if build is built else -1)
            return result

        pairs, first = [], random.randrange(2)
        for number in range(count):
            if (first + number) % 2:
                pairs.append((one(self.builder.baseline), one(built)))
            else:
                after = one(built)
                pairs.append((one(self.builder.baseline), after))
            if lost > most_lost:
                break
        return pairs

    def _was_applied(self, entry: Entry, built: Build) -> bool:
        if isinstance(entry, LoopEntry) and (entry.anchor.path, entry.line) not in built.hinted:
            self.search.reject(entry, "LLVM doesn't take it")
            return False
        if isinstance(entry, PollyEntry) and polly_pattern(entry.symbol) not in built.flags:
            self.search.reject(entry, reason := "the wrapper didn't apply it")
            self.options.say(f"rejected {entry}: {reason}")
            return False
        return True
