"""Find, choose and check the hints of one compile. Each stage is imported only if a loop gets that far."""

import gc
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec import settings
from neurovec.errors import NeurovecError, SourceError
from neurovec.safety.gate import Gate, source_risks
from neurovec.safety.risks import Risks
from neurovec.source.compiled import Compiled, find_compiled_loops
from neurovec.source.find import Loop
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.wrapper import StepAside, inputs, units
from neurovec.wrapper.command import Compile
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import SILENCE, Decision, Edit
from neurovec.wrapper.scan import NO_LOOP, absent_headers

if TYPE_CHECKING:
    from neurovec.choose.survey import Survey

_UNROLLED = 4  # A loop of so few iterations never reaches the vectorizer.
_NO_GAIN = "no hint is expected to gain"
_LTO_OVERLAP = "inlining at link time could leave it scalar, and the linker would warn"


@dataclass(frozen=True)
class _Parsed:
    unit: Unit
    target: Target
    compiled: Compiled
    loops: list[tuple[Loop, Risks]]


def analyse(compiler: Compiler, command: Compile) -> Decision:
    gc.disable()  # The process is short-lived.
    try:
        return _analyse(compiler, command)
    except SourceError as error:
        is_ours = "libclang" in error.cause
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
    names = _remappable(parsed)
    parsed = [
        replace(each, loops=[pair for pair in each.loops if pair[0].site.path in names]) for each in parsed
    ]
    if not _is_worth_a_probe(parsed, bool(chosen.fp_reorder)):
        return Decision(files, [], NO_LOOP, absent)

    surveys, is_silent = _survey(clang, parsed, names, command, reads_code=not chosen.hint)
    views = (view for each in surveys for view in each.views)
    if not any(
        Gate([v.risks], v.copies, v.target, bool(chosen.fp_reorder) or v.may_reorder).allowed() for v in views
    ):
        return Decision(files, [], NO_LOOP, absent)
    edits = _choose(clang, surveys, names, contents, chosen)
    # The size of a frame is known only after code generation, which a probe may not reach.
    is_silent = is_silent and not command.has("-Wframe-larger-than")
    return Decision(
        files, edits, "" if edits else _NO_GAIN, absent, (SILENCE, SILENCE) if is_silent else None
    )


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
        views = [view(loop, risks, probed, each.unit, each.target) for loop, risks in each.loops]
        own = {path: name for path, name in each.compiled.names.items() if path in names}
        surveys.append(Survey(each.unit, each.target, own, views, probed.functions))
    return surveys, is_silent


def _choose(
    clang: Clang,
    surveys: Sequence["Survey"],
    names: dict[Path, str],
    contents: dict[str, bytes],
    chosen: settings.Settings,
) -> list[Edit]:
    from neurovec.choose.choosers import WRAPPER_ATTEMPTS, chooser_for
    from neurovec.choose.decide import decide
    from neurovec.choose.trial import Project, try_hints
    from neurovec.source.edit import invisible_hint

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    project = Project(clang, {path: contents[name] for path, name in names.items()})
    verdicts = decide(
        surveys,
        chooser_for(chosen.hint, chosen.model),  # For any CPU, so that every machine builds the same.
        bool(chosen.fp_reorder),
        lambda trials: [try_hints(project, trial) for trial in trials],
        WRAPPER_ATTEMPTS,
    )
    edits = []
    for verdict in (each for each in verdicts if len(each.hints) == 1):
        site, hint = verdict.site, verdict.in_order()[0].hint
        place = invisible_hint(project.texts[site.path], site.hint_offset, hint)
        edits.append((names[site.path], *place, site.line, str(hint)))
    return sorted(edits)
