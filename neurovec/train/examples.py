"""Measured loops, described exactly as `annotate` would describe them."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from neurovec.cpu import cpu_family
from neurovec.embeddings.description import Description
from neurovec.errors import NeurovecError
from neurovec.measure.record import Measurement, Outcome, merged
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Project, Recorded
from neurovec.pipeline.run import optimize
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.target import MARCH
from neurovec.transform.schedule import Schedule

T = TypeVar("T")

MIN_LOOPS = 8


@dataclass(frozen=True)
class Example:
    """A measured loop as the bandit sees it. Its actions are lone hints, so other schedules are left out."""

    measurement: Measurement
    description: Description
    outcomes: dict[Factors, Outcome]
    """The measured hints that today's legality checks allow, with floating-point reordering."""

    @property
    def family(self) -> str:
        return self.measurement.kernel.family

    @property
    def is_real(self) -> bool:
        return self.measurement.description is not None

    @property
    def shape(self) -> object:
        """A key that near-duplicates share: loops with the same operations and the same instruction mix."""
        loop = self.description
        mix = frozenset(loop.code.instructions.items())
        return loop.isa, loop.trip_count, frozenset(loop.counts.items()), loop.code.lanes, mix

    @property
    def in_own_source(self) -> Description:
        """The description, with a real loop's machine code from its project, not from its kernel."""
        return replace(self.description, code=(self.measurement.description or self.description).code)

    @property
    def untried(self) -> dict[Factors, bool]:
        return hints_among(self.measurement.untried)

    def on(self, cpu: str) -> "Example":
        """The same loop, as if it ran on this family of CPUs."""
        return replace(self, description=replace(self.description, cpu=cpu))

    def offered(self, fp_reorder: bool) -> list[Factors]:
        """All the legal hints, measured or not."""
        untried = self.untried.items()
        return self.allowed(fp_reorder) + [hint for hint, reorders in untried if fp_reorder or not reorders]

    def allowed(self, fp_reorder: bool) -> list[Factors]:
        return [hint for hint, outcome in self.outcomes.items() if fp_reorder or not outcome.reorders]

    def best(self, fp_reorder: bool) -> Factors | None:
        return self.measurement.best(map(Schedule.of_factors, self.allowed(fp_reorder))).factors


def hints_among(by_schedule: Mapping[Schedule, T]) -> dict[Factors, T]:
    """The entries that are among the bandit's actions."""
    return {schedule.factors: value for schedule, value in by_schedule.items() if schedule.factors}


def usable(measurements: Iterable[Measurement]) -> list[Measurement]:
    """The measurements that were timed, merged to one for each kernel and setup."""
    timed = [row for row in merged(measurements) if row.code]
    if len(majors := sorted({row.setup.clang.partition(".")[0] for row in timed})) > 1:
        raise NeurovecError(f"the measurements mix clang {' and '.join(majors)}; a model is for one version")
    return timed


def families(lists: Sequence[str] | None, present: set[str]) -> set[str]:
    """Parse comma-separated names of families, all of which must be `present`."""
    named = {name for names in lists or () for name in names.split(",")}
    if unknown := named - present:
        raise NeurovecError(f"the measurements have no loop of the family {min(unknown)!r}")
    return named


def examples(clang: Clang, measurements: Iterable[Measurement]) -> Iterator[Example]:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        for row in measurements:
            assert row.code is not None
            description, outcomes = (
                (row.description, row.outcomes) if row.description else _read(clang, row, Path(folder))
            )
            if description and any(schedule.factors for schedule in (*outcomes, *row.untried)):
                placed = replace(description, code=row.code, cpu=cpu_family(row.setup.cpu))
                yield Example(row, placed, hints_among(outcomes))


def distinct(loops: Iterable[Example], seen: Collection[Example] = ()) -> list[Example]:
    """Keep one loop of each shape for each CPU, and none with the shape or kernel of one `seen` anywhere."""
    known = {mark for loop in seen for mark in (loop.shape, loop.measurement.kernel.digest)}
    firsts: dict[object, Example] = {}
    for loop in loops:
        if (shape := loop.shape) not in known and loop.measurement.kernel.digest not in known:
            firsts.setdefault((shape, loop.description.cpu), loop)
    return list(firsts.values())


def split(loops: Sequence[Example], held: Collection[str]) -> tuple[list[Example], list[Example]]:
    """The loops to train on, and those of the `held` families, both without near-duplicates."""
    # Where a real loop and a kernel are alike, the real one stays.
    real_first = sorted(loops, key=lambda loop: not loop.is_real)
    training = distinct(loop for loop in real_first if loop.family not in held)
    return training, distinct((loop for loop in loops if loop.family in held), training)


def by_cpu(loops: Iterable[Example]) -> dict[str, list[Example]]:
    """Group loops by CPU, with the largest group first."""
    groups: dict[str, list[Example]] = {}
    for loop in loops:
        groups.setdefault(loop.description.cpu, []).append(loop)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def require_enough(loops: Sequence[Example]) -> None:
    if len(loops) < MIN_LOOPS:
        raise NeurovecError(
            f"training needs at least {MIN_LOOPS} distinct measured loops, and there are {len(loops)}"
        )


def portable_flags(row: Measurement) -> tuple[str, ...]:
    """Flags to compile, but not run, a kernel. They name the target, as `native` may differ here."""
    flags = tuple(flag for flag in row.setup.flags if not flag.startswith(("-march=", "-mcpu=native")))
    if row.isa in MARCH:
        flags += ("--target=x86_64-linux-gnu", f"-march={MARCH[row.isa]}", "-ffreestanding", "-fbuiltin")
    return flags


def _read(clang: Clang, row: Measurement, folder: Path) -> tuple[Description | None, dict[Schedule, Outcome]]:
    """Take a generated kernel through the pipeline, and keep the outcomes that are legal by today's rules."""
    assert row.code and row.llvm
    (path := folder / "kernel.c").write_text(row.kernel.source)
    project = Project(clang, stored=False, fp_reorder=True, recorded=Recorded(row.llvm, row.code))
    results = optimize(project, [Unit(path, folder, "c", portable_flags(row))], LeaveAlone())
    if error := results.units[0].error:
        raise NeurovecError(f"the kernel {row.kernel.name} can't be read: line {error.line}: {error.cause}")
    for candidate in (candidate for outcome in results.outcomes for candidate in outcome.candidates):
        return candidate.description, {
            schedule: replace(outcome, reorders=outcome.reorders or checked.legal.reorders_fp)
            for schedule, checked in candidate.legal.items()
            if (outcome := row.outcomes.get(schedule))
        }
    return None, {}
