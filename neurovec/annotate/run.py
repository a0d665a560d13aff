"""Plan the annotation of a set of files. Nothing is written until `Report.write`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.annotate.includers import includers_of_hints
from neurovec.annotate.line_numbers import files_using_line_numbers
from neurovec.annotate.notes import add_notes
from neurovec.annotate.report import Change, LoopReport, Report
from neurovec.annotate.sources import Sources
from neurovec.annotate.stale import fresh_hints, in_stored_configurations, nests_with_copies
from neurovec.annotate.wrapped import wrapped_nests
from neurovec.edit.stored import Edited, insert, says_the_same, strip
from neurovec.errors import SourceError, shown
from neurovec.patterns import Excludes
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.workers import Track, untracked, workers

_WORTH_A_BLOCK = 0.1
"""The least gain of a file's only hint."""
_WORTH_A_BLOCK_IN_A_PROFILE = 0.01
"""Or its least gain times its loop's share."""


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
    wrapper_policy: Policy | None = None
    """If it is given, the report also says which nests the wrapper would rewrite with it."""


def plan_annotation(paths: Sequence[Path], options: Options, track: Track = untracked) -> Report:
    report = Report()
    sources = Sources(paths, options.builds, options.excludes, report)
    if options.probing is not Probing.ALL and _has_hints_in_a_database(sources, options.builds):
        # Without -O it is an unoptimized build's, and a guess at the release's flags must not cost a hint.
        sources.units.level = "-O0"
    project = Project(
        options.clang,
        stored=True,
        texts=sources.texts,
        changed=sources.changed,
        fp_reorder=options.fp_reorder,
        profile=options.profile,
        probing=options.probing,
    )

    def further(analyses: Sequence[UnitAnalysis]) -> Iterator[tuple[str, Sequence[Unit]]]:
        yield from sources.includers(analyses)
        yield "Checking stored hints", in_stored_configurations(analyses, sources.files)

    with workers(project, options.jobs, track) as run:
        results = optimize(project, sources.own_units(), options.policy, run, further)
        _leave_copied_nests(sources, results.outcomes, report.notes)
        if not options.policy.is_named:
            _drop_slight_hints(sources, results.outcomes)
        hinted = {outcome.site.path for outcome in results.outcomes if outcome.choices}
        affected = [analysis for analysis in results.units if not hinted.isdisjoint(analysis.names)]
        numbered = set[Path]().union(*run(files_using_line_numbers, affected, "Checking line numbers"))
        if options.wrapper_policy:
            report.nests = wrapped_nests(
                project, results.units, options.wrapper_policy, options.policy.needs, run
            )
    report.project, report.results = project, results
    by_file: dict[Path, list[Outcome]] = {}
    for outcome in results.outcomes:
        by_file.setdefault(outcome.site.path, []).append(outcome)
        if outcome.choices and outcome.site.path in numbered:
            outcome.choices, outcome.refusal = [], Reason.SHIFTS_LINES()

    # A file that only debug builds compile keeps the hints that still fit their loops.
    checked = {real for x in results.units if x.target and not x.target.refusal for real in x.names}
    checked -= sources.failed()
    editable = {real: sources.files[real] for real in checked - numbered}
    includers = includers_of_hints(results.units, editable, hinted & editable.keys(), report.notes)
    for real in sources.finishable(results.units):
        path, file = sources.named[real], sources.files[real]
        try:
            _finish_file(report, path, file, by_file.get(real, []), real in checked, real in includers)
        except SourceError as error:
            report.errors.append(error)
    report.notes[:0] = sources.notes()
    add_notes(report, options.policy, sources.units.assumed_o3, len(sources.unlisted), checked)
    return report


def _has_hints_in_a_database(sources: Sources, builds: Builds) -> bool:
    return any(
        builds.of(sources.named[real]).listed is not None
        for real, file in sources.files.items()
        if any(stored.hint and stored.hint.checksum for stored in file.stored)
    )


def _leave_copied_nests(sources: Sources, outcomes: Sequence[Outcome], notes: list[str]) -> None:
    """A nest with a copy hardly runs, so its loops get no new hints. Those that have one keep it."""
    for real, file in sources.files.items():
        hinted = {file.statement_after(stored) for stored in file.stored}
        for span, is_stale in nests_with_copies(sources.texts[real], sources.copies[real]):
            ((line, _),) = file.places([span.start]).values()
            if is_stale:
                where = f"{shown(sources.named[real])}:{line}"
                notes.append(
                    f"{where}: the nest has changed, but not its copy; run `neurovec rewrite --write`"
                )
            for outcome in outcomes:
                site = outcome.site
                if site.path == real and site.offset in span and site.hint_offset not in hinted:
                    outcome.choices, outcome.unlockable, outcome.candidates = [], False, []
                    outcome.refusal = Reason.IN_A_REWRITE(at=line)


def _drop_slight_hints(sources: Sources, outcomes: Sequence[Outcome]) -> None:
    """A file doesn't get its block of conditions for one hint that is predicted to gain next to nothing."""
    hinted = [outcome for outcome in outcomes if outcome.choices]
    counts = Counter(outcome.site.path for outcome in hinted)
    for outcome in hinted:
        if counts[outcome.site.path] > 1 or sources.files[outcome.site.path].offsets or outcome.is_measured:
            continue
        gain = max(choice.speedup or math.inf for choice in outcome.choices) - 1
        is_hot = outcome.heat and outcome.heat.share * gain >= _WORTH_A_BLOCK_IN_A_PROFILE
        if gain < _WORTH_A_BLOCK and not is_hot:
            refusal = Reason.NOT_WORTH_A_BLOCK(schedule=outcome.choices[0].schedule, gain=gain)
            outcome.choices, outcome.refusal = [], refusal


def _finish_file(
    report: Report, path: Path, file: Edited, outcomes: list[Outcome], checked: bool, includes_hints: bool
) -> None:
    breaks = {outcome.site.hint_offset: outcome.site.break_offset for outcome in outcomes}
    if checked:
        hints = {outcome.site.hint_offset: outcome.pragmas for outcome in outcomes if outcome.choices}
        new = insert(file.plain, hints, breaks, includes_hints).text
    else:
        hints, stale = fresh_hints(path, file, outcomes)
        report.notes += [f"{shown(path)}:{line}: the hint is stale: its loop has changed" for line in stale]
        new = insert(file.plain, hints, breaks, file.includes_hints).text if stale else file.text
    if (found := strip(new, path)).plain != file.plain:
        raise SourceError(path, 1, "hints couldn't be taken out again exactly, so none were added")
    if not says_the_same(file, found):
        report.changes.append(Change(path, file.text, new))
    by_offset = {outcome.site.offset: outcome for outcome in outcomes}
    report.loops += [
        LoopReport(path, *place, by_offset[x]) for x, place in file.places(sorted(by_offset)).items()
    ]
