"""neurovec for Python programs. Only the names in `__all__` are kept stable."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neurovec import settings
from neurovec.annotate.options import annotation_options
from neurovec.annotate.report import LoopReport, Report
from neurovec.annotate.run import plan_annotation
from neurovec.annotate.strip import plan_strip
from neurovec.errors import NeurovecError, SourceError
from neurovec.rewrite.options import rewrite_options
from neurovec.rewrite.run import plan_rewrites, plan_undo

__all__ = [
    "Loop",
    "LoopHint",
    "Nest",
    "NeurovecError",
    "Result",
    "Rewrite",
    "SourceError",
    "annotate",
    "rewrite",
    "strip",
]

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class LoopHint:
    width: int
    interleave: int | None
    """None leaves the count to LLVM."""
    instruction_set: str
    reorders_fp: bool
    speedup: float | None
    """Predicted, or with `measure` or a plan, measured."""


@dataclass(frozen=True)
class Loop:
    path: Path
    line: int
    """In the file as it was read."""
    function: str
    hints: tuple[LoopHint, ...]
    """One for each instruction set that it is built for."""
    reason: str | None
    """Why there is none."""


@dataclass(frozen=True)
class Rewrite:
    schedule: str
    instruction_set: str
    speedup: float | None
    """Estimated, or with `measure` or a plan, measured."""


@dataclass(frozen=True)
class Nest:
    path: Path
    line: int
    """In the file as it was read."""
    function: str
    rewrites: tuple[Rewrite, ...]
    """The new ones, one for each instruction set that it is built for."""
    reason: str | None
    """Why there is none."""


@dataclass(frozen=True)
class Result:
    loops: tuple[Loop, ...]
    changes: Mapping[Path, bytes]
    """The new contents of each file that changed, or would."""
    errors: tuple[SourceError, ...]
    """For the files that couldn't be read, compiled or written. Those are left as they were."""
    skipped_files: Mapping[Path, str]
    notes: tuple[str, ...]
    nests: tuple[Nest, ...] = ()
    """`rewrite` gives these in place of loops."""


def annotate(
    paths: _Path | Iterable[_Path],
    *,
    write: bool = False,
    flags: Sequence[str] = (),
    build_dir: _Path | None = None,
    cc: str | None = None,
    hint: str | None = None,
    model: _Path | None = None,
    plan: _Path | None = None,
    measure: bool = False,
    profile: _Path | None = None,
    fp_reorder: bool | None = None,
    any_cpu: bool | None = None,
    exclude: Sequence[str] = (),
    jobs: int | None = None,
) -> Result:
    """As `neurovec annotate`, but no file changes without `write`. A bad setting raises NeurovecError."""
    named = _paths(paths)
    given = settings.Settings(
        cc, hint, _path(model), _path(build_dir), fp_reorder, _excludes(exclude), any_cpu, _path(plan)
    )
    with annotation_options(given, named, _words(flags), measure, _path(profile), jobs) as options:
        return _result(plan_annotation(named, options), write)


def strip(paths: _Path | Iterable[_Path], *, write: bool = False, exclude: Sequence[str] = ()) -> Result:
    """As `neurovec strip`, but no file changes without `write`."""
    named = _paths(paths)
    chosen = settings.resolve(settings.Settings(excludes=_excludes(exclude)), *named)
    return _result(plan_strip(named, chosen.excludes), write)


def rewrite(
    paths: _Path | Iterable[_Path],
    *,
    write: bool = False,
    undo: bool = False,
    flags: Sequence[str] = (),
    build_dir: _Path | None = None,
    cc: str | None = None,
    plan: _Path | None = None,
    measure: bool = False,
    fp_reorder: bool | None = None,
    exclude: Sequence[str] = (),
    jobs: int | None = None,
) -> Result:
    """As `neurovec rewrite`. A bad setting raises NeurovecError."""
    named = _paths(paths)
    given = settings.Settings(
        cc, build_dir=_path(build_dir), fp_reorder=fp_reorder, excludes=_excludes(exclude), plan=_path(plan)
    )
    if undo:
        return _result(plan_undo(named, settings.resolve(given, *named).excludes), write)
    report = plan_rewrites(named, rewrite_options(given, named, _words(flags), measure, jobs))
    return replace(_result(report, write), loops=(), nests=tuple(map(_nest, report.loops)))


def _words(flags: Sequence[str]) -> Sequence[str]:
    if isinstance(flags, str):
        raise TypeError("flags is a list of words, such as ['-O2', '-march=native']")
    return flags


def _paths(paths: _Path | Iterable[_Path]) -> list[Path]:
    if not (named := [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))):
        raise NeurovecError("no path was given")
    return named


def _path(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _excludes(patterns: Sequence[str]) -> tuple[tuple[Path, tuple[str, ...]], ...]:
    return ((Path.cwd(), (patterns,) if isinstance(patterns, str) else tuple(patterns)),)


def _result(report: Report, write: bool) -> Result:
    if write:
        report.write()
    return Result(
        tuple(map(_loop, report.loops)),
        {change.path: change.new for change in report.changes},
        tuple(report.errors),
        report.skipped_files,
        tuple(report.notes),
    )


def _nest(nest: LoopReport) -> Nest:
    outcome = nest.outcome
    rewrites = tuple(Rewrite(str(choice.schedule), choice.isa, choice.speedup) for choice in outcome.choices)
    return Nest(
        nest.path, nest.line, outcome.site.function, rewrites, None if rewrites else str(outcome.refusal)
    )


def _loop(loop: LoopReport) -> Loop:
    outcome = loop.outcome
    hints = tuple(
        LoopHint(factors.width, factors.interleave or None, choice.isa, choice.reorders_fp, choice.speedup)
        for choice in outcome.choices
        if (factors := choice.schedule.factors)
    )
    reason = None if outcome.choices else str(outcome.refusal)
    return Loop(loop.path, loop.line, outcome.site.function, hints, reason)
