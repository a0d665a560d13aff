"""Compile each loop as LLVM would and under each legal schedule, and find its main body's machine code."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.ir.block_sources import assemble
from neurovec.pipeline import trial
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.notes import build_notes
from neurovec.pipeline.outcome import Choice, Outcome, Results
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Needs, Project, Run
from neurovec.pipeline.run import FurtherUnits, optimize
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.assembly import MainLoop
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.probe import probe
from neurovec.toolchain.target import Target
from neurovec.toolchain.units import Units
from neurovec.transform.schedule import Schedule
from neurovec.workers import Track, workers

UNCHANGED = Schedule()
_MOST_LANES = 64


@dataclass(frozen=True)
class CompiledLoop:
    outcome: Outcome
    bodies: dict[Schedule, MainLoop] = field(default_factory=dict)
    """It lacks `UNCHANGED` if the loop wasn't found in the machine code."""

    def machine_code(self, clang: Clang) -> dict[Schedule, bytes]:
        """Assemble each body as one basic block, without its branches and calls."""
        texts = {schedule: "\n".join(body.straight_line) for schedule, body in self.bodies.items()}
        texts = {schedule: text for schedule, text in texts.items() if text}
        return dict(zip(texts, assemble(clang, list(texts.values())), strict=True))


class Listing(NamedTuple):
    loops: list[CompiledLoop]
    names: dict[Path, Path]
    """Maps each resolved path to the one that the user gave."""
    targets: list[Target]
    notes: list[str]
    errors: list[SourceError]


def loops_in_files(
    project: Project, paths: Sequence[Path], builds: Builds, jobs: int, track: Track
) -> Listing:
    """Compile the loops of these files and folders. A header is read through its includers, if it has any."""
    errors, units = list[SourceError](), Units(builds)
    names = {path.resolve(): path for path in collect(paths, project.excludes, errors)}
    sources = [path for path in names.values() if path.suffix in SOURCE_LANGUAGES]
    headers = {real: path for real, path in names.items() if path.suffix not in SOURCE_LANGUAGES}

    def for_headers(analyses: Sequence[UnitAnalysis]) -> Iterator[tuple[str, Sequence[Unit]]]:
        def unseen() -> list[Path]:
            seen = {real for analysis in analyses for real in analysis.names}
            return [path for real, path in headers.items() if real not in seen]

        errors.extend({str(found.error): found.error for found in analyses if found.error}.values())
        yield "Looking for includers", units.that_may_include(unseen())
        for language in ("c", "c++"):
            yield "Reading headers", units.of_lone_headers(unseen(), language)

    project = replace(project, searches_headers=bool(headers))
    with workers(project, jobs, track) as run:
        first = units.of_sources(sources)
        loops, results = loops_in_units(project, first, lambda site: site.path in names, run, for_headers)
    targets = [analysis.target for analysis in results.units if analysis.target]
    notes = build_notes(targets, errors, units.assumed_o3, sum(map(units.is_unlisted, sources)))
    return Listing(loops, names, targets, [*units.notes(names.values()), *notes], errors)


def loops_in_units(
    project: Project,
    units: Sequence[Unit],
    is_wanted: Callable[[Site], bool],
    run: Run,
    further: FurtherUnits = lambda _: (),
) -> tuple[list[CompiledLoop], Results]:
    """Return the wanted loops in source order. One compile of a unit tries a schedule on all its loops."""
    results = optimize(project, units, LeaveAlone(Needs(code=True)), run, further)
    outcomes = [outcome for outcome in results.outcomes if is_wanted(outcome.site)]
    loops = {outcome.site.key: CompiledLoop(outcome) for outcome in outcomes}
    proposals: dict[Schedule, list[tuple[Site, Choice]]] = {}
    for outcome in outcomes:
        for schedule, checked in outcome.candidates[0].legal.items() if outcome.candidates else ():
            if not (hint := schedule.factors) or (hint.interleave and hint.lanes <= _MOST_LANES):
                proposals.setdefault(schedule, []).append((outcome.site, Choice.of(schedule, checked)))
    with_loops = [analysis for analysis in results.units if analysis.instances]
    for bodies in run(_unchanged, with_loops, "Compiling"):
        for key in bodies.keys() & loops.keys():
            loops[key].bodies.setdefault(UNCHANGED, bodies[key])
    trials = [planned for batch in proposals.values() for planned in trial.plan_trials(results, batch)]
    for changed in run(trial.main_loops, trials, "Compiling each hint"):
        for (key, choice), body in changed.items():
            loops[key].bodies.setdefault(choice.schedule, body)
    return [loops[key] for key in sorted(loops)], results


def _unchanged(project: Project, analysis: UnitAnalysis) -> dict[tuple[Path, int], MainLoop]:
    assembly = probe(project.clang, analysis.unit, remapped(project, analysis), reads_code=True).assembly
    bodies = {}
    for instance in analysis.instances:
        site, copies = instance.site, instance.subject.copies
        span = (site.line, site.column), (site.end_line, site.end_column)
        if copies and (body := assembly.main_loop(instance.function or copies[0].function, site.path, *span)):
            bodies[site.key] = body
    return bodies
