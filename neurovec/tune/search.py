"""Keep track of what has been tried, and choose what to try next. Nothing is measured here.

The wrapper's default for a loop stands until runs show that plain code or a rival is faster.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from neurovec.plan import Entry, LoopEntry, Plan, PollyEntry
from neurovec.tune.history import History, escaped
from neurovec.tune.hotspots import Hotspot

Choice = tuple[Hotspot, Entry]

_FINALISTS = 2
_FINAL_PAIRS = 8
_MIN_GAIN = 1.02
_MIN_WINS = 0.75
_CLEARLY_SLOWER = 0.9
_NOTABLY_FASTER = 1.05


@dataclass
class Search:
    shares: Mapping[Hotspot, float]
    """The share of the program's time that each hotspot's speed-ups apply to."""
    is_sampled: bool
    """With samples, one run can time several choices."""
    history: History
    minor: Sequence[Hotspot] = ()
    """These are too small to time, and keep their defaults."""
    _dropped: set[Entry] = field(default_factory=set)

    def record(self, entry: Entry, speedups: Iterable[float]) -> None:
        self.history.speedups.setdefault(_key(entry), []).extend(speedups)
        self.history.suspects = [key for key in self.history.suspects if key != _key(entry)]

    def reject(self, entry: Entry, reason: str, speedup: float | None = None) -> None:
        """A speed-up goes with a choice that changed the output."""
        self.history.rejected[_key(entry)] = escaped(reason)
        if speedup:
            self.history.changed_output[_key(entry)] = speedup

    def time_out(self, entry: Entry, share: float) -> None:
        self.history.time_out(_key(entry), share)

    def suspect(self, choices: Iterable[Choice]) -> None:
        """One of these is at fault, so each will get a build of its own."""
        self.history.suspects = sorted({*self.history.suspects, *(_key(entry) for _, entry in choices)})

    def drop(self, entry: Entry) -> None:
        """Let the runner-up take the place of a winner that didn't gain on fresh runs."""
        self._dropped.add(entry)

    def speedup(self, entry: Entry) -> float | None:
        return median(self._speedups(entry) or [0]) or None

    def has_timed_out(self, entry: Entry) -> bool:
        return self.history.has_timed_out(_key(entry))

    def rejected_though_faster(self) -> list[tuple[Entry, float, str]]:
        """List each hotspot's fastest choice that changed the output, with its speed-up and the reason."""
        faster, fastest = self.history.changed_output, []
        for hotspot in self.shares:
            # Other bits are no use if an exact choice for the loop, or for its nest, is as fast.
            rivals = (x for x in self.shares if x == hotspot or x.excludes(hotspot))
            least = _NOTABLY_FASTER * max([1, *(self.speedup(y) or 1 for x in rivals for y in x.choices)])
            if own := [entry for entry in hotspot.choices if faster.get(_key(entry), 0) >= least]:
                key = _key(entry := max(own, key=lambda entry: faster[_key(entry)]))
                fastest.append((entry, faster[key], self.history.rejected[key]))
        return fastest

    def untried(self) -> list[Choice]:
        """List the defaults, then the others by their promise. Those that are likely to fail go last."""
        promises = {
            (hotspot, entry): self._promise(hotspot, rank)
            for hotspot in self.shares
            for rank, entry in enumerate(hotspot.choices)
            if not self._speedups(entry) and self._is_open(entry)
        }
        return sorted(
            promises,
            key=lambda choice: (not is_default(choice), self._is_doubtful(choice), -promises[choice]),
        )

    def unsettled(self) -> list[Choice]:
        """List the defaults and the promising choices that have had too few runs."""
        finalists = [
            (hotspot, entry) for hotspot in self.shares for entry in self._ranked(hotspot)[:_FINALISTS]
        ]
        choices = dict.fromkeys([*finalists, *self._standing(self.shares)])
        few = (x for x in choices if 0 < len(self._speedups(x[1])) < _FINAL_PAIRS and self._is_open(x[1]))
        return sorted(few, key=self._saving, reverse=True)

    def together(self, choices: Iterable[Choice]) -> list[Choice]:
        """Pick the first choice, and each later one that can be timed in the same build."""
        picked: list[Choice] = []
        for choice in choices:
            if not self.is_sampled or self._is_suspect(choice):
                if not picked:
                    return [choice]
            elif not any(choice[0].overlaps(other) for other, _ in picked):
                picked.append(choice)
        return picked

    def best(self) -> list[Choice]:
        """List the winners. A nest is rewritten, or given to Polly, if that saves more than its loops do."""
        winners = []
        for hotspot in (*self.shares, *self.minor):
            own = [*self._standing([hotspot]), *((hotspot, entry) for entry in self._ranked(hotspot)[:1])]
            winners += [max(own, key=self._saving)] if own else []
        return self._without_rivals(winners)

    def defaults(self) -> list[Choice]:
        """List the wrapper's own choices, but for those that runs have spoken against."""
        return self._without_rivals(self._standing([*self.shares, *self.minor]))

    def plan(self, choices: Sequence[Choice], about: Mapping[str, object] | None = None) -> Plan:
        entries = [replace(entry, speedup=self.speedup(entry)) for _, entry in choices]
        loops = tuple(entry for entry in entries if isinstance(entry, LoopEntry))
        return Plan(loops, tuple(entry for entry in entries if isinstance(entry, PollyEntry)), about or {})

    def _without_rivals(self, winners: list[Choice]) -> list[Choice]:
        """Decide from the inside out. A callee keeps its choice either way, for its other callers."""
        for outer in sorted(winners, key=lambda x: (not x[0].offsets, len(x[0].called), len(x[0].offsets))):
            rivals = [choice for choice in winners if excludes(outer, choice)]
            lost = sum(self._saving_within(outer[0], choice) for choice in winners if bypasses(outer, choice))
            if outer in winners and (rivals or lost > 0):
                losers = rivals if self._saving(outer) > lost + sum(map(self._saving, rivals)) else [outer]
                winners = [choice for choice in winners if choice not in losers]
        return winners

    def _saving_within(self, caller: Hotspot, choice: Choice) -> float:
        if not self._speedups(choice[1]) or not (share := self.shares.get(choice[0])):
            return 0
        return self._saving(choice) * min(1, self.shares.get(caller, 0) / share)

    def _standing(self, hotspots: Iterable[Hotspot]) -> list[Choice]:
        return [
            (hotspot, entry)
            for hotspot in hotspots
            if (entry := hotspot.default) and _key(entry) not in self.history.rejected
            if not _is_harmful(self._speedups(entry))
        ]

    def _ranked(self, hotspot: Hotspot) -> list[Entry]:
        """List the profitable choices, best first. Many good runs count for more than a lucky few."""
        own = {
            entry: self._speedups(entry)
            for entry in hotspot.choices
            if self._is_open(entry) and entry not in self._dropped
        }
        return sorted(
            (entry for entry in own if is_profitable(own[entry])), key=lambda entry: -_discounted(own[entry])
        )

    def _promise(self, hotspot: Hotspot, rank: int) -> float:
        """Guess what a choice would save. Each of a hotspot's choices adds less than the one before."""
        estimate = max([_MIN_GAIN, *hotspot.estimates[rank : rank + 1]])
        return (self.shares[hotspot] if self.is_sampled else hotspot.heat) * (1 - 1 / estimate) / 2.0**rank

    def _saving(self, choice: Choice) -> float:
        """Until a choice has had its runs, the doubt goes to the default, so a lucky rival can't oust it."""
        hotspot, entry = choice
        if not (speedups := self._speedups(entry)):
            return math.inf if hotspot in self.shares and self._is_open(entry) else 0
        speedup = median(speedups)
        if len(speedups) < _FINAL_PAIRS:
            speedup = max(speedups) if is_default(choice) else min(speedups)
        return self.shares.get(hotspot, 0) * (1 - 1 / speedup)

    def _is_open(self, entry: Entry) -> bool:
        return _key(entry) not in self.history.rejected and not self.has_timed_out(entry)

    def _is_doubtful(self, choice: Choice) -> bool:
        """Say whether its loop was slow to build, or can't be reordered without changing the output."""
        (hotspot, entry), changed = choice, self.history.changed_output
        reorders = isinstance(entry, LoopEntry) and entry.reorders
        if reorders and any(_key(other) in changed for other in hotspot.choices):
            return True
        return bool(self.history.timeouts) and any(map(self.has_timed_out, hotspot.choices))

    def _is_suspect(self, choice: Choice) -> bool:
        entry = choice[1]
        return _key(entry) in self.history.suspects or (
            not self._speedups(entry) and self._is_doubtful(choice)
        )

    def _speedups(self, entry: Entry) -> list[float]:
        return self.history.speedups.get(_key(entry), [])


def is_default(choice: Choice) -> bool:
    return choice[1] == choice[0].default


def excludes(outer: Choice, inner: Choice) -> bool:
    """A version for short rows leaves the loops in its nest to run at other sizes, so they keep theirs."""
    hotspot, entry = outer
    return hotspot.excludes(inner[0]) and (not _is_version(entry) or hotspot.offsets == inner[0].offsets)


def bypasses(outer: Choice, inner: Choice) -> bool:
    """A nest's rewrite runs its own copy of a loop that it calls, without that loop's choice."""
    return inner[0].lines in outer[0].called and not _is_version(outer[1])


def is_profitable(speedups: Sequence[float]) -> bool:
    wins = sum(speedup > 1 for speedup in speedups)
    return bool(speedups) and median(speedups) >= _MIN_GAIN and wins >= _MIN_WINS * len(speedups)


def _is_version(entry: Entry) -> bool:
    return isinstance(entry, LoopEntry) and entry.schedule.is_for_some_sizes


def _is_harmful(speedups: Sequence[float]) -> bool:
    if len(speedups) < _FINAL_PAIRS:
        return max(speedups, default=1) < _CLEARLY_SLOWER
    return is_profitable([1 / speedup for speedup in speedups])


def _discounted(speedups: Sequence[float]) -> float:
    return 1 + (median(speedups) - 1) * len(speedups) / (len(speedups) + 0.5)


def _key(entry: Entry) -> str:
    if isinstance(entry, LoopEntry):
        return escaped(" ".join(map(str, (*entry.anchor, entry.isa, entry.schedule))))
    return escaped(f"{entry.path} {entry.symbol} {entry.isa}")
