"""Link a kernel's variants with the harness, run it, and reduce the times to ratios."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from neurovec.errors import NeurovecError
from neurovec.loop_gen.kernel import FUNCTION_MARK, MAX_TRIP_COUNT, MAX_WINDOW, Buffer, Kernel
from neurovec.measure.limits import run_limited
from neurovec.measure.placement import PLACEMENTS, placed_names, with_placements
from neurovec.measure.variants import KernelError, Variant
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang

_HERE = Path(__file__).parent
_ROUNDS = 2 * 5 * PLACEMENTS
"""Each half has five rounds in each placement, for a median."""
_SAMPLE_NANOSECONDS = 25_000
_RUN_SECONDS = 60


@dataclass(frozen=True)
class Scenario:
    name: str
    smooth: bool
    window: int
    trip_counts: tuple[int, int, int, int]


# Round and ragged counts are mixed, so that no width wins by dividing them all.
_LONG = (720, 1000, 1531, MAX_TRIP_COUNT)
_UNKNOWN_BOUND = (
    Scenario("short, noisy", False, MAX_WINDOW, (8, 13, 16, 35)),
    Scenario("medium, smooth", True, 1024, (64, 100, 173, 256)),
    Scenario("long, noisy", False, MAX_WINDOW, _LONG),
    Scenario("long, smooth", True, 1024, _LONG),
)


@dataclass(frozen=True)
class Timing:
    error: float
    """The largest relative difference from the baseline's output; 0 for the same bits."""
    choose: tuple[int, ...]
    score: tuple[int, ...]


def scenarios(kernel: Kernel) -> tuple[Scenario, ...]:
    if kernel.trip_count:
        counts = (kernel.trip_count,) * 4
    elif kernel.usual_trips:  # It is only a mean.
        usual = min(kernel.usual_trips, MAX_TRIP_COUNT)
        counts = usual, max(1, usual * 3 // 4), usual, min(MAX_TRIP_COUNT, usual * 5 // 4)
    else:
        return _UNKNOWN_BOUND
    return Scenario("noisy", False, MAX_WINDOW, counts), Scenario("smooth", True, 1024, counts)


def build_harness(clang: Clang, folder: Path) -> Path:
    harness = folder / "harness.o"
    done = clang.run(["-O2", "-c", str(_HERE / "harness.c"), "-o", str(harness)])
    if done.returncode:
        raise NeurovecError(f"can't compile the timing harness: {done.stderr.strip()[:300]}")
    return harness


def link(clang: Clang, kernel: Kernel, variants: Sequence[Variant], harness: Path, folder: Path) -> Path:
    driver, placed, program = folder / "driver.c", folder / "placed.s", folder / "program"
    driver.write_text(
        _driver(kernel, [name for variant in variants for name in placed_names(variant.symbol)])
    )
    units = [path.read_text() for path in dict.fromkeys(variant.assembly_file for variant in variants)]
    neighbours = {symbol for variant in variants for symbol in variant.neighbours}
    placed.write_text(with_placements(units, {variant.symbol for variant in variants}, neighbours))
    done = run_limited(
        [clang.path, "-O1", "-w", f"-I{_HERE}", driver, harness, placed, "-lm", "-o", program], 30
    )
    if done.returncode:
        raise KernelError(Reason.KERNEL_LINK_FAILED(output=done.stderr.strip()[:300]))
    return program


def check_memory(clang: Clang, kernel: Kernel, harness: Path, folder: Path) -> None:
    """Run the kernel once under sanitizers, over the whole of its buffers."""
    source, program = folder / "checked.c", folder / "checked"
    definition = "#define kernel checked\n" + kernel.source.partition(FUNCTION_MARK)[2]
    source.write_text(_driver(kernel, ["checked"] * PLACEMENTS) + definition)
    checks = [
        "-fsanitize=address,float-cast-overflow,integer-divide-by-zero,shift-exponent",
        "-fno-sanitize-recover=all",
    ]
    done = run_limited(
        [clang.path, "-O1", "-w", *checks, f"-I{_HERE}", source, harness, "-lm", "-o", program], 30
    )
    if done.returncode:
        if "libclang_rt" in done.stderr:
            raise NeurovecError(
                f"checking real loops needs clang's sanitizers (on Debian: libclang-rt-{clang.major}-dev)"
            )
        raise KernelError(Reason.KERNEL_LINK_FAILED(output=done.stderr.strip()[:300]))
    longest = scenarios(kernel)[-1]
    numbers = [1, 12 * _SAMPLE_NANOSECONDS, 0, MAX_WINDOW, *longest.trip_counts]
    # AddressSanitizer reserves terabytes of addresses, and its leak check can't run under a debugger.
    command = ["env", "ASAN_OPTIONS=detect_leaks=0:symbolize=0", str(program), *map(str, numbers)]
    done = run_limited(command, _RUN_SECONDS, limits_memory=False)
    if done.returncode:
        is_outside = "AddressSanitizer" in done.stderr
        raise KernelError(Reason.KERNEL_OUT_OF_BOUNDS() if is_outside else Reason.KERNEL_UNDEFINED())


def time_variants(program: Path, kernel: Kernel) -> list[Timing]:
    """One timing for each variant that was linked, against the first."""
    numbers = [_ROUNDS, _SAMPLE_NANOSECONDS]
    for scenario in scenarios(kernel):
        numbers += [int(scenario.smooth), scenario.window, *scenario.trip_counts]
    done = run_limited([program, *map(str, numbers)], _RUN_SECONDS)
    if done.returncode == -signal.SIGILL:
        raise KernelError(Reason.CPU_CANT_RUN())
    if done.timed_out:
        raise KernelError(Reason.KERNEL_TIMED_OUT())
    if done.returncode:
        raise KernelError(Reason.KERNEL_CRASHED(status=done.returncode))
    errors: list[float] = []
    rounds: dict[str, list[list[float]]] = {}
    for label, number, *values in map(str.split, done.stdout.splitlines()):
        if label == "error":
            errors.append(float(values[0]))
        else:
            rounds.setdefault(number, []).append(list(map(float, values)))

    def ratios(variant: int, half: int) -> tuple[int, ...]:
        return tuple(round(1000 * _ratio(rows[half::2], variant)) for rows in rounds.values())

    return [Timing(error, ratios(variant, 0), ratios(variant, 1)) for variant, error in enumerate(errors)]


def _ratio(rounds: Sequence[Sequence[float]], variant: int) -> float:
    """The variant's time over all placements as a ratio to the baseline's, compared within each round."""
    groups = [rounds[placement::PLACEMENTS] for placement in range(PLACEMENTS)]
    baselines = [median(times[0] for times in group) for group in groups]
    ratios = [median(times[variant] / times[0] for times in group) for group in groups]
    return fmean(ratios, baselines)


def _driver(kernel: Kernel, names: Sequence[str]) -> str:
    """C that defines the buffers and calls a variant, as harness.h asks."""
    buffers = list(kernel.buffers)
    if kernel.result != "void":
        buffers.append(Buffer("nv_result", kernel.result, 1, 0, 0, written=True))
    symbols = ", ".join(names)
    call = f"nv_variants[variant * NV_PLACEMENTS + placement]({', '.join(kernel.arguments)})"
    rows = (
        f"{{{b.name}, {b.count}, sizeof({b.type}), nv_{b.type}, {b.low}, {b.high}, {int(b.written)}}},"
        for b in buffers
    )
    lines = [
        '#include "harness.h"',
        kernel.source.partition(FUNCTION_MARK)[0],
        *(f"_Alignas(64) {b.type} {b.declarator or f'{b.name}[{b.count}]'};" for b in buffers),
        f"const struct nv_buffer nv_buffers[] = {{{''.join(rows)}}};",
        f"const int nv_buffer_count = {len(buffers)}, nv_variant_count = {len(names) // PLACEMENTS};",
        f"typedef {kernel.signature};",
        f"kernel {symbols};",
        f"static kernel *const nv_variants[] = {{{symbols}}};",
        "void nv_call(int variant, int placement, long at, long n) {",
        f"  {'nv_result[0] = ' * (kernel.result != 'void')}{call};",
        "}",
    ]
    return "\n".join(lines) + "\n"
