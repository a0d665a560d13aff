"""Numbers for a loop, and for each action on it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.description import Description, MachineCode
from neurovec.embeddings.machine_code import SCENARIOS, Costs, Run
from neurovec.embeddings.paths import MAX_CONTEXTS

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

PADDING, UNKNOWN = 0, 1
_SIZES = (1, 2, 4, 8)
_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
_MIN_USES = 3

Action = tuple[int, int] | None
"""A width and a count (0 for LLVM's own), or no hint."""


class Encoded(NamedTuple):
    """Arrays for one loop, or with a leading batch axis."""

    contexts: Any
    """For each path context, the ids of its token, path and token."""
    features: Any
    actions: Any
    """The features of each action."""


@dataclass(frozen=True)
class Vocabulary:
    """What a model knows by name. It is stored with the weights, so features can be added later."""

    words: dict[str, int]
    """The id of each token and path."""
    counts: tuple[str, ...]
    isas: tuple[str, ...]
    costs: Costs
    encoder: "IrEncoder | None" = None
    """With an encoder, a loop's IR is read in place of its path contexts."""

    @classmethod
    def gather(
        cls, loops: Sequence[Description], costs: Costs, encoder: "IrEncoder | None" = None
    ) -> "Vocabulary":
        uses = Counter(
            word for loop in loops for word in {word for context in loop.contexts for word in context}
        )
        common = sorted(word for word, count in uses.items() if count >= _MIN_USES and not encoder)
        counts = Counter(name for loop in loops for name in loop.counts)
        return cls(
            {word: number for number, word in enumerate(common, start=UNKNOWN + 1)},
            tuple(sorted(name for name, count in counts.items() if count >= _MIN_USES)),
            tuple(sorted({loop.isa for loop in loops})),
            costs,
            encoder,
        )

    @property
    def size(self) -> int:
        return len(self.words) + UNKNOWN + 1

    def encode(self, loops: Sequence[Description], actions: Sequence[Action]) -> Encoded:
        return self.encode_each(loops, [actions] * len(loops))

    def encode_each(self, loops: Sequence[Description], actions: Sequence[Sequence[Action]]) -> Encoded:
        contexts = np.full((len(loops), MAX_CONTEXTS, 3), PADDING, dtype=np.int64)
        contexts[:, 0] = UNKNOWN  # Attention needs something to attend to.
        for row, loop in zip(contexts, loops, strict=True):
            for position, context in enumerate(() if self.encoder else loop.contexts):
                row[position] = [self.words.get(word, UNKNOWN) for word in context]
        # The CPU comes last, so that another can be added.
        cpus = _matrix([loop.cpu == cpu for cpu in self.costs.cpus] for loop in loops)
        from_ir = [self.encoder.vectors([loop.ir for loop in loops])] if self.encoder else []
        features = np.concatenate(
            [_matrix(map(self._loop_features, loops)), self._baselines(loops), *from_ir, cpus], -1
        )
        pairs = zip(loops, actions, strict=True)
        by_action = np.stack(
            [_matrix(_action_features(loop, action) for action in own) for loop, own in pairs]
        )
        return Encoded(contexts, features, by_action)

    def with_results(
        self, loops: Sequence[Description], encoded: Encoded, results: Sequence[Sequence[MachineCode | None]]
    ) -> Encoded:
        """Add what each action compiled to, and how that differs from the baseline."""
        pairs = zip(loops, results, strict=True)
        runs = [Run(code, loop.trip_count, loop.cpu) for loop, row in pairs for code in row if code]
        baselines = self._baselines(loops)[:, None]
        hinted = baselines.repeat(encoded.actions.shape[1], 1)
        hinted[np.array([list(map(bool, row)) for row in results])] = self.costs.features(runs)
        gains = -np.log(np.exp((hinted - baselines)[..., :SCENARIOS]).mean(-1, keepdims=True))
        parts = [encoded.actions, hinted, (2 * (baselines - hinted)).clip(-3, 3), (4 * gains).clip(-3, 4)]
        return encoded._replace(actions=np.concatenate(parts, -1))

    def _baselines(self, loops: Sequence[Description]) -> NDArray[np.float32]:
        return self.costs.features([Run(loop.code, loop.trip_count, loop.cpu) for loop in loops])

    def _loop_features(self, loop: Description) -> list[float]:
        return [
            *(math.log1p(loop.counts.get(name, 0)) for name in self.counts),
            *(loop.isa == isa for isa in self.isas),
            *(loop.narrowest == size for size in _SIZES),
            *(loop.widest == size for size in _SIZES),
            *(loop.llvm_width == width for width in _WIDTHS),
            _log(loop.llvm_width),
            _log(loop.llvm_interleave),
            _log(loop.llvm_width * loop.widest / loop.vector_bytes),
            _log(loop.largest_stride),
            loop.largest_stride & (loop.largest_stride - 1) != 0,
            loop.trip_count is not None,
            _log(min(loop.trip_count or 64, 2048) / 64),
            *_coverage(loop.trip_count, loop.llvm_width * loop.llvm_interleave),
        ]


def _action_features(loop: Description, action: Action) -> list[float]:
    width, asked = action or (loop.llvm_width, loop.llvm_interleave)
    # LLVM's own count is a guess here: it keeps about the same number of registers busy.
    llvm_lanes = loop.llvm_width * loop.llvm_interleave
    interleave = asked or max(1, min(loop.llvm_interleave, llvm_lanes // width))
    lanes = width * interleave
    return [
        action is None,
        asked == 0,
        asked == 1,
        width == loop.llvm_width,
        *(width == known for known in _WIDTHS),
        _log(width),
        _log(interleave),
        _log(lanes),
        _log(width / loop.llvm_width),
        _log(lanes / llvm_lanes),
        _log(width * loop.widest / loop.vector_bytes),
        _log(width * loop.narrowest / loop.vector_bytes),
        _log(max(1, width * loop.widest / loop.vector_bytes) * interleave),
        *_coverage(loop.trip_count, lanes),
    ]


def _coverage(trip_count: int | None, lanes: int) -> list[float]:
    """For a known trip count: the share left to the scalar remainder, and the vector iterations."""
    if not trip_count:
        return [0, 0, 0, 0]
    remainder = trip_count % lanes
    return [remainder / trip_count, remainder > 0, lanes > trip_count, _log(1 + min(trip_count // lanes, 64))]


def _log(number: float) -> float:
    return math.log2(number) / 3


def _matrix(rows: Iterable[list[float]]) -> NDArray[np.float32]:
    return np.array(list(rows), dtype=np.float32)
