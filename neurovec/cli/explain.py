"""`neurovec explain`"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurovec import settings
from neurovec.cli.annotate import hint_as_json, loop_as_json, problems_as_json
from neurovec.cli.choosing import AnyCpu, FpReorder, Measure, ModelDir, Profile
from neurovec.cli.common import (
    ERROR,
    BuildDir,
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
from neurovec.toolchain.factors import Factors

if TYPE_CHECKING:
    from neurovec.annotate.wrapped import NestReport
    from neurovec.explain.run import Explanation
    from neurovec.explain.unlocks import Unlock


def explain(
    ctx: typer.Context,
    paths: Paths,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with the source and heat maps instead.")
    ] = None,
    fp_reorder: FpReorder = None,
    model: ModelDir = None,
    measure: Measure = False,
    profile: Profile = None,
    any_cpu: AnyCpu = None,
    build_dir: BuildDir = None,
    exclude: Exclude = None,
    cc: Compiler = None,
    jobs: Jobs = None,
    output_format: OutputFormat = Format.TEXT,
    code: Annotated[bool, typer.Option("--code/--no-code", help="Print the code of each rewrite.")] = True,
) -> None:
    """Say what LLVM and the model make of each loop, and what would get it vectorized."""
    from neurovec.annotate.options import annotation_options
    from neurovec.explain import run as explaining
    from neurovec.files import write_whole

    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise NeurovecError(f"--html {html}: that file would be overwritten; name a page, such as loops.html")
    excludes = ((Path.cwd(), tuple(exclude or ())),)
    given = settings.Settings(
        cc, None, model or settings.DEFAULT_MODEL, build_dir, fp_reorder, excludes, any_cpu
    )
    if model is None:  # A model from the settings counts, but not a hint or a plan, which have no opinions.
        given = replace(given, model=settings.resolve(settings.Settings(), *paths).model or given.model)
    with annotation_options(given, paths, compiler_flags(ctx), measure, profile, jobs, track) as options:
        loops, report = explaining.explain(paths, options, track)
    hinted = sum(bool(explanation.outcome.choices) for explanation in loops)
    unlocked = sum(bool(explanation.unlocks) for explanation in loops)
    summary = f"{counted(len(loops), 'loop')}: {hinted} would get a hint, and {unlocked} could be unlocked."
    if nests := explaining.shown_nests(report):
        summary += (
            f" The wrapper would rewrite {counted(sum(bool(nest.schedule) for nest in nests), 'nest')}."
        )
    if html and report.project:
        from neurovec.explain.page import render

        write_whole(html, render(loops, nests, report.project.texts, summary).encode(errors="replace"))
    if output_format is Format.JSON:
        found = {"loops": list(map(_as_json, loops)), "nests": list(map(_nest_as_json, nests))}
        print(json.dumps({"version": 1, **found, **problems_as_json(report)}, indent=2))
    elif not html:
        _print_nests([nest for nest in nests if nest.schedule], code)
        _print_loops(loops)
        _print_nests([nest for nest in nests if not nest.schedule], code)
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in report.notes), *map(str, report.errors), summary):
        say(line)
    raise typer.Exit(ERROR if report.errors else 0)


def _print_loops(loops: Sequence["Explanation"]) -> None:
    for explanation in loops:
        typer.secho(
            f"{shown(explanation.loop.path)}:{explanation.loop.line}: in {explanation.outcome.site.function}",
            bold=True,
        )
        rows = [("profile", explanation.heat), ("LLVM", explanation.llvm), ("neurovec", explanation.choice)]
        _print_rows([*rows, *(("to unlock", text) for text in explanation.suggestions)])


def _print_nests(nests: Sequence["NestReport"], with_code: bool) -> None:
    from neurovec.explain.words import what_becomes_of

    for nest in nests:
        typer.secho(f"{shown(nest.site.path)}:{nest.site.line}: the nest in {nest.site.function}", bold=True)
        others = [
            f"{schedule}, {gain:.2f}x"
            for schedule, gain in nest.speedups.items()
            if schedule != nest.schedule
        ]
        rows = [("neurovec", what_becomes_of(nest))]
        for label, lines in (("considered", others), ("code", nest.code if with_code else ())):
            rows += [("" if number else label, line) for number, line in enumerate(lines)]
        _print_rows(rows)


def _print_rows(rows: Sequence[tuple[str, str | None]]) -> None:
    for label, text in rows:
        if text:
            typer.echo(f"  {typer.style(f'{label:10}', dim=True)} {text}")
    typer.echo()


def _nest_as_json(nest: "NestReport") -> dict[str, Any]:
    return {
        "path": shown(nest.site.path),
        "line": nest.site.line,
        "column": nest.site.column,
        "function": nest.site.function,
        "instruction_set": nest.isa,
        "schedule": nest.schedule and str(nest.schedule),
        "reason": None if nest.schedule else str(nest.refusal),
        "speedups": {str(schedule): round(gain, 2) for schedule, gain in nest.speedups.items()},
        "code": "\n".join(nest.code) or None,
    }


def _as_json(explanation: "Explanation") -> dict[str, Any]:
    heat = explanation.outcome.heat
    return loop_as_json(explanation.loop) | {
        "rewritten_nest": explanation.nest and explanation.nest.site.line,
        "why_scalar": explanation.why_scalar,
        "unlocks": list(map(_unlock_as_json, explanation.unlocks, explanation.suggestions)),
        "speedups": {str(schedule): round(gain, 2) for schedule, gain in explanation.speedups.items()},
        "is_measured": explanation.outcome.is_measured,
        "profile": heat and {"share": heat.share, "trips": heat.trips},
    }


def _unlock_as_json(unlock: "Unlock", text: str) -> dict[str, Any]:
    factors = unlock.result if isinstance(unlock.result, Factors) else unlock.result.factors
    return {
        "changes": unlock.changes,
        "pointers": unlock.pointers,
        **(hint_as_json(factors) if factors else {"schedule": str(unlock.result)}),
        "text": text,
        "predicted_speedup": unlock.speedup and round(unlock.speedup, 2),
    }
