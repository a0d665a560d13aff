"""`neurovec train`"""

import enum
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.agents.config import TrainingConfig
from neurovec.cli.common import BuildDir, Compiler, Jobs, compiler_flags, progress, say
from neurovec.cli.extras import TRAINING_PACKAGES, require
from neurovec.cli.measure import REPORTER, RayAddress, Targets
from neurovec.errors import NeurovecError

if TYPE_CHECKING:
    from neurovec.checkpoint import Checkpoint
    from neurovec.embeddings.ir_encoder import IrEncoder
    from neurovec.train.examples import Example

_NOT_BETTER = 1


class Embedding(enum.StrEnum):
    PATHS = "paths"
    TRANSFORMER = "transformer"


Projects = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For the IR of real loops: the folder that their projects are in."),
]


def train(
    ctx: typer.Context,
    measurements: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="From `neurovec measure`.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder.")] = Path(
        "model"
    ),
    rewrites: Annotated[
        bool, typer.Option("--rewrites", help="Train the agent for rewrites, on `measure --rewrites`.")
    ] = False,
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
    live: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Kernels or sources: measure only the hints that the agent tries."),
    ] = None,
    build_dir: BuildDir = None,
    march: Targets = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="FAMILY", help="Keep families out, and score on them.")
    ] = None,
    search: Annotated[
        int | None, typer.Option(min=1, metavar="TRIALS", help="First search for settings with Ray Tune.")
    ] = None,
    validate: Annotated[
        list[str] | None,
        typer.Option(metavar="FAMILY", help="With --search: score the trials on these."),
    ] = None,
    embedding: Annotated[
        Embedding, typer.Option(help="Read a loop by its syntax tree, or by its IR.")
    ] = Embedding.PATHS,
    projects: Projects = None,
    size_weight: Annotated[
        float | None, typer.Option(min=0, max=1, help="The reward that doubling a loop's code costs.")
    ] = None,
    compile_weight: Annotated[
        float | None, typer.Option(min=0, max=1, help="The reward that doubling its compile time costs.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Bandit steps of PPO.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the measured tables.")] = None,
    warm_start: Annotated[bool, typer.Option(help="Fit the policy to the tables before PPO.")] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="For the weights and the sampling.")] = 0,
    ray_address: RayAddress = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Train the agent on measured runtimes, or adapt one to this machine. Needs the [train] extra.

    Run it again to go on after an interruption.
    """
    began, reads_ir = time.monotonic(), embedding is Embedding.TRANSFORMER
    mistakes = {
        "--budget is for adapting a model; add --from default": budget and not start,
        "--budget must be a number of seconds": budget and not math.isfinite(budget),
        "--code says what to measure, so it needs --budget": code and not budget,
        "--march, -p and -j are for measuring, so they need --budget or --live": (march or build_dir or jobs)
        and not (budget or live),
        "--live trains from nothing, so it takes no files, --from, --search or --hold-out": live
        and (measurements or start or search or hold_out),
        "give files from `neurovec measure`, or --live DIR, or --from default --budget SECONDS": not (
            measurements or budget or live
        ),
        "--embedding transformer takes no --live, --from or --search": reads_ir and (live or start or search),
        "--projects is for --embedding transformer": projects and not reads_ir,
        "for training, --rewrites takes only --hold-out, --steps, --epochs and --seed": rewrites
        and (start or live or search or reads_ir or size_weight or compile_weight or not warm_start),
        "--search and --validate go together": bool(search) != bool(validate),
        "--search trains from nothing, so it takes no --from": search and start,
        "with --steps 0 and no warm start, the policy would learn nothing": steps == 0
        and (live or not warm_start),
    }
    if mistake := next((message for message, is_made in mistakes.items() if is_made), None):
        raise NeurovecError(mistake)
    require("training", TRAINING_PACKAGES + ("sentencepiece",) * reads_ir)
    if rewrites:
        from neurovec.train import nest_fit, nest_run

        own = replace(nest_fit.CONFIG, seed=seed, epochs=epochs or nest_fit.CONFIG.epochs)
        own = own if steps is None else replace(own, ppo_steps=steps)
        nest_run.train(measurements or (), output, own, hold_out or (), ray_address, REPORTER)
        return
    from neurovec.measure import store
    from neurovec.model_store import load_model
    from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
    from neurovec.train import adapt
    from neurovec.train.dataset import Sources
    from neurovec.train.run import Run

    # A model is adapted to the clang that `annotate` will use.
    clang = find_clang(cc or settings.from_environment().cc, prefer=None if budget else MEASURING_VERSION)
    original = load_model(None if start == "default" else Path(start)) if start else None
    if original and original.vocabulary.encoder:
        raise NeurovecError(f"{start} has the transformer embedding, and such a model can't be adapted")
    config = adapt.config_for(original) if original else TrainingConfig()
    given: dict[str, Any] = {
        "ppo_steps": steps,
        "epochs": epochs,
        "size_weight": size_weight,
        "compile_weight": compile_weight,
    }
    config = replace(
        config, seed=seed, warm_start=warm_start, **{k: v for k, v in given.items() if v is not None}
    )
    rows = [row for path in measurements or () for row in store.load(path)]
    output.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.

    pretrain = pretrain_encoder if reads_ir else None
    run = Run(clang, output, config, REPORTER, original, pretrain, projects, ray_address, jobs)
    folder = live or code
    sources = Sources(folder, build_dir, compiler_flags(ctx), march or ()) if folder else None
    if live and sources:
        run.train_live(sources, steps)
        return
    if budget:
        rows += run.measure_within(began, budget, march or (), sources)
    if not run.train(rows, hold_out or (), search, validate or ()):
        say("The adapted model is no better, so it isn't saved. Another run with --budget measures more.")
        raise typer.Exit(_NOT_BETTER)


def pretrain_encoder(
    loops: Sequence["Example"], config: TrainingConfig, checkpoint: "Checkpoint"
) -> "IrEncoder":
    from neurovec.ir.loop_encoder import pretrained_on
    from neurovec.ir.trainer import Trainer

    texts = [loop.description.ir for loop in loops]
    return pretrained_on(texts, config.code_size, Trainer(checkpoint, progress, config.seed))
