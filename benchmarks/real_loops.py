"""Measure the loops of Debian's source packages. Run it again to resume.

Usage: real_loops [--nests] OUTPUT.jsonl [PACKAGE...]
Without --nests, each innermost loop is lifted alone, which is quicker to time.
It needs autoconf, automake, cmake, dpkg-dev, libtool, meson and libclang-rt-19-dev. Sources that need a
library which isn't installed are passed over.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import debian
from benchmarks.projects import CLANG

# Each test package was named before it was measured. No package is part of a well-known compiler benchmark.
TEST_PACKAGES = tuple(
    """graphicsmagick libde265 libopenmpt libraw libtheora libxmp lmdb lp-solve openh264 openjpeg2 sundials
    wavpack""".split()  # noqa: SIM905
)
VALIDATION_PACKAGES = tuple(
    "c-blosc faad2 flac libgd2 libvidstab libwebp liquid-dsp metis nlopt speex".split()  # noqa: SIM905
)
"""Hold these out as well to choose settings. The default model is then trained on them too."""
TRAINING_PACKAGES = tuple(
    """a52dec brotli coinutils giflib glpk jbig2dec kissfft lcms2 leptonlib libdeflate libimagequant
    libsamplerate libsndfile libsoxr libvpx libyuv meshoptimizer opus soundtouch speexdsp
    twolame x264""".split()  # noqa: SIM905
)

_FOR_TRAINING = "--march none --march x86-64-v3 --march native --spread --max-lanes 32"
_FOR_TESTING = "--march none --march native --spread --max-lanes 64 --polly"
_CONFIGURATIONS = {
    "CMakeLists.txt": "cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "configure": "sh ./configure --disable-asm || bash ./configure --target=generic-gnu || bash ./configure",
    "configure.ac": "autoreconf -fi && ./configure",
    "meson.build": "meson setup build --buildtype=release",
}
_CONFIGURE_SECONDS = 300
_PORTABILITY_HEADERS = {"stdint.h", "inttypes.h", "unistd.h", "getopt.h", "math.h", "string.h", "time.h"}


def configure(folder: Path) -> None:
    """Get a compile database if the build system gives one without building. Otherwise guess the flags."""
    for marker, command in _CONFIGURATIONS.items():
        if (folder / marker).exists():
            timed = ["timeout", str(_CONFIGURE_SECONDS), "sh", "-c", command]
            if not subprocess.run(timed, cwd=folder, env=os.environ | CLANG, capture_output=True).returncode:
                break
    if not (folder / "build" / "compile_commands.json").exists():
        guess_flags(folder)
    # Generated sources count too, and tests aren't what people want faster.
    (folder / ".gitignore").write_text("test/\ntests/\nexamples/\nexample/\ndebian/\ndoc/\n")


def guess_flags(folder: Path) -> None:
    with_headers = {path.parent for path in folder.rglob("*.h")}
    usable = (path for path in with_headers if _PORTABILITY_HEADERS.isdisjoint(os.listdir(path)))  # noqa: PTH208
    includes = sorted({folder, *usable, *folder.glob("include"), *folder.glob("src")}, key=_depth_first)
    defines = ["-DHAVE_CONFIG_H"] if any(folder.rglob("config.h")) else []
    (folder / "compile_flags.txt").write_text("\n".join([*defines, *(f"-I{path}" for path in includes)]))


def _depth_first(path: Path) -> tuple[int, Path]:
    return len(path.parts), path


def main(output: Path, packages: list[str], nests: bool = False) -> None:
    finished = output.with_suffix(".packages")
    for package in packages or sorted((*TEST_PACKAGES, *VALIDATION_PACKAGES, *TRAINING_PACKAGES)):
        if finished.exists() and package in finished.read_text().split():
            continue
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            folder = Path(scratch, package)
            try:
                name = debian.unpack(package, folder)
            except SystemExit as failure:
                print(failure, file=sys.stderr)
                continue
            print(f"== {name}", flush=True)
            configure(folder)
            options = (_FOR_TESTING if package in TEST_PACKAGES else _FOR_TRAINING).split()
            options.append("--nests" if nests else "--innermost")
            measure = ["measure", str(folder), "-o", str(output), "--cc", CLANG["CC"], *options]
            if not subprocess.run([sys.executable, "-m", "neurovec", *measure]).returncode:
                with finished.open("a") as stream:
                    print(name, file=stream)


if __name__ == "__main__":
    if not (words := [word for word in sys.argv[1:] if word != "--nests"]):
        sys.exit(__doc__)
    main(Path(words[0]), words[1:], "--nests" in sys.argv)
