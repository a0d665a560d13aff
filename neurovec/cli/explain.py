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
    from neurovec.annotate.report import LoopReport
    from neurovec.annotate.wrapped import NestReport
    from neurovec.explain.explanation import Explanation
    from neurovec.explain.unlocks import Unlock


def explain(
    ctx: typer.Context,
    paths: Paths,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a page with an index, filters and the code instead."),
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
    """Say what LLVM does with each loop and why, and what would make it faster."""
    from neurovec.annotate.options import annotation_options
    from neurovec.explain import run as explaining
    from neurovec.files import write_whole
    from neurovec.rewrite.run import plan_rewrites

    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise NeurovecError(f"--html {html}: that file would be overwritten; name a page, such as loops.html")
    excludes = ((Path.cwd(), tuple(exclude or ())),)
    given = settings.Settings(
        cc, None, model or settings.DEFAULT_MODEL, build_dir, fp_reorder, excludes, any_cpu
    )
    if model is None:  # A model from the settings counts, but not a hint or a plan, which have no opinions.
        given = replace(given, model=settings.resolve(settings.Settings(), *paths).model or given.model)
    with annotation_options(given, paths, compiler_flags(ctx), measure, profile, jobs, track) as options:
        found, report = explaining.explain(paths, options, track, plan_rewrites)
    summary = _summary(found)
    if html and report.project:
        from neurovec.explain.page import render

        write_whole(html, render(found, report.project.texts, summary).encode(errors="replace"))
    if output_format is Format.JSON:
        lists = {
            "loops": [
                _loop_as_json(explanation, explanation.loop) for explanation in found if explanation.loop
            ],
            "nests": list(map(_nest_as_json, explaining.shown_nests(report))),
            "algorithms": [_call_as_json(explanation) for explanation in found if explanation.algorithm],
        }
        print(json.dumps({"version": 1, **lists, **problems_as_json(report)}, indent=2))
    elif not html:
        _print(found, code)
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in report.notes), *map(str, report.errors), summary):
        say(line)
    raise typer.Exit(ERROR if report.errors else 0)


def _summary(found: Sequence["Explanation"]) -> str:
    calls = sum(bool(explanation.algorithm) for explanation in found)
    looked_at = counted(len(found) - calls, "loop") + f" and {counted(calls, 'standard algorithm')}" * bool(
        calls
    )
    remedies = [explanation.remedies for explanation in found]
    keeping = sum(any(remedy.keeps_bits for remedy in own) for own in remedies)
    reordering = sum(map(bool, remedies)) - keeping
    summary = f"{looked_at}: {keeping} could be faster with the same bits"
    summary += f", and {reordering} more by reordering floating point." if reordering else "."
    hinted = sum(bool(explanation.loop and explanation.loop.outcome.choices) for explanation in found)
    nests = counted(len({nest.site.key for explanation in found for nest in explanation.rewrites}), "nest")
    return (
        f"{summary} The wrapper would rewrite {nests}, and `annotate` would hint {counted(hinted, 'loop')}."
    )


def _print(found: Sequence["Explanation"], with_code: bool) -> None:
    for explanation in found:
        typer.secho(f"{explanation.place}: {explanation.title}", bold=True)
        rows = explanation.rows
        steps = [f"{step} {words}" for step, words in explanation.steps]
        if steps and explanation.nest:
            steps.insert(0, str(explanation.nest.schedule))
        for label, lines in (("schedule", steps), ("considered", explanation.considered)):
            rows += [("" if number else label, line) for number, line in enumerate(lines)]
        for label, text in rows:
            typer.echo(f"  {typer.style(f'{label:10}', dim=True)} {text}")
        typer.echo()
    for explanation in found if with_code else ():
        if explanation.shows_nest and (nest := explanation.nest):
            typer.secho(f"{shown(explanation.path)}:{nest.site.line}: the rewritten code", bold=True)
            typer.echo("".join(f"  {line}\n" for line in nest.code))


def _nest_as_json(nest: "NestReport") -> dict[str, Any]:
    from neurovec.explain.steps import in_words

    return {
        "path": shown(nest.site.path),
        "line": nest.site.line,
        "column": nest.site.column,
        "function": nest.site.function,
        "instruction_set": nest.isa,
        "schedule": nest.schedule and str(nest.schedule),
        "steps": [{"step": step, "text": words} for step, words in in_words(nest)],
        "reason": None if nest.schedule else str(nest.refusal),
        "speedups": {str(schedule): round(gain, 2) for schedule, gain in nest.speedups.items()},
        "code": "\n".join(nest.code) or None,
    }


def _loop_as_json(explanation: "Explanation", loop: "LoopReport") -> dict[str, Any]:
    heat, nest, lone = loop.outcome.heat, explanation.nest, explanation.lone
    return loop_as_json(loop) | {
        **_advice_as_json(explanation),
        "rewritten_nest": nest and nest.site.line,
        "why_no_rewrite": str(lone.refusal) if lone and not nest else None,
        "speedups": {str(schedule): round(gain, 2) for schedule, gain in explanation.speedups.items()},
        "is_measured": loop.outcome.is_measured,
        "profile": heat and {"share": heat.share, "trips": heat.trips},
    }


def _call_as_json(explanation: "Explanation") -> dict[str, Any]:
    return {
        "path": shown(explanation.path),
        "line": explanation.line,
        "column": explanation.column,
        "function": explanation.function,
        "algorithm": explanation.algorithm,
        "llvm": explanation.verdict and hint_as_json(explanation.verdict.factors),
        **_advice_as_json(explanation),
    }


def _advice_as_json(explanation: "Explanation") -> dict[str, Any]:
    return {
        "why_scalar": explanation.why_scalar,
        "causes": [{"kind": cause.kind.name.lower(), "names": cause.names} for cause in explanation.causes],
        "remedies": [
            {
                "way": remedy.way,
                "keeps_bits": remedy.keeps_bits,
                "speedup": remedy.speedup and round(remedy.speedup, 2),
                "text": remedy.text,
            }
            for remedy in explanation.remedies
        ],
        "unlocks": [_unlock_as_json(unlock, explanation.lone) for unlock in explanation.unlocks],
    }


def _unlock_as_json(unlock: "Unlock", lone: "NestReport | None") -> dict[str, Any]:
    from neurovec.explain.remedies import of_unlock

    factors = unlock.result if isinstance(unlock.result, Factors) else unlock.result.factors
    return {
        "changes": unlock.changes,
        "pointers": unlock.pointers,
        **(hint_as_json(factors) if factors else {"schedule": str(unlock.result)}),
        "text": of_unlock(unlock, lone).text,
        "predicted_speedup": unlock.speedup and round(unlock.speedup, 2),
    }
