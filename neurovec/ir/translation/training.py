"""Train the translator: masked modelling, and then translation mixed with denoising."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from neurovec.embeddings.ir_vocabulary import Vocabulary, language_token
from neurovec.embeddings.transformer import END, MASK, PRESETS, Shape, padded
from neurovec.ir.trainer import Schedule, Trainer
from neurovec.ir.translation.corpus import distinct
from neurovec.ir.translation.function import Function
from neurovec.ir.translation.generated import invented, varied
from neurovec.ir.translation.model import Rows, Translator
from neurovec.ir.translation.pairs import Notation, Pair

SHAPES = PRESETS | {"small": replace(PRESETS["small"], layers=4, width=128, reach=2)}
_VOCABULARY, _TEXTS_FOR_VOCABULARY = 1000, 20_000
_NOISE, _SHUFFLE_DISTANCE = 0.1, 3
_BUCKET, _BATCH_TOKENS = 8, 4000


@dataclass(frozen=True)
class Settings:
    shape: Shape
    notation: Notation
    limit: int
    epochs: int
    variations: int
    """This many variations are made of each real function."""
    invented: int
    """This many functions are generated for each hundred real ones."""
    monolingual: float = 0.1
    """Masked modelling sees this share of the pairs. Denoising takes a quarter as many in each epoch."""


def with_generated(real: Sequence[Function], settings: Settings, seed: int) -> list[Function]:
    rng = random.Random(seed)
    made = [varied(function, rng) for function in real for _ in range(settings.variations)]
    made += [invented(rng) for _ in range(len(real) * settings.invented // 100)]
    return distinct([*real, *(function for function in made if function.length <= settings.limit)])


def trained(pairs: Sequence[Pair], settings: Settings, trainer: Trainer) -> Translator:
    rng, shape = random.Random(trainer.seed), settings.shape
    if not settings.notation.is_preprocessed:
        shape = replace(shape, max_length=2 * shape.max_length)
    torch.manual_seed(trainer.seed)
    model = Translator(_vocabulary(pairs, trainer), shape, settings.notation, settings.limit)
    model.fingerprints = frozenset(Function(text).fingerprint for text in {pair.text for pair in pairs})
    _, levels, sources, targets = zip(*pairs, strict=True)
    parallel = [
        rows for rows in model.rows(levels, sources, targets) if max(map(len, rows)) <= shape.max_length
    ]
    texts = [
        row
        for source, target in rng.sample(parallel, max(1, round(settings.monolingual * len(parallel))))
        for row in ([language_token("<c>"), *source[1 : shape.max_length - 1]], target[:-1])
    ]
    schedule = Schedule(settings.epochs, 0.4 / shape.width, _BATCH_TOKENS, uses_muon=True)

    def masked_loss(batch: list[int]) -> torch.Tensor:
        return model.transformer.masked_loss(padded([texts[at] for at in batch], trainer.device))

    trainer.fit("Masked modelling", model, list(map(len, texts)), masked_loss, schedule._replace(epochs=1))
    rows = parallel + [(_noisy(text, rng), [*text, END]) for text in rng.sample(texts, len(texts) // 4)]

    def loss(batch: list[int]) -> torch.Tensor:
        return nn.functional.cross_entropy(*model.guesses([rows[at] for at in batch]))

    trainer.fit("Translating and denoising", model, list(map(_length, rows)), loss, schedule)
    return model


def _vocabulary(pairs: Sequence[Pair], trainer: Trainer) -> Vocabulary:
    def learn() -> dict[str, np.ndarray]:
        sample = pairs[:: 1 + len(pairs) // _TEXTS_FOR_VOCABULARY]
        learnt = Vocabulary.learnt(
            (text for pair in sample for text in (pair.source, pair.target)), _VOCABULARY
        )
        return {"text": np.frombuffer(learnt.description, np.uint8)}

    return Vocabulary(trainer.checkpoint.stage("vocabulary", learn)["text"].tobytes())


def _noisy(row: Sequence[int], rng: random.Random) -> list[int]:
    """Drop some tokens, mask some, and move the rest a little."""
    kept = [MASK if rng.random() < _NOISE else token for token in row[1:] if rng.random() > _NOISE]
    order = sorted(range(len(kept)), key=lambda at: at + rng.uniform(0, _SHUFFLE_DISTANCE))
    return [row[0], *(kept[at] for at in order)]


def _length(rows: Rows) -> float:
    """Return a length to batch by, which groups rows that are alike in both source and target."""
    source, target = (_BUCKET * (len(row) // _BUCKET + 1) for row in rows)
    return source + target + source / 1000
