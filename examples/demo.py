"""Build the examples with and without neurovec, compare their output, and time them.

Usage: demo.py [COMPILER FLAGS]
"""

import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.measure.limits import pin
from neurovec.toolchain.clang import MEASURING_VERSION, Clang, find_clang
from neurovec.workers import usable_cores

EXAMPLES = Path(__file__).parent
ROUNDS = 11


def main(flags: list[str]) -> int:
    clang = find_clang(os.environ.get("NEUROVEC_CC"), prefer=MEASURING_VERSION)
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        programs = {
            "listener": through_the_wrapper(clang, flags, Path(folder)),
            "camera": annotated(clang, flags, Path(folder)),
        }
        print(f"\nWith clang {clang.version}:")
        for name, (plain, changed) in programs.items():
            if subprocess.check_output(plain) != subprocess.check_output(changed):
                print(f"{name}: the outputs differ. Please report this.")
                return 1
            speedup, noise = speedups(plain, [changed, Path(shutil.copy(plain, f"{plain}-control"))])
            print(f"{name}: the same output, {speedup:.2f}x as fast (plain against plain: {noise:.2f}x)")
    return 0


def through_the_wrapper(clang: Clang, flags: list[str], folder: Path) -> tuple[Path, Path]:
    log, programs = folder / "log", []
    environment = os.environ | {"NEUROVEC_CC": clang.path, "NEUROVEC_LOG": str(log)}
    print(f"$ make -C listener CC=neurovec-cc CFLAGS={shlex.quote(shlex.join(flags))}", flush=True)
    for compiler in (Path(clang.path), Path(sys.executable).with_name("neurovec-cc")):
        copy = shutil.copytree(EXAMPLES / "listener", folder / f"listener-{compiler.name}")
        variables = f"CC={shlex.quote(str(compiler))}", f"CFLAGS={shlex.join(flags)}"
        subprocess.run(["make", "-sB", *variables], cwd=copy, env=environment, check=True)
        programs.append(copy / "listener")
    print(*(line.strip() for line in log.read_text().splitlines() if line.startswith(" ")), sep="\n")
    return programs[0], programs[1]


def annotated(clang: Clang, flags: list[str], folder: Path) -> tuple[Path, Path]:
    copy = shutil.copytree(EXAMPLES / "camera", folder / "camera")

    def build(name: str) -> Path:
        subprocess.run([clang.path, *flags, *sorted(copy.glob("*.c")), "-o", copy / name], check=True)
        return copy / name

    plain = build("plain")
    print(f"\n$ neurovec annotate camera -- {shlex.join(flags)}", flush=True)
    annotate = [sys.executable, "-m", "neurovec", "annotate", "camera", "--cc", clang.path]
    subprocess.run([*annotate, "--", *flags], cwd=folder, check=True)
    return plain, build("hinted")


def speedups(baseline: Path, others: list[Path]) -> list[float]:
    """Return median ratios of times within shuffled rounds, which cancel a machine's slow spells."""
    pin(usable_cores()[-1])
    programs = [baseline, *others]
    rounds = [
        {program: seconds(program) for program in random.sample(programs, len(programs))}
        for _ in range(ROUNDS)
    ]
    return [statistics.median(times[baseline] / times[other] for times in rounds) for other in others]


def seconds(program: Path) -> float:
    start = time.perf_counter()
    subprocess.run(program, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:] or ["-O3"]))
    except (NeurovecError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
