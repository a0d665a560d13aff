"""Print speedups over plain clang, as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.nests.builds import CONTROL, FLAGS, PLAIN, WRAPPER
from benchmarks.nests.suite import NESTS, SIZES


class Timing(NamedTuple):
    nest: str
    flags: str
    size: str
    seconds: dict[str, float]
    peak_flops: float

    def speedup(self, contender: str) -> float:
        return self.seconds[PLAIN] / self.seconds[contender]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_report(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    others = [name for name in contenders if name != PLAIN]
    for flags in dict.fromkeys(timing.flags for timing in timings):
        own = [timing for timing in timings if timing.flags == flags]
        print(f"\n## {FLAGS[flags]}")
        _print_nests(own, others)
        _print_means(own, others)
        print()
        for contender in (name for name in (WRAPPER, CONTROL) if name in others):
            _print_worst(own, contender)
        if WRAPPER in others:
            _print_share_of_peak(own)


def _print_nests(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    rows = []
    for nest in (NESTS[name] for name in dict.fromkeys(timing.nest for timing in timings)):
        own = [timing for timing in timings if timing.nest == nest.name]
        cells = (" / ".join(f"{timing.speedup(name):.2f}" for timing in own) for name in contenders)
        rows.append([nest.name + " (hopeless)" * nest.is_hopeless + " (held out)" * nest.is_held_out, *cells])
    print_table([" / ".join(dict.fromkeys(timing.size for timing in timings)), *contenders], rows)


def _print_means(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    larger = [timing for timing in timings if timing.size in SIZES[1:]]
    groups = {size: [x for x in timings if x.size == size] for size in dict.fromkeys(x.size for x in timings)}
    groups |= {
        "**cached and large**": larger,
        "those, tuned on": [x for x in larger if not NESTS[x.nest].is_held_out],
        "those, held out": [x for x in larger if NESTS[x.nest].is_held_out],
        "those, hopeless": [x for x in larger if NESTS[x.nest].is_hopeless],
    }
    rows = (
        [label, *(f"{geometric_mean(timing.speedup(name) for timing in group):.2f}" for name in contenders)]
        for label, group in groups.items()
        if group
    )
    print_table(["Geometric mean", *contenders], rows)


def _print_worst(timings: Sequence[Timing], contender: str) -> None:
    for label, is_tiny in (("the tiny size", True), ("other sizes", False)):
        group = [timing for timing in timings if (timing.size == SIZES[0]) == is_tiny]
        if worst := sorted(group, key=lambda timing: timing.speedup(contender))[:3]:
            listed = ", ".join(f"{x.nest} {x.speedup(contender):.2f}" for x in worst)
            print(f"- Worst for `{contender}` at {label}: {listed}")


def _print_share_of_peak(timings: Sequence[Timing]) -> None:
    product, peak = NESTS["matrix_product"], max(timing.peak_flops for timing in timings)
    for timing in (x for x in timings if x.nest == product.name and x.size in SIZES[1:]):
        side = product.sizes[SIZES.index(timing.size)]
        flops = 2 * side**3 / timing.seconds[WRAPPER]
        print(
            f"- Matrix product of side {side}: {flops / 1e9:.1f} GFLOP/s,"
            f" {flops / peak:.0%} of the core's peak of {peak / 1e9:.0f} with its widest vectors"
        )
