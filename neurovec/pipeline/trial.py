"""Compile the text with hints in it, to see whether LLVM obeys them and what it makes of them."""

import contextlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec.edit.stored import GuardedHint, insert
from neurovec.embeddings.description import MachineCode
from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.pipeline.survey import Survey, View
from neurovec.toolchain.assembly import MainLoop
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.cpu_time import CutOffError
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe
from neurovec.transform.gate import KEEPS_COUNTS_SAFE, took_effect, was_narrowed

Check = tuple[tuple[Path, int], GuardedHint]
"""A site's key, and a hint for it."""
_HINTS_IN_HEADERS = "-DNEUROVEC_HEADERS"
"""Hints in included files are active only with this macro."""
_SLOWDOWN = 10
_FLOOR_SECONDS = 2
"""A trial may take `_SLOWDOWN` times the CPU time of the plain compile, and at least this."""
_RISKY_LANES = 32
"""From here on a trial goes on to machine code, since a wide hint costs its time in the back end."""
_GROUPS = 8
"""A group that passes is cheap and one that is cut off is dear, so the search splits in many at once."""
_MOST_CUT_OFFS = 8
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
    if trial.tests_distance and project.clang.major >= KEEPS_COUNTS_SAFE:
        return {}
    try:
        if trial.tests_distance or trial.lists_code:  # Their hints aren't for keeping.
            return _compile(project, trial)
        return _within_limit(project, trial)
    except SourceError as error:
        failure = Result(f"the file doesn't compile with hints: {error.cause}")
        return {(view.site.key, hint): failure for view, hint in trial.checks}


def _within_limit(project: Project, trial: Trial) -> dict[Check, Result]:
    """Refuse the hints that are slow to compile, and try the others."""
    limit = _cpu_limit(max(view.compile_seconds for view, _ in trial.checks))
    with contextlib.suppress(CutOffError):
        return _compile(project, trial, limit)
    # The survey may have stopped at IR, and the back end may be slow on this unit even without hints.
    plain = probe(project.clang, trial.unit, project.remapped(trial.names), reads_code=True, idle=trial.idle)
    if _cpu_limit(plain.cpu_seconds) > limit:
        limit = _cpu_limit(plain.cpu_seconds)
        with contextlib.suppress(CutOffError):
            return _compile(project, trial, limit)
    results = _slow_hints(project, trial, limit)
    rest = _only(trial, {(view.site.key, hint) for view, hint in trial.checks} - results.keys())
    return results | (_compile(project, rest) if rest.checks else {})


def _cpu_limit(plain_seconds: float) -> int:
    return max(_FLOOR_SECONDS, math.ceil(_SLOWDOWN * plain_seconds))


def _slow_hints(project: Project, trial: Trial, limit: int) -> dict[Check, Result]:
    """Search a trial that was cut off. Hints that are slow only in their sum aren't refused."""
    slow: dict[Check, Result] = {}
    cut_offs = 0

    def refuse(checks: Sequence[Check], cause: str) -> None:
        for key, guarded in checks:
            reason = f"{cause.format(guarded.hint)} over {_SLOWDOWN} times as slow to compile"
            slow[key, guarded] = Result(reason, is_slow_to_compile=True)

    def search(suspects: Sequence[Check]) -> None:
        nonlocal cut_offs
        if len(suspects) == 1:
            refuse(suspects, "the hint {} makes the file")
            return
        size = math.ceil(len(suspects) / _GROUPS)
        for group in (suspects[start : start + size] for start in range(0, len(suspects), size)):
            if cut_offs == _MOST_CUT_OFFS:
                refuse(group, "the hint {} is among many that make the file")
                continue
            try:
                _compile(project, _only(trial, set(group)), limit)
            except CutOffError:
                cut_offs += 1
                search(group)

    # The likely innocent come first, to be cleared before the search gives up.
    ranked = sorted(trial.checks, key=lambda x: x[1].hint.lanes * (x[0].site.end_offset - x[0].site.offset))
    search(list(dict.fromkeys((view.site.key, hint) for view, hint in ranked)))
    return slow


def _only(trial: Trial, kept: Collection[Check]) -> Trial:
    checks = [(view, hint) for view, hint in trial.checks if (view.site.key, hint) in kept]
    hints: dict[Path, dict[int, list[GuardedHint]]] = {path: {} for path in trial.names}
    for view, _ in checks:
        path, offset = view.site.path, view.site.hint_offset
        hints[path][offset] = trial.hints[path][offset]
    functions = trial.idle | {copy.function for view, _ in trial.checks for copy in view.copies}
    idle = functions - {copy.function for view, _ in checks for copy in view.copies}
    return replace(trial, hints=hints, checks=checks, idle=idle)


def _compile(project: Project, trial: Trial, cpu_limit: int | None = None) -> dict[Check, Result]:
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
    reads_code = trial.lists_code or any(
        view.description or (cpu_limit and guarded.hint.lanes >= _RISKY_LANES)
        for view, guarded in trial.checks
    )
    if trial.tests_distance:
        strict, reads_code = [False] * len(strict), False
    unit = replace(trial.unit, flags=(*trial.unit.flags, _HINTS_IN_HEADERS))
    probes = {
        mode: probe(
            project.clang,
            unit,
            texts,
            forbid_reordering=mode,
            reads_code=reads_code and not later,
            idle=trial.idle,
            cpu_limit=cpu_limit,
        )
        for later, mode in enumerate(sorted(set(strict)))
    }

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
