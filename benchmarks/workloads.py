"""Programs to tune, each with a workload whose input comes from a seed."""

import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NUMERIC = Path(__file__).parent / "numeric"
_RATE = 44100


@dataclass(frozen=True)
class Program:
    name: str
    build: str
    """The command uses $CC, $CXX and $FLAGS."""
    run: str
    """It reads the file `input.*`, or takes $SEED."""
    budget: int
    package: str | None = None
    write_input: Callable[[Path, int], None] | None = None


def _picture(folder: Path, seed: int) -> None:
    """Make an image of waves and grain, which compress about as a photograph does."""
    random, (y, x) = np.random.default_rng(seed), np.mgrid[:900, :1200]
    waves = [sum(np.sin(x / a + y / b) for a, b in random.uniform(8, 150, (4, 2))) for _ in "rgb"]
    pixels = 128 + 28 * np.stack(waves, -1) + random.normal(0, 1.5, (*x.shape, 3))
    (folder / "input.ppm").write_bytes(
        b"P6\n1200 900\n255\n" + pixels.clip(0, 255).astype(np.uint8).tobytes()
    )


def _music(folder: Path, seed: int) -> None:
    random, time = np.random.default_rng(seed), np.arange(20 * _RATE)[:, None] / _RATE
    tones = sum(
        np.sin(time * pitch + random.random(2)) * np.sin(time * pitch / 900)
        for pitch in random.uniform(400, 9000, 9)
    )
    with wave.open(str(folder / "input.wav"), "wb") as stream:
        stream.setparams((2, 2, _RATE, 0, "NONE", ""))
        stream.writeframes((2500 * tones + random.normal(0, 60, (len(time), 2))).astype("<i2").tobytes())


def _cmake(target: str, options: str) -> str:
    flags = '-DCMAKE_C_FLAGS="$FLAGS" -DCMAKE_CXX_FLAGS="$FLAGS"'
    return f"(test -d out || cmake -B out -G Ninja {flags} {options}) && ninja -C out {target}"


PROGRAMS = [
    *(
        Program(x.stem, f"$CC $FLAGS {x.name} -o program", "./program $SEED", 60)
        for x in sorted(NUMERIC.glob("*.c"))
    ),
    Program(
        "OpenJPEG",
        _cmake("opj_compress opj_decompress", "-DBUILD_STATIC_LIBS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_TIFF=ON"),
        "out/bin/opj_compress -i input.ppm -o made.j2k -I -r 20 >/dev/null"
        " && out/bin/opj_decompress -i made.j2k -o made.ppm >/dev/null && cksum made.j2k made.ppm",
        300,
        "openjpeg2",
        _picture,
    ),
    Program(
        "SoundTouch",
        "$CXX $FLAGS -DSOUNDTOUCH_DISABLE_X86_OPTIMIZATIONS -Iinclude source/Sound*/*.cpp -o soundstretch",
        "./soundstretch input.wav made.wav -tempo=12 -pitch=2 2>/dev/null && cksum made.wav",
        180,
        "soundtouch",
        _music,
    ),
    Program(
        "WavPack",
        _cmake("wavpackapp wvunpack", "-DWAVPACK_ENABLE_ASM=OFF -DWAVPACK_BUILD_PROGRAMS=ON"),
        "out/wavpack -q -y -x2 input.wav -o made.wv && out/wvunpack -q -y made.wv && cksum made.*",
        180,
        "wavpack",
        _music,
    ),
]
