"""Find the nests of one unit, and check each as far as its source tells."""

import os
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from neurovec.analysis.risks import Risks
from neurovec.edit import copies
from neurovec.edit.conditions import HEADERS, HEADERS_ON
from neurovec.edit.stored import Edited, strip
from neurovec.frontend.compiled import find_compiled_nests
from neurovec.frontend.find import find_nests
from neurovec.frontend.nest import Nest, Site
from neurovec.pipeline.instance import ActiveHint, NestInstance, UnitAnalysis
from neurovec.pipeline.project import Project
from neurovec.refusal import Reason
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import Target
from neurovec.transform.subject import Subject


class Found(NamedTuple):
    analysis: UnitAnalysis
    nests: list[Nest]
    """One for each of its instances."""
    may_be_used: Callable[[Site], bool]
    """Whether the unit may use a loop's function."""


def find(project: Project, unit: Unit, target: Target) -> Found:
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
    return Found(replace(found, instances=instances), nests, may_be_used)


def _find_stored(project: Project, unit: Unit, target: Target) -> Found:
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
    return Found(
        UnitAnalysis(replace(unit, reads=found.reads), target, found.names, reads=found.reads),
        found.nests,
        lambda _: True,
    )


def _find_compiled(project: Project, unit: Unit, target: Target) -> Found:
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
        project.clang,
        unit,
        target,
        is_searched,
        without_hints,
        project.with_outer_traces,
        project.rewrites,
        project.own_compile,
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
    return Found(analysis, found.nests, found.may_be_used)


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
