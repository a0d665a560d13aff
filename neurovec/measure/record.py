"""What was measured for one kernel, and the reward that follows from it."""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field
from statistics import fmean
from typing import Any, Literal

from neurovec.embeddings.description import Description, MachineCode
from neurovec.hint import Hint
from neurovec.loop_gen.kernel import Kernel

PENALTY = -9.0
"""The reward of a run that takes ten times as long. Slow compiles and wrong outputs get it."""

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
        return fmean(getattr(self, half) if half else self.choose + self.score) / 1000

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


@dataclass(frozen=True)
class Measurement:
    kernel: Kernel
    setup: Setup
    isa: str = ""
    llvm: Hint | None = None
    """LLVM's own width and count."""
    outcomes: dict[Hint, Outcome] = field(default_factory=dict)
    control: Outcome | None = None
    """The baseline against a copy of itself."""
    skipped: str | None = None
    description: Description | None = None
    """Of a real loop, which is stored in place of its source."""
    polly: Outcome | None = None

    @property
    def key(self) -> tuple[str, Setup]:
        return self.kernel.digest, self.setup

    @property
    def code(self) -> MachineCode | None:
        """The baseline's."""
        return self.control.code if self.control else None

    @property
    def control_error(self) -> float:
        return abs(self.control.time("score") - 1) if self.control else 0.0

    def best(self, hints: Iterable[Hint] | None = None) -> Hint | None:
        """Brute force's pick, from the choosing rounds alone."""
        candidates = [None, *(self.outcomes if hints is None else hints)]
        return min(candidates, key=lambda hint: self.time(hint, "choose"))

    def time(self, hint: Hint | None, half: Half) -> float:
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
            **({"description": asdict(self.description)} if self.description else {}),
            **({"polly": _pack(self.polly)} if self.polly else {}),
        }

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> "Measurement":
        return cls(
            Kernel.from_json(row["kernel"]),
            Setup(row["cpu"], row["clang"], tuple(row["flags"])),
            row["isa"],
            row["llvm"] and Hint(*row["llvm"]),
            {Hint.parse(hint): _unpack(*outcome) for hint, outcome in row["outcomes"].items()},
            row["control"] and _unpack(*row["control"]),
            row["skipped"],
            _description(row["description"]) if "description" in row else None,
            _unpack(*row["polly"]) if "polly" in row else None,
        )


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


def _description(fields: dict[str, Any]) -> Description:
    fields = fields | {"contexts": list(map(tuple, fields["contexts"])), "code": _code(**fields["code"])}
    return Description(**fields)
