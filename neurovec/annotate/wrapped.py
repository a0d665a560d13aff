"""Find the nests that the wrapper would rewrite, which `annotate` counts and `explain` shows."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.errors import SourceError
from neurovec.frontend.directives import read_text
from neurovec.frontend.nest import Site
from neurovec.pipeline.cost_policy import rewrite_speedups
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.project import Probing, Project, Run
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Schedule


@dataclass(frozen=True)
class NestReport:
    site: Site
    """In the file as it is on disk."""
    isa: str
    schedule: Schedule | None
    refusal: Refusal | None
    speedups: Mapping[Schedule, float] = field(default_factory=dict)
    """The cost rule's estimates."""
    code: Sequence[str] = ()

    def holds(self, path: Path, line: int, column: int) -> bool:
        site = self.site
        return path == site.path and (site.line, site.column) <= (line, column) < (
            site.end_line,
            site.end_column,
        )


def wrapped_nests(
    project: Project, analyses: Sequence[UnitAnalysis], policy: Policy, run: Run
) -> list[NestReport]:
    """Each unit is judged alone, as in a build. A header's nest counts if any includer rewrites it."""
    units = [
        analysis.unit
        for analysis in analyses
        if analysis.target and analysis.unit.path.suffix in SOURCE_LANGUAGES and _has_nests(project, analysis)
    ]
    found: dict[tuple[Path, int], NestReport] = {}
    for nests in run(functools.partial(_of_unit, policy=policy), units, "Reading nests", lambda _: []):
        for nest in nests:
            if nest.site.key not in found or (nest.schedule and not found[nest.site.key].schedule):
                found[nest.site.key] = nest
    return [found[key] for key in sorted(found)]


def _has_nests(project: Project, analysis: UnitAnalysis) -> bool:
    """Most files have no loop but innermost ones, and they aren't read again."""
    if analysis.target and analysis.target.refusal and project.probing is not Probing.ALL:
        return False
    innermost: dict[Path, set[int]] = {path: set() for path in analysis.names}
    for instance in analysis.instances:
        if (refusal := instance.subject.source_refusal) and refusal.reason is Reason.CALLS_A_LOOP:
            return True
        innermost[instance.site.path].add(instance.site.offset)
    return any(
        offsets and _loop_count(project.texts[path]) > len(offsets) for path, offsets in innermost.items()
    )


def _loop_count(text: bytes) -> int:
    words = read_text(text).words
    return words.count("for") + words.count("while")


def _of_unit(stored: Project, unit: Unit, policy: Policy) -> list[NestReport]:
    project = Project(
        stored.clang,
        stored=False,
        hints=False,
        rewrites=True,
        fp_reorder=stored.fp_reorder,
        probing=Probing.CHANGEABLE,
    )
    try:
        outcomes = optimize(project, [unit], policy).outcomes
    except SourceError:  # The wrapper would step aside.
        return []
    return list(_reports(outcomes, stored.texts.keys(), stored.probing is Probing.ALL))


def _reports(outcomes: Sequence[Outcome], paths: Collection[Path], in_detail: bool) -> Iterator[NestReport]:
    from neurovec.codegen.stored import function_lines

    for outcome in (x for x in outcomes if x.site.path in paths and x.site.is_whole):
        choice, isa = next(iter(outcome.choices), None), outcome.instances[0].subject.isa
        speedups = rewrite_speedups(outcome.candidates[0]) if in_detail and outcome.candidates else {}
        code = []
        if in_detail and choice and (checked := choice.checked) and checked.draft.region and checked.guard:
            code = function_lines("rewritten", checked.draft.region, checked.guard, "  ")
        yield NestReport(
            outcome.site, isa, choice.schedule if choice else None, outcome.refusal, speedups, code
        )
