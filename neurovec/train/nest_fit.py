"""Train the agent for rewrites, and find the kinds of nest on which it beats the cost rule."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurovec.agents import supervised
from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import Bandit
from neurovec.agents.rewrite_model import RewriteModel
from neurovec.agents.table import RewardTable
from neurovec.embeddings.rewrites import MOST_CANDIDATES, NestVocabulary
from neurovec.loop_gen.nests import FAMILIES
from neurovec.measure.nests.job import Times
from neurovec.train.fit import Trainer
from neurovec.train.nest_scores import Example, by_agent, by_cost_rule
from neurovec.train.stored_config import for_card

CONFIG = TrainingConfig(
    word_size=8,
    code_size=16,
    hidden_size=48,
    feature_dropout=0.1,
    epochs=40,
    real_repeats=2,
    ppo_steps=20_000,
    trial_cost=0.15,
    min_gain=0.15,
    max_risk=0.3,
)
"""A rewrite adds kilobytes of code and a longer compile, so it must gain more than a hint."""
_HARM_COST, _LOSS_WEIGHT = 0.3, 2.0
"""Of a loss of over 10% at some size: a part that is fixed, and a multiple of its worst log slowdown."""
_WRONG_OUTPUT = -2.0
_FEWEST_TO_JUDGE = 10


def reward(times: Times) -> float:
    """The log speed-up over all sizes. A slowdown at one costs more than an equal gain brings."""
    if times.status != "timed":
        return _WRONG_OUTPUT
    worst = max(map(min, zip(times.choose, times.score, strict=True))) / 1000
    return _gain(times) - times.harms * (_HARM_COST + min(1, _LOSS_WEIGHT * math.log(worst)))


def reward_table(nests: Sequence[Example], vocabulary: NestVocabulary, config: TrainingConfig) -> RewardTable:
    shape = len(nests), 1 + MOST_CANDIDATES
    allowed, harms, rewards = np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, np.float32)
    allowed[:, 0], measured = True, rewards.copy()
    descriptions = [nest.row.description for nest in nests if nest.row.description]
    for row, (nest, description) in enumerate(zip(nests, descriptions, strict=True)):
        for column, schedule in enumerate(list(description.candidates)[:MOST_CANDIDATES], start=1):
            times, cell = nest.row.times[schedule], (row, column)
            allowed[cell], harms[cell], rewards[cell] = True, times.harms, reward(times)
            measured[cell] = 1 - math.exp(-_gain(times))
    repeats = np.array([1 if nest.row.family in FAMILIES else config.real_repeats for nest in nests])
    return RewardTable(vocabulary.encode(descriptions), allowed, rewards, measured, harms, repeats)


def train(trainer: Trainer, nests: Sequence[Example], validation: Sequence[Example]) -> RewriteModel:
    """The model covers each kind of which it does better on `validation`, or all that it saw without that."""
    config = trainer.config
    vocabulary = NestVocabulary.gather([nest.row.description for nest in nests if nest.row.description])
    table = reward_table(nests, vocabulary, config)
    first = Bandit({}, [{}] * config.critics, config.min_confidence, config.max_risk)
    bandit = trainer.with_critics(vocabulary.size, first, table)
    priced = table.rewards - np.float32(config.trial_cost) * (np.arange(1 + MOST_CANDIDATES) > 0)
    table = replace(table, rewards=priced.astype(np.float32))
    policy = trainer.fitted("warm-start", vocabulary.size, {}, table, supervised.policy_loss)
    policy, rewards = trainer.improved(vocabulary.size, policy, table)
    machines = Counter(
        f"{nest.row.cpu}, clang {nest.row.clang}, {' '.join(nest.row.flags)}" for nest in nests
    )
    about: dict[str, Any] = {
        "nests": len(nests),
        "real_nests": sum(nest.row.family not in FAMILIES for nest in nests),
        "measured_on": dict(sorted(machines.items())),
        "families": " ".join(sorted({nest.row.family for nest in nests})),
        "validated_on": " ".join(sorted({nest.row.family for nest in validation})),
        "config": for_card(config),
        "ppo_mean_reward": " ".join(f"{value:.4f}" for value in rewards),
    }
    model = RewriteModel(replace(bandit, policy=policy), vocabulary, {nest.kind for nest in nests}, about)
    if validation:
        model = replace(
            model, coverage={kind for kind in model.coverage if _beats_the_rule(model, validation, kind)}
        )
    return model


def _beats_the_rule(model: RewriteModel, validation: Sequence[Example], kind: str) -> bool:
    nests = [nest for nest in validation if nest.kind == kind]
    agent, rule = (
        sum(reward(nest.scored[x]) for nest, x in zip(nests, choices, strict=True) if x in nest.scored and x)
        for choices in (by_agent(model, nests), by_cost_rule(nests))
    )
    return len(nests) >= _FEWEST_TO_JUDGE and agent > rule


def _gain(times: Times) -> float:
    return math.log(times.speedup("choose") * times.speedup("score")) / 2
