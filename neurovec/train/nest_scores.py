"""Score choices for nests against the best schedule, on times that no choice has seen."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurovec.agents.rewrite_model import RewriteModel
from neurovec.codegen.size_tests import fewest_iterations
from neurovec.measure.nests.job import Times
from neurovec.model_card import HINTS, TILES, kind_of
from neurovec.pipeline.describe_nest import BY_THE_RULE
from neurovec.pipeline.measured import proven
from neurovec.tables import markdown_table
from neurovec.train.nest_data import NestRow
from neurovec.train.score import interval, resampled
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import LEAST_SPEEDUP

Choices = Sequence[str | None]
_MOST_OF_A_FILE = 25
"""A machine-written source may hold hundreds that are much alike."""
_UNCHANGED = Times("ignored")


class Example(NamedTuple):
    row: NestRow
    """Choices are made from this."""
    scored: Mapping[str, Times]
    """They are scored on a run at other addresses if there is one, and else on the row's other rounds."""
    again: Mapping[str, Times]
    """The run in which `--measure` confirms a choice. With fewer than three, that is the row's own."""

    @property
    def is_lone(self) -> bool:
        return bool(self.row.description and "lone" in self.row.description.features)

    @property
    def is_search(self) -> bool:
        return bool(self.row.description and "exits" in self.row.description.features)

    @property
    def kind(self) -> str:
        return TILES if self.row.untiled else kind_of(self.row.isa, self.is_lone)

    def tiny(self, choice: str) -> int:
        """How many of its sizes are too small for any copy to run. A hint holds at them all."""
        fewest = fewest_iterations(self.is_lone)
        return 0 if is_hint(choice) else sum(math.prod(trips) < fewest for trips in self.row.sizes)

    def gain(self, choice: str | None) -> float:
        return math.log(self.scored.get(choice or "", _UNCHANGED).speedup("score"))

    def is_harmed_by(self, choice: str | None) -> bool:
        return self.scored.get(choice or "", _UNCHANGED).harms


class Score(NamedTuple):
    changed: int
    speedup: float
    share: float
    """Of the best schedule's log speed-up."""
    share_interval: tuple[float, float]
    harmed: float
    """The share of the nests that are over 10% slower at some size."""


def is_hint(choice: str) -> bool:
    return not Schedule.parse(choice).is_rewrite


def examples(rows: Iterable[NestRow]) -> list[Example]:
    """Of nests that the model is told the same about, such as a routine for each type, one is kept."""
    runs: dict[object, list[NestRow]] = {}
    for row in sorted((row for row in rows if row.times), key=lambda row: row.seed):
        runs.setdefault(row.key, []).append(row)
    distinct = {(own[0].cpu, own[0].shape): own for own in reversed(runs.values())}
    found, counts = [], Counter[tuple[object, ...]]()
    for own in reversed(distinct.values()):
        counts[file := (own[0].cpu, own[0].family, own[0].nest.partition(":")[0], bool(own[0].untiled))] += 1
        found += [Example(own[0], own[-1].times, own[len(own) > 2].times)] * (counts[file] <= _MOST_OF_A_FILE)
    return found


def by_brute_force(nests: Sequence[Example]) -> Choices:
    """The fastest on the whole, even if it loses at some size."""
    speedups = (
        {None: 1.0} | {x: own.speedup("choose") for x, own in nest.row.times.items()} for nest in nests
    )
    return [max(own, key=own.__getitem__) for own in speedups]


def by_measuring(nests: Sequence[Example]) -> Choices:
    """`rewrite --measure` times no hints, and `annotate --measure` nothing else."""

    def parsed(row: NestRow, times: Mapping[str, Times]) -> dict[Schedule, Times]:
        schedules = {Schedule.parse(x): own for x, own in times.items()}
        return {x: own for x, own in schedules.items() if x.is_rewrite or row.loop}

    picks = (proven(parsed(x.row, x.row.times), parsed(x.row, x.again)) for x in nests)
    return [str(own[0]) if own else None for own in picks]


def by_cost_rule(nests: Sequence[Example]) -> Choices:
    def choice(row: NestRow) -> str | None:
        if row.untiled and row.description:
            return next((x for x, own in row.description.candidates.items() if BY_THE_RULE in own), None)
        return next((x for x, own in row.estimates.items() if own >= LEAST_SPEEDUP), None)

    return [choice(nest.row) for nest in nests]


def by_agent(model: RewriteModel, nests: Sequence[Example]) -> Choices:
    """As `RewritePolicy` chooses."""
    verdicts, choices = model.judge([nest.row.description for nest in nests if nest.row.description]), []
    for nest, verdict, rule in zip(nests, verdicts, by_cost_rule(nests), strict=True):
        version = rule if rule and Schedule.parse(rule).is_for_some_sizes else None
        is_covered = nest.kind in model.coverage and not nest.is_search
        trusted = (x for x in verdict.trusted if HINTS in model.coverage or not is_hint(x))
        choices.append(next(trusted, version) if is_covered else rule)
    return choices


def score(nests: Sequence[Example], choices: Choices) -> Score:
    gains, best = (np.array(list(map(Example.gain, nests, own))) for own in (choices, by_brute_force(nests)))
    weights = resampled([f"{nest.row.family} {nest.row.nest.partition(':')[0]}" for nest in nests])
    return Score(
        sum(map(bool, choices)),
        float(np.exp(gains.mean())),
        float(gains.sum() / max(best.sum(), 1e-9)),
        interval(weights @ gains / (weights @ best).clip(min=1e-9)),
        sum(map(Example.is_harmed_by, nests, choices)) / len(nests),
    )


def comparison(model: RewriteModel, nests: Sequence[Example], label: str) -> str:
    choices = {"The cost rule": by_cost_rule(nests), "The agent": by_agent(model, nests)}
    return table(nests, choices, label, "Tiled" if nests[0].row.untiled else "Changed")


def table(nests: Sequence[Example], choices: Mapping[str, Choices], subject: str, changed: str) -> str:
    choices = {**choices, "`--measure`": by_measuring(nests), "Brute force": by_brute_force(nests)}
    rows = []
    for name, own in choices.items():
        count, speedup, share, (low, high), harmed = score(nests, own)
        shares = f"{share:.0%} ({100 * low:.0f} to {100 * high:.0f})"
        rows.append([name, count, f"{speedup:.3f}x", shares, f"{harmed:.1%}"])
    controls = sum(bool(nest.row.control and nest.row.control.harms) for nest in nests) / len(nests)
    rows.append(["A copy of the source", "", "", "", f"{controls:.1%}"])
    return markdown_table(
        [f"{len(nests)} {subject}, chosen by", changed, "Speed-up", "Share", "Harmed"], rows
    )
