"""The commands `ir train throughput` and `ir evaluate throughput` train and score the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, say
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.cli.ir_throughput import ModelDir
from neurovec.cli.measure import REPORTER
from neurovec.cli.passes import Seed
from neurovec.ir.choices import Preset, Scope, Target

if TYPE_CHECKING:
    from neurovec.toolchain.clang import Clang

Data = Annotated[
    list[str], typer.Argument(metavar="[CPU=]CSV...", help="In BHive's format. A file's name is its CPU's.")
]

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
    from neurovec.ir import throughput_workflows

    options = throughput_workflows.Options(code or [], blocks, scope, target, variants, preset, epochs, seed)
    clang = _clang(cc) if mca else None
    print(throughput_workflows.train(data, output, options, clang, REPORTER), flush=True)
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
    from neurovec.ir import throughput_workflows

    print(throughput_workflows.evaluate(data, model, lstm, seed, _clang(cc), REPORTER))


def _clang(cc: str | None) -> "Clang":
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang

    return find_clang(cc or settings.from_environment().cc, prefer=MEASURING_VERSION)
