"""Every setting of training, in one place."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingConfig:
    seed: int = 0

    word_size: int = 16
    code_size: int = 32
    hidden_size: int = 96
    code_dropout: float = 0.5
    """The share of loops whose code vector is hidden. Real code is spelled unlike the kernels."""
    feature_dropout: float = 0.15

    epochs: int = 20
    """Passes over the measured tables, to warm-start the policy and to fit each critic."""
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 0.15
    warm_start: bool = True
    real_repeats: int = 3
    """How often each pass shows a real loop, for once that it shows a generated one."""

    ppo_steps: int = 40_000
    ppo_batch_size: int = 4096
    ppo_learning_rate: float = 5e-5
    entropy_weight: float = 0.002

    trial_cost: float = 0.01
    """Taken off the reward of every hint, since trying one costs a compile."""
    size_weight: float = 0.0
    compile_weight: float = 0.0
    """Taken off the reward for each doubling of the loop's code, and of the time to compile it."""

    critics: int = 3
    """Networks that estimate each gain. Away from the data they disagree, which lowers confidence."""
    min_gain: float = 0.05
    min_confidence: float = 0.5
    """A hint needs this probability of a speed-up of `min_gain` or more."""
    max_risk: float = 0.1
    """And at most this probability of being over 10% slower, overall or at short trip counts."""

    @property
    def ppo_iterations(self) -> int:
        return math.ceil(self.ppo_steps / self.ppo_batch_size)
