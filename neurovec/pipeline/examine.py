"""Look at the loops of one unit, as they would be without earlier hints."""

from collections.abc import Callable
from dataclasses import replace

from neurovec.cpu import cpu_name
from neurovec.errors import MachineError, NeurovecError, SourceError
from neurovec.frontend.find import Loop, find_loops
from neurovec.pipeline.survey import Survey, View, view
from neurovec.pipeline.trial import Project
from neurovec.toolchain.database import Unit
from neurovec.toolchain.loop_ir import read_loops
from neurovec.toolchain.probe import Probe, probe
from neurovec.toolchain.profile import read_heat
from neurovec.toolchain.target import find_target
from neurovec.transform.gate import source_risks


def survey(project: Project, unit: Unit, reads_code: bool) -> Survey:
    """Without the loops themselves, which can't be sent between processes."""
    return examine(project, unit, reads_code)[0]


def crashed(unit: Unit) -> Survey:
    cause = "libclang crashes or runs out of memory on it; an expression may be nested too deeply"
    return Survey(unit, error=SourceError(unit.path, 1, cause))


def examine(
    project: Project, unit: Unit, reads_code: bool, wanted: Callable[[Loop], bool] = lambda _: True
) -> tuple[Survey, list[Loop]]:
    """A loop for each of the survey's views. What is wrong with the unit is the survey's error."""
    try:
        if not unit.directory.is_dir():
            raise NeurovecError(
                f"its build folder {unit.directory} doesn't exist; make the compile database again"
            )
        return _examine(project, unit, reads_code, wanted)
    except (MachineError, OSError):
        raise
    except SourceError as error:
        failure = error
    except NeurovecError as error:
        failure = SourceError(unit.path, 1, str(error))
    except Exception as error:  # One file must not stop the others.
        failure = SourceError(unit.path, 1, f"neurovec failed on it; please report {error!r}")
    return Survey(unit, error=failure), []


def _examine(
    project: Project, unit: Unit, reads_code: bool, wanted: Callable[[Loop], bool]
) -> tuple[Survey, list[Loop]]:
    target = find_target(project.clang, unit.language, unit.flags, unit.directory)
    unit = unit.with_flags([flag for flag in unit.flags if flag not in target.unknown_flags])
    findings = find_loops(project.clang, unit, target, project.texts, project.changed)
    unit = replace(unit, reads=findings.reads) if project.remembers else unit
    loops = list(filter(wanted, findings.loops))
    risks = [source_risks(loop, target) for loop in loops]
    remapped = project.remapped(findings.names)
    heat = read_heat(project.clang, unit, remapped, project.profile) if project.profile and loops else {}
    cold = {place for place, each in heat.items() if each.is_cold}
    is_open = (not x.obstacle and loop.site.place not in cold for loop, x in zip(loops, risks, strict=True))
    wants_probe = (project.probes_all and loops) or (not target.obstacle and any(is_open))
    probed = probe(project.clang, unit, remapped, reads_code=reads_code) if wants_probe else Probe()
    views = [
        view(loop, own, probed, unit, target, heat.get(loop.site.place))
        for loop, own in zip(loops, risks, strict=True)
    ]
    if project.lifts:
        views = [_with_job(project, unit, *pair) for pair in zip(loops, views, strict=True)]
    found = Survey(unit, target, findings.names, views, probed.functions, reads=findings.reads)
    return with_ir(project, found) if project.reads_ir else found, loops


def with_ir(project: Project, found: Survey) -> Survey:
    """A loop whose IR can't be found loses its description, and so gets no hint."""
    if not any(each.description for each in found.views):
        return found
    loops = read_loops(project.clang, found.unit, project.remapped(found.names))
    texts = {(each.function, each.line, each.column): each.text for each in reversed(loops)}

    def completed(seen: View) -> View:
        text = texts.get((seen.function, seen.site.line, seen.site.column))
        return replace(
            seen, description=replace(seen.description, ir=text) if seen.description and text else None
        )

    return replace(found, views=list(map(completed, found.views)))


def _with_job(project: Project, unit: Unit, loop: Loop, seen: View) -> View:
    from neurovec.measure.lift import LiftError
    from neurovec.measure.record import Setup
    from neurovec.pipeline.lifted import job_for, kernel_flags, split_flags

    if any(flag.startswith(("--target", "-target")) for flag in unit.flags):
        return replace(seen, not_lifted="it is built for a target that this machine may not run")
    setup = Setup(cpu_name(), project.clang.version, kernel_flags(*split_flags(unit.flags)))
    try:
        job = job_for(loop, seen, setup, "loop", "own", nests=False)
    except LiftError as error:
        return replace(seen, not_lifted=str(error))
    trips = seen.description.usual_trips if seen.description else None
    return replace(seen, job=job._replace(kernel=replace(job.kernel, usual_trips=trips)))
