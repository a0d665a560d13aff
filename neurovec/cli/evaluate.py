"""`neurovec evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from neurovec import settings
from neurovec.cli.common import Compiler, counted, say, track
from neurovec.cli.train import require
from neurovec.errors import NeurovecError


def evaluate(
    measurements: Annotated[list[Path], typer.Argument(metavar="FILE...", help="From `neurovec measure`.")],
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `neurovec train`.")] = None,
    family: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Score on these. The default is all that the model never saw."),
    ] = None,
    fp_reorder: Annotated[bool, typer.Option("--fp-reorder", help="Allow hints that reorder.")] = False,
    charts: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw charts into this folder.")] = None,
    cc: Compiler = None,
) -> None:
    """Compare a model with the other methods, on loops that it never saw. Needs the [train] extra."""
    require("evaluating", ("sklearn", "matplotlib"))
    from neurovec.choose.choosers import load_model
    from neurovec.measure import store
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train import examples, score
    from neurovec.train.methods import methods

    chosen = settings.Settings(cc=cc, model=model).over(settings.from_environment())
    loaded = load_model(chosen.model)
    seen = set(loaded.about["families"].split())
    rows = examples.usable([row for path in measurements for row in store.load(path)])
    present = {row.kernel.family for row in rows}
    scored = {name for names in family for name in names.split(",")} if family else present - seen
    if unknown := scored - present:
        raise NeurovecError(f"the measurements have no loop of the family {min(unknown)!r}")
    if leaked := scored & seen:
        raise NeurovecError(
            f"the model was trained on the family {min(leaked)!r}, so its score would mean nothing"
        )
    rows = [row for row in rows if row.kernel.family in scored | seen and row.isa in loaded.vocabulary.isas]
    clang = find_clang(chosen.cc, prefer=MEASURING_VERSION)
    described = list(track(examples.examples(clang, rows), "Embedding", len(rows)))
    loops = [each for each in described if each.family in scored and each.allowed(fp_reorder)]
    if not loops:
        raise NeurovecError("the measurements have no loop that can take a hint and that the model never saw")
    training = [each for each in described if each.family in seen]
    if not training:
        say("note: the methods that learn are left out, since none of the model's training loops were given")
    scores = {
        name: score.score(loops, choose(loops, fp_reorder), fp_reorder)
        for name, choose in methods(loaded, training).items()
    }
    print(score.markdown("Method", scores))
    say(f"Scored on {counted(len(loops), 'loop')} from {', '.join(sorted(scored))}.")
    if charts:
        from neurovec.train import charts as draw

        charts.mkdir(parents=True, exist_ok=True)
        draw.speedups(scores, charts / "speedups.png")
        draw.predicted_against_measured(loaded, loops, fp_reorder, charts / "predictions.png")
        draw.learning_curve(loaded, charts / "learning.png")
