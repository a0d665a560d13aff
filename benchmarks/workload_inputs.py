"""The inputs of `workloads`. Each function writes one into a package's folder, by a seed."""

import struct
import wave
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_RATE = 44100
_GENES = (
    ("lysozyme/lysozymeSmall.nuc", "((1,2),((3,4),5),(6,7));"),
    ("abglobin.nuc", "(((3,4),1),2,5);"),
)
"""Two of PAML's examples, each with the first of its trees."""


def picture(folder: Path, seed: int) -> None:
    (folder / "input.ppm").write_bytes(b"P6\n1200 900\n255\n" + _pixels(seed, 1200, 900).tobytes())


def picture_pair(folder: Path, seed: int) -> None:
    """Write an image, and the same with five bits a channel."""
    pixels = _pixels(seed, 800, 600)
    (folder / "original.png").write_bytes(_png(pixels))
    (folder / "distorted.png").write_bytes(_png(pixels & np.uint8(0xF8)))


def _pixels(seed: int, width: int, height: int) -> NDArray[np.uint8]:
    """Make an image of waves and grain, which compress about as a photograph does."""
    random, (y, x) = np.random.default_rng(seed), np.mgrid[:height, :width]
    waves = [sum(np.sin(x / a + y / b) for a, b in random.uniform(8, 150, (4, 2))) for _ in "rgb"]
    pixels = 128 + 28 * np.stack(waves, -1) + random.normal(0, 1.5, (*x.shape, 3))
    return np.asarray(pixels.clip(0, 255), np.uint8)


def _png(pixels: NDArray[np.uint8]) -> bytes:
    height, width, _ = pixels.shape
    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, data, b"IEND")
    )


def music(folder: Path, seed: int) -> None:
    random, time = np.random.default_rng(seed), np.arange(20 * _RATE)[:, None] / _RATE
    tones = sum(
        np.sin(time * pitch + random.random(2)) * np.sin(time * pitch / 900)
        for pitch in random.uniform(400, 9000, 9)
    )
    with wave.open(str(folder / "input.wav"), "wb") as stream:
        stream.setparams((2, 2, _RATE, 0, "NONE", ""))
        stream.writeframes((2500 * tones + random.normal(0, 60, (len(time), 2))).astype("<i2").tobytes())


def distances(folder: Path, seed: int) -> None:
    """Write the distances between random points, as the lower triangle of a PHYLIP matrix."""
    points = np.random.default_rng(seed).random((1000 + 100 * seed, 12))
    with (folder / "input.dist").open("w") as stream:
        print(len(points), file=stream)
        for row, point in enumerate(points):
            print(f"taxon{row}", *(f"{x:.4f}" for x in np.abs(points[:row] - point).sum(1)), file=stream)


def genes(folder: Path, seed: int) -> None:
    """Have codeml fit its basic codon model, with one ratio for all sites."""
    alignment, tree = _GENES[(seed - 1) % len(_GENES)]
    (folder / "input.tree").write_text(f"{tree}\n")
    files = {"seqfile": f"examples/{alignment}", "treefile": "input.tree", "outfile": "made.txt"}
    model = {"seqtype": 1, "CodonFreq": 2, "model": 0, "NSsites": 0, "cleandata": 1}
    start = {"fix_kappa": 0, "kappa": 2, "fix_omega": 0, "omega": 1}
    (folder / "codeml.ctl").write_text("".join(f"{x} = {y}\n" for x, y in (files | model | start).items()))


def proteins(folder: Path, seed: int) -> None:
    """Take a few of the aligned sequences that Debian tests FastTree on, and others for each seed."""
    records = (folder / "debian/tests/test.fasta").read_text().split(">")[1:]
    (folder / "input.fasta").write_text("".join(f">{x}" for x in records[14 * (seed - 1) : 14 * seed]))
