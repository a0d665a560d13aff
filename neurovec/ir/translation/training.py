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
    """Of each real function."""
    invented: int
    """Functions, for each hundred real ones."""
    monolingual: float = 0.1
    """The share of the pairs that masked modelling sees. Denoising takes a quarter as many, in each epoch."""


def with_generated(real: Sequence[Function], settings: Settings, seed: int) -> list[Function]:
    chance = random.Random(seed)
    made = [varied(each, chance) for each in real for _ in range(settings.variations)]
    made += [invented(chance) for _ in range(len(real) * settings.invented // 100)]
    return distinct([*real, *(each for each in made if each.length <= settings.limit)])


def trained(pairs: Sequence[Pair], settings: Settings, trainer: Trainer) -> Translator:
    chance, shape = random.Random(trainer.seed), settings.shape
    if not settings.notation.is_preprocessed:
        shape = replace(shape, max_length=2 * shape.max_length)
    torch.manual_seed(trainer.seed)
    model = Translator(_vocabulary(pairs, trainer), shape, settings.notation, settings.limit)
    model.fingerprints = frozenset(Function(text).fingerprint for text in {each.text for each in pairs})
    _, levels, sources, targets = zip(*pairs, strict=True)
    parallel = [
        each for each in model.rows(levels, sources, targets) if max(map(len, each)) <= shape.max_length
    ]
    texts = [
        row
        for source, target in chance.sample(parallel, max(1, round(settings.monolingual * len(parallel))))
        for row in ([language_token("<c>"), *source[1 : shape.max_length - 1]], target[:-1])
    ]
    schedule = Schedule(settings.epochs, 0.4 / shape.width, _BATCH_TOKENS, uses_muon=True)

    def masked_loss(batch: list[int]) -> torch.Tensor:
        return model.transformer.masked_loss(padded([texts[at] for at in batch], trainer.device))

    trainer.fit("Masked modelling", model, list(map(len, texts)), masked_loss, schedule._replace(epochs=1))
    rows = parallel + [(_noisy(each, chance), [*each, END]) for each in chance.sample(texts, len(texts) // 4)]

    def loss(batch: list[int]) -> torch.Tensor:
        return nn.functional.cross_entropy(*model.guesses([rows[at] for at in batch]))

    trainer.fit("Translating and denoising", model, list(map(_length, rows)), loss, schedule)
    return model


def _vocabulary(pairs: Sequence[Pair], trainer: Trainer) -> Vocabulary:
    def learn() -> dict[str, np.ndarray]:
        sample = pairs[:: 1 + len(pairs) // _TEXTS_FOR_VOCABULARY]
        learnt = Vocabulary.learnt((x for each in sample for x in (each.source, each.target)), _VOCABULARY)
        return {"text": np.frombuffer(learnt.description, np.uint8)}

    return Vocabulary(trainer.checkpoint.stage("vocabulary", learn)["text"].tobytes())


def _noisy(row: Sequence[int], chance: random.Random) -> list[int]:
    """Some tokens are dropped, some are masked, and the rest move a little."""
    kept = [MASK if chance.random() < _NOISE else each for each in row[1:] if chance.random() > _NOISE]
    order = sorted(range(len(kept)), key=lambda at: at + chance.uniform(0, _SHUFFLE_DISTANCE))
    return [row[0], *(kept[at] for at in order)]


def _length(rows: Rows) -> float:
    """Rounded, and with a trace of the source's, so that a batch is alike on both sides."""
    source, target = (_BUCKET * (len(each) // _BUCKET + 1) for each in rows)
    return source + target + source / 1000
