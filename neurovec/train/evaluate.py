"""The work of `neurovec evaluate`: score a model and the other methods on loops that it never saw."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.agents.model import Model
from neurovec.embeddings.features import Vocabulary
from neurovec.errors import NeurovecError, counted
from neurovec.measure import store
from neurovec.toolchain.clang import Clang
from neurovec.train import charts, examples
from neurovec.train.examples import Example
from neurovec.train.methods import POLLY, Method, methods
from neurovec.train.origins import with_ir
from neurovec.train.reporter import Reporter
from neurovec.train.score import Score, markdown, score
from neurovec.train.stored_config import config_of

if TYPE_CHECKING:
    from neurovec.train.run import Pretrain


@dataclass(frozen=True)
class Evaluation:
    model: Model
    clang: Clang
    report: Reporter
    fp_reorder: bool = False
    ablations: bool = False
    pretrain: "Pretrain | None" = None
    """Given to score the transformer embedding too, which finds real loops' sources under `projects`."""
    projects: Path | None = None

    def select(
        self, files: Sequence[Path], families: Sequence[str] | None, real: bool, limit: int | None
    ) -> tuple[list[Example], list[Example]]:
        """The model's training loops, and the loops to score on."""
        training, loops = self._split(files, families, real)
        loops = [loop for loop in loops if loop.allowed(self.fp_reorder)]
        if limit and limit < len(loops):
            loops = random.Random(0).sample(loops, limit)
        if self.ablations and self.model.vocabulary.encoder:
            raise NeurovecError("--ablations is for a model that reads path contexts; try --transformers")
        if self.pretrain or self.model.vocabulary.encoder:
            training, loops = (
                with_ir(self.clang, self.projects, own, self.report) for own in (training, loops)
            )
        if not loops:
            raise NeurovecError(
                "the measurements have no loop that can take a hint and that the model never saw"
            )
        if not training:
            if self.ablations or self.pretrain:
                flag = "--ablations" if self.ablations else "--transformers"
                raise NeurovecError(f"{flag} trains, so it needs the model's training loops as well")
            self.report.say(
                "note: none of the model's training loops were given, so the methods that learn are left out,"
                " and near-duplicates of those loops are scored like any other"
            )
        if not any(loop.measurement.polly for loop in loops):
            self.report.say(
                "note: Polly is left out, since it wasn't measured; add it with `neurovec measure --polly`"
            )
        names = ", ".join(sorted({loop.family for loop in loops}))
        self.report.say(f"Scoring {counted(len(loops), 'loop')} from {names}.")
        return training, loops

    def compare(
        self,
        training: list[Example],
        loops: list[Example],
        others: dict[str, Method],
        chart_folder: Path | None,
    ) -> None:
        """Show a table of the methods for each CPU, then one of the policies that were trained to compare."""
        groups = examples.by_cpu(loops)
        tables = self._show("Method", methods(self.model, training) | others, groups)
        if chart_folder:
            cpu, own = next(iter(groups.items()))
            whole = {name: result for name, result in tables[cpu].items() if result.loops == len(own)}
            charts.speedups(whole, cpu, chart_folder / "speedups.png")
            charts.predicted_against_measured(
                self.model, own, self.fp_reorder, chart_folder / "predictions.png"
            )
            charts.learning_curve(self.model, chart_folder / "learning.png")
        if self.ablations or self.pretrain:
            self._show("The policy's input", self._policies(training), groups)

    def _show(
        self, heading: str, compared: dict[str, Method], groups: dict[str, list[Example]]
    ) -> dict[str, dict[str, Score]]:
        tables: dict[str, dict[str, Score]] = {cpu: {} for cpu in groups}
        for cpu, loops in groups.items():
            for name, choose in compared.items():
                if own := [loop for loop in loops if name != POLLY or loop.measurement.polly]:
                    tables[cpu][name] = score(own, choose(own, self.fp_reorder), self.fp_reorder)
            self.report.show(markdown(f"{heading}, on {cpu}", tables[cpu]) + "\n")
        return tables

    def _split(
        self, files: Sequence[Path], families: Sequence[str] | None, real: bool
    ) -> tuple[list[Example], list[Example]]:
        model = self.model
        seen = set(model.about["families"].split())
        rows = examples.usable(row for path in files for row in store.load(path))
        present = {row.kernel.family for row in rows}
        scored = examples.families(families, present) or present - seen
        if leaked := scored & seen:
            raise NeurovecError(
                f"the model was trained on the family {min(leaked)!r}, so its score would mean nothing"
            )
        if real:
            scored &= {row.kernel.family for row in rows if row.description}
        rows = [
            row for row in rows if row.kernel.family in scored | seen and row.isa in model.vocabulary.isas
        ]
        described = self.report.track(examples.examples(self.clang, rows), "Embedding", len(rows))
        training, loops = examples.split([loop for loop in described if loop.outcomes], scored)
        # The learners read a loop as the model does, which takes a CPU that it knows.
        return [loop for loop in training if loop.description.cpu in model.vocabulary.costs.cpus], loops

    def _policies(self, training: Sequence[Example]) -> dict[str, Method]:
        """Train policies that are told other things about the same loops. Only this needs torch."""
        from neurovec.checkpoint import Checkpoint
        from neurovec.train.ablations import ABLATIONS, ablations, embedded_by
        from neurovec.train.fit import Trainer

        config, found = config_of(self.model), dict[str, Method]()
        if self.ablations:
            with self.report.progress("Training ablations", len(ABLATIONS) * config.epochs) as advance:
                found |= ablations(Trainer(config, advance), self.model.vocabulary, training)
        if self.pretrain:
            encoders = {
                "Syntax tree": None,
                "Transformer on IR": self.pretrain(training, config, Checkpoint()),
            }
            described = [loop.description for loop in training]
            with self.report.progress("Training policies", 2 * len(encoders) * config.epochs) as advance:
                for name, encoder in encoders.items():
                    vocabulary = Vocabulary.gather(described, self.model.vocabulary.costs, encoder)
                    found |= ablations(Trainer(config, advance), vocabulary, training, embedded_by(name))
        return found
