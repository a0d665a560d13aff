"""What has been tried, what to try next, and the best choices so far. It measures nothing itself."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from neurovec.files import write_whole
from neurovec.plan import Entry, LoopEntry, Plan, PollyEntry
from neurovec.tune.spots import HotSpot

Choice = tuple[HotSpot, Entry]

_VERSION = 1
_FINALISTS = 2
_FINAL_PAIRS = 8
_MIN_GAIN = 1.02
_MIN_WINS = 0.75


@dataclass
class History:
    speedups: dict[str, list[float]] = field(default_factory=dict)
    """One for each pair of runs, by choice."""
    rejected: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_whole(path, json.dumps({"version": _VERSION, **vars(self)}).encode())

    @classmethod
    def load(cls, path: Path) -> "History":
        """It is only a cache, so one that can't be read is empty."""
        try:
            fields = json.loads(path.read_bytes())
            return cls(fields["speedups"], fields["rejected"]) if fields["version"] == _VERSION else cls()
        except (OSError, ValueError, KeyError, TypeError):
            return cls()


@dataclass
class Search:
    shares: Mapping[HotSpot, float]
    """Of the time that a spot's speed-ups are about."""
    tells_apart: bool
    history: History

    def record(self, entry: Entry, speedups: Iterable[float]) -> None:
        self.history.speedups.setdefault(_key(entry), []).extend(speedups)

    def reject(self, entry: Entry, reason: str) -> None:
        self.history.rejected[_key(entry)] = reason

    def untried(self) -> list[Choice]:
        """Polly first, since it can gain most. Every loop's likeliest hint comes before any loop's next."""
        ranked = [
            (rank, spot.lines is not None, -spot.heat, number, (spot, entry))
            for number, spot in enumerate(self.shares)
            for rank, entry in enumerate(spot.choices)
            if not self._speedups(entry) and _key(entry) not in self.history.rejected
        ]
        return [item[-1] for item in sorted(ranked)]

    def unsettled(self) -> list[Choice]:
        """The promising choices that rest on few runs."""
        finalists = ((spot, entry) for spot in self.shares for entry in self._ranked(spot)[:_FINALISTS])
        few = (each for each in finalists if len(self._speedups(each[1])) < _FINAL_PAIRS)
        return sorted(few, key=self._saving, reverse=True)

    def together(self, choices: Iterable[Choice]) -> list[Choice]:
        """The first of these, and each later one that can be timed in the same build."""
        picked: list[Choice] = []
        for spot, entry in choices:
            if not any(not self.tells_apart or spot.overlaps(other) for other, _ in picked):
                picked.append((spot, entry))
        return picked

    def best(self) -> list[Choice]:
        """A function gets Polly if that saves more than the hints in it do."""
        winners = [(spot, ranked[0]) for spot in self.shares if (ranked := self._ranked(spot))]
        for polly in [each for each in winners if isinstance(each[1], PollyEntry)]:
            rivals = [each for each in winners if polly[0].excludes(each[0])]
            losers = rivals if self._saving(polly) > sum(map(self._saving, rivals)) else [polly]
            winners = [each for each in winners if each not in losers]
        return winners

    def plan(self, choices: Sequence[Choice], about: Mapping[str, object] | None = None) -> Plan:
        entries = [
            replace(entry, speedup=median(self._speedups(entry) or [0]) or None) for _, entry in choices
        ]
        loops = tuple(each for each in entries if isinstance(each, LoopEntry))
        return Plan(loops, tuple(each for each in entries if isinstance(each, PollyEntry)), about or {})

    def _ranked(self, spot: HotSpot) -> list[Entry]:
        """Those that pay, best first. One that has held over many runs goes before a lucky one."""
        own = {x: self._speedups(x) for x in spot.choices if _key(x) not in self.history.rejected}
        return sorted((x for x in own if pays(own[x])), key=lambda x: -_cautious(own[x]))

    def _saving(self, choice: Choice) -> float:
        return self.shares[choice[0]] * (1 - 1 / median(self._speedups(choice[1])))

    def _speedups(self, entry: Entry) -> list[float]:
        return self.history.speedups.get(_key(entry), [])


def pays(speedups: Sequence[float]) -> bool:
    wins = sum(each > 1 for each in speedups)
    return bool(speedups) and median(speedups) >= _MIN_GAIN and wins >= _MIN_WINS * len(speedups)


def _cautious(speedups: Sequence[float]) -> float:
    return 1 + (median(speedups) - 1) * len(speedups) / (len(speedups) + 0.5)


def _key(entry: Entry) -> str:
    if isinstance(entry, LoopEntry):
        return " ".join(map(str, (*entry.anchor, entry.isa, entry.hint)))
    return f"{entry.path} {entry.symbol} {entry.isa}"
