"""`neurovec evaluate`"""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, counted, progress, say, track
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.cli.train import Projects
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.agents.model import Model
    from neurovec.toolchain.clang import Clang
    from neurovec.train.examples import Example
    from neurovec.train.methods import Method
    from neurovec.train.score import Score


def evaluate(
    measurements: Annotated[list[Path], typer.Argument(metavar="FILE...", help="From `neurovec measure`.")],
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `neurovec train`.")] = None,
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Score on these. The default is all that the model never saw."),
    ] = None,
    real: Annotated[bool, typer.Option("--real", help="Score only on loops lifted from real code.")] = False,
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
    require("evaluating", ("sklearn", "matplotlib", *("torch", "gensim") * (ablations or transformers)))
    require("evaluating transformers", (*THROUGHPUT_PACKAGES, "sentencepiece") * transformers)
    from neurovec.pipeline.choosers import load_model
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train import examples, score
    from neurovec.train.methods import methods

    chosen = settings.Settings(cc=cc, model=model).over(settings.from_environment())
    loaded = load_model(chosen.model)
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
    clang = find_clang(chosen.cc, prefer=MEASURING_VERSION)
    training, loops = _split(loaded, measurements, family, real, clang)
    loops = [each for each in loops if each.allowed(fp_reorder)]
    if limit and limit < len(loops):
        loops = random.Random(0).sample(loops, limit)
    if ablations and loaded.vocabulary.encoder:
        raise NeurovecError("--ablations is for a model that reads path contexts; try --transformers")
    if transformers or loaded.vocabulary.encoder:
        from neurovec.cli.training import with_ir

        training, loops = (with_ir(clang, projects, each) for each in (training, loops))
    if not loops:
        raise NeurovecError("the measurements have no loop that can take a hint and that the model never saw")
    if not training:
        if ablations or transformers:
            flag = "--ablations" if ablations else "--transformers"
            raise NeurovecError(f"{flag} trains, so it needs the model's training loops as well")
        say(
            "note: none of the model's training loops were given, so the methods that learn are left out,"
            " and near-duplicates of those loops are scored like any other"
        )
    if not any(each.measurement.polly for each in loops):
        say("note: Polly is left out, since it wasn't measured; add it with `neurovec measure --polly`")
    say(f"Scoring {counted(len(loops), 'loop')} from {', '.join(sorted({x.family for x in loops}))}.")

    groups, compared = examples.by_cpu(loops), methods(loaded, training)
    if transformers:
        compared["Throughput model"] = _throughput_agent(clang, projects)
    tables = {cpu: _scores(compared, own, fp_reorder) for cpu, own in groups.items()}
    for cpu, table in tables.items():
        print(score.markdown(f"Method, on {cpu}", table), end="\n\n", flush=True)
    if charts:
        from neurovec.train import charts as draw

        cpu, own = next(iter(groups.items()))
        whole = {name: each for name, each in tables[cpu].items() if each.loops == len(own)}
        draw.speedups(whole, cpu, charts / "speedups.png")
        draw.predicted_against_measured(loaded, own, fp_reorder, charts / "predictions.png")
        draw.learning_curve(loaded, charts / "learning.png")
    compared = _ablations(loaded, training) if ablations else {}
    compared |= _embeddings(loaded, training) if transformers else {}
    for cpu, own in groups.items() if compared else ():
        print(score.markdown(f"The policy's input, on {cpu}", _scores(compared, own, fp_reorder)), end="\n\n")


def _scores(methods: dict[str, "Method"], loops: list["Example"], fp_reorder: bool) -> dict[str, "Score"]:
    from neurovec.train.methods import POLLY
    from neurovec.train.score import score

    groups = dict.fromkeys(methods, loops) | {POLLY: [each for each in loops if each.measurement.polly]}
    return {
        name: score(groups[name], choose(groups[name], fp_reorder), fp_reorder)
        for name, choose in methods.items()
        if groups[name]
    }


def _split(
    model: "Model", files: Sequence[Path], family: Sequence[str] | None, real: bool, clang: "Clang"
) -> tuple[list["Example"], list["Example"]]:
    """The model's training loops, and the loops to score on."""
    from neurovec.measure import store
    from neurovec.train import examples

    seen = set(model.about["families"].split())
    rows = examples.usable(row for path in files for row in store.load(path))
    present = {row.kernel.family for row in rows}
    scored = examples.families(family, present) or present - seen
    if leaked := scored & seen:
        raise NeurovecError(
            f"the model was trained on the family {min(leaked)!r}, so its score would mean nothing"
        )
    if real:
        scored &= {row.kernel.family for row in rows if row.description}
    rows = [row for row in rows if row.kernel.family in scored | seen and row.isa in model.vocabulary.isas]
    described = track(examples.examples(clang, rows), "Embedding", len(rows))
    training, loops = examples.split([each for each in described if each.outcomes], scored)
    # The learners read a loop as the model does, which takes a CPU that it knows.
    return [each for each in training if each.description.cpu in model.vocabulary.costs.cpus], loops


def _ablations(model: "Model", training: Sequence["Example"]) -> dict[str, "Method"]:
    from neurovec.agents.config import TrainingConfig
    from neurovec.train.ablations import ABLATIONS, ablations
    from neurovec.train.fit import Trainer

    config = TrainingConfig(**model.about["config"])
    with progress("Training ablations", len(ABLATIONS) * config.epochs) as advance:
        return ablations(Trainer(config, advance), model.vocabulary, training)


def _embeddings(model: "Model", training: Sequence["Example"]) -> dict[str, "Method"]:
    """Both learn from the same loops."""
    from neurovec.agents.checkpoint import Checkpoint
    from neurovec.agents.config import TrainingConfig
    from neurovec.cli.training import encoder_for
    from neurovec.embeddings.features import Vocabulary
    from neurovec.train.ablations import ablations, embedded_by
    from neurovec.train.fit import Trainer

    config, methods = TrainingConfig(**model.about["config"]), dict[str, "Method"]()
    encoders = {"Syntax tree": None, "Transformer on IR": encoder_for(training, config, Checkpoint())}
    with progress("Training policies", 2 * len(encoders) * config.epochs) as advance:
        for name, encoder in encoders.items():
            vocabulary = Vocabulary.gather([x.description for x in training], model.vocabulary.costs, encoder)
            methods |= ablations(Trainer(config, advance), vocabulary, training, embedded_by(name))
    return methods


def _throughput_agent(clang: "Clang", projects: Path | None) -> "Method":
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
    from neurovec.ir.throughput_choices import choices
    from neurovec.train.origins import Origins

    return partial(choices, ThroughputModel.load(DEFAULT_MODEL), Origins(clang, projects, track))
