"""A plan: measured choices for a project, in a file that can be committed. It holds no compiler flags.

An entry finds its loop by function and by text, so edits elsewhere in the file leave it valid.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from neurovec.errors import NeurovecError, shown
from neurovec.files import write_whole
from neurovec.hint import Hint

SYMBOL = re.compile(r"[A-Za-z_][\w$]*", re.ASCII)
_VERSION = 1


class Anchor(NamedTuple):
    path: Path
    """Resolved."""
    function: str
    fingerprint: str


@dataclass(frozen=True)
class LoopEntry:
    anchor: Anchor
    line: int
    """Where it stood when it was tuned. Only people read it."""
    hint: Hint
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
class Plan:
    loops: tuple[LoopEntry, ...] = ()
    polly: tuple[PollyEntry, ...] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """How it was made, and what it gained."""

    @property
    def paths(self) -> set[Path]:
        """The files that it concerns."""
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
            )
        except OSError as error:
            raise NeurovecError(f"can't read the plan {shown(path)}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise NeurovecError(f"{shown(path)} is not a plan: {error}") from None


def _loop(fields: Any, folder: Path) -> LoopEntry:
    try:
        hint = Hint.parse(_field(fields, "hint", str))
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
