"""Learn what instructions cost from measured times."""

from collections import Counter
from collections.abc import Sequence

import torch

from neurovec.embeddings import machine_code
from neurovec.embeddings.machine_code import OVERHEADS, PORTS, Comparison, Costs, Programs, Run

_STEPS, _BATCH = 4000, 256
_MIN_USES = 30
_SHRINKAGE = 1e-5
_LIKENESS = 2e-5
"""Draws each CPU's costs towards those that all of them share."""
_TRUST_IN_START = 1e-3


def fit_costs(runs: Sequence[Run], comparisons: Sequence[Comparison], start: Costs | None = None) -> Costs:
    """Fit costs to measured times. Those that the times leave open stay near `start`'s, or near 1."""
    if start:
        words, cpus = start.words, start.cpus
    else:
        kinds = Counter(kind for run in runs for kind in run.code.instructions)
        uses: Counter[str] = Counter()
        for kind, count in kinds.items():
            uses.update(dict.fromkeys(machine_code.words_of(kind), count))
        common = sorted(word for word, count in uses.items() if count >= _MIN_USES)
        words = {word: number for number, word in enumerate(common, start=1)}
        cpus = tuple(sorted({run.cpu for run in runs}))
    programs = Programs(*map(torch.from_numpy, machine_code.encode(words, cpus, runs)))
    baselines, hinted, times, weights = map(torch.tensor, zip(*comparisons, strict=True))
    measured = times.log()

    known = (torch.arange(len(words) + 1) > 0)[:, None]
    prior = torch.tensor(start.ports) if start else torch.zeros(len(cpus), len(words) + 1, PORTS)
    shared = ((0 if start else 0.1) * torch.randn(prior.shape[1:])).requires_grad_()
    own = torch.zeros_like(prior, requires_grad=True)
    overheads = torch.tensor(start.overheads) if start else torch.zeros(len(cpus), OVERHEADS)
    overheads.requires_grad_()
    shrinkage, likeness = (_TRUST_IN_START,) * 2 if start else (_SHRINKAGE, _LIKENESS)
    steps = min(_STEPS, 100 + len(comparisons) // 10)
    optimizer = torch.optim.Adam([shared, own, overheads], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=steps + 1)
    # Hints that are far slower are never chosen, so their exact times matter less.
    chances = weights * (times.mean(-1) ** -2).clamp(0.2, 1)
    for rows in torch.multinomial(chances, steps * _BATCH, replacement=True).split(_BATCH):
        both = torch.cat([baselines[rows], hinted[rows]])
        batch = Programs(*(part[both] for part in programs))
        ports = (prior + shared + own) * known
        before, after = machine_code.log_times(torch, ports, overheads, batch).chunk(2)
        error = torch.nn.functional.smooth_l1_loss(after - before, measured[rows], beta=0.1)
        optimizer.zero_grad()
        (error + shrinkage * shared.square().sum() + likeness * own.square().sum()).backward()
        optimizer.step()
        schedule.step()
    return Costs(words, cpus, ((prior + shared + own) * known).detach().numpy(), overheads.detach().numpy())
