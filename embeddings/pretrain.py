"""Learn initial vectors for tokens and paths with word2vec."""

import zlib
from collections.abc import Sequence

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from neurovec.embeddings.description import Description
from neurovec.embeddings.features import Vocabulary


def word_vectors(
    loops: Sequence[Description], vocabulary: Vocabulary, size: int, seed: int
) -> NDArray[np.float32]:
    sentences = [[word for context in loop.contexts for word in context] for loop in loops]
    # One worker and a fixed hash make the result depend on the seed alone.
    model = Word2Vec(
        sentences, vector_size=size, window=4, min_count=1, sg=1, workers=1, seed=seed, hashfxn=_hash
    )
    vectors = np.zeros((vocabulary.size, size), dtype=np.float32)
    for word, number in vocabulary.words.items():
        if word in model.wv:
            vectors[number] = model.wv[word]
    return vectors


def _hash(word: str) -> int:
    return zlib.crc32(word.encode())
