"""Every setting of training, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingConfig:
    seed: int = 0

    word_size: int = 16
    code_size: int = 32
    hidden_size: int = 96
    code_dropout: float = 0.5
    """The share of loops whose code vector is hidden. Real code is spelled unlike the kernels."""

    epochs: int = 12
    """Passes over the measured tables, to warm-start the policy and to fit each judge."""
    batch_size: int = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    warm_start: bool = True

    ppo_steps: int = 60_000
    ppo_batch_size: int = 4096
    ppo_learning_rate: float = 5e-5
    entropy_weight: float = 0.002

    trial_cost: float = 0.01
    """Taken off the reward of every hint, since trying one costs a compile."""

    judges: int = 3
    """Networks that estimate each gain. Away from the data they disagree, which lowers confidence."""
    min_gain: float = 0.05
    min_confidence: float = 0.6
    """A hint needs this probability of a speed-up of `min_gain` or more."""
