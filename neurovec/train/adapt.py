"""Adapt a model to this CPU and this clang within a time budget, and keep the result only if it is better."""

import contextlib
import itertools
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.errors import NeurovecError
from neurovec.loop_gen import corpus
from neurovec.measure import campaign
from neurovec.measure.kernels import Job
from neurovec.toolchain.clang import Clang
from neurovec.train import fit
from neurovec.train.examples import Example
from neurovec.train.score import Score, bandit_choices, score

MEASURING_SHARE = 0.85
_KERNELS_PER_SECOND = 2  # More than a core can measure.
_SEED = 1000  # Not one that the default model's kernels came from.
_HELD_OUT_ONE_IN = 4
_MIN_LOOPS = 8


@dataclass(frozen=True)
class Adaptation:
    model: Model
    before: Score
    after: Score

    @property
    def is_better(self) -> bool:
        return self.after.speedup > self.before.speedup and self.after.slower_10 <= self.before.slower_10


def plan(
    clang: Clang, own: Sequence[Job], flag_sets: Sequence[tuple[str, ...]], core_seconds: float
) -> list[Job]:
    """The user's loops and generated ones in turn, so that wherever time runs out there are some of each."""
    kernels = list(corpus.generate(int(core_seconds * _KERNELS_PER_SECOND) + 1, _SEED))
    synthetic = campaign.plan(clang, kernels, flag_sets, spread=True)
    return [job for pair in itertools.zip_longest(own, synthetic) for job in pair if job]


def measure_until(deadline: float, clang: Clang, jobs: Sequence[Job], output: Path) -> Iterator[None]:
    with contextlib.closing(campaign.run(clang, campaign.remaining(jobs, output), output, None)) as results:
        for _ in results:
            yield
            if time.monotonic() > deadline:
                return


def config_for(start: Model, seed: int, ppo_steps: int) -> TrainingConfig:
    """Small steps, so that a few hundred loops don't undo what thousands taught."""
    original = TrainingConfig(**start.about["config"])
    gentle = TrainingConfig.learning_rate / 10
    return replace(original, seed=seed, epochs=25, learning_rate=gentle, ppo_steps=ppo_steps, warm_start=True)


def adapt(
    start: Model, examples: Sequence[Example], config: TrainingConfig, advance: Callable[[], None]
) -> Adaptation:
    examples = [each for each in examples if each.description.isa in start.vocabulary.isas]
    training = [each for each in examples if not _is_held_out(each)]
    held_out = [each for each in examples if _is_held_out(each) and each.allowed(False)]
    if len(training) < _MIN_LOOPS or not held_out:
        raise NeurovecError(
            f"{len(examples)} measured loops for {', '.join(start.vocabulary.isas)} are too few to adapt on;"
            " give a larger --budget"
        )
    model = fit.train(training, config, advance, start)
    before, after = (score(held_out, bandit_choices(each, held_out, False), False) for each in (start, model))
    return Adaptation(model, before, after)


def _is_held_out(example: Example) -> bool:
    """Whole families, and whole source files, since neighbours are too alike to test each other."""
    measurement = example.measurement
    group = measurement.kernel.name.rpartition(":")[0] if measurement.description else example.family
    return zlib.crc32(group.encode(errors="replace")) % _HELD_OUT_ONE_IN == 0
