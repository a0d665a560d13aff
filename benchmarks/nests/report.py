"""Print speedups over plain clang, as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.nests.builds import CONTROL, FLAGS, NARROW, PLAIN, WRAPPER, built_at
from benchmarks.nests.suite import NESTS, SIZES


class Timing(NamedTuple):
    nest: str
    flags: str
    size: str
    seconds: dict[str, float]
    peak_flops: float
    schedule: str = ""

    def speedup(self, contender: str) -> float:
        return self.seconds[PLAIN] / self.seconds[contender]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def by_flags(
    timings: Sequence[Timing], contenders: Sequence[str]
) -> Iterator[tuple[list[Timing], list[str]]]:
    """Print a heading for each set of flags, and give its timings and the contenders beside plain clang."""
    for flags in dict.fromkeys(timing.flags for timing in timings):
        print(f"\n## {FLAGS[flags]}")
        others = [name for name in built_at(flags, contenders) if name != PLAIN]
        yield [timing for timing in timings if timing.flags == flags], others


def speedups(timings: Sequence[Timing], contender: str) -> str:
    return " / ".join(f"{timing.speedup(contender):.2f}" for timing in timings)


def print_worst(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    print()
    for contender in (name for name in (WRAPPER, CONTROL) if name in contenders):
        _print_worst(timings, contender)


def print_wider_gain(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    if not {NARROW, WRAPPER} <= set(contenders):
        return
    for size in dict.fromkeys(timing.size for timing in timings):
        gains = [(x.seconds[NARROW] / x.seconds[WRAPPER], x.nest) for x in timings if x.size == size]
        (least, loser), mean = min(gains), geometric_mean(gain for gain, _ in gains)
        print(f"- The version for AVX2 adds {mean:.2f} at size `{size}`, and least to {loser}: {least:.2f}")


def print_report(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    for own, others in by_flags(timings, contenders):
        _print_nests(own, others)
        _print_means(own, others)
        print_worst(own, others)
        print_wider_gain([x for x in own if not NESTS[x.nest].is_hopeless], others)
        if WRAPPER in others:
            _print_share_of_peak(own)


def _print_nests(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    rows = []
    for nest in (NESTS[name] for name in dict.fromkeys(timing.nest for timing in timings)):
        own = [timing for timing in timings if timing.nest == nest.name]
        cells = (speedups(own, name) for name in contenders)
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
