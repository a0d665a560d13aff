"""Plan the annotation of a set of files. Nothing is written until `Report.write`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.annotate.includers import includers_of_hints
from neurovec.annotate.line_numbers import files_using_line_numbers
from neurovec.annotate.notes import add_notes
from neurovec.annotate.report import Change, LoopReport, Report
from neurovec.annotate.stale import fresh_hints, in_stored_configurations
from neurovec.edit.stored import Edited, insert, strip
from neurovec.errors import SourceError, shown
from neurovec.patterns import Excludes
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.units import Units
from neurovec.workers import Track, untracked, workers


@dataclass(frozen=True)
class Options:
    clang: Clang
    builds: Builds
    policy: Policy
    fp_reorder: bool = False
    excludes: Excludes = ()
    jobs: int = 1
    profile: Path | None = None
    probing: Probing = Probing.UNLOCKABLE


def plan_annotation(paths: Sequence[Path], options: Options, track: Track = untracked) -> Report:
    report, units = Report(), Units(options.builds)
    found = collect(paths, options.excludes, report.errors)
    unlisted = {path for path in found if path.suffix in SOURCE_LANGUAGES and units.is_unlisted(path)}
    report.skipped_files = dict.fromkeys(sorted(unlisted), "the compile database doesn't list it")
    files = report.read([path for path in found if path not in unlisted])
    named = {path.resolve(): path for path in files}
    by_real = {real: files[path] for real, path in named.items()}
    project = Project(
        options.clang,
        stored=True,
        texts={real: file.plain for real, file in by_real.items()},
        changed=frozenset(real for real, file in by_real.items() if file.offsets),
        fp_reorder=options.fp_reorder,
        profile=options.profile,
        probing=options.probing,
    )

    def further(analyses: Sequence[UnitAnalysis]) -> Iterator[tuple[str, Sequence[Unit]]]:
        yield from _includers(analyses, named, units, report)
        yield "Checking stored hints", in_stored_configurations(analyses, by_real)

    with workers(project, options.jobs, track) as run:
        sources = units.of_sources(path for path in named.values() if path.suffix in SOURCE_LANGUAGES)
        results = optimize(project, sources, options.policy, run, further)
        hinted = {outcome.site.path for outcome in results.outcomes if outcome.choices}
        affected = [analysis for analysis in results.units if not hinted.isdisjoint(analysis.names)]
        numbered = set[Path]().union(*run(files_using_line_numbers, affected, "Checking line numbers"))
    report.project, report.results = project, results
    by_file: dict[Path, list[Outcome]] = {}
    for outcome in results.outcomes:
        by_file.setdefault(outcome.site.path, []).append(outcome)
        if outcome.choices and outcome.site.path in numbered:
            outcome.choices, outcome.refusal = [], Reason.SHIFTS_LINES()

    failed = {
        Path(os.path.realpath(path)) for path in (*(x.path for x in report.errors), *report.skipped_files)
    }
    seen = {real for analysis in results.units for real in analysis.names}
    # A file that only debug builds compile keeps the hints that still fit their loops.
    judged = {real for x in results.units if x.target and not x.target.refusal for real in x.names} - failed
    editable = {real: by_real[real] for real in judged - numbered}
    includers = includers_of_hints(results.units, editable, hinted & editable.keys(), report.notes)
    for real, path in named.items():
        if real in seen and real not in failed:
            try:
                _finish_file(
                    report, path, files[path], by_file.get(real, []), real in judged, real in includers
                )
            except SourceError as error:
                report.errors.append(error)
        elif real not in failed:
            report.skipped_files[path] = "no source that compiles includes it"
    add_notes(report, options.policy, units.assumed_o3, len(unlisted), judged)
    return report


def _includers(
    analyses: Sequence[UnitAnalysis], named: Mapping[Path, Path], units: Units, report: Report
) -> Iterator[tuple[str, Sequence[Unit]]]:
    """A hint must be safe in every includer, which a source may have too.

    These compiles weren't asked for, so their errors aren't reported.
    """
    report.errors += {str(analysis.error): analysis.error for analysis in analyses if analysis.error}.values()

    def unseen_headers() -> list[Path]:
        seen = {real for analysis in analyses for real in analysis.names}
        return [
            path for real, path in named.items() if real not in seen and path.suffix not in SOURCE_LANGUAGES
        ]

    yield "Looking for includers", units.that_may_include(unseen_headers())
    instances = (instance for analysis in analyses for instance in analysis.instances)
    open_to_hints = {instance.site.path for instance in instances if not instance.subject.risks[0].obstacle}
    yield "Looking for includers", units.that_may_include([named[real] for real in open_to_hints])
    for failed in (analysis for analysis in analyses if analysis.error):
        for real in units.reach(failed.unit, open_to_hints):
            why = f"{shown(failed.unit.path)} may include it and doesn't compile, so it is left as it is"
            report.skipped_files[named[real]] = why
            report.notes.append(f"{shown(named[real])}: {why}")
            open_to_hints.remove(real)
    for language in ("c", "c++"):
        yield "Reading headers", units.of_lone_headers(unseen_headers(), language)


def _finish_file(
    report: Report, path: Path, file: Edited, outcomes: list[Outcome], judged: bool, includes_hints: bool
) -> None:
    breaks = {outcome.site.hint_offset: outcome.site.break_offset for outcome in outcomes}
    if judged:
        hints = {outcome.site.hint_offset: outcome.pragmas for outcome in outcomes if outcome.choices}
        new = insert(file.plain, hints, breaks, includes_hints).text
    else:
        hints, stale = fresh_hints(path, file, outcomes)
        report.notes += [f"{shown(path)}:{line}: the hint is stale: its loop has changed" for line in stale]
        new = insert(file.plain, hints, breaks, file.includes_hints).text if stale else file.text
    if strip(new, path).plain != file.plain:
        raise SourceError(path, 1, "hints couldn't be taken out again exactly, so none were added")
    if new != file.text:
        report.changes.append(Change(path, file.text, new))
    by_offset = {outcome.site.offset: outcome for outcome in outcomes}
    report.loops += [
        LoopReport(path, *place, by_offset[x]) for x, place in file.places(sorted(by_offset)).items()
    ]
