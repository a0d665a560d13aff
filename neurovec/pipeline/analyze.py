"""Find the nests of one unit, and compile it to see what LLVM does with them."""

import functools
import itertools
import os
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.analysis.region import Region, loops
from neurovec.analysis.region_risks import width_refusal
from neurovec.analysis.risks import Risks
from neurovec.edit import copies
from neurovec.edit.conditions import HEADERS, HEADERS_ON
from neurovec.edit.stored import Edited, strip
from neurovec.errors import MachineError, NeurovecError, SourceError, UnreadableError
from neurovec.frontend.compiled import find_compiled_nests, find_whole_nests
from neurovec.frontend.find import find_nests
from neurovec.frontend.nest import Nest, Site
from neurovec.pipeline.instance import ActiveHint, NestInstance, UnitAnalysis
from neurovec.pipeline.project import Needs, Probing, Project, Recorded
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target, find_target
from neurovec.transform.search import promising_rewrites, why_none
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.toolchain.probe import Place, Probe
    from neurovec.toolchain.profile import Heat

_Found = tuple[UnitAnalysis, list[Nest], Callable[[Site], bool]]
"""Also whether the unit may use a loop's function."""


def analyze(project: Project, unit: Unit, needs: Needs) -> UnitAnalysis:
    """What is wrong with the unit is the result's error, so that one file doesn't stop the others."""
    try:
        if not unit.directory.is_dir():
            raise NeurovecError(
                f"its build folder {unit.directory} doesn't exist; make the compile database again"
            )
        return _analyze(project, unit, needs)
    except (MachineError, OSError):
        raise
    except SourceError as error:
        return UnitAnalysis(unit, error=error)
    except NeurovecError as error:
        return UnitAnalysis(unit, error=SourceError(unit.path, 1, str(error)))
    except Exception as error:
        if project.probing is Probing.CHANGEABLE:  # The wrapper logs the traceback.
            raise
        return UnitAnalysis(
            unit, error=SourceError(unit.path, 1, f"neurovec failed on it; please report {error!r}")
        )


def crashed(unit: Unit) -> UnitAnalysis:
    cause = "libclang crashes or runs out of memory on it; an expression may be nested too deeply"
    return UnitAnalysis(unit, error=UnreadableError(unit.path, 1, cause))


def remapped(project: Project, analysis: UnitAnalysis) -> dict[str, bytes]:
    """What a compile of the unit must be given, by name, to see its files without earlier hints."""
    stripped = {path: project.texts[path] for path in project.changed if path in analysis.names}
    return {analysis.names[path]: text for path, text in (stripped | dict(analysis.blanked)).items()}


def _analyze(project: Project, unit: Unit, needs: Needs) -> UnitAnalysis:
    target = find_target(project.clang, unit.language, unit.flags, unit.directory)
    unit = unit.with_flags([flag for flag in unit.flags if flag not in target.unknown_flags])
    found, nests, may_be_used = (_find_stored if project.stored else _find_compiled)(project, unit, target)
    active = {(hint.path, hint.statement): hint for hint in found.active_hints}
    # A loop with a stored hint keeps it, and isn't rewritten.
    hinted = {
        x.site.key for x in nests if x.site.is_innermost and (x.site.path, x.site.hint_offset) in active
    }
    nests = [
        x
        for x in nests
        if (x.site.key not in hinted if x.site.is_whole else project.hints or x.site.key in hinted)
    ]
    instances = [_instance(project, nest, target, active) for nest in nests]

    if recorded := project.recorded:
        pairs = zip(instances, nests, strict=True)
        return replace(found, instances=[_replayed(*pair, recorded, unit) for pair in pairs])

    @functools.cache
    def may_gain(number: int) -> bool:
        return _may_gain(project, instances[number].subject)

    def worth_a_probe() -> bool:
        if project.probing is Probing.ALL:
            return bool(instances)
        closed = {x.site.key for x in instances if not x.site.is_whole and not _is_open(project, x)}
        hints = (x for x in instances if not x.site.is_whole and x.site.key not in closed)
        rewrites = (
            number
            for number, x in enumerate(instances)
            if x.site.is_whole and _is_open(project, x) and may_be_used(x.site)
        )
        return any(may_be_used(x.site) for x in hints) or any(map(may_gain, rewrites))

    def unprobed(number: int, instance: NestInstance) -> NestInstance:
        """A rewrite's checks need to know what LLVM does with the source's loops."""
        if not instance.subject.region:
            return instance
        is_hopeless = _is_open(project, instance) and may_be_used(instance.site) and not may_gain(number)
        return _refused(instance, why_none(instance.subject) if is_hopeless else Reason.NO_COPY())

    if instances and (profile := project.profile or (worth_a_probe() and _own_profile(project, unit))):
        from neurovec.toolchain.profile import read_heat

        heat = read_heat(project.clang, found.unit, remapped(project, found), profile)
        instances = [replace(instance, heat=_heat_of(instance.site, heat)) for instance in instances]
    if not worth_a_probe():
        return replace(found, instances=list(itertools.starmap(unprobed, enumerate(instances))))

    from neurovec.toolchain.probe import probe  # Most of the wrapper's compiles get no further.

    texts = remapped(project, found)
    probed = probe(
        project.clang,
        found.unit,
        texts,
        reads_code=any(_needs_of(project, x, needs).code for x in instances),
        reads_inlining=any(x.site.is_whole and _is_open(project, x) for x in instances),
        warnings=project.warnings,
    )
    templates = {nest.site.key for nest in nests if nest.site.instantiation}
    instances = [
        _with_widths(x, nest, x.subject.region, probed, unit, templates)
        if x.subject.region
        else _probed(x, nest, probed, unit, _needs_of(project, x, needs))
        for x, nest in zip(instances, nests, strict=True)
    ]
    if needs.kernels:
        instances = [_with_job(*pair, project, unit) for pair in zip(instances, nests, strict=True)]
    if needs.originals:
        instances = _with_originals(instances, nests, project, found, probed)
    if needs.ir and any(instance.description for instance in instances):
        instances = _with_ir(instances, project, found)
    return replace(
        found,
        instances=instances,
        functions=probed.functions,
        inlined=probed.inlined,
        diagnostics=probed.diagnostics,
        cpu_seconds=probed.cpu_seconds,
    )


def _find_stored(project: Project, unit: Unit, target: Target) -> _Found:
    found = find_nests(
        project.clang,
        unit,
        target,
        project.texts,
        project.changed,
        project.with_outer_traces,
        project.rewrites,
    )
    # A unit that knows what it reads has its probes remembered.
    return (
        UnitAnalysis(replace(unit, reads=found.reads), target, found.names, reads=found.reads),
        found.nests,
        lambda _: True,
    )


def _find_compiled(project: Project, unit: Unit, target: Target) -> _Found:
    annotated: dict[Path, Edited] = {}
    blanked: dict[Path, bytes] = {}

    def without_hints(path: Path, text: bytes) -> bytes:
        if (file := strip(text, path)).offsets:
            annotated[path] = file
        # A stored copy may be stale, so its nest is rewritten afresh.
        if (blank := copies.blanked(file.with_blank_hints(), copies.find_copies(text, path))) != text:
            blanked[path] = blank
        return blank

    is_searched = _searched_files(project, unit)
    found = find_compiled_nests(
        project.clang, unit, target, is_searched, without_hints, project.with_outer_traces, project.rewrites
    )
    has_headers_on = f"-D{HEADERS}" in unit.flags or HEADERS_ON.search(next(iter(found.contents.values())))
    switched_on = annotated.keys() if has_headers_on else {unit.path.resolve()}
    analysis = UnitAnalysis(
        unit,
        target,
        found.names,
        reads=tuple(found.contents),
        contents=found.contents,
        blanked=blanked,
        active_hints=list(_active_hints(annotated, switched_on, target, project.clang.major)),
    )
    return analysis, found.nests, found.may_be_used


def _searched_files(project: Project, unit: Unit) -> Callable[[Path], bool]:
    """clang can't be given another text for a name with a semicolon."""
    rules = []
    if any(patterns for _, patterns in project.excludes):
        from neurovec.patterns import exclusion_rules, matches

        rules = exclusion_rules([(base.resolve(), patterns) for base, patterns in project.excludes])

    def is_searched(path: Path) -> bool:
        is_reached = project.searches_headers or path == unit.path.resolve()
        return (
            is_reached
            and ";" not in os.path.relpath(path, unit.directory)
            and not (rules and matches(path, rules))
        )

    return is_searched


def _active_hints(
    annotated: Mapping[Path, Edited], switched_on: Container[Path], target: Target, clang: int
) -> Iterator[ActiveHint]:
    for path, file in annotated.items():
        for stored in file.stored:
            guard = stored.hint.guard if stored.hint else None
            if guard is None or (
                guard.holds_for(target) and guard.oldest_clang <= clang <= guard.newest_clang
            ):
                is_sure = path in switched_on and stored.hint and not stored.hint.configuration
                may_reorder = bool(is_sure and stored.hint and stored.hint.reorders)
                yield ActiveHint(path, file.position(file.statement_after(stored)), stored, may_reorder)


def _instance(
    project: Project, nest: Nest, target: Target, active: Mapping[tuple[Path, int], ActiveHint]
) -> NestInstance:
    hint = active.get((nest.site.path, nest.site.hint_offset)) if not nest.site.is_whole else None
    may_reorder = project.fp_reorder or bool(hint and hint.may_reorder)
    if nest.tree and project.only is not None and nest.site.anchor not in project.only:
        return NestInstance(Subject(nest.site, target, (Risks(obstacle=Reason.NOT_PLANNED()),)))
    sees_callers = not (project.stored or project.recorded or target.lto)
    return NestInstance(
        Subject.of(nest, target, may_reorder=may_reorder, sees_callers=sees_callers),
        configuration=nest.configuration,
        checksum=nest.checksum,
        unstorable=nest.unstorable,
        active_hint=hint,
    )


def _is_open(project: Project, instance: NestInstance) -> bool:
    subject = instance.subject
    is_asked_for = project.only is None or instance.site.anchor in project.only
    if subject.source_refusal or not (instance.active_hint or is_asked_for):
        return False
    may_round = subject.may_reorder or subject.target.fast_math or project.probing is Probing.UNLOCKABLE
    is_cold = bool(instance.heat and instance.heat.is_cold and not instance.active_hint)
    return (may_round or not any(risks.rounding for risks in subject.risks)) and not is_cold


def _may_gain(project: Project, subject: Subject) -> bool:
    """Most files have lone loops, and few of those are worth a compile even if they prove to be scalar."""
    is_planned = project.only is not None
    return is_planned or not (subject.region and subject.region.is_lone) or bool(promising_rewrites(subject))


def _needs_of(project: Project, instance: NestInstance, needs: Needs) -> Needs:
    """A build waits for no code of a loop that can't take a hint."""
    is_for_a_build = project.probing is Probing.CHANGEABLE and project.only is None
    if is_for_a_build and not (needs.kernels or needs.originals):
        return needs._replace(code=needs.code and not instance.site.is_whole and _is_open(project, instance))
    return needs


def _refused(instance: NestInstance, refusal: Refusal | None) -> NestInstance:
    (risks,) = instance.subject.risks
    risks = replace(risks, obstacle=risks.obstacle or refusal)
    return replace(instance, subject=replace(instance.subject, risks=(risks,)))


def _heat_of(site: Site, heat: Mapping["Place", "Heat"]) -> "Heat | None":
    """A nest's share includes that of the loops in it."""
    if (own := heat.get(site.place)) is None or site.is_innermost:
        return own
    end = site.path, site.end_line, site.end_column
    return replace(own, share=sum(x.share for place, x in heat.items() if site.place <= place < end))


def _own_profile(project: Project, unit: Unit) -> Path | None:
    """The one that this compile optimizes with, if it counts source lines."""
    if project.stored or not any(flag.startswith("-fprofile-") for flag in unit.flags):
        return None
    from neurovec.toolchain.profile import counts_source, used_profile

    return path if (path := used_profile(unit)) and counts_source(path) else None


def _probed(instance: NestInstance, nest: Nest, probed: "Probe", unit: Unit, needs: Needs) -> NestInstance:
    if (site := instance.site).is_whole:
        return instance
    subject = replace(instance.subject, copies=probed.copies.get(site.place, []))
    if subject.refusal:
        return replace(instance, subject=subject)
    (risks,) = subject.risks
    if (
        risks.uses_fp
        and not (risks.rounding or subject.sees_callers)
        and (has_one := probed.multiply_adds().get(site.place)) is not False
    ):
        rounding = Reason.MULTIPLY_ADD_IN_IR() if has_one else Reason.NOT_IN_IR()
        subject = replace(subject, risks=(replace(risks, rounding=rounding),))
    instance = replace(instance, subject=subject)
    if not needs.code:
        return instance
    from neurovec.pipeline.describe import describe

    # One copy stands for all.
    for function in dict.fromkeys(x.function for x in subject.copies if x.outcome == subject.llvm_choice):
        span = (site.line, site.column), (site.end_line, site.end_column - 1)
        if code := probed.assembly.machine_code(function, site.path, *span):
            description = describe(nest, unit.language, subject.target, subject.llvm_choice, code)
            if instance.heat and instance.heat.trips and not description.trip_count:
                description = replace(description, usual_trips=max(1, round(instance.heat.trips)))
            return replace(instance, description=description, function=function)
    return instance


def _replayed(instance: NestInstance, nest: Nest, recorded: Recorded, unit: Unit) -> NestInstance:
    from neurovec.pipeline.describe import describe

    subject = replace(instance.subject, copies=[Copy(nest.site.function, recorded.llvm)])
    description = describe(nest, unit.language, subject.target, *recorded) if nest.trace else None
    return replace(instance, subject=subject, description=description)


def _with_widths(
    instance: NestInstance,
    nest: Nest,
    region: Region,
    probed: "Probe",
    unit: Unit,
    templates: Container[object],
) -> NestInstance:
    found = {
        (name, line, column): probed.copies.get(((unit.directory / name).resolve(), line, column), [])
        for name, line, column in (loop.place for loop in loops(region.body))
    }
    subject = replace(instance.subject, loop_copies=found)
    refusal = width_refusal(region, {place for place, width in subject.widths.items() if width == 1})
    if nest.site.key in templates:  # The other instantiations' copies say nothing of this one.
        own = {place: [x for x in copies if x.function == nest.symbol] for place, copies in found.items()}
        narrowest = {at: sorted(copies, key=lambda x: x.outcome.width)[:1] for at, copies in found.items()}
        subject = replace(subject, loop_copies=own if any(own.values()) else narrowest)
    return _refused(replace(instance, subject=subject), refusal if any(found.values()) else Reason.NO_COPY())


def _with_job(instance: NestInstance, nest: Nest, project: Project, unit: Unit) -> NestInstance:
    from neurovec.measure.lift import LiftError
    from neurovec.pipeline.lifted import job_for

    if nest.site.is_whole:
        return instance
    try:
        return replace(instance, job=job_for(nest, instance, unit, project.clang))
    except LiftError as error:
        return replace(instance, not_lifted=error.refusal)


def _with_originals(
    instances: list[NestInstance], nests: list[Nest], project: Project, found: UnitAnalysis, probed: "Probe"
) -> list[NestInstance]:
    from neurovec.pipeline.originals import with_original

    assert found.target is not None
    plain = {
        x: project.texts[x] if project.stored else found.contents[name] for x, name in found.names.items()
    }
    plain, changed = plain | dict(found.blanked), remapped(project, found)
    wholes = [nest for nest in nests if nest.site.is_whole]
    if not project.rewrites and not all(instance.subject.refusal for instance in instances):
        wholes = find_whole_nests(
            project.clang, found.unit, found.target, plain, {*project.changed, *found.blanked}
        )
    return [
        with_original(x, wholes, found, changed | {found.names[x.site.path]: plain[x.site.path]}, probed)
        for x in instances
    ]


def _with_ir(instances: list[NestInstance], project: Project, found: UnitAnalysis) -> list[NestInstance]:
    """A loop whose IR can't be found loses its description, and so gets no hint."""
    from neurovec.toolchain.loop_ir import read_loops

    found_loops = read_loops(project.clang, found.unit, remapped(project, found))
    texts = {(loop.function, loop.line, loop.column): loop.text for loop in reversed(found_loops)}

    def completed(instance: NestInstance) -> NestInstance:
        text, known = texts.get((instance.function, *instance.site.place[1:])), instance.description
        return replace(instance, description=replace(known, ir=text) if known and text else None)

    return list(map(completed, instances))
