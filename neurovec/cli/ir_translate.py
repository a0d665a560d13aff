"""`neurovec ir translate`, with its `train` and `evaluate`."""

import random
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import (
    ERROR,
    BuildDir,
    Compiler,
    Jobs,
    Paths,
    compiler_flags,
    counted,
    progress,
    say,
    track,
)
from neurovec.cli.extras import TRANSLATION_PACKAGES, require
from neurovec.cli.ir_training import Preset, PresetOption
from neurovec.cli.passes import Seed
from neurovec.errors import NeurovecError, shown
from neurovec.ir.choices import Level

if TYPE_CHECKING:
    from neurovec.ir.translation.corpus import Gatherer
    from neurovec.toolchain.database import Builds

Beam = Annotated[int, typer.Option(min=1, max=64, metavar="N", help="The width of the search.")]

_NO_VALID_IR = 1
_LABEL = "; A model's prediction of {name} at -O{level}. It may be wrong: never build with it.\n"


def translate(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="C source.", readable=False)],
    function: Annotated[
        list[str] | None, typer.Option("-f", "--function", metavar="NAME", help="The default is each.")
    ] = None,
    level: Annotated[Level, typer.Option("-O", "--level", help="Of optimization.")] = Level.O0,
    beam: Beam = 4,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="From `neurovec ir train translate`.")
    ] = None,
    build_dir: BuildDir = None,
    cc: Compiler = None,
) -> None:
    """Predict the LLVM IR of short C functions, as a module for each. Needs the [train] extra."""
    require("translating", TRANSLATION_PACKAGES)
    from neurovec.ir.translation import compiler, restore, sources
    from neurovec.ir.translation.model import DEFAULT_MODEL, Translator

    if not file.is_file():
        raise NeurovecError(f"{file}: {'give one C file, not a folder' if file.is_dir() else 'no such file'}")
    loaded = Translator.load(model or DEFAULT_MODEL)
    gatherer, builds = _setting(ctx, file, build_dir, cc, 1)
    if not (units := builds.of(file.absolute()).units(file.absolute())):
        raise NeurovecError(f"{shown(file)} isn't in the compile database; give its flags after --")
    found = sources.in_file(gatherer.clang, units[0], loaded.limit, function)
    status, gap = 0, ""
    for name, each in found.items():
        if isinstance(each, str):
            say(f"{shown(file)}: {name} isn't translated: it {each}")
            status = ERROR
            continue
        prediction = loaded.translate(each, level, beam, partial(compiler.accepts, gatherer.clang))
        if not prediction.is_valid:
            say(f"{shown(file)}: the model found no valid IR for {name}; a wider --beam may")
            status = status or _NO_VALID_IR
            continue
        label = _LABEL.format(name=name, level=level)
        print(gap + label + restore.with_real_names(prediction.module, each.names), end="", flush=True)
        gap = "\n"
    raise typer.Exit(status)


def train(
    ctx: typer.Context,
    paths: Paths,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR")] = Path("translate-model"),
    limit: Annotated[
        int, typer.Option("--max-tokens", min=20, max=200, metavar="N", help="Of C, in one function.")
    ] = 120,
    variations: Annotated[int, typer.Option(min=0, metavar="N", help="To make of each real function.")] = 1,
    invented: Annotated[
        int,
        typer.Option(min=0, metavar="PERCENT", help="Further functions to generate, as a share of the real."),
    ] = 30,
    preprocessing: Annotated[
        bool, typer.Option(help="Without it, the model learns IR as clang prints it.")
    ] = True,
    preset: PresetOption = Preset.SMALL,
    epochs: Annotated[int, typer.Option(min=1, metavar="N")] = 2,
    seed: Seed = 0,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Train on the short functions of C sources, and generated ones. Needs the [train] extra. It resumes."""
    require("training", TRANSLATION_PACKAGES)
    import torch

    from neurovec import cache, cards
    from neurovec.agents.checkpoint import Checkpoint
    from neurovec.ir.trainer import Trainer
    from neurovec.ir.translation import training
    from neurovec.ir.translation.model import Translator
    from neurovec.ir.translation.pairs import Notation

    if (output / cards.CARD).exists():
        Translator.load(output)  # Any other model there isn't ours to replace.
    gatherer, builds = _setting(ctx, paths[0], build_dir, cc, jobs)
    output.mkdir(parents=True, exist_ok=True)
    chosen = training.Settings(
        training.SHAPES[preset], Notation(preprocessing), limit, epochs, variations, invented
    )
    real = gatherer.real(paths, builds, limit)
    if not (pairs := gatherer.pairs(training.with_generated(real, chosen, seed), chosen.notation)):
        raise NeurovecError("none of those functions compiles alone")
    trainer = Trainer(Checkpoint(output, cache.key([x.target for x in pairs], chosen, seed)), progress, seed)
    sizes = f"{counted(len(real), 'real function')}, and {counted(len(pairs), 'pair')} in all"
    say(f"Training on the {trainer.device.type.upper()}, with {sizes}.")
    torch.set_flush_denormal(True)  # A confident softmax is full of them, and a CPU is slow with those.
    model = training.trained(pairs, chosen, trainer)
    model.about = {"real": len(real), "pairs": len(pairs), "clang": gatherer.clang.version, "seed": seed}
    model.about |= {
        name: value for name, value in asdict(chosen).items() if name not in ("shape", "notation", "limit")
    }
    model.save(output)
    trainer.checkpoint.clear()
    say(f"Wrote {output}.")


def evaluate(
    ctx: typer.Context,
    paths: Paths,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Several are scored on the same functions.")
    ] = None,
    count: Annotated[int, typer.Option("--limit", min=1, metavar="N", help="Take so many, at random.")] = 500,
    beam: Beam = 4,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
) -> None:
    """Score models on C sources, less any function like one they learnt from. Needs the [train] extra."""
    require("evaluating", TRANSLATION_PACKAGES)
    from concurrent.futures import ThreadPoolExecutor

    import torch

    from neurovec.ir.translation import behaviour, scores
    from neurovec.ir.translation.model import DEFAULT_MODEL, Translator

    folders = {str(each): each for each in model or ()} or {"shipped": DEFAULT_MODEL}
    models = {name: Translator.load(folder) for name, folder in folders.items()}
    gatherer, builds = _setting(ctx, paths[0], build_dir, cc, jobs)
    real = gatherer.real(paths, builds, min(each.limit for each in models.values()))
    fresh = [x for x in real if not any(x.fingerprint in each.fingerprints for each in models.values())]
    say(f"Of {counted(len(real), 'distinct function')}, {len(real) - len(fresh)} are like ones in training.")
    if not fresh:
        raise NeurovecError("no function is left to score")
    chosen, outcomes = random.Random(0).sample(fresh, min(count, len(fresh))), {}
    corpora = {name: gatherer.pairs(chosen, each.notation) for name, each in models.items()}
    torch.set_num_threads(1)
    with behaviour.checker(gatherer.clang) as checker:
        pool = ThreadPoolExecutor(gatherer.jobs)
        try:
            for name, pairs in corpora.items():
                found = pool.map(partial(scores.outcome, models[name], width=beam, checker=checker), pairs)
                outcomes[name] = models[name], list(track(found, f"Translating with {name}", len(pairs)))
        finally:
            pool.shutdown(cancel_futures=True)
    print(scores.markdown(outcomes))


def _setting(
    ctx: typer.Context, path: Path, build_dir: Path | None, cc: str | None, jobs: int | None
) -> tuple["Gatherer", "Builds"]:
    from neurovec.ir.translation.compiler import OLDEST
    from neurovec.ir.translation.corpus import Gatherer
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.workers import usable_cores

    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir), path)
    if (clang := find_clang(chosen.cc, prefer=OLDEST)).major < OLDEST:
        raise NeurovecError(
            f"translating needs clang {OLDEST} or later, not {clang.version}; name it with --cc"
        )
    return Gatherer(clang, jobs or len(usable_cores()), track), Builds(chosen.build_dir, compiler_flags(ctx))
