"""The network behind the policy and the critics. `inference.py` is its NumPy twin."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import Weights
from neurovec.embeddings.code2vec import Code2Vec
from neurovec.embeddings.features import Encoded


class Sizes(NamedTuple):
    vocabulary: int
    features: int
    action_features: int

    @classmethod
    def of(cls, vocabulary: int, loops: Encoded) -> "Sizes":
        return cls(vocabulary, loops.features.shape[-1], loops.actions.shape[-1])


class Network(nn.Module):
    """Scores every action with the same weights, so what is learnt of one width carries over to the next.

    It gives three numbers for each action: the log speed-up; the policy's logit, or a critic's log odds that
    the gain is large enough; and the log odds of harm.
    """

    def __init__(self, sizes: Sizes, config: TrainingConfig) -> None:
        super().__init__()
        hidden = config.hidden_size
        self.code_dropout, self.feature_dropout = config.code_dropout, config.feature_dropout
        self.code = Code2Vec(sizes.vocabulary, config.word_size, config.code_size)
        self.state1 = nn.Linear(config.code_size + sizes.features, 2 * hidden)
        self.state2 = nn.Linear(2 * hidden, 2 * hidden)
        self.action = nn.Linear(sizes.action_features, hidden)
        self.refine1 = nn.Linear(hidden, hidden)
        self.refine2 = nn.Linear(hidden, hidden)
        self.joint = nn.Linear(hidden, hidden)
        self.out = nn.Linear(hidden, 3)

    def embed(self, loops: Encoded) -> torch.Tensor:
        code = self.code(loops.contexts)
        if self.training and self.code_dropout:
            code = nn.functional.dropout1d(code, self.code_dropout)
        features = nn.functional.dropout(loops.features, self.feature_dropout, self.training)
        state: torch.Tensor = self.state2(self.state1(torch.cat([code, features], -1)).relu())
        return state

    def score(self, state: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        scale, shift = state.unsqueeze(-2).chunk(2, -1)
        mixed = (self.action(actions) * (1 + scale) + shift).relu()
        mixed = mixed + self.refine2(self.refine1(mixed).relu())
        scores: torch.Tensor = self.out(self.joint(mixed).relu())
        return scores

    def forward(self, loops: Encoded) -> torch.Tensor:
        return self.score(self.embed(loops), loops.actions)

    def where(self, loops: Encoded, allowed: torch.Tensor) -> torch.Tensor:
        """Like `forward`, with zeros for the other actions, which are most of them."""
        rows, columns = allowed.nonzero(as_tuple=True)
        scores = self.score(self.embed(loops).index_select(0, rows), loops.actions[rows, columns, None])[:, 0]
        return scores.new_zeros(*allowed.shape, scores.shape[-1]).index_put((rows, columns), scores)

    def load(self, weights: Weights) -> "Network":
        """Layers that `weights` lacks keep their own."""
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict=False)
        return self

    def to_numpy(self) -> dict[str, NDArray[np.float32]]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def masked(logits: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    # Not -inf, which would make the entropy NaN.
    return logits.masked_fill(~allowed, -1e9)
