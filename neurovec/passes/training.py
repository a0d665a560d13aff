"""Train the per-function policy with PPO on RLlib. Import it in a `ray_session`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from neurovec import cache
from neurovec.agents.rllib import running, spare_runners
from neurovec.checkpoint import Checkpoint
from neurovec.passes.environment import FunctionPasses
from neurovec.passes.policy import ACTIONS, EPISODE_STEPS, Policy
from neurovec.toolchain.clang import Clang

EPISODES_PER_ITERATION = 48
_HIDDEN = 128
_ENVIRONMENTS = 8
_STAGE, _RETURNS, _POLICY = "ppo", "returns", "policy."


class _Networks(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        self.policy, self.value = (
            _layers(self.observation_space.shape[0], outputs) for outputs in (len(ACTIONS), 1)
        )
        if weights := self.model_config["weights"]:
            self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self.policy(batch[Columns.OBS])}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.value(batch[Columns.OBS]).squeeze(-1)


def _layers(inputs: int, outputs: int) -> torch.nn.Sequential:
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    return torch.nn.Sequential(
        linear(inputs, _HIDDEN), tanh(), linear(_HIDDEN, _HIDDEN), tanh(), linear(_HIDDEN, outputs)
    )


class _SharedEnvironment(FunctionPasses):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings["clang"], ray.get(settings["modules"]))


def train(
    clang: Clang,
    modules: Sequence[bytes],
    iterations: int,
    seed: int,
    folder: Path,
    on_iteration: Callable[[], None],
) -> Policy:
    """Train a policy, keeping a checkpoint in `folder` and resuming from one that is there."""
    checkpoint = Checkpoint(folder, cache.key(clang.version, list(map(cache.digest, modules)), ACTIONS, seed))
    weights = dict(checkpoint.load(_STAGE) or {})
    returns: list[float] = weights.pop(_RETURNS, np.zeros(0)).tolist()
    for _ in returns[:iterations]:
        on_iteration()
    runners = spare_runners()
    config = (
        PPOConfig()
        .environment(
            _SharedEnvironment,
            env_config={"clang": clang, "modules": ray.put(list(modules))},
            disable_env_checking=True,
        )
        .env_runners(
            num_env_runners=runners,
            num_envs_per_env_runner=max(1, _ENVIRONMENTS // max(1, runners)),
            sample_timeout_s=600,
        )
        .rl_module(rl_module_spec=RLModuleSpec(module_class=_Networks, model_config={"weights": weights}))
        .training(
            train_batch_size_per_learner=EPISODES_PER_ITERATION * EPISODE_STEPS,
            minibatch_size=360,
            num_epochs=6,
            lr=5e-4,
            gamma=0.99,
            lambda_=0.9,
            entropy_coeff=0.01,
            use_kl_loss=False,
            clip_param=0.2,
            grad_clip=1.0,
        )
        .reporting(metrics_num_episodes_for_smoothing=EPISODES_PER_ITERATION)
        .debugging(seed=seed + len(returns), log_level="ERROR", log_sys_usage=False)
    )
    with running(config) as algorithm:
        while len(returns) < iterations:
            returns.append(float(algorithm.train()["env_runners"].get("episode_return_mean", math.nan)))
            weights = {
                name: tensor.detach().numpy() for name, tensor in algorithm.get_module().state_dict().items()
            }
            checkpoint.save(_STAGE, weights | {_RETURNS: np.array(returns)})
            on_iteration()
    about = {
        "clang": clang.version,
        "modules": len(modules),
        "episodes": len(returns) * EPISODES_PER_ITERATION,
    }
    own = {name.removeprefix(_POLICY): array for name, array in weights.items() if name.startswith(_POLICY)}
    policy = Policy(own, ACTIONS, about | {"mean_return": " ".join(f"{mean:.3f}" for mean in returns)})
    policy.save(folder)
    checkpoint.clear()
    return policy
