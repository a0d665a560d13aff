"""Seeded inputs for the programs that `hot_loops` profiles."""

from pathlib import Path

import numpy as np

_AMINO_ACIDS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))


def proteins(folder: Path, seed: int) -> None:
    """Write a family of sequences, each an ancestor with substitutions and gaps."""
    random = np.random.default_rng(seed)
    ancestor = random.choice(_AMINO_ACIDS, 350)
    with (folder / "input.fasta").open("w") as stream:
        for number in range(9):
            is_changed, is_kept = random.random((2, len(ancestor))) < [[0.45], [0.95]]
            letters = np.where(is_changed, random.choice(_AMINO_ACIDS, len(ancestor)), ancestor)
            stream.write(f">protein{number}\n{''.join(letters[is_kept])}\n")


def particles(folder: Path, seed: int) -> None:
    """Write numbered points in the unit cube."""
    points = np.random.default_rng(seed).random((40_000, 3))
    np.savetxt(folder / "input", np.column_stack([np.arange(len(points)), points]), "%d %.6f %.6f %.6f")


def call(folder: Path, seed: int) -> None:
    """Write what a loudspeaker plays in a telephone call, and what the microphone hears of it and a voice."""
    random, time = np.random.default_rng(seed), np.arange(400 * 8000) / 8000
    far, near = (random.normal(0, 2000, len(time)) * np.sin(time * pace).clip(0) for pace in (1.3, 0.4))
    room = random.normal(0, 0.1, 400) * np.exp(-np.arange(400) / 80)
    far.astype("<i2").tofile(folder / "speaker.raw")
    (np.convolve(far, room)[: len(time)] + near / 4).astype("<i2").tofile(folder / "microphone.raw")
