"""Train any of these models, showing progress, keeping checkpoints and resuming from them."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.optim import AdamW, Optimizer

from neurovec.checkpoint import Checkpoint
from neurovec.embeddings.transformer import is_layer_matrix
from neurovec.ir.muon import Muon
from neurovec.train.reporter import Progress

_CHECKPOINT_SECONDS = 60
_WARM_UP, _WEIGHT_DECAY = 0.05, 0.05
_STEP, _MODEL, _MOMENTS = "step", "model/", "moments/"


class Schedule(NamedTuple):
    epochs: int
    learning_rate: float
    batch_tokens: int = 2000
    uses_muon: bool = False
    """Muon then trains the matrices in a transformer's layers, and AdamW the rest."""


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def batches(lengths: Sequence[float], tokens: int, rng: random.Random) -> list[list[int]]:
    """Group indices of like length, so that little is padding. The batch count doesn't depend on the seed."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: (lengths[index], rng.random())):
        if not groups or (len(groups[-1]) + 1) * lengths[index] > tokens:
            groups.append([])
        groups[-1].append(index)
    rng.shuffle(groups)
    return groups


@dataclass(frozen=True)
class Trainer:
    checkpoint: Checkpoint
    progress: Progress
    seed: int = 0
    device: torch.device = field(default_factory=best_device)

    def fit(
        self,
        stage: str,
        model: nn.Module,
        lengths: Sequence[float],
        loss: Callable[[list[int]], torch.Tensor],
        schedule: Schedule,
    ) -> None:
        """Train the parameters that require gradients. `loss` is given indices into `lengths`."""
        model.to(self.device).train()
        optimizers = _optimizers(model, schedule)
        total = schedule.epochs * len(batches(lengths, schedule.batch_tokens, random.Random(0)))
        done, saved = self._restore(stage, model, optimizers), time.monotonic()
        with self.progress(stage, total - done) as advance:
            for step, batch in enumerate(self._batches(lengths, schedule) if done < total else (), start=1):
                if step <= done:
                    continue
                torch.manual_seed(self.seed * 1_000_003 + step)  # So that a resumed run is the same run.
                share = (step - 0.5) / total
                rate = min(share / _WARM_UP, 0.5 + 0.5 * math.cos(math.pi * share))
                model.zero_grad()
                loss(batch).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = schedule.learning_rate * rate
                    optimizer.step()
                if step == total or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    self._save(stage, step, model, optimizers)
                    saved = time.monotonic()
                advance()
        model.eval()

    def _batches(self, lengths: Sequence[float], schedule: Schedule) -> Iterator[list[int]]:
        rng = random.Random(self.seed)
        for _ in range(schedule.epochs):
            yield from batches(lengths, schedule.batch_tokens, rng)

    def _save(self, stage: str, step: int, model: nn.Module, optimizers: Sequence[Optimizer]) -> None:
        tensors = {_MODEL + name: tensor for name, tensor in model.state_dict().items()}
        for owner, optimizer in enumerate(optimizers):
            for number, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{_MOMENTS}{owner}/{number}/{name}": tensor for name, tensor in state.items()}
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        self.checkpoint.save(_file_name(stage), arrays | {_STEP: np.array([step])})

    def _restore(self, stage: str, model: nn.Module, optimizers: Sequence[Optimizer]) -> int:
        if (arrays := self.checkpoint.load(_file_name(stage))) is None:
            return 0
        weights, moments = {}, [dict[int, dict[str, torch.Tensor]]() for _ in optimizers]
        for name, array in arrays.items():
            if name.startswith(_MODEL):
                weights[name.removeprefix(_MODEL)] = torch.tensor(array)
            elif name.startswith(_MOMENTS):
                _, owner, number, kind = name.split("/")
                moments[int(owner)].setdefault(int(number), {})[kind] = torch.tensor(array)
        model.load_state_dict(weights)
        for optimizer, state in zip(optimizers, moments, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return int(arrays[_STEP][0])


def _optimizers(model: nn.Module, schedule: Schedule) -> list[Optimizer]:
    matrices, others = list[torch.Tensor](), list[torch.Tensor]()
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            for_muon = schedule.uses_muon and is_layer_matrix(name, parameter)
            (matrices if for_muon else others).append(parameter)
    adam = AdamW(others, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, foreach=True)
    return [adam, Muon(matrices, _WEIGHT_DECAY)] if matrices else [adam]


def _file_name(stage: str) -> str:
    return "".join(letter if letter.isalnum() else "-" for letter in stage.lower())
