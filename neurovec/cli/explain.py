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
    counted,
    say,
    track,
)
from neurovec.errors import NeurovecError, shown

if TYPE_CHECKING:
    from neurovec.explain.run import Explanation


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
    hinted = sum(bool(each.loop.verdict.hints) for each in loops)
    unlocked = sum(bool(each.unlocks) for each in loops)
    summary = f"{counted(len(loops), 'loop')}: {hinted} would get a hint, and {unlocked} could be unlocked."
    if html and report.project:
        from neurovec.explain.page import render

        write_whole(html, render(loops, report.project.texts, summary).encode(errors="replace"))
    if output_format is Format.JSON:
        print(
            json.dumps(
                {"version": 1, "loops": list(map(_as_json, loops)), **problems_as_json(report)}, indent=2
            )
        )
    elif not html:
        _print_loops(loops)
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in report.notes), *map(str, report.errors), summary):
        say(line)
    raise typer.Exit(ERROR if report.errors else 0)


def _print_loops(loops: Sequence["Explanation"]) -> None:
    for each in loops:
        typer.secho(
            f"{shown(each.loop.path)}:{each.loop.line}: in {each.loop.verdict.site.function}", bold=True
        )
        rows = [("profile", each.heat), ("LLVM", each.llvm), ("neurovec", each.choice)]
        for label, text in (*rows, *(("to unlock", text) for text in each.suggestions)):
            if text:
                typer.echo(f"  {typer.style(f'{label:10}', dim=True)} {text}")
        typer.echo()


def _as_json(each: "Explanation") -> dict[str, Any]:
    heat = each.loop.verdict.heat
    unlocks = [
        {"changes": x.changes, "pointers": x.pointers, **hint_as_json(x.outcome), "text": text}
        | {"predicted_speedup": x.speedup and round(x.speedup, 2)}
        for x, text in zip(each.unlocks, each.suggestions, strict=True)
    ]
    return loop_as_json(each.loop) | {
        "why_scalar": each.why_scalar,
        "unlocks": unlocks,
        "speedups": {str(hint): round(gain, 2) for hint, gain in each.gains.items()},
        "is_measured": each.loop.verdict.is_measured,
        "profile": heat and {"share": heat.share, "trips": heat.trips},
    }
