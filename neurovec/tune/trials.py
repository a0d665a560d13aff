"""Build a set of choices, and time it against the baseline in pairs of runs."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from neurovec.errors import NeurovecError
from neurovec.plan import Entry, LoopEntry, PollyEntry
from neurovec.toolchain.polly import polly_pattern
from neurovec.tune.building import Build, Builder
from neurovec.tune.sampling import Sampler
from neurovec.tune.search import Choice, Search
from neurovec.tune.workload import RejectedError, Runner

T = TypeVar("T")

_MAX_SPEEDUP = 20
"""A larger speed-up means that the loop's samples were put down to other lines."""


@dataclass
class Trials:
    builder: Builder
    runner: Runner
    sampler: Sampler | None
    search: Search
    say: Callable[[str], None]
    build_seconds: float = 0
    """How long the latest build took."""

    def build(self, choices: Sequence[Choice]) -> Build:
        """Build the program with these choices. Raises RejectedError."""
        self.builder.artifacts.forget_all_but(self.builder.baseline.snapshot)
        built = self.builder.build(
            self.search.plan(choices), {unit for hotspot, _ in choices for unit in hotspot.units}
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
            if len(choices) > 1:
                half = len(choices) // 2
                return self.measure(choices[:half], pairs) | self.measure(choices[half:], pairs)
            self.search.reject(choices[0][1], str(error))
            self.say(f"rejected {choices[0][1]}: {error}")
            return {}

    def whole_program(self, built: Build, pairs: int) -> list[float]:
        """Return the whole program's speed-up in each pair of runs. Raises RejectedError."""
        return [before / after for before, after in self._pairs(built, pairs, lambda _: self.runner.run())]

    def _speedups(self, choices: Sequence[Choice], built: Build, pairs: int) -> dict[Entry, list[float]]:
        if (sampler := self.sampler) is None:
            return {choices[0][1]: self.whole_program(built, pairs)}
        runs = self._pairs(built, pairs, lambda build: sampler.run(build.snapshot))
        return {
            entry: [
                min(_MAX_SPEEDUP, (hotspot.samples(before) + 1) / (hotspot.samples(after) + 1))
                for before, after in runs
            ]
            for hotspot, entry in choices
        }

    def _pairs(self, built: Build, count: int, run: Callable[[Build], T]) -> list[tuple[T, T]]:
        """Run the baseline and the candidate in pairs. Each goes first in half of them."""

        def one(build: Build) -> T:
            self.builder.artifacts.install(build.snapshot)
            try:
                return run(build)
            except RejectedError as error:
                if build is built:
                    raise
                advice = ". The sampler's signals cut sleeps short; try --no-sampling" * bool(self.sampler)
                raise NeurovecError(f"with the baseline's build, {error}{advice}") from None

        pairs, first = [], random.randrange(2)
        for number in range(count):
            if (first + number) % 2:
                pairs.append((one(self.builder.baseline), one(built)))
            else:
                after = one(built)
                pairs.append((one(self.builder.baseline), after))
        return pairs

    def _was_applied(self, entry: Entry, built: Build) -> bool:
        if isinstance(entry, LoopEntry) and (entry.anchor.path, entry.line) not in built.hinted:
            self.search.reject(entry, "LLVM doesn't take it")
            return False
        if isinstance(entry, PollyEntry) and polly_pattern(entry.symbol) not in built.flags:
            self.search.reject(entry, reason := "the wrapper didn't apply it")
            self.say(f"rejected {entry}: {reason}")
            return False
        return True
