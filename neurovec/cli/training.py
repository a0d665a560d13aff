"""The steps of `neurovec train`, with their progress and their tables. It imports torch."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from neurovec.agents.checkpoint import Checkpoint
from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.agents.ray_session import ray_session
from neurovec.cli.common import counted, progress, say, track
from neurovec.cli.measure import plan_jobs
from neurovec.errors import NeurovecError
from neurovec.measure import campaign
from neurovec.measure.record import Measurement
from neurovec.toolchain.clang import Clang
from neurovec.train import adapt, examples, fit, live, score
from neurovec.train.examples import Example
from neurovec.train.origins import Origins
from neurovec.workers import usable_cores

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

_NOT_BETTER = 1
_MAX_TRIALS_AT_ONCE = 8


@dataclass(frozen=True)
class Sources:
    """What to measure."""

    folder: Path | None
    build_dir: Path | None
    flags: tuple[str, ...]
    march: Sequence[str]


@dataclass(frozen=True)
class Run:
    clang: Clang
    folder: Path
    ray_address: str | None
    workers: int | None

    @property
    def _measurements(self) -> Path:
        return self.folder / "measurements.jsonl"

    def measure_within(
        self, model: Model, sources: Sources, began: float, budget: float, config: TrainingConfig
    ) -> list[Measurement]:
        """All that this folder then holds from these machines."""
        march = sources.march or ("native", "none")
        targets, done = campaign.flag_sets(self.clang, march, ()), campaign.finished(self._measurements)
        adapt.require_known(model, self.clang, targets)
        lifted_by = began + budget * adapt.LIFTING_SHARE
        own = sources.folder and plan_jobs(
            self.clang, sources.folder, sources.build_dir, sources.flags, march, True, lifted_by
        )
        deadline = began + budget * adapt.MEASURING_SHARE
        with campaign.crew(self.clang, self.workers, self.ray_address, say) as crew:
            jobs = adapt.plan(self.clang, own or [], targets, budget * crew.size + len(done), config)
            results = campaign.run(crew, campaign.remaining(jobs, done, crew.machines), self._measurements)
            seconds, shown = max(1, round(deadline - time.monotonic())), 0
            with progress("Seconds of measuring", seconds) as advance, contextlib.closing(results):
                for _ in results:
                    while shown < min(seconds, seconds - (deadline - time.monotonic())):
                        shown += 1
                        advance()
                    if time.monotonic() > deadline:
                        break
        return [row for row in campaign.finished(self._measurements) if row.setup.machine in crew.machines]

    def examples(
        self, rows: Sequence[Measurement], hold_out: Sequence[str] | None, config: TrainingConfig
    ) -> tuple[list[Example], list[Example]]:
        rows = examples.usable(rows)
        held = examples.families(hold_out, {row.kernel.family for row in rows})
        has_times = (any(each.compile_time for each in row.outcomes.values()) for row in rows if row.outcomes)
        if config.compile_weight and not any(has_times):
            raise NeurovecError("--compile-weight needs measurements from `neurovec measure --compile-times`")
        described = list(track(examples.examples(self.clang, rows), "Embedding", len(rows)))
        training, held_out = examples.split([each for each in described if each.outcomes], held)
        if dropped := len(described) - len(training) - len(held_out):
            say(f"Left out {counted(dropped, 'near-duplicate')}.")
        return training, held_out

    def search(
        self, loops: Sequence[Example], validate: Sequence[str], config: TrainingConfig, trials: int
    ) -> TrainingConfig:
        training, validation = examples.split(loops, examples.families(validate, {x.family for x in loops}))
        examples.require_enough(training)
        if not (validation := [each for each in validation if each.allowed(False)]):
            raise NeurovecError("no loop of the families in --validate can take a hint")
        cpus = min(trials, _MAX_TRIALS_AT_ONCE, len(usable_cores()))
        with ray_session(self.ray_address, cpus), progress("Searching", trials) as advance:
            from neurovec.train.search import search

            ranked = search(config, training, validation, trials, advance)
        if len(ranked) < trials:
            say(f"warning: {counted(trials - len(ranked), 'trial')} failed")
        named = {
            ", ".join(f"{name} {value:g}" for name, value in own.items()): result for own, result in ranked
        }
        print(score.markdown("Settings, best first", named))
        return replace(config, **ranked[0][0])

    def train(self, loops: Sequence[Example], config: TrainingConfig) -> Model:
        """With the transformer embedding, if the loops have their IR."""
        examples.require_enough(loops)
        inputs = [(each.measurement.summary, each.description.ir) for each in loops]
        checkpoint = fit.checkpoint_in(self.folder, config, inputs)
        encoder = encoder_for(loops, config, checkpoint) if loops[0].description.ir else None
        with self._trainer(config, inputs) as trainer:
            return replace(trainer, encoder=encoder).train(loops)

    def adapt(self, original: Model, loops: Sequence[Example], config: TrainingConfig) -> Model:
        with self._trainer(config, original.about, [each.measurement.summary for each in loops]) as trainer:
            result = adapt.adapt(original, loops, trainer)
        print(score.markdown("On held-out loops", {"Before": result.before, "After": result.after}))
        if not result.is_better:
            Checkpoint(self.folder).clear()
            say("The adapted model is no better, so it isn't saved. Another run with --budget measures more.")
            raise typer.Exit(_NOT_BETTER)
        return result.model

    def train_live(self, sources: Sources, config: TrainingConfig, steps: int | None) -> Model:
        assert sources.folder is not None
        jobs = plan_jobs(self.clang, sources.folder, sources.build_dir, sources.flags, sources.march, True)
        with campaign.crew(self.clang, self.workers, self.ray_address, say) as crew:
            loops = live.LiveLoops(self.clang, crew, jobs, self._measurements, config)
            with progress("Measuring first tries", len(jobs)) as advance:
                loops.begin(advance)
            examples.require_enough(loops.examples)
            config = live.config_for(config, steps or live.TRIES_PER_LOOP * len(loops.examples))
            with self._trainer(config, [each.measurement.key for each in loops.examples]) as trainer:
                model = live.train(trainer, loops)
        tried = sum(len(each.outcomes) for each in loops.examples)
        allowed = tried + sum(len(each.measurement.untried) for each in loops.examples)
        say(f"Measured {tried} of {allowed} allowed hints; they are in {self._measurements}.")
        return model

    def save(self, model: Model) -> None:
        model.save(self.folder)
        Checkpoint(self.folder).clear()
        loops = counted(model.about["loops"], "loop")
        say(f"Trained on {loops}. Use it with `neurovec annotate --model {self.folder}`.")

    @contextlib.contextmanager
    def _trainer(self, config: TrainingConfig, *inputs: object) -> Iterator[fit.Trainer]:
        checkpoint = fit.checkpoint_in(self.folder, config, *inputs)
        if checkpoint.has_begun:
            say(f"Resuming from the checkpoint in {self.folder}.")
        with progress("Training", fit.step_count(config)) as advance:
            yield fit.Trainer(config, advance, checkpoint, ray_address=self.ray_address)


def with_ir(clang: Clang, projects: Path | None, loops: Sequence[Example]) -> list[Example]:
    found = Origins(clang, projects, track).with_ir(loops)
    if lost := len(loops) - len(found):
        advice = "" if projects or not any(x.is_real for x in loops) else "; real loops need --projects"
        say(f"Left out {counted(lost, 'loop')} whose IR can't be found{advice}.")
    return found


def encoder_for(loops: Sequence[Example], config: TrainingConfig, checkpoint: Checkpoint) -> "IrEncoder":
    from neurovec.ir.loop_encoder import pretrained_on
    from neurovec.ir.trainer import Trainer

    texts = [each.description.ir for each in loops]
    return pretrained_on(texts, config.code_size, Trainer(checkpoint, progress, config.seed))
