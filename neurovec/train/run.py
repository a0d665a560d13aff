"""The work of `neurovec train`: from measurements, or from kernels to measure, to a saved model."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.agents.config import TrainingConfig
from neurovec.agents.model import Model
from neurovec.agents.ray_session import ray_session
from neurovec.checkpoint import Checkpoint
from neurovec.errors import NeurovecError, counted
from neurovec.measure import campaign
from neurovec.measure.record import Measurement
from neurovec.model_store import save_model
from neurovec.toolchain.clang import Clang
from neurovec.train import adapt, examples, fit, live, score
from neurovec.train.dataset import Sources, plan_jobs
from neurovec.train.examples import Example
from neurovec.train.origins import with_ir
from neurovec.train.reporter import Reporter
from neurovec.workers import usable_cores

if TYPE_CHECKING:
    from neurovec.embeddings.ir_encoder import IrEncoder

Pretrain = Callable[[Sequence[Example], TrainingConfig, Checkpoint], "IrEncoder"]
"""Trains an encoder on the loops' IR. The transformers stand beside the loop path, so the caller gives it."""

_MAX_TRIALS_AT_ONCE = 8


@dataclass(frozen=True)
class Run:
    """One run of training, which keeps its measurements, checkpoints and model in `folder`."""

    clang: Clang
    folder: Path
    config: TrainingConfig
    report: Reporter
    original: Model | None = None
    """The model to adapt."""
    pretrain: Pretrain | None = None
    """Given for the transformer embedding, which finds real loops' sources under `projects`."""
    projects: Path | None = None
    ray_address: str | None = None
    workers: int | None = None

    def train(
        self,
        rows: Sequence[Measurement],
        hold_out: Sequence[str],
        trials: int | None,
        validate: Sequence[str],
    ) -> bool:
        """Train or adapt a model, after so many `trials` of settings. Return whether it was worth saving."""
        training, held_out = self._examples(rows, hold_out)
        config = self._search(training, validate, trials) if trials else self.config
        model = self._adapt(self.original, training) if self.original else self._fit(training, config)
        if model is None:
            Checkpoint(self.folder).clear()
            return False
        self._save(model)
        groups = {f"held out, on {cpu}": own for cpu, own in examples.by_cpu(held_out).items()}
        if scores := score.scores(model, groups):
            self.report.show(score.markdown("Loops", scores))
        return True

    def train_live(self, sources: Sources, steps: int | None) -> None:
        jobs = plan_jobs(self.clang, sources, self.report)
        with campaign.open_pool(self.clang, self.workers, self.ray_address, self.report.say) as pool:
            loops = live.LiveLoops(self.clang, pool, jobs, self._measurements, self.config)
            with self.report.progress("Measuring first tries", len(jobs)) as advance:
                loops.begin(advance)
            examples.require_enough(loops.examples)
            config = live.config_for(self.config, steps or live.TRIES_PER_LOOP * len(loops.examples))
            with self._trainer(config, [loop.measurement.key for loop in loops.examples]) as trainer:
                model = live.train(trainer, loops)
        tried = sum(len(loop.outcomes) for loop in loops.examples)
        allowed = tried + sum(len(loop.untried) for loop in loops.examples)
        self.report.say(f"Measured {tried} of {allowed} allowed hints; they are in {self._measurements}.")
        self._save(model)

    def measure_within(
        self, began: float, budget: float, march: Sequence[str], code: Sources | None
    ) -> list[Measurement]:
        """Measure for about `budget` seconds, and return all that the folder holds from these machines."""
        assert self.original is not None
        march = march or ("native", "none")
        targets, done = campaign.flag_sets(self.clang, march, ()), campaign.finished(self._measurements)
        adapt.require_known(self.original, self.clang, targets)
        lifted_by, deadline = began + budget * adapt.LIFTING_SHARE, began + budget * adapt.MEASURING_SHARE
        own = plan_jobs(self.clang, code._replace(march=march), self.report, lifted_by) if code else []
        with campaign.open_pool(self.clang, self.workers, self.ray_address, self.report.say) as pool:
            jobs = adapt.plan(self.clang, own, targets, budget * pool.size + len(done), self.config)
            results = campaign.run(pool, campaign.remaining(jobs, done, pool.machines), self._measurements)
            seconds, shown = max(1, round(deadline - time.monotonic())), 0
            with (
                self.report.progress("Seconds of measuring", seconds) as advance,
                contextlib.closing(results),
            ):
                for _ in results:
                    while shown < min(seconds, seconds - (deadline - time.monotonic())):
                        shown += 1
                        advance()
                    if time.monotonic() > deadline:
                        break
        return [row for row in campaign.finished(self._measurements) if row.setup.machine in pool.machines]

    @property
    def _measurements(self) -> Path:
        return self.folder / "measurements.jsonl"

    def _examples(
        self, rows: Sequence[Measurement], hold_out: Sequence[str]
    ) -> tuple[list[Example], list[Example]]:
        rows = examples.usable(rows)
        held = examples.families(hold_out, {row.kernel.family for row in rows})
        has_times = any(outcome.compile_time for row in rows for outcome in row.outcomes.values())
        if self.config.compile_weight and not has_times:
            raise NeurovecError("--compile-weight needs measurements from `neurovec measure --compile-times`")
        described = list(self.report.track(examples.examples(self.clang, rows), "Embedding", len(rows)))
        training, held_out = examples.split([loop for loop in described if loop.outcomes], held)
        if dropped := len(described) - len(training) - len(held_out):
            self.report.say(f"Left out {counted(dropped, 'near-duplicate')}.")
        if self.pretrain:
            training, held_out = (
                with_ir(self.clang, self.projects, own, self.report) for own in (training, held_out)
            )
        return training, held_out

    def _search(self, loops: Sequence[Example], validate: Sequence[str], trials: int) -> TrainingConfig:
        held = examples.families(validate, {loop.family for loop in loops})
        training, validation = examples.split(loops, held)
        examples.require_enough(training)
        if not (validation := [loop for loop in validation if loop.allowed(False)]):
            raise NeurovecError("no loop of the families in --validate can take a hint")
        cpus = min(trials, _MAX_TRIALS_AT_ONCE, len(usable_cores()))
        with ray_session(self.ray_address, cpus), self.report.progress("Searching", trials) as advance:
            from neurovec.train.search import search

            ranked = search(self.config, training, validation, trials, advance)
        if len(ranked) < trials:
            self.report.say(f"warning: {counted(trials - len(ranked), 'trial')} failed")
        named = {
            ", ".join(f"{name} {value:g}" for name, value in own.items()): result for own, result in ranked
        }
        self.report.show(score.markdown("Settings, best first", named))
        return replace(self.config, **ranked[0][0])

    def _fit(self, loops: Sequence[Example], config: TrainingConfig) -> Model:
        examples.require_enough(loops)
        inputs = [(loop.measurement.summary, loop.description.ir) for loop in loops]
        checkpoint = fit.checkpoint_in(self.folder, config, inputs)
        encoder = self.pretrain(loops, config, checkpoint) if self.pretrain else None
        with self._trainer(config, inputs) as trainer:
            return replace(trainer, encoder=encoder).train(loops)

    def _adapt(self, original: Model, loops: Sequence[Example]) -> Model | None:
        inputs = [loop.measurement.summary for loop in loops]
        with self._trainer(self.config, original.about, inputs) as trainer:
            result = adapt.adapt(original, loops, trainer)
        scores = {"Before": result.before, "After": result.after}
        self.report.show(score.markdown("On held-out loops", scores))
        return result.model if result.is_better else None

    def _save(self, model: Model) -> None:
        save_model(model, self.folder)
        Checkpoint(self.folder).clear()
        loops = counted(model.about["loops"], "loop")
        self.report.say(f"Trained on {loops}. Use it with `neurovec annotate --model {self.folder}`.")

    @contextlib.contextmanager
    def _trainer(self, config: TrainingConfig, *inputs: object) -> Iterator[fit.Trainer]:
        checkpoint = fit.checkpoint_in(self.folder, config, *inputs)
        if checkpoint.has_begun:
            self.report.say(f"Resuming from the checkpoint in {self.folder}.")
        with self.report.progress("Training", fit.step_count(config)) as advance:
            yield fit.Trainer(config, advance, checkpoint, ray_address=self.ray_address)
