"""`neurovec annotate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.cli.changes import conclude, print_diff
from neurovec.cli.common import (
    BuildDir,
    Check,
    Compiler,
    Diff,
    Exclude,
    Format,
    Jobs,
    OutputFormat,
    Paths,
    compiler_flags,
    counted,
    track,
)
from neurovec.errors import NeurovecError, shown
from neurovec.hint import Hint

if TYPE_CHECKING:
    from neurovec.annotate.report import LoopReport, Report


def annotate(
    ctx: typer.Context,
    paths: Paths,
    check: Check = False,
    diff: Diff = False,
    fp_reorder: Annotated[
        bool | None,
        typer.Option("--fp-reorder/--no-fp-reorder", help="Allow hints that change floating-point rounding."),
    ] = None,
    hint: Annotated[
        str | None, typer.Option(metavar="VF,IF", help="Use this hint wherever it is safe, not the model's.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model from `neurovec train`.")] = None,
    any_cpu: Annotated[
        bool | None,
        typer.Option("--any-cpu/--this-cpu", help="Choose for all CPUs that the model knows, not this one."),
    ] = None,
    build_dir: BuildDir = None,
    exclude: Exclude = None,
    cc: Compiler = None,
    jobs: Jobs = None,
    output_format: OutputFormat = Format.TEXT,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Say why each loop is skipped.")] = False,
) -> None:
    """Add loop hints to C and C++ files, in place."""
    from neurovec.annotate.run import Options, plan_annotation
    from neurovec.choose.choosers import chooser_for
    from neurovec.cpu import cpu_family, cpu_name
    from neurovec.embeddings.description import ANY_CPU
    from neurovec.toolchain.clang import find_clang
    from neurovec.toolchain.database import Builds
    from neurovec.workers import usable_cores

    if hint is not None and model is not None:
        raise NeurovecError("--hint stands in for the model, so give only one of --hint and --model")
    excludes = ((Path.cwd(), tuple(exclude or ())),)
    chosen = settings.resolve(
        settings.Settings(cc, hint, model, build_dir, fp_reorder, excludes, any_cpu), *paths
    )
    options = Options(
        chooser=chooser_for(chosen.hint, chosen.model, ANY_CPU if chosen.any_cpu else cpu_family(cpu_name())),
        clang=find_clang(chosen.cc),
        builds=Builds(chosen.build_dir, compiler_flags(ctx)),
        fp_reorder=bool(chosen.fp_reorder),
        excludes=chosen.excludes,
        jobs=jobs or len(usable_cores()),
    )
    report = plan_annotation(paths, options, track)
    if not (check or diff):
        report.write()
    if output_format is Format.JSON:
        print(json.dumps(_as_json(report, diff), indent=2))
    elif diff:
        print_diff(report)
    else:
        _print_loops(report, verbose)
    raise typer.Exit(conclude(report, check or diff, _summary(report)))


def _print_loops(report: "Report", verbose: bool) -> None:
    for loop in report.loops:
        verdict, where = loop.verdict, f"{shown(loop.path)}:{loop.line}"
        for each, speedup in verdict.hints.items():
            details = [f"LLVM picks {verdict.llvm}"]
            details += [f"predicted {speedup:.2f}x"] if speedup else []
            details += ["reorders floating point"] if each.reorders else []
            print(f"{where}: hint {each.hint} for {each.guard.isa} ({'; '.join(details)})")
        if verbose and not verdict.hints:
            print(f"{where}: skipped: {verdict.reason}")
    for path, reason in report.skipped_files.items() if verbose else ():
        print(f"{shown(path)}: skipped: {reason}")


def _summary(report: "Report") -> list[str]:
    hinted = sum(bool(loop.verdict.hints) for loop in report.loops)
    unlockable = sum(loop.verdict.unlockable for loop in report.loops)
    more = f"; --fp-reorder would unlock {unlockable} more" if unlockable else ""
    return [f"{hinted} of {counted(len(report.loops), 'loop')} hinted{more}."]


def _as_json(report: "Report", with_diff: bool) -> dict[str, Any]:
    diff = b"".join(change.diff() for change in report.changes if with_diff).decode(errors="surrogateescape")
    return {
        "version": 1,
        "loops": [_loop_as_json(loop) for loop in report.loops],
        "changed": [shown(change.path) for change in report.changes],
        "skipped_files": [{"path": shown(path), "reason": why} for path, why in report.skipped_files.items()],
        "errors": [{"path": shown(e.path), "line": e.line, "cause": e.cause} for e in report.errors],
        "notes": report.notes,
    } | ({"diff": diff} if with_diff else {})


def _loop_as_json(loop: "LoopReport") -> dict[str, Any]:
    verdict = loop.verdict
    hints = [
        {
            **_hint_as_json(each.hint),
            "instruction_set": each.guard.isa,
            "reorders_fp": each.reorders,
            "predicted_speedup": speedup and round(speedup, 2),
        }
        for each, speedup in verdict.hints.items()
    ]
    return {
        "path": shown(loop.path),
        "line": loop.line,
        "column": loop.column,
        "kind": verdict.site.kind,
        "function": verdict.site.function,
        "llvm": verdict.llvm and _hint_as_json(verdict.llvm),
        "hints": hints,
        "reason": None if hints else verdict.reason,
        "fp_reorder_unlocks": verdict.unlockable,
    }


def _hint_as_json(hint: Hint) -> dict[str, int | None]:
    return {"vf": hint.width, "if": hint.interleave or None}
