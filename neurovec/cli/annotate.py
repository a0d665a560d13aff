"""`neurovec annotate`"""

import enum
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.cli.changes import conclude, diff_as_text, print_diff
from neurovec.cli.choosing import AnyCpu, FpReorder, Measure, ModelDir, PlanFile, Profile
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
    say,
    track,
)
from neurovec.cli.extras import THROUGHPUT_PACKAGES, require
from neurovec.errors import NeurovecError, counted, shown
from neurovec.toolchain.factors import Factors

if TYPE_CHECKING:
    from neurovec.annotate.report import LoopReport, Report
    from neurovec.pipeline.outcome import Choice


class Agent(enum.StrEnum):
    BANDIT = "bandit"
    THROUGHPUT = "throughput"


def annotate(
    ctx: typer.Context,
    paths: Paths,
    check: Check = False,
    diff: Diff = False,
    fp_reorder: FpReorder = None,
    hint: Annotated[
        str | None, typer.Option(metavar="VF,IF", help="Use this hint wherever it is safe, not the model's.")
    ] = None,
    model: ModelDir = None,
    agent: Annotated[
        Agent, typer.Option(help="Or rank hints by `neurovec ir throughput`, which needs the [train] extra.")
    ] = Agent.BANDIT,
    measure: Measure = False,
    plan: PlanFile = None,
    profile: Profile = None,
    any_cpu: AnyCpu = None,
    build_dir: BuildDir = None,
    exclude: Exclude = None,
    cc: Compiler = None,
    jobs: Jobs = None,
    output_format: OutputFormat = Format.TEXT,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Say why each loop is skipped.")] = False,
) -> None:
    """Add loop hints to C and C++ files, in place."""
    from neurovec.annotate.options import annotation_options
    from neurovec.annotate.run import plan_annotation
    from neurovec.pipeline.policy import LeaveAlone

    excludes = ((Path.cwd(), tuple(exclude or ())),)
    given = settings.Settings(cc, hint, model, build_dir, fp_reorder, excludes, any_cpu, plan)
    if (by_throughput := agent is Agent.THROUGHPUT) and (hint or plan or measure):
        raise NeurovecError("--agent throughput takes no --hint, --plan or --measure")
    flags, placeholder = compiler_flags(ctx), LeaveAlone() if by_throughput else None
    with annotation_options(given, paths, flags, measure, profile, jobs, track, placeholder) as options:
        if by_throughput:
            require("the throughput agent", THROUGHPUT_PACKAGES)
            from neurovec.ir.throughput_agent import with_throughput_agent

            options = with_throughput_agent(options, paths, model, track)
        report = plan_annotation(paths, options, track)
    if not (check or diff):
        report.write()
    if output_format is Format.JSON:
        print(json.dumps(_as_json(report, diff), indent=2))
    elif diff:
        print_diff(report)
        for line in _loop_lines(report, verbose) if verbose else ():
            say(line)  # The patch stays one that `patch` reads.
    else:
        for line in _loop_lines(report, verbose):
            print(line)
    raise typer.Exit(conclude(report, check or diff, _summary(report)))


def _loop_lines(report: "Report", verbose: bool) -> Iterator[str]:
    for loop in report.loops:
        outcome, where = loop.outcome, f"{shown(loop.path)}:{loop.line}"
        for choice in outcome.choices:
            details, speedup = [f"LLVM picks {outcome.llvm}"], choice.speedup
            details += (
                [f"{'measured' if outcome.is_measured else 'predicted'} {speedup:.2f}x"] if speedup else []
            )
            details += ["reorders floating point"] if choice.reorders_fp else []
            yield f"{where}: {choice.schedule.label} for {choice.isa} ({'; '.join(details)})"
        if verbose and outcome.not_measured:
            yield f"{where}: left to the model: {outcome.not_measured}"
        if verbose and not outcome.choices:
            yield f"{where}: skipped: {outcome.refusal}"
    for path, reason in report.skipped_files.items() if verbose else ():
        yield f"{shown(path)}: skipped: {reason}"


def _summary(report: "Report") -> list[str]:
    hinted = sum(bool(loop.outcome.choices) for loop in report.loops)
    unlockable = sum(loop.outcome.unlockable for loop in report.loops)
    more = f"; --fp-reorder would unlock {unlockable} more" if unlockable else ""
    summary = [f"{hinted} of {counted(len(report.loops), 'loop')} hinted{more}."]
    if guessed := sum(bool(loop.outcome.not_measured) for loop in report.loops):
        timed = sum(loop.outcome.is_measured for loop in report.loops)
        summary.append(f"{timed} timed, {guessed} left to the model.")
    if rewritten := sum(bool(nest.schedule) for nest in report.nests):
        summary.append(f"Building with CC=neurovec-cc would also rewrite {counted(rewritten, 'nest')}.")
    return summary


def _as_json(report: "Report", with_diff: bool) -> dict[str, Any]:
    return {
        "version": 1,
        "loops": [loop_as_json(loop) for loop in report.loops],
        "wrapper_rewrites": sum(bool(nest.schedule) for nest in report.nests),
        "changed": [shown(change.path) for change in report.changes],
        **problems_as_json(report),
    } | ({"diff": diff_as_text(report)} if with_diff else {})


def problems_as_json(report: "Report") -> dict[str, Any]:
    return {
        "skipped_files": [{"path": shown(path), "reason": why} for path, why in report.skipped_files.items()],
        "errors": [{"path": shown(e.path), "line": e.line, "cause": e.cause} for e in report.errors],
        "notes": report.notes,
    }


def loop_as_json(loop: "LoopReport") -> dict[str, Any]:
    outcome = loop.outcome
    hints = [
        {
            **(
                hint_as_json(factors)
                if (factors := choice.schedule.factors)
                else {"schedule": str(choice.schedule)}
            ),
            **choice_as_json(choice, outcome.is_measured),
            "reorders_fp": choice.reorders_fp,
        }
        for choice in outcome.choices
    ]
    return {
        "path": shown(loop.path),
        "line": loop.line,
        "column": loop.column,
        "kind": outcome.site.kind,
        "function": outcome.site.function,
        "llvm": outcome.llvm and hint_as_json(outcome.llvm),
        "hints": hints,
        "reason": None if hints else str(outcome.refusal),
        "fp_reorder_unlocks": outcome.unlockable,
        "not_measured": outcome.not_measured,
    }


def choice_as_json(choice: "Choice", is_measured: bool) -> dict[str, Any]:
    speedup = choice.speedup and round(choice.speedup, 2)
    return {
        "instruction_set": choice.isa,
        "predicted_speedup": None if is_measured else speedup,
        "measured_speedup": speedup if is_measured else None,
    }


def hint_as_json(hint: Factors) -> dict[str, int | None]:
    return {"vf": hint.width, "if": hint.interleave or None}
