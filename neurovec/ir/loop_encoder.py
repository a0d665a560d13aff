"""Make the encoder of loops: masked modelling on the loops, from the shipped translator's if there is one."""

from collections.abc import Sequence

import torch

from neurovec.embeddings.ir_encoder import IrEncoder
from neurovec.embeddings.ir_preprocess import loop_words
from neurovec.embeddings.ir_vocabulary import Vocabulary
from neurovec.embeddings.transformer import Transformer, padded
from neurovec.ir.trainer import Schedule, Trainer
from neurovec.ir.translation.model import DEFAULT_MODEL, Translator
from neurovec.ir.translation.training import SHAPES, VOCABULARY

_SCHEDULE = Schedule(epochs=2, learning_rate=1e-3)


def pretrained_on(loops: Sequence[str], size: int, trainer: Trainer) -> IrEncoder:
    """Its vectors have `size` numbers."""
    encoder = _first_encoder(texts := sorted(set(loops)), trainer.seed)
    transformer, rows = encoder.transformer, encoder.rows(texts)

    def loss(batch: list[int]) -> torch.Tensor:
        return transformer.masked_loss(padded([rows[at] for at in batch], trainer.device))

    trainer.fit("Masked modelling", transformer, list(map(len, rows)), loss, _SCHEDULE)
    # In the precision that it will be stored in.
    encoder = IrEncoder.from_arrays(encoder.to_arrays())
    encoder.reduce(texts, size)
    return encoder


def _first_encoder(texts: Sequence[str], seed: int) -> IrEncoder:
    if not DEFAULT_MODEL.exists():
        torch.manual_seed(seed)
        vocabulary = Vocabulary.learnt((" ".join(loop_words(each)) for each in texts), VOCABULARY)
        return IrEncoder(vocabulary, Transformer(vocabulary.size, SHAPES["small"]))
    translator = Translator.load(DEFAULT_MODEL)
    transformer = Transformer(translator.vocabulary.size, translator.transformer.shape)
    transformer.load_state_dict(translator.transformer.state_dict(), strict=False)
    return IrEncoder(translator.vocabulary, transformer)
