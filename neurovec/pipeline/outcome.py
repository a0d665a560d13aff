"""What happened to each nest, and why. Every report, log and statistic is a view of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.edit.conditions import Guard
from neurovec.edit.stored import GuardedHint
from neurovec.frontend.nest import Site
from neurovec.pipeline.instance import ActiveHint, NestInstance, UnitAnalysis
from neurovec.pipeline.policy import Candidate
from neurovec.refusal import Refusal
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.factors import Factors
from neurovec.transform.schedule import Checked, Schedule

if TYPE_CHECKING:
    from neurovec.toolchain.profile import Heat


@dataclass(frozen=True)
class Choice:
    """A legal schedule for a nest, on one instruction set."""

    schedule: Schedule
    pragma: GuardedHint
    speedup: float | None = None
    checked: Checked | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls, schedule: Schedule, checked: Checked, configuration: str = "", checksum: str = ""
    ) -> "Choice":
        draft, legal, _ = checked
        subject = draft.subject
        rules = ("FAST_MATH" if subject.target.fast_math else "STRICT_FP") * subject.uses_fp
        in_header = subject.site.path.suffix not in SOURCE_LANGUAGES
        guard = Guard(subject.isa, rules, legal.oldest_clang, in_header=in_header)
        return cls(
            schedule,
            GuardedHint(draft.clauses, guard, legal.reorders_fp, configuration, checksum),
            checked=checked,
        )

    @property
    def isa(self) -> str:
        return self.pragma.guard.isa

    @property
    def reorders_fp(self) -> bool:
        return self.pragma.reorders


@dataclass
class Outcome:
    site: Site
    instances: Sequence[NestInstance]
    """Those from debug builds are left out, if there are others."""
    choices: list[Choice] = field(default_factory=list)
    """One for each instruction set that the nest is changed for."""
    refusal: Refusal | None = None
    """Why there is none."""
    llvm: Factors | None = None
    heat: "Heat | None" = None
    candidates: list[Candidate] = field(default_factory=list)
    unlockable: bool = False
    """It would be offered a schedule if floating-point reordering were allowed."""
    is_measured: bool = False
    """The speed-ups come from runs, not from the model."""
    not_measured: str | None = None
    """Why they don't, if they were asked to."""
    is_for_some: bool = False
    """Other instantiations of its template have outcomes of their own."""

    @property
    def active_hint(self) -> ActiveHint | None:
        """The stored hint that was judged again, in place of asking the policy."""
        return next((instance.active_hint for instance in self.instances if instance.active_hint), None)

    @property
    def pragmas(self) -> list[GuardedHint]:
        return sorted((choice.pragma for choice in self.choices), key=lambda pragma: pragma.guard)

    @property
    def checksums(self) -> dict[str, set[str]]:
        """By the configuration that the nest was seen in."""
        found: dict[str, set[str]] = {}
        for instance in self.instances:
            found.setdefault(instance.configuration, set()).add(instance.checksum)
        return found


@dataclass(frozen=True)
class Results:
    outcomes: list[Outcome]
    units: list[UnitAnalysis]
    texts: Mapping[Path, bytes]
    """The files that the sites' offsets are in."""
    changed: frozenset[Path]
    """Those that hold something else on disk."""
