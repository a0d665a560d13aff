"""Fetch compiled libraries from Debian, for the throughput model to pre-train on.

Usage: ir_libraries FOLDER
It prints the --code options for `neurovec ir train throughput`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.projects import shell

_PACKAGES = """libclang-cpp19 libllvm19 libfftw3-single3 libopenblas0-serial libopus0 libprotobuf32
    libpython3.11 libssl3 libwebp7 libyuv0 libopencv-core406 libglpk40""".split()  # noqa: SIM905


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for package in (each for each in _PACKAGES if not (folder / each).exists()):
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            shell(f"apt-get download {package} && dpkg-deb -x *.deb files", Path(scratch))
            libraries = (path for path in Path(scratch).rglob("*.so*") if not path.is_symlink())
            shutil.move(max(libraries, key=lambda path: path.stat().st_size), folder / package)
    print(" ".join(f"--code {folder / package}" for package in _PACKAGES))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
