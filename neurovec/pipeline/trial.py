"""Compile the changed text, to see whether LLVM obeys each schedule and what it makes of it."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from neurovec.edit.conditions import HEADERS
from neurovec.edit.stored import GuardedHint, insert
from neurovec.embeddings.description import MachineCode
from neurovec.errors import SourceError
from neurovec.frontend.nest import Site
from neurovec.pipeline.instance import NestInstance, UnitAnalysis
from neurovec.pipeline.outcome import Choice, Results
from neurovec.pipeline.project import Postponed, Project
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.assembly import Assembly, MainLoop
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import CutOffError, probe
from neurovec.toolchain.remarks import Copy
from neurovec.transform.hint import KEEPS_COUNTS_SAFE, Hint

Key = tuple[tuple[Path, int], Choice]
"""A site's key, and what is tried there."""

_SLOWDOWN = 10
_FLOOR_SECONDS = 2
"""A trial may take `_SLOWDOWN` times the CPU time of the plain compile, and at least this."""
_RISKY_GROWTH = 32
"""From here on a trial goes on to machine code, since a wide hint costs its time in the back end."""
_GROUPS = 8
"""A group that passes is cheap and one that is cut off is dear, so the search splits in many at once."""
_MOST_CUT_OFFS = 8


@dataclass(frozen=True)
class Trial:
    """Pragmas for the files of one unit, and the choices among them that it is to vouch for."""

    unit: Unit
    files: Mapping[Path, tuple[str, bytes]]
    """The name and the plain text of each file that isn't to be read from disk."""
    pragmas: Mapping[Path, Mapping[int, list[GuardedHint]]]
    checks: Sequence[tuple[NestInstance, Choice]]
    functions: frozenset[str]
    plain_seconds: float

    @property
    def idle(self) -> frozenset[str]:
        """Functions that have other loops only. No checked loop calls them, since it would be refused."""
        return self.functions - {copy.function for x, _ in self.checks for copy in x.subject.copies}

    @property
    def forbids_reordering(self) -> list[bool]:
        """For each check. Beside choices that reorder, the other floating-point ones need a compile apart."""
        reorders = any(choice.reorders_fp for _, choice in self.checks)
        return [not reorders or bool(x.pragma.guard.fp and not x.reorders_fp) for _, x in self.checks]

    def only(self, kept: Collection[Key]) -> "Trial":
        checks = [
            (instance, choice) for instance, choice in self.checks if (instance.site.key, choice) in kept
        ]
        pragmas: dict[Path, dict[int, list[GuardedHint]]] = {}
        for site in (instance.site for instance, _ in checks):
            pragmas.setdefault(site.path, {})[site.hint_offset] = self.pragmas[site.path][site.hint_offset]
        return replace(self, pragmas=pragmas, checks=checks)


@dataclass(frozen=True)
class Finding:
    refusal: Refusal | None = None
    was_described: bool = False
    code: MachineCode | None = None


class _Compiled(NamedTuple):
    instance: NestInstance
    choice: Choice
    copies: list[Copy]
    assembly: Assembly
    span: tuple[tuple[int, int], tuple[int, int]]
    """The line and column of its first and last token, in the changed text."""


def plan_trials(results: Results, proposals: Sequence[tuple[Site, Choice]]) -> list[Trial]:
    choices: dict[tuple[Path, int], list[Choice]] = {}
    pragmas: dict[Path, dict[int, list[GuardedHint]]] = {}
    for site, choice in proposals:
        choices.setdefault(site.key, []).append(choice)
        pragmas.setdefault(site.path, {}).setdefault(site.hint_offset, []).append(choice.pragma)

    def plan(analysis: UnitAnalysis) -> Trial:
        checks = [
            (instance, choice)
            for instance in analysis.instances
            for choice in choices.get(instance.site.key, ())
            if instance.subject.copies and choice.pragma.guard.holds_for(instance.subject.target)
        ]
        names = analysis.names
        files = {x: (names[x], results.texts[x]) for x in names if x in pragmas or x in results.changed}
        own = {path: pragmas[path] for path in names if path in pragmas}
        return Trial(analysis.unit, files, own, checks, analysis.functions, analysis.cpu_seconds)

    return [trial for trial in map(plan, results.units) if trial.checks]


def verify(project: Project, trial: Trial) -> dict[Key, Finding]:
    """Refuse the choices that LLVM doesn't obey, and those that are slow to compile."""
    if project.postponed is not None and (postponed := _as_postponed(trial)):
        project.postponed.append(postponed)
        return {(instance.site.key, choice): Finding() for instance, choice in trial.checks}
    try:
        limit = _cpu_limit(trial.plain_seconds)
        with contextlib.suppress(CutOffError):
            return _obeyed(project, trial, limit)
        # The probe may have stopped at IR, and the back end may be slow on this unit even without hints.
        plain = probe(project.clang, trial.unit, dict(trial.files.values()), reads_code=True, idle=trial.idle)
        if _cpu_limit(plain.cpu_seconds) > limit:
            limit = _cpu_limit(plain.cpu_seconds)
            with contextlib.suppress(CutOffError):
                return _obeyed(project, trial, limit)
        slow = _slow_choices(project, trial, limit)
        rest = trial.only({(instance.site.key, choice) for instance, choice in trial.checks} - slow.keys())
        return slow | (_obeyed(project, rest, None) if rest.checks else {})
    except SourceError as error:
        return _failed(trial, error)


def find_narrowed(project: Project, trial: Trial) -> dict[Key, Finding]:
    """The hints that LLVM narrows to a dependence distance."""
    if project.clang.major >= KEEPS_COUNTS_SAFE:
        return {}
    try:
        return {
            (compiled.instance.site.key, compiled.choice): Finding(Reason.LLVM_DISTANCE())
            for compiled in _compile(project, trial, reads_code=False, forbids_reordering=False)
            if (factors := compiled.choice.schedule.factors) and Hint(factors).was_narrowed(compiled.copies)
        }
    except SourceError as error:
        return _failed(trial, error)


def main_loops(project: Project, trial: Trial) -> dict[Key, MainLoop]:
    """The machine code of each loop that obeys its choice."""
    found = {}
    with contextlib.suppress(SourceError):
        for instance, choice, copies, assembly, span in _compile(project, trial, reads_code=True):
            function = instance.function or instance.subject.copies[0].function
            if choice.schedule.took_effect(copies) and (
                body := assembly.main_loop(function, instance.site.path, *span)
            ):
                found[instance.site.key, choice] = body
    return found


def _as_postponed(trial: Trial) -> Postponed | None:
    """None if it takes two compiles, or machine code, which can be read only under flags that change it."""
    hints = [
        (x.site, y.schedule.factors) for x, y in trial.checks if y.schedule.factors and not x.description
    ]
    modes = set(trial.forbids_reordering)
    if len(hints) < len(trial.checks) or len(modes) > 1:
        return None
    return Postponed(hints, modes.pop(), _cpu_limit(trial.plain_seconds))


def _failed(trial: Trial, error: SourceError) -> dict[Key, Finding]:
    failure = Finding(Reason.TRIAL_FAILED(cause=error.cause))
    return {(instance.site.key, choice): failure for instance, choice in trial.checks}


def _cpu_limit(plain_seconds: float) -> int:
    return max(_FLOOR_SECONDS, math.ceil(_SLOWDOWN * plain_seconds))


def _obeyed(project: Project, trial: Trial, limit: int | None) -> dict[Key, Finding]:
    reads_code = any(x.description or (limit and y.schedule.growth >= _RISKY_GROWTH) for x, y in trial.checks)
    findings: dict[Key, Finding] = {}
    for instance, choice, copies, assembly, span in _compile(project, trial, reads_code, limit=limit):
        known = findings.setdefault(key := (instance.site.key, choice), Finding())
        if not choice.schedule.took_effect(copies):
            findings[key] = Finding(Reason.IGNORED(schedule=choice.schedule))
        elif instance.description and not (known.was_described or known.refusal):
            findings[key] = Finding(
                None, True, assembly.machine_code(instance.function, instance.site.path, *span)
            )
    return findings


def _slow_choices(project: Project, trial: Trial, limit: int) -> dict[Key, Finding]:
    """Search a trial that was cut off. Choices that are slow only in their sum aren't refused."""
    slow: dict[Key, Finding] = {}
    cut_offs = 0

    def refuse(keys: Sequence[Key], reason: Reason) -> None:
        slow.update((key, Finding(reason(schedule=key[1].schedule, factor=_SLOWDOWN))) for key in keys)

    def search(suspects: Sequence[Key]) -> None:
        nonlocal cut_offs
        if len(suspects) == 1:
            refuse(suspects, Reason.SLOW_TO_COMPILE)
            return
        size = math.ceil(len(suspects) / _GROUPS)
        for group in (suspects[start : start + size] for start in range(0, len(suspects), size)):
            if cut_offs == _MOST_CUT_OFFS:
                refuse(group, Reason.AMONG_THE_SLOW)
                continue
            try:
                _obeyed(project, trial.only(set(group)), limit)
            except CutOffError:
                cut_offs += 1
                search(group)

    # The likely innocent come first, to be cleared before the search gives up.
    ranked = sorted(
        trial.checks, key=lambda x: x[1].schedule.growth * (x[0].site.end_offset - x[0].site.offset)
    )
    search(list(dict.fromkeys((instance.site.key, choice) for instance, choice in ranked)))
    return slow


def _compile(
    project: Project,
    trial: Trial,
    reads_code: bool,
    forbids_reordering: bool = True,
    limit: int | None = None,
) -> Iterator[_Compiled]:
    edited = {path: insert(text, trial.pragmas.get(path, {})) for path, (_, text) in trial.files.items()}
    texts = {trial.files[path][0]: file.text for path, file in edited.items()}
    sites = [instance.site for instance, _ in trial.checks]
    places = {
        path: edited[path].places(
            [at for x in sites if x.path == path for at in (x.offset, x.end_offset - 1)]
        )
        for path in {site.path for site in sites}
    }
    modes = [forbids_reordering and mode for mode in trial.forbids_reordering]
    unit = replace(trial.unit, flags=(*trial.unit.flags, f"-D{HEADERS}"))
    probes = {
        mode: probe(
            project.clang,
            unit,
            texts,
            forbid_reordering=mode,
            reads_code=reads_code and mode == min(modes),
            idle=trial.idle,
            cpu_limit=limit,
        )
        for mode in sorted(set(modes))
    }
    for (instance, choice), site, mode in zip(trial.checks, sites, modes, strict=True):
        span = places[site.path][site.offset], places[site.path][site.end_offset - 1]
        copies = probes[mode].copies.get((site.path, *span[0]), [])
        yield _Compiled(instance, choice, copies, probes[min(modes)].assembly, span)
