"""The two jobs that are done for each unit: look at its loops, and try the chosen hints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.choose.describe import describe
from neurovec.embeddings.description import Description
from neurovec.errors import NeurovecError, SourceError
from neurovec.safety.gate import Gate, source_risks, took_effect
from neurovec.safety.risks import Risks
from neurovec.source.edit import GuardedHint, insert
from neurovec.source.find import Site, find_loops
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target, find_target


@dataclass(frozen=True)
class Project:
    clang: Clang
    texts: Mapping[Path, bytes]
    """The files to annotate, by resolved path, without any earlier hints."""
    changed: frozenset[Path]
    """Those that have earlier hints on disk."""


@dataclass(frozen=True)
class View:
    """A loop as one unit sees it. A header's loop has a view for each unit that includes it."""

    site: Site
    target: Target
    risks: Risks
    copies: list[Copy]
    may_reorder: bool
    description: Description | None


@dataclass(frozen=True)
class Survey:
    unit: Unit
    target: Target | None = None
    names: dict[Path, str] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    error: SourceError | None = None


@dataclass(frozen=True)
class Trial:
    """Hints for the files of one unit, and those among them that it is to vouch for."""

    unit: Unit
    names: dict[Path, str]
    hints: dict[Path, dict[int, list[GuardedHint]]]
    checks: Sequence[tuple[Site, GuardedHint]]


def survey(project: Project, unit: Unit) -> Survey:
    try:
        if not unit.directory.is_dir():
            raise NeurovecError(
                f"its build folder {unit.directory} doesn't exist; make the compile database again"
            )
        return _survey(project, unit)
    except NeurovecError as error:
        return Survey(
            unit, error=error if isinstance(error, SourceError) else SourceError(unit.path, 1, str(error))
        )


def _survey(project: Project, unit: Unit) -> Survey:
    target = find_target(project.clang, unit.language, unit.flags, unit.directory)
    unit = unit.with_flags([flag for flag in unit.flags if flag not in target.unknown_flags])
    findings = find_loops(project.clang, unit, target, project.texts, project.changed)
    risks = [source_risks(loop, target) for loop in findings.loops]
    remapped = {name: project.texts[path] for path, name in findings.names.items() if path in project.changed}
    copies = probe(project.clang, unit, remapped) if any(not each.obstacle for each in risks) else {}
    views = []
    for loop, own_risks in zip(findings.loops, risks, strict=True):
        site = loop.site
        gate = Gate(
            [own_risks], copies.get((site.path, site.line, site.column), []), target, loop.may_reorder
        )
        description = None if gate.obstacle() else describe(loop, unit.language, target, gate.llvm_choice)
        views.append(View(site, target, own_risks, list(gate.copies), loop.may_reorder, description))
    return Survey(unit, target, findings.names, views)


def try_hints(project: Project, trial: Trial) -> list[tuple[Site, GuardedHint, str]]:
    """Compile the very text that would be written. Gives the hints that fail, each with its reason."""
    edited = {path: insert(project.texts[path], trial.hints.get(path, {})) for path in trial.names}
    texts = {
        trial.names[path]: each.text
        for path, each in edited.items()
        if each.offsets or path in project.changed
    }
    places = {
        path: edited[path].places([site.offset for site, _ in trial.checks if site.path == path])
        for path in {site.path for site, _ in trial.checks}
    }
    reorders = any(hint.reorders for _, hint in trial.checks)
    # Beside hints that reorder, the other floating-point ones need a compile of their own that forbids it.
    strict = [not reorders or bool(hint.guard.fp and not hint.reorders) for _, hint in trial.checks]
    try:
        copies = {
            mode: probe(project.clang, trial.unit, texts, forbid_reordering=mode) for mode in set(strict)
        }
    except SourceError as error:
        return [
            (site, hint, f"the file doesn't compile with hints: {error.cause}") for site, hint in trial.checks
        ]
    return [
        (site, each, f"LLVM would ignore the hint {each.hint}")
        for (site, each), mode in zip(trial.checks, strict, strict=True)
        if not took_effect(each.hint, copies[mode].get((site.path, *places[site.path][site.offset]), []))
    ]
