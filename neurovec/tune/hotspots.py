"""Find where a program spends its time, and what could be tried there."""

import itertools
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.agents.model import first_of_each_width
from neurovec.codegen.inline import FUNCTION_PREFIX
from neurovec.cpu import cpu_family, cpu_name
from neurovec.errors import NeurovecError
from neurovec.model_store import load_model
from neurovec.patterns import exclusion_rules, matches
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import Candidate, LeaveAlone
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.plan import SYMBOL, Entry, LoopEntry, PollyEntry
from neurovec.refusal import Reason
from neurovec.toolchain.database import Unit
from neurovec.toolchain.polly import has_polly, rewritten_functions, stack_risks
from neurovec.toolchain.probe import Place
from neurovec.toolchain.profile import Heat, read_heat
from neurovec.transform.schedule import Schedule
from neurovec.tune.options import Options
from neurovec.tune.sampling import Location, Samples
from neurovec.workers import workers

_SCHEDULES_PER_TRANSFORM = 8
_HOPELESS = 0.75
"""A schedule that the model expects to be this slow isn't worth a build."""


@dataclass(frozen=True)
class Hotspot:
    """A loop or a nest with schedules to try, or a function to try Polly on."""

    choices: tuple[Entry, ...]
    """The most promising comes first."""
    units: frozenset[Unit]
    """These must be compiled again for any of the choices."""
    symbols: frozenset[str]
    """The functions that hold it, after inlining."""
    heat: float
    lines: tuple[Path, range] | None = None
    offsets: range = range(0)
    """Only a loop has these two."""

    def samples(self, samples: Samples) -> int:
        return sum(count for location, count in samples.items() if self._holds(location))

    def excludes(self, other: "Hotspot") -> bool:
        """Polly or a rewrite replaces the loops in its nest, so the two can't both be chosen."""
        if self.lines and other.lines:
            is_nested = self.offsets.start <= other.offsets.start < self.offsets.stop
            return is_nested and self.lines[0] == other.lines[0] and self != other
        return bool(other.lines and self.symbols & other.symbols and self.units & other.units)

    def overlaps(self, other: "Hotspot") -> bool:
        """Say whether a sample could belong to both."""
        if self.lines and other.lines:
            return self.lines[0] == other.lines[0] and not set(self.lines[1]).isdisjoint(other.lines[1])
        return not self.symbols.isdisjoint(other.symbols)

    def _holds(self, location: Location) -> bool:
        if self.lines is None:
            return location.symbol in self.symbols
        is_near = location.symbol in self.symbols or FUNCTION_PREFIX in location.symbol
        path, span = self.lines
        files = (file for file, line in location.lines if line in span)
        # Of a path that -ffile-prefix-map has changed, only the name can be trusted.
        return any(file == path or (is_near and file.name == path.name) for file in files)


class HotspotFinder:
    def __init__(self, options: Options) -> None:
        self._options, self._with_polly = options, has_polly(options.clang)
        if not self._with_polly:
            options.say(f"note: {options.clang.path} has no Polly, so only hints and rewrites are tried")
        self._policy = ModelPolicy(load_model(options.settings.model), cpu_family(cpu_name()))

    def find(self, units: Sequence[Unit], profile: Path) -> list[Hotspot]:
        """List the hotspots of these units, hottest first."""
        options = self._options
        project = Project(
            options.clang,
            stored=False,
            excludes=options.settings.excludes,
            rewrites=options.settings.rewrite is not False,
            fp_reorder=options.fp_reorder,
            profile=profile,
            probing=Probing.ALL,  # Polly may rewrite a loop that can take no hint.
        )
        rules = exclusion_rules([(base.resolve(), patterns) for base, patterns in project.excludes])
        with workers(project, options.jobs, options.track) as run:
            heats = dict(zip(units, run(_heat, units, "Reading the profile"), strict=True))
            hot = {place for own in heats.values() for place, heat in own.items() if not heat.is_cold}
            hot = {place for place in hot if not matches(place[0], rules)}
            busy = [unit for unit in units if not hot.isdisjoint(heats[unit])]
            results = optimize(project, busy, LeaveAlone(self._policy.needs), run)
            rewritten = run(_polly_functions, results.units if self._with_polly else [], "Trying Polly")
        for error in filter(None, (analysis.error for analysis in results.units)):
            options.say(f"warning: {error}")
        # The wrapper obeys a stored hint, whatever the plan says.
        tunable = [x for x in results.outcomes if x.heat and not x.heat.is_cold and not x.active_hint]
        hotspots = self._loops(tunable, results.outcomes, heats)
        polly: dict[object, Hotspot] = {}
        for unit, analysis, risks in zip(busy, results.units, rewritten, strict=False):
            for symbol, risk in sorted(risks.items()):
                if (found := _polly_hotspot(unit, analysis, symbol)) and risk:
                    options.say(f"rejected {found.choices[0]}: {risk}")
                elif found:  # libtool compiles each source twice.
                    earlier = polly.get(found.choices, found)
                    polly[found.choices] = replace(found, units=found.units | earlier.units)
        return sorted([*hotspots, *polly.values()], key=lambda hotspot: -hotspot.heat)

    def _loops(
        self, outcomes: Sequence[Outcome], loops: Sequence[Outcome], places: Mapping[Unit, Collection[Place]]
    ) -> list[Hotspot]:
        pairs = [(outcome, candidate) for outcome in outcomes for candidate in outcome.candidates]
        predictions, hotspots = self._policy.speedups([candidate for _, candidate in pairs]), []
        for (outcome, candidate), speedups in zip(pairs, predictions, strict=True):
            site, subject, heat = outcome.site, candidate.subject, outcome.heat or Heat(0, 0)
            most_lanes = min(self._policy.model.max_lanes, max(2, 2 * heat.trips) if heat.trips else math.inf)
            entries = tuple(
                LoopEntry(
                    site.anchor, site.line, schedule, subject.isa, candidate.legal[schedule].legal.reorders_fp
                )
                for schedule in worth_trying(candidate, speedups, most_lanes)
            )
            units = frozenset(unit for unit, own in places.items() if site.place in own)
            offsets, lines = (
                range(site.offset, site.end_offset),
                (site.path, range(site.line, site.end_line + 1)),
            )
            inside = (x for x in loops if x.site.path == site.path and x.site.offset in offsets)
            subjects = (instance.subject for loop in inside for instance in loop.instances)
            symbols = frozenset(copy.function for inner in subjects for copy in inner.copies)
            hotspots += [Hotspot(entries, units, symbols, heat.share, lines, offsets)] * bool(entries)
        return hotspots


def worth_trying(
    candidate: Candidate, speedups: Mapping[Schedule, float], most_lanes: float
) -> list[Schedule]:
    """Pick the most promising schedules. Transforms take turns, since the model may not know them all."""
    ranked = sorted(candidate.legal, key=lambda schedule: -speedups.get(schedule, 1))
    ranked = [schedule for schedule in ranked if speedups.get(schedule, 1) > _HOPELESS]
    hints = [schedule.factors for schedule in ranked if schedule.factors and schedule.growth <= most_lanes]
    by_transforms: dict[object, list[Schedule]] = {}
    others = (schedule for schedule in ranked if not schedule.factors)
    for schedule in dict.fromkeys([*map(Schedule.of_factors, first_of_each_width(hints) + hints), *others]):
        by_transforms.setdefault(tuple(map(type, schedule)), []).append(schedule)
    turns = itertools.islice(itertools.zip_longest(*by_transforms.values()), _SCHEDULES_PER_TRANSFORM)
    return [schedule for turn in turns for schedule in turn if schedule]


def _polly_hotspot(unit: Unit, analysis: UnitAnalysis, symbol: str) -> Hotspot | None:
    loops = [loop for loop in analysis.instances if symbol in (copy.function for copy in loop.subject.copies)]
    hot = {loop.site.anchor: loop.heat.share for loop in loops if loop.heat and not loop.heat.is_cold}
    if not hot or not SYMBOL.fullmatch(symbol) or Reason.MARKED_OFF in map(_obstacle, loops):
        return None
    # The wrapper doesn't read a function without a loop keyword, so it would miss a macro's loop.
    written = (loop.site.anchor for loop in loops if _obstacle(loop) is not Reason.IN_A_MACRO)
    anchors = tuple(anchor for anchor in written if anchor in hot)
    entry = PollyEntry(Path(os.path.realpath(unit.path)), symbol, anchors, loops[0].subject.isa)
    return Hotspot((entry,), frozenset([unit]), frozenset([symbol]), sum(hot.values()))


def _obstacle(loop: NestInstance) -> Reason | None:
    return next((risks.obstacle.reason for risks in loop.subject.risks if risks.obstacle), None)


def _heat(project: Project, unit: Unit) -> dict[Place, Heat]:
    assert project.profile is not None
    try:
        return read_heat(project.clang, unit, {}, project.profile)
    except NeurovecError:  # The build has removed a header that it made.
        return {}


def _polly_functions(project: Project, analysis: UnitAnalysis) -> dict[str, object]:
    """Find the functions that Polly would rewrite, each with any reason not to let it."""
    if not analysis.instances or not analysis.target or analysis.target.refusal:
        return {}
    symbols = rewritten_functions(project.clang, analysis.unit)
    return {**dict.fromkeys(symbols), **stack_risks(project.clang, [analysis.unit], symbols)}
