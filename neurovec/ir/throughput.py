"""A transformer that estimates a basic block's cycles for each iteration."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from neurovec import cards
from neurovec.embeddings.transformer import UNKNOWN, Shape, Transformer, is_filled, padded_groups
from neurovec.errors import NeurovecError
from neurovec.ir.blocks import Instruction, equal_parts
from neurovec.ir.choices import Target
from neurovec.ir.trainer import batches

DEFAULT_MODEL = Path(__file__).parent.parent / "models" / "throughput"
Block = Sequence[Instruction]

_WHAT = "a model from `neurovec ir train throughput`"
_CLASS_RATIO, _LEAST_CYCLES, _CLASSES = 1.06, 0.1, 200
"""Each label class is 6% above the one before, up to 11,000 cycles."""
_BATCH_INSTRUCTIONS = 2000
_POSITION = "instruction"
"""The card records what one position holds, since weights learnt for something else would still load."""


@dataclass(frozen=True)
class _Card:
    cpus: Sequence[str]
    shape: Shape
    target: Target
    about: Mapping[str, Any]
    words: str
    position: str = ""


def token_groups(block: Block, cpu: str, words: Mapping[str, int]) -> list[list[int]]:
    """Return a group of token numbers for the CPU, and then one for each instruction."""
    return [[words.get(word, UNKNOWN) for word in tokens] for tokens in ((f"<{cpu}>",), *block)]


class ThroughputModel(nn.Module):
    def __init__(self, words: Sequence[str], cpus: Sequence[str], shape: Shape, target: Target) -> None:
        """`words` start with the special tokens, and hold the CPUs."""
        super().__init__()
        self.words, self.cpus = {word: number for number, word in enumerate(words)}, tuple(cpus)
        self.about: Mapping[str, Any] = {}
        self.transformer = Transformer(len(words), shape)
        self.aim_at(target)

    def aim_at(self, target: Target) -> None:
        """Set what the model predicts, and give it a new projection layer for that."""
        outputs = _CLASSES if target == Target.CLASSES else 1
        self.target, self.projection = target, nn.Linear(self.transformer.shape.width + 1, outputs)

    def rows(self, block: Block, cpu: str) -> Iterator[list[list[int]]]:
        """Encode a block as rows of input. A block that is too long is cut into equal parts."""
        for part in equal_parts(block, self.transformer.shape.max_length - 1):
            yield token_groups(part, cpu, self.words)

    def loss(self, rows: torch.Tensor, cycles: torch.Tensor) -> torch.Tensor:
        outputs = self._outputs(rows)
        if self.target == Target.CLASSES:
            labels = ((cycles / _LEAST_CYCLES).log() / math.log(_CLASS_RATIO)).round().clamp(0, _CLASSES - 1)
            return nn.functional.cross_entropy(outputs, labels.long())
        if self.target == Target.RAW:
            return nn.functional.mse_loss(outputs[:, 0], cycles)
        return nn.functional.smooth_l1_loss(outputs[:, 0], cycles.log(), beta=0.05)

    def require_cpu(self, cpu: str) -> None:
        if cpu not in self.cpus:
            raise NeurovecError(f"the model knows {' and '.join(self.cpus)}, not {cpu}")

    @torch.no_grad()
    def estimate(self, blocks: Sequence[Block], cpu: str) -> list[float]:
        self.require_cpu(cpu)
        parts = [(number, row) for number, block in enumerate(blocks) for row in self.rows(block, cpu)]
        totals, device = [0.0] * len(blocks), self.projection.weight.device
        for batch in batches([len(row) for _, row in parts], _BATCH_INSTRUCTIONS, random.Random(0)):
            cycles = self._cycles(self._outputs(padded_groups([parts[at][1] for at in batch], device)))
            for at, time in zip(batch, cycles.tolist(), strict=True):
                totals[parts[at][0]] += time
        return totals

    def unknown(self, block: Block) -> list[str]:
        """List the mnemonics, and the mnemonics with kinds of operand, that training never saw."""
        new = [(name, form) for name, form, *_ in block if not {name, form} <= self.words.keys()]
        return sorted({f"{name} {form}" if name in self.words else name for name, form in new})

    def save(self, folder: Path) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        words = "|".join(self.words)
        card = _Card(self.cpus, self.transformer.shape, self.target, self.about, words, _POSITION)
        cards.save(folder, weights, card)

    @classmethod
    def load(cls, folder: Path) -> "ThroughputModel":
        with cards.opened(folder, _Card, _WHAT) as (weights, card):
            if card.position != _POSITION:
                raise ValueError("it reads blocks in another way, so train it again")
            model = cls(card.words.split("|"), card.cpus, card.shape, card.target)
            model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
            model.about = card.about
            return model.eval()

    def _outputs(self, rows: torch.Tensor) -> torch.Tensor:
        length = (is_filled(rows).sum(1, keepdim=True) - 1).log()
        outputs: torch.Tensor = self.projection(torch.cat([self.transformer.pooled(rows), length], 1))
        # Time grows about in step with length, which leaves the network only the rest to learn.
        return outputs + length - 1 if self.target == Target.LOG else outputs

    def _cycles(self, outputs: torch.Tensor) -> torch.Tensor:
        if self.target == Target.CLASSES:
            median = (outputs.softmax(1).cumsum(1) < 0.5).sum(1)
            return _LEAST_CYCLES * torch.pow(_CLASS_RATIO, median)
        return outputs[:, 0].exp() if self.target == Target.LOG else outputs[:, 0].clamp(min=_LEAST_CYCLES)
