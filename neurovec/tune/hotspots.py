"""Find where a program spends its time, and what could be tried there."""

import functools
import itertools
import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.agents.model import first_of_each_width
from neurovec.codegen.inline import FUNCTION_PREFIX
from neurovec.cpu import cpu_family, cpu_name
from neurovec.errors import NeurovecError
from neurovec.frontend.nest import Anchor, Site
from neurovec.patterns import exclusion_rules, matches
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Probing, Project, Run
from neurovec.pipeline.run import optimize
from neurovec.plan import SYMBOL, Entry, LoopEntry, PollyEntry
from neurovec.refusal import Reason
from neurovec.toolchain.database import Unit
from neurovec.toolchain.polly import has_polly
from neurovec.toolchain.probe import Place
from neurovec.toolchain.profile import Heat, read_heat
from neurovec.transform.schedule import Schedule
from neurovec.tune.defaults import Defaults, wrapper_choices
from neurovec.tune.history import History
from neurovec.tune.options import Options
from neurovec.tune.polly_probes import PollyProbe, run_probes
from neurovec.tune.sampling import Location, Samples
from neurovec.tune.sizes import loop_places, rewrites_at, trip_counts
from neurovec.workers import workers

_SCHEDULES_PER_TRANSFORM = 8
_HOPELESS = 0.75
"""A schedule that the model expects to be this slow isn't worth a build."""
_POLLY_ESTIMATE = 2
"""No policy has one. It puts Polly behind the best of a nest's good rewrites, and ahead of most hints."""

Lines = tuple[Path, range]


@dataclass(frozen=True)
class Hotspot:
    """A loop or a nest with schedules to try, or a function to try Polly on."""

    choices: tuple[Entry, ...]
    """The default comes first, and then the most promising."""
    units: frozenset[Unit]
    """These must be compiled again for any of the choices."""
    symbols: frozenset[str]
    """The functions that hold it, after inlining."""
    heat: float
    lines: Lines | None = None
    offsets: range = range(0)
    """Only a loop has these two."""
    estimates: tuple[float, ...] = ()
    """The speed-up that is expected of each choice."""
    default: Entry | None = None
    """What the wrapper chooses with no plan."""
    called: frozenset[Lines] = frozenset()
    """The loops of the functions that a nest calls. Its rewrite has its own copies of them."""

    def samples(self, samples: Samples) -> int:
        return sum(count for location, count in samples.items() if self._holds(location))

    def excludes(self, other: "Hotspot") -> bool:
        """Polly or a rewrite replaces the loops in its nest, so the two can't both be chosen."""
        if self.choices[0].isa != other.choices[0].isa:  # No compile gets both.
            return False
        if self.lines and other.lines:
            is_nested = self.offsets.start <= other.offsets.start < self.offsets.stop
            return is_nested and self.lines[0] == other.lines[0] and self != other
        return bool(other.lines and self.symbols & other.symbols and self.units & other.units)

    def overlaps(self, other: "Hotspot") -> bool:
        """Say whether a sample could belong to both."""
        if self.lines and other.lines:
            pairs = itertools.product((self.lines, *self.called), (other.lines, *other.called))
            return any(one[0] == two[0] and not set(one[1]).isdisjoint(two[1]) for one, two in pairs)
        return not self.symbols.isdisjoint(other.symbols)

    def _holds(self, location: Location) -> bool:
        if self.lines is None:
            return location.symbol in self.symbols
        is_near = location.symbol in self.symbols or FUNCTION_PREFIX in location.symbol
        # Where a call isn't inlined, a sample doesn't show the caller, so all of the callee's time counts.
        frames = itertools.chain(
            itertools.product(location.lines, [self.lines]),
            itertools.product(location.lines[-1:], self.called),
        )
        # Of a path that -ffile-prefix-map has changed, only the name can be trusted.
        return any(
            line in span and (file == path or (is_near and file.name == path.name))
            for (file, line), (path, span) in frames
        )


class HotspotFinder:
    def __init__(self, options: Options) -> None:
        self._options, self._with_polly = options, has_polly(options.clang)
        if not self._with_polly:
            options.say(f"note: {options.clang.path} has no Polly, so only hints and rewrites are tried")
        self._policy = ModelPolicy(options.settings.model, cpu_family(cpu_name())).loaded()
        self.choosing_seconds = 0.0
        """What the wrapper adds to a build of the hot units. It is known after `find`."""

    def find(self, units: Sequence[Unit], profile: Path, history: History) -> list[Hotspot]:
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
            for error in filter(None, (analysis.error for analysis in results.units)):
                options.say(f"warning: {error}")
            read = {unit: x for unit, x in zip(busy, results.units, strict=True) if x.instances}
            # The wrapper obeys a stored hint, whatever the plan says.
            tunable = [x for x in results.outcomes if x.heat and not x.heat.is_cold and not x.active_hint]
            defaults = self._defaults(list(read), frozenset(x.site.anchor for x in tunable), run)
            polly = self._polly(read, history, run) if self._with_polly else []
        hotspots = [*self._loops(tunable, results.outcomes, heats, defaults), *polly]
        return sorted(hotspots, key=lambda hotspot: -hotspot.heat)

    def _defaults(self, units: Sequence[Unit], hot: frozenset[Anchor], run: Run) -> list[LoopEntry]:
        policy = ModelPolicy(self._options.settings.model, in_a_build=True)
        job = functools.partial(wrapper_choices, policy=policy, hot=hot)
        found = run(job, units, "Asking the wrapper", lambda _: Defaults())
        self.choosing_seconds = sum(own.seconds for own in found)
        return [entry for own in found for entry in own.entries]

    def _polly(self, analyses: Mapping[Unit, UnitAnalysis], history: History, run: Run) -> list[Hotspot]:
        possible: dict[tuple[Unit, str], Hotspot] = {}
        probes = []
        for unit, analysis in analyses.items():
            symbols = sorted(analysis.functions) if analysis.target and not analysis.target.refusal else []
            own = {symbol: found for symbol in symbols if (found := _polly_hotspot(unit, analysis, symbol))}
            possible |= {(analysis.unit, symbol): found for symbol, found in own.items()}
            heats = tuple(found.heat for found in own.values())
            probes += [PollyProbe(analysis.unit, tuple(own), heats, analysis.cpu_seconds)] * bool(own)
        risks, polly = run_probes(probes, self._options, history, run), dict[object, Hotspot]()
        for key in sorted(risks, key=lambda key: (key[0].path, key[1])):
            found = possible[key]
            if risks[key]:
                self._options.say(f"rejected {found.choices[0]}: {risks[key]}")
            else:  # libtool compiles each source twice.
                earlier = polly.get(found.choices, found)
                polly[found.choices] = replace(found, units=found.units | earlier.units)
        return list(polly.values())

    def _loops(
        self,
        outcomes: Sequence[Outcome],
        loops: Sequence[Outcome],
        heats: Mapping[Unit, Mapping[Place, Heat]],
        defaults: Sequence[LoopEntry],
    ) -> Iterator[Hotspot]:
        candidates = [candidate for outcome in outcomes for candidate in outcome.candidates]
        predictions = dict(zip(candidates, self._policy.speedups(candidates), strict=True))
        spans = {outcome.site.place: _lines(outcome.site) for outcome in loops}
        for outcome in outcomes:
            site, heat = outcome.site, outcome.heat or Heat(0, 0)
            holders = [unit for unit, own in heats.items() if site.place in own]
            most_lanes = min(self._policy.model.max_lanes, max(2, 2 * heat.trips) if heat.trips else math.inf)
            own = (x for x in defaults if x.anchor == site.anchor and x.schedule.is_rewrite == site.is_whole)
            default_by_isa = {entry.isa: entry for entry in own}
            # A header's nest may have a default in each unit, and no schedule that serves them all.
            estimates: dict[str, dict[Entry, float]] = {isa: {x: 1} for isa, x in default_by_isa.items()}
            places = set[Place]()
            for candidate in outcome.candidates:
                isa, legal, speedups = candidate.subject.isa, candidate.legal, predictions[candidate]
                if region := candidate.subject.region:
                    places |= {place for unit in holders for place in loop_places(region, unit.directory)}
                    counts = (trip_counts(region, heats[unit], unit.directory) for unit in holders)
                    rewrites = rewrites_at(candidate, next(filter(None, counts), {}))
                    legal = {schedule: checked for schedule, (checked, _) in rewrites.items()}
                    speedups = {schedule: speedup for schedule, (_, speedup) in rewrites.items()}
                if default := default_by_isa.get(isa):
                    estimates[isa][default] = speedups.get(default.schedule, 1)
                for schedule in worth_trying(legal, speedups, most_lanes):
                    reorders = legal[schedule].legal.reorders_fp
                    entry = LoopEntry(site.anchor, site.line, schedule, isa, reorders)
                    estimates.setdefault(isa, {})[entry] = speedups.get(schedule, 1)
            offsets = range(site.offset, site.end_offset)
            inside = [x for x in loops if x.site.path == site.path and x.site.offset in offsets]
            called = frozenset(spans[at] for at in places - {x.site.place for x in inside} if at in spans)
            for isa, choices in estimates.items():
                yield Hotspot(
                    tuple(choices),
                    frozenset(holders),
                    _symbols(inside),
                    heat.share,
                    _lines(site),
                    offsets,
                    tuple(choices.values()),
                    default_by_isa.get(isa),
                    called,
                )


def worth_trying(
    legal: Collection[Schedule], speedups: Mapping[Schedule, float], most_lanes: float
) -> list[Schedule]:
    """Pick the most promising schedules. Transforms take turns, since the model may not know them all."""
    ranked = sorted(legal, key=lambda schedule: -speedups.get(schedule, 1))
    ranked = [schedule for schedule in ranked if speedups.get(schedule, 1) > _HOPELESS]
    hints = [schedule.factors for schedule in ranked if schedule.factors and schedule.growth <= most_lanes]
    by_transforms: dict[object, list[Schedule]] = {}
    others = (schedule for schedule in ranked if not schedule.factors)
    for schedule in dict.fromkeys([*map(Schedule.of_factors, first_of_each_width(hints) + hints), *others]):
        by_transforms.setdefault(tuple(map(type, schedule)), []).append(schedule)
    turns = itertools.islice(itertools.zip_longest(*by_transforms.values()), _SCHEDULES_PER_TRANSFORM)
    return [schedule for turn in turns for schedule in turn if schedule]


def _symbols(nest: Sequence[Outcome]) -> frozenset[str]:
    """LLVM's remarks name the function of each innermost loop. If a nest has none, its callees' must do."""
    subjects = [instance.subject for loop in nest for instance in loop.instances]
    own = [copy for subject in subjects for copy in subject.copies]
    called = (copy for subject in subjects for copies in subject.loop_copies.values() for copy in copies)
    return frozenset(copy.function for copy in own or called)


def _lines(site: Site) -> Lines:
    return site.path, range(site.line, site.end_line + 1)


def _polly_hotspot(unit: Unit, analysis: UnitAnalysis, symbol: str) -> Hotspot | None:
    loops = [loop for loop in analysis.instances if symbol in (copy.function for copy in loop.subject.copies)]
    hot = {loop.site.anchor: loop.heat.share for loop in loops if loop.heat and not loop.heat.is_cold}
    if not hot or not SYMBOL.fullmatch(symbol) or Reason.MARKED_OFF in map(_obstacle, loops):
        return None
    # The wrapper doesn't read a function without a loop keyword, so it would miss a macro's loop.
    written = (loop.site.anchor for loop in loops if _obstacle(loop) is not Reason.IN_A_MACRO)
    anchors = tuple(anchor for anchor in written if anchor in hot)
    entry = PollyEntry(Path(os.path.realpath(unit.path)), symbol, anchors, loops[0].subject.isa)
    # An outer loop's heat includes that of the loops in it.
    innermost = sum(hot.get(anchor, 0) for anchor in {x.site.anchor for x in loops if x.site.is_innermost})
    heat = max(innermost, *hot.values())
    return Hotspot((entry,), frozenset([unit]), frozenset([symbol]), heat, estimates=(_POLLY_ESTIMATE,))


def _obstacle(loop: NestInstance) -> Reason | None:
    return next((risks.obstacle.reason for risks in loop.subject.risks if risks.obstacle), None)


def _heat(project: Project, unit: Unit) -> dict[Place, Heat]:
    assert project.profile is not None
    try:
        return read_heat(project.clang, unit, {}, project.profile)
    except NeurovecError:  # The build has removed a header that it made.
        return {}
