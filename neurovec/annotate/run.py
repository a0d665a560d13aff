"""Plan the annotation of a set of files. Nothing is written until `Report.write`."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.annotate.includers import includers_of_hints
from neurovec.annotate.line_numbers import SHIFTS_LINES, files_using_line_numbers
from neurovec.annotate.report import Change, LoopReport, Report
from neurovec.annotate.stale import fresh_hints
from neurovec.edit.stored import Edited, insert, strip
from neurovec.errors import SourceError, shown
from neurovec.patterns import Excludes
from neurovec.pipeline.choosers import Chooser, PlanChooser
from neurovec.pipeline.decide import Storing, Verdict, decide
from neurovec.pipeline.examine import crashed, survey
from neurovec.pipeline.pool import project_workers, untracked
from neurovec.pipeline.survey import Survey
from neurovec.pipeline.trial import Project, try_hints
from neurovec.plan import Plan
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds
from neurovec.toolchain.units import Units
from neurovec.workers import Track


@dataclass(frozen=True)
class Options:
    clang: Clang
    builds: Builds
    chooser: Chooser
    fp_reorder: bool = False
    excludes: Excludes = ()
    jobs: int = 1
    profile: Path | None = None
    probes_all: bool = False


def plan_annotation(paths: Sequence[Path], options: Options, track: Track = untracked) -> Report:
    report, units = Report(), Units(options.builds)
    found = collect(paths, options.excludes, report.errors)
    unlisted = {path for path in found if path.suffix in SOURCE_LANGUAGES and units.is_unlisted(path)}
    report.skipped_files = dict.fromkeys(sorted(unlisted), "the compile database doesn't list it")
    files = report.read([path for path in found if path not in unlisted])
    named = {path.resolve(): path for path in files}
    texts = {real: files[path].plain for real, path in named.items()}
    changed = frozenset(real for real, path in named.items() if files[path].offsets)
    chooser = options.chooser
    project = Project(
        options.clang,
        texts,
        changed,
        options.profile,
        lifts=chooser.lifts,
        probes_all=options.probes_all,
        reads_ir=chooser.reads_ir,
        remembers=True,
    )

    with project_workers(project, options.jobs, track) as run:
        job = functools.partial(survey, reads_code=options.chooser.reads_code)
        surveys = _survey_all(named, units, functools.partial(run, job, if_fatal=crashed), report)
        verdicts = decide(
            surveys,
            options.chooser,
            options.fp_reorder,
            lambda trials: run(try_hints, trials, "Trying hints"),
            storing=Storing(options.clang.major, chooser.is_named),
        )
        hinted = {verdict.site.path for verdict in verdicts if verdict.hints}
        affected = [found for found in surveys if not hinted.isdisjoint(found.names)]
        numbered = set[Path]().union(*run(files_using_line_numbers, affected, "Checking line numbers"))
    for verdict in verdicts:
        if verdict.hints and verdict.site.path in numbered:
            verdict.hints, verdict.reason = {}, SHIFTS_LINES

    report.project, report.surveys = project, surveys
    by_file: dict[Path, dict[int, Verdict]] = {}
    for verdict in verdicts:
        by_file.setdefault(verdict.site.path, {})[verdict.site.offset] = verdict
    failed = {
        Path(os.path.realpath(path)) for path in (*(e.path for e in report.errors), *report.skipped_files)
    }
    seen = {real for each in surveys for real in each.names}
    # A file that only debug builds compile keeps the hints that still fit their loops.
    judged = {real for each in surveys if each.target and not each.target.obstacle for real in each.names}
    editable = {real: files[named[real]] for real in judged - failed - numbered}
    includers = includers_of_hints(surveys, editable, hinted & editable.keys(), report.notes)
    for real, path in named.items():
        if real in seen and real not in failed:
            try:
                _finish_file(
                    report, path, files[path], by_file.get(real, {}), real in judged, real in includers
                )
            except SourceError as error:
                report.errors.append(error)
        elif real not in failed:
            report.skipped_files[path] = "no source that compiles includes it"
    _add_notes(report, units, surveys, len(unlisted))
    if isinstance(options.chooser, PlanChooser):
        _check_plan(report, options.chooser.plan, judged - failed)
    if options.profile and report.loops and not any(loop.verdict.heat for loop in report.loops):
        report.notes.append("the profile knows none of these loops; it may be from other or older sources")
    described = (view.description for each in surveys for view in each.views)
    report.notes += filter(None, [options.chooser.caution({loop.isa for loop in described if loop})])
    return report


def _survey_all(
    named: dict[Path, Path], units: Units, run: Callable[..., list[Survey]], report: Report
) -> list[Survey]:
    sources = [path for path in named.values() if path.suffix in SOURCE_LANGUAGES]
    surveys = run(units.of_sources(sources), "Reading loops")
    report.errors += {str(each.error): each.error for each in surveys if each.error}.values()

    def unseen_headers() -> list[Path]:
        seen = {real for each in surveys for real in each.names}
        return [
            path for real, path in named.items() if real not in seen and path.suffix not in SOURCE_LANGUAGES
        ]

    # A hint must be safe in every includer, which a source may have too. These compiles weren't asked for,
    # so their errors aren't reported.
    surveys += run(units.that_may_include(unseen_headers()), "Looking for includers")
    open_to_hints = {view.site.path for each in surveys for view in each.views if not view.risks.obstacle}
    surveys += run(units.that_may_include([named[real] for real in open_to_hints]), "Looking for includers")
    for failed in (each for each in surveys if each.error):
        for real in units.reach(failed.unit, open_to_hints):
            why = f"{shown(failed.unit.path)} may include it and doesn't compile, so it is left as it is"
            report.skipped_files[named[real]] = why
            report.notes.append(f"{shown(named[real])}: {why}")
            open_to_hints.remove(real)
    for language in ("c", "c++"):
        surveys += run(units.of_lone_headers(unseen_headers(), language), "Reading headers")
    return surveys


def _finish_file(
    report: Report, path: Path, file: Edited, verdicts: dict[int, Verdict], judged: bool, includes_hints: bool
) -> None:
    breaks = {verdict.site.hint_offset: verdict.site.break_offset for verdict in verdicts.values()}
    if judged:
        hints = {x.site.hint_offset: x.in_order() for x in verdicts.values() if x.hints}
        new = insert(file.plain, hints, breaks, includes_hints).text
    else:
        hints, stale = fresh_hints(path, file, list(verdicts.values()))
        report.notes += [f"{shown(path)}:{line}: the hint is stale: its loop has changed" for line in stale]
        new = insert(file.plain, hints, breaks, file.includes_hints).text if stale else file.text
    if strip(new, path).plain != file.plain:
        raise SourceError(path, 1, "hints couldn't be taken out again exactly, so none were added")
    if new != file.text:
        report.changes.append(Change(path, file.text, new))
    places = file.places(sorted(verdicts))
    report.loops += [LoopReport(path, *place, verdicts[offset]) for offset, place in places.items()]


def _add_notes(report: Report, units: Units, surveys: Sequence[Survey], unlisted: int) -> None:
    targets = [each.target for each in surveys if each.target]
    if units.assumed_o3:
        report.notes.append(
            "no optimization level was given, so -O3 is assumed; pass flags with -p or after --"
        )
    if any(error.cause.endswith("' file not found") for error in report.errors):
        report.notes.append(
            "some headers weren't found; name their folders as in `-- -Iinclude`, or give a compile database"
            " with -p, from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, Meson or `bear -- make`"
        )
    if unlisted:
        report.notes.append(
            f"the compile database doesn't list {unlisted} of the sources, so they are skipped"
        )
    if unknown := sorted({flag for target in targets for flag in target.unknown_flags}):
        report.notes.append(f"clang doesn't know these flags, so they are left out: {' '.join(unknown)}")
    for loop in report.loops:
        if loop.verdict.is_slow_to_compile and not loop.verdict.hints:
            report.notes.append(f"{shown(loop.path)}:{loop.line}: {loop.verdict.reason}")

    def instruction_sets(change: Change, text: bytes) -> set[str]:
        return {stored.hint.guard.isa for stored in strip(text, change.path).stored if stored.hint}

    hinted_for = {x for c in report.changes for x in instruction_sets(c, c.old) - instruction_sets(c, c.new)}
    if lost := sorted(hinted_for - {target.isa.name for target in targets if target.isa}):
        report.notes.append(
            f"the hints for {' and '.join(lost)} go, since these flags are for another instruction set;"
            " to keep both, list each file once for each in the compile database"
        )
    if targets and all(target.obstacle for target in targets):
        report.notes.append(str(targets[0].obstacle))


def _check_plan(report: Report, plan: Plan, judged: set[Path]) -> None:
    verdicts = {loop.verdict.site.anchor: loop.verdict for loop in report.loops}
    for entry in plan.loops:
        if verdict := verdicts.get(entry.anchor):
            report.notes += [f"{entry} isn't applied: {verdict.reason}"] * (not verdict.hints)
        elif entry.anchor.path in judged or not entry.anchor.path.exists():
            report.notes.append(f"{entry} is stale: the loop has changed or gone")
    if lost := sum(len(change.new.splitlines()) < len(change.old.splitlines()) for change in report.changes):
        report.notes.append(f"the plan replaces all earlier hints, so {lost} of the files lose some")
    if plan.polly:
        report.notes.append("source can't ask for Polly; for that part of the plan, build with NEUROVEC_PLAN")
