"""PPO on RLlib, with one masked head over all widths and counts together."""

import logging
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neurovec.agents.local_ray import local_ray

# isort: split
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune.registry import register_env

from neurovec.agents.config import TrainingConfig
from neurovec.agents.environment import LoopBandit, part_shapes
from neurovec.agents.network import Network, Sizes, masked
from neurovec.agents.table import RewardTable
from neurovec.embeddings.features import Encoded

_ENVIRONMENTS = 128


class PolicyModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        settings = self.model_config
        # Dropout would make the probabilities that PPO compares differ by chance.
        config = replace(settings["config"], code_dropout=0)
        self.network = Network(settings["sizes"], config)
        self.network.load_state_dict(
            {name: torch.tensor(array) for name, array in settings["weights"].items()}
        )
        self.value = torch.nn.Linear(2 * config.hidden_size, 1)
        torch.nn.init.zeros_(self.value.weight)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        loops, allowed = self._unpack(batch)
        state = self.network.embed(loops)
        logits = masked(self.network.score(state, loops.actions)[..., 0], allowed)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: state}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        state = self.network.embed(self._unpack(batch)[0]) if embeddings is None else embeddings
        return self.value(state.detach()).squeeze(-1)

    def _unpack(self, batch: dict[str, Any]) -> tuple[Encoded, torch.Tensor]:
        shapes = self.model_config["shapes"]
        parts = batch[Columns.OBS].split([math.prod(shape) for shape in shapes], -1)
        contexts, features, actions, allowed = (p.reshape(-1, *s) for p, s in zip(parts, shapes, strict=True))
        return Encoded(contexts.long(), features, actions), allowed > 0


def improve(
    network: Network, sizes: Sizes, table: RewardTable, config: TrainingConfig, advance: Callable[[], None]
) -> list[float]:
    """Train `network` in place, embedding included. Gives the mean reward of each iteration."""
    settings = {"sizes": sizes, "config": config, "weights": network.to_numpy(), "shapes": part_shapes(table)}
    ppo = (
        PPOConfig()
        .environment("neurovec-loops", disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=_ENVIRONMENTS)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=PolicyModule, model_config=settings))
        .training(
            train_batch_size_per_learner=config.ppo_batch_size,
            minibatch_size=min(512, config.ppo_batch_size),
            num_epochs=2,
            lr=config.ppo_learning_rate,
            entropy_coeff=config.entropy_weight,
            use_kl_loss=False,
            clip_param=0.2,
            grad_clip=1.0,
        )
        .reporting(metrics_num_episodes_for_smoothing=config.ppo_batch_size)
        .debugging(seed=config.seed, log_level="ERROR", log_sys_usage=False)
    )
    rewards = []
    with local_ray(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in ("ray", "ray.rllib"):
            logging.getLogger(name).setLevel(logging.ERROR)
        register_env("neurovec-loops", lambda _: LoopBandit(table))
        algorithm = ppo.build_algo()
        try:
            for _ in range(iterations(config)):
                rewards.append(float(algorithm.train()["env_runners"]["episode_return_mean"]))
                advance()
            network.load_state_dict(algorithm.get_module().network.state_dict())
        finally:
            algorithm.stop()
    return rewards


def iterations(config: TrainingConfig) -> int:
    return math.ceil(config.ppo_steps / config.ppo_batch_size)
