"""Run an algorithm of RLlib's quietly, and stop it. Import it in a `ray_session`."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import ray

_MAX_RUNNERS = 8


def spare_runners() -> int:
    """Count the cores that can sample episodes. One is kept for learning."""
    return min(_MAX_RUNNERS, max(0, int(ray.available_resources().get("CPU", 0)) - 1))


@contextlib.contextmanager
def running(config: Any) -> Iterator[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in ("ray", "ray.rllib"):
            logging.getLogger(name).setLevel(logging.ERROR)
        algorithm = config.build_algo()
        try:
            yield algorithm
        finally:
            algorithm.stop()
