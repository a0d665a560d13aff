"""Train the throughput model: masked modelling, then llvm-mca's labels, then the measurements."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from neurovec.embeddings.transformer import SPECIAL_TOKENS, Shape, padded_groups
from neurovec.ir.blocks import MOST_INSTRUCTIONS
from neurovec.ir.choices import Scope, Target
from neurovec.ir.throughput import ThroughputModel
from neurovec.ir.throughput_data import Example
from neurovec.ir.trainer import Schedule, Trainer

_LEAST_USES = 3
_BATCH_INSTRUCTIONS, _TUNING_BATCH_INSTRUCTIONS = 1000, 300


@dataclass(frozen=True)
class Settings:
    shape: Shape
    masked_epochs: int = 1
    mca_epochs: int = 3
    epochs: int = 12

    @property
    def learning_rate(self) -> float:
        return 0.2 / self.shape.width


def pretrained(
    measured: Sequence[Example], others: Sequence[Example], settings: Settings, trainer: Trainer
) -> ThroughputModel:
    """Train a new model by masked modelling on both sets. Each of the `others` must have a CPU."""
    cpus = sorted({example.cpu for example in measured})
    uses = Counter(
        word for example in (*measured, *others) for instruction in example.block for word in instruction
    )
    words = [
        *SPECIAL_TOKENS,
        *(f"<{cpu}>" for cpu in cpus),
        *sorted(word for word in uses if uses[word] >= _LEAST_USES),
    ]
    torch.manual_seed(trainer.seed)
    shape = replace(settings.shape, max_length=1 + MOST_INSTRUCTIONS)
    model = ThroughputModel(words, cpus, shape, Target.LOG)
    rows = [row for example in (*measured, *others) for row in model.rows(example.block, example.cpu)]

    def loss(batch: list[int]) -> torch.Tensor:
        return model.transformer.masked_loss(padded_groups([rows[at] for at in batch], trainer.device))

    schedule = Schedule(settings.masked_epochs, settings.learning_rate, _BATCH_INSTRUCTIONS, uses_muon=True)
    trainer.fit("Masked modelling", model, list(map(len, rows)), loss, schedule)
    return model


def distilled_from_mca(
    start: ThroughputModel, labelled: Sequence[Example], settings: Settings, trainer: Trainer
) -> ThroughputModel:
    model = copy.deepcopy(start)
    schedule = Schedule(settings.mca_epochs, settings.learning_rate, _BATCH_INSTRUCTIONS, uses_muon=True)
    _regress(model, labelled, "Learning from llvm-mca", schedule, trainer)
    return model


def fine_tuned(
    start: ThroughputModel,
    measured: Sequence[Example],
    scope: Scope,
    target: Target,
    settings: Settings,
    trainer: Trainer,
    stage: str = "Fine-tuning",
) -> ThroughputModel:
    model = copy.deepcopy(start)
    if target != model.target:
        torch.manual_seed(trainer.seed)
        model.aim_at(target)
    model.transformer.requires_grad_(scope == Scope.ALL)
    model.transformer.tokens.requires_grad_(scope != Scope.PROJECTION)
    rate = settings.learning_rate * (0.5 if scope == Scope.ALL else 5)
    _regress(model, measured, stage, Schedule(settings.epochs, rate, _TUNING_BATCH_INSTRUCTIONS), trainer)
    return model


def _regress(
    model: ThroughputModel, examples: Sequence[Example], stage: str, schedule: Schedule, trainer: Trainer
) -> None:
    encoded = ((list(model.rows(example.block, example.cpu)), example.cycles) for example in examples)
    pairs = [(rows[0], cycles) for rows, cycles in encoded if len(rows) == 1]

    def loss(batch: list[int]) -> torch.Tensor:
        cycles = torch.tensor([pairs[at][1] for at in batch], device=trainer.device)
        return model.loss(padded_groups([pairs[at][0] for at in batch], trainer.device), cycles)

    trainer.fit(stage, model, [len(row) for row, _ in pairs], loss, schedule)
