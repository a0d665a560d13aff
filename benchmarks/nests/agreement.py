"""Compare what the harness of `--measure` finds for the wrapper's rewrites with their gain in a real build.

Usage: agreement FILE...
The files are from `python -m benchmarks.nests --resume FILE`, with or without `--everyday`.
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import correlation, geometric_mean, median

from benchmarks.nests.builds import FLAGS, KERNELS, WRAPPER
from benchmarks.nests.everyday import EVERYDAY
from benchmarks.nests.report import Timing, print_table
from benchmarks.nests.suite import NESTS
from neurovec.frontend.nest import Site
from neurovec.measure.nests.job import NestJob
from neurovec.measure.nests.timing import time_nest
from neurovec.pipeline.project import Needs, Project
from neurovec.pipeline.rewrite_policy import RewritePolicy
from neurovec.pipeline.run import optimize
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit

_CACHED_WORK = range(500, 1 << 20)
"""The harness's sizes with so many iterations stand for the benchmark's cached one."""


class _PolicyWithOriginals(RewritePolicy):
    @property
    def needs(self) -> Needs:
        return Needs(code=True, originals=True)


def in_the_harness(unit: str, flags: str) -> Iterator[tuple[str, float]]:
    """For each kernel that has one rewrite, and that for its usual sizes."""
    clang, path = find_clang("clang-19"), KERNELS / unit
    words = [*FLAGS[flags].split(), *["-std=c++20"] * (path.suffix == ".cpp")]
    project = Project(clang, stored=False, hints=False, rewrites=True)
    results = optimize(project, [Unit.from_arguments(path, KERNELS, words)], _PolicyWithOriginals())
    chosen = [(_kernel(outcome.site), outcome) for outcome in results.outcomes if outcome.choices]
    for name, outcome in chosen:
        choice, original = outcome.choices[0], outcome.candidates[0].instance.original
        if [own for own, _ in chosen].count(name) > 1 or choice.schedule.is_for_some_sizes:
            continue
        if original and choice.checked:
            result = time_nest(clang, NestJob(original, {choice.schedule: choice.checked}))
            times = result.schedules[choice.schedule].score if result.schedules else ()
            works = map(math.prod, result.sizes)
            if ratios := [x for work, x in zip(works, times, strict=False) if work in _CACHED_WORK]:
                yield name, 1000 / geometric_mean(ratios)


def _kernel(site: Site) -> str:
    """An everyday loop is named by the comment before it."""
    before = site.path.read_bytes()[: site.offset].decode()
    named = [name for name in re.findall(r"^// (\w+):", before, re.MULTILINE) if name in EVERYDAY]
    return named[-1] if named else site.function


def main(files: list[Path]) -> None:
    timings = (Timing(*json.loads(line)) for path in files for line in path.read_text().splitlines())
    real = {(x.nest, x.flags): x.speedup(WRAPPER) for x in timings if x.size == "cached"}
    builds = sorted({((NESTS | EVERYDAY)[name].unit, flags) for name, flags in real})
    pairs = {
        (name, flags): (speedup, real[name, flags])
        for unit, flags in builds
        for name, speedup in in_the_harness(unit, flags)
        if (name, flags) in real
    }
    print_table(
        ["Kernel", "Flags", "Harness", "Real build"],
        ([*key, *(f"{x:.2f}" for x in own)] for key, own in pairs.items()),
    )
    factors = [max(own) / min(own) for own in pairs.values()]
    ours, theirs = ([math.log(own[side]) for own in pairs.values()] for side in (0, 1))
    agreeing = sum((one > 1) == (other > 1) for one, other in pairs.values())
    print(f"\nOf {len(pairs)} choices, {agreeing} agree on gain or loss.")
    print(f"The log speed-ups correlate by {correlation(ours, theirs):.2f}.")
    print(
        f"The two lie a median {median(factors):.2f}x apart, and {sum(x < 1.5 for x in factors)} within 1.5x."
    )


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:]))) if sys.argv[1:] else sys.exit(__doc__)
