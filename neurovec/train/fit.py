"""The training recipe, from top to bottom."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict

import torch

from neurovec.agents import ppo, supervised
from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import Bandit
from neurovec.agents.model import Model
from neurovec.agents.network import Network, Sizes
from neurovec.embeddings.features import Vocabulary
from neurovec.embeddings.pretrain import word_vectors
from neurovec.train.examples import ACTIONS, Example, reward_table


def step_count(config: TrainingConfig) -> int:
    """How often `train` calls `advance`."""
    return config.epochs * (config.warm_start + config.judges) + ppo.iterations(config)


def train(examples: Sequence[Example], config: TrainingConfig, advance: Callable[[], None]) -> Model:
    torch.manual_seed(config.seed)
    descriptions = [example.description for example in examples]
    vocabulary = Vocabulary.gather(descriptions)
    table = reward_table(examples, vocabulary)
    sizes = Sizes(vocabulary.size, table.loops.features.shape[-1], table.loops.actions.shape[-1])
    words = torch.from_numpy(word_vectors(descriptions, vocabulary, config.word_size, config.seed))

    def fresh_network() -> Network:
        network = Network(sizes, config)
        network.code.words.weight.data.copy_(words)
        return network

    policy = fresh_network()
    if config.warm_start:
        supervised.fit(policy, table, supervised.policy_loss, config, advance)
    rewards = ppo.improve(policy, sizes, table, config, advance) if config.ppo_steps else []

    judges = [fresh_network() for _ in range(config.judges)]
    for judge in judges:
        supervised.fit(judge, table, supervised.judge_loss, config, advance)

    setups = [example.measurement.setup for example in examples]
    about = {
        "cpu": setups[0].cpu,
        "clang": setups[0].clang,
        "loops": len(examples),
        "loops_by_flags": dict(sorted(Counter(" ".join(setup.flags) for setup in setups).items())),
        "families": " ".join(sorted({example.family for example in examples})),
        "config": asdict(config),
        "ppo_mean_reward": " ".join(f"{reward:.3f}" for reward in rewards),
    }
    bandit = Bandit(policy.to_numpy(), [judge.to_numpy() for judge in judges], config.min_confidence)
    return Model(bandit, vocabulary, ACTIONS, about)
