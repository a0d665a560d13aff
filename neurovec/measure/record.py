"""What was measured for one kernel, and the reward that follows from it."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Any, Literal

from neurovec.embeddings.description import Description, MachineCode
from neurovec.loop_gen.kernel import Kernel
from neurovec.toolchain.factors import Factors

PENALTY = -9.0
"""The reward of a run that takes ten times as long. Slow compiles and wrong outputs get it."""
CLEARLY_SLOWER = 1.1

Half = Literal["choose", "score"]
Status = Literal["timed", "ignored", "slow-compile", "wrong-output"]


@dataclass(frozen=True)
class Outcome:
    """Times are thousandths of the baseline's, one for each scenario, from two disjoint sets of rounds."""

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
    """Measurements from different setups are never comparable."""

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
    kernel: Kernel
    setup: Setup
    isa: str = ""
    llvm: Factors | None = None
    """LLVM's own width and count."""
    outcomes: dict[Factors, Outcome] = field(default_factory=dict)
    control: Outcome | None = None
    """The baseline against a copy of itself."""
    skipped: str | None = None
    description: Description | None = None
    """Of a real loop, which is stored in place of its source."""
    polly: Outcome | None = None
    untried: dict[Factors, bool] = field(default_factory=dict)
    """The allowed hints that were left out, and whether each reorders floating point."""
    placements: int = 1
    """Over how many positions in memory each time is a mean."""

    @property
    def key(self) -> tuple[str, Setup]:
        return self.kernel.digest, self.setup

    @property
    def job_key(self) -> tuple[str, tuple[str, ...]]:
        return self.kernel.digest, self.setup.flags

    @property
    def summary(self) -> object:
        """Short, and different for any other run."""
        return self.key, self.control and self.control.score, len(self.outcomes)

    @property
    def code(self) -> MachineCode | None:
        """The baseline's."""
        return self.control.code if self.control else None

    @property
    def control_error(self) -> float:
        return abs(self.control.time("score") - 1) if self.control else 0.0

    def best(self, hints: Iterable[Factors] | None = None) -> Factors | None:
        """Brute force's pick, from the choosing rounds alone."""
        candidates = [None, *(self.outcomes if hints is None else hints)]
        return min(candidates, key=lambda hint: self.time(hint, "choose"))

    def time(self, hint: Factors | None, half: Half) -> float:
        return self.outcomes[hint].time(half) if hint else 1.0

    def to_json(self) -> dict[str, Any]:
        return {
            "kernel": self.kernel.to_json(),
            **asdict(self.setup),
            "isa": self.isa,
            "llvm": self.llvm,
            "outcomes": {str(hint): _pack(outcome) for hint, outcome in self.outcomes.items()},
            "control": self.control and _pack(self.control),
            "skipped": self.skipped,
            "placements": self.placements,
            **({"description": _without_ir(self.description)} if self.description else {}),
            **({"polly": _pack(self.polly)} if self.polly else {}),
            **({"untried": {str(h): int(r) for h, r in self.untried.items()}} if self.untried else {}),
        }

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "Measurement":
        return cls(
            Kernel.from_json(row["kernel"]),
            Setup(row["cpu"], row["clang"], tuple(row["flags"])),
            row["isa"],
            row["llvm"] and Factors(*row["llvm"]),
            {Factors.parse(hint): _unpack(*outcome) for hint, outcome in row["outcomes"].items()},
            row["control"] and _unpack(*row["control"]),
            row["skipped"],
            _description(row["description"]) if "description" in row else None,
            _unpack(*row["polly"]) if "polly" in row else None,
            {Factors.parse(hint): bool(reorders) for hint, reorders in row.get("untried", {}).items()},
            row.get("placements", 1),
        )


def merged(rows: Iterable[Measurement]) -> list[Measurement]:
    """One row for each kernel and setup. Times are ratios within a run, so later runs can add hints."""
    found: dict[tuple[str, Setup], Measurement] = {}
    for row in rows:
        earlier = found.get(row.key)
        if earlier and earlier.control and not row.control:
            continue
        if earlier and earlier.placements == row.placements:
            outcomes = earlier.outcomes | row.outcomes
            untried = {hint: reorders for hint, reorders in row.untried.items() if hint not in outcomes}
            row = replace(row, outcomes=outcomes, untried=untried, polly=row.polly or earlier.polly)
        found[row.key] = row
    return list(found.values())


def _pack(outcome: Outcome) -> list[Any]:
    code = outcome.code and astuple(outcome.code)
    fields = [outcome.status, int(outcome.reorders), outcome.choose, outcome.score, code]
    return fields + [outcome.compile_time] * (outcome.compile_time is not None)


def _unpack(
    status: Status,
    reorders: int,
    choose: list[int],
    score: list[int],
    code: Any = None,
    compile_time: int | None = None,
) -> Outcome:
    return Outcome(status, tuple(choose), tuple(score), bool(reorders), code and _code(*code), compile_time)


def _code(lanes: int, instructions: dict[str, int], tails: list[list[int]], setup: int) -> MachineCode:
    return MachineCode(lanes, instructions, tuple((count, size) for count, size in tails), setup)


def _without_ir(description: Description) -> dict[str, Any]:
    return {name: value for name, value in asdict(description).items() if name != "ir"}


def _description(fields: dict[str, Any]) -> Description:
    fields = fields | {"contexts": list(map(tuple, fields["contexts"])), "code": _code(**fields["code"])}
    return Description(**fields)
