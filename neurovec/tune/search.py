"""Keep track of what has been tried, and choose what to try next. Nothing is measured here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from neurovec import records
from neurovec.errors import NeurovecError
from neurovec.plan import Entry, LoopEntry, Plan, PollyEntry
from neurovec.tune.hotspots import Hotspot

Choice = tuple[Hotspot, Entry]

_FINALISTS = 2
_FINAL_PAIRS = 8
_MIN_GAIN = 1.02
_MIN_WINS = 0.75


@dataclass
class History:
    speedups: dict[str, list[float]] = field(default_factory=dict)
    """Each choice has one speed-up for each pair of runs."""
    rejected: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        records.save(path, self)

    @classmethod
    def load(cls, path: Path) -> "History":
        """It is only a cache, so one that can't be read is empty."""
        try:
            return records.load(path, cls, "history")
        except NeurovecError:
            return cls()


@dataclass
class Search:
    shares: Mapping[Hotspot, float]
    """The share of the program's time that each hotspot's speed-ups apply to."""
    is_sampled: bool
    """With samples, one run can time several choices."""
    history: History

    def record(self, entry: Entry, speedups: Iterable[float]) -> None:
        self.history.speedups.setdefault(_key(entry), []).extend(speedups)

    def reject(self, entry: Entry, reason: str) -> None:
        self.history.rejected[_key(entry)] = _escaped(reason)

    def untried(self) -> list[Choice]:
        """List every hotspot's best guess, then their next. Rewrites and Polly gain most, so they lead."""
        ranked = [
            (rank, _kind(entry), -hotspot.heat, number, (hotspot, entry))
            for number, hotspot in enumerate(self.shares)
            for rank, entry in enumerate(hotspot.choices)
            if not self._speedups(entry) and _key(entry) not in self.history.rejected
        ]
        return [item[-1] for item in sorted(ranked)]

    def unsettled(self) -> list[Choice]:
        """List the promising choices that have had too few runs."""
        finalists = (
            (hotspot, entry) for hotspot in self.shares for entry in self._ranked(hotspot)[:_FINALISTS]
        )
        few = (choice for choice in finalists if len(self._speedups(choice[1])) < _FINAL_PAIRS)
        return sorted(few, key=self._saving, reverse=True)

    def together(self, choices: Iterable[Choice]) -> list[Choice]:
        """Pick the first choice, and each later one that can be timed in the same build."""
        picked: list[Choice] = []
        for hotspot, entry in choices:
            if not any(not self.is_sampled or hotspot.overlaps(other) for other, _ in picked):
                picked.append((hotspot, entry))
        return picked

    def best(self) -> list[Choice]:
        """List the winners. A nest is rewritten, or given to Polly, if that saves more than its loops do."""
        winners = [(hotspot, ranked[0]) for hotspot in self.shares if (ranked := self._ranked(hotspot))]
        for outer in sorted(winners, key=lambda choice: len(choice[0].offsets) or math.inf):
            rivals = [choice for choice in winners if outer[0].excludes(choice[0])]
            losers = rivals if self._saving(outer) > sum(map(self._saving, rivals)) else [outer]
            winners = [choice for choice in winners if choice not in losers]
        return winners

    def plan(self, choices: Sequence[Choice], about: Mapping[str, object] | None = None) -> Plan:
        entries = [
            replace(entry, speedup=median(self._speedups(entry) or [0]) or None) for _, entry in choices
        ]
        loops = tuple(entry for entry in entries if isinstance(entry, LoopEntry))
        return Plan(loops, tuple(entry for entry in entries if isinstance(entry, PollyEntry)), about or {})

    def _ranked(self, hotspot: Hotspot) -> list[Entry]:
        """List the profitable choices, best first. Many good runs count for more than a lucky few."""
        own = {
            entry: self._speedups(entry)
            for entry in hotspot.choices
            if _key(entry) not in self.history.rejected
        }
        return sorted(
            (entry for entry in own if is_profitable(own[entry])), key=lambda entry: -_discounted(own[entry])
        )

    def _saving(self, choice: Choice) -> float:
        return self.shares[choice[0]] * (1 - 1 / median(self._speedups(choice[1])))

    def _speedups(self, entry: Entry) -> list[float]:
        return self.history.speedups.get(_key(entry), [])


def is_profitable(speedups: Sequence[float]) -> bool:
    wins = sum(speedup > 1 for speedup in speedups)
    return bool(speedups) and median(speedups) >= _MIN_GAIN and wins >= _MIN_WINS * len(speedups)


def _kind(entry: Entry) -> int:
    return 1 if isinstance(entry, PollyEntry) else 0 if entry.schedule.is_rewrite else 2


def _discounted(speedups: Sequence[float]) -> float:
    return 1 + (median(speedups) - 1) * len(speedups) / (len(speedups) + 0.5)


def _key(entry: Entry) -> str:
    if isinstance(entry, LoopEntry):
        return _escaped(" ".join(map(str, (*entry.anchor, entry.isa, entry.schedule))))
    return _escaped(f"{entry.path} {entry.symbol} {entry.isa}")


def _escaped(text: str) -> str:
    """JSON can't hold the bytes of a path or an output that aren't UTF-8."""
    return text.encode(errors="backslashreplace").decode()
