"""Take one compile through the pipeline, and turn its outcomes into a decision that can be cached."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec import settings
from neurovec.errors import NeurovecError, SourceError, UnreadableError
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.model_policy import ModelPolicy, policy_for
from neurovec.pipeline.outcome import Results
from neurovec.pipeline.policy import FixedSchedule, PlanPolicy, Policy
from neurovec.pipeline.project import Postponed, Probing, Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain.arguments import options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.own_compile import OwnCompile
from neurovec.toolchain.target import Target
from neurovec.transform.schedule import Schedule
from neurovec.wrapper import ANNOTATED, StepAside, inputs, reasons, units
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import SILENCE, Decision, Edit, Untried
from neurovec.wrapper.edits import edits_for
from neurovec.wrapper.scan import absent_headers


def analyze(
    compiler: Compiler, command: Compile, own_compile: OwnCompile | None, postpones_trial: bool
) -> Decision:
    """If it `postpones_trial`, the decision may have hints that the changed compile has yet to try."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        return _analyze(compiler, command, own_compile, postpones_trial)
    except UnreadableError:
        raise StepAside(reasons.UNREADABLE) from None
    except SourceError:
        raise StepAside(reasons.CLANG_ERROR) from None
    except NeurovecError as error:
        raise StepAside(reasons.ERROR.format(error=error)) from None


def _analyze(
    compiler: Compiler, command: Compile, own_compile: OwnCompile | None, postpones_trial: bool
) -> Decision:
    start = time.time_ns()
    chosen = settings.resolve(settings.Settings(), *(Path(name) for name, _ in command.sources))
    try:
        clang = units.identify(compiler)
        targets = units.with_targets(clang, compiler, command)
    except StepAside as reason:
        return Decision([], [], str(reason))
    policy = policy_for(chosen, in_a_build=True)  # For any CPU, so that all machines build the same.
    isa = next(target.isa.name for target in targets.values() if target.isa)
    is_untrained = isinstance(policy, ModelPolicy) and isa not in policy.instruction_sets
    project = replace(_project(clang, command, chosen, targets, policy), own_compile=own_compile)
    if postpones_trial and not (isinstance(policy, PlanPolicy) and policy.plan.polly):
        project = replace(project, postponed=[])
    results = optimize(replace(project, hints=False) if is_untrained else project, list(targets), policy)
    if error := next((analysis.error for analysis in results.units if analysis.error), None):
        raise error

    contents = {name: text for analysis in results.units for name, text in analysis.contents.items()}
    decision = Decision([], [], absent=absent_headers(contents, options(units.real_flags(compiler, command))))
    decision.is_annotated = any(ANNOTATED in text for text in contents.values())
    uses_timestamp = any(
        b"__TIMESTAMP__" in text for text in (*contents.values(), *map(os.fsencode, command.words))
    )
    contents |= {name: inputs.contents(name) for unit in targets for name in units.other_inputs(unit)}
    decision.files = [inputs.note(name, text, start) for name, text in contents.items()]
    if uses_timestamp:
        decision.reason = reasons.TIMESTAMP
        return decision

    names = _remappable(results.units)
    outcomes = [outcome for outcome in results.outcomes if outcome.site.path in names]
    decision.edits = sorted(edits_for(outcomes, names, contents, results.units, clang))
    if project.postponed:
        decision.untried = _untried(project.postponed, decision.edits, names)
        if not decision.untried:
            return _analyze(compiler, command, own_compile, postpones_trial=False)
    decision.dropped = list(_dropped(results, names))
    has_choice = any(x.subject.region or x.legal for outcome in outcomes for x in outcome.candidates)
    decision.reason = (
        str(Reason.NOT_TRAINED(isa=isa))
        if is_untrained
        else reasons.NO_GAIN
        if has_choice
        else reasons.NO_LOOP
    )
    if isinstance(policy, PlanPolicy):
        from neurovec.wrapper import planned

        loops = tuple(x for x in policy.plan.loops if project.rewrites or not x.schedule.is_rewrite)
        applied = planned.apply(replace(policy.plan, loops=loops), clang, command, results.outcomes, isa)
        decision.reason, decision.flags, decision.warnings = (
            reasons.NOT_PLANNED,
            applied.flags,
            applied.warnings,
        )
        rewritten = {x.anchor for x in policy.plan.loops if x.schedule.is_rewrite}
        decision.warnings += [
            f"{names[x.site.path]}:{x.site.line}:"
            f" the plan's {'rewrite' if x.site.is_whole else 'hint'} isn't applied: {x.refusal}"
            for x in outcomes
            if x.site.anchor in (project.only or ()) and not x.choices
            if x.site.is_whole == (x.site.anchor in rewritten)
        ]
    # The size of a frame is known only after code generation, which a probe may not reach.
    is_silent = all(analysis.diagnostics == "" for analysis in results.units) and not decision.is_annotated
    if is_silent and not command.has("-Wframe-larger-than"):
        decision.outputs = SILENCE, SILENCE
    return decision


def _project(
    clang: Clang, command: Compile, chosen: settings.Settings, targets: Mapping[Unit, Target], policy: Policy
) -> Project:
    # Remapping a header that is inside a precompiled one is fatal, and without it we can't tell which are.
    hides_headers = units.precompiled_header(command) and "-include-pch" not in next(iter(targets)).flags
    is_forced_hint = isinstance(policy, FixedSchedule) and not policy.schedule.is_rewrite
    return Project(
        clang,
        stored=False,
        excludes=chosen.excludes,
        searches_headers=not hides_headers,
        only=frozenset(entry.anchor for entry in policy.plan.loops)
        if isinstance(policy, PlanPolicy)
        else None,
        rewrites=chosen.rewrite is not False and not is_forced_hint,
        fp_reorder=bool(chosen.fp_reorder),
        probing=Probing.CHANGEABLE,
        warnings=tuple(units.warning_flags(command)),
    )


def _untried(trials: Sequence[Postponed], edits: Sequence[Edit], names: Mapping[Path, str]) -> Untried | None:
    """None if a later check has dropped a hint, since a trial might have put another in its place."""
    (hints, forbids_reordering, seconds), *others = trials
    made = {edit[:3] for edit in edits}
    if others or any((names.get(x.path), x.line, Schedule.of_factors(y).label) not in made for x, y in hints):
        return None
    return (
        [(names[x.path], x.line, x.column, (y.width, y.interleave)) for x, y in hints],
        forbids_reordering,
        seconds,
    )


def _remappable(analyses: Sequence[UnitAnalysis]) -> dict[Path, str]:
    """A remapping holds for every source of the command, so all that read a file must have searched it."""
    names = {path: name for analysis in analyses for path, name in analysis.names.items() if ";" not in name}
    for analysis in analyses if analyses[1:] else ():
        for path in map(Path, map(os.path.realpath, analysis.reads)):
            if analysis.names.get(path) != names.get(path):
                names.pop(path, None)
    return names


def _dropped(results: Results, names: Mapping[Path, str]) -> Iterator[str]:
    by_hint = {outcome.active_hint[:2]: outcome for outcome in results.outcomes if outcome.active_hint}
    hints = {
        hint[:2]: hint for analysis in results.units for hint in analysis.active_hints if hint.path in names
    }
    for place, hint in hints.items():
        if (outcome := by_hint.get(place)) is None or not outcome.choices:
            why = outcome.refusal if outcome else Reason.NO_LOOP_THERE()
            yield f"{names[hint.path]}:{hint.stored.line}: the stored hint is dropped: {why}"
