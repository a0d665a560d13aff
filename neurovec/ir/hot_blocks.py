"""The machine code of each loop's main body, as LLVM makes it and under each hint that the gate allows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import Options, plan_annotation
from neurovec.edit.stored import GuardedHint
from neurovec.pipeline.choosers import Candidate, Chooser, Proposal
from neurovec.pipeline.pool import project_workers, untracked
from neurovec.pipeline.survey import Survey
from neurovec.pipeline.trial import Project, plan_trials, try_hints
from neurovec.toolchain.assembly import MainLoop
from neurovec.toolchain.factors import ALL_FACTORS, Factors
from neurovec.toolchain.probe import probe
from neurovec.workers import Track

_MOST_LANES = 64


@dataclass
class HotLoop:
    loop: LoopReport
    bodies: dict[Factors | None, MainLoop] = field(default_factory=dict)
    """None is for LLVM's own choice."""


class EveryHint(Chooser):
    """It proposes none, since all are compiled afterwards."""

    reads_code = is_named = True

    def propose(self, candidates: Sequence[Candidate]) -> list[Proposal]:
        return [Proposal([]) for _ in candidates]


def hot_loops(
    paths: Sequence[Path], options: Options, track: Track = untracked, lines: Collection[int] = ()
) -> tuple[list[HotLoop], Report]:
    """If `lines` are given, only the loops there are hinted."""
    report = plan_annotation(paths, replace(options, chooser=EveryHint(), probes_all=True), track)
    assert report.project is not None
    found = {each.verdict.site.key: HotLoop(each) for each in report.loops}
    verdicts = [each.verdict for each in report.loops if not lines or each.line in lines]
    gates = [(each.site, each.candidates[0].gate) for each in verdicts if each.candidates]
    trials = []
    for hint in (each for each in ALL_FACTORS if each.interleave and each.lanes <= _MOST_LANES):
        own = [
            (site, GuardedHint(hint, gate.guard, bool(gate.fp_risk(hint))))
            for site, gate in gates
            if hint in gate.allowed()
        ]
        trials += [replace(each, lists_code=True) for each in plan_trials(report.surveys, own)]
    with project_workers(report.project, options.jobs, track) as run:
        for bodies in run(_unhinted, [each for each in report.surveys if each.views], "Compiling"):
            for key, body in bodies.items():
                if key in found:
                    found[key].bodies.setdefault(None, body)
        for results in run(try_hints, trials, "Compiling each hint"):
            for (key, guarded), result in results.items():
                if result.body:
                    found[key].bodies.setdefault(guarded.hint, result.body)
    return [each for each in found.values() if None in each.bodies], report


def _unhinted(project: Project, survey: Survey) -> dict[tuple[Path, int], MainLoop]:
    assembly = probe(project.clang, survey.unit, project.remapped(survey.names), reads_code=True).assembly
    found = {}
    for view in (each for each in survey.views if each.copies):
        site, function = view.site, view.function or view.copies[0].function
        span = (site.line, site.column), (site.end_line, site.end_column)
        if body := assembly.main_loop(function, site.path, *span):
            found[site.key] = body
    return found
