"""The command `ir translate` predicts IR, and its `train` and `evaluate` make and score the model."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurovec import settings
from neurovec.cli.common import ERROR, BuildDir, Compiler, Jobs, Paths, compiler_flags, say, track
from neurovec.cli.extras import TRANSLATION_PACKAGES, require
from neurovec.cli.ir_training import PresetOption
from neurovec.cli.measure import REPORTER
from neurovec.cli.passes import Seed
from neurovec.errors import NeurovecError, shown
from neurovec.ir.choices import Level, Preset

if TYPE_CHECKING:
    from neurovec.ir.translation.corpus import CorpusBuilder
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
    builder, builds = _setting(ctx, file, build_dir, cc, 1)
    if not (units := builds.of(file.absolute()).units(file.absolute())):
        raise NeurovecError(f"{shown(file)} isn't in the compile database; give its flags after --")
    found = sources.in_file(builder.clang, units[0], loaded.limit, function)
    status, gap = 0, ""
    for name, isolated in found.items():
        if isinstance(isolated, str):
            say(f"{shown(file)}: {name} isn't translated: it {isolated}")
            status = ERROR
            continue
        prediction = loaded.translate(isolated, level, beam, partial(compiler.accepts, builder.clang))
        if not prediction.is_valid:
            say(f"{shown(file)}: the model found no valid IR for {name}; a wider --beam may")
            status = status or _NO_VALID_IR
            continue
        label = _LABEL.format(name=name, level=level)
        print(gap + label + restore.with_real_names(prediction.module, isolated.names), end="", flush=True)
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
    from neurovec.ir.translation import training, workflows
    from neurovec.ir.translation.pairs import Notation

    builder, builds = _setting(ctx, paths[0], build_dir, cc, jobs)
    shape = training.SHAPES[preset]
    chosen = training.Settings(shape, Notation(preprocessing), limit, epochs, variations, invented)
    workflows.train(paths, builds, builder, output, chosen, seed, REPORTER)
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
    from neurovec.ir.translation import workflows

    builder, builds = _setting(ctx, paths[0], build_dir, cc, jobs)
    print(workflows.evaluate(paths, builds, builder, model or (), count, beam, REPORTER))


def _setting(
    ctx: typer.Context, path: Path, build_dir: Path | None, cc: str | None, jobs: int | None
) -> tuple["CorpusBuilder", "Builds"]:
    from neurovec.ir.translation.compiler import OLDEST
    from neurovec.ir.translation.corpus import CorpusBuilder
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.workers import usable_cores

    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir), path)
    if (clang := find_clang(chosen.cc, prefer=OLDEST)).major < OLDEST:
        raise NeurovecError(
            f"translating needs clang {OLDEST} or later, not {clang.version}; name it with --cc"
        )
    builds = Builds(chosen.build_dir, compiler_flags(ctx))
    return CorpusBuilder(clang, jobs or len(usable_cores()), track), builds
