"""The last check: compile the text with its hints, and drop those that LLVM doesn't obey."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurovec.choose.decide import Verdict
from neurovec.choose.survey import Survey
from neurovec.errors import SourceError
from neurovec.safety.gate import took_effect
from neurovec.source.edit import GuardedHint, insert
from neurovec.source.find import Site
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import probe

Failure = tuple[Site, GuardedHint, str]


@dataclass(frozen=True)
class Project:
    clang: Clang
    texts: Mapping[Path, bytes]
    """The files to hint, by resolved path, without any earlier hints."""
    changed: frozenset[Path] = frozenset()
    """Those that have earlier hints on disk."""


@dataclass(frozen=True)
class Trial:
    """Hints for the files of one unit, and those among them that it is to vouch for."""

    unit: Unit
    names: dict[Path, str]
    hints: dict[Path, dict[int, list[GuardedHint]]]
    checks: Sequence[tuple[Site, GuardedHint]]


def plan_trials(surveys: Sequence[Survey], verdicts: Mapping[Site, Verdict]) -> list[Trial]:
    hints: dict[Path, dict[int, list[GuardedHint]]] = {}
    for site, verdict in verdicts.items():
        if verdict.hints:
            hints.setdefault(site.path, {})[site.hint_offset] = verdict.in_order()
    trials = []
    for each in surveys:
        checks = [
            (view.site, hint)
            for view in each.views
            for hint in verdicts[view.site].hints
            if view.copies and hint.guard.holds_for(view.target)
        ]
        if checks:
            own = {path: hints.get(path, {}) for path in each.names}
            trials.append(Trial(each.unit, each.names, own, checks))
    return trials


def drop_failures(verdicts: Mapping[Site, Verdict], failures: Iterable[Failure]) -> None:
    for site, hint, reason in failures:
        verdicts[site].hints.pop(hint, None)
        verdicts[site].reason = reason


def try_hints(project: Project, trial: Trial) -> list[Failure]:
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
