"""Find, choose and check the hints of one compile. Each stage is imported only if a loop gets that far."""

import gc
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec import settings
from neurovec.analysis.risks import Risks
from neurovec.edit.stored import Edited, StoredHint, invisible_hint
from neurovec.errors import NeurovecError, SourceError
from neurovec.frontend.compiled import Compiled, find_compiled_loops
from neurovec.frontend.find import Loop
from neurovec.frontend.nest import Site
from neurovec.plan import Plan
from neurovec.toolchain.arguments import options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.transform.gate import Gate, source_risks
from neurovec.wrapper import StepAside, inputs, planned, units
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import SILENCE, Decision, Drop, Edit
from neurovec.wrapper.scan import NO_LOOP, NOT_PLANNED, absent_headers

if TYPE_CHECKING:
    from neurovec.pipeline.decide import Verdict
    from neurovec.pipeline.survey import Survey
    from neurovec.toolchain.profile import Heat

_UNROLLED = 4  # A loop of so few iterations never reaches the vectorizer.
_NO_GAIN = "no hint is expected to gain"


@dataclass(frozen=True)
class _Parsed:
    unit: Unit
    target: Target
    compiled: Compiled
    loops: list[tuple[Loop, Risks]]
    heat: Mapping[tuple[Path, int, int], "Heat"] = field(default_factory=dict)


@dataclass(frozen=True)
class _Texts:
    """The files that can be remapped, with blanks for their stored hints."""

    texts: dict[Path, bytes]
    changed: frozenset[Path]


_Stored = tuple[tuple[Path, int], StoredHint]
"""A stored hint, after the place of the statement that it stands before."""


def analyse(compiler: Compiler, command: Compile) -> Decision:
    gc.disable()  # The process is short-lived.
    try:
        return _analyse(compiler, command)
    except SourceError as error:
        is_ours = "libclang" in error.cause or "the limit of" in error.cause
        raise StepAside("libclang can't read the source" if is_ours else "clang reports an error") from None
    except NeurovecError as error:
        raise StepAside(f"error: {error}") from None


def _analyse(compiler: Compiler, command: Compile) -> Decision:
    start = time.time_ns()
    chosen = settings.resolve(settings.Settings(), *(Path(name) for name, _ in command.sources))
    try:
        clang = units.identify(compiler)
        targets = units.with_targets(clang, compiler, command, chosen)
    except StepAside as reason:
        return Decision([], [], str(reason))
    parsed = [_parse(clang, unit, target, command, chosen) for unit, target in targets]
    contents = {name: text for each in parsed for name, text in each.compiled.contents.items()}
    words = map(os.fsencode, command.words)
    uses_timestamp = any(b"__TIMESTAMP__" in text for text in (*contents.values(), *words))
    absent = absent_headers(contents, options(units.real_flags(compiler, command)))
    contents |= {name: inputs.contents(name) for each in parsed for name in units.other_inputs(each.unit)}
    files = [inputs.note(name, text, start) for name, text in contents.items()]
    if uses_timestamp:
        return Decision(files, [], "it uses __TIMESTAMP__, which clang loses in a remapped file", absent)
    decision, names = Decision(files, [], NO_LOOP, absent), _remappable(parsed)
    parsed = _keeping(parsed, lambda loop: loop.site.path in names)
    annotated = {path: file for x in parsed for path, file in x.compiled.annotated.items() if path in names}
    blank = {path: file.with_blank_hints() for path, file in annotated.items()}
    project = _Texts({path: contents[name] for path, name in names.items()} | blank, frozenset(blank))
    stored = list(_active_hints(clang, annotated, parsed))
    decision.drops = _drops(clang, parsed, stored, names, command, project, bool(chosen.fp_reorder))
    taken = {place for place, _ in stored}
    parsed = _keeping(parsed, lambda loop: _hint_place(loop.site) not in taken)
    try:
        for each in parsed:
            units.require_trained(each.target, chosen)
    except StepAside as reason:
        decision.reason = str(reason)
        return decision
    if chosen.plan:
        loops, isa = [loop for each in parsed for loop in each.compiled.loops], parsed[0].target.isa
        applied = planned.apply(Plan.load(chosen.plan), clang, command, loops, isa.name if isa else "")
        parsed = _keeping(parsed, lambda loop: loop.site.anchor in applied.anchors)
        decision.reason, decision.flags, decision.warnings = NOT_PLANNED, applied.flags, applied.warnings
        if not any(each.loops for each in parsed):
            return decision
    elif not _is_worth_a_probe(parsed := _without_cold(clang, parsed, chosen), bool(chosen.fp_reorder)):
        return decision

    surveys, is_silent = _survey(clang, parsed, names, command, project, not (chosen.hint or chosen.plan))
    views = (view for each in surveys for view in each.views)
    gates = (Gate([v.risks], v.copies, v.target, bool(chosen.fp_reorder) or v.may_reorder) for v in views)
    if not chosen.plan and not any(gate.allowed() for gate in gates):
        return decision
    verdicts = _choose(clang, surveys, project, chosen)
    decision.edits = _edits(verdicts, names, contents)
    decision.reason = "" if decision.edits else _NO_GAIN
    for site, why in ((x.site, x.reason) for x in verdicts if chosen.plan and not x.hints):
        decision.warnings.append(f"{names[site.path]}:{site.line}: the plan's hint isn't applied: {why}")
    # The size of a frame is known only after code generation, which a probe may not reach.
    if is_silent and not annotated and not command.has("-Wframe-larger-than"):
        decision.outputs = SILENCE, SILENCE
    return decision


def _hint_place(site: Site) -> tuple[Path, int]:
    return site.path, site.hint_offset


def _active_hints(
    clang: Clang, annotated: Mapping[Path, Edited], parsed: Sequence[_Parsed]
) -> Iterator[_Stored]:
    for path, file in annotated.items():
        for stored in file.stored:
            guard = stored.hint.guard if stored.hint else None
            if guard is None or (
                guard.oldest_clang <= clang.major <= guard.newest_clang
                and any(guard.holds_for(source.target) for source in parsed)
            ):
                yield (path, file.position(file.statement_after(stored))), stored


def _drops(
    clang: Clang,
    parsed: Sequence[_Parsed],
    stored: Sequence[_Stored],
    names: dict[Path, str],
    command: Compile,
    texts: _Texts,
    fp_reorder: bool,
) -> list[Drop]:
    """Judge the stored hints as new ones would be, for the text as it is now."""
    if not stored:
        return []
    from neurovec.pipeline.choosers import StoredHints
    from neurovec.pipeline.decide import decide
    from neurovec.pipeline.trial import Project, try_hints

    hints = {place: found.hint for place, found in stored if found.hint}

    def permitted(loop: Loop) -> Loop:
        return replace(loop, may_reorder=loop.may_reorder or hints[_hint_place(loop.site)].reorders)

    parsed = [
        replace(source, loops=[(permitted(loop), risks) for loop, risks in source.loops])
        for source in _keeping(parsed, lambda loop: _hint_place(loop.site) in hints)
    ]
    sites = [loop.site for source in parsed for loop, _ in source.loops]
    project = Project(clang, texts.texts, texts.changed)
    verdicts = decide(
        _survey(clang, parsed, names, command, texts, reads_code=False)[0] if sites else [],
        StoredHints({site.key: hints[_hint_place(site)].hint for site in sites}),
        fp_reorder,
        lambda trials: [try_hints(project, trial) for trial in trials],
    )
    by_place = {_hint_place(verdict.site): verdict for verdict in verdicts}
    drops = []
    for place, found in stored:
        verdict, name, span = by_place.get(place), names[place[0]], found.span
        if not (verdict and found.hint and found.hint.hint in (kept.hint for kept in verdict.hints)):
            why = verdict.reason if verdict else "it stands before no innermost loop of this compile"
            blanks = texts.texts[place[0]][span.start : span.stop]
            drops.append(
                (name, span.start, blanks, f"{name}:{found.line}: the stored hint is dropped: {why}")
            )
    return drops


def _keeping(parsed: Sequence[_Parsed], is_kept: Callable[[Loop], bool]) -> list[_Parsed]:
    return [replace(each, loops=[pair for pair in each.loops if is_kept(pair[0])]) for each in parsed]


def _without_cold(clang: Clang, parsed: list[_Parsed], chosen: settings.Settings) -> list[_Parsed]:
    """Under -fprofile-instr-use. The other loops get their trip counts."""
    profiles = [units.profile_of(each.unit) for each in parsed]
    if not any(profiles) or not _is_worth_a_probe(parsed, bool(chosen.fp_reorder)):
        return parsed
    from neurovec.toolchain.profile import counts_source, read_heat

    parsed = [
        replace(each, heat=read_heat(clang, each.unit, {}, path)) if path and counts_source(path) else each
        for each, path in zip(parsed, profiles, strict=True)
    ]
    known = {place for each in parsed for place in each.heat}
    cold = known - {place for each in parsed for place, heat in each.heat.items() if not heat.is_cold}
    return _keeping(parsed, lambda loop: loop.site.place not in cold)


def _parse(clang: Clang, unit: Unit, target: Target, command: Compile, chosen: settings.Settings) -> _Parsed:
    compiled = find_compiled_loops(clang, unit, target, _wanted(unit, command, chosen))
    loops = [(loop, source_risks(loop, target)) for loop in compiled.loops]
    return _Parsed(unit, target, compiled, loops)


def _wanted(unit: Unit, command: Compile, chosen: settings.Settings) -> Callable[[Path], bool]:
    # Remapping a header that is inside a precompiled one is fatal, and without it we can't tell which are.
    if units.precompiled_header(command) and "-include-pch" not in unit.flags:
        return lambda path: path == unit.path.resolve()
    if not any(patterns for _, patterns in chosen.excludes):
        return lambda _: True
    from neurovec.patterns import exclusion_rules, matches

    rules = exclusion_rules([(base.resolve(), patterns) for base, patterns in chosen.excludes])
    return lambda path: not matches(path, rules)


def _remappable(parsed: Sequence[_Parsed]) -> dict[Path, str]:
    """A remapping holds for every source of the command, so all that read a file must have searched it."""
    names = {path: name for each in parsed for path, name in each.compiled.names.items() if ";" not in name}
    for each in parsed if parsed[1:] else ():
        for name in each.compiled.contents:
            path = Path(os.path.realpath(name))
            if each.compiled.names.get(path) != names.get(path):
                names.pop(path, None)
    return names


def _is_worth_a_probe(parsed: Sequence[_Parsed], fp_reorder: bool) -> bool:
    refused, open_loops = set(), []
    for each in parsed:
        for loop, risks in each.loops:
            if risks.obstacle or (
                risks.rounding and not (fp_reorder or loop.may_reorder or each.target.fast_math)
            ):
                refused.add(loop.site.key)
            elif loop.flow and (loop.flow.trip_count() or _UNROLLED + 1) > _UNROLLED:
                open_loops.append((loop.site, each.compiled))
    return any(site.key not in refused and compiled.may_be_used(site) for site, compiled in open_loops)


def _survey(
    clang: Clang,
    parsed: Sequence[_Parsed],
    names: dict[Path, str],
    command: Compile,
    texts: _Texts,
    reads_code: bool,
) -> tuple[list["Survey"], bool]:
    """Also whether clang had nothing to say of any source."""
    from neurovec.pipeline.survey import Survey, view
    from neurovec.toolchain.probe import probe

    surveys, is_silent = [], True
    for each in parsed:
        blank = {names[path]: texts.texts[path] for path in texts.changed}
        probed = probe(clang, each.unit, blank, reads_code=reads_code, warnings=units.warning_flags(command))
        is_silent = is_silent and not probed.diagnostics
        views = [
            view(loop, risks, probed, each.unit, each.target, each.heat.get(loop.site.place))
            for loop, risks in each.loops
        ]
        own = {path: name for path, name in each.compiled.names.items() if path in names}
        surveys.append(Survey(each.unit, each.target, own, views, probed.functions))
    return surveys, is_silent


def _choose(
    clang: Clang, surveys: Sequence["Survey"], texts: _Texts, chosen: settings.Settings
) -> list["Verdict"]:
    from neurovec.pipeline.choosers import WRAPPER_ATTEMPTS, chooser_for
    from neurovec.pipeline.decide import decide
    from neurovec.pipeline.trial import Project, try_hints

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    project = Project(clang, texts.texts, texts.changed)
    chooser = chooser_for(chosen)  # For any CPU, so that all build the same.
    if chooser.reads_ir:
        from neurovec.pipeline.examine import with_ir

        surveys = [with_ir(project, each) for each in surveys]
    return decide(
        surveys,
        chooser,
        bool(chosen.fp_reorder),
        lambda trials: [try_hints(project, trial) for trial in trials],
        WRAPPER_ATTEMPTS,
    )


def _edits(verdicts: Sequence["Verdict"], names: dict[Path, str], contents: dict[str, bytes]) -> list[Edit]:
    edits = []
    for verdict in (each for each in verdicts if len(each.hints) == 1):
        site, hint = verdict.site, verdict.in_order()[0].hint
        place = invisible_hint(contents[names[site.path]], site.hint_offset, hint)
        edits.append((names[site.path], *place, site.line, str(hint)))
    return sorted(edits)
