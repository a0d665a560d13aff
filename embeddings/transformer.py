"""One transformer for machine code, IR and C: an encoder, and a decoder for translating."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

PADDING, UNKNOWN, MASK, END = range(4)
SPECIAL_TOKENS = ("<pad>", "<unknown>", "<mask>", "<end>")


@dataclass(frozen=True)
class Shape:
    layers: int = 3
    heads: int = 4
    width: int = 96
    dropout: float = 0
    """Dropout takes a quarter of a CPU's time, and a small model does as well without."""
    max_length: int = 256
    reach: int = 0
    """A token's embedding takes in so many neighbours on each side, which attention is slow to learn."""


PRESETS = {"small": Shape(), "paper": Shape(layers=6, heads=8, width=512, dropout=0.1)}


class Transformer(nn.Module):
    """A transformer whose inputs are rows of token ids, padded at the end.

    With a third axis, each position holds a group of tokens, and their embeddings are added.
    """

    def __init__(self, vocabulary: int, shape: Shape, translates: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.tokens = nn.Embedding(vocabulary, shape.width)
        self.positions = nn.Embedding(shape.max_length, shape.width)
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=shape.width**-0.5)
        sizes = shape.width, shape.heads, 3 * shape.width, shape.dropout, "gelu"
        layer = nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, shape.layers, nn.LayerNorm(shape.width), False)
        self.around = nn.Conv1d(shape.width, shape.width, 2 * shape.reach + 1) if shape.reach else None
        if translates:
            decoding = nn.TransformerDecoderLayer(*sizes, batch_first=True, norm_first=True)
            self.decoder = nn.TransformerDecoder(decoding, shape.layers, nn.LayerNorm(shape.width))
            self.before = nn.Conv1d(shape.width, shape.width, shape.reach + 1) if shape.reach else None
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        for name, weight in self.named_parameters():  # torch starts every layer as a copy of the first.
            if is_layer_matrix(name, weight):
                nn.init.xavier_uniform_(weight, gain=0.5)

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.encoder(
            self._embed(rows, self.around), src_key_padding_mask=~is_filled(rows)
        )
        return states

    def decode(self, prefixes: torch.Tensor, states: torch.Tensor, sources: torch.Tensor) -> torch.Tensor:
        """Run the decoder over `prefixes`. `states` are the encoder's output for `sources`."""
        causal = nn.Transformer.generate_square_subsequent_mask(prefixes.shape[1], prefixes.device)
        decoded: torch.Tensor = self.decoder(
            self._embed(prefixes, self.before),
            states,
            causal,
            memory_key_padding_mask=sources == PADDING,
            tgt_is_causal=True,
        )
        return decoded

    def decode_last(
        self, prefixes: torch.Tensor, states: torch.Tensor, earlier: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """As `decode` for the last token alone, where every prefix has the one source that `states` are for.

        torch's decoder would start over. This is given each layer's inputs so far, and returns them extended.
        """
        last, seen = self._embed(prefixes, self.before)[:, -1:], []
        for number, layer in enumerate(self.decoder.layers):
            query = layer.norm1(last)
            seen.append(torch.cat([earlier[number], query], 1) if earlier else query)
            last = last + layer.self_attn(query, seen[-1], seen[-1], need_weights=False)[0]
            query = layer.norm2(last).transpose(0, 1)
            last = last + layer.multihead_attn(query, states, states, need_weights=False)[0].transpose(0, 1)
            last = last + layer.linear2(layer.activation(layer.linear1(layer.norm3(last))))
        assert self.decoder.norm is not None
        return self.decoder.norm(last[:, 0]), seen

    def pooled(self, rows: torch.Tensor) -> torch.Tensor:
        """The mean of each row's states."""
        is_real = is_filled(rows).unsqueeze(-1)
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
        states = self.encode(shown)[hidden.nonzero(as_tuple=True)[:2]]
        return nn.functional.cross_entropy(self.logits(states), rows[hidden])

    def _embed(self, rows: torch.Tensor, mixer: nn.Conv1d | None) -> torch.Tensor:
        embedded: torch.Tensor = self.tokens(rows)
        if rows.dim() == 3:
            embedded = (embedded * (rows != PADDING).unsqueeze(-1)).sum(2)
        if mixer is not None:
            sides = self.shape.reach, mixer.kernel_size[0] - 1 - self.shape.reach
            real = (embedded * is_filled(rows).unsqueeze(-1)).transpose(1, 2)
            embedded = embedded + mixer(nn.functional.pad(real, sides)).transpose(1, 2)
        return embedded + self.positions.weight[: rows.shape[1]]


def is_layer_matrix(name: str, weight: torch.Tensor) -> bool:
    return ".layers." in name and weight.dim() > 1


def padded(rows: Sequence[Sequence[int]], device: torch.device | None = None) -> torch.Tensor:
    length = max(map(len, rows))
    return torch.tensor([[*row, *[PADDING] * (length - len(row))] for row in rows], device=device)


def padded_groups(
    rows: Sequence[Sequence[Sequence[int]]], device: torch.device | None = None
) -> torch.Tensor:
    groups = padded([group for row in rows for group in row], device)
    return pad_sequence(list(groups.split(list(map(len, rows)))), batch_first=True, padding_value=PADDING)


def is_filled(rows: torch.Tensor) -> torch.Tensor:
    """For each position, whether it holds more than padding."""
    return (rows[..., 0] if rows.dim() == 3 else rows) != PADDING
