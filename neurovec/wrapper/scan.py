"""What can be learnt of a compile's files from their text alone, before any parser is loaded."""

import functools
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping

from neurovec.toolchain.includes import (
    PROJECT_FOLDERS,
    SYSTEM_FOLDERS,
    included_names,
    reachable,
    search_folders,
)
from neurovec.wrapper import ANNOTATED, inputs, reasons
from neurovec.wrapper.command import Compile
from neurovec.wrapper.decisions import Decision

# A miss here costs only a hint; libclang says what is a loop.
_LOOP = re.compile(rb"(?:for|while)\s*(?:\((?!\s*(?:0|false)\s*\))|/[/*]|\\)")
_LOOKUP = re.compile(rb'include(?:_next)?\s*(\(?)\s*(["<])([^">\n]+)[">]')
_DEFAULT_FOLDERS = ("/usr/local/include", "/usr/include")


def without_loops(command: Compile) -> Decision | None:
    """A decision, if no file of the project's seems to hold a loop: configure's tests, tables, glue."""
    return _unless(command, lambda _, text: bool(_LOOP.search(text)), reasons.NO_LOOP)


def outside_plan(command: Compile) -> Decision | None:
    """A decision, if the compile reads no file that the plan names or that has stored hints."""
    from pathlib import Path

    from neurovec import settings
    from neurovec.errors import NeurovecError
    from neurovec.plan import Plan

    try:
        chosen = settings.resolve(settings.Settings(), *(Path(name) for name, _ in command.sources))
        if chosen.plan is None:
            return without_loops(command)
        paths = Plan.load(chosen.plan).paths
    except NeurovecError as error:
        return Decision([], [], reasons.ERROR.format(error=error), warnings=[str(error)])

    def matters(name: str, text: bytes) -> bool:
        return ANNOTATED in text or Path(os.path.realpath(name)) in paths

    return _unless(command, matters, reasons.NOT_PLANNED)


def _unless(command: Compile, matters: Callable[[str, bytes], bool], reason: str) -> Decision | None:
    if command.has("-include", "-Xclang", "-Wp,-include"):
        return None
    start, contents = time.time_ns(), {}
    for name, text in project_files([name for name, _ in command.sources], command.flags):
        if matters(name, text) or not all(included_names(text)):
            return None
        contents[name] = text
    files = [inputs.note(name, text, start) for name, text in contents.items()]
    return Decision(files, [], reason, absent=absent_headers(contents, command.flags))


def project_files(sources: list[str], flags: list[list[str]]) -> Iterator[tuple[str, bytes]]:
    """The sources, and the headers that they name under any configuration."""
    folders = search_folders(flags, PROJECT_FOLDERS, "CPATH")
    read = functools.cache(inputs.contents)
    return (
        (name, read(name)) for name in reachable(sources, folders, lambda name: included_names(read(name)))
    )


def absent_headers(contents: Mapping[str, bytes], flags: list[list[str]]) -> list[str]:
    """Paths where a new file could hide a header that was read, or change a `__has_include`."""
    folders = search_folders(
        flags, PROJECT_FOLDERS + SYSTEM_FOLDERS, "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"
    )
    # A name that comes from a macro shows only in the file that was found.
    names = {name[len(at) + 1 :] for name in contents for at in folders if name.startswith(f"{at}/")}
    lookups = set()
    for file, text in contents.items():
        for is_test, bracket, spelled in set(_LOOKUP.findall(text)):
            names.add(name := os.fsdecode(spelled))
            places = (*[os.path.dirname(file)] * (bracket == b'"'), *_DEFAULT_FOLDERS * bool(is_test))
            lookups |= {(at, name) for at in places}
    lookups |= {(at, name) for at in folders for name in names}
    return sorted({path for at, name in lookups if (path := _first_missing(at, name))})


def _first_missing(folder: str, name: str) -> str | None:
    """One missing folder stands for every name in it, which keeps the list short."""
    path = folder or "."
    for part in ("", *name.split("/")):
        if not os.path.exists(path := os.path.join(path, part)):
            return path
    return None
