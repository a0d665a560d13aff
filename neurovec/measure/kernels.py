"""Measure one kernel: find its loop, compile its legal schedules and time them."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from neurovec.embeddings.description import Description, MachineCode
from neurovec.errors import SourceError
from neurovec.frontend.find import find_nests
from neurovec.frontend.nest import Nest
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure.placement import PLACEMENTS
from neurovec.measure.record import Measurement, Outcome, Setup
from neurovec.measure.timing import Timing, check_memory, link, time_variants
from neurovec.measure.variants import Compiler, KernelError, Variant
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.target import Target, find_target
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.search import legal_schedules
from neurovec.transform.subject import Subject

REORDERING_TOLERANCE = 1e-2
_CONTROL_TOLERANCE = 0.03
_ATTEMPTS = 3
_LENGTH_TOLERANCE = 1.35


@dataclass(frozen=True)
class Origin:
    """A lifted loop as it is in its own source."""

    description: Description
    llvm: Factors
    legal: dict[Schedule, Checked]
    """The schedules that are legal there, with floating-point reordering allowed."""


@dataclass(frozen=True)
class Scope:
    """What to measure of a kernel. Only legal schedules ever are."""

    schedules: frozenset[Schedule] | None = None
    """None stands for all."""
    max_growth: float = math.inf
    polly: bool = False
    compile_times: bool = False

    def wants(self, schedule: Schedule) -> bool:
        return schedule.growth <= self.max_growth and (self.schedules is None or schedule in self.schedules)


class Job(NamedTuple):
    kernel: Kernel
    setup: Setup
    origin: Origin | None = None
    scope: Scope = Scope()

    @property
    def key(self) -> tuple[str, tuple[str, ...]]:
        """What identifies the job. The machine is left out, since any worker may take it."""
        return self.kernel.digest, self.setup.flags


def _kernel_nest(clang: Clang, kernel: Kernel, flags: tuple[str, ...], folder: Path) -> tuple[Nest, Target]:
    """The kernel's loop, found just as `annotate` would find it."""
    path, text = (folder / "kernel.c").resolve(), kernel.source.encode()
    path.write_bytes(text)
    target = find_target(clang, "c", flags)
    try:
        nests = find_nests(clang, Unit(path, folder, "c", flags), target, {path: text}).nests
    except SourceError as error:
        raise KernelError(Reason.BAD_KERNEL(at=error.line, cause=error.cause)) from None
    if len(nests) != 1:
        raise KernelError(Reason.NOT_ONE_LOOP(count=len(nests)))
    return nests[0], target


def measure_kernel(
    clang: Clang, job: Job, harness: Path, was_disturbed: Callable[[], bool] = bool
) -> Measurement:
    with tempfile.TemporaryDirectory(dir=harness.parent) as folder:
        try:
            measured = _measure(clang, job, harness, Path(folder), was_disturbed)
        except KernelError as error:
            # A compiler's message needn't be UTF-8, which a stored record must be.
            skipped, reason = (
                str(error).replace(folder, ".").encode(errors="replace").decode(),
                error.refusal.reason,
            )
            measured = Measurement(job.kernel, job.setup, skipped=skipped, skip_reason=reason)
    if job.origin is None:
        return measured
    description = job.origin.description if measured.code else None
    return replace(measured, kernel=job.kernel.without_source(), description=description)


def _measure(
    clang: Clang, job: Job, harness: Path, folder: Path, was_disturbed: Callable[[], bool]
) -> Measurement:
    kernel, setup, origin, scope = job
    nest, target = _kernel_nest(clang, kernel, setup.flags, folder)
    compiler = Compiler(clang, setup.flags, kernel, nest.site, folder)
    subject = Subject.of(nest, target, compiler.baseline.copies, may_reorder=True)
    if origin:
        _check_likeness(origin, subject, compiler.baseline.code)
        check_memory(clang, kernel, harness, folder)
    legal = origin.legal if origin else legal_schedules(subject)
    if not legal:
        raise KernelError(subject.refusal or Reason.NOTHING_LEGAL())
    reorders = {schedule: checked.legal.reorders_fp for schedule, checked in legal.items()}
    drafts = {schedule: checked.draft for schedule, checked in legal.items() if scope.wants(schedule)}
    variants = compiler.variants(drafts, alone=scope.compile_times)
    polly = compiler.with_polly() if scope.polly else None

    # The same machine code is a tie, and timing it twice would turn noise into a gain.
    distinct = {compiler.baseline.code_hash: compiler.baseline}
    for schedule, variant in variants.items():
        if variant and schedule.took_effect(variant.copies):
            distinct.setdefault(variant.code_hash, variant)
    if polly:
        distinct.setdefault(polly.code_hash, polly)
    program = link(clang, kernel, [*distinct.values(), compiler.control()], harness, folder)
    for _ in range(_ATTEMPTS):
        was_disturbed()
        *timings, control = time_variants(program, kernel)
        # Only the choosing half decides on a repeat, so the other half stays an unbiased control.
        if not was_disturbed() and abs(_outcome(control).time("choose") - 1) < _CONTROL_TOLERANCE:
            break
    by_code = dict(zip(distinct, timings, strict=True))

    def timed(variant: Variant, tolerance: float) -> Outcome:
        timing = by_code[variant.code_hash]
        if timing.error > tolerance:
            return Outcome("wrong-output")
        return replace(_outcome(timing), code=variant.code, compile_time=variant.compile_time)

    def outcome(schedule: Schedule) -> Outcome:
        variant = variants[schedule]
        if variant is None or not schedule.took_effect(variant.copies):
            return Outcome("ignored" if variant else "slow-compile")
        return timed(variant, REORDERING_TOLERANCE if reorders[schedule] else 0)

    tried = (schedule for schedule in legal if schedule in variants)
    outcomes = {schedule: replace(outcome(schedule), reorders=reorders[schedule]) for schedule in tried}
    baseline = replace(_outcome(control), code=compiler.baseline.code)
    return Measurement(
        kernel,
        setup,
        subject.isa,
        subject.llvm_choice,
        outcomes,
        baseline,
        polly=replace(timed(polly, 0), code=None) if polly else None,
        untried={schedule: reorders[schedule] for schedule in legal if schedule not in variants},
        placements=PLACEMENTS,
    )


def _check_likeness(origin: Origin, subject: Subject, code: MachineCode | None) -> None:
    is_refused = not subject.copies or any(copy.refusal for copy in subject.copies)
    if is_refused or (subject.llvm_choice, subject.isa) != (origin.llvm, origin.description.isa):
        raise KernelError(Reason.KERNEL_CHOICE_DIFFERS())
    here, there = (
        own and sum(own.instructions.values()) / own.lanes for own in (code, origin.description.code)
    )
    if not here or not there or max(here / there, there / here) > _LENGTH_TOLERANCE:
        raise KernelError(Reason.KERNEL_CODE_DIFFERS())


def _outcome(timing: Timing) -> Outcome:
    return Outcome("timed", timing.choose, timing.score)
