"""Numbers for a nest, and for each schedule that it could get."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurovec.embeddings.description import NestDescription
from neurovec.embeddings.features import PADDING, UNKNOWN, Encoded

MOST_CANDIDATES = 14
MOST_CONTEXTS = 24
_MIN_USES = 8


@dataclass(frozen=True)
class NestVocabulary:
    """What a model knows by name. It is stored with the weights, so features can be added later."""

    words: Sequence[str]
    features: Sequence[str]
    candidate_features: Sequence[str]

    @classmethod
    def gather(cls, nests: Sequence[NestDescription]) -> "NestVocabulary":
        return cls(
            _common({word for context in nest.contexts for word in context} for nest in nests),
            _common(nest.features for nest in nests),
            _common({name for own in nest.candidates.values() for name in own} for nest in nests),
        )

    @property
    def size(self) -> int:
        return len(self.words) + UNKNOWN + 1

    def encode(self, nests: Sequence[NestDescription]) -> Encoded:
        """The first action leaves a nest alone, and the candidates follow."""
        numbers = {word: number for number, word in enumerate(self.words, start=UNKNOWN + 1)}
        contexts = np.full((len(nests), MOST_CONTEXTS, 3), PADDING, dtype=np.int64)
        contexts[:, 0] = UNKNOWN  # Attention needs something to attend to.
        actions = np.zeros((len(nests), 1 + MOST_CANDIDATES, 1 + len(self.candidate_features)), np.float32)
        actions[:, 0, 0] = 1
        for row, nest in enumerate(nests):
            for position, context in enumerate(nest.contexts[:MOST_CONTEXTS]):
                contexts[row, position] = [numbers.get(word, UNKNOWN) for word in context]
            own = list(nest.candidates.values())[:MOST_CANDIDATES]
            actions[row, 1 : 1 + len(own), 1:] = _matrix(own, self.candidate_features)
        return Encoded(contexts, _matrix([nest.features for nest in nests], self.features), actions)


def _common(uses: Iterable[Iterable[str]]) -> list[str]:
    counts = Counter(name for names in uses for name in names)
    return sorted(name for name, count in counts.items() if count >= _MIN_USES)


def _matrix(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> NDArray[np.float32]:
    return np.array([[row.get(name, 0) for name in names] for row in rows], np.float32).reshape(
        -1, len(names)
    )
