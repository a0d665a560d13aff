"""Compile one unit to see what LLVM does with its nests, if any of them is worth that."""

import functools
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.analysis.region import Region, loops
from neurovec.analysis.region_risks import width_refusal
from neurovec.errors import MachineError, NeurovecError, SourceError, UnreadableError
from neurovec.frontend.compiled import find_whole_nests
from neurovec.frontend.nest import Nest, Site
from neurovec.pipeline.describe import describe, often_gains, outline
from neurovec.pipeline.finding import find
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.project import Needs, Probing, Project, Recorded
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.database import Unit
from neurovec.toolchain.own_compile import OwnCompile
from neurovec.toolchain.probe import Place, Probe, probe
from neurovec.toolchain.remarks import Copy, copies_by_place
from neurovec.toolchain.target import find_target
from neurovec.transform.search import promising_rewrites, why_none
from neurovec.transform.subject import Subject

if TYPE_CHECKING:
    from neurovec.toolchain.profile import Heat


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
    found, nests, may_be_used = find(project, unit, target)
    instances = list(found.instances)
    if recorded := project.recorded:
        pairs = zip(instances, nests, strict=True)
        return replace(found, instances=[_replayed(*pair, recorded, unit) for pair in pairs])
    profile = project.profile or (_own_profile(project, unit) if instances else None)
    needs = needs._replace(sparingly=needs.sparingly and not profile)

    @functools.cache
    def may_gain(number: int) -> bool:
        instance = instances[number]
        if instance.site.is_whole:
            return _may_gain(project, instance.subject)
        return bool(instance.active_hint) or _is_promising(instance, nests[number], needs)

    def worth_a_probe() -> bool:
        if project.probing is Probing.ALL:
            return bool(instances)
        closed = {x.site.key for x in instances if not x.site.is_whole and not _is_open(project, x)}
        hints = (n for n, x in enumerate(instances) if not x.site.is_whole and x.site.key not in closed)
        rewrites = (n for n, x in enumerate(instances) if x.site.is_whole and _is_open(project, x))
        return any(may_be_used(instances[n].site) and may_gain(n) for n in (*hints, *rewrites))

    def unprobed(number: int, instance: NestInstance) -> NestInstance:
        """A rewrite's checks need to know what LLVM does with the source's loops."""
        if not instance.subject.region:
            return instance
        is_hopeless = _is_open(project, instance) and may_be_used(instance.site) and not may_gain(number)
        return _refused(instance, why_none(instance.subject) if is_hopeless else Reason.NO_COPY())

    if instances and profile and (project.profile or worth_a_probe()):
        from neurovec.toolchain.profile import read_heat

        heat = read_heat(project.clang, found.unit, remapped(project, found), profile)
        instances = [replace(instance, heat=_heat_of(instance.site, heat)) for instance in instances]
    if project.own_compile:
        probed = _from_own_compile(project, project.own_compile, found, nests, needs)
    elif worth_a_probe():
        probed = probe(
            project.clang,
            found.unit,
            remapped(project, found),
            reads_code=any(_needs_code(project, *pair, needs) for pair in zip(instances, nests, strict=True)),
            reads_inlining=any(x.site.is_whole and _is_open(project, x) for x in instances),
            warnings=project.warnings,
        )
    else:
        return replace(found, instances=[unprobed(*pair) for pair in enumerate(instances)])

    templates = {nest.site.key for nest in nests if nest.site.instantiation}
    instances = [
        _with_widths(x, nest, x.subject.region, probed, unit, templates)
        if x.subject.region
        else _probed(project, x, nest, probed, unit, needs)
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


def _is_promising(instance: NestInstance, nest: Nest, needs: Needs) -> bool:
    """Whether its hints are worth a look. Before a probe, LLVM is taken to vectorize it."""
    if not (needs.sparingly and nest.trace):
        return not needs.sparingly
    subject = instance.subject
    return often_gains(outline(nest), not subject.copies or subject.llvm_choice.width > 1)


def _needs_code(project: Project, instance: NestInstance, nest: Nest, needs: Needs) -> bool:
    """A build waits for no code of a loop that can't take a hint, or has a stored one."""
    is_for_a_build = project.probing is Probing.CHANGEABLE and project.only is None
    may_skip = is_for_a_build and not (needs.kernels or needs.originals)
    if may_skip and (instance.site.is_whole or instance.active_hint or not _is_open(project, instance)):
        return False
    return needs.code and _is_promising(instance, nest, needs)


def _from_own_compile(
    project: Project, own: OwnCompile, found: UnitAnalysis, nests: Sequence[Nest], needs: Needs
) -> Probe:
    """The build's own compile shows all but the machine code, which only a few functions need."""
    names: dict[str, list[str]] = {}
    for name in found.reads:
        names.setdefault(os.path.basename(name), []).append(name)  # noqa: PTH119
    paths = functools.cache(lambda name: {(found.unit.directory / x).resolve() for x in names.get(name, ())})
    copies: dict[Place, list[Copy]] = {}
    for (name, line, column), of_loop in copies_by_place(own.remarks).items():
        for path in paths(Path(name).name):
            copies.setdefault((path, line, column), []).extend(of_loop)
    probed = Probe(copies, diagnostics=own.diagnostics, cpu_seconds=own.cpu_seconds, inlined=own.inlined)
    wanted = set[str]()
    for instance, nest in zip(found.instances, nests, strict=True):
        subject = replace(instance.subject, copies=copies.get(instance.site.place, []))
        if not subject.refusal and _needs_code(project, replace(instance, subject=subject), nest, needs):
            wanted.update(copy.function for copy in subject.copies)
    if not wanted:
        return probed
    coded = probe(project.clang, found.unit, {}, reads_code=True, idle=probed.functions - wanted)
    return replace(probed, assembly=coded.assembly)


def _refused(instance: NestInstance, refusal: Refusal | None) -> NestInstance:
    (risks,) = instance.subject.risks
    risks = replace(risks, obstacle=risks.obstacle or refusal)
    return replace(instance, subject=replace(instance.subject, risks=(risks,)))


def _heat_of(site: Site, heat: Mapping[Place, "Heat"]) -> "Heat | None":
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


def _probed(
    project: Project, instance: NestInstance, nest: Nest, probed: Probe, unit: Unit, needs: Needs
) -> NestInstance:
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
    if not _needs_code(project, instance, nest, needs):
        return instance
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
    subject = replace(instance.subject, copies=[Copy(nest.site.function, recorded.llvm)])
    description = describe(nest, unit.language, subject.target, *recorded) if nest.trace else None
    return replace(instance, subject=subject, description=description)


def _with_widths(
    instance: NestInstance,
    nest: Nest,
    region: Region,
    probed: Probe,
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
    instances: list[NestInstance], nests: list[Nest], project: Project, found: UnitAnalysis, probed: Probe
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
