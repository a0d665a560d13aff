"""Build the loop encoder from the shipped translator's encoder, by masked modelling on the loops."""

from collections.abc import Sequence

import torch

from neurovec.embeddings.ir_encoder import IrEncoder
from neurovec.embeddings.transformer import Transformer, padded
from neurovec.ir.trainer import Schedule, Trainer
from neurovec.ir.translation.model import DEFAULT_MODEL, Translator

_SCHEDULE = Schedule(epochs=2, learning_rate=1e-3)


def pretrained_on(loops: Sequence[str], size: int, trainer: Trainer) -> IrEncoder:
    """Train an encoder on the loops' IR, and reduce its vectors to `size` numbers."""
    encoder, texts = _translators_encoder(), sorted(set(loops))
    transformer, rows = encoder.transformer, encoder.rows(texts)

    def loss(batch: list[int]) -> torch.Tensor:
        return transformer.masked_loss(padded([rows[at] for at in batch], trainer.device))

    trainer.fit("Masked modelling", transformer, list(map(len, rows)), loss, _SCHEDULE)
    # In the precision that it will be stored in.
    encoder = IrEncoder.from_arrays(encoder.to_arrays())
    encoder.reduce(texts, size)
    return encoder


def _translators_encoder() -> IrEncoder:
    translator = Translator.load(DEFAULT_MODEL)
    transformer = Transformer(translator.vocabulary.size, translator.transformer.shape)
    transformer.load_state_dict(translator.transformer.state_dict(), strict=False)
    return IrEncoder(translator.vocabulary, transformer)
