"""Identify everything outside a compile's own files that its hints depend on, for cache keys."""

import os

from neurovec.toolchain import driver
from neurovec.wrapper import inputs
from neurovec.wrapper.compilers import Compiler

_SETTINGS = ("NEUROVEC_HINT", "NEUROVEC_MODEL", "NEUROVEC_PLAN", "NEUROVEC_FP_REORDER", "NEUROVEC_REWRITE")
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SDKROOT")
_CPU_FIELDS = (b"model", b"cpu family", b"flags", b"Features", b"CPU part")
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def of_compiler(compiler: Compiler, words: list[str]) -> tuple[object, ...]:
    """Identify the compiler, and what its driver makes of these flags for this compile's sources."""
    language = "c++" if compiler.is_cxx else "c"
    return of_answer(compiler, driver.for_key(compiler.command, words, language, compiler.sources))


def of_answer(compiler: Compiler, answer: driver.Answer) -> tuple[object, ...]:
    is_native = any(flag.endswith("=native") for flag in answer.flags)
    # A profile on the command line is one of a decision's files. One from elsewhere is known only here.
    profiles = [x.partition("=")[2] for x in answer.flags if "-use=" in x and not answer.is_as_typed]
    signatures = list(map(inputs.signature, (compiler.command[0], *profiles)))
    return compiler.command, signatures, answer.stamp, is_native and _cpu()


def of_settings(sources: list[str]) -> tuple[object, ...]:
    """Identify the settings, model and plan, and neurovec itself. A card holds its weights' checksum."""
    config = b"".join(map(_nearest_config, sources))
    model, plan = os.environ.get("NEUROVEC_MODEL"), os.environ.get("NEUROVEC_PLAN")
    if b"model" in config or b"plan" in config:
        from pathlib import Path

        from neurovec import settings

        chosen = settings.resolve(settings.Settings(), Path(sources[0]))
        model, plan = str(chosen.model or ""), str(chosen.plan or "")
    folder = model or os.path.join(_PACKAGE, "models", "default")
    card = [_read(os.path.join(folder, part, "card.json")) for part in ("", "rewrites")]
    variables = [os.environ.get(name) for name in (*_SETTINGS, *_SEARCH_PATHS)]
    # Any install rewrites every file, so one stands for the code between releases.
    code = inputs.signature(os.path.join(_PACKAGE, "analysis", "risks.py"))
    return config, card, plan and _read(plan), variables, code


def may_have_plan(sources: list[str]) -> bool:
    return bool(os.environ.get("NEUROVEC_PLAN")) or any(b"plan" in _nearest_config(x) for x in sources)


def _nearest_config(source: str) -> bytes:
    folder = os.path.abspath(source)
    while folder != (folder := os.path.dirname(folder)):
        if os.path.isfile(path := os.path.join(folder, "neurovec.toml")):
            return os.fsencode(path) + b"\0" + _read(path)
    return b""


def _cpu() -> list[bytes]:
    lines = _read("/proc/cpuinfo", 4096).partition(b"\n\n")[0].splitlines()
    return [line for line in lines if line.startswith(_CPU_FIELDS)]


def _read(path: str, size: int = -1) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(size)
    except OSError:
        return b""
