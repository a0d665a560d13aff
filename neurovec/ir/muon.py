"""Jordan's Muon optimizer, which makes each matrix's update about orthogonal.

torch's own works in bfloat16, one matrix at a time. On a CPU without that type it takes nearly as long as the
gradients do.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

_MOMENTUM = 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_SIZE_OF_ADAMS_STEP = 0.2
"""Scaled to this, an update suits the same learning rate."""


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[torch.Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict[torch.Size, list[tuple[torch.Tensor, torch.Tensor]]](list)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if "mean" not in (state := self.state[weight]):
                state["mean"] = torch.zeros_like(weight)
            update = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            wide = (weight.T, update.T) if len(weight) > weight.shape[1] else (weight, update)
            by_shape[wide[0].shape].append(wide)
        for (_, columns), alike in by_shape.items():
            weights, updates = zip(*alike, strict=True)
            for weight, update in zip(weights, _orthogonal(torch.stack(updates)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * _SIZE_OF_ADAMS_STEP * columns**0.5)


def _orthogonal(matrices: torch.Tensor) -> torch.Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
