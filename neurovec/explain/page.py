"""The explanations as one page, with no script and no outside resource."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from neurovec.errors import shown
from neurovec.explain.run import Explanation
from neurovec.toolchain.factors import COUNTS, WIDTHS, Factors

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


def render(explanations: Sequence[Explanation], texts: Mapping[Path, bytes], summary: str) -> str:
    lines = {
        path: texts[path].splitlines() for path in {each.loop.verdict.site.path for each in explanations}
    }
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
        place=lambda each: f"{shown(each.loop.path)}:{each.loop.line}",
        source=lambda each: _source(each, lines[each.loop.verdict.site.path]),
        cell=_cell,
        widths=WIDTHS,
        counts=COUNTS,
    )


def _source(each: Explanation, lines: Sequence[bytes]) -> list[Line]:
    verdict, site = each.loop.verdict, each.loop.verdict.site
    last = min(site.end_line + 1, site.line + _MAX_LOOP_LINES, len(lines))
    shown_lines = []
    for number in range(max(1, site.line - _CONTEXT_LINES), last + 1):
        text = lines[number - 1].decode("utf-8-sig", "replace")
        if number == site.line:
            indent = text[: len(text) - len(text.lstrip())]
            shown_lines += [Line(None, indent + hint.hint.pragma, "hint") for hint in verdict.in_order()]
        kind = "loop" if site.line <= number <= site.end_line else "around"
        shown_lines.append(Line(number + each.loop.line - site.line, text, kind))
    return shown_lines


def _cell(each: Explanation, width: int, count: int) -> Cell:
    hint, verdict = Factors(width, count), each.loop.verdict
    if hint == verdict.llvm:
        return Cell("LLVM", "own", "LLVM's own choice")
    if (gain := each.gains.get(hint)) is None:
        return Cell("", "barred", verdict.candidates[0].gate.objection(hint) or "not timed")
    chosen = next((speedup or gain for x, speedup in verdict.hints.items() if x.hint == hint), None)
    gain = chosen or gain
    shade = min(_SHADES, math.ceil(abs(math.log(gain)) / _SHADE_STEP - 0.2))
    return Cell(
        f"{gain:.2f}", f"{'up' if gain > 1 else 'down'}{shade}{' chosen' * bool(chosen)}", f"hint {hint}"
    )
