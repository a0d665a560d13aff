"""A plan: measured choices for a project, in a file that can be committed. It holds no compiler flags.

An entry finds its loop by function and by text, so edits elsewhere in the file leave it valid.
"""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from neurovec.errors import MALFORMED, NeurovecError, shown
from neurovec.files import write_whole
from neurovec.frontend.nest import Anchor
from neurovec.recipe import FUNCTION_PASSES, PASSES, Recipe, Step
from neurovec.toolchain.factors import Factors

SYMBOL = re.compile(r"[A-Za-z_][\w$]*", re.ASCII)
_VERSION = 1


@dataclass(frozen=True)
class LoopEntry:
    anchor: Anchor
    line: int
    """Where it stood when it was tuned. Only people read it."""
    hint: Factors
    isa: str
    reorders: bool = False
    speedup: float | None = None
    """Of the loop alone."""

    def __str__(self) -> str:
        return f"{shown(self.anchor.path)}:{self.line}: hint {self.hint} in {self.anchor.function}"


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
        anchors = [*(each.anchor for each in self.loops), *(x for each in self.polly for x in each.loops)]
        return {each.path for each in anchors} | {each.path for each in self.polly}

    def save(self, path: Path) -> None:
        folder = path.resolve().parent

        def named(anchor: Anchor) -> dict[str, str]:
            file = os.path.relpath(anchor.path, folder)
            return {"file": file, "function": anchor.function, "fingerprint": anchor.fingerprint}

        def outcome(entry: Entry) -> dict[str, Any]:
            return {"instruction_set": entry.isa, "speedup": entry.speedup and round(entry.speedup, 2)}

        loops = [
            {**named(x.anchor), "line": x.line, "hint": str(x.hint), "reorders_fp": x.reorders, **outcome(x)}
            for x in sorted(self.loops, key=lambda each: (each.anchor.path, each.line))
        ]
        polly = [
            {"file": os.path.relpath(x.path, folder), "symbol": x.symbol, **outcome(x)}
            | {"loops": list(map(named, x.loops))}
            for x in sorted(self.polly, key=lambda each: (each.path, each.symbol))
        ]
        document = {"version": _VERSION, "about": dict(self.about), "loops": loops, "polly": polly}
        document["passes"] = [
            {"file": os.path.relpath(file, folder), "bytes": x.code_bytes, "oz_bytes": x.oz_code_bytes}
            | {"steps": list(map(_step_fields, x.recipe))}
            for file, x in sorted(self.sizes.items())
        ]
        write_whole(path, json.dumps(document, indent=2).encode() + b"\n")

    @classmethod
    def load(cls, path: Path) -> "Plan":
        try:
            document = json.loads(path.read_bytes())
            if _field(document, "version", int) > _VERSION:
                raise NeurovecError(f"the plan {shown(path)} is from a newer neurovec; upgrade to use it")
            folder = path.resolve().parent
            return cls(
                tuple(_loop(each, folder) for each in _field(document, "loops", list)),
                tuple(_polly(each, folder) for each in _field(document, "polly", list, [])),
                _field(document, "about", dict, {}),
                {_file(each, folder): _size(each) for each in _field(document, "passes", list, [])},
            )
        except OSError as error:
            raise NeurovecError(f"can't read the plan {shown(path)}: {error.strerror}") from None
        except MALFORMED as error:
            raise NeurovecError(f"{shown(path)} is not a plan: {error}") from None


@contextlib.contextmanager
def editing(path: Path) -> Iterator[Plan]:
    """The plan, or an empty one, which is saved afterwards."""
    with _locked(path):
        yield (plan := Plan.load(path) if path.exists() else Plan())
        plan.save(path)


def save_tuned(plan: Plan, path: Path) -> bool:
    """Save what `tune` found beside what `passes tune` did. Only a confirmed plan replaces another."""
    with _locked(path):
        earlier = Plan.load(path) if path.is_file() else Plan()
        if earlier.about.get("speedup") and not plan.about.get("speedup"):
            return False
        replace(plan, sizes=earlier.sizes).save(path)
    return True


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Several processes may edit a plan at once."""
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _step_fields(step: Step) -> dict[str, Any]:
    fields: dict[str, Any] = {"passes": " ".join(step.passes)}
    fields |= {} if step.functions is None else {"functions": step.functions}
    return fields | ({"never_inline": step.never_inline} if step.never_inline else {})


def _size(fields: Any) -> SizeEntry:
    steps = tuple(map(_step, _field(fields, "steps", list)))
    return SizeEntry(steps, _field(fields, "bytes", int, 0), _field(fields, "oz_bytes", int, 0))


def _step(fields: Any) -> Step:
    passes, is_whole = tuple(_field(fields, "passes", str).split()), "functions" not in fields
    if unknown := set(passes) - (PASSES if is_whole else FUNCTION_PASSES).keys():
        raise ValueError(
            f"{min(unknown)!r} is not a pass that neurovec runs{' on a function' * (not is_whole)}"
        )
    functions, kept = (tuple(map(str, _field(fields, x, list, []))) for x in ("functions", "never_inline"))
    return Step(passes, None if is_whole else functions, kept)


def _loop(fields: Any, folder: Path) -> LoopEntry:
    try:
        hint = Factors.parse(_field(fields, "hint", str))
    except NeurovecError as error:
        raise ValueError(error) from None
    return LoopEntry(
        _anchor(fields, folder),
        _field(fields, "line", int, 0),
        hint,
        _field(fields, "instruction_set", str),
        _field(fields, "reorders_fp", bool, False),
        _speedup(fields),
    )


def _polly(fields: Any, folder: Path) -> PollyEntry:
    if not SYMBOL.fullmatch(symbol := _field(fields, "symbol", str)):
        raise ValueError(f"{symbol!r} is not the name of a function")
    loops = tuple(_anchor(each, folder) for each in _field(fields, "loops", list))
    return PollyEntry(
        _file(fields, folder), symbol, loops, _field(fields, "instruction_set", str), _speedup(fields)
    )


def _anchor(fields: Any, folder: Path) -> Anchor:
    return Anchor(_file(fields, folder), _field(fields, "function", str), _field(fields, "fingerprint", str))


def _file(fields: Any, folder: Path) -> Path:
    return Path(os.path.realpath(folder / _field(fields, "file", str)))


def _speedup(fields: Any) -> float | None:
    value = fields.get("speedup")
    return value if isinstance(value, int | float) and 0 < value < 1e6 else None


def _field(fields: Any, name: str, kind: type, default: Any = None) -> Any:
    value = fields.get(name, default) if isinstance(fields, dict) else None
    if not isinstance(value, kind):
        where = f" in the entry for {fields['file']}" if isinstance(fields, dict) and "file" in fields else ""
        raise ValueError(f"{name!r} is missing or of the wrong type{where}")
    return value
