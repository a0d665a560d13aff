"""Settings come from flags, then NEUROVEC_* variables, then the nearest neurovec.toml."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurovec.errors import NeurovecError, shown

CONFIG = "neurovec.toml"
DEFAULT_MODEL = Path(__file__).parent / "models" / "default"
REWRITES = "rewrites"
"""The folder, in a model's, for its agent for rewrites."""
_VERSION = 1
_KEYS: dict[str, tuple[type, str]] = {
    "version": (int, "a number"),
    "hint": (str, 'text such as "8,2"'),
    "model": (str, "a path"),
    "plan": (str, "a path"),
    "build-dir": (str, "a path"),
    "fp-reorder": (bool, "true or false"),
    "rewrite": (bool, "true or false"),
    "any-cpu": (bool, "true or false"),
    "exclude": (list, "a list of patterns"),
}
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    cc: str | None = None
    hint: str | None = None
    model: Path | None = None
    build_dir: Path | None = None
    fp_reorder: bool | None = None
    excludes: tuple[tuple[Path, tuple[str, ...]], ...] = ()
    """Patterns, with the folder that they are relative to."""
    any_cpu: bool | None = None
    plan: Path | None = None
    hint_origin: str = ""
    """What an error about the hint starts with, as in `neurovec.toml: `. Empty unless a file gave it."""
    rewrite: bool | None = None

    def over(self, lower: "Settings") -> "Settings":
        # A hint, a model and a plan are answers to one question, so they come from the same place.
        policy = self if self.hint or self.model or self.plan else lower
        return Settings(
            self.cc or lower.cc,
            policy.hint,
            policy.model,
            self.build_dir or lower.build_dir,
            lower.fp_reorder if self.fp_reorder is None else self.fp_reorder,
            self.excludes + lower.excludes,
            lower.any_cpu if self.any_cpu is None else self.any_cpu,
            policy.plan,
            policy.hint_origin,
            lower.rewrite if self.rewrite is None else self.rewrite,
        )


def resolve(flags: Settings, *near: Path) -> Settings:
    """Give the settings for these paths. They must share one file, whose permissions are for its project."""
    (config, first), *others = {_nearest(path): path for path in near}.items()
    if others:
        raise NeurovecError(
            f"{first} and {others[0][1]} don't share one {CONFIG}; give them in separate runs"
        )
    return flags.over(from_environment()).over(_from_file(config))


def from_environment() -> Settings:
    def read(name: str) -> str | None:
        return os.environ.get(f"NEUROVEC_{name}") or None

    def switch(name: str) -> bool | None:
        if (value := read(name)) and value.lower() not in _TRUE + _FALSE:
            raise NeurovecError(f"NEUROVEC_{name} is {value!r}; set it to 1 or 0")
        return value.lower() in _TRUE if value else None

    model, plan = read("MODEL"), read("PLAN")
    return Settings(
        cc=read("CC"),
        hint=read("HINT"),
        model=Path(model) if model else None,
        fp_reorder=switch("FP_REORDER"),
        rewrite=switch("REWRITE"),
        plan=Path(plan) if plan else None,
    )


def _nearest(path: Path) -> Path | None:
    path = Path(os.path.normpath(path.absolute()))
    return next((folder / CONFIG for folder in (path, *path.parents) if (folder / CONFIG).is_file()), None)


def _from_file(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    import tomllib

    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise NeurovecError(f"{shown(path)}: it isn't UTF-8, as TOML must be") from None
    except (OSError, ValueError, RecursionError) as error:
        raise NeurovecError(f"{shown(path)}: {error}") from None
    values = {key.replace("_", "-"): value for key, value in values.items()}
    if problem := _problem(values):
        raise NeurovecError(f"{shown(path)}: {problem}")
    return Settings(
        hint=values.get("hint"),
        model=path.parent / values["model"] if "model" in values else None,
        build_dir=path.parent / values["build-dir"] if "build-dir" in values else None,
        fp_reorder=values.get("fp-reorder"),
        excludes=((path.parent, tuple(map(str, values.get("exclude", ())))),),
        rewrite=values.get("rewrite"),
        any_cpu=values.get("any-cpu"),
        plan=path.parent / values["plan"] if "plan" in values else None,
        hint_origin=f"{shown(path)}: ",
    )


def _problem(values: dict[str, Any]) -> str | None:
    """Check the keys by hand, since the wrapper reads them on a cache hit and msgspec is slow to import."""
    if isinstance(values.get("version"), int) and values["version"] > _VERSION:
        return "it is for a newer neurovec; upgrade to use it"
    if "cc" in values:
        return "a file that is found by searching may not name a program to run; use --cc or NEUROVEC_CC"
    for key, value in values.items():
        if key not in _KEYS:
            return f"unknown setting {key!r}; the settings are {', '.join(_KEYS)}"
        if not isinstance(value, _KEYS[key][0]) or "\0" in str(value):
            return f"{key} must be {_KEYS[key][1]}"
    return None


def rewrite_model_in(model: Path | None) -> Path:
    """A model without an agent for rewrites of its own uses the shipped one."""
    return model / REWRITES if model and (model / REWRITES).is_dir() else DEFAULT_MODEL / REWRITES
