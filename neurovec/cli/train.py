"""`neurovec train`"""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from neurovec import settings
from neurovec.agents.config import TrainingConfig
from neurovec.cli.common import Compiler, counted, progress, say, track
from neurovec.errors import NeurovecError

TRAINING_PACKAGES = ("torch", "ray", "gensim")
INSTALL_TRAINING = "run `pip install '.[train]'` in neurovec's checkout"
_MIN_LOOPS = 8
_DEFAULTS = TrainingConfig()


Measurements = Annotated[list[Path], typer.Argument(metavar="FILE...", help="From `neurovec measure`.")]


def missing_packages(names: tuple[str, ...] = TRAINING_PACKAGES) -> list[str]:
    return [name for name in names if importlib.util.find_spec(name) is None]


def require(purpose: str, names: tuple[str, ...]) -> None:
    if missing := missing_packages(names):
        raise NeurovecError(f"{purpose} needs {', '.join(missing)}: {INSTALL_TRAINING}")


def train(
    measurements: Measurements,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder.")] = Path(
        "model"
    ),
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="FAMILY", help="Keep families out, and score on them.")
    ] = None,
    steps: Annotated[int, typer.Option(min=0, help="Bandit steps of PPO.")] = _DEFAULTS.ppo_steps,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the measured tables.")] = _DEFAULTS.epochs,
    warm_start: Annotated[bool, typer.Option(help="Fit the policy to the tables before PPO.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="For the weights and the sampling.")] = _DEFAULTS.seed,
    cc: Compiler = None,
) -> None:
    """Train the agent on measured runtimes. Needs the [train] extra."""
    require("training", TRAINING_PACKAGES)
    from neurovec.measure import store
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train import examples, score

    rows = examples.usable([row for path in measurements for row in store.load(path)])
    held = {name for names in hold_out or () for name in names.split(",")}
    if unknown := held - {row.kernel.family for row in rows}:
        raise NeurovecError(f"the measurements have no loop of the family {min(unknown)!r}")
    clang = find_clang(cc or settings.from_environment().cc, prefer=MEASURING_VERSION)
    described = list(track(examples.examples(clang, rows), "Embedding", len(rows)))
    training = [example for example in described if example.family not in held]
    if len(training) < _MIN_LOOPS:
        raise NeurovecError(
            f"training needs at least {_MIN_LOOPS} measured loops, and there are {len(training)}"
        )
    output.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.

    from neurovec.train import fit

    config = TrainingConfig(seed=seed, epochs=epochs, warm_start=warm_start, ppo_steps=steps)
    with progress("Training", fit.step_count(config)) as advance:
        model = fit.train(training, config, advance)
    model.save(output)
    if held:
        print(score.table(model, {"held out": [example for example in described if example.family in held]}))
    say(f"Trained on {counted(len(training), 'loop')}. Use it with `neurovec annotate --model {output}`.")
