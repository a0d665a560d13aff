"""The paper's other learners. Each estimates every action's reward from a loop's learnt embedding."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from neurovec.agents.table import RewardTable

Vectors = NDArray[np.float32]

LEARNERS: dict[str, Callable[[int], Any]] = {
    "Nearest neighbours": lambda rows: KNeighborsRegressor(min(15, rows), weights="distance"),
    "Decision tree": lambda _: DecisionTreeRegressor(min_samples_leaf=15, random_state=0),
    "Supervised network": lambda _: MLPRegressor(
        hidden_layer_sizes=(128,), alpha=0.1, max_iter=60, random_state=0
    ),
}
_WORST_REWARD = -0.3
"""Beyond this, how bad an action is doesn't matter. An action that wasn't allowed counts as that bad."""


def fit(name: str, known: Vectors, table: RewardTable) -> Callable[[Vectors], Vectors]:
    """Fit a learner to the table of the `known` loops. It then gives the rewards of other loops."""
    rewards = np.where(table.allowed, table.rewards, _WORST_REWARD).clip(min=_WORST_REWARD)
    learner = make_pipeline(StandardScaler(), LEARNERS[name](len(known)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early is its regularisation.
        learner.fit(known, rewards)
    return lambda asked: np.asarray(learner.predict(asked), dtype=np.float32)
