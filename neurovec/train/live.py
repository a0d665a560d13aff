"""Train on rewards that are measured as the agent asks for them, and only for the hints that it tries."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.errors import NeurovecError
from neurovec.measure import campaign
from neurovec.measure.kernels import Job, Scope
from neurovec.measure.record import Measurement, merged
from neurovec.measure.worker import WorkerPool
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.train import examples
from neurovec.train.examples import Example
from neurovec.train.fit import Trainer
from neurovec.train.tables import ACTIONS, results_table, reward, reward_table
from neurovec.transform.schedule import Schedule

Key = tuple[str, tuple[str, ...]]

TRIES_PER_LOOP = 10
_FIRST_TRIES = 2
_FIRST_LANES = 32


def config_for(config: TrainingConfig, steps: int) -> TrainingConfig:
    """Every step may cost a measurement, so the policy learns from few, and quickly."""
    return replace(config, warm_start=False, ppo_steps=steps, ppo_batch_size=256, ppo_learning_rate=1e-3)


class LiveLoops:
    """Loops whose rewards are measured on demand. Each result is stored, and never measured again."""

    def __init__(
        self, clang: Clang, pool: WorkerPool, jobs: Sequence[Job], output: Path, config: TrainingConfig
    ) -> None:
        if len(pool.machines) > 1:
            raise NeurovecError("live rewards need workers that all have the same CPU and clang")
        self._clang, self._pool, self._output, self._config = clang, pool, output, config
        self._jobs = {job.key: job for job in jobs}
        self._rows: dict[Key, Measurement] = {}
        self._add(campaign.finished(output))
        self.examples: list[Example] = []

    def begin(self, advance: Callable[[], None]) -> None:
        """Measure a few random hints, which give each loop's machine code and first instruction costs."""
        modest, seed = [hint for hint in ALL_FACTORS if hint.lanes <= _FIRST_LANES], self._config.seed
        self._measure(
            {key: random.Random(f"{seed} {key}").sample(modest, _FIRST_TRIES) for key in self._jobs}, advance
        )
        in_order = (self._rows[key] for key in self._jobs)
        self.examples = examples.distinct(examples.examples(self._clang, examples.usable(in_order)))

    def rewards(self, tries: Sequence[tuple[int, int]]) -> list[float]:
        wanted: dict[int, set[Factors]] = {}
        for row, action in tries:
            wanted.setdefault(row, set()).update(ALL_FACTORS[action - 1 : action] if action else ())
        keys = {row: self.examples[row].measurement.job_key for row in wanted}
        self._measure({keys[row]: hints for row, hints in wanted.items()})
        for row, key in keys.items():
            measured = self._rows[key]
            outcomes = examples.hints_among(measured.outcomes)
            self.examples[row] = replace(self.examples[row], measurement=measured, outcomes=outcomes)

        def of(loop: Example, action: int) -> float:
            outcome = loop.outcomes.get(ALL_FACTORS[action - 1]) if action else None
            return reward(loop, outcome, self._config) if outcome else 0.0

        return [of(self.examples[row], action) for row, action in tries]

    def _measure(
        self, wanted: Mapping[Key, Iterable[Factors]], advance: Callable[[], None] = lambda: None
    ) -> None:
        scope = Scope(compile_times=bool(self._config.compile_weight))
        schedules = {key: frozenset(map(Schedule.of_factors, hints)) for key, hints in wanted.items()}
        jobs = [
            self._jobs[key]._replace(scope=replace(scope, schedules=own)) for key, own in schedules.items()
        ]
        left = campaign.remaining(jobs, list(self._rows.values()), self._pool.machines)
        for result in campaign.run(self._pool, left, self._output):
            self._add([result])
            advance()

    def _add(self, rows: Sequence[Measurement]) -> None:
        for row in rows:
            if row.setup.machine in self._pool.machines:
                earlier = self._rows.get(row.job_key)
                self._rows[row.job_key] = merged([earlier, row])[0] if earlier else row


def train(trainer: Trainer, loops: LiveLoops) -> Model:
    """Train on live rewards. The critics come last, since they learn from what the policy has tried."""
    config, vocabulary = trainer.config, trainer.vocabulary(loops.examples)
    first = trainer.first_weights(loops.examples, vocabulary)
    table = reward_table(loops.examples, vocabulary, config)
    by_loop = [loop.untried for loop in loops.examples]
    untried = np.array([[action in own for action in ACTIONS] for own in by_loop])
    table = replace(table, allowed=table.allowed | untried, rewards=np.where(untried, np.nan, table.rewards))
    policy, rewards = trainer.improved(vocabulary.size, first.policy, table, loops.rewards)

    table = reward_table(loops.examples, vocabulary, config)
    bandit = trainer.with_critics(vocabulary.size, first, results_table(loops.examples, vocabulary, table))
    bandit = replace(bandit, policy=trainer.with_predictions(vocabulary.size, policy, table))
    return trainer.model(loops.examples, vocabulary, bandit, rewards)
