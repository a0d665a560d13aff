"""A transformer encoder for low-level code."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

PADDING, UNKNOWN, MASK, END = range(4)
SPECIAL_TOKENS = ("<pad>", "<unknown>", "<mask>", "<end>")


@dataclass(frozen=True)
class Shape:
    layers: int = 3
    heads: int = 4
    width: int = 96
    dropout: float = 0
    """Drawing it takes a quarter of a CPU's time, and a small model does as well without."""
    max_length: int = 256


PRESETS = {"small": Shape(), "paper": Shape(layers=6, heads=8, width=512, dropout=0.1)}


class Transformer(nn.Module):
    """Its inputs are rows of token ids, padded at the end."""

    def __init__(self, vocabulary: int, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.tokens, self.positions = (nn.Embedding(x, shape.width) for x in (vocabulary, shape.max_length))
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=shape.width**-0.5)
        sizes = shape.width, shape.heads, 3 * shape.width, shape.dropout, "gelu"
        layer = nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, shape.layers, nn.LayerNorm(shape.width), False)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        for name, weight in self.named_parameters():  # torch starts every layer as a copy of the first.
            if ".layers." in name and weight.dim() > 1:
                nn.init.xavier_uniform_(weight, gain=0.5)

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.encoder(self._embed(rows), src_key_padding_mask=rows == PADDING)
        return states

    def pooled(self, rows: torch.Tensor) -> torch.Tensor:
        """The mean of each row's states."""
        is_real = (rows != PADDING).unsqueeze(-1)
        return (self.encode(rows) * is_real).sum(1) / is_real.sum(1)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(states, self.tokens.weight, self.bias)

    def masked_loss(self, rows: torch.Tensor, share: float = 0.15) -> torch.Tensor:
        """Masked language modelling. Of the tokens to guess, a tenth are swapped and a tenth are shown."""
        draws, kinds = torch.rand(2, *rows.shape, device=rows.device)
        draws = draws.masked_fill(rows == PADDING, 2)
        hidden = draws <= draws.min().clamp(min=share)
        swapped = torch.randint_like(rows, len(SPECIAL_TOKENS), self.tokens.num_embeddings)
        shown = torch.where(hidden & (kinds < 0.8), MASK, torch.where(hidden & (kinds > 0.9), swapped, rows))
        return nn.functional.cross_entropy(self.logits(self.encode(shown)[hidden]), rows[hidden])

    def _embed(self, rows: torch.Tensor) -> torch.Tensor:
        embedded: torch.Tensor = self.tokens(rows) + self.positions.weight[: rows.shape[1]]
        return embedded


def padded(rows: Sequence[Sequence[int]], device: torch.device | None = None) -> torch.Tensor:
    length = max(map(len, rows))
    return torch.tensor([[*row, *[PADDING] * (length - len(row))] for row in rows], device=device)
