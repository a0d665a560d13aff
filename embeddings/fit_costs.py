"""Learn what instructions cost from measured speed-ups."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch

from neurovec.embeddings import machine_code
from neurovec.embeddings.description import MachineCode
from neurovec.embeddings.machine_code import OVERHEADS, PORTS, Costs, Programs

_STEPS, _BATCH = 1500, 256
_MIN_USES = 30
_SHRINKAGE = 3e-5
_TRUST_IN_START = 30


class Comparison(NamedTuple):
    baseline: MachineCode
    hinted: MachineCode
    trip_count: int | None
    log_speedup: float


def fit_costs(comparisons: Sequence[Comparison], start: Costs | None = None) -> Costs:
    """Costs are drawn towards those of `start`, or towards 1, as far as the measurements leave them open."""
    baselines, hinted, trip_counts, speedups = zip(*comparisons, strict=True)
    uses = Counter(
        word for code in hinted for kind in code.instructions for word in machine_code.words_of(kind)
    )
    common = sorted(word for word, count in uses.items() if count >= _MIN_USES)
    words = start.words if start else {word: number for number, word in enumerate(common, start=1)}
    sides = [
        Programs(*map(torch.from_numpy, machine_code.encode(words, codes, trip_counts)))
        for codes in (baselines, hinted)
    ]
    measured = torch.tensor(speedups)
    # Hints that are far slower are never chosen, so their exact times matter less.
    chances = (2 * measured).exp().clamp(0.2, 1)
    known = (torch.arange(len(words) + 1) > 0)[:, None]
    prior = torch.tensor(start.ports) if start else torch.zeros(len(words) + 1, PORTS)
    ports = (prior.clone() if start else 0.1 * torch.randn(prior.shape)).requires_grad_()
    overheads = (torch.tensor(start.overheads) if start else torch.zeros(OVERHEADS)).requires_grad_()
    shrinkage = _SHRINKAGE * (_TRUST_IN_START if start else 1)
    optimizer = torch.optim.Adam([ports, overheads])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=_STEPS + 1)
    for rows in torch.multinomial(chances, _STEPS * _BATCH, replacement=True).split(_BATCH):
        batches = (Programs(*(part[rows] for part in side)) for side in sides)
        times = (machine_code.log_times(torch, ports * known, overheads, batch) for batch in batches)
        predicted = machine_code.log_speedups(torch, *times)
        error = torch.nn.functional.smooth_l1_loss(predicted, measured[rows], beta=0.1)
        optimizer.zero_grad()
        (error + shrinkage * (ports - prior).square().sum()).backward()
        optimizer.step()
        schedule.step()
    return Costs(words, (ports * known).detach().numpy(), overheads.detach().numpy())
