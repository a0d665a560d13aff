"""Numbers for what a loop was compiled to, and a learnt estimate of its time."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.description import MachineCode

PORTS = 4
"""Each instruction loads this many made-up ports, and the busiest sets the pace."""
OVERHEADS = 4
_MAX_KINDS = 40
_TRIP_COUNTS = ((8, 13, 16, 35), (64, 100, 173, 256), (720, 1000, 1531, 2048))
_SHARES = (0.25, 0.25, 0.5)
_CATEGORIES = {
    "gather": ("gather",),
    "scatter": ("scatter",),
    "masked move": ("maskmov",),
    "divide": ("div", "sqrt"),
    "lane": ("pinsr", "pextr", "extractps", "insertps", "movmsk"),
    "cross shuffle": ("perm", "extract", "insert", "pmov", "broadcast", "valign"),
    "shuffle": ("shuf", "unpck", "pack", "alignr", "lldq", "rldq", "movl", "movh", "dup"),
    "convert": ("cvt", "round", "rndscale"),
    "multiply": ("mul", "madd", "msub", "sad", "vpdp"),
    "blend": ("blend", "cmov"),
    "move": ("mov",),
    "shift": ("sll", "srl", "sra", "shl", "shr", "sar"),
}
_COUNTED = (*_CATEGORIES, "branch", "mask", "other", "all", "x", "y", "z", "r", "w", "k", "s")


class Programs(NamedTuple):
    """Arrays with a row for each piece of machine code."""

    words: Any
    """Ids, by kind of instruction and by (mnemonic, operands, category)."""
    counts: Any
    work: Any
    """By trip count: passes of the main loop, then each of the overheads."""


@dataclass(frozen=True)
class Costs:
    """What instructions cost on the CPU that a model was measured on."""

    words: Mapping[str, int]
    """From 1. An unknown word costs nothing extra, so a new mnemonic is judged by its category."""
    ports: NDArray[np.float32]
    overheads: NDArray[np.float32]

    def features(
        self, codes: Sequence[MachineCode], trip_counts: Sequence[int | None]
    ) -> NDArray[np.float32]:
        """The first is the log of the time, up to a constant."""
        times = log_times(np, self.ports, self.overheads, encode(self.words, codes, trip_counts))
        overall = (times * _SHARES).sum(-1, keepdims=True)
        shapes = np.array([_shape(code) for code in codes])
        return np.concatenate([overall, times, shapes], -1, dtype=np.float32)


def log_times(library: Any, ports: Any, overheads: Any, programs: Programs) -> Any:
    """The time of one of the source's iterations, at each trip count. `library` is NumPy or torch."""
    loads = (library.exp(ports[programs.words].sum(-2)) * programs.counts[..., None]).sum(-2)
    one_pass = ((loads**4).sum(-1) + 1) ** 0.25
    rest = (programs.work[..., 1:] * library.exp(overheads)).sum(-1)
    return library.log(programs.work[..., 0] * one_pass[:, None] + rest)


def log_speedups(library: Any, baseline: Any, hinted: Any) -> Any:
    ratios = library.exp(hinted - baseline)
    return -library.log(sum(share * ratios[..., at] for at, share in enumerate(_SHARES)))


def encode(
    words: Mapping[str, int], codes: Sequence[MachineCode], trip_counts: Sequence[int | None]
) -> Programs:
    ids = np.zeros((len(codes), _MAX_KINDS, 3), dtype=np.int32)
    counts = np.zeros((len(codes), _MAX_KINDS), dtype=np.float32)
    numbered = functools.cache(lambda kind: [words.get(word, 0) for word in words_of(kind)])
    for row, code in enumerate(codes):
        commonest = sorted(code.instructions.items(), key=lambda item: -item[1])[:_MAX_KINDS]
        if commonest:
            ids[row, : len(commonest)] = [numbered(kind) for kind, _ in commonest]
            counts[row, : len(commonest)] = [count for _, count in commonest]
    work = [_work(code.lanes, code.tails, code.setup, n) for code, n in zip(codes, trip_counts, strict=True)]
    return Programs(ids, counts, np.array(work, dtype=np.float32))


@functools.cache
def words_of(kind: str) -> tuple[str, str, str]:
    mnemonic, _, operands = kind.partition(" ")
    if mnemonic.startswith(("j", "k")):
        category = "branch" if mnemonic[0] == "j" else "mask"
    elif mnemonic.startswith("mov") and not operands.startswith("x"):
        category = "move"
    else:
        named = (name for name, parts in _CATEGORIES.items() if any(part in mnemonic for part in parts))
        category = next(named, "other")
    return mnemonic, f"{category}: {operands}", f"[{category}]"


@functools.lru_cache(maxsize=4096)
def _work(lanes: int, tails: tuple[tuple[int, int], ...], setup: int, known: int | None) -> list[list[float]]:
    def one_call(trips: int) -> list[float]:
        passes, left = divmod(trips, lanes)
        vector_tail = scalar_tail = 0
        for tail_lanes, length in tails:
            count, left = divmod(left, tail_lanes)
            vector_tail += count * length * (tail_lanes > 1)
            scalar_tail += count * length * (tail_lanes == 1)
        # What no loop takes was unrolled. With a known trip count it is among the other instructions already.
        unrolled = 0 if known and passes else left / lanes
        return [passes + unrolled, vector_tail, scalar_tail, setup * (1 if passes else 0.3), 1]

    groups = [(known,)] * len(_TRIP_COUNTS) if known else _TRIP_COUNTS
    return [[sum(part) / sum(group) for part in zip(*map(one_call, group), strict=True)] for group in groups]


def _shape(code: MachineCode) -> list[float]:
    counts = dict.fromkeys(_COUNTED, 0)
    for kind, count in code.instructions.items():
        for name in (words_of(kind)[2][1:-1], "all", *kind.partition(" ")[2]):
            counts[name] += count
    scalar_length = code.tails[-1][1] / code.tails[-1][0] if code.tails else 0
    return [
        *(math.log1p(8 * count / code.lanes) / 2 for count in counts.values()),
        *(math.log1p(number) / 3 for number in (code.lanes, counts["all"], code.setup, scalar_length)),
        math.log1p(counts["branch"]),
        len(code.tails) / 2,
    ]
