"""Render the explanations as one page, with no script and no outside resource."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from neurovec.annotate.wrapped import NestReport
from neurovec.edit.stored import pragma
from neurovec.errors import shown
from neurovec.explain.run import Explanation
from neurovec.explain.words import what_becomes_of
from neurovec.files import read_source
from neurovec.refusal import Refusal
from neurovec.toolchain.factors import COUNTS, WIDTHS
from neurovec.transform.schedule import Schedule

_CONTEXT_LINES, _MAX_LOOP_LINES = 3, 40
_SHADES = 4
_SHADE_STEP = math.log(1.15)


class Line(NamedTuple):
    number: int | None
    text: str
    kind: str


class Cell(NamedTuple):
    text: str
    classes: str
    title: str


def render(
    explanations: Sequence[Explanation],
    nests: Sequence[NestReport],
    texts: Mapping[Path, bytes],
    summary: str,
) -> str:
    paths = {explanation.outcome.site.path for explanation in explanations}
    lines = {path: texts[path].splitlines() for path in paths}
    on_disk = {path: read_source(path).splitlines() for path in {nest.site.path for nest in nests}}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        summary=summary,
        loops=explanations,
        place=lambda explanation: f"{shown(explanation.loop.path)}:{explanation.loop.line}",
        source=lambda explanation: _source(explanation, lines[explanation.outcome.site.path]),
        nests=nests,
        shown=shown,
        verdict=what_becomes_of,
        nest_source=lambda nest: _nest_source(nest, on_disk[nest.site.path]),
        cell=_cell,
        widths=WIDTHS,
        counts=COUNTS,
    )


def _source(explanation: Explanation, lines: Sequence[bytes]) -> list[Line]:
    site = explanation.outcome.site
    last = min(site.end_line + 1, site.line + _MAX_LOOP_LINES, len(lines))
    shown_lines = []
    for number in range(max(1, site.line - _CONTEXT_LINES), last + 1):
        text = lines[number - 1].decode("utf-8-sig", "replace")
        if number == site.line:
            indent = text[: len(text) - len(text.lstrip())]
            shown_lines += [
                Line(None, indent + pragma(hint.clauses), "hint") for hint in explanation.outcome.pragmas
            ]
        kind = "loop" if site.line <= number <= site.end_line else "around"
        shown_lines.append(Line(number + explanation.loop.line - site.line, text, kind))
    return shown_lines


def _nest_source(nest: NestReport, lines: Sequence[bytes]) -> list[Line]:
    first = nest.site.line
    own = lines[first - 1 : min(nest.site.end_line, first + _MAX_LOOP_LINES)]
    return [
        Line(number, text.decode("utf-8-sig", "replace"), "loop") for number, text in enumerate(own, first)
    ]


def _cell(explanation: Explanation, width: int, count: int) -> Cell:
    schedule, outcome = Schedule.of_factors((width, count)), explanation.outcome
    if schedule.factors == outcome.llvm:
        return Cell("LLVM", "own", "LLVM's own choice")
    if (gain := explanation.speedups.get(schedule)) is None:
        checked = schedule.check(outcome.candidates[0].subject)
        return Cell("", "barred", str(checked) if isinstance(checked, Refusal) else "not timed")
    chosen = next((choice.speedup or gain for choice in outcome.choices if choice.schedule == schedule), None)
    gain = chosen or gain
    shade = min(_SHADES, math.ceil(abs(math.log(gain)) / _SHADE_STEP - 0.2))
    return Cell(
        f"{gain:.2f}", f"{'up' if gain > 1 else 'down'}{shade}{' chosen' * bool(chosen)}", schedule.label
    )
