"""Score estimates against measured throughputs."""

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
from scipy import stats

from neurovec.ir.throughput import ThroughputModel
from neurovec.ir.throughput_data import Example
from neurovec.tables import markdown_table

Estimates = Sequence[float | None]

_MARGIN = 0.25


def by_model(model: ThroughputModel, examples: Sequence[Example]) -> list[float]:
    cpus = {example.cpu for example in examples}
    found = {
        cpu: iter(model.estimate([example.block for example in examples if example.cpu == cpu], cpu))
        for cpu in cpus
    }
    return [next(found[example.cpu]) for example in examples]


def by_count(training: Sequence[Example], examples: Sequence[Example]) -> list[float]:
    """Estimate a block as its number of instructions times the median time of one."""
    per_instruction = median(example.cycles / len(example.block) for example in training)
    return [per_instruction * len(example.block) for example in examples]


def markdown(examples: Sequence[Example], estimates: Mapping[str, Estimates]) -> str:
    """Format a table for each CPU. A method is scored on the blocks that it has an estimate for."""
    tables = []
    for cpu in sorted({example.cpu for example in examples}):
        rows = []
        for name, own in estimates.items():
            pairs = [
                (guess, y.cycles)
                for guess, y in zip(own, examples, strict=True)
                if y.cpu == cpu and guess is not None
            ]
            if len(pairs) > 1:
                guesses, truths = np.array(pairs).T
                errors = abs(guesses - truths) / truths
                ranks, linear = stats.spearmanr(guesses, truths)[0], stats.pearsonr(guesses, truths)[0]
                shares = f"{errors.mean():.1%}", f"{(errors <= _MARGIN).mean():.1%}"
                rows.append([name, len(pairs), f"{ranks:.3f}", f"{linear:.3f}", *shares])
        columns = [f"On {cpu}", "Blocks", "Spearman", "Pearson", "Mean error", "Within 25%"]
        tables.append(markdown_table(columns, rows))
    return "\n\n".join(tables)
