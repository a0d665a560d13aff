"""Plan the stored rewrites of a set of files. Nothing is written until `Report.write`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.analysis.lanes import depends_on_width
from neurovec.analysis.region import expressions
from neurovec.annotate.line_numbers import files_using_line_numbers
from neurovec.annotate.notes import plan_notes
from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import Options
from neurovec.annotate.sources import Sources
from neurovec.edit import copies
from neurovec.edit.replacement import Replacement, insertion, splice
from neurovec.errors import SourceError, shown
from neurovec.patterns import Excludes
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.notes import build_notes
from neurovec.pipeline.outcome import Outcome, Results
from neurovec.pipeline.policy import Candidate, PlanPolicy
from neurovec.pipeline.project import Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason, Refusal
from neurovec.rewrite.contraction import may_contract
from neurovec.rewrite.existing import Fresh, fresh_copies
from neurovec.rewrite.patch import Patch
from neurovec.rewrite.pins import Key, Pins, find_pins
from neurovec.rewrite.policy import Filtered
from neurovec.rewrite.writing import NewCopy, new_copy, try_copies
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Unit
from neurovec.workers import RunJobs, Track, untracked, workers


def plan_rewrites(paths: Sequence[Path], options: Options, track: Track = untracked) -> Report:
    """A copy that is still true to its nest is kept as it is. Any other is made again, or removed."""
    report = Report()
    sources = Sources(paths, options.builds, options.excludes, report)
    project = Project(
        options.clang,
        stored=True,
        texts=sources.texts,
        changed=sources.changed,
        hints=False,
        rewrites=True,
        fp_reorder=options.fp_reorder,
        probing=Probing.CHANGEABLE,
    )
    with workers(project, options.jobs, track) as run:
        state = _State(sources, options, run)
        policy = Filtered(options.policy, state.refusal)
        results = optimize(project, sources.own_units(), policy, run, state.further)
        new = state.tried(results)
    report.project, report.results = project, results
    finishable = sources.finishable(results.units)
    for real in finishable:
        try:
            own = [outcome for outcome in results.outcomes if outcome.site.path == real]
            _finish_file(
                report, sources, real, own, state.fresh[real], [x for x in new if x.site.path == real]
            )
        except SourceError as error:
            report.errors.append(error)
    targets = [analysis.target for analysis in results.units if analysis.target]
    report.notes[:0] = sources.notes()
    report.notes += build_notes(targets, report.errors, sources.units.assumed_o3, len(sources.unlisted))
    if targets and all(target.refusal for target in targets):
        report.notes.append(str(targets[0].refusal))
    if isinstance(options.policy, PlanPolicy):
        report.notes += plan_notes(report, options.policy.plan, set(finishable), of_rewrites=True)
    return report


def plan_undo(paths: Sequence[Path], excludes: Excludes = ()) -> Report:
    report = Report()
    for path, file in report.read(collect(paths, excludes, report.errors, everywhere=True)).items():
        try:
            text = file.text
            while found := copies.find_copies(text, path):  # The one that split a line goes last.
                text = splice(text, copies.removal(text, max(found, key=lambda x: x.line), path))
            report.changes += [Patch(path, file.text, text)] * (text != file.text)
        except SourceError as error:
            report.errors.append(error)
    return report


class _State:
    """What must be known of the nests before a policy is asked, since asking may take long."""

    def __init__(self, sources: Sources, options: Options, run: RunJobs[Project]) -> None:
        self._sources, self._options, self._run = sources, options, run
        self._pins: dict[Key, Pins | Refusal] = {}
        self._numbered: set[Path] = set()
        self.fresh: dict[Path, list[Fresh]] = {}

    def further(self, analyses: Sequence[UnitAnalysis]) -> Iterator[tuple[str, Sequence[Unit]]]:
        yield from self._sources.includers(analyses)
        having = [x for x in analyses if any(instance.subject.region for instance in x.instances)]
        for found in self._run(find_pins, having, "Reading types and macros"):
            for key, pins in found.items():  # C and C++ may spell the same tests differently.
                self._pins[key] = pins if isinstance(pins, Refusal) else self._pins.get(key, pins)
        self._numbered.update(*self._run(files_using_line_numbers, having, "Checking line numbers"))
        instances = [instance for analysis in analyses for instance in analysis.instances]
        for path in self._sources.named:
            self.fresh[path] = list(fresh_copies(self._sources, path, instances, self._pins))

    def refusal(self, candidate: Candidate) -> Refusal | None:
        subject, site = candidate.subject, candidate.subject.site
        for copy, other in self.fresh[site.path]:
            if other and other.offset == site.offset and copy.isa == subject.isa:
                return Reason.HAS_COPY()
            if other and other != site and other.offset < site.end_offset and site.offset < other.end_offset:
                ((line, _),) = self._sources.files[site.path].places([other.offset]).values()
                return Reason.BESIDE_A_COPY(at=line)
        file = self._sources.files[site.path]
        if site.hint_offset in map(file.statement_after, file.stored):  # Nothing may come between the two.
            return Reason.HAS_PRAGMA()
        if (region := subject.region) and not subject.may_reorder:
            if may_contract(region):
                return Reason.FOLDED_BY_CALLER()
            # The wrapper allows it where LLVM keeps the loop scalar, which another build may not.
            if any(map(depends_on_width, expressions(region.body))):
                return Reason.WIDTH_DEPENDENT()
        if site.path in self._numbered:
            return Reason.SHIFTS_LINES()
        if site.break_offset:
            return Reason.SHARES_ITS_LINE()
        return pins if isinstance(pins := self._pins[site.key], Refusal) else None

    def tried(self, results: Results) -> list[NewCopy]:
        """The copies that work in every unit. The other nests lose their choices."""
        taken = {fresh.copy.macro for own in self.fresh.values() for fresh in own}
        new: list[NewCopy] = []
        for outcome in sorted(results.outcomes, key=lambda outcome: outcome.site.key):
            for choice in outcome.choices:
                pins = self._pins[outcome.site.key]
                assert isinstance(pins, tuple)
                new.append(
                    new_copy(results.texts[outcome.site.path], outcome.instances[0], choice, pins, taken)
                )
        jobs = []
        for analysis in results.units:
            seen = {(x.site.key, x.subject.isa) for x in analysis.instances if not x.subject.target.refusal}
            if own := [copy for copy in new if (copy.site.key, copy.isa) in seen]:
                jobs.append((analysis, own))
        findings, failed = self._run(try_copies, jobs, "Trying copies"), dict[Key, Refusal]()
        for copy in new:
            verdicts = [found[copy.macro] for found in findings if copy.macro in found]
            if refusal := next((x for x in verdicts if isinstance(x, Refusal)), None):
                failed[copy.site.key] = refusal
            elif not any(verdicts):
                failed[copy.site.key] = Reason.COPY_FAILS(cause="the tests of its types and macros fail")
        for outcome in (outcome for outcome in results.outcomes if outcome.site.key in failed):
            outcome.choices, outcome.refusal = [], failed[outcome.site.key]
        return [copy for copy in new if copy.site.key not in failed]


def _finish_file(
    report: Report,
    sources: Sources,
    real: Path,
    outcomes: Sequence[Outcome],
    fresh: Sequence[Fresh],
    new: Sequence[NewCopy],
) -> None:
    path, file = sources.named[real], sources.files[real]
    kept, edits = {copy.macro for copy, _ in fresh}, list[Replacement]()
    old = copies.find_copies(file.text, path)
    for copy in old:
        if copy.macro not in kept:
            edits += copies.removal(file.text, copy, path, rejoins=False)
            report.notes.append(f"{shown(path)}:{copy.line}: its copy is stale, since the code has changed")
    for site, _, macro, configuration, (start, _, block) in new:
        # In the text that was analyzed, an older block is white space, and `start` could be inside it.
        edits.append(
            insertion(min((x.block.start for x in old if x.block), default=file.position(start)), block)
        )
        edits.append(copies.use(file.text, file.position(site.hint_offset), macro, configuration))
    if (text := splice(file.text, edits)) != file.text:
        if {copy.macro for copy in copies.find_copies(text, path)} != kept | {copy.macro for copy in new}:
            raise SourceError(path, 1, "its copies couldn't be found again, so none were added")
        report.changes.append(Patch(path, file.text, text))
    by_offset = {outcome.site.offset: outcome for outcome in outcomes}
    for _, other in fresh:  # They stand under these flags too, whatever else is said of their nests.
        if other and not by_offset[other.offset].choices:
            by_offset[other.offset].refusal = Reason.HAS_COPY()
    for outcome in outcomes:  # The innermost loops of a rewritten nest would only crowd the report.
        is_covered = outcome.refusal and outcome.refusal.reason in (Reason.IN_A_REWRITE, Reason.BESIDE_A_COPY)
        if is_covered and outcome.site.is_innermost:
            del by_offset[outcome.site.offset]
    report.loops += [LoopReport(path, *at, by_offset[x]) for x, at in file.places(sorted(by_offset)).items()]
