"""A nest that is to be timed, and its times."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Literal, NamedTuple

from neurovec.embeddings.description import MachineCode
from neurovec.frontend.nest import Site
from neurovec.frontend.tree import Tree
from neurovec.measure.record import CLEARLY_SLOWER, Half
from neurovec.refusal import Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.probe import Place
from neurovec.transform.schedule import Checked, Schedule


class Enclosure(NamedTuple):
    """A nest whose text can run outside its function."""

    site: Site
    tree: Tree
    symbol: str


@dataclass(frozen=True)
class Original:
    """A nest in its unit, and what LLVM makes of it there."""

    unit: Unit
    file: str
    """The name that clang knows the nest's file by."""
    texts: Mapping[str, bytes]
    """That file's, and those of the others that aren't to be read from disk."""
    site: Site
    """The loop that takes the hint, or the nest that is rewritten."""
    enclosures: tuple[Enclosure, ...]
    """The nests that could be timed for it, outermost first."""
    factors: Mapping[Place, frozenset[Factors]]
    code: MachineCode | None
    usual_trips: int | None = None
    """The mean of its innermost loop in a profile."""


class NestJob(NamedTuple):
    original: Original
    schedules: Mapping[Schedule, Checked]
    seed: int = 0
    """Another gives other addresses and data."""
    untiled: Checked | None = None
    """To compare tiles with this in place of the source, and only at sizes that outgrow the cache."""


class Times(NamedTuple):
    """Thousandths of the source's time at each size, from two disjoint sets of rounds."""

    status: Literal["timed", "ignored", "wrong-output"]
    choose: tuple[int, ...] = ()
    score: tuple[int, ...] = ()

    def speedup(self, half: Half) -> float:
        """The geometric mean over the sizes."""
        return 1000 / geometric_mean(getattr(self, half)) if self.status == "timed" else 1.0

    def beyond(self, count: int) -> "Times":
        """Without so many of the smallest sizes."""
        return Times(self.status, self.choose[count:], self.score[count:])

    @property
    def worst(self) -> int:
        """The longest time that both sets of rounds find at one size."""
        return max(map(min, zip(self.choose, self.score, strict=True)), default=1000)

    @property
    def harms(self) -> bool:
        return self.worst > 1000 * CLEARLY_SLOWER


@dataclass(frozen=True)
class NestTimes:
    sizes: list[tuple[int, ...]] = field(default_factory=list)
    """The trip counts of its busiest loops, outermost first, for each size that ran."""
    schedules: dict[Schedule, Times] = field(default_factory=dict)
    control: Times | None = None
    """Of a second copy of the source."""
    untimed: Refusal | None = None
    codes: dict[Schedule, MachineCode] = field(default_factory=dict)
    """What the loop compiles to with each hint, and under the empty schedule with none."""

    @property
    def control_error(self) -> float:
        return abs(self.control.speedup("choose") - 1) if self.control else 0.0
