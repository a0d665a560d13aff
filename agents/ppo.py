"""PPO on RLlib, with one masked head over all widths and counts together. Import it in a `ray_session`."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from neurovec.agents.config import TrainingConfig
from neurovec.agents.environment import LoopBandit, part_shapes
from neurovec.agents.inference import CHOICE
from neurovec.agents.network import Network, Sizes, masked
from neurovec.agents.rllib import running, spare_runners
from neurovec.agents.table import Measure, RewardTable
from neurovec.embeddings.features import Encoded

_ENVIRONMENTS = 128


class PolicyModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        settings = self.model_config
        # Dropout would make the probabilities that PPO compares differ by chance.
        config = replace(settings["config"], code_dropout=0, feature_dropout=0)
        self.network = Network(settings["sizes"], config).load(settings["weights"])
        self.value = torch.nn.Linear(2 * config.hidden_size, 1)
        torch.nn.init.zeros_(self.value.weight)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        loops, allowed = self._unpack(batch)
        state = self.network.embed(loops)
        logits = masked(self.network.score(state, loops.actions)[..., CHOICE], allowed)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: state}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        state = self.network.embed(self._unpack(batch)[0]) if embeddings is None else embeddings
        return self.value(state.detach()).squeeze(-1)

    def _unpack(self, batch: dict[str, Any]) -> tuple[Encoded, torch.Tensor]:
        shapes = self.model_config["shapes"]
        parts = batch[Columns.OBS].split([math.prod(shape) for shape in shapes], -1)
        contexts, features, actions, allowed = (p.reshape(-1, *s) for p, s in zip(parts, shapes, strict=True))
        return Encoded(contexts.long(), features, actions), allowed > 0


class _SharedBandit(LoopBandit):
    """Reads the table from Ray's object store, which holds one copy for each node."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(ray.get(settings["table"]))


def improve(
    network: Network, sizes: Sizes, table: RewardTable, config: TrainingConfig, measure: Measure | None = None
) -> Generator[float, None, None]:
    """Train `network` in place, embedding included, for as long as it is asked for the next mean reward."""
    settings = {"sizes": sizes, "config": config, "weights": network.to_numpy(), "shapes": part_shapes(table)}
    # Live rewards are asked for from here, and the cluster's cores are busy measuring them.
    runners = 0 if measure else spare_runners()
    ppo = (
        PPOConfig()
        .environment(_SharedBandit, env_config={"table": ray.put(table)}, disable_env_checking=True)
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=_ENVIRONMENTS // max(1, runners))
        .rl_module(rl_module_spec=RLModuleSpec(module_class=PolicyModule, model_config=settings))
        .training(
            train_batch_size_per_learner=config.ppo_batch_size,
            minibatch_size=min(512, config.ppo_batch_size // 4),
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
    live = _LiveRewards()
    if measure:
        ppo.callbacks(on_sample_end=live.fill_in)
    with running(ppo) as algorithm:
        live.measure = measure
        while True:
            mean = algorithm.train()["env_runners"].get("episode_return_mean", math.nan)
            network.load_state_dict(algorithm.get_module().network.state_dict())
            yield live.take_mean() if measure else float(mean)


class _LiveRewards:
    """Measures a whole batch's actions at once, so that every worker has some."""

    def __init__(self) -> None:
        self.measure: Measure | None = None
        self._rewards: list[float] = []

    def __deepcopy__(self, _: object) -> "_LiveRewards":
        return self  # RLlib copies its configuration.

    def fill_in(self, *, samples: list[Any], **_: Any) -> None:
        assert self.measure is not None
        episodes = [episode for episode in samples if len(episode)]
        tries = [(episode.get_infos(-1)["row"], int(episode.get_actions(0))) for episode in episodes]
        for episode, reward in zip(episodes, self.measure(tries), strict=True):
            episode.set_rewards(new_data=np.float64(reward), at_indices=0)
            self._rewards.append(reward)

    def take_mean(self) -> float:
        rewards, self._rewards = self._rewards, []
        return sum(rewards) / len(rewards)
