"""Train a model in stages: instruction costs, word vectors, the critics and the policy."""

import contextlib
import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from neurovec.agents import supervised
from neurovec.agents.config import TrainingConfig
from neurovec.agents.inference import Bandit, Weights
from neurovec.agents.model import Model
from neurovec.agents.network import Network, Sizes
from neurovec.agents.ray_session import ray_session
from neurovec.agents.table import Measure, RewardTable
from neurovec.checkpoint import Checkpoint
from neurovec.embeddings.features import Encoded, Vocabulary
from neurovec.embeddings.fit_costs import fit_costs
from neurovec.embeddings.machine_code import Costs
from neurovec.embeddings.pretrain import word_vectors
from neurovec.train.examples import Example
from neurovec.train.stored_config import for_card
from neurovec.train.tables import ACTIONS, comparisons, results_table, reward_table

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

USEFUL_LANES = 64
"""Wider hints are slow to compile, and hardly ever the best."""
_REVIEWED_AT_ONCE = 256


def step_count(config: TrainingConfig) -> int:
    """How often training calls `advance`, at most."""
    return config.epochs * (config.warm_start + config.critics) + config.ppo_iterations


def checkpoint_in(folder: Path, *inputs: object) -> Checkpoint:
    """A checkpoint that only a run with the same `inputs` resumes from."""
    return Checkpoint(folder, hashlib.sha256(repr(inputs).encode()).hexdigest()[:16])


@dataclass(frozen=True)
class Trainer:
    config: TrainingConfig
    advance: Callable[[], None] = lambda: None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    start: Model | None = None
    """A model to go on from, with its vocabulary."""
    ray_address: str | None = None
    encoder: "IrEncoder | None" = None

    def train(self, examples: Sequence[Example]) -> Model:
        vocabulary = self.vocabulary(examples)
        table = reward_table(examples, vocabulary, self.config)
        results = results_table(examples, vocabulary, table)
        first = self.first_weights(examples, vocabulary)
        return self.model(examples, vocabulary, *self.bandit(vocabulary.size, first, table, results))

    def vocabulary(self, examples: Sequence[Example]) -> Vocabulary:
        known = self.start.vocabulary.costs if self.start else None
        costs = Costs.from_arrays(
            self._stage("costs", lambda: fit_costs(*comparisons(examples, self.config), known).to_arrays())
        )
        if self.start:
            return replace(self.start.vocabulary, costs=costs)
        return Vocabulary.gather([loop.description for loop in examples], costs, self.encoder)

    def first_weights(self, examples: Sequence[Example], vocabulary: Vocabulary) -> Bandit:
        if self.start:
            return self.start.bandit
        if vocabulary.encoder:
            return Bandit({}, [{}] * self.config.critics, self.config.min_confidence, self.config.max_risk)
        loops, config = [loop.description for loop in examples], self.config
        words = self._stage(
            "words",
            lambda: {"code.words.weight": word_vectors(loops, vocabulary, config.word_size, config.seed)},
        )
        return Bandit(words, [words] * config.critics, config.min_confidence, config.max_risk)

    def bandit(
        self, words: int, first: Bandit, table: RewardTable, results: RewardTable
    ) -> tuple[Bandit, list[float]]:
        """Train the critics, then the policy. Also return the mean reward of each iteration of PPO."""
        bandit = self.with_critics(words, first, results)
        table = _after_review(table, results, bandit, self.config)
        policy = first.policy
        if self.config.warm_start:
            policy = self.fitted("warm-start", words, policy, table, supervised.policy_loss)
        policy, rewards = self.improved(words, policy, table)
        if not self.config.warm_start:
            policy = self.with_predictions(words, policy, table)
        return replace(bandit, policy=policy), rewards

    def with_critics(self, words: int, first: Bandit, results: RewardTable) -> Bandit:
        critics = [
            self.fitted(f"critic{number}", words, weights, results, supervised.critic_loss)
            for number, weights in enumerate(first.critics)
        ]
        return Bandit(first.policy, critics, self.config.min_confidence, self.config.max_risk)

    def fitted(
        self, name: str, words: int, weights: Weights, table: RewardTable, loss: supervised.Loss
    ) -> Weights:
        def fit() -> Weights:
            network = Network(Sizes.of(words, table.loops), self.config).load(weights)
            supervised.fit(network, table, loss, self.config, self.advance)
            return network.to_numpy()

        return self._stage(name, fit)

    def improved(
        self, words: int, weights: Weights, table: RewardTable, measure: Measure | None = None
    ) -> tuple[Weights, list[float]]:
        """Improve the policy by PPO, with a checkpoint after every iteration."""
        saved = dict(self.checkpoint.load("ppo") or weights)
        rewards: list[float] = saved.pop("rewards", np.zeros(0)).tolist()
        sizes = Sizes.of(words, table.loops)
        config = replace(self.config, seed=self.config.seed + len(rewards))
        torch.manual_seed(config.seed)
        network = Network(sizes, config).load(saved)
        if len(rewards) < config.ppo_iterations:
            with ray_session(self.ray_address):
                from neurovec.agents import ppo

                with contextlib.closing(ppo.improve(network, sizes, table, config, measure)) as iterations:
                    while len(rewards) < config.ppo_iterations:
                        rewards.append(next(iterations))
                        self.checkpoint.save("ppo", network.to_numpy() | {"rewards": np.array(rewards)})
                        self.advance()
        return network.to_numpy(), rewards

    def with_predictions(self, words: int, policy: Weights, table: RewardTable) -> Weights:
        network = Network(Sizes.of(words, table.loops), self.config).load(policy)
        supervised.fit_predictions(network, table, self.config)
        return network.to_numpy()

    def model(
        self, examples: Sequence[Example], vocabulary: Vocabulary, bandit: Bandit, rewards: list[float]
    ) -> Model:
        pairs = {(loop.description.cpu, loop.description.isa) for loop in examples}
        inherited = self.start.about["families"].split() if self.start else ()
        about: dict[str, Any] = {
            "loops": len(examples),
            "real_loops": sum(loop.is_real for loop in examples),
            "measured_on": _machines(examples),
            "families": " ".join(sorted({loop.family for loop in examples}.union(inherited))),
            "config": for_card(self.config),
            "ppo_mean_reward": " ".join(f"{reward:.4f}" for reward in rewards),
        }
        if self.start:
            about["adapted_from"] = {key: self.start.about[key] for key in ("loops", "measured_on")}
            # Where the user has measured, other CPUs have no say.
            fresh = {isa for _, isa in pairs}
            pairs |= {(cpu, isa) for cpu, isas in self.start.coverage.items() for isa in set(isas) - fresh}
        coverage = {cpu: sorted(isa for own, isa in pairs if own == cpu) for cpu, _ in sorted(pairs)}
        measured = (hint.lanes for loop in examples for hint in loop.outcomes)
        lanes = self.start.max_lanes if self.start else max(measured)
        return Model(bandit, vocabulary, ACTIONS, coverage, min(lanes, USEFUL_LANES), about)

    def _stage(self, name: str, compute: Callable[[], Weights]) -> Weights:
        """Compute a stage, or load it. Each has its own seed, to come out the same after an interruption."""
        torch.manual_seed(zlib.crc32(f"{self.config.seed} {name}".encode()))
        return self.checkpoint.stage(name, compute)


def _machines(examples: Sequence[Example]) -> list[dict[str, Any]]:
    targets: dict[tuple[str, str], Counter[str]] = {}
    for setup in (loop.measurement.setup for loop in examples):
        targets.setdefault(setup.machine, Counter())[setup.target] += 1
    return [
        {"cpu": cpu, "clang": clang, "loops_by_flags": dict(sorted(counts.items()))}
        for (cpu, clang), counts in sorted(targets.items())
    ]


def _after_review(
    table: RewardTable, results: RewardTable, bandit: Bandit, config: TrainingConfig
) -> RewardTable:
    """What the policy earns: a hint that the critics turn down leaves the baseline's time."""
    trusted = []
    for start in range(0, len(table), _REVIEWED_AT_ONCE):
        batch = Encoded(*(part[start : start + _REVIEWED_AT_ONCE] for part in results.loops))
        _, confidences, risks = bandit.review(batch)
        trusted.append(bandit.trusts(confidences, risks))
    rewards = np.where(results.allowed & ~np.concatenate(trusted), np.float32(0), table.rewards)
    rewards[:, 1:] -= config.trial_cost
    return replace(table, rewards=rewards)
