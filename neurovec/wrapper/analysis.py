"""Find, choose and check the hints of one compile. Each stage is imported only if a loop gets that far."""

import gc
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec import settings
from neurovec.errors import NeurovecError, SourceError
from neurovec.plan import Plan
from neurovec.safety.gate import Gate, source_risks
from neurovec.safety.risks import Risks
from neurovec.source.compiled import Compiled, find_compiled_loops
from neurovec.source.find import HAS_PRAGMA, Loop
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.wrapper import StepAside, inputs, planned, units
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import SILENCE, Decision, Edit
from neurovec.wrapper.scan import NO_LOOP, NOT_PLANNED, absent_headers

if TYPE_CHECKING:
    from neurovec.choose.decide import Verdict
    from neurovec.choose.survey import Survey
    from neurovec.toolchain.profile import Heat

_UNROLLED = 4  # A loop of so few iterations never reaches the vectorizer.
_NO_GAIN = "no hint is expected to gain"
_LTO_OVERLAP = "inlining at link time could leave it scalar, and the linker would warn"


@dataclass(frozen=True)
class _Parsed:
    unit: Unit
    target: Target
    compiled: Compiled
    loops: list[tuple[Loop, Risks]]
    heat: Mapping[tuple[Path, int, int], "Heat"] = field(default_factory=dict)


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
    absent = absent_headers(contents, command.flags)
    contents |= {name: inputs.contents(name) for each in parsed for name in units.other_inputs(each.unit)}
    files = [inputs.note(name, text, start) for name, text in contents.items()]
    if uses_timestamp:
        return Decision(files, [], "it uses __TIMESTAMP__, which clang loses in a remapped file", absent)
    decision, names = Decision(files, [], NO_LOOP, absent), _remappable(parsed)
    parsed = _keeping(parsed, lambda loop: loop.site.path in names)
    if chosen.plan:
        loops, isa = [loop for each in parsed for loop in each.compiled.loops], parsed[0].target.isa
        applied = planned.apply(Plan.load(chosen.plan), clang, command, loops, isa.name if isa else "")
        parsed = _keeping(parsed, lambda loop: loop.site.anchor in applied.anchors)
        decision.reason, decision.flags, decision.warnings = NOT_PLANNED, applied.flags, applied.warnings
        if not any(each.loops for each in parsed):
            return decision
    elif not _is_worth_a_probe(parsed := _without_cold(clang, parsed, chosen), bool(chosen.fp_reorder)):
        return decision

    surveys, is_silent = _survey(clang, parsed, names, command, reads_code=not (chosen.hint or chosen.plan))
    views = (view for each in surveys for view in each.views)
    gates = (Gate([v.risks], v.copies, v.target, bool(chosen.fp_reorder) or v.may_reorder) for v in views)
    if not chosen.plan and not any(gate.allowed() for gate in gates):
        return decision
    verdicts = _choose(clang, surveys, {path: contents[name] for path, name in names.items()}, chosen)
    decision.edits = _edits(verdicts, names, contents)
    decision.reason = "" if decision.edits else _NO_GAIN
    for site, why in ((x.site, x.reason) for x in verdicts if chosen.plan and not x.hints):
        if why != HAS_PRAGMA:  # As after `annotate --plan`.
            decision.warnings.append(f"{names[site.path]}:{site.line}: the plan's hint isn't applied: {why}")
    # The size of a frame is known only after code generation, which a probe may not reach.
    if is_silent and not command.has("-Wframe-larger-than"):
        decision.outputs = SILENCE, SILENCE
    return decision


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
    if command.has("-flto"):
        loops = [(loop, Risks(_LTO_OVERLAP) if risks.overlap else risks) for loop, risks in loops]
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
    clang: Clang, parsed: Sequence[_Parsed], names: dict[Path, str], command: Compile, reads_code: bool
) -> tuple[list["Survey"], bool]:
    """Also whether clang had nothing to say of any source."""
    from neurovec.choose.survey import Survey, view
    from neurovec.toolchain.probe import probe

    surveys, is_silent = [], True
    for each in parsed:
        probed = probe(clang, each.unit, {}, reads_code=reads_code, warnings=units.warning_flags(command))
        is_silent = is_silent and not probed.diagnostics
        views = [
            view(loop, risks, probed, each.unit, each.target, each.heat.get(loop.site.place))
            for loop, risks in each.loops
        ]
        own = {path: name for path, name in each.compiled.names.items() if path in names}
        surveys.append(Survey(each.unit, each.target, own, views, probed.functions))
    return surveys, is_silent


def _choose(
    clang: Clang, surveys: Sequence["Survey"], texts: dict[Path, bytes], chosen: settings.Settings
) -> list["Verdict"]:
    from neurovec.choose.choosers import WRAPPER_ATTEMPTS, chooser_for
    from neurovec.choose.decide import decide
    from neurovec.choose.trial import Project, try_hints

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    project, chooser = Project(clang, texts), chooser_for(chosen)  # For any CPU, so that all build the same.
    if chooser.reads_ir:
        from neurovec.choose.examine import with_ir

        surveys = [with_ir(project, each) for each in surveys]
    return decide(
        surveys,
        chooser,
        bool(chosen.fp_reorder),
        lambda trials: [try_hints(project, trial) for trial in trials],
        WRAPPER_ATTEMPTS,
    )


def _edits(verdicts: Sequence["Verdict"], names: dict[Path, str], contents: dict[str, bytes]) -> list[Edit]:
    from neurovec.source.edit import invisible_hint

    edits = []
    for verdict in (each for each in verdicts if len(each.hints) == 1):
        site, hint = verdict.site, verdict.in_order()[0].hint
        place = invisible_hint(contents[names[site.path]], site.hint_offset, hint)
        edits.append((names[site.path], *place, site.line, str(hint)))
    return sorted(edits)
