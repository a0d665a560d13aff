"""`neurovec rewrite`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.cli.annotate import choice_as_json, problems_as_json
from neurovec.cli.changes import conclude, diff_as_text, print_diff
from neurovec.cli.common import (
    ERROR,
    BuildDir,
    Check,
    Compiler,
    Exclude,
    Format,
    Jobs,
    OutputFormat,
    Paths,
    compiler_flags,
    say,
    track,
)
from neurovec.errors import NeurovecError, counted, shown
from neurovec.refusal import Reason

if TYPE_CHECKING:
    from neurovec.annotate.report import LoopReport, Report


def rewrite(
    ctx: typer.Context,
    paths: Paths,
    write: Annotated[bool, typer.Option("--write", help="Change the files, and print no patch.")] = False,
    check: Check = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the copies out again.")] = False,
    fp_reorder: Annotated[
        bool | None,
        typer.Option(
            "--fp-reorder/--no-fp-reorder", help="Also copy multiply-adds, whose rounding may change."
        ),
    ] = None,
    measure: Annotated[
        bool,
        typer.Option("--measure", help="Choose by timing on this CPU. It runs your nests, on made-up data."),
    ] = False,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use the rewrites from `neurovec tune`.")
    ] = None,
    build_dir: BuildDir = None,
    exclude: Exclude = None,
    cc: Compiler = None,
    jobs: Jobs = None,
    output_format: OutputFormat = Format.TEXT,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Say why each nest is skipped.")] = False,
) -> None:
    """Print a patch that gives loop nests faster copies with the same results."""
    from neurovec.rewrite.options import rewrite_options
    from neurovec.rewrite.run import plan_rewrites, plan_undo

    if (write and check) or (undo and (measure or plan)):
        raise NeurovecError(
            "--check takes no --write" if check and write else "--undo takes no --measure or --plan"
        )
    excludes = ((Path.cwd(), tuple(exclude or ())),)
    given = settings.Settings(cc, build_dir=build_dir, fp_reorder=fp_reorder, excludes=excludes, plan=plan)
    if undo:
        report = plan_undo(paths, settings.resolve(given, *paths).excludes)
    else:
        report = plan_rewrites(
            paths, rewrite_options(given, paths, compiler_flags(ctx), measure, jobs, track), track
        )
    if write:
        report.write()
    if output_format is Format.JSON:
        print(json.dumps(_as_json(report), indent=2))
    else:
        if not (write or check):
            print_diff(report)
        _say_nests(report, verbose)
    status = conclude(report, not write, [] if undo else _summary(report))
    raise typer.Exit(status if check or status == ERROR else 0)


def _say_nests(report: "Report", verbose: bool) -> None:
    for nest in report.loops:
        outcome, where = nest.outcome, f"{shown(nest.path)}:{nest.line}"
        for choice in outcome.choices:
            how = "measured" if outcome.is_measured else "estimated"
            gain = f" ({how} {choice.speedup:.2f}x)" if choice.speedup else ""
            say(f"{where}: {choice.schedule.label} for {choice.isa}{gain}")
        if verbose and not outcome.choices:
            say(f"{where}: skipped: {outcome.refusal}")
    for path, reason in report.skipped_files.items() if verbose else ():
        say(f"{shown(path)}: skipped: {reason}")


def _summary(report: "Report") -> list[str]:
    """Nests inside each other count as one."""
    outcomes = [nest.outcome for nest in report.loops]
    outermost, end = list[list[Reason | None]](), (Path(), 0)
    for outcome in outcomes:
        if outcome.site.path != end[0] or outcome.site.offset >= end[1]:
            outermost.append([])
            end = outcome.site.path, outcome.site.end_offset
        outermost[-1].append(outcome.refusal.reason if outcome.refusal and not outcome.choices else None)
    new = sum(None in reasons for reasons in outermost)
    kept = sum(Reason.HAS_COPY in reasons and None not in reasons for reasons in outermost)
    folded = sum(Reason.FOLDED_BY_CALLER in x and {None, Reason.HAS_COPY}.isdisjoint(x) for x in outermost)
    summary = [f"{new} of {counted(len(outermost), 'nest')} rewritten{f', {kept} already' * bool(kept)}."]
    if folded:
        summary.append(
            f"A later caller could change how a multiply-add is rounded in {folded} more; build with"
            " CC=neurovec-cc, which sees the callers, or allow it with --fp-reorder."
        )
    return summary


def _as_json(report: "Report") -> dict[str, Any]:
    return {
        "version": 1,
        "nests": list(map(_nest_as_json, report.loops)),
        "changed": [shown(change.path) for change in report.changes],
        "diff": diff_as_text(report),
        **problems_as_json(report),
    }


def _nest_as_json(nest: "LoopReport") -> dict[str, Any]:
    outcome = nest.outcome
    rewrites = [
        {"schedule": str(choice.schedule), **choice_as_json(choice, outcome.is_measured)}
        for choice in outcome.choices
    ]
    return {
        "path": shown(nest.path),
        "line": nest.line,
        "column": nest.column,
        "function": outcome.site.function,
        "rewrites": rewrites,
        "reason": None if rewrites else str(outcome.refusal),
    }
