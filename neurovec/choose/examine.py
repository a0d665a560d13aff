"""Look at the loops of one unit, as they would be without earlier hints."""

from collections.abc import Callable

from neurovec.choose.survey import Survey, view
from neurovec.choose.trial import Project
from neurovec.errors import NeurovecError, SourceError
from neurovec.safety.gate import source_risks
from neurovec.source.find import Loop, find_loops
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import Probe, probe
from neurovec.toolchain.target import find_target


def survey(project: Project, unit: Unit, reads_code: bool) -> Survey:
    """Without the loops themselves, which can't be sent between processes."""
    return examine(project, unit, reads_code)[0]


def examine(
    project: Project, unit: Unit, reads_code: bool, wanted: Callable[[Loop], bool] = lambda _: True
) -> tuple[Survey, list[Loop]]:
    """A loop for each of the survey's views. What goes wrong is the survey's error."""
    try:
        if not unit.directory.is_dir():
            raise NeurovecError(
                f"its build folder {unit.directory} doesn't exist; make the compile database again"
            )
        return _examine(project, unit, reads_code, wanted)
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
    loops = list(filter(wanted, findings.loops))
    risks = [source_risks(loop, target) for loop in loops]
    remapped = {name: project.texts[path] for path, name in findings.names.items() if path in project.changed}
    has_candidate = not target.obstacle and any(not each.obstacle for each in risks)
    probed = probe(project.clang, unit, remapped, reads_code=reads_code) if has_candidate else Probe()
    views = [view(*pair, probed, unit, target) for pair in zip(loops, risks, strict=True)]
    return Survey(unit, target, findings.names, views, probed.functions), loops
