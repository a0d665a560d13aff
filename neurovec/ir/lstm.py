"""This baseline follows Ithemal: one LSTM reads an instruction's tokens, and another the instructions."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from neurovec.embeddings.transformer import padded
from neurovec.ir.throughput import token_groups
from neurovec.ir.throughput_data import Example
from neurovec.ir.trainer import Schedule, Trainer, batches

_WIDTH = 96


class HierarchicalLstm(nn.Module):
    def __init__(self, words: Mapping[str, int]) -> None:
        super().__init__()
        self.words, self.tokens = words, nn.Embedding(len(words), _WIDTH)
        self.inner, self.outer = (nn.LSTM(_WIDTH, _WIDTH, batch_first=True) for _ in range(2))
        self.projection = nn.Linear(_WIDTH, 1)

    def forward(self, examples: Sequence[Example]) -> torch.Tensor:
        """Predict the logarithm of each block's cycles."""
        blocks = [token_groups(example.block, example.cpu, self.words) for example in examples]
        rows = [row for block in blocks for row in block]
        embedded = self.tokens(padded(rows, self.tokens.weight.device))
        counts = list(map(len, blocks))
        instructions = _last(self.inner(embedded)[0], list(map(len, rows))).split(counts)
        states = self.outer(pad_sequence(list(instructions), batch_first=True))[0]
        logs: torch.Tensor = self.projection(_last(states, counts))[:, 0]
        return logs

    def fit(self, examples: Sequence[Example], epochs: int, trainer: Trainer) -> None:
        def loss(batch: list[int]) -> torch.Tensor:
            cycles = torch.tensor([examples[at].cycles for at in batch], device=trainer.device)
            return nn.functional.smooth_l1_loss(self([examples[at] for at in batch]), cycles.log(), beta=0.05)

        lengths = [1 + len(example.block) for example in examples]
        trainer.fit("Training the LSTM", self, lengths, loss, Schedule(epochs, 5e-3, 250))

    @torch.no_grad()
    def estimate(self, examples: Sequence[Example]) -> list[float]:
        found: dict[int, float] = {}
        for batch in batches([1 + len(example.block) for example in examples], 2000, random.Random(0)):
            found |= zip(batch, self([examples[at] for at in batch]).exp().tolist(), strict=True)
        return [found[at] for at in range(len(examples))]


def _last(states: torch.Tensor, lengths: Sequence[int]) -> torch.Tensor:
    return states[torch.arange(len(lengths)), torch.tensor(lengths) - 1]
