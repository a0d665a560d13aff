"""`neurovec train`"""

import importlib.util
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.agents.config import TrainingConfig
from neurovec.cli.common import BuildDir, Compiler, compiler_flags, counted, progress, say, track
from neurovec.cli.measure import Targets, lift_project
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.agents.model import Model
    from neurovec.measure.kernels import Job
    from neurovec.toolchain.clang import Clang
    from neurovec.train.examples import Example

TRAINING_PACKAGES = ("torch", "ray", "gensim")
INSTALL_TRAINING = "run `pip install '.[train]'` in neurovec's checkout"
_MIN_LOOPS = 8
_DEFAULTS = TrainingConfig()
_ADAPTING_STEPS = 2 * _DEFAULTS.ppo_batch_size
_NOT_BETTER = 1


def missing_packages(names: tuple[str, ...] = TRAINING_PACKAGES) -> list[str]:
    return [name for name in names if importlib.util.find_spec(name) is None]


def require(purpose: str, names: tuple[str, ...]) -> None:
    if missing := missing_packages(names):
        raise NeurovecError(f"{purpose} needs {', '.join(missing)}: {INSTALL_TRAINING}")


def train(
    ctx: typer.Context,
    measurements: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="From `neurovec measure`.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder.")] = Path(
        "model"
    ),
    start: Annotated[
        str | None, typer.Option("--from", metavar="DIR", help="Adapt this model, or `default`.")
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(min=1, metavar="SECONDS", help="With --from: first measure for about this long."),
    ] = None,
    code: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --budget: measure these loops too.")
    ] = None,
    build_dir: BuildDir = None,
    march: Targets = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="FAMILY", help="Keep families out, and score on them.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Bandit steps of PPO.")] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the measured tables.")] = _DEFAULTS.epochs,
    warm_start: Annotated[bool, typer.Option(help="Fit the policy to the tables before PPO.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="For the weights and the sampling.")] = _DEFAULTS.seed,
    cc: Compiler = None,
) -> None:
    """Train the agent on measured runtimes, or adapt one to this machine. Needs the [train] extra."""
    began = time.monotonic()
    if budget and not start:
        raise NeurovecError("--budget is for adapting a model; add --from default")
    if (code or march or build_dir) and not budget:
        raise NeurovecError("--code, --march and -p say what to measure, so they need --budget")
    if not measurements and not budget:
        raise NeurovecError("give files from `neurovec measure`, or --from default --budget SECONDS")
    require("training", TRAINING_PACKAGES)
    from neurovec.choose.choosers import load_model
    from neurovec.measure import campaign, store
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train import adapt, examples, score

    # A model is adapted to the clang that `annotate` will use.
    clang = find_clang(cc or settings.from_environment().cc, prefer=None if budget else MEASURING_VERSION)
    original = load_model(None if start == "default" else Path(start)) if start else None
    rows = [row for path in measurements or () for row in store.load(path)]
    output.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.
    if budget:
        targets, kept = (
            campaign.flag_sets(clang, march or ("native", "none"), ()),
            output / "measurements.jsonl",
        )
        own = lift_project(clang, code, build_dir, compiler_flags(ctx), targets, spread=True) if code else []
        _measure(
            clang, adapt.plan(clang, own, targets, budget * campaign.default_workers()), kept, began, budget
        )
        rows += store.load(kept)

    rows = examples.usable(rows)
    held = {name for names in hold_out or () for name in names.split(",")}
    if unknown := held - {row.kernel.family for row in rows}:
        raise NeurovecError(f"the measurements have no loop of the family {min(unknown)!r}")
    described = list(track(examples.examples(clang, rows), "Embedding", len(rows)))
    training = [example for example in described if example.family not in held]
    if original:
        model = _adapt(
            original, training, adapt.config_for(original, seed, _ADAPTING_STEPS if steps is None else steps)
        )
    else:
        steps = _DEFAULTS.ppo_steps if steps is None else steps
        model = _train(
            training, TrainingConfig(seed=seed, epochs=epochs, warm_start=warm_start, ppo_steps=steps)
        )
    model.save(output)
    if held:
        print(score.table(model, {"held out": [example for example in described if example.family in held]}))
    loops = counted(model.about["loops"], "loop")
    say(f"Trained on {loops}. Use it with `neurovec annotate --model {output}`.")


def _measure(clang: "Clang", jobs: list["Job"], output: Path, began: float, budget: float) -> None:
    from neurovec.train import adapt

    deadline = began + budget * adapt.MEASURING_SHARE
    seconds, shown = max(1, round(deadline - time.monotonic())), 0
    with progress("Seconds of measuring", seconds) as advance:
        for _ in adapt.measure_until(deadline, clang, jobs, output):
            while shown < min(seconds, seconds - (deadline - time.monotonic())):
                shown += 1
                advance()


def _train(examples: list["Example"], config: TrainingConfig) -> "Model":
    from neurovec.train import fit

    if len(examples) < _MIN_LOOPS:
        raise NeurovecError(
            f"training needs at least {_MIN_LOOPS} measured loops, and there are {len(examples)}"
        )
    with progress("Training", fit.step_count(config)) as advance:
        return fit.train(examples, config, advance)


def _adapt(original: "Model", examples: list["Example"], config: TrainingConfig) -> "Model":
    from neurovec.train import adapt, fit, score

    with progress("Training", fit.step_count(config)) as advance:
        result = adapt.adapt(original, examples, config, advance)
    print(score.markdown("On held-out loops", {"Before": result.before, "After": result.after}))
    if not result.is_better:
        say("The adapted model is no better, so it isn't saved. Another run with --budget measures more.")
        raise typer.Exit(_NOT_BETTER)
    return result.model
