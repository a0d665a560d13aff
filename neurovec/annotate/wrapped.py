"""Find the nests and lone loops that the wrapper would rewrite, for `annotate` and `explain`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.analysis.region import loops
from neurovec.errors import SourceError
from neurovec.frontend.directives import read_text
from neurovec.frontend.nest import Site
from neurovec.pipeline.analyze import analyze
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.project import Needs, Probing, Project, Run
from neurovec.pipeline.run import choose
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Schedule
from neurovec.transform.subject import Subject

_AGAINST_ANY_CHANGE = (Reason.MARKED_OFF, Reason.VOLATILE, Reason.UNKNOWN_STATEMENT, Reason.OWN_TARGET)
"""Refusals of a hint that stand against a rewrite too."""


@dataclass(frozen=True)
class NestReport:
    site: Site
    """In the file as it is on disk."""
    isa: str
    schedule: Schedule | None
    refusal: Refusal | None
    speedup: float | None = None
    instantiations: tuple[int, int] = (1, 1)
    """How many of its template's are rewritten, and how many there are. The rest is of the best one."""

    speedups: Mapping[Schedule, float] = field(default_factory=dict)
    """The policy's estimates."""
    code: Sequence[str] = ()
    lines: Mapping[str, int] = field(default_factory=dict)
    """Of the loops that the schedule names."""
    subject: Subject | None = None
    """These four are only for `explain`."""

    def holds(self, path: Path, line: int, column: int) -> bool:
        site = self.site
        return path == site.path and (site.line, site.column) <= (line, column) < (
            site.end_line,
            site.end_column,
        )


def wrapped_nests(
    project: Project, analyses: Sequence[UnitAnalysis], policy: Policy, probed_with: Needs, run: Run
) -> list[NestReport]:
    """Each unit is judged alone, as in a build. A header's nest counts if any includer rewrites it."""
    # A probe that is asked for in the same way as before comes from the cache.
    jobs = [
        (analysis.unit, Needs(code=probed_with.code and analysis.diagnostics is not None))
        for analysis in analyses
        if analysis.unit.path.suffix in SOURCE_LANGUAGES and _is_worth_reading(project, analysis)
    ]
    found: dict[tuple[Path, int], NestReport] = {}
    for nests in run(functools.partial(_of_unit, policy=policy), jobs, "Reading nests", lambda _: []):
        for nest in nests:
            found[nest.site.key] = max(found.get(nest.site.key, nest), nest, key=_merit)
    return [found[key] for key in sorted(found)]


def _merit(nest: NestReport) -> tuple[bool, bool]:
    """A unit that doesn't use a header's nest has the least to say of it."""
    return nest.schedule is not None, nest.refusal != Reason.NO_COPY()


def _is_worth_reading(project: Project, analysis: UnitAnalysis) -> bool:
    """A mere count leaves out the units with only lone loops, which are past help or need none."""
    if not analysis.target or project.probing is Probing.ALL:
        return bool(analysis.target and analysis.instances)
    if analysis.target.refusal:
        return False
    innermost: dict[Path, set[int]] = {path: set() for path in analysis.names}
    for instance in analysis.instances:
        if _may_gain_alone(instance.subject, project.texts[instance.site.path]):
            return True
        innermost[instance.site.path].add(instance.site.offset)
    return any(
        offsets and _loop_count(project.texts[path]) > len(offsets) for path, offsets in innermost.items()
    )


def _may_gain_alone(subject: Subject, text: bytes) -> bool:
    if refusal := subject.source_refusal:
        return refusal.reason not in _AGAINST_ANY_CHANGE
    own = text[subject.site.offset : subject.site.end_offset]
    # Where LLVM vectorizes a loop, only unswitching can add to that.
    is_vectorized = min((copy.outcome.width for copy in subject.copies), default=1) > 1
    return not is_vectorized or b"?" in own or "if" in read_text(own).words


def _loop_count(text: bytes) -> int:
    words = read_text(text).words
    return words.count("for") + words.count("while")


def _of_unit(stored: Project, job: tuple[Unit, Needs], policy: Policy) -> list[NestReport]:
    project = Project(
        stored.clang,
        stored=False,
        hints=False,
        rewrites=True,
        fp_reorder=stored.fp_reorder,
        probing=Probing.CHANGEABLE,
    )
    try:
        results = choose(
            project,
            [analyze(project, *job)],
            policy,
            lambda job, items, label, if_fatal=None: [job(project, item) for item in items],
        )
    except SourceError:  # The wrapper would step aside.
        return []
    by_loop: dict[tuple[Path, int], list[Outcome]] = {}
    for outcome in results.outcomes:
        if outcome.site.path in stored.texts and outcome.site.is_whole:
            by_loop.setdefault(outcome.site.key, []).append(outcome)
    return [_report(outcomes, policy, stored.probing is Probing.ALL) for outcomes in by_loop.values()]


def _report(outcomes: Sequence[Outcome], policy: Policy, in_detail: bool) -> NestReport:
    """A template's loop has an outcome for each group of instantiations."""
    outcome = max(outcomes, key=lambda own: max((choice.speedup or 1 for choice in own.choices), default=0))
    choice = next(iter(outcome.choices), None)
    report = NestReport(
        outcome.site,
        outcome.instances[0].subject.isa,
        choice.schedule if choice else None,
        outcome.refusal,
        choice.speedup if choice else None,
        (sum(len(x.instances) for x in outcomes if x.choices), sum(len(x.instances) for x in outcomes)),
    )
    if in_detail and outcome.candidates:
        report = replace(
            report, speedups=policy.speedups(outcome.candidates)[0], subject=outcome.candidates[0].subject
        )
    if in_detail and choice and (checked := choice.checked) and checked.draft.region and checked.guard:
        from neurovec.codegen.stored import function_lines

        code = function_lines("rewritten", checked.draft.region, checked.guard, "  ")
        report = replace(
            report, code=code, lines={x.counter: x.line for x in loops(checked.draft.region.body)}
        )
    return report
