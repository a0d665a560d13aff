"""Time the whole programs of benchmarks/numeric."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks.nests.builds import CONTENDERS, FLAGS, PLAIN
from benchmarks.nests.report import print_table
from benchmarks.projects import shell
from benchmarks.workloads import NUMERIC

_ROUNDS = 5


def compare_programs(folder: Path, names: Sequence[str], flags: str, contenders: Sequence[str]) -> None:
    others = [name for name in contenders if name != PLAIN]

    def rows() -> Iterator[list[str]]:
        speedups = []
        for source in (x for x in sorted(NUMERIC.glob("*.c")) if x.stem in names or not names):
            seconds = _best_seconds(folder, source, flags, contenders)
            speedups.append([seconds[PLAIN] / seconds[name] for name in others])
            yield [source.stem, *(f"{speedup:.2f}" for speedup in speedups[-1])]
        yield ["**Geometric mean**", *(f"{geometric_mean(x):.2f}" for x in zip(*speedups, strict=True))]

    print_table([FLAGS[flags], *others], rows())


def _best_seconds(folder: Path, source: Path, flags: str, contenders: Sequence[str]) -> dict[str, float]:
    for name in contenders:
        compiler = f"{CONTENDERS[name].command} {FLAGS[flags]}"
        shell(f"{compiler} -c {source} -o {name}.o && {compiler} {name}.o -o {name}.out", folder)
    best, outputs = dict.fromkeys(contenders, float("inf")), {}
    for _ in range(_ROUNDS):
        for name in random.sample(contenders, len(contenders)):
            finished = shell(f"exec ./{name}.out 2", folder)
            best[name], outputs[name] = min(best[name], finished.seconds), finished.output
    for name in contenders:
        if CONTENDERS[name].keeps_bits and outputs[name] != outputs[PLAIN]:
            raise SystemExit(f"{name} changes the result of {source.name} at {FLAGS[flags]}")
    return best
