"""Attention pooling of path contexts into one code vector."""

import torch
from torch import nn

from neurovec.embeddings.features import PADDING


class Code2Vec(nn.Module):
    def __init__(self, vocabulary_size: int, word_size: int, code_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, word_size, padding_idx=PADDING)
        self.combine = nn.Linear(3 * word_size, code_size)
        self.attention = nn.Linear(code_size, 1)

    def forward(self, contexts: torch.Tensor) -> torch.Tensor:
        combined = torch.tanh(self.combine(self.words(contexts).flatten(-2)))
        scores = self.attention(combined).masked_fill(contexts[..., :1] == PADDING, -torch.inf)
        return torch.sum(scores.softmax(-2) * combined, -2)
