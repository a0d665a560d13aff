"""`neurovec evaluate`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, counted, progress, say, track
from neurovec.cli.extras import require
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.agents.model import Model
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
    charts: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw charts into this folder.")] = None,
    cc: Compiler = None,
) -> None:
    """Compare a model with the other methods, on loops that it never saw. Needs the [train] extra."""
    require("evaluating", ("sklearn", "matplotlib", *("torch", "gensim") * ablations))
    from neurovec.choose.choosers import load_model
    from neurovec.train import examples, score
    from neurovec.train.methods import methods

    chosen = settings.Settings(cc=cc, model=model).over(settings.from_environment())
    loaded = load_model(chosen.model)
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
    training, loops = _split(loaded, measurements, family, real, chosen.cc)
    if not (loops := [each for each in loops if each.allowed(fp_reorder)]):
        raise NeurovecError("the measurements have no loop that can take a hint and that the model never saw")
    if not training:
        if ablations:
            raise NeurovecError("--ablations trains, so it needs the model's training loops as well")
        say(
            "note: none of the model's training loops were given, so the methods that learn are left out,"
            " and near-duplicates of those loops are scored like any other"
        )
    if not any(each.measurement.polly for each in loops):
        say("note: Polly is left out, since it wasn't measured; add it with `neurovec measure --polly`")
    say(f"Scoring {counted(len(loops), 'loop')} from {', '.join(sorted({x.family for x in loops}))}.")

    groups, compared = examples.by_cpu(loops), methods(loaded, training)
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
    for cpu, own in groups.items() if ablations else ():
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
    model: "Model", files: Sequence[Path], family: Sequence[str] | None, real: bool, cc: str | None
) -> tuple[list["Example"], list["Example"]]:
    """The model's training loops, and the loops to score on."""
    from neurovec.measure import store
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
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
    described = track(
        examples.examples(find_clang(cc, prefer=MEASURING_VERSION), rows), "Embedding", len(rows)
    )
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
