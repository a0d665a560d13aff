"""Measured loops as the arrays that networks learn from."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurovec.agents.config import TrainingConfig
from neurovec.agents.table import RewardTable
from neurovec.embeddings.features import Action, Vocabulary
from neurovec.embeddings.machine_code import SCENARIOS, Comparison, Run
from neurovec.errors import NeurovecError
from neurovec.measure.record import PENALTY, Outcome
from neurovec.toolchain.factors import ALL_FACTORS
from neurovec.train.examples import Example

ACTIONS: tuple[Action, ...] = (None, *ALL_FACTORS)


def reward(loop: Example, outcome: Outcome, config: TrainingConfig) -> float:
    """The share of time saved, less what the growth of the code and of its compile time are said to cost."""
    value = outcome.reward
    if config.size_weight and outcome.code:
        value -= config.size_weight * math.log2(outcome.code.size / loop.description.code.size)
    if config.compile_weight and outcome.compile_time:
        value -= config.compile_weight * math.log2(outcome.compile_time / 1000)
    return min(0.99, max(PENALTY, value))


def reward_table(examples: Sequence[Example], vocabulary: Vocabulary, config: TrainingConfig) -> RewardTable:
    shape = len(examples), len(ACTIONS)
    allowed, rewards, harms = np.zeros(shape, bool), np.zeros(shape, np.float32), np.zeros(shape, bool)
    allowed[:, 0], measured = True, rewards.copy()
    columns = {action: column for column, action in enumerate(ACTIONS)}
    for row, example in enumerate(examples):
        for hint, outcome in example.outcomes.items():
            cell = row, columns[hint]
            allowed[cell], rewards[cell], harms[cell] = True, reward(example, outcome, config), outcome.harms
            measured[cell] = outcome.reward
    loops = vocabulary.encode([example.description for example in examples], ACTIONS)
    repeats = np.array([_repeats(example, config) for example in examples])
    return RewardTable(loops, allowed, rewards, measured, harms, repeats)


def results_table(examples: Sequence[Example], vocabulary: Vocabulary, table: RewardTable) -> RewardTable:
    """The same table for the critics: with the machine code of each action, and only where there is some."""
    codes = [
        [
            example.description.code,
            *(example.outcomes[h].code if h in example.outcomes else None for h in ALL_FACTORS),
        ]
        for example in examples
    ]
    loops = vocabulary.with_results([example.description for example in examples], table.loops, codes)
    return replace(table, loops=loops, allowed=np.array([list(map(bool, row)) for row in codes]))


def comparisons(examples: Sequence[Example], config: TrainingConfig) -> tuple[list[Run], list[Comparison]]:
    runs: list[Run] = []
    pairs = []
    for example in examples:
        loop, baseline = example.description, len(runs)
        runs.append(Run(loop.code, loop.trip_count, loop.cpu))
        for outcome in example.outcomes.values():
            if outcome.code:
                times = [
                    (one + other) / 2000 for one, other in zip(outcome.choose, outcome.score, strict=True)
                ]
                times *= SCENARIOS // len(times)
                pairs.append(Comparison(baseline, len(runs), times, _repeats(example, config)))
                runs.append(Run(outcome.code, loop.trip_count, loop.cpu))
    if not pairs:
        raise NeurovecError("no hint was timed on any of these loops, so there is nothing to learn from")
    return runs, pairs


def _repeats(loop: Example, config: TrainingConfig) -> int:
    return config.real_repeats if loop.is_real else 1
