"""Search for training settings with Ray Tune. Import this in a `ray_session`."""

import contextlib
import io
import logging
import math
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.search.basic_variant import BasicVariantGenerator

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.agents.table import RewardTable
from neurovec.errors import NeurovecError
from neurovec.train.examples import Example
from neurovec.train.fit import Trainer
from neurovec.train.score import Score, bandit_choices, score
from neurovec.train.tables import results_table, reward_table

_SPACE = {
    "hidden_size": tune.choice([64, 96, 128, 160]),
    "learning_rate": tune.qloguniform(1e-3, 8e-3, 1e-4),
    "weight_decay": tune.qloguniform(0.02, 0.4, 0.01),
    "code_dropout": tune.choice([0.25, 0.5, 0.75, 0.9]),
    "min_confidence": tune.quniform(0.5, 0.7, 0.05),
}
_HARM_COST = 0.5
"""A loop that is made clearly slower counts as a further loss of this much, in log speed-up."""


@dataclass(frozen=True)
class _Shared:
    """The inputs that all trials share, made once."""

    config: TrainingConfig
    blank: Model
    table: RewardTable
    results: RewardTable
    validation: Sequence[Example]


def merit(result: Score) -> float:
    return math.log(result.speedup) - _HARM_COST * result.harmed / result.loops


def search(
    config: TrainingConfig,
    training: Sequence[Example],
    validation: Sequence[Example],
    trials: int,
    advance: Callable[[], None],
) -> list[tuple[dict[str, Any], Score]]:
    """Rank settings by score. `config` is the first trial, and each has one critic and no PPO."""
    trainer = Trainer(replace(config, critics=1, ppo_steps=0, warm_start=True))
    vocabulary = trainer.vocabulary(training)
    table = reward_table(training, vocabulary, config)
    blank = trainer.model(training, vocabulary, trainer.first_weights(training, vocabulary), [])
    shared = _Shared(trainer.config, blank, table, results_table(training, vocabulary, table), validation)

    class Progress(tune.Callback):
        def on_trial_complete(self, *_: Any, **__: Any) -> None:
            advance()

    own = {name: getattr(config, name) for name in _SPACE}
    sampler = BasicVariantGenerator(points_to_evaluate=[own], random_state=config.seed)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    quiet = {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "TUNE_DISABLE_SIGINT_HANDLER": "1"}
    with (
        tempfile.TemporaryDirectory(prefix="neurovec-") as folder,
        mock.patch.dict(os.environ, quiet),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        stored = ray.put(shared)
        grid = tune.Tuner(
            lambda settings: _trial(settings, ray.get(stored)),
            param_space=_SPACE,
            tune_config=tune.TuneConfig(search_alg=sampler, num_samples=trials),
            run_config=tune.RunConfig(
                storage_path=folder, verbose=0, callbacks=[Progress()], failure_config=tune.FailureConfig(1)
            ),
        ).fit()
    scored = [(trial.config, Score(**trial.metrics["score"])) for trial in grid if not trial.error]
    if not scored:
        raise NeurovecError(f"every trial failed: {str(grid.errors[0]).strip().splitlines()[-1]}")
    return sorted(scored, key=lambda pair: -merit(pair[1]))


def _trial(settings: dict[str, Any], shared: _Shared) -> dict[str, Any]:
    blank, trainer = shared.blank, Trainer(replace(shared.config, **settings))
    bandit, _ = trainer.bandit(blank.vocabulary.size, blank.bandit, shared.table, shared.results)
    choices = bandit_choices(replace(blank, bandit=bandit), shared.validation, False)
    return {"score": vars(score(shared.validation, choices, False))}
