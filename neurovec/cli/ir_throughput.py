"""The command `ir throughput` estimates the cycles of a basic block, or of a file's loops."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.cli.choosing import FpReorder
from neurovec.cli.common import (
    ERROR,
    BuildDir,
    Compiler,
    Format,
    Jobs,
    OutputFormat,
    compiler_flags,
    say,
    track,
)
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES

if TYPE_CHECKING:
    from neurovec.ir.estimates import Estimator

ModelDir = Annotated[Path | None, typer.Option(metavar="DIR", help="From `neurovec ir train throughput`.")]


def throughput(
    ctx: typer.Context,
    block: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="C or C++; or one basic block as assembly or hex: in a file, inline, or - for stdin.",
        ),
    ],
    cpu: Annotated[
        str | None, typer.Option(metavar="NAME", help="One that the model knows. The default follows -march.")
    ] = None,
    model: ModelDir = None,
    fp_reorder: FpReorder = None,
    build_dir: BuildDir = None,
    cc: Compiler = None,
    jobs: Jobs = None,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Estimate an x86-64 basic block's cycles, or each loop's under each hint. Needs the [train] extra."""
    require("estimating throughput", THROUGHPUT_PACKAGES)
    from neurovec.ir.estimates import Estimator, target_cpu
    from neurovec.ir.hot_blocks import loops_in_files
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
    from neurovec.pipeline.project import Probing, Project
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.workers import usable_cores

    loaded, path = ThroughputModel.load(model or DEFAULT_MODEL), Path(block)
    loaded.require_cpu(named := (cpu or loaded.cpus[-1]).lower())
    if path.suffix not in (*SOURCE_LANGUAGES, *HEADER_SUFFIXES):
        _print_block(Estimator(loaded, named, say), _block(block, cc), output_format)
        return
    chosen = settings.resolve(settings.Settings(cc=cc, build_dir=build_dir, fp_reorder=fp_reorder), path)
    project = Project(
        find_clang(chosen.cc),
        stored=False,
        excludes=chosen.excludes,
        fp_reorder=bool(chosen.fp_reorder),
        probing=Probing.ALL,
    )
    builds = Builds(chosen.build_dir, compiler_flags(ctx))
    listing = loops_in_files(project, [path], builds, jobs or len(usable_cores()), track)
    built_for = target_cpu(listing, loaded)
    estimator = Estimator(loaded, built_for if built_for and not cpu else named, say)
    rows, notes = estimator.loops(listing, project.clang)
    if output_format is Format.JSON:
        print(json.dumps({"version": 1, "cpu": estimator.cpu, "loops": rows}, indent=2))
    else:
        _print_loops(rows, estimator.cpu)
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in notes), *map(str, listing.errors)):
        say(line)
    raise typer.Exit(ERROR if listing.errors else 0)


def _block(argument: str, cc: str | None) -> bytes:
    from neurovec.ir.block_sources import block_text, from_hex, from_text
    from neurovec.toolchain.clang import find_clang

    if (code := from_hex(text := block_text(argument))) is not None:
        return code
    return from_text(find_clang(cc or settings.from_environment().cc), text)


def _print_block(estimator: "Estimator", code: bytes, output_format: Format) -> None:
    from neurovec.ir.blocks import calls

    (cycles,) = estimator.blocks([code])
    if calls(code):
        say("warning: the call at the block's end is left out")
    if output_format is Format.JSON:
        print(json.dumps({"version": 1, "cpu": estimator.cpu, "cycles": round(cycles, 2)}))
    else:
        print(f"{cycles:.2f} cycles an iteration, estimated for {estimator.cpu}")


def _print_loops(loops: Sequence[dict[str, Any]], cpu: str) -> None:
    for loop in loops:
        typer.secho(f"{loop['path']}:{loop['line']}: in {loop['function']}, estimated for {cpu}", bold=True)
        print("  hint    iterations  instructions  cycles  for each iteration")
        for row in loop["blocks"]:
            counts = f"{row['hint'] or 'LLVM':8}{row['iterations']:10}{row['instructions']:14}"
            print(f"  {counts}{row['cycles']:8.2f}{row['cycles_per_iteration']:20.3f}")
        print()
