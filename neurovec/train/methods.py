"""Every way of choosing hints, behind one interface."""

import functools
import random
from collections.abc import Callable, Sequence

import numpy as np

from neurovec.agents.baselines import LEARNERS, estimate_rewards
from neurovec.agents.model import Model
from neurovec.hint import HINTS, Hint
from neurovec.train.examples import Example, reward_table
from neurovec.train.score import bandit_choices

Method = Callable[[Sequence[Example], bool], list[Hint | None]]
"""Chooses for each loop, with or without floating-point reordering."""

_MIN_REWARD = 0.05


def methods(model: Model, training: Sequence[Example]) -> dict[str, Method]:
    """Those that learn do so from `training`, and are left out if it is empty."""
    found: dict[str, Method] = {"LLVM": lambda loops, _: [None] * len(loops), "Random": _random}
    if training:
        found["Best single hint"] = functools.partial(_single_hint, training)
        found |= {name: _learner(name, model, training) for name in LEARNERS}
    return found | {"Bandit": functools.partial(bandit_choices, model), "Brute force": _brute_force}


def _random(loops: Sequence[Example], fp_reorder: bool) -> list[Hint | None]:
    """Among the hints that were timed, since one that is slow to compile has a penalty and no time."""
    generator = random.Random(0)
    timed = ([h for h in each.allowed(fp_reorder) if each.outcomes[h].status == "timed"] for each in loops)
    return [generator.choice([None, *hints]) for hints in timed]


def _brute_force(loops: Sequence[Example], fp_reorder: bool) -> list[Hint | None]:
    return [each.measurement.best(each.allowed(fp_reorder)) for each in loops]


def _single_hint(
    training: Sequence[Example], loops: Sequence[Example], fp_reorder: bool
) -> list[Hint | None]:
    losses = dict.fromkeys(HINTS, 0.0)
    for each in training:
        for hint in each.allowed(fp_reorder):
            losses[hint] += np.log(each.outcomes[hint].time())
    best = min(HINTS, key=losses.__getitem__)
    return [best if best in each.allowed(fp_reorder) else None for each in loops]


def _learner(name: str, model: Model, training: Sequence[Example]) -> Method:
    def choose(loops: Sequence[Example], fp_reorder: bool) -> list[Hint | None]:
        known, asked = (model.embed([each.description for each in group]) for group in (training, loops))
        estimates = estimate_rewards(name, known, reward_table(training, model.vocabulary), asked)
        choices = []
        for each, row in zip(loops, estimates, strict=True):
            rewards: dict[Hint | None, float] = {None: _MIN_REWARD}
            rewards |= {hint: row[1 + HINTS.index(hint)] for hint in each.allowed(fp_reorder)}
            choices.append(max(rewards, key=rewards.__getitem__))
        return choices

    return choose
