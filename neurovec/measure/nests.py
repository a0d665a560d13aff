"""Time the rewrites of a nest against the nest as it is written, and confirm the best on fresh runs."""

import math
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from neurovec.analysis.guard import guard_for
from neurovec.analysis.region import Region
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.nest import SCENARIOS, nest_program
from neurovec.measure.limits import run_limited
from neurovec.refusal import Reason, RefusedError
from neurovec.toolchain.clang import Clang
from neurovec.transform.schedule import Checked, Schedule

LEAST_GAIN = 1.1
"""On the mean of the scenarios. In none may it lose."""
_CHOOSING_ROUNDS, _CONFIRMING_ROUNDS = 5, 11
_SECONDS = 120

Speedups = dict[int, list[float]]
"""In each scenario, by the number of each variant that ran and gave the nest's own bits."""


class Confirmed(NamedTuple):
    schedule: Schedule
    speedup: float


def time_rewrites(
    clang: Clang, flags: Sequence[str], region: Region, legal: Mapping[Schedule, Checked]
) -> Confirmed | None:
    """None unless one gains. Raises LiftError."""
    try:
        variants = [(region, guard_for(region, ()))]
    except RefusedError as error:
        raise LiftError(error.refusal) from None
    variants += [(x.draft.region, x.guard) for x in legal.values() if x.draft.region and x.guard]
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        source, program = Path(scratch, "nest.c"), Path(scratch, "nest")
        source.write_text(nest_program(variants))
        command = [
            clang.path,
            *flags,
            "-w",
            f"-I{Path(__file__).parent}",
            str(source),
            "-lm",
            "-o",
            str(program),
        ]
        if (done := run_limited(command, _SECONDS)).returncode:
            raise LiftError(Reason.KERNEL_COMPILE_FAILED(output=done.stderr.strip()[:300]))
        if not (first := _speedups(program, range(1, len(variants)), _CHOOSING_ROUNDS)):
            raise LiftError(Reason.NO_REWRITE_RUNS())
        best = max(first, key=lambda number: _gain(first[number]))
        again = _speedups(program, [best], _CONFIRMING_ROUNDS) if _gain(first[best]) >= LEAST_GAIN else {}
    gain = _gain(again[best]) if again else 0
    return Confirmed(list(legal)[best - 1], gain) if gain >= LEAST_GAIN else None


def _gain(speedups: Sequence[float]) -> float:
    return geometric_mean(speedups) if min(speedups) >= 1 else min(speedups)


def _speedups(program: Path, numbers: Sequence[int], rounds: int) -> Speedups:
    found: Speedups = {number: [] for number in numbers}
    for scenario in range(SCENARIOS):
        done = run_limited([program, *map(str, (scenario, rounds, 0, *numbers))], _SECONDS)
        if done.returncode:
            crash = (
                Reason.KERNEL_TIMED_OUT() if done.timed_out else Reason.KERNEL_CRASHED(status=done.returncode)
            )
            raise LiftError(Reason.CPU_CANT_RUN() if done.returncode == -signal.SIGILL else crash)
        (has_run, *own), *rows = (list(map(float, line.split())) for line in done.stdout.splitlines())
        for number, (is_same, *times) in zip(numbers, rows, strict=True):
            ratios = (before / max(after, math.ulp(1)) for before, after in zip(own, times, strict=True))
            found[number] += [median(ratios)] * bool(has_run and is_same)
    return {number: speedups for number, speedups in found.items() if len(speedups) == SCENARIOS}
