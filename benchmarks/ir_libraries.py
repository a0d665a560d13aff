"""Gather machine code for the throughput model to pre-train on: Debian's libraries, and vectorized loops.

Usage: ir_libraries FOLDER
It prints the --code options for `neurovec ir train throughput`.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.held_out import TEST_FAMILIES
from benchmarks.projects import CLANG, shell
from neurovec.cli.common import track
from neurovec.loop_gen.corpus import generate
from neurovec.loop_gen.families import FAMILIES

_PACKAGES = """libclang-cpp19 libllvm19 libfftw3-single3 libopenblas0-serial libopus0 libprotobuf32
    libpython3.11 libssl3 libwebp7 libyuv0 libopencv-core406 libglpk40""".split()  # noqa: SIM905
_LOOPS = ("loops-0.o", "loops-1.o")
"""Training takes as many blocks from each file."""
_KERNELS = 1500


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = [*_PACKAGES, *_LOOPS]
    for name in (wanted for wanted in names if not (folder / wanted).exists()):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            made = (_vectorized_loops if name in _LOOPS else _library)(name, Path(scratch))
            shutil.move(made, folder / name)
    print(" ".join(f"--code {folder / name}" for name in names))


def _library(package: str, scratch: Path) -> Path:
    shell(f"apt-get download {package} && dpkg-deb -x *.deb files", scratch)
    libraries = (path for path in scratch.rglob("*.so*") if not path.is_symlink())
    return max(libraries, key=lambda path: path.stat().st_size)


def _vectorized_loops(name: str, scratch: Path) -> Path:
    """Compile vectorized loops, of which Debian's libraries, built for SSE2, hold few."""
    chance = random.Random(seed := _LOOPS.index(name))
    kernels = generate(_KERNELS, seed, sorted(FAMILIES.keys() - TEST_FAMILIES))
    for kernel in track(kernels, "Compiling loops", _KERNELS):
        (scratch / "kernel.c").write_text(kernel.source)
        target, width = chance.choice(["x86-64", "haswell"]), chance.choice([1, 2, 4, 4, 8, 8, 16, 32])
        count = chance.choice([count for count in (1, 2, 4, 8) if width * count <= 64])
        forced = f"-mllvm -force-vector-width={width} -mllvm -force-vector-interleave={count}"
        naming = f"-Dkernel={kernel.name} -o {kernel.name}.part"
        shell(
            f"{CLANG['CC']} --target=x86_64-linux-gnu -O2 -march={target} {forced} -c kernel.c {naming}",
            scratch,
        )
    shell(f"{CLANG['CC']} --target=x86_64-linux-gnu -fuse-ld=lld -r *.part -o {name}", scratch)
    return scratch / name


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
