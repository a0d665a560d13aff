"""The one step that varies: who picks the schedule."""

import abc
import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from neurovec.frontend.nest import Anchor
from neurovec.pipeline.instance import NestInstance
from neurovec.pipeline.project import Needs
from neurovec.refusal import Reason, Refusal
from neurovec.transform.busiest import busiest
from neurovec.transform.nest_hints import rival_hints
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.search import untiled_schedules, with_tilings
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.embeddings.description import Description, MachineCode
    from neurovec.plan import Plan

ATTEMPTS = 2
"""How many schedules may be tried on a loop. Each attempt is one more compile of its file."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A nest that could be changed, on one instruction set."""

    subject: Subject
    instance: NestInstance
    """One that has the loop's description, if any does."""
    loops: Sequence["Candidate"] = ()
    """For a whole nest, the loops in it that could take a hint."""

    @property
    def description(self) -> "Description | None":
        """None if the policy needs no code, or if the loop's can't be found."""
        return self.instance.description

    @functools.cached_property
    def legal(self) -> dict[Schedule, Checked]:
        return with_tilings(self.untiled)

    @functools.cached_property
    def untiled(self) -> dict[Schedule, Checked]:
        return untiled_schedules(self.subject)

    @functools.cached_property
    def busiest_loop(self) -> "Candidate | None":
        if not (region := self.subject.region):
            return None
        _, line, column = busiest(region)[-1].place
        return next((x for x in self.loops if x.subject.site.place[1:] == (line, column)), None)

    @functools.cached_property
    def rival_hints(self) -> dict[Schedule, Checked]:
        region, loop = self.subject.region, self.busiest_loop
        return rival_hints(region, loop.subject) if region and loop else {}


class Tried(NamedTuple):
    """A schedule that LLVM has obeyed in a trial compile."""

    candidate: Candidate
    schedule: Schedule
    code: "MachineCode | None"


@dataclass(frozen=True)
class Proposal:
    schedules: Sequence[Schedule]
    """Best first."""
    refusal: Refusal | None = None
    """Why there are none."""


@dataclass(frozen=True)
class Review:
    speedup: float | None = None
    refusal: Refusal | None = None


class Policy(abc.ABC):
    is_named = False
    """Whether the user asked for its very schedules."""

    @property
    def needs(self) -> Needs:
        return Needs()

    @abc.abstractmethod
    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]: ...

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        """Its last word on each proposal, now that the machine code is known."""
        return [Review() for _ in trials]

    def speedups(self, candidates: Sequence[Candidate]) -> list[dict[Schedule, float]]:
        """For each legal schedule that it has an opinion on."""
        return [{} for _ in candidates]

    @property
    def adviser(self) -> "Policy":
        """Who answers a what-if, which isn't worth a measurement."""
        return self

    def has_measured(self, candidate: Candidate) -> bool:
        return False

    def why_not_measured(self, candidate: Candidate) -> str | None:
        return None

    def caution(self, isas: Collection[str]) -> str | None:
        """What the user should know of its choices for these instruction sets."""
        return None


class LeaveAlone(Policy):
    """For a caller that wants to know the candidates, and chooses among them later."""

    def __init__(self, needs: Needs = Needs()) -> None:  # noqa: B008
        self._needs = needs

    @property
    def needs(self) -> Needs:
        return self._needs

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([], Reason.NOT_ASKED()) for _ in candidates]


@dataclass(frozen=True)
class FixedSchedule(Policy):
    schedule: Schedule
    is_named = True

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([self.schedule]) for _ in candidates]


class PlanPolicy(Policy):
    def __init__(self, plan: "Plan") -> None:
        self.plan = plan
        self._entries = {(entry.anchor, entry.isa): entry for entry in plan.loops}
        self._isas = {entry.anchor: entry.isa for entry in plan.loops}

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [self._proposal(*_key(candidate)) for candidate in candidates]

    def review(self, trials: Sequence[Tried]) -> list[Review]:
        return [Review(self._entries[_key(trial.candidate)].speedup) for trial in trials]

    def has_measured(self, candidate: Candidate) -> bool:
        return _key(candidate) in self._entries

    def _proposal(self, anchor: Anchor, isa: str) -> Proposal:
        if entry := self._entries.get((anchor, isa)):
            return Proposal([entry.schedule])
        other = self._isas.get(anchor)
        return Proposal(
            [], Reason.PLANNED_FOR_ANOTHER(planned=other, isa=isa) if other else Reason.NOT_PLANNED()
        )


def _key(candidate: Candidate) -> tuple[Anchor, str]:
    return candidate.subject.site.anchor, candidate.subject.isa
