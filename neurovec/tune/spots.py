"""Find where a program spends its time, and what could be tried there."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.agents.model import first_of_each_width
from neurovec.errors import NeurovecError
from neurovec.frontend.find import IN_A_MACRO, MARKED_OFF
from neurovec.patterns import Excludes, exclusion_rules, matches
from neurovec.pipeline.choosers import Candidate, ModelChooser, PlanChooser
from neurovec.pipeline.decide import Verdict, decide
from neurovec.pipeline.examine import examine
from neurovec.pipeline.pool import project_workers
from neurovec.pipeline.survey import Survey
from neurovec.pipeline.trial import Project
from neurovec.plan import SYMBOL, Entry, LoopEntry, Plan, PollyEntry
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.polly import rewritten_functions, stack_risks
from neurovec.toolchain.probe import Place
from neurovec.toolchain.profile import Heat, read_heat
from neurovec.tune.sampling import Samples, Spot
from neurovec.workers import Track

_HINTS_PER_LOOP = 8
_HOPELESS = 0.75
"""A hint that the model expects to be this slow isn't worth a build."""


@dataclass(frozen=True)
class HotSpot:
    """A loop with hints to try, or a function to try Polly on."""

    choices: tuple[Entry, ...]
    """The likeliest first."""
    units: frozenset[Unit]
    """What must be compiled again for any of them."""
    symbols: frozenset[str]
    """The functions that hold it, after inlining."""
    heat: float
    lines: tuple[Path, range] | None = None
    """A loop's."""

    def samples(self, samples: Samples) -> int:
        if self.lines is None:
            return sum(count for spot, count in samples.items() if spot.symbol in self.symbols)
        path, span = self.lines

        def is_inside(spot: Spot) -> bool:
            # Of a path that -ffile-prefix-map has changed, only the name can be trusted.
            is_near = spot.symbol in self.symbols
            files = (file for file, line in spot.lines if line in span)
            return any(file == path or (is_near and file.name == path.name) for file in files)

        return sum(count for spot, count in samples.items() if is_inside(spot))

    def excludes(self, other: "HotSpot") -> bool:
        """Polly drops the hints in a nest that it rewrites."""
        is_mixed = (self.lines is None) != (other.lines is None)
        return (
            is_mixed and not self.symbols.isdisjoint(other.symbols) and not self.units.isdisjoint(other.units)
        )

    def overlaps(self, other: "HotSpot") -> bool:
        """Whether samples can't tell the two apart."""
        if self.lines and other.lines:
            return self.lines[0] == other.lines[0] and not set(self.lines[1]).isdisjoint(other.lines[1])
        return not self.symbols.isdisjoint(other.symbols)


@dataclass(frozen=True)
class Scout:
    clang: Clang
    model: ModelChooser
    fp_reorder: bool
    with_polly: bool
    excludes: Excludes
    jobs: int
    track: Track
    say: Callable[[str], None]

    def hot_spots(self, units: Sequence[Unit], profile: Path) -> list[HotSpot]:
        with project_workers(Project(self.clang, {}, profile=profile), self.jobs, self.track) as run:
            heats: dict[Unit, dict[Place, Heat]] = dict(
                zip(units, run(_heat, units, "Reading the profile"), strict=True)
            )
        rules = exclusion_rules([(base.resolve(), patterns) for base, patterns in self.excludes])
        hot = {
            x
            for own in heats.values()
            for x, heat in own.items()
            if not heat.is_cold and not matches(x[0], rules)
        }
        texts = {path: path.read_bytes() for path in {place[0] for place in hot} if path.is_file()}
        busy = [unit for unit in units if not hot.isdisjoint(heats[unit])]
        project = Project(self.clang, texts, profile=profile, probes_all=True, reads_ir=self.model.reads_ir)
        with project_workers(project, self.jobs, self.track) as run:
            job = functools.partial(_survey, hot=hot, with_polly=self.with_polly)
            surveyed: list[tuple[Survey, dict[str, str | None]]] = run(job, busy, "Reading hot loops")
        for error in (survey.error for survey, _ in surveyed if survey.error):
            self.say(f"warning: {error}")
        verdicts = decide(
            [survey for survey, _ in surveyed], PlanChooser(Plan()), self.fp_reorder, lambda _: []
        )
        pairs = [
            (verdict, each) for verdict in verdicts for each in verdict.candidates if each.gate.allowed()
        ]
        spots = [
            self._loop_spot(verdict, candidate, gains, [x for x in units if verdict.site.place in heats[x]])
            for (verdict, candidate), gains in zip(
                pairs, self.model.gains([x for _, x in pairs]), strict=True
            )
        ]
        polly: dict[object, HotSpot] = {}
        for unit, (survey, symbols) in zip(busy, surveyed, strict=True):
            for symbol, risk in sorted(symbols.items()):
                if (spot := _polly_spot(unit, survey, symbol)) is None:
                    continue
                if risk:
                    self.say(f"rejected {spot.choices[0]}: {risk}")
                    continue
                # libtool compiles each source twice.
                polly[spot.choices] = replace(spot, units=spot.units | polly.get(spot.choices, spot).units)
        spots += polly.values()
        return sorted((spot for spot in spots if spot.choices), key=lambda spot: -spot.heat)

    def _loop_spot(
        self, verdict: Verdict, candidate: Candidate, gains: dict[Factors, float], units: list[Unit]
    ) -> HotSpot:
        site, gate, heat = verdict.site, candidate.gate, verdict.heat or Heat(0, 0)
        most_lanes = min(self.model.model.max_lanes, max(2, 2 * heat.trips) if heat.trips else math.inf)
        fitting = (
            hint for hint in gate.allowed() if hint.lanes <= most_lanes and gains.get(hint, 1) > _HOPELESS
        )
        ranked = sorted(fitting, key=lambda hint: -gains.get(hint, 1))
        hints = list(dict.fromkeys([*first_of_each_width(ranked), *ranked]))[:_HINTS_PER_LOOP]
        return HotSpot(
            tuple(LoopEntry(site.anchor, site.line, x, gate.guard.isa, bool(gate.fp_risk(x))) for x in hints),
            frozenset(units),
            frozenset(copy.function for copy in gate.copies),
            heat.share,
            (site.path, range(site.line, site.end_line + 1)),
        )


def _polly_spot(unit: Unit, survey: Survey, symbol: str) -> HotSpot | None:
    views = [view for view in survey.views if any(copy.function == symbol for copy in view.copies)]
    hot = {view.site.anchor: view.heat.share for view in views if view.heat and not view.heat.is_cold}
    if not hot or not SYMBOL.fullmatch(symbol) or any(view.risks.obstacle == MARKED_OFF for view in views):
        return None
    assert survey.target and survey.target.isa
    # The wrapper doesn't read a function without a loop keyword, so it would miss a macro's loop.
    written = tuple(x.site.anchor for x in views if x.site.anchor in hot and x.risks.obstacle != IN_A_MACRO)
    entry = PollyEntry(Path(os.path.realpath(unit.path)), symbol, written, survey.target.isa.name)
    return HotSpot((entry,), frozenset([unit]), frozenset([symbol]), sum(hot.values()))


def _heat(project: Project, unit: Unit) -> dict[Place, Heat]:
    assert project.profile is not None
    try:
        return read_heat(project.clang, unit, {}, project.profile)
    except NeurovecError:  # The build has removed a header that it made.
        return {}


def _survey(
    project: Project, unit: Unit, hot: set[Place], with_polly: bool
) -> tuple[Survey, dict[str, str | None]]:
    """Also the functions that Polly would rewrite, each with any reason not to let it."""
    survey = examine(project, unit, True, lambda loop: loop.site.place in hot or loop.obstacle == MARKED_OFF)[
        0
    ]
    if not with_polly or not survey.views or not survey.target or survey.target.obstacle:
        return survey, {}
    symbols = rewritten_functions(project.clang, survey.unit)
    return survey, dict.fromkeys(symbols) | stack_risks(project.clang, [survey.unit], symbols)
