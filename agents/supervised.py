"""Learn from whole reward tables: the policy's warm start, and the critics."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch.nn import functional

from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import CHOICE, GAIN, HARM
from neurovec.agents.network import Network, masked
from neurovec.agents.table import RewardTable
from neurovec.embeddings.features import Encoded


class Targets(NamedTuple):
    allowed: torch.Tensor
    rewards: torch.Tensor
    measured: torch.Tensor
    harms: torch.Tensor


Loss = Callable[[torch.Tensor, Targets, TrainingConfig], torch.Tensor]

_TEMPERATURE = 0.05
"""Actions within about this much reward of the best share its probability."""
_WORST_LOG_SPEEDUP = -0.7
"""Beyond twice as slow, how much slower doesn't matter."""


def fit(
    network: Network, table: RewardTable, loss: Loss, config: TrainingConfig, advance: Callable[[], None]
) -> None:
    loops = Encoded(*map(torch.from_numpy, table.loops))
    targets = [torch.from_numpy(part) for part in (table.allowed, table.rewards, table.measured, table.harms)]
    shown = torch.from_numpy(table.one_pass())
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=config.weight_decay, fused=True)
    steps = config.epochs * math.ceil(len(shown) / config.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps=steps + 1)
    network.train()
    for _ in range(config.epochs):
        for rows in shown[torch.randperm(len(shown))].split(config.batch_size):
            wanted = Targets(*(part[rows] for part in targets))
            outputs = network.where(Encoded(*(part[rows] for part in loops)), wanted.allowed)
            optimizer.zero_grad()
            loss(outputs, wanted, config).backward()
            optimizer.step()
            schedule.step()
        advance()
    network.eval()


def fit_predictions(network: Network, table: RewardTable, config: TrainingConfig) -> None:
    """Teach a policy that had no warm start to predict gains, without changing what it picks."""
    network.requires_grad_(False).out.requires_grad_(True)
    without_decay = replace(config, weight_decay=0)
    fit(
        network,
        table,
        lambda outputs, targets, _: _prediction_error(outputs, targets),
        without_decay,
        lambda: None,
    )


def policy_loss(outputs: torch.Tensor, targets: Targets, config: TrainingConfig) -> torch.Tensor:
    """Imitate the best actions, and raise the expected reward, which also counts what a miss costs."""
    logits = masked(outputs[..., CHOICE], targets.allowed)
    best = masked(targets.rewards / _TEMPERATURE, targets.allowed).softmax(-1)
    expected = (logits.softmax(-1) * targets.rewards.clamp(min=-1)).sum(-1).mean()
    # Predicting every action's gain teaches the shared layers far more than the best action alone.
    return functional.cross_entropy(logits, best) - 4 * expected + _prediction_error(outputs, targets)


def critic_loss(outputs: torch.Tensor, targets: Targets, config: TrainingConfig) -> torch.Tensor:
    gains = 1 / (1 - torch.minimum(targets.rewards, targets.measured)) >= 1 + config.min_gain
    surprise = _surprise(outputs[..., CHOICE], gains)
    return _mean_by_loop(surprise, targets.allowed) + _prediction_error(outputs, targets)


def _prediction_error(outputs: torch.Tensor, targets: Targets) -> torch.Tensor:
    log_speedups = (-torch.log1p(-targets.measured)).clamp(min=_WORST_LOG_SPEEDUP)
    errors = functional.smooth_l1_loss(outputs[..., GAIN], log_speedups, reduction="none", beta=0.1)
    return _mean_by_loop(4 * errors + _surprise(outputs[..., HARM], targets.harms), targets.allowed)


def _surprise(logits: torch.Tensor, truths: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truths.float(), reduction="none")


def _mean_by_loop(errors: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    return ((errors * allowed).sum(-1) / allowed.sum(-1)).mean()
