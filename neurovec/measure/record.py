"""What was measured for one kernel, and the reward that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from neurovec.embeddings.description import Description, MachineCode
from neurovec.loop_gen.kernel import Kernel
from neurovec.refusal import Reason
from neurovec.toolchain.factors import Factors
from neurovec.transform.schedule import Schedule

PENALTY = -9.0
"""The reward of a run that takes ten times as long. Slow compiles and wrong outputs get it."""
CLEARLY_SLOWER = 1.1

Half = Literal["choose", "score"]
Status = Literal["timed", "ignored", "slow-compile", "wrong-output"]


@dataclass(frozen=True)
class Outcome:
    """How one variant of a kernel did.

    Times are thousandths of the baseline's, one for each scenario, from two disjoint sets of rounds.
    """

    status: Status
    choose: tuple[int, ...] = ()
    score: tuple[int, ...] = ()
    reorders: bool = False
    code: MachineCode | None = None
    compile_time: int | None = None

    def time(self, half: Half | None = None) -> float:
        """The time of a workload that gives each scenario an equal share, with the baseline at 1."""
        if self.status != "timed":
            return 1.0 if self.status == "ignored" else 1 - PENALTY
        times = getattr(self, half) if half else self.choose + self.score
        return float(sum(times) / len(times) / 1000)

    def short_time(self, half: Half | None = None) -> float:
        """The time at short trip counts. With a known trip count, or with no times, it is just `time`."""
        if len(self.score) <= 2:
            return self.time(half)
        return float(getattr(self, half)[0] if half else (self.choose[0] + self.score[0]) / 2) / 1000

    @property
    def harms(self) -> bool:
        return max(self.time(), self.short_time()) > CLEARLY_SLOWER

    @property
    def reward(self) -> float:
        """(t_baseline - t) / t_baseline."""
        return max(PENALTY, 1 - self.time())


@dataclass(frozen=True)
class Setup:
    """The machine and flags of a measurement. Times from different setups are never comparable."""

    cpu: str
    clang: str
    flags: tuple[str, ...]

    @property
    def machine(self) -> tuple[str, str]:
        return self.cpu, self.clang

    @property
    def target(self) -> str:
        """The flags, without the -f ones that a real loop brings from its project."""
        return " ".join(flag for flag in self.flags if not flag.startswith("-f"))


@dataclass(frozen=True)
class Measurement:
    """The times of one kernel's legal schedules, or why it was skipped."""

    kernel: Kernel
    setup: Setup
    isa: str = ""
    llvm: Factors | None = None
    """LLVM's own width and count."""
    outcomes: dict[Schedule, Outcome] = field(default_factory=dict)
    control: Outcome | None = None
    """The baseline against a copy of itself."""
    skipped: str | None = None
    description: Description | None = None
    """A real loop's description, which is stored in place of its source."""
    polly: Outcome | None = None
    untried: dict[Schedule, bool] = field(default_factory=dict)
    """The legal schedules that were left out, and whether each reorders floating point."""
    placements: int = 1
    """Over how many positions in memory each time is a mean."""
    skip_reason: Reason | None = field(default=None, compare=False)
    """The code that `skipped` is worded from. It is not stored."""

    @property
    def key(self) -> tuple[str, Setup]:
        return self.kernel.digest, self.setup

    @property
    def job_key(self) -> tuple[str, tuple[str, ...]]:
        return self.kernel.digest, self.setup.flags

    @property
    def summary(self) -> object:
        """A short value that tells this run from any other."""
        return self.key, self.control and self.control.score, len(self.outcomes)

    @property
    def code(self) -> MachineCode | None:
        """The baseline's machine code."""
        return self.control.code if self.control else None

    @property
    def control_error(self) -> float:
        return abs(self.control.time("score") - 1) if self.control else 0.0

    def best(self, schedules: Iterable[Schedule] | None = None) -> Schedule:
        """Brute force's pick, from the choosing rounds alone. It is empty if none beats LLVM."""
        candidates = [Schedule(), *(self.outcomes if schedules is None else schedules)]
        return min(candidates, key=lambda schedule: self.time(schedule, "choose"))

    def time(self, schedule: Schedule, half: Half) -> float:
        return self.outcomes[schedule].time(half) if schedule else 1.0


def merged(rows: Iterable[Measurement]) -> list[Measurement]:
    """One row for each kernel and setup. Times are ratios within a run, so later runs can add more."""
    found: dict[tuple[str, Setup], Measurement] = {}
    for row in rows:
        earlier = found.get(row.key)
        if earlier and earlier.control and not row.control:
            continue
        if earlier and earlier.placements == row.placements:
            outcomes = earlier.outcomes | row.outcomes
            untried = {schedule: flag for schedule, flag in row.untried.items() if schedule not in outcomes}
            row = replace(row, outcomes=outcomes, untried=untried, polly=row.polly or earlier.polly)
        found[row.key] = row
    return list(found.values())
