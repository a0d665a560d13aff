"""Adapt a model to this CPU and this clang, and keep the result only if it is better."""

import functools
import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.errors import NeurovecError
from neurovec.loop_gen import corpus
from neurovec.measure import campaign
from neurovec.measure.kernels import Job
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.target import find_target
from neurovec.train import examples
from neurovec.train.examples import Example
from neurovec.train.fit import USEFUL_LANES, Trainer
from neurovec.train.score import Score, bandit_choices, score
from neurovec.train.stored_config import config_of

LIFTING_SHARE, MEASURING_SHARE = 0.35, 0.85
"""The shares of the budget by which lifting and measuring must end."""
_KERNELS_PER_SECOND = 3  # More than a core can measure.
_SEED = 1000  # Not one that the default model's kernels came from.
_HELD_OUT_ONE_IN = 4


@dataclass(frozen=True)
class Adaptation:
    model: Model
    before: Score
    after: Score

    @property
    def is_better(self) -> bool:
        return self.after.speedup > self.before.speedup and self.after.harmed <= self.before.harmed


def require_known(model: Model, clang: Clang, flag_sets: Sequence[tuple[str, ...]]) -> None:
    for flags in flag_sets:
        isa = find_target(clang, "c", flags).isa
        if isa is None or isa.name not in model.vocabulary.isas:
            raise NeurovecError(
                f"the model doesn't know the instruction set of {' '.join(flags)}, so it can't adapt;"
                " train one from nothing"
            )


def plan(
    clang: Clang,
    own: Sequence[Job],
    flag_sets: Sequence[tuple[str, ...]],
    core_seconds: float,
    config: TrainingConfig,
) -> list[Job]:
    """The user's loops and generated ones in turn, so that wherever time runs out there are some of each."""
    kernels = list(corpus.generate(int(core_seconds * _KERNELS_PER_SECOND) + 1, _SEED))
    synthetic = campaign.plan(clang, kernels, flag_sets, spread=True)
    scope = campaign.scope(clang, USEFUL_LANES, polly=False, compile_times=bool(config.compile_weight))
    return [
        job._replace(scope=scope) for pair in itertools.zip_longest(own, synthetic) for job in pair if job
    ]


def config_for(start: Model) -> TrainingConfig:
    """Small steps, so that a few hundred loops don't undo what thousands taught."""
    original = config_of(start)
    limits = start.bandit
    return replace(
        original,
        epochs=25,
        learning_rate=TrainingConfig.learning_rate / 10,
        ppo_steps=2 * TrainingConfig.ppo_batch_size,
        ppo_batch_size=TrainingConfig.ppo_batch_size,
        ppo_learning_rate=TrainingConfig.ppo_learning_rate,
        min_confidence=limits.min_confidence,
        max_risk=limits.max_risk,
    )


def adapt(start: Model, loops: Sequence[Example], trainer: Trainer) -> Adaptation:
    loops = [loop for loop in loops if loop.description.isa in start.vocabulary.isas]
    training = [loop for loop in loops if not _is_held_out(loop)]
    hintable = (loop for loop in loops if _is_held_out(loop) and loop.allowed(False))
    held_out = examples.distinct(hintable, training)
    if len(training) < examples.MIN_LOOPS or not held_out:
        raise NeurovecError(
            f"{len(loops)} measured loops for {', '.join(start.vocabulary.isas)} are too few to adapt on;"
            " give a larger --budget"
        )
    new_cpus = sorted({loop.description.cpu for loop in training} - set(start.vocabulary.costs.cpus))
    model = replace(trainer, start=functools.reduce(Model.with_cpu, new_cpus, start)).train(training)
    before, after = (
        score(held_out, bandit_choices(scored, held_out, False), False) for scored in (start, model)
    )
    return Adaptation(model, before, after)


def _is_held_out(example: Example) -> bool:
    """Hold out whole families and whole source files, since neighbours are too alike to test each other."""
    group = example.measurement.kernel.name.rpartition(":")[0] if example.is_real else example.family
    return zlib.crc32(group.encode(errors="replace")) % _HELD_OUT_ONE_IN == 0
