"""Train the policy on parts of what it is usually told, to see what each part is worth."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neurovec.agents import supervised
from neurovec.agents.inference import GAIN, Weights, forward
from neurovec.embeddings.description import Description
from neurovec.embeddings.features import Encoded, Vocabulary
from neurovec.train.examples import Example
from neurovec.train.fit import Trainer
from neurovec.train.methods import Method, unreviewed
from neurovec.train.tables import ACTIONS, reward_table


def _innermost(loop: Description) -> Description:
    counts = {name: count for name, count in loop.counts.items() if name != "nested"}
    return replace(loop, contexts=loop.contexts[: loop.inner_contexts], counts=counts)


Inputs = Mapping[str, tuple[Callable[[Description], Description], bool]]
"""What is left of each loop's description, and whether its features are shown."""

ABLATIONS: Inputs = {
    "Path contexts alone": (lambda loop: loop, False),
    "Features alone": (lambda loop: replace(loop, contexts=[]), True),
    "Both, innermost loop": (_innermost, True),
    "Both, whole nest": (lambda loop: loop, True),
}


def embedded_by(name: str) -> Inputs:
    return {f"{name} alone": (lambda loop: loop, False), f"{name} and features": (lambda loop: loop, True)}


def ablations(
    trainer: Trainer, vocabulary: Vocabulary, training: Sequence[Example], inputs: Inputs = ABLATIONS
) -> dict[str, Method]:
    """Train a warm-started policy on each of the `inputs`, without critics, which see everything."""
    first = trainer.first_weights(training, vocabulary).policy
    table = reward_table(training, vocabulary, trainer.config)
    methods: dict[str, Method] = {}
    for name, (reduce, has_features) in inputs.items():
        encode = functools.partial(_encode, vocabulary, reduce, has_features)
        # Without features, dropping the code vector would leave nothing to learn from.
        own = trainer if has_features else replace(trainer, config=replace(trainer.config, code_dropout=0))
        reduced = replace(table, loops=encode(training))
        weights = own.fitted("ablation", vocabulary.size, first, reduced, supervised.policy_loss)
        methods[name] = functools.partial(unreviewed, functools.partial(_gains, weights, encode))
    return methods


def _encode(
    vocabulary: Vocabulary,
    reduce: Callable[[Description], Description],
    has_features: bool,
    loops: Sequence[Example],
) -> Encoded:
    cpus = vocabulary.costs.cpus
    reduced = (reduce(loop.in_own_source) for loop in loops)
    placed = [loop if loop.cpu in cpus else replace(loop, cpu=cpus[0]) for loop in reduced]
    encoded = vocabulary.encode(placed, ACTIONS)
    if not has_features:  # The CPU, which comes last, is no part of the loop.
        from_ir = vocabulary.encoder.size if vocabulary.encoder else 0
        encoded.features[:, : -len(cpus) - from_ir] = 0
    return encoded


def _gains(
    weights: Weights, encode: Callable[[Sequence[Example]], Encoded], loops: Sequence[Example]
) -> NDArray[np.float32]:
    return forward(weights, encode(loops))[..., GAIN]
