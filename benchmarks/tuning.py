"""Compare `neurovec tune` with other ways to build, on a numeric suite and on real programs.

Usage: tuning [PROGRAM...]
Each is tuned on one input. Then all its builds are timed on another, in shuffled rounds on one core.
It needs cmake, dpkg-dev, g++ and ninja-build.
"""

import random
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import debian
from benchmarks.projects import CLANG, shell
from benchmarks.workloads import NUMERIC, PROGRAMS, Program
from neurovec.measure.limits import pin
from neurovec.plan import Plan
from neurovec.tune.ratios import interval
from neurovec.workers import usable_cores

_FLAGS = "-O3 -march=native"
_BIN = Path(sys.executable).parent
_WRAPPER = {"CC": str(_BIN / "neurovec-cc"), "CXX": str(_BIN / "neurovec-c++"), "NEUROVEC_CC": CLANG["CC"]}
_PLAIN, _TUNED = "-O3", "`tune`"
_BUILDS = {
    _PLAIN: CLANG,
    "-O3 again": CLANG,
    "Polly everywhere": CLANG | {"FLAGS": f"{_FLAGS} -mllvm -polly"},
    "-ffast-math": CLANG | {"FLAGS": f"{_FLAGS} -ffast-math"},
    "gcc -O3": {"CC": "gcc", "CXX": "g++"},
    "The model": _WRAPPER,
    _TUNED: _WRAPPER,
}
_TUNING_SEED, _SCORING_SEED = 1, 2
_ROUNDS = 21


def compare(program: Program, scratch: Path) -> dict[str, float]:
    folder = scratch / "work"
    name = _unpack(program, folder, _TUNING_SEED)
    tune = ["tune", "--build", program.build, "--run", program.run, "--budget", str(program.budget)]
    settings = {"FLAGS": _FLAGS, "SEED": str(_TUNING_SEED), "NEUROVEC_CC": CLANG["CC"]}
    print(
        shell(shlex.join([sys.executable, "-m", "neurovec", *tune]), folder, settings).output, file=sys.stderr
    )
    plan = (folder / "neurovec-plan.json").read_bytes()

    # Folders with names of one length, since the size of the environment moves the stack.
    folders = {label: scratch / f"build{number}" for number, label in enumerate(_BUILDS)}
    for label, own in folders.items():
        if label == "-O3 again":
            shutil.copytree(folders[_PLAIN], own, symlinks=True)
            continue
        _unpack(program, own, _SCORING_SEED)
        (own / "plan.json").write_bytes(plan)
        planned = {"NEUROVEC_PLAN": str(own / "plan.json")} if label == _TUNED else {}
        shell(program.build, own, {"FLAGS": _FLAGS} | _BUILDS[label] | planned)
    outputs, times = {}, {label: list[float]() for label in folders}
    for _ in range(_ROUNDS):
        for label in random.sample(list(folders), len(folders)):
            start = time.perf_counter()
            outputs[label] = shell(program.run, folders[label], {"SEED": str(_SCORING_SEED)}).output
            times[label].append(time.perf_counter() - start)

    ratios = {label: [a / b for a, b in zip(times[_PLAIN], own, strict=True)] for label, own in times.items()}
    cells = [f"{median(ratios[x]):.2f}{'*' * (outputs[x] != outputs[_PLAIN])}" for x in list(_BUILDS)[1:]]
    (low, high), chosen = interval(ratios[_TUNED]), Plan.load(folders[_TUNED] / "plan.json")
    counts = f"{len(chosen.loops)} | {len(chosen.polly)}"
    print(f"| {name} | {' | '.join(cells)} ({low:.2f} to {high:.2f}) | {counts} |", flush=True)
    return {label: median(own) for label, own in ratios.items()}


def _unpack(program: Program, folder: Path, seed: int) -> str:
    if program.package is None or program.write_input is None:
        shutil.copytree(NUMERIC, folder)
        return program.name
    name = debian.unpack(program.package, folder)
    program.write_input(folder, seed)
    return name


def main(names: list[str]) -> None:
    pin(usable_cores()[-1])
    labels, numeric = list(_BUILDS)[1:], []
    print(f"| Program | {' | '.join(labels)} | Schedules | Polly |\n{'|---' * (len(labels) + 3)}|")
    for program in (program for program in PROGRAMS if program.name in names or not names):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            speedups = compare(program, Path(scratch))
        numeric += [speedups] * (program.package is None)
    if numeric:
        means = (f"{geometric_mean(speedups[label] for speedups in numeric):.2f}" for label in labels)
        print(f"| Numeric suite, geometric mean | {' | '.join(means)} | | |")


if __name__ == "__main__":
    main(sys.argv[1:])
