"""Learn from whole reward tables: the policy's warm start, and the judges."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

from neurovec.agents.config import TrainingConfig
from neurovec.agents.network import Network, masked
from neurovec.agents.table import RewardTable
from neurovec.embeddings.features import Encoded


class Targets(NamedTuple):
    allowed: torch.Tensor
    rewards: torch.Tensor
    measured: torch.Tensor


Loss = Callable[[torch.Tensor, Targets, TrainingConfig], torch.Tensor]

_TEMPERATURE = 0.05
"""Actions within about this much reward of the best share its probability."""
_WORST_LOG_SPEEDUP = -0.7
"""Beyond twice as slow, how much slower doesn't matter."""


def fit(
    network: Network, table: RewardTable, loss: Loss, config: TrainingConfig, advance: Callable[[], None]
) -> None:
    loops = Encoded(*map(torch.from_numpy, table.loops))
    targets = [torch.from_numpy(part) for part in (table.allowed, table.rewards, table.measured)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=config.weight_decay, fused=True)
    steps = config.epochs * math.ceil(len(table) / config.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps=steps + 1)
    network.train()
    for _ in range(config.epochs):
        for rows in torch.randperm(len(table)).split(config.batch_size):
            outputs = network(Encoded(*(part[rows] for part in loops)))
            optimizer.zero_grad()
            loss(outputs, Targets(*(part[rows] for part in targets)), config).backward()
            optimizer.step()
            schedule.step()
        advance()
    network.eval()


def policy_loss(outputs: torch.Tensor, targets: Targets, config: TrainingConfig) -> torch.Tensor:
    """Imitate the best actions, and raise the expected reward, which also counts what a miss costs."""
    allowed, rewards, measured = targets
    logits = masked(outputs[..., 0], allowed)
    imitation = functional.cross_entropy(logits, masked(rewards / _TEMPERATURE, allowed).softmax(-1))
    expected = (logits.softmax(-1) * rewards.clamp(min=-1)).sum(-1).mean()
    # Predicting every action's gain teaches the shared layers far more than the best action alone.
    return imitation - 4 * expected + 4 * _gain_error(outputs[..., 1], allowed, measured)


def judge_loss(outputs: torch.Tensor, targets: Targets, config: TrainingConfig) -> torch.Tensor:
    allowed, _, rewards = targets
    gains = (1 / (1 - rewards) >= 1 + config.min_gain).float()
    surprise = functional.binary_cross_entropy_with_logits(outputs[..., 1], gains, reduction="none")
    return _mean_by_loop(surprise, allowed) + 4 * _gain_error(outputs[..., 0], allowed, rewards)


def _gain_error(predicted: torch.Tensor, allowed: torch.Tensor, rewards: torch.Tensor) -> torch.Tensor:
    log_speedups = (-torch.log1p(-rewards)).clamp(min=_WORST_LOG_SPEEDUP)
    return _mean_by_loop(
        functional.smooth_l1_loss(predicted, log_speedups, reduction="none", beta=0.1), allowed
    )


def _mean_by_loop(errors: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    return ((errors * allowed).sum(-1) / allowed.sum(-1)).mean()
