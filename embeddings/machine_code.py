"""Numbers for what a loop was compiled to, and a learnt estimate of its time."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.description import MachineCode

PORTS = 6
"""Each instruction loads this many made-up ports, and the busiest sets the pace."""
OVERHEADS = 7
SCENARIOS = 4
_MAX_KINDS = 32
_CHUNK = 4096
# As they are measured: the first and third with noisy data, the others with smooth.
_LONG = (720, 1000, 1531, 2048)
_TRIP_COUNTS = ((8, 13, 16, 35), (64, 100, 173, 256), _LONG, _LONG)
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

    cpus: Any
    words: Any
    """For each kind of instruction, the ids of its mnemonic, operands and category."""
    counts: Any
    work: Any
    """For each scenario, how often the main loop and each of the overheads run."""


class Run(NamedTuple):
    """Machine code, and what it is run on."""

    code: MachineCode
    trip_count: int | None
    cpu: str


class Comparison(NamedTuple):
    baseline: int
    hinted: int
    """Both are indices into the list of runs."""
    times: Sequence[float]
    """The measured time in each scenario, as a ratio to the baseline's."""
    weight: float


@dataclass(frozen=True)
class Costs:
    """What instructions cost on each family of CPUs that a model was measured on."""

    words: Mapping[str, int]
    """Ids start at 1. An unknown word costs nothing extra, so a new mnemonic costs what its category does."""
    cpus: tuple[str, ...]
    ports: NDArray[np.float32]
    overheads: NDArray[np.float32]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Costs":
        words, cpus = msgspec.json.decode(arrays["names"].tobytes(), type=tuple[list[str], list[str]])
        numbered = {word: number for number, word in enumerate(words, start=1)}
        return cls(numbered, tuple(cpus), arrays["ports"], arrays["overheads"])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        names = np.frombuffer(json.dumps([list(self.words), self.cpus]).encode(), np.uint8)
        return {"names": names, "ports": self.ports, "overheads": self.overheads}

    def with_cpu(self, cpu: str) -> "Costs":
        """Add a family of CPUs, whose costs start as the mean of the others'."""
        ports, overheads = (
            np.concatenate([costs, costs.mean(0, keepdims=True)]) for costs in (self.ports, self.overheads)
        )
        return Costs(self.words, (*self.cpus, cpu), ports, overheads)

    def features(self, runs: Sequence[Run]) -> NDArray[np.float32]:
        """A row of features for each run. It starts with the log of the time in each scenario."""
        chunks = (runs[start : start + _CHUNK] for start in range(0, len(runs), _CHUNK))
        return np.concatenate([self._features(chunk) for chunk in chunks], dtype=np.float32)

    def _features(self, runs: Sequence[Run]) -> NDArray[np.float64]:
        programs = encode(self.words, self.cpus, runs)
        loads = _loads(np, self.ports, programs)
        lanes = np.array([[run.code.lanes] for run in runs])
        parts = [_times(np, loads, self.overheads, programs), np.log(loads / lanes + 1e-3) / 2]
        return np.concatenate([*parts, [_shape(run.code) for run in runs]], -1)


def log_times(library: Any, ports: Any, overheads: Any, programs: Programs) -> Any:
    """The time of one of the source's iterations, in each scenario. `library` is NumPy or torch."""
    return _times(library, _loads(library, ports, programs), overheads, programs)


def _loads(library: Any, ports: Any, programs: Programs) -> Any:
    rows = programs.words + programs.cpus[:, None, None] * ports.shape[1]
    by_kind = library.exp(ports.reshape(-1, PORTS)[rows].sum(-2))
    return (by_kind * programs.counts[..., None]).sum(-2)


def _times(library: Any, loads: Any, overheads: Any, programs: Programs) -> Any:
    one_pass = ((loads**4).sum(-1) + 1) ** 0.25
    rest = (programs.work[..., 1:] * library.exp(overheads)[programs.cpus][:, None]).sum(-1)
    return library.log(programs.work[..., 0] * one_pass[:, None] + rest)


def encode(words: Mapping[str, int], cpus: Sequence[str], runs: Sequence[Run]) -> Programs:
    ids = np.zeros((len(runs), _MAX_KINDS, 3), dtype=np.int32)
    counts = np.zeros((len(runs), _MAX_KINDS), dtype=np.float32)
    numbered = functools.cache(lambda kind: [words.get(word, 0) for word in words_of(kind)])
    work = []
    for row, (code, trip_count, _) in enumerate(runs):
        commonest = sorted(code.instructions.items(), key=lambda item: -item[1])[:_MAX_KINDS]
        if commonest:
            ids[row, : len(commonest)] = [numbered(kind) for kind, _ in commonest]
            counts[row, : len(commonest)] = [count for _, count in commonest]
        branches = max(0, sum(count for kind, count in commonest if kind[0] == "j") - 1)
        work.append(_work(code.lanes, code.tails, code.setup, branches, trip_count))
    numbers = np.array([cpus.index(run.cpu) for run in runs], dtype=np.int32)
    return Programs(numbers, ids, counts, np.array(work, dtype=np.float32))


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
def _work(
    lanes: int, tails: tuple[tuple[int, int], ...], setup: int, branches: int, known: int | None
) -> list[list[float]]:
    def one_call(trips: int, is_noisy: bool) -> list[float]:
        passes, left = divmod(trips, lanes)
        vector_tail = scalar_tail = tail_passes = 0
        for tail_lanes, length in tails:
            count, left = divmod(left, tail_lanes)
            tail_passes += count
            vector_tail += count * length * (tail_lanes > 1)
            scalar_tail += count * length * (tail_lanes == 1)
        # What no loop takes was unrolled. With a known trip count it is among the other instructions already.
        unrolled = 0 if known and passes else left / lanes
        guesses = branches * trips / lanes * is_noisy
        around = setup * (1 if passes else 0.3)
        return [passes + unrolled, passes, vector_tail, scalar_tail, tail_passes, around, guesses, 1]

    scenarios = []
    for number, group in enumerate([(known,)] * SCENARIOS if known else _TRIP_COUNTS):
        calls = (one_call(trips, number % 2 == 0) for trips in group)
        scenarios.append([sum(part) / sum(group) for part in zip(*calls, strict=True)])
    return scenarios


@functools.cache
def _counted_as(kind: str) -> tuple[str, ...]:
    return words_of(kind)[2][1:-1], "all", *kind.partition(" ")[2]


def _shape(code: MachineCode) -> list[float]:
    counts = dict.fromkeys(_COUNTED, 0)
    for kind, count in code.instructions.items():
        for name in _counted_as(kind):
            counts[name] += count
    scalar_length = code.tails[-1][1] / code.tails[-1][0] if code.tails else 0
    return [
        *(math.log1p(8 * count / code.lanes) / 2 for count in counts.values()),
        *(math.log1p(number) / 3 for number in (code.lanes, counts["all"], code.setup, scalar_length)),
        math.log1p(counts["branch"]),
        len(code.tails) / 2,
    ]
