"""Annotate a copy of the camera example, build it both ways, compare the output, and time the two.

Usage: demo.py [COMPILER FLAGS]
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.measure.limits import pin
from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
from neurovec.workers import usable_cores

EXAMPLE = Path(__file__).parent / "camera"
ROUNDS = 21


def main(flags: list[str]) -> int:
    clang = find_clang(os.environ.get("NEUROVEC_CC"), prefer=MEASURING_VERSION)
    with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
        copy = shutil.copytree(EXAMPLE, Path(folder, "camera"))

        def build(name: str) -> Path:
            sources = sorted(copy.glob("*.c"))
            subprocess.run([clang.path, *flags, *sources, "-o", Path(folder, name)], check=True)
            return Path(folder, name)

        plain, control = build("plain"), build("control")
        print(f"$ neurovec annotate camera -- {' '.join(flags)}", flush=True)
        annotate = [sys.executable, "-m", "neurovec", "annotate", "camera", "--cc", clang.path]
        subprocess.run([*annotate, "--", *flags], cwd=folder, check=True)
        hinted = build("hinted")

        before, after = (subprocess.check_output(program, text=True).strip() for program in (plain, hinted))
        print(f"\nplain:  {before}\nhinted: {after}")
        if before != after:
            print("The outputs differ. Please report this.")
            return 1
        print("The outputs are the same.")
        speedup, noise = speedups(plain, [hinted, control])
    print(f"Speed-up with clang {clang.version}: {speedup:.2f}x (plain against plain: {noise:.2f}x)")
    return 0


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
