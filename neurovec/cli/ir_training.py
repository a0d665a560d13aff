"""`neurovec ir train throughput` and `neurovec ir evaluate throughput`"""

import enum
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, counted, progress, say, track
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.cli.ir_throughput import ModelDir
from neurovec.cli.passes import Seed
from neurovec.errors import NeurovecError
from neurovec.ir.choices import Scope, Target

if TYPE_CHECKING:
    from neurovec.ir.throughput_data import Example
    from neurovec.ir.throughput_scores import Estimates
    from neurovec.toolchain.clang import Clang

Data = Annotated[
    list[str], typer.Argument(metavar="[CPU=]CSV...", help="In BHive's format. A file's name is its CPU's.")
]

_LEAST_BLOCKS = 20
_LSTM_EPOCHS = 15


class Preset(enum.StrEnum):
    SMALL = "small"
    PAPER = "paper"


PresetOption = Annotated[Preset, typer.Option(help="The paper's has 6 layers and 8 heads, for a GPU.")]


def train(
    data: Data,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR")] = Path("throughput-model"),
    code: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A program, library or object to pre-train on.")
    ] = None,
    blocks: Annotated[int, typer.Option(min=1, metavar="N", help="To take from --code.")] = 120_000,
    mca: Annotated[bool, typer.Option(help="Learn llvm-mca's estimates before the measurements.")] = True,
    scope: Annotated[
        Scope, typer.Option(help="What fine-tuning may change, beside the projection.")
    ] = Scope.ALL,
    target: Annotated[Target, typer.Option(help="Logarithms, raw values or label classes.")] = Target.LOG,
    variants: Annotated[
        bool, typer.Option("--variants", help="Also train and score the paper's four.")
    ] = False,
    preset: PresetOption = Preset.SMALL,
    epochs: Annotated[int, typer.Option(min=1, metavar="N", help="Of fine-tuning.")] = 12,
    seed: Seed = 0,
    cc: Compiler = None,
) -> None:
    """Train on four fifths of the blocks, and score on the rest. Needs the [train] extra. It resumes."""
    require("training", THROUGHPUT_PACKAGES)
    from neurovec import cache, cards
    from neurovec.agents.checkpoint import Checkpoint
    from neurovec.embeddings.transformer import PRESETS
    from neurovec.ir import throughput_data, throughput_scores, throughput_training
    from neurovec.ir.throughput import ThroughputModel
    from neurovec.ir.trainer import Trainer

    if (output / cards.CARD).exists():
        ThroughputModel.load(output)  # Any other model there isn't ours to replace.
    training, held_out = _split(data)
    cpus, chosen = (
        sorted({x.cpu for x in training}),
        throughput_training.Settings(PRESETS[preset], epochs=epochs),
    )
    found = throughput_data.unmeasured(code or [], blocks, seed)
    others = [each._replace(cpu=cpus[number % len(cpus)]) for number, each in enumerate(found)]
    labelled, rehearsed = list["Example"](), list["Example"]()
    if mca:
        others, labelled, rehearsed = throughput_data.lessons(_clang(cc), training, others, seed, track)
        for cpu in sorted(set(cpus) - {each.cpu for each in labelled}):
            say(f"note: llvm-mca doesn't know a CPU named {cpu}, so only its measurements teach that")
    output.mkdir(parents=True, exist_ok=True)
    run = cache.key(
        [(x.code, x.cpu, x.cycles) for x in (*training, *others)], chosen, mca, seed, scope, target
    )
    trainer = Trainer(Checkpoint(output, run), progress, seed)
    say(f"Training on the {trainer.device.type.upper()}, with {counted(len(training), 'measured block')}.")

    masked = throughput_training.pretrained(training, others, chosen, trainer)
    start = throughput_training.taught_by_mca(masked, labelled, chosen, trainer) if labelled else masked
    model = throughput_training.fine_tuned(start, training + rehearsed, scope, target, chosen, trainer)
    model.about = {"measured": len(training), "unmeasured": len(others), "from_mca": len(labelled)}
    model.about |= {"scope": scope, "seed": seed, **asdict(chosen), "shape": preset}
    model.save(output)
    estimates: dict[str, Estimates] = {"This model": throughput_scores.by_model(model, held_out)}
    papers = [(x, y) for y in (Target.RAW, Target.CLASSES) for x in (Scope.PROJECTION, Scope.EMBEDDINGS)]
    for each in (*papers, (Scope.ALL, Target.LOG)) if variants else ():
        name = f"Without llvm-mca: `--scope {each[0]} --target {each[1]}`"
        variant = throughput_training.fine_tuned(masked, training, *each, chosen, trainer, name)
        estimates[name] = throughput_scores.by_model(variant, held_out)
    trainer.checkpoint.clear()
    print(throughput_scores.markdown(held_out, estimates), flush=True)
    say(f"Wrote {output}.")


def evaluate(
    data: Data,
    model: ModelDir = None,
    lstm: Annotated[bool, typer.Option(help="Train the LSTM to compare with, which takes minutes.")] = True,
    seed: Seed = 0,
    cc: Compiler = None,
) -> None:
    """Score a model on the fifth of the blocks that training leaves out. Needs the [train] extra."""
    require("evaluating", THROUGHPUT_PACKAGES)
    import torch

    from neurovec.agents.checkpoint import Checkpoint
    from neurovec.ir import throughput_data, throughput_scores
    from neurovec.ir.lstm import HierarchicalLstm
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
    from neurovec.ir.trainer import Trainer

    loaded, (training, held_out) = ThroughputModel.load(model or DEFAULT_MODEL), _split(data)
    estimates: dict[str, Estimates] = {
        "Transformer": throughput_scores.by_model(loaded, held_out),
        "llvm-mca": throughput_data.by_mca(_clang(cc), held_out, track),
        "Instruction count": throughput_scores.by_count(training, held_out),
    }
    if lstm:
        torch.manual_seed(seed)
        baseline = HierarchicalLstm(loaded.words)
        baseline.fit(training, _LSTM_EPOCHS, Trainer(Checkpoint(), progress, seed))
        estimates["Hierarchical LSTM"] = baseline.estimate(held_out)
    print(throughput_scores.markdown(held_out, estimates))


def _split(data: list[str]) -> tuple[list["Example"], list["Example"]]:
    from neurovec.ir.throughput_data import measured

    examples = measured(data, say)
    training, held_out = ([each for each in examples if each.is_held_out == side] for side in (False, True))
    if len(examples) < _LEAST_BLOCKS or not {x.cpu for x in training} == {x.cpu for x in held_out}:
        raise NeurovecError(f"too few blocks to hold a fifth out; give {_LEAST_BLOCKS} or more for each CPU")
    return training, held_out


def _clang(cc: str | None) -> "Clang":
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang

    return find_clang(settings.Settings(cc=cc).over(settings.from_environment()).cc, prefer=MEASURING_VERSION)
