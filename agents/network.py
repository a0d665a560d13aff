"""The network behind the policy and the judges. `inference.py` is its NumPy twin."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from neurovec.agents.config import TrainingConfig
from neurovec.embeddings.code2vec import Code2Vec
from neurovec.embeddings.features import Encoded


class Sizes(NamedTuple):
    vocabulary: int
    features: int
    action_features: int


class Network(nn.Module):
    """Scores every action with the same weights, so what is learnt of one width carries over to the next.

    It gives two numbers for each action. The policy uses the first as its logit; a judge gives the log
    speed-up, and the log odds that the gain is large enough.
    """

    def __init__(self, sizes: Sizes, config: TrainingConfig) -> None:
        super().__init__()
        hidden = config.hidden_size
        self.code_dropout = config.code_dropout
        self.code = Code2Vec(sizes.vocabulary, config.word_size, config.code_size)
        self.state1 = nn.Linear(config.code_size + sizes.features, 2 * hidden)
        self.state2 = nn.Linear(2 * hidden, 2 * hidden)
        self.action = nn.Linear(sizes.action_features, hidden)
        self.joint = nn.Linear(hidden, hidden)
        self.out = nn.Linear(hidden, 2)

    def embed(self, loops: Encoded) -> torch.Tensor:
        code = self.code(loops.contexts)
        if self.training and self.code_dropout:
            code = nn.functional.dropout1d(code, self.code_dropout)
        state: torch.Tensor = self.state2(self.state1(torch.cat([code, loops.features], -1)).relu())
        return state

    def score(self, state: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        scale, shift = state.unsqueeze(-2).chunk(2, -1)
        mixed = (self.action(actions) * (1 + scale) + shift).relu()
        scores: torch.Tensor = self.out(self.joint(mixed).relu())
        return scores

    def forward(self, loops: Encoded) -> torch.Tensor:
        return self.score(self.embed(loops), loops.actions)

    def to_numpy(self) -> dict[str, NDArray[np.float32]]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def masked(logits: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    # Not -inf, which would make the entropy NaN.
    return logits.masked_fill(~allowed, -1e9)
