"""Compile the text with hints in it, to see whether LLVM obeys them and what it makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.choose.survey import Survey, View
from neurovec.embeddings.description import MachineCode
from neurovec.errors import SourceError
from neurovec.safety.gate import took_effect, was_narrowed
from neurovec.source.edit import GuardedHint, insert
from neurovec.source.find import Site
from neurovec.toolchain.assembly import MainLoop
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe

Check = tuple[tuple[Path, int], GuardedHint]
"""A site's key, and a hint for it."""
_KEEPS_COUNTS_SAFE = 22
"""From this clang on, a count that would pass a dependence distance is ignored, which a trial shows."""
_HINTS_IN_HEADERS = "-DNEUROVEC_HEADERS"
"""Hints in included files are active only with this macro."""
_DISTANCE = "LLVM finds a dependence between iterations, which makes a count above 1 unsafe before clang 22"


@dataclass(frozen=True)
class Project:
    clang: Clang
    texts: Mapping[Path, bytes]
    """The files to hint, by resolved path, without any earlier hints."""
    changed: frozenset[Path] = frozenset()
    """Those that have earlier hints on disk."""
    profile: Path | None = None
    lifts: bool = False
    """Whether each loop is to come with a job for the timing harness."""
    probes_all: bool = False
    """Whether LLVM is asked even about a unit whose loops can take no hint."""
    reads_ir: bool = False
    remembers: bool = False
    """Whether probes go into the cache."""

    def remapped(self, names: Mapping[Path, str]) -> dict[str, bytes]:
        """What a compile that reads these files must be given, to see them without earlier hints."""
        return {name: self.texts[path] for path, name in names.items() if path in self.changed}


@dataclass(frozen=True)
class Trial:
    """Hints for the files of one unit, and those among them that it is to vouch for."""

    unit: Unit
    names: dict[Path, str]
    hints: dict[Path, dict[int, list[GuardedHint]]]
    checks: Sequence[tuple[View, GuardedHint]]
    idle: frozenset[str]
    """Functions that have other loops only. No checked loop calls them, since it would be opaque."""
    lists_code: bool = False
    tests_distance: bool = False
    """A hint then fails only if LLVM narrows it."""


@dataclass(frozen=True)
class Result:
    failure: str | None = None
    was_described: bool = False
    code: MachineCode | None = None
    body: MainLoop | None = None
    is_slow_to_compile: bool = False
    """Whether that is the failure."""


def plan_trials(surveys: Sequence[Survey], proposals: Sequence[tuple[Site, GuardedHint]]) -> list[Trial]:
    hints: dict[Path, dict[int, list[GuardedHint]]] = {}
    for site, hint in proposals:
        hints.setdefault(site.path, {}).setdefault(site.hint_offset, []).append(hint)
    trials = []
    for each in surveys:
        checks = [
            (view, hint)
            for view in each.views
            for hint in hints.get(view.site.path, {}).get(view.site.hint_offset, ())
            if view.copies and hint.guard.holds_for(view.target)
        ]
        if checks:
            own = {path: hints.get(path, {}) for path in each.names}
            idle = each.functions - {copy.function for view, _ in checks for copy in view.copies}
            trials.append(Trial(each.unit, each.names, own, checks, idle))
    return trials


def try_hints(project: Project, trial: Trial) -> dict[Check, Result]:
    if trial.tests_distance and project.clang.major >= _KEEPS_COUNTS_SAFE:
        return {}
    edited = {path: insert(project.texts[path], trial.hints[path]) for path in trial.names}
    texts = {
        trial.names[path]: each.text
        for path, each in edited.items()
        if each.offsets or path in project.changed
    }
    sites = [view.site for view, _ in trial.checks]
    places = {
        path: edited[path].places(
            [at for s in sites if s.path == path for at in (s.offset, s.end_offset - 1)]
        )
        for path in {site.path for site in sites}
    }
    reorders = any(hint.reorders for _, hint in trial.checks)
    # Beside hints that reorder, the other floating-point ones need a compile of their own that forbids it.
    strict = [not reorders or bool(hint.guard.fp and not hint.reorders) for _, hint in trial.checks]
    reads_code = trial.lists_code or any(view.description for view, _ in trial.checks)
    if trial.tests_distance:
        strict, reads_code = [False] * len(strict), False
    unit = replace(trial.unit, flags=(*trial.unit.flags, _HINTS_IN_HEADERS))
    try:
        probes = {
            mode: probe(
                project.clang,
                unit,
                texts,
                forbid_reordering=mode,
                reads_code=reads_code and not later,
                idle=trial.idle,
            )
            for later, mode in enumerate(sorted(set(strict)))
        }
    except SourceError as error:
        failure = Result(f"the file doesn't compile with hints: {error.cause}")
        return {(view.site.key, hint): failure for view, hint in trial.checks}

    results: dict[Check, Result] = {}
    for (view, each), mode in zip(trial.checks, strict, strict=True):
        site = view.site
        start, end = places[site.path][site.offset], places[site.path][site.end_offset - 1]
        copies = probes[mode].copies.get((site.path, *start), [])
        if trial.tests_distance:
            if was_narrowed(each.hint, copies):
                results[site.key, each] = Result(_DISTANCE)
        elif not took_effect(each.hint, copies):
            results[site.key, each] = Result(f"LLVM would ignore the hint {each.hint}")
        elif trial.lists_code:
            function = view.function or view.copies[0].function
            results[site.key, each] = Result(
                body=probes[min(probes)].assembly.main_loop(function, site.path, start, end)
            )
        elif view.description and not results.get((site.key, each), Result()).was_described:
            code = probes[min(probes)].assembly.machine_code(view.function, site.path, start, end)
            results[site.key, each] = Result(None, True, code)
        else:
            results.setdefault((site.key, each), Result())
    return results
