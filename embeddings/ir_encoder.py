"""A loop's vector from its IR, by the transformer's encoder. It stands in for the path contexts."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from neurovec.embeddings.ir_preprocess import loop_words
from neurovec.embeddings.ir_vocabulary import Vocabulary, language_token
from neurovec.embeddings.transformer import Shape, Transformer, padded

_BATCH = 64


class IrEncoder:
    def __init__(self, vocabulary: Vocabulary, transformer: Transformer) -> None:
        self.vocabulary, self.transformer = vocabulary, transformer
        width = transformer.shape.width
        self._mean, self._axes = np.zeros(width, np.float32), np.eye(width, dtype=np.float32)
        self._pooled: dict[str, NDArray[np.float32]] = {}

    @property
    def size(self) -> int:
        return int(self._axes.shape[1])

    def rows(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of each loop's IR, cut off at the transformer's maximum length."""
        encoded = self.vocabulary.encode([" ".join(loop_words(text)) for text in texts])
        return [[language_token("<O1>"), *row][: self.transformer.shape.max_length] for row in encoded]

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        fresh = sorted(set(texts) - self._pooled.keys(), key=lambda text: (len(text), text))
        for batch in (fresh[start : start + _BATCH] for start in range(0, len(fresh), _BATCH)):
            with torch.no_grad():
                pooled = self.transformer.eval().pooled(
                    padded(self.rows(batch), self.transformer.bias.device)
                )
            self._pooled |= zip(batch, pooled.cpu().numpy(), strict=True)
        return (np.stack([self._pooled[text] for text in texts]) - self._mean) @ self._axes

    def reduce(self, texts: Sequence[str], size: int) -> None:
        """From now on, give the principal components of these loops' vectors, scaled by the first."""
        vectors = self.vectors(texts)
        _, spreads, axes = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
        self._mean, self._axes = vectors.mean(0), axes[:size].T * np.float32(len(texts) ** 0.5 / spreads[0])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {
            name: weights.cpu().numpy().astype(np.float16)
            for name, weights in self.transformer.state_dict().items()
        }
        texts = {
            "vocabulary": self.vocabulary.description,
            "shape": msgspec.json.encode(self.transformer.shape),
        }
        arrays |= {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
        return arrays | {"mean": self._mean, "axes": np.ascontiguousarray(self._axes)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "IrEncoder":
        vocabulary = Vocabulary(arrays["vocabulary"].tobytes())
        transformer = Transformer(vocabulary.size, msgspec.json.decode(arrays["shape"].tobytes(), type=Shape))
        transformer.load_state_dict({name: torch.tensor(arrays[name]) for name in transformer.state_dict()})
        encoder = cls(vocabulary, transformer)
        encoder._mean, encoder._axes = arrays["mean"], arrays["axes"]
        return encoder
