"""Compare the wrapper and `neurovec tune` with other ways to build real programs and a numeric suite.

Usage: python -m benchmarks.tuning [PROGRAM...] [--rounds N] [--budget-factor F]
Each is profiled and tuned on one input. Then all its builds are timed on another, in shuffled rounds on one
core, by CPU time. A row is printed when it is done, and `*` marks an output that isn't plain clang's.
It needs dpkg-dev, g++, make, libjpeg-dev and libpng-dev, and for OpenJPEG and WavPack cmake and ninja-build.
"""

import argparse
import random
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import debian
from benchmarks.projects import CLANG, Finished, shell
from benchmarks.workloads import NUMERIC, PROGRAMS, REAL, Program
from neurovec.measure.limits import pin
from neurovec.plan import Plan
from neurovec.toolchain import profile
from neurovec.toolchain.clang import find_clang
from neurovec.tune.ratios import MIN_PAIRS, interval
from neurovec.workers import usable_cores

_FLAGS = "-O3 -march=native"
_BIN = Path(sys.executable).parent
_WRAPPER = {
    "CC": str(_BIN / "neurovec-cc"),
    "CXX": str(_BIN / "neurovec-c++"),
    "NEUROVEC_CC": CLANG["CC"],
    "NEUROVEC_TIMEOUT": "3600",  # On a busy machine, a time-out would pass plain code off as the wrapper's.
}
_PLAIN, _AGAIN, _POLLY, _TUNED = "-O3", "-O3 again", "Polly everywhere", "`tune`"
_OURS = _WRAPPED, _PROFILED, _ = "The wrapper", "The wrapper with a profile", _TUNED
_PLAN = "neurovec-plan.json"
_TUNING_SEED, _SCORING_SEED = 1, 2
_POLLY_PATIENCE, _LEAST_PATIENCE = 3, 10
"""With Polly, a compile may take so many plain builds of the whole program, or so many seconds."""

_Ratios = dict[str, list[float]]


def _builds(scratch: Path) -> dict[str, dict[str, str]]:
    """A profile changes clang's own code too, so plain clang gets a column with it."""
    profiled = {"FLAGS": f"{_FLAGS} -fprofile-instr-use={scratch / 'merged.profdata'}"}
    return {
        _PLAIN: CLANG,
        _AGAIN: CLANG,
        "gcc -O3": {"CC": "gcc", "CXX": "g++"},
        _POLLY: CLANG | {"FLAGS": f"{_FLAGS} -mllvm -polly"},
        "-ffast-math": CLANG | {"FLAGS": f"{_FLAGS} -ffast-math"},
        "-O3 with a profile": CLANG | profiled,
        _WRAPPED: _WRAPPER,
        _PROFILED: _WRAPPER | profiled,
        _TUNED: _WRAPPER,
    }


_COLUMNS = list(_builds(Path()))[1:]


def compare(program: Program, scratch: Path, rounds: int) -> dict[str, float]:
    """Print the program's row, and give the median speed-up of each build."""
    name = _unpack(program, scratch / "source")
    _profile(program, scratch)
    _tune(program, scratch)
    ratios, changed = time_builds(program.run, _build_all(program, scratch), rounds)
    chosen = Plan.load(scratch / "tuning" / _PLAN)
    cells = [_cell(ratios.get(label), label in changed, label in _OURS) for label in _COLUMNS]
    print(f"| {name} | {' | '.join(cells)} | {len(chosen.loops)} | {len(chosen.polly)} |", flush=True)
    if wrong := [label for label in (_PLAIN, _AGAIN, *_OURS) if label in changed]:
        raise SystemExit(f"{name} gives another output under: {', '.join(wrong)}")
    return {label: median(own) for label, own in ratios.items()}


def time_builds(run: str, folders: Mapping[str, Path], rounds: int) -> tuple[_Ratios, set[str]]:
    """Give each build's speed-ups over the first, and the builds whose output ever differs from its first."""
    runs = {label: list[Finished]() for label in folders}
    for _ in range(rounds):
        for label in random.sample(list(folders), len(folders)):
            runs[label].append(shell(run, folders[label], {"SEED": str(_SCORING_SEED)}))
    plain = next(iter(runs.values()))
    _say(f"A plain run takes {median(x.seconds for x in plain):.2f} s")
    ratios = {x: [a.seconds / b.seconds for a, b in zip(plain, own, strict=True)] for x, own in runs.items()}
    return ratios, {label for label, own in runs.items() if {x.output for x in own} != {plain[0].output}}


def _cell(ratios: list[float] | None, is_changed: bool, with_interval: bool) -> str:
    if ratios is None:
        return "no build"
    low, high = interval(ratios)
    return f"{median(ratios):.2f}{'*' * is_changed}" + f" ({low:.2f} to {high:.2f})" * with_interval


def _profile(program: Program, scratch: Path) -> None:
    folder = _copy(program, scratch, "counting", _TUNING_SEED)
    shell(program.build, folder, CLANG | {"FLAGS": f"{_FLAGS} -fprofile-instr-generate"})
    shell(program.run, folder, {"SEED": str(_TUNING_SEED), "LLVM_PROFILE_FILE": f"{scratch}/%m.profraw"})
    profile.merge(find_clang(CLANG["CC"]), sorted(scratch.glob("*.profraw")), scratch / "merged.profdata")


def _tune(program: Program, scratch: Path) -> None:
    tune = ["tune", "--build", program.build, "--run", program.run, "--budget", str(program.budget)]
    command = shlex.join([sys.executable, "-m", "neurovec", *tune, "-o", _PLAN])
    settings = {"FLAGS": _FLAGS, "SEED": str(_TUNING_SEED), "NEUROVEC_CC": CLANG["CC"]}
    _say(shell(command, _copy(program, scratch, "tuning", _TUNING_SEED), settings).output)


def _build_all(program: Program, scratch: Path) -> dict[str, Path]:
    """Give each build's folder. Polly's is left out if it fails or takes too long."""
    folders, seconds = dict[str, Path](), dict[str, float]()
    for number, (label, settings) in enumerate(_builds(scratch).items()):
        name = f"build{number}"  # Of one length, since the size of the environment moves the stack.
        if label == _AGAIN:
            folders[label] = shutil.copytree(folders[_PLAIN], scratch / name, symlinks=True)
            continue
        folder, command = _copy(program, scratch, name, _SCORING_SEED), program.build
        if label == _POLLY:
            command = f"ulimit -t {max(_POLLY_PATIENCE * seconds[_PLAIN], _LEAST_PATIENCE):.0f}; {command}"
        if label == _TUNED:  # A plan's paths start from its own folder.
            plan = shutil.copy(scratch / "tuning" / _PLAN, folder)
            command = f"export NEUROVEC_PLAN={shlex.quote(str(plan))}; {command}"
        try:
            seconds[label] = shell(command, folder, {"FLAGS": _FLAGS} | settings).seconds
        except SystemExit as failure:
            if label != _POLLY:
                raise
            _say(str(failure))
        else:
            folders[label] = folder
            _say(f"{label}: built in {seconds[label]:.0f} s")
    return folders


def _unpack(program: Program, folder: Path) -> str:
    if program.package is None:
        shutil.copytree(NUMERIC, folder)
        return program.name
    version = debian.unpack(program.package, folder)
    shell(program.configure, folder)
    return f"{program.name} ({version})"


def _copy(program: Program, scratch: Path, name: str, seed: int) -> Path:
    shutil.copytree(scratch / "source", folder := scratch / name, symlinks=True)
    if program.write_input:
        program.write_input(folder, seed)
    return folder


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    programs = {program.name: program for program in PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__)
    default = [program.name for program in REAL]
    parser.add_argument(
        "names",
        nargs="*",
        default=default,
        help=f"of {', '.join(programs)}; by default the first {len(REAL)}",
    )
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--budget-factor", type=float, default=1, help="for `tune`, on a slower or busy core")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in programs]:
        parser.error(f"no program is named {unknown[0]}; choose from {', '.join(programs)}")
    if options.rounds < MIN_PAIRS:
        parser.error(f"an interval needs {MIN_PAIRS} rounds")
    pin(usable_cores()[-1])
    numeric = []
    print(f"| Program | {' | '.join(_COLUMNS)} | Schedules | Polly |\n{'|---' * (len(_COLUMNS) + 3)}|")
    for program in map(programs.__getitem__, options.names):
        start, budget = time.monotonic(), round(options.budget_factor * program.budget)
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            speedups = compare(replace(program, budget=budget), Path(scratch), options.rounds)
        _say(f"{program.name} took {time.monotonic() - start:.0f} s")
        numeric += [speedups] * (program.package is None)
    if len(numeric) > 1:
        means = (
            f"{geometric_mean(x[label] for x in numeric):.2f}" if all(label in x for x in numeric) else ""
            for label in _COLUMNS
        )
        print(f"| Numeric suite, geometric mean | {' | '.join(means)} | | |")


if __name__ == "__main__":
    main()
