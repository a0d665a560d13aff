"""Measure the schedules of generated nests and of Debian's source packages. Run it again to resume."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import debian
from benchmarks import held_out as held
from benchmarks.real_loops import configure
from neurovec.cli.measure import REPORTER
from neurovec.loop_gen import corpus, families
from neurovec.loop_gen.nests import FAMILIES, applications, generate_nests
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds
from neurovec.train import nest_data
from neurovec.train.harvest import Harvest, Wanted

# Each was assigned before it was measured. None is part of a well-known compiler benchmark.
TEST_PACKAGES = tuple(
    "coinutils graphicsmagick igraph liblinear libraw libvidstab metis openh264 qhull speex".split()  # noqa: SIM905
)
TRAINING_PACKAGES = tuple(
    """atlc autoclass codonw drc faad2 fitsh flac gifsicle glpk gsl htsengine indelible lcms2 leptonlib
    libde265 libfann libgd2 libvpx libwebp libyuv liquid-dsp lp-solve meschach meshoptimizer muscle3 mustang
    netpbm-free newmat nlopt openjpeg2 opus rate4site speexdsp sundials swarp theseus wcslib""".split()  # noqa: SIM905
)
TEST_FAMILIES = tuple(x for x, (write, _, _) in FAMILIES.items() if write.__module__ == applications.__name__)
FLAGS = (("-O2",), ("-O3", "-march=native"), ("-O2", "-march=x86-64-v3"), ("-O3",), ("-O2", "-mno-avx2"))
_KERNELS = 2000
"""No lifted kernel came from a seed this high."""
_PREPARATIONS = {"gsl": "make -C gsl", "newmat": "touch config.h"}
_NESTED = re.compile(rb"\bfor\s*\([^\n]*\n(?:[^\n]*\n){0,3}?\s*for\s*\(")


def main(
    output: Path,
    package: Annotated[list[str] | None, typer.Argument(help="By default, generated nests.")] = None,
    first: Annotated[int, typer.Option(help="The seed of the first nest of each family.")] = 0,
    rounds: Annotated[int, typer.Option(help="How many nests of each family.")] = 10,
    held_out: Annotated[bool, typer.Option(help="Of the held-out families alone.")] = False,
    seconds: Annotated[int, typer.Option(help="For each package. Its densest sources come first.")] = 120,
    runs: Annotated[int, typer.Option(help="With 2, choices are scored on a run at other addresses.")] = 1,
    hints: Annotated[bool, typer.Option(help="Time hints, and no rewrites.")] = False,
    tiles: Annotated[bool, typer.Option(help="Time only cache tiles.")] = False,
    cc: str = "clang-19",
) -> None:
    clang = find_clang(cc)
    for name in package or [str(number) for number in range(first, first + rounds)]:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            folder = Path(scratch, name)
            if package:
                debian.unpack(name, folder)
                configure(folder)
                subprocess.run(_PREPARATIONS.get(name, ":"), shell=True, cwd=folder, capture_output=True)
            else:
                _generate(folder, int(name), held_out, hints)
            builds = Builds(None, () if package else ("-w",))
            wanted = Wanted.HINTS if hints else Wanted.TILES if tiles else Wanted.REWRITES
            harvest = Harvest(clang, folder, builds, wanted)
            harvest.units = sorted(harvest.units, key=lambda unit: -_density(unit.path))
            deadline = time.monotonic() + (seconds if package else 1e9)
            flags = FLAGS[:4] if hints else FLAGS  # The last only keeps rewrites from AVX2.
            nest_data.measure(clang, harvest, flags, True, output, REPORTER, runs=runs, deadline=deadline)


def _generate(folder: Path, seed: int, held_out: bool, hints: bool) -> None:
    own = [x for x in sorted(FAMILIES) if (x in TEST_FAMILIES) == held_out]
    sources = [(x.family, x.name + x.suffix, x.source) for x in generate_nests(len(own), seed, own)]
    if hints:
        own = [x for x in sorted(families.FAMILIES) if (x in held.TEST_FAMILIES) == held_out]
        sources += [
            (x.family, f"{x.name}.c", x.source) for x in corpus.generate(len(own), _KERNELS + seed, own)
        ]
    for family, name, source in sources:
        (folder / family).mkdir(parents=True, exist_ok=True)
        (folder / family / name).write_text(source)


def _density(path: Path) -> float:
    """Nests for each byte that must be compiled, headers included."""
    text = path.read_bytes()
    return len(_NESTED.findall(text)) / (len(text) + 20_000)


if __name__ == "__main__":
    typer.run(main)
