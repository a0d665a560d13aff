"""A plan: measured choices for a project, in a file that can be committed. It holds no compiler flags.

An entry finds its loop by function and by text, so edits elsewhere in the file leave it valid.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from neurovec import records
from neurovec.errors import NeurovecError, shown
from neurovec.files import locked
from neurovec.frontend.nest import Anchor
from neurovec.recipe import FUNCTION_PASSES, PASSES, Recipe, Step
from neurovec.transform.schedule import Schedule

SYMBOL = re.compile(r"[A-Za-z_][\w$]*", re.ASCII)


@dataclass(frozen=True)
class LoopEntry:
    anchor: Anchor
    line: int
    """Where it stood when it was tuned. Only people read it."""
    schedule: Schedule
    isa: str
    reorders: bool = False
    speedup: float | None = None
    """Of the loop alone."""

    def __str__(self) -> str:
        return f"{shown(self.anchor.path)}:{self.line}: {self.schedule.label} in {self.anchor.function}"


@dataclass(frozen=True)
class PollyEntry:
    path: Path
    """The source that is compiled."""
    symbol: str
    loops: tuple[Anchor, ...]
    """The hot loops in it, after inlining. The entry is stale without any one of them."""
    isa: str
    speedup: float | None = None

    def __str__(self) -> str:
        return f"{shown(self.path)}: Polly for {self.symbol}"


Entry = LoopEntry | PollyEntry


@dataclass(frozen=True)
class SizeEntry:
    """Passes for a source that is compiled at -Oz."""

    recipe: Recipe
    code_bytes: int = 0
    oz_code_bytes: int = 0
    """As they were when it was tuned. Only people read them."""


@dataclass(frozen=True)
class Plan:
    loops: tuple[LoopEntry, ...] = ()
    polly: tuple[PollyEntry, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """How it was made, and what it gained."""
    sizes: dict[Path, SizeEntry] = field(default_factory=dict)

    @property
    def paths(self) -> set[Path]:
        """The files whose loops it concerns."""
        hot_loops = {anchor.path for entry in self.polly for anchor in entry.loops}
        return hot_loops | {entry.anchor.path for entry in self.loops} | {entry.path for entry in self.polly}

    def save(self, path: Path) -> None:
        folder = path.resolve().parent
        loops = sorted(self.loops, key=lambda entry: (entry.anchor.path, entry.line))
        polly = sorted(self.polly, key=lambda entry: (entry.path, entry.symbol))
        record = _PlanRecord(
            about=dict(self.about),
            loops=[_LoopRecord.of(entry, folder) for entry in loops],
            polly=[_PollyRecord.of(entry, folder) for entry in polly],
            passes=[_SizeRecord.of(file, entry, folder) for file, entry in sorted(self.sizes.items())],
        )
        records.save(path, record)

    @classmethod
    def load(cls, path: Path) -> "Plan":
        record, folder = records.load(path, _PlanRecord, "plan"), path.resolve().parent
        with records.reading(path, "plan"):
            return cls(
                tuple(loop.entry(folder) for loop in record.loops),
                tuple(function.entry(folder) for function in record.polly),
                record.about,
                {_resolved(source.file, folder): source.entry() for source in record.passes},
            )


@contextlib.contextmanager
def editing(path: Path) -> Iterator[Plan]:
    """Give the plan, or an empty one, and save it afterwards. Several processes may do so at once."""
    with locked(path.resolve().parent):
        yield (plan := Plan.load(path) if path.exists() else Plan())
        plan.save(path)


def save_tuned(plan: Plan, path: Path) -> bool:
    """Save what `tune` found beside what `passes tune` did. Only a confirmed plan replaces another."""
    with locked(path.resolve().parent):
        earlier = Plan.load(path) if path.is_file() else Plan()
        if earlier.about.get("speedup") and not plan.about.get("speedup"):
            return False
        replace(plan, sizes=earlier.sizes).save(path)
    return True


# The file's own shape follows. Paths in it are relative to its folder.


class _ScheduleText(str):
    def __init__(self, text: str) -> None:
        try:
            self.schedule = Schedule.parse(str(text))
        except NeurovecError as error:
            raise ValueError(error) from None


class _Symbol(str):
    """It becomes part of a compiler's flag, so it may be nothing but a name."""

    def __init__(self, text: str) -> None:
        if not SYMBOL.fullmatch(text):
            raise ValueError(f"{text!r} is not the name of a function")


class _AnchorRecord(msgspec.Struct):
    file: str
    function: str
    fingerprint: str

    def anchor(self, folder: Path) -> Anchor:
        return Anchor(_resolved(self.file, folder), self.function, self.fingerprint)


class _LoopRecord(_AnchorRecord, kw_only=True):
    line: int = 0
    hint: _ScheduleText
    reorders_fp: bool = False
    instruction_set: str
    speedup: float | None = None

    @classmethod
    def of(cls, entry: LoopEntry, folder: Path) -> Self:
        return cls(
            *_relative(entry.anchor, folder),
            line=entry.line,
            hint=_ScheduleText(str(entry.schedule)),
            reorders_fp=entry.reorders,
            instruction_set=entry.isa,
            speedup=_speedup(entry.speedup),
        )

    def entry(self, folder: Path) -> LoopEntry:
        anchor, speedup = self.anchor(folder), _speedup(self.speedup)
        return LoopEntry(
            anchor, self.line, self.hint.schedule, self.instruction_set, self.reorders_fp, speedup
        )


class _PollyRecord(msgspec.Struct):
    file: str
    symbol: _Symbol
    instruction_set: str
    loops: list[_AnchorRecord]
    speedup: float | None = None

    @classmethod
    def of(cls, entry: PollyEntry, folder: Path) -> Self:
        loops = [_AnchorRecord(*_relative(anchor, folder)) for anchor in entry.loops]
        return cls(
            os.path.relpath(entry.path, folder),
            _Symbol(entry.symbol),
            entry.isa,
            loops,
            _speedup(entry.speedup),
        )

    def entry(self, folder: Path) -> PollyEntry:
        path, loops = _resolved(self.file, folder), tuple(loop.anchor(folder) for loop in self.loops)
        return PollyEntry(path, str(self.symbol), loops, self.instruction_set, _speedup(self.speedup))


class _StepRecord(msgspec.Struct, omit_defaults=True):
    passes: str
    functions: tuple[str, ...] | None = None
    never_inline: tuple[str, ...] = ()

    def step(self) -> Step:
        passes, is_whole = tuple(self.passes.split()), self.functions is None
        if unknown := set(passes) - (PASSES if is_whole else FUNCTION_PASSES).keys():
            where = "" if is_whole else " on a function"
            raise ValueError(f"{min(unknown)!r} is not a pass that neurovec runs{where}")
        return Step(passes, self.functions, self.never_inline)


class _SizeRecord(msgspec.Struct, kw_only=True):
    file: str
    bytes: int = 0
    oz_bytes: int = 0
    steps: list[_StepRecord]

    @classmethod
    def of(cls, path: Path, entry: SizeEntry, folder: Path) -> Self:
        steps = [
            _StepRecord(" ".join(step.passes), step.functions, step.never_inline) for step in entry.recipe
        ]
        file = os.path.relpath(path, folder)
        return cls(file=file, bytes=entry.code_bytes, oz_bytes=entry.oz_code_bytes, steps=steps)

    def entry(self) -> SizeEntry:
        return SizeEntry(tuple(step.step() for step in self.steps), self.bytes, self.oz_bytes)


class _PlanRecord(msgspec.Struct, kw_only=True):
    about: dict[str, Any] = {}
    loops: list[_LoopRecord]
    polly: list[_PollyRecord] = []
    passes: list[_SizeRecord] = []


def _relative(anchor: Anchor, folder: Path) -> tuple[str, str, str]:
    return os.path.relpath(anchor.path, folder), anchor.function, anchor.fingerprint


def _resolved(file: str, folder: Path) -> Path:
    return Path(os.path.realpath(folder / file))


def _speedup(value: float | None) -> float | None:
    return round(value, 2) if value is not None and 0 < value < 1e6 else None
