"""The training recipe, from top to bottom."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from neurovec.agents import ppo, supervised
from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import Bandit, Weights
from neurovec.agents.model import Model
from neurovec.agents.network import Network, Sizes
from neurovec.agents.table import RewardTable
from neurovec.embeddings.features import Encoded, Vocabulary
from neurovec.embeddings.fit_costs import Comparison, fit_costs
from neurovec.embeddings.pretrain import word_vectors
from neurovec.train.examples import ACTIONS, Example, results_table, reward_table


def step_count(config: TrainingConfig) -> int:
    """How often `train` calls `advance`."""
    return config.epochs * (config.warm_start + config.judges) + ppo.iterations(config)


def train(
    examples: Sequence[Example],
    config: TrainingConfig,
    advance: Callable[[], None],
    start: Model | None = None,
) -> Model:
    """From nothing, or on from the weights and the vocabulary of `start`."""
    torch.manual_seed(config.seed)
    descriptions = [example.description for example in examples]
    costs = fit_costs(_comparisons(examples), start.vocabulary.costs if start else None)
    vocabulary = replace(start.vocabulary, costs=costs) if start else Vocabulary.gather(descriptions, costs)
    if start:
        policy_weights, judge_weights = start.bandit.policy, list(start.bandit.judges)
    else:
        policy_weights = {
            "code.words.weight": word_vectors(descriptions, vocabulary, config.word_size, config.seed)
        }
        judge_weights = [policy_weights] * config.judges

    def sizes(table: RewardTable) -> Sizes:
        return Sizes(vocabulary.size, table.loops.features.shape[-1], table.loops.actions.shape[-1])

    def network_from(weights: Weights, table: RewardTable) -> Network:
        network = Network(sizes(table), config)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, strict=False)
        return network

    table = reward_table(examples, vocabulary)
    results = results_table(examples, vocabulary, table)
    judges = [network_from(weights, results) for weights in judge_weights]
    for judge in judges:
        supervised.fit(judge, results, supervised.judge_loss, config, advance)
    bandit = Bandit({}, [judge.to_numpy() for judge in judges], config.min_confidence)

    table = _after_judging(table, results, bandit, config)
    policy = network_from(policy_weights, table)
    if config.warm_start:
        supervised.fit(policy, table, supervised.policy_loss, config, advance)
    rewards = ppo.improve(policy, sizes(table), table, config, advance) if config.ppo_steps else []

    setups = [example.measurement.setup for example in examples]
    inherited = start.about["families"].split() if start else ()
    about = {
        "cpu": setups[0].cpu,
        "clang": setups[0].clang,
        "loops": len(examples),
        "loops_by_flags": dict(sorted(Counter(" ".join(setup.flags) for setup in setups).items())),
        "families": " ".join(sorted({example.family for example in examples}.union(inherited))),
        "config": asdict(config),
        "ppo_mean_reward": " ".join(f"{reward:.3f}" for reward in rewards),
    }
    if start:
        about["adapted_from"] = {key: start.about[key] for key in ("cpu", "clang", "loops")}
    return Model(replace(bandit, policy=policy.to_numpy()), vocabulary, ACTIONS, about)


def _comparisons(examples: Sequence[Example]) -> list[Comparison]:
    return [
        Comparison(
            each.description.code, outcome.code, each.description.trip_count, -math.log(outcome.time())
        )
        for each in examples
        for outcome in each.outcomes.values()
        if outcome.code
    ]


def _after_judging(
    table: RewardTable, results: RewardTable, bandit: Bandit, config: TrainingConfig
) -> RewardTable:
    """What the policy earns: a hint that the judges turn down leaves the baseline's time."""
    batches = np.array_split(np.arange(len(table)), len(table) // 256 + 1)
    trusted = [bandit.judge(Encoded(*(part[rows] for part in results.loops)))[1] for rows in batches]
    rewards = np.where(results.allowed & ~np.concatenate(trusted), np.float32(0), table.rewards)
    rewards[:, 1:] -= config.trial_cost
    return replace(table, rewards=rewards)
