"""`neurovec ir throughput`"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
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
from neurovec.errors import NeurovecError, shown
from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES

if TYPE_CHECKING:
    from neurovec.annotate.report import Report
    from neurovec.annotate.run import Options
    from neurovec.ir.hot_blocks import HotLoop
    from neurovec.ir.throughput import ThroughputModel
    from neurovec.toolchain.clang import Clang

ModelDir = Annotated[Path | None, typer.Option(metavar="DIR", help="From `neurovec ir train throughput`.")]

_MOST_BYTES = 1 << 20
_WITHOUT_AVX512 = ("ivybridge", "haswell", "skylake")
"""BHive's CPUs. llvm-mca gives such code a time all the same."""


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
    from neurovec.ir.blocks import calls
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel

    loaded, path = ThroughputModel.load(model or DEFAULT_MODEL), Path(block)
    is_cpu_given = bool(cpu)
    loaded.estimate([], cpu := (cpu or loaded.cpus[-1]).lower())
    if path.suffix not in (*SOURCE_LANGUAGES, *HEADER_SUFFIXES):
        cycles = _estimates(loaded, [code := _block(block, cc)], cpu)[0]
        if calls(code):
            say("warning: the call at the block's end is left out")
        as_json = json.dumps({"version": 1, "cpu": cpu, "cycles": round(cycles, 2)})
        print(
            as_json
            if output_format is Format.JSON
            else f"{cycles:.2f} cycles an iteration, estimated for {cpu}"
        )
        return

    from neurovec.annotate.options import annotation_options
    from neurovec.ir.hot_blocks import hot_loops

    # Any chooser will do, since every hint is tried.
    given = settings.Settings(cc, "1,1", None, build_dir, fp_reorder)
    with annotation_options(given, [path], compiler_flags(ctx), False, None, jobs, track) as options:
        loops, report = hot_loops([path], options, track)
    if any(each.target and each.target.isa and each.target.isa.name == "NEON" for each in report.surveys):
        raise NeurovecError("the model reads x86-64 only; add `-- --target=x86_64-linux-gnu`")
    built_for = {each.target.cpu for each in report.surveys if each.target} & set(loaded.cpus)
    if len(built_for) == 1 and not is_cpu_given:
        (cpu,) = built_for
    rows, notes = _rows(loops, report, loaded, options.clang, cpu)
    if output_format is Format.JSON:
        print(json.dumps({"version": 1, "cpu": cpu, "loops": rows}, indent=2))
    else:
        _print_loops(rows, cpu)
    if not (report.loops or report.errors):
        notes.append("no loop was found")
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in (*notes, *report.notes)), *map(str, report.errors)):
        say(line)
    raise typer.Exit(ERROR if report.errors else 0)


def with_throughput_agent(options: "Options", paths: Sequence[Path], model: Path | None) -> "Options":
    require("the throughput agent", THROUGHPUT_PACKAGES)
    from neurovec.ir.hot_blocks import hot_loops
    from neurovec.ir.throughput import DEFAULT_MODEL, ThroughputModel
    from neurovec.ir.throughput_agent import ThroughputChooser

    loaded = ThroughputModel.load(model or DEFAULT_MODEL)
    return replace(
        options, chooser=ThroughputChooser.of(loaded, options.clang, hot_loops(paths, options, track)[0])
    )


def _block(argument: str, cc: str | None) -> bytes:
    from neurovec.ir.block_sources import from_hex, from_text
    from neurovec.toolchain.clang import find_clang

    is_file = len(argument) < 250 and Path(argument).is_file()
    if argument == "-" or is_file:
        with Path(argument).open("rb") if is_file else sys.stdin.buffer as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES or b"\0" in data:
            raise NeurovecError(f"{argument} is not one basic block as assembly or hex, in UTF-8")
        text = data.decode("utf-8-sig", "replace")
    elif Path(argument).suffix and " " not in argument:
        raise NeurovecError(f"{argument}: no such file")
    else:
        text = argument
    if (code := from_hex(text)) is not None:
        return code
    return from_text(find_clang(settings.Settings(cc=cc).over(settings.from_environment()).cc), text)


def _estimates(model: "ThroughputModel", codes: Sequence[bytes], cpu: str) -> list[float]:
    from neurovec.ir.blocks import tokens, uses_avx512

    blocks = list(map(tokens, codes))
    if unknown := model.unknown([each for block in blocks for each in block]):
        say(f"warning: the model never saw {', '.join(unknown)}, so it can only guess")
    if cpu in _WITHOUT_AVX512 and any(map(uses_avx512, codes)):
        say(f"warning: {cpu} has no AVX-512, so the model can only guess")
    return model.estimate(blocks, cpu)


def _rows(
    loops: Sequence["HotLoop"], report: "Report", model: "ThroughputModel", clang: "Clang", cpu: str
) -> tuple[list[dict[str, Any]], list[str]]:
    """Also a note for each loop that lacks an estimate, its hints or a part of its time."""
    rows, notes, found = [], [], {each.loop.verdict.site.key: each for each in loops}
    for loop in report.loops:
        where, reason = f"{shown(loop.path)}:{loop.line}", loop.verdict.reason
        try:
            if not (each := found.get(loop.verdict.site.key)):
                raise NeurovecError(reason or "it wasn't found in the machine code")
            rows.append(_loop_as_json(each, model, clang, cpu))
        except NeurovecError as error:
            if str(error) not in report.notes:  # Those are said once, for every loop.
                notes.append(f"{where} has no estimate: {error}")
            continue
        if reason and len(each.bodies) == 1:
            notes.append(f"{where} takes no hint: {reason}")
        if any(line.lstrip().startswith("call") for body in each.bodies.values() for line in body.lines):
            notes.append(f"{where} makes calls, whose time is left out")
    return rows, notes


def _loop_as_json(each: "HotLoop", model: "ThroughputModel", clang: "Clang", cpu: str) -> dict[str, Any]:
    from neurovec.ir.block_sources import assemble

    bodies = {hint: body for hint, body in each.bodies.items() if body.straight_line}
    cycles = _estimates(model, assemble(clang, ["\n".join(x.straight_line) for x in bodies.values()]), cpu)
    estimates = [
        {"hint": hint and str(hint), "iterations": body.lanes, "instructions": len(body.lines)}
        | {"cycles": round(time, 2), "cycles_per_iteration": round(time / body.lanes, 3)}
        for (hint, body), time in zip(bodies.items(), cycles, strict=True)
    ]
    where = {
        "path": shown(each.loop.path),
        "line": each.loop.line,
        "function": each.loop.verdict.site.function,
    }
    return where | {"blocks": sorted(estimates, key=lambda row: row["cycles_per_iteration"] or 0)}


def _print_loops(loops: Sequence[dict[str, Any]], cpu: str) -> None:
    for loop in loops:
        typer.secho(f"{loop['path']}:{loop['line']}: in {loop['function']}, estimated for {cpu}", bold=True)
        print("  hint    iterations  instructions  cycles  for each iteration")
        for row in loop["blocks"]:
            counts = f"{row['hint'] or 'LLVM':8}{row['iterations']:10}{row['instructions']:14}"
            print(f"  {counts}{row['cycles']:8.2f}{row['cycles_per_iteration']:20.3f}")
        print()
