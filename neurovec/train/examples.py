"""Measured loops, described exactly as `annotate` would describe them."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.cpu import cpu_family
from neurovec.embeddings.description import Description
from neurovec.errors import NeurovecError
from neurovec.measure.kernels import kernel_loop
from neurovec.measure.record import Measurement, Outcome, merged
from neurovec.pipeline.describe import describe
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import MARCH
from neurovec.transform.gate import Gate, source_risks

MIN_LOOPS = 8


@dataclass(frozen=True)
class Example:
    measurement: Measurement
    description: Description
    outcomes: dict[Factors, Outcome]
    """Those that today's gate allows, with floating-point reordering."""

    @property
    def family(self) -> str:
        return self.measurement.kernel.family

    @property
    def is_real(self) -> bool:
        return self.measurement.description is not None

    @property
    def shape(self) -> object:
        """The same for near-duplicates: loops with the same operations, which compile to the same mix."""
        loop = self.description
        mix = frozenset(loop.code.instructions.items())
        return loop.isa, loop.trip_count, frozenset(loop.counts.items()), loop.code.lanes, mix

    @property
    def at_home(self) -> Description:
        """A real loop with the machine code that it has in its project, not in its kernel."""
        return replace(self.description, code=(self.measurement.description or self.description).code)

    def on(self, cpu: str) -> "Example":
        """To be chosen for as if it ran on this family of CPUs."""
        return replace(self, description=replace(self.description, cpu=cpu))

    def offered(self, fp_reorder: bool) -> list[Factors]:
        """All that the gate allows, measured or not."""
        untried = self.measurement.untried.items()
        return self.allowed(fp_reorder) + [hint for hint, reorders in untried if fp_reorder or not reorders]

    def allowed(self, fp_reorder: bool) -> list[Factors]:
        return [hint for hint, outcome in self.outcomes.items() if fp_reorder or not outcome.reorders]

    def best(self, fp_reorder: bool) -> Factors | None:
        return self.measurement.best(self.allowed(fp_reorder))


def usable(measurements: Iterable[Measurement]) -> list[Measurement]:
    """The timed ones, each once."""
    timed = [each for each in merged(measurements) if each.code]
    if len(majors := sorted({each.setup.clang.partition(".")[0] for each in timed})) > 1:
        raise NeurovecError(f"the measurements mix clang {' and '.join(majors)}; a model is for one version")
    return timed


def families(lists: Sequence[str] | None, present: set[str]) -> set[str]:
    """From comma-separated names."""
    named = {name for names in lists or () for name in names.split(",")}
    if unknown := named - present:
        raise NeurovecError(f"the measurements have no loop of the family {min(unknown)!r}")
    return named


def examples(clang: Clang, measurements: Iterable[Measurement]) -> Iterator[Example]:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        for each in measurements:
            assert each.code is not None
            description, outcomes = (
                (each.description, each.outcomes) if each.description else _read(clang, each, Path(folder))
            )
            if outcomes or each.untried:
                placed = replace(description, code=each.code, cpu=cpu_family(each.setup.cpu))
                yield Example(each, placed, outcomes)


def distinct(loops: Iterable[Example], seen: Collection[Example] = ()) -> list[Example]:
    """One of each shape for each CPU, and none with the shape or kernel of one `seen` anywhere."""
    known = {mark for each in seen for mark in (each.shape, each.measurement.kernel.digest)}
    firsts: dict[object, Example] = {}
    for each in loops:
        if (shape := each.shape) not in known and each.measurement.kernel.digest not in known:
            firsts.setdefault((shape, each.description.cpu), each)
    return list(firsts.values())


def split(loops: Sequence[Example], held: Collection[str]) -> tuple[list[Example], list[Example]]:
    """The loops to train on, and those of the `held` families, both without near-duplicates."""
    # Where a real loop and a kernel are alike, the real one stays.
    training = distinct(sorted((x for x in loops if x.family not in held), key=lambda x: not x.is_real))
    return training, distinct((each for each in loops if each.family in held), training)


def by_cpu(loops: Iterable[Example]) -> dict[str, list[Example]]:
    """The CPU with the most loops first."""
    groups: dict[str, list[Example]] = {}
    for each in loops:
        groups.setdefault(each.description.cpu, []).append(each)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def require_enough(loops: Sequence[Example]) -> None:
    if len(loops) < MIN_LOOPS:
        raise NeurovecError(
            f"training needs at least {MIN_LOOPS} distinct measured loops, and there are {len(loops)}"
        )


def portable_flags(row: Measurement) -> tuple[str, ...]:
    """For compiling only. The target is named outright, since this machine's `native` may be another."""
    flags = tuple(flag for flag in row.setup.flags if not flag.startswith(("-march=", "-mcpu=native")))
    if row.isa in MARCH:
        flags += ("--target=x86_64-linux-gnu", f"-march={MARCH[row.isa]}", "-ffreestanding", "-fbuiltin")
    return flags


def _read(clang: Clang, row: Measurement, folder: Path) -> tuple[Description, dict[Factors, Outcome]]:
    assert row.llvm is not None and row.code is not None
    loop, target = kernel_loop(clang, row.kernel, portable_flags(row), folder)
    gate = Gate([source_risks(loop, target)], [Copy("kernel", row.llvm)], target, may_reorder=True)
    outcomes = {
        hint: replace(outcome, reorders=True) if gate.fp_risk(hint) else outcome
        for hint in gate.allowed()
        if (outcome := row.outcomes.get(hint))
    }
    return describe(loop, "c", target, row.llvm, row.code), outcomes
