"""Follow `#include` lines by their text alone, under every configuration at once."""

import os
import re
from collections.abc import Callable, Iterator

from neurovec.toolchain.arguments import SOURCE_LANGUAGES

_INCLUDE = re.compile(
    rb'#\s*include(?:_next)?\s*(?:["<]([^">\n]+)[">]|[A-Za-z_]\w*\s*(?:\(|$))', re.MULTILINE
)

PROJECT_FOLDERS = ("-I", "-iquote")
SYSTEM_FOLDERS = ("-isystem", "-idirafter")


def included_names(text: bytes) -> list[str]:
    """List the names that a file includes. An empty one stands for a name that comes from a macro."""
    return list(map(os.fsdecode, _INCLUDE.findall(text)))


def names_in_file(path: str) -> list[str]:
    try:
        with open(path, "rb") as stream:
            return included_names(stream.read())
    except OSError:
        return []


def reachable(sources: list[str], folders: list[str], names_in: Callable[[str], list[str]]) -> Iterator[str]:
    """Find the sources, and every file beside an includer or in `folders` that they could include."""
    seen, pending = set(), list(sources)
    while pending:
        path = pending.pop()
        if (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            yield path
            places = (os.path.dirname(path), *folders)
            paths = dict.fromkeys(os.path.join(place, name) for name in names_in(path) for place in places)
            pending += filter(os.path.isfile, paths)


def included_sources(source: str, folders: list[str]) -> list[str]:
    """Find the sources that this one includes, as a unity file does."""

    def names_in(path: str) -> list[str]:
        names = names_in_file(path) if path == source else ()
        return [name for name in names if os.path.splitext(name)[1] in SOURCE_LANGUAGES]

    return list(reachable([source], folders, names_in))[1:]


def search_folders(flags: list[list[str]], options: tuple[str, ...], *variables: str) -> list[str]:
    named = [
        value[0] if value else name.removeprefix(option)
        for name, *value in flags
        for option in options
        if name.startswith(option)
    ]
    named += [folder for name in variables for folder in os.environ.get(name, "").split(os.pathsep)]
    return [folder.rstrip("/") for folder in named if folder]
