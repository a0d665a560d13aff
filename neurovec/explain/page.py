"""Render the explanations as one page, with no script and no outside resource. CSS does the filtering."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from neurovec.annotate.report import LoopReport
from neurovec.edit.stored import pragma
from neurovec.errors import shown
from neurovec.explain.explanation import Explanation
from neurovec.explain.remedies import Way
from neurovec.files import read_source
from neurovec.refusal import Refusal
from neurovec.toolchain.factors import COUNTS, WIDTHS
from neurovec.transform.schedule import Schedule

_CONTEXT_LINES, _MAX_LOOP_LINES = 3, 80
_SHADES = 4
_SHADE_STEP = math.log(1.15)
_FILTERS = {
    "Remedy": {
        "same-bits": "Same bits",
        "wrapper": "A rewrite",
        "hint": "A hint",
        "by-hand": "By hand",
        "flag": "A flag",
        "only-reorder": "Only reordering",
        "no-remedy": "None known",
    },
    "LLVM": {"scalar": "Keeps it scalar", "vector": "Vectorizes it", "gone": "Unrolls, drops it"},
    "Estimated gain": {"gain-1": "1.1x or more", "gain-2": "2x or more", "gain-4": "4x or more"},
    "Kind": {"loop": "Loops", "algorithm": "Algorithms"},
}
"""Each option, by the class of the cards that it shows."""
_GAINS = {"gain-1": 1.1, "gain-2": 2, "gain-4": 4}


class Line(NamedTuple):
    number: int | None
    text: str
    kind: str


class Cell(NamedTuple):
    text: str
    classes: str
    title: str


class Card(NamedTuple):
    anchor: str
    classes: list[str]
    """None of them holds a user's text."""
    explanation: Explanation
    source: list[Line]
    nest_anchor: str | None
    """That of the card with the code of the rewrite that it is part of."""

    @property
    def code(self) -> tuple[str, str]:
        """The rewrite up to the last test of its guard, and its loops."""
        lines = self.explanation.nest.code if self.explanation.nest else ()
        end = max((number for number, line in enumerate(lines, 1) if "return 0;" in line), default=0)
        return "\n".join(lines[:end]), "\n".join(lines[end:])

    @property
    def gain(self) -> str:
        best = self.explanation.best
        return "" if best is None else f"{best.speedup:.1f}x" if best.speedup else "?"


def render(explanations: Sequence[Explanation], texts: Mapping[Path, bytes], summary: str) -> str:
    names = sorted({shown(explanation.path) for explanation in explanations})
    files = {name: f"file-{number}" for number, name in enumerate(names)}
    anchors = [f"loop-{number}" for number in range(len(explanations))]
    with_code = {
        x.nest.site.key: at for at, x in zip(anchors, explanations, strict=True) if x.nest and x.shows_nest
    }
    plain = functools.cache(lambda path: texts[path].splitlines())
    on_disk = functools.cache(lambda path: read_source(path).splitlines())
    cards = [
        Card(
            at,
            [files[shown(x.path)], *_classes(x)],
            x,
            _source(x, plain, on_disk),
            with_code[x.nest.site.key] if x.nest else None,
        )
        for at, x in zip(anchors, explanations, strict=True)
    ]
    by_file: dict[str, list[Card]] = {name: [] for name in names}
    for card in sorted(cards, key=lambda card: card.explanation.line):
        by_file[shown(card.explanation.path)].append(card)
    filters = {**_FILTERS, "File": {tag: name for name, tag in files.items()}}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        summary=summary,
        cards=cards,
        by_file=by_file,
        filters=filters,
        count=lambda tag: sum(tag in card.classes for card in cards),
        has_profile=any(explanation.share for explanation in explanations),
        cell=_cell,
        widths=WIDTHS,
        counts=COUNTS,
    )


def _classes(explanation: Explanation) -> list[str]:
    ways, best = {remedy.way for remedy in explanation.remedies}, explanation.best
    return [
        "algorithm" if explanation.algorithm else "loop",
        "scalar" if explanation.causes else "vector" if explanation.verdict else "gone",
        "same-bits" if ways - {Way.REORDER} else "only-reorder" if ways else "no-remedy",
        *sorted(way.replace(" ", "-") for way in ways),
        *(tag for tag, least in _GAINS.items() if best and (best.speedup or 0) >= least),
    ]


def _source(
    explanation: Explanation, plain: Callable[[Path], list[bytes]], on_disk: Callable[[Path], list[bytes]]
) -> list[Line]:
    """The nest beside its rewrite, or else the loop with the hints that it would get."""
    if explanation.shows_nest and (nest := explanation.nest):
        return _excerpt(on_disk(nest.site.path), nest.site.line, nest.site.end_line)
    if explanation.loop:
        return _with_hints(explanation.loop, plain(explanation.loop.outcome.site.path))
    return _excerpt(on_disk(explanation.path), explanation.line, explanation.line, _CONTEXT_LINES)


def _excerpt(lines: Sequence[bytes], first: int, last: int, after: int = 1) -> list[Line]:
    numbers = range(
        max(1, first - _CONTEXT_LINES), min(last + after, first + _MAX_LOOP_LINES, len(lines)) + 1
    )
    return [
        Line(
            number,
            lines[number - 1].decode("utf-8-sig", "replace"),
            "" if first <= number <= last else "around",
        )
        for number in numbers
    ]


def _with_hints(loop: LoopReport, lines: Sequence[bytes]) -> list[Line]:
    site, shown_lines = loop.outcome.site, list[Line]()
    for line in _excerpt(lines, site.line, site.end_line):
        if line.number == site.line:
            indent = line.text[: len(line.text) - len(line.text.lstrip())]
            shown_lines += [Line(None, indent + pragma(x.clauses), "pragma") for x in loop.outcome.pragmas]
        shown_lines.append(line._replace(number=(line.number or 0) + loop.line - site.line))
    return shown_lines


def _cell(explanation: Explanation, width: int, count: int) -> Cell:
    assert explanation.loop is not None
    schedule, outcome = Schedule.of_factors((width, count)), explanation.loop.outcome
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
