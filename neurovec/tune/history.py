"""What a search has learned so far, in a file that the next run goes on from."""

from dataclasses import dataclass, field
from pathlib import Path

from neurovec import records
from neurovec.errors import NeurovecError

RETRY_FACTOR = 2
"""What has timed out is tried again once its share is so many times as long."""


@dataclass
class History:
    speedups: dict[str, list[float]] = field(default_factory=dict)
    """Each choice has one speed-up for each pair of runs."""
    rejected: dict[str, str] = field(default_factory=dict)
    changed_output: dict[str, float] = field(default_factory=dict)
    """The choices that were rejected for their output, each with the program's speed-up in that run."""
    timeouts: dict[str, float] = field(default_factory=dict)
    """The probes and builds that were stopped, each with the share that it had, in seconds."""
    suspects: list[str] = field(default_factory=list)
    """The choices of a build that failed, where it isn't known which one was at fault."""

    def time_out(self, name: str, share: float) -> None:
        self.timeouts.setdefault(escaped(name), share)

    def has_timed_out(self, name: str) -> bool:
        return escaped(name) in self.timeouts

    def retry_timeouts(self, share: float) -> None:
        self.timeouts = {name: had for name, had in self.timeouts.items() if share < RETRY_FACTOR * had}

    def save(self, path: Path) -> None:
        records.save(path, self)

    @classmethod
    def load(cls, path: Path) -> "History":
        """It is only a cache, so one that can't be read is empty."""
        try:
            return records.load(path, cls, "history")
        except NeurovecError:
            return cls()


def escaped(text: str) -> str:
    """JSON can't hold the bytes of a path or an output that aren't UTF-8."""
    return text.encode(errors="backslashreplace").decode()
