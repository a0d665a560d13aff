"""Every way of choosing hints, behind one interface."""

import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from neurovec.agents import baselines
from neurovec.agents.inference import GAIN
from neurovec.agents.model import Model, first_of_each_width
from neurovec.pipeline.policy import ATTEMPTS
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.train.examples import Example
from neurovec.train.score import Choice, bandit_choices, reviewed
from neurovec.train.stored_config import config_of
from neurovec.train.tables import reward_table

Method = Callable[[Sequence[Example], bool], Sequence[Choice]]
"""A method chooses for each loop, with or without floating-point reordering."""
Estimator = Callable[[Sequence[Example]], NDArray[np.float32]]
"""An estimator gives the reward that it expects, by loop and action."""

POLLY, BANDIT = "Polly", "Bandit"
_MIN_REWARD = 0.05


def methods(model: Model, training: Sequence[Example]) -> dict[str, Method]:
    """The methods by name. Those that learn do so from `training`, and are left out if it is empty."""
    found: dict[str, Method] = {
        "LLVM": lambda loops, _: [None] * len(loops),
        POLLY: lambda loops, _: ["polly"] * len(loops),
        "Random": _random,
    }
    estimators = _learners(model, training) if training else {}
    if training:
        found["Best single hint"] = functools.partial(_single_hint, training)
    found |= {name: functools.partial(unreviewed, estimate) for name, estimate in estimators.items()}
    found["Bandit without critics"] = functools.partial(_policy_alone, model)
    found |= {
        f"{name} with critics": functools.partial(_reviewed, model, estimate)
        for name, estimate in estimators.items()
    }
    found[BANDIT] = functools.partial(bandit_choices, model)
    return found | {"Brute force": lambda loops, fp_reorder: [loop.best(fp_reorder) for loop in loops]}


def unreviewed(estimate: Estimator, loops: Sequence[Example], fp_reorder: bool) -> list[Choice]:
    """The best hint, where it is expected to gain 5%."""
    return [next(iter(hints), None) for hints in _ranked(estimate, loops, fp_reorder, _MIN_REWARD)]


def _reviewed(model: Model, estimate: Estimator, loops: Sequence[Example], fp_reorder: bool) -> list[Choice]:
    return reviewed(model, loops, [hints[:ATTEMPTS] for hints in _ranked(estimate, loops, fp_reorder, 0)])


def _ranked(
    estimate: Estimator, loops: Sequence[Example], fp_reorder: bool, least: float
) -> list[list[Factors]]:
    """The best hint of each width, best first."""
    rankings = []
    for loop, row in zip(loops, estimate(loops), strict=True):
        allowed = set(loop.allowed(fp_reorder))
        ranked = sorted(zip(row[1:], ALL_FACTORS, strict=True), reverse=True)
        rankings.append(first_of_each_width(h for reward, h in ranked if reward > least and h in allowed))
    return rankings


def _policy_alone(model: Model, loops: Sequence[Example], fp_reorder: bool) -> list[Choice]:
    descriptions = [loop.in_own_source for loop in loops]
    proposals = model.propose(descriptions, [loop.allowed(fp_reorder) for loop in loops])
    return [
        Factors(*hints[0]) if hints and outputs[model.actions.index(hints[0]), GAIN] > _MIN_REWARD else None
        for hints, outputs in zip(proposals, model.opinions(descriptions), strict=True)
    ]


def _random(loops: Sequence[Example], fp_reorder: bool) -> list[Choice]:
    """Pick among the timed hints, since one that is slow to compile has a penalty and no time."""
    generator = random.Random(0)
    timed = ([h for h in loop.allowed(fp_reorder) if loop.outcomes[h].status == "timed"] for loop in loops)
    return [generator.choice([None, *hints]) for hints in timed]


def _single_hint(training: Sequence[Example], loops: Sequence[Example], fp_reorder: bool) -> list[Choice]:
    """Give every loop the hint that did best in training for its CPU and instruction set."""
    losses = defaultdict[tuple[str, str], dict[Factors, float]](lambda: defaultdict(float))
    for loop in training:
        for hint in loop.allowed(fp_reorder):
            losses[loop.description.cpu, loop.description.isa][hint] += math.log(loop.outcomes[hint].time())
    best = {target: min(own, key=own.__getitem__) for target, own in losses.items()}
    hints = (best.get((loop.description.cpu, loop.description.isa)) for loop in loops)
    return [
        hint if hint in loop.allowed(fp_reorder) else None for loop, hint in zip(loops, hints, strict=True)
    ]


def _learners(model: Model, training: Sequence[Example]) -> dict[str, Estimator]:
    known = model.embed([loop.description for loop in training])
    table = reward_table(training, model.vocabulary, config_of(model))

    def estimator(name: str) -> Estimator:
        learner = baselines.fit(name, known, table)
        return lambda loops: learner(model.embed([loop.in_own_source for loop in loops]))

    return {name: estimator(name) for name in baselines.LEARNERS}
