"""Train the throughput model from BHive's files, and score it on the blocks that training leaves out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from neurovec import cache, cards
from neurovec.checkpoint import Checkpoint
from neurovec.embeddings.transformer import PRESETS
from neurovec.errors import NeurovecError, counted
from neurovec.ir import throughput_data, throughput_scores
from neurovec.ir.choices import Preset, Scope, Target
from neurovec.ir.lstm import HierarchicalLstm
from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
from neurovec.ir.throughput_data import Example
from neurovec.ir.throughput_scores import Estimates
from neurovec.ir.throughput_training import Settings, distilled_from_mca, fine_tuned, pretrained
from neurovec.ir.trainer import Trainer
from neurovec.toolchain.clang import Clang
from neurovec.train.reporter import Reporter

_LEAST_BLOCKS = 20
_LSTM_EPOCHS = 15
_VARIANTS = (
    (Scope.PROJECTION, Target.RAW),
    (Scope.EMBEDDINGS, Target.RAW),
    (Scope.PROJECTION, Target.CLASSES),
    (Scope.EMBEDDINGS, Target.CLASSES),
    (Scope.ALL, Target.LOG),
)


@dataclass(frozen=True)
class Options:
    programs: Sequence[Path]
    blocks: int
    """This many unmeasured blocks are taken from the programs."""
    scope: Scope
    target: Target
    trains_variants: bool
    preset: Preset
    epochs: int
    seed: int


def train(data: Sequence[str], output: Path, options: Options, mca: Clang | None, reporter: Reporter) -> str:
    """Save a model in `output` and return its scores. It first learns from `mca`'s llvm-mca, if given."""
    if (output / cards.CARD).exists():
        ThroughputModel.load(output)  # Any other model there isn't ours to replace.
    training, held_out = _split(data, reporter)
    cpus, seed = sorted({example.cpu for example in training}), options.seed
    settings = Settings(PRESETS[options.preset], epochs=options.epochs)
    found = throughput_data.unmeasured(options.programs, options.blocks, seed)
    others = [example._replace(cpu=cpus[number % len(cpus)]) for number, example in enumerate(found)]
    labelled, replayed = list[Example](), list[Example]()
    if mca:
        labels = throughput_data.label_with_mca(mca, training, others, seed, reporter.track)
        others, labelled, replayed = labels
        for cpu in sorted(set(cpus) - {example.cpu for example in labelled}):
            reporter.say(
                f"note: llvm-mca doesn't know a CPU named {cpu}, so only its measurements teach that"
            )
    output.mkdir(parents=True, exist_ok=True)
    inputs = [(example.code, example.cpu, example.cycles) for example in (*training, *others)]
    run = cache.key(inputs, settings, bool(mca), seed, options.scope, options.target)
    trainer = Trainer(Checkpoint(output, run), reporter.progress, seed)
    size = counted(len(training), "measured block")
    reporter.say(f"Training on the {trainer.device.type.upper()}, with {size}.")

    masked = pretrained(training, others, settings, trainer)
    start = distilled_from_mca(masked, labelled, settings, trainer) if labelled else masked
    model = fine_tuned(start, training + replayed, options.scope, options.target, settings, trainer)
    model.about = {"measured": len(training), "unmeasured": len(others), "from_mca": len(labelled)}
    model.about |= {"scope": options.scope, "seed": seed, **asdict(settings), "shape": options.preset}
    model.save(output)
    estimates: dict[str, Estimates] = {"This model": throughput_scores.by_model(model, held_out)}
    for scope, target in _VARIANTS if options.trains_variants else ():
        name = f"Without llvm-mca: `--scope {scope} --target {target}`"
        variant = fine_tuned(masked, training, scope, target, settings, trainer, name)
        estimates[name] = throughput_scores.by_model(variant, held_out)
    trainer.checkpoint.clear()
    return throughput_scores.markdown(held_out, estimates)


def evaluate(
    data: Sequence[str], folder: Path | None, with_lstm: bool, seed: int, clang: Clang, reporter: Reporter
) -> str:
    """Return a table of the scores of a model and of the baselines."""
    model, (training, held_out) = ThroughputModel.load(folder or DEFAULT_MODEL), _split(data, reporter)
    estimates: dict[str, Estimates] = {
        "Transformer": throughput_scores.by_model(model, held_out),
        "llvm-mca": throughput_data.by_mca(clang, held_out, reporter.track),
        "Instruction count": throughput_scores.by_count(training, held_out),
    }
    if with_lstm:
        torch.manual_seed(seed)
        baseline = HierarchicalLstm(model.words)
        baseline.fit(training, _LSTM_EPOCHS, Trainer(Checkpoint(), reporter.progress, seed))
        estimates["Hierarchical LSTM"] = baseline.estimate(held_out)
    return throughput_scores.markdown(held_out, estimates)


def _split(data: Sequence[str], reporter: Reporter) -> tuple[list[Example], list[Example]]:
    examples = throughput_data.measured(data, reporter.say)
    training = [example for example in examples if not example.is_held_out]
    held_out = [example for example in examples if example.is_held_out]
    has_same_cpus = {example.cpu for example in training} == {example.cpu for example in held_out}
    if len(examples) < _LEAST_BLOCKS or not has_same_cpus:
        raise NeurovecError(f"too few blocks to hold a fifth out; give {_LEAST_BLOCKS} or more for each CPU")
    return training, held_out
