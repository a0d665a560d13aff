"""Print the speedups of the everyday loops, by transform and by loop."""

from collections.abc import Sequence
from statistics import geometric_mean

from benchmarks.nests.builds import PLAIN, WRAPPER
from benchmarks.nests.everyday import CPP, EVERYDAY, NOTHING, TRANSFORMS
from benchmarks.nests.report import Timing, by_flags, print_table, print_wider_gain, print_worst, speedups
from benchmarks.nests.suite import SIZES


def print_everyday(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    for own, others in by_flags(timings, contenders):
        _print_transforms(own, others)
        _print_loops(own, others)
        print_worst(own, others)
        print_wider_gain([x for x in own if TRANSFORMS[x.nest] != NOTHING], others)


def _print_transforms(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    groups: dict[str, list[Timing]] = {}
    for timing in timings:
        groups.setdefault(TRANSFORMS[timing.nest], []).append(timing)
    groups["**All**"] = list(timings)
    judged = WRAPPER if WRAPPER in contenders else PLAIN
    rows = []
    for label, group in groups.items():
        tiny, larger = [x for x in group if x.size == SIZES[0]], [x for x in group if x.size != SIZES[0]]
        loops = {name: [x for x in larger if x.nest == name] for name in {x.nest for x in larger}}
        worst = min(((_mean(own, judged), name) for name, own in loops.items()), default=None)
        rows.append(
            [
                label,
                *(f"{_mean(larger, name):.2f}" if larger else "" for name in contenders),
                f"{worst[1]} {worst[0]:.2f}" if worst else "",
                f"{_mean(tiny, judged):.2f}" if tiny else "",
            ]
        )
    print_table(["Cached and large", *contenders, "Its worst loop", "At the tiny size"], rows)


def _print_loops(timings: Sequence[Timing], contenders: Sequence[str]) -> None:
    rows = []
    for name in dict.fromkeys(timing.nest for timing in timings):
        own = [timing for timing in timings if timing.nest == name]
        label = name + " (C++)" * (EVERYDAY[name].unit == CPP)
        rows.append([label, *(speedups(own, contender) for contender in contenders), own[0].schedule])
    print_table([" / ".join(dict.fromkeys(timing.size for timing in timings)), *contenders, "Schedule"], rows)


def _mean(timings: Sequence[Timing], contender: str) -> float:
    return geometric_mean(timing.speedup(contender) for timing in timings)
