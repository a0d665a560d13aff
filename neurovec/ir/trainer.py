"""One training loop for every model here. It shows progress, keeps checkpoints and goes on from them."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from neurovec.agents.checkpoint import Checkpoint

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

_CHECKPOINT_SECONDS = 60
_WARM_UP = 0.05
_STEP, _MODEL, _MOMENTS = "step", "model/", "adam/"


class Schedule(NamedTuple):
    epochs: int
    learning_rate: float
    batch_tokens: int = 2000


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def batches(lengths: Sequence[float], tokens: int, chance: random.Random) -> list[list[int]]:
    """Indices of like length, so that little is padding. Their number is the same for any seed."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: (lengths[index], chance.random())):
        if not groups or (len(groups[-1]) + 1) * lengths[index] > tokens:
            groups.append([])
        groups[-1].append(index)
    chance.shuffle(groups)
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
        trained = [each for each in model.to(self.device).train().parameters() if each.requires_grad]
        optimizer = torch.optim.AdamW(trained, betas=(0.9, 0.98), weight_decay=0.05, foreach=True)
        total = schedule.epochs * len(batches(lengths, schedule.batch_tokens, random.Random(0)))
        done, saved = self._restore(stage, model, optimizer), time.monotonic()
        with self.progress(stage, total - done) as advance:
            for step, batch in enumerate(self._batches(lengths, schedule) if done < total else (), start=1):
                if step <= done:
                    continue
                torch.manual_seed(self.seed * 1_000_003 + step)  # So that a resumed run is the same run.
                share = (step - 0.5) / total
                rate = min(share / _WARM_UP, 0.5 + 0.5 * math.cos(math.pi * share))
                optimizer.param_groups[0]["lr"] = schedule.learning_rate * rate
                optimizer.zero_grad()
                loss(batch).backward()
                nn.utils.clip_grad_norm_(trained, 1)
                optimizer.step()
                if step == total or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    self._save(stage, step, model, optimizer)
                    saved = time.monotonic()
                advance()
        model.eval()

    def _batches(self, lengths: Sequence[float], schedule: Schedule) -> Iterator[list[int]]:
        chance = random.Random(self.seed)
        for _ in range(schedule.epochs):
            yield from batches(lengths, schedule.batch_tokens, chance)

    def _save(self, stage: str, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        tensors = {_MODEL + name: each for name, each in model.state_dict().items()}
        for number, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{_MOMENTS}{number}/{name}": each for name, each in state.items()}
        arrays = {name: each.detach().cpu().numpy() for name, each in tensors.items()}
        self.checkpoint.save(_file_name(stage), arrays | {_STEP: np.array([step])})

    def _restore(self, stage: str, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
        if (arrays := self.checkpoint.load(_file_name(stage))) is None:
            return 0
        weights, moments = {}, dict[int, dict[str, torch.Tensor]]()
        for name, array in arrays.items():
            if name.startswith(_MODEL):
                weights[name.removeprefix(_MODEL)] = torch.tensor(array)
            elif name.startswith(_MOMENTS):
                _, number, kind = name.split("/")
                moments.setdefault(int(number), {})[kind] = torch.tensor(array)
        model.load_state_dict(weights)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return int(arrays[_STEP][0])


def _file_name(stage: str) -> str:
    return "".join(each if each.isalnum() else "-" for each in stage.lower())
