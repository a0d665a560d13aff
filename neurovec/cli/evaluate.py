"""`neurovec evaluate`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, track
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.cli.measure import REPORTER
from neurovec.cli.train import Projects, pretrain_encoder
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.toolchain.clang import Clang
    from neurovec.train.methods import Method


def evaluate(
    measurements: Annotated[list[Path], typer.Argument(metavar="FILE...", help="From `neurovec measure`.")],
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `neurovec train`.")] = None,
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Score on these. The default is all that the model never saw."),
    ] = None,
    real: Annotated[bool, typer.Option("--real", help="Score only on loops lifted from real code.")] = False,
    rewrites: Annotated[
        bool, typer.Option("--rewrites", help="Score the agent for rewrites, on `measure --rewrites`.")
    ] = False,
    fp_reorder: Annotated[bool, typer.Option("--fp-reorder", help="Allow hints that reorder.")] = False,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train policies on parts of the embedding's input.")
    ] = False,
    transformers: Annotated[
        bool, typer.Option("--transformers", help="Also score the IR embedding and the throughput model.")
    ] = False,
    projects: Projects = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Score so many loops, at random.")
    ] = None,
    charts: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw charts into this folder.")] = None,
    cc: Compiler = None,
) -> None:
    """Compare a model with the other methods, on loops that it never saw. Needs the [train] extra."""
    chosen = settings.Settings(cc=cc, model=model).over(settings.from_environment())
    if rewrites:
        if fp_reorder or ablations or transformers or projects or limit or charts:
            raise NeurovecError("--rewrites takes only --model, --family and --real")
        from neurovec.train import nest_run

        nest_run.evaluate(measurements, chosen.model, family, real, REPORTER)
        return
    require("evaluating", ("sklearn", "matplotlib", *("torch", "gensim") * (ablations or transformers)))
    require("evaluating transformers", (*THROUGHPUT_PACKAGES, "sentencepiece") * transformers)
    from neurovec.model_store import load_model
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train.evaluate import Evaluation

    loaded = load_model(chosen.model)
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
    clang = find_clang(chosen.cc, prefer=MEASURING_VERSION)
    pretrain = pretrain_encoder if transformers else None
    evaluation = Evaluation(loaded, clang, REPORTER, fp_reorder, ablations, pretrain, projects)
    training, loops = evaluation.select(measurements, family, real, limit)
    others = {"Throughput model": _throughput_agent(clang, projects)} if transformers else {}
    evaluation.compare(training, loops, others, charts)


def _throughput_agent(clang: "Clang", projects: Path | None) -> "Method":
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
    from neurovec.ir.throughput_choices import choices
    from neurovec.train.origins import Origins

    return partial(choices, ThroughputModel.load(DEFAULT_MODEL), Origins(clang, projects, track))
