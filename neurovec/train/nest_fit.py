"""Train the agent for rewrites, and find the kinds of nest on which it beats the cost rule."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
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
from neurovec.model_card import HINTS
from neurovec.train.fit import Trainer
from neurovec.train.nest_scores import Example, by_agent, by_cost_rule, is_hint
from neurovec.train.stored_config import for_card

CONFIG = TrainingConfig(
    word_size=8,
    code_size=16,
    hidden_size=48,
    code_dropout=0.8,
    feature_dropout=0.2,
    weight_decay=0.5,
    epochs=35,
    real_repeats=2,
    ppo_steps=20_000,
    trial_cost=0.15,
    min_gain=0.15,
    min_confidence=0.4,
    max_risk=0.5,
)
"""A rewrite adds kilobytes of code and a longer compile, so it must gain more than a hint."""
_HARM_COST, _LOSS_WEIGHT = 0.3, 2.0
"""Of a loss of over 10% at some size: a part that is fixed, and a multiple of its worst log slowdown."""
_WRONG_OUTPUT = -2.0
_FOLDS, _FEWEST_TO_JUDGE = 3, 30
_CLEAR_LEAD = 0.02
"""For lone loops, since most files have one and the model takes time to load. For hints, since it picks so
few that a smaller lead is chance. For nests any lead will do."""


def reward(times: Times, tiny: int = 0) -> float:
    """The log speed-up over all sizes. A slowdown at one costs more than an equal gain brings.

    The first `tiny` sizes run only the test of size. What that loses is a nanosecond, so it costs no more.
    """
    if times.status == "wrong-output":
        return _WRONG_OUTPUT
    rest = times.beyond(tiny)
    return _gain(times) - rest.harms * (_HARM_COST + min(1, _LOSS_WEIGHT * math.log(rest.worst / 1000)))


def reward_table(nests: Sequence[Example], vocabulary: NestVocabulary, config: TrainingConfig) -> RewardTable:
    shape = len(nests), 1 + MOST_CANDIDATES
    allowed, harms, rewards = np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, np.float32)
    allowed[:, 0], measured = True, rewards.copy()
    descriptions = [nest.row.description for nest in nests if nest.row.description]
    for row, (nest, description) in enumerate(zip(nests, descriptions, strict=True)):
        for column, schedule in enumerate(list(description.candidates)[:MOST_CANDIDATES], start=1):
            times, cell = nest.row.times[schedule], (row, column)
            allowed[cell], harms[cell] = True, times.beyond(nest.tiny(schedule)).harms
            rewards[cell] = reward(times, nest.tiny(schedule))
            measured[cell] = 1 - math.exp(-_gain(times))
    repeats = np.array([1 if nest.row.family in FAMILIES else config.real_repeats for nest in nests])
    return RewardTable(vocabulary.encode(descriptions), allowed, rewards, measured, harms, repeats)


def step_count(config: TrainingConfig) -> int:
    return (1 + _FOLDS) * config.epochs * (1 + config.critics) + config.ppo_iterations


def train(trainer: Trainer, nests: Sequence[Example]) -> RewriteModel:
    """The model covers the kinds of nest on which cross-validation finds it better than the cost rule."""
    advantages = _advantages(trainer, nests)
    least = {x.kind: _CLEAR_LEAD * x.is_lone for x in nests} | {HINTS: _CLEAR_LEAD}
    coverage = {x for x, own in advantages.items() if len(own) >= _FEWEST_TO_JUDGE and fmean(own) > least[x]}
    model, rewards = _fitted(trainer, nests)
    machines = Counter(f"{x.row.cpu}, clang {x.row.clang}, {' '.join(x.row.flags)}" for x in nests)
    about: dict[str, Any] = {
        "nests": len(nests),
        "real_nests": sum(nest.row.family not in FAMILIES for nest in nests),
        "measured_on": dict(sorted(machines.items())),
        "families": " ".join(sorted({nest.row.family for nest in nests})),
        "lead_in_reward": {kind: round(fmean(own), 3) for kind, own in sorted(advantages.items())},
        "config": for_card(trainer.config),
        "ppo_mean_reward": " ".join(f"{value:.4f}" for value in rewards),
    }
    return replace(model, coverage=coverage, about=about)


def _fitted(trainer: Trainer, nests: Sequence[Example]) -> tuple[RewriteModel, list[float]]:
    """Also the mean reward of each iteration of PPO."""
    config = trainer.config
    vocabulary = NestVocabulary.gather([nest.row.description for nest in nests if nest.row.description])
    table = reward_table(nests, vocabulary, config)
    first = Bandit({}, [{}] * config.critics, config.min_confidence, config.max_risk)
    bandit = trainer.with_critics(vocabulary.size, first, table)
    priced = table.rewards - config.trial_cost * (np.arange(1 + MOST_CANDIDATES) > 0)
    table = replace(table, rewards=priced.astype(np.float32))
    policy = trainer.fitted("warm-start", vocabulary.size, {}, table, supervised.policy_loss)
    policy, rewards = trainer.improved(vocabulary.size, policy, table)
    return RewriteModel(replace(bandit, policy=policy), vocabulary, {x.kind for x in nests}, {}), rewards


def _advantages(trainer: Trainer, nests: Sequence[Example]) -> dict[str, list[float]]:
    """By kind: how much more than the cost rule a model earns on each nest of a family that it never saw.

    For hints, it is how much more the model earns with them than without.
    """
    by_family = len({nest.row.family for nest in nests}) >= 2 * _FOLDS
    groups = [nest.row.family if by_family else nest.row.nest.partition(":")[0] for nest in nests]
    folds = {
        group: n % _FOLDS for n, group in enumerate(sorted(set(groups), key=lambda x: (x in FAMILIES, x)))
    }
    found: dict[str, list[float]] = {}

    def earned(nest: Example, choice: str | None) -> float:
        return reward(nest.row.times[choice], nest.tiny(choice)) - trainer.config.trial_cost if choice else 0

    for fold in range(_FOLDS):
        held, others = (
            [x for x, y in zip(nests, groups, strict=True) if (folds[y] == fold) == side]
            for side in (True, False)
        )
        if held and others:
            checkpoint = replace(trainer.checkpoint, run=f"{trainer.checkpoint.run}-{fold}")
            model, _ = _fitted(
                replace(trainer, config=replace(trainer.config, ppo_steps=0), checkpoint=checkpoint), others
            )
            with_hints = by_agent(replace(model, coverage={*model.coverage, HINTS}), held)
            for nest, ours, hinted, rule in zip(
                held, by_agent(model, held), with_hints, by_cost_rule(held), strict=True
            ):
                found.setdefault(nest.kind, []).append(earned(nest, ours) - earned(nest, rule))
                if any(map(is_hint, nest.row.times)):
                    found.setdefault(HINTS, []).append(earned(nest, hinted) - earned(nest, ours))
    return found


def _gain(times: Times) -> float:
    return math.log(times.speedup("choose") * times.speedup("score")) / 2
