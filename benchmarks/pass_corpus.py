"""Compile Debian's source packages to unoptimized IR, for `neurovec passes learn`, `train` and `evaluate`.

Usage: pass_corpus FOLDER [learn | test]
It fills FOLDER/learn and FOLDER/test, with a folder for each package. Run it again to resume.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import debian
from benchmarks.projects import CLANG
from benchmarks.real_loops import TEST_PACKAGES, configure
from neurovec.errors import NeurovecError
from neurovec.passes.inputs import Source
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds
from neurovec.toolchain.units import Units

LEARNING_PACKAGES = tuple(
    """brotli faad2 flac giflib glpk jbig2dec lcms2 leptonlib libdeflate libgd2 libsndfile libvidstab libwebp
    libyuv meshoptimizer metis nlopt opus soundtouch speex twolame liquid-dsp c-blosc""".split()  # noqa: SIM905
)
_PACKAGES = {"learn": LEARNING_PACKAGES, "test": TEST_PACKAGES}
_UNITS_PER_PACKAGE = {"learn": 130, "test": 11}
_BITCODE_BYTES = {"learn": range(4_000, 70_000), "test": range(6_000, 200_000)}
"""Smaller units are all but empty. Larger ones are slow to learn from, and get few tries in ten seconds."""


def gather(clang: Clang, package: str, split: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        folder, found = Path(scratch, package), Path(scratch, "found")
        name = debian.unpack(package, folder)
        configure(folder)
        found.mkdir()
        sources = [path for path in collect([folder], (), []) if path.suffix in SOURCE_LANGUAGES]
        units = list({unit.path: unit for unit in Units(Builds(None, ())).of_sources(sources)}.values())
        random.Random(0).shuffle(units)
        count = 0
        for unit in units:
            try:
                bitcode = Source(clang, unit).first_ir()
            except NeurovecError:
                continue
            if len(bitcode) in _BITCODE_BYTES[split]:
                (found / f"{'-'.join(unit.path.relative_to(folder).parts)}.bc").write_bytes(bitcode)
                if (count := count + 1) == _UNITS_PER_PACKAGE[split]:
                    break
        shutil.move(found, destination)
        print(f"{name}: {count} units", flush=True)


def main(root: Path, splits: list[str]) -> None:
    clang = find_clang(CLANG["CC"])
    for split in splits or _PACKAGES:
        (root / split).mkdir(parents=True, exist_ok=True)
        for package in (name for name in _PACKAGES[split] if not (root / split / name).exists()):
            gather(clang, package, split, root / split / package)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not _PACKAGES.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
