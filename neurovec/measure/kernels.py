"""Measure one kernel: find its loop, ask the gate, compile the variants and time them."""

import math
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from neurovec.embeddings.description import Description, MachineCode
from neurovec.errors import SourceError
from neurovec.frontend.find import Loop, find_loops
from neurovec.loop_gen.kernel import Kernel
from neurovec.measure.placement import PLACEMENTS
from neurovec.measure.record import Measurement, Outcome, Setup
from neurovec.measure.timing import Timing, check_memory, link, time_variants
from neurovec.measure.variants import Compiler, KernelError, Variant
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.toolchain.target import Target, find_target
from neurovec.transform.gate import Gate, source_risks, took_effect

REORDERING_TOLERANCE = 1e-2
_CONTROL_TOLERANCE = 0.03
_ATTEMPTS = 3
_BATCH = 8
_LENGTH_TOLERANCE = 1.35


@dataclass(frozen=True)
class Home:
    """A lifted loop as it was in its own source."""

    description: Description
    llvm: Factors
    reorders: dict[Factors, bool]
    """For each hint that the gate allows there, whether it reorders floating point."""


@dataclass(frozen=True)
class Scope:
    """What to measure of a kernel."""

    hints: frozenset[Factors] = frozenset(ALL_FACTORS)
    """Of these, the ones that the gate allows."""
    polly: bool = False
    compile_times: bool = False
    order: tuple[Factors, ...] = ()
    compile_seconds: float = math.inf
    """With an `order`, hints are compiled a few at a time, until this is spent."""

    def batches(self, allowed: Collection[Factors]) -> list[list[Factors]]:
        hints = [hint for hint in self.order or allowed if hint in allowed and hint in self.hints]
        size = _BATCH if self.order else len(ALL_FACTORS)
        return [hints[start : start + size] for start in range(0, len(hints), size)]


class Job(NamedTuple):
    kernel: Kernel
    setup: Setup
    home: Home | None = None
    scope: Scope = Scope()

    @property
    def key(self) -> tuple[str, tuple[str, ...]]:
        """Without the machine, since any worker may take it."""
        return self.kernel.digest, self.setup.flags


def kernel_loop(clang: Clang, kernel: Kernel, flags: tuple[str, ...], folder: Path) -> tuple[Loop, Target]:
    """The kernel's loop, found just as `annotate` would find it."""
    path, text = (folder / "kernel.c").resolve(), kernel.source.encode()
    path.write_bytes(text)
    target = find_target(clang, "c", flags)
    try:
        loops = find_loops(clang, Unit(path, folder, "c", flags), target, {path: text}).loops
    except SourceError as error:
        raise KernelError(f"line {error.line}: {error.cause}") from None
    if len(loops) != 1:
        raise KernelError(f"it has {len(loops)} innermost loops, not one")
    return loops[0], target


def measure_kernel(
    clang: Clang, job: Job, harness: Path, was_disturbed: Callable[[], bool] = bool
) -> Measurement:
    with tempfile.TemporaryDirectory(dir=harness.parent) as folder:
        try:
            measured = _measure(clang, job, harness, Path(folder), was_disturbed)
        except KernelError as error:
            measured = Measurement(job.kernel, job.setup, skipped=str(error).replace(folder, "."))
    if job.home is None:
        return measured
    description = job.home.description if measured.code else None
    return replace(measured, kernel=job.kernel.without_source(), description=description)


def _measure(
    clang: Clang, job: Job, harness: Path, folder: Path, was_disturbed: Callable[[], bool]
) -> Measurement:
    kernel, setup, home, scope = job
    loop, target = kernel_loop(clang, kernel, setup.flags, folder)
    compiler = Compiler(clang, setup.flags, kernel, loop.site, folder)
    gate = Gate([source_risks(loop, target)], compiler.baseline.copies, target, may_reorder=True)
    if home:
        _check_likeness(home, gate, compiler.baseline.code)
        check_memory(clang, kernel, harness, folder)
    reorders = home.reorders if home else {hint: bool(gate.fp_risk(hint)) for hint in gate.allowed()}
    if not reorders:
        raise KernelError(gate.obstacle() or "no hint is allowed")
    hinted: dict[Factors, Variant | None] = {}
    for batch in scope.batches(reorders):
        if not hinted or compiler.seconds < scope.compile_seconds:
            hinted |= compiler.hinted(batch, alone=scope.compile_times)
    polly = compiler.with_polly() if scope.polly else None

    # The same machine code is a tie, and timing it twice would turn noise into a gain.
    distinct = {compiler.baseline.code_hash: compiler.baseline}
    for hint, variant in hinted.items():
        if variant and took_effect(hint, variant.copies):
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

    def outcome(hint: Factors) -> Outcome:
        variant = hinted[hint]
        if variant is None or not took_effect(hint, variant.copies):
            return Outcome("ignored" if variant else "slow-compile")
        return timed(variant, REORDERING_TOLERANCE if reorders[hint] else 0)

    outcomes = {hint: replace(outcome(hint), reorders=reorders[hint]) for hint in sorted(hinted)}
    baseline = replace(_outcome(control), code=compiler.baseline.code)
    return Measurement(
        kernel,
        setup,
        gate.guard.isa,
        gate.llvm_choice,
        outcomes,
        baseline,
        polly=replace(timed(polly, 0), code=None) if polly else None,
        untried={hint: reorders[hint] for hint in reorders if hint not in hinted},
        placements=PLACEMENTS,
    )


def _check_likeness(home: Home, gate: Gate, code: MachineCode | None) -> None:
    is_refused = not gate.copies or any(copy.refusal for copy in gate.copies)
    if is_refused or (gate.llvm_choice, gate.guard.isa) != (home.llvm, home.description.isa):
        raise KernelError("LLVM makes another choice for the kernel than at home")
    here, there = (
        each and sum(each.instructions.values()) / each.lanes for each in (code, home.description.code)
    )
    if not here or not there or max(here / there, there / here) > _LENGTH_TOLERANCE:
        raise KernelError("the kernel's machine code is unlike the loop's at home")


def _outcome(timing: Timing) -> Outcome:
    return Outcome("timed", timing.choose, timing.score)
