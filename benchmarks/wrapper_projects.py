"""Build real projects plainly and through the wrapper, with an empty and a warm cache, and run their tests.

Usage: wrapper_projects [PACKAGE...]
It installs the wrapper as a user would, since an editable install slows Python's start-up. It needs catch2,
cmake, dpkg-dev, libfmt-dev, libpng-dev, meson and ninja-build.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import debian
from benchmarks.annotate_cost import write_sources
from benchmarks.projects import CLANG, PROJECTS, Finished, Project, against, shell

_CHECKOUT = Path(__file__).parent.parent
_PACKAGES = ("libdeflate", "opus", "spdlog", "libspng")
_START_UP_ROUNDS = 101


def install(folder: Path) -> dict[str, str]:
    """Return the environment of a build through the wrapper."""
    shell(f"{sys.executable} -m venv venv && venv/bin/pip install -q {_CHECKOUT}", folder)
    programs = folder / "venv" / "bin"
    compilers = {"CC": str(programs / "neurovec-cc"), "CXX": str(programs / "neurovec-c++")}
    return compilers | {"NEUROVEC_CC": CLANG["CC"], "XDG_CACHE_HOME": str(folder / "cache")}


def compare(project: Project, folder: Path, wrapper: dict[str, str]) -> None:
    def builder(place: Path, environment: dict[str, str]) -> Callable[[], Finished]:
        def build() -> Finished:
            shell(project.clean, place, environment)
            return shell(project.build, place, environment)

        shell(project.configure, place, environment)
        return build

    name = debian.unpack(project.package, folder / "wrapped")
    debian.unpack(project.package, folder / "plain")
    _row(
        f"{name} ({project.kind})",
        builder(folder / "plain", CLANG),
        builder(folder / "wrapped", wrapper),
        wrapper,
    )
    shell(project.test, folder / "wrapped", wrapper)
    print("  its tests pass", file=sys.stderr)


def single_header(folder: Path, wrapper: dict[str, str]) -> None:
    name = debian.unpack("libstb", folder / "stb")
    command = "$CC -O2 -DSTB_IMAGE_WRITE_IMPLEMENTATION -c -x c stb/stb_image_write.h -o $$.o"
    plain, wrapped = (partial(shell, command, folder, variables) for variables in (CLANG, wrapper))
    _row(f"stb_image_write.h of {name}", plain, wrapped, wrapper)


def loop_heavy_file(folder: Path, wrapper: dict[str, str]) -> None:
    write_sources(folder, files=1, loops_per_file=300, helpers_per_loop=0)
    plain, wrapped = (
        partial(shell, "$CC -O3 -w -c file0.c -o $$.o", folder, variables) for variables in (CLANG, wrapper)
    )
    _row("One file of 300 loops", plain, wrapped, wrapper)


def growth(folder: Path, wrapper: dict[str, str]) -> None:
    """Compare a first build's CPU time and peak memory at ten times the size."""
    for loops in (30, 300):
        (place := folder / f"growth{loops}").mkdir()
        write_sources(place, files=1, loops_per_file=loops, helpers_per_loop=0)
        figures = []
        for variables in (CLANG, wrapper):
            command = [variables["CC"], "-O3", "-w", "-c", "file0.c"]
            with subprocess.Popen(command, cwd=place, env=os.environ | variables) as process:
                usage = os.wait4(process.pid, 0)[2]
            figures.append(f"{usage.ru_utime + usage.ru_stime:.1f} s and {usage.ru_maxrss >> 10} MB")
        print(f"\n{loops} loops take {figures[0]} plainly, and {figures[1]} through the wrapper.", end="")


def _row(
    name: str, plain: Callable[[], Finished], wrapped: Callable[[], Finished], wrapper: dict[str, str]
) -> None:
    stats = f"{Path(wrapper['CC']).with_name('neurovec')} stats"
    ratios = []
    for _ in ("empty", "warm"):
        shell(f"{stats} --zero", Path(), wrapper)
        baseline, built = against(plain, wrapped)
        if built.warnings != baseline.warnings:
            raise SystemExit(f"{name} warns differently through the wrapper")
        ratios.append(f"{built.seconds / baseline.seconds:.2f}x")
    counts = json.loads(shell(f"{stats} --format json", Path(), wrapper).output)
    hints = f"{counts['hints']} in {counts['hinted']} of {counts['calls']}"
    print(f"| {name} | {hints} | {baseline.seconds:.1f} s | {' | '.join(ratios)} |", flush=True)
    print(f"  {counts['plain']}", file=sys.stderr)


def start_up(folder: Path, wrapper: dict[str, str]) -> None:
    """Measure what the wrapper adds to a compile, in units of bare Python's start-up."""
    (folder / "a.c").write_text(
        "#include <stdio.h>\nvoid f(int *y, int n) { for (int i = 0; i < n; i++) y[i] *= 3; }\n"
    )
    environment = wrapper | {"NEUROVEC_HINT": "8,1", "PATH": "/usr/bin:/bin"}
    commands = {"python": [str(Path(wrapper["CC"]).with_name("python")), "-c", "pass"]}
    for level in ("-O0", "-O2"):
        for name, compiler in (("plain", CLANG["CC"]), ("wrapped", wrapper["CC"])):
            commands[name + level] = [compiler, level, "-c", "a.c"]
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(_START_UP_ROUNDS):
        for name in random.sample(list(commands), len(commands)):
            start = time.perf_counter()
            subprocess.run(commands[name], cwd=folder, env=environment, check=True)
            times[name].append(time.perf_counter() - start)
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    aside, hit = ((median[f"wrapped{o}"] - median[f"plain{o}"]) / median["python"] for o in ("-O0", "-O2"))
    print(f"\nPython starts in {median['python'] * 1000:.0f} ms.", end=" ")
    print(f"Stepping aside adds {aside:.1f} times that, and a cache hit with hints {hit:.1f} times.")


def main(packages: list[str]) -> None:
    print("| Project | Hints in calls | Plain build | Empty cache | Warm cache |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory(prefix="neurovec-") as name:
        folder = Path(name)
        wrapper = install(folder)
        for package in packages or _PACKAGES:
            compare(PROJECTS[package], folder, wrapper)
        single_header(folder, wrapper)
        loop_heavy_file(folder, wrapper)
        growth(folder, wrapper)
        start_up(folder, wrapper)


if __name__ == "__main__":
    main(sys.argv[1:])
