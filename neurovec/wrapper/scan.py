"""Rule out, without a parser, the compiles that have no loop: configure's tests, tables, glue."""

import os
import re
import time

from neurovec.wrapper import inputs
from neurovec.wrapper.command import Compile
from neurovec.wrapper.decisions import Decision

NO_LOOP = "no loop can take a hint"

# A miss here costs only a hint; libclang says what is a loop.
_LOOP = re.compile(rb"(?:for|while)\s*(?:\((?!\s*(?:0|false)\s*\))|/[/*]|\\)")
_INCLUDE = re.compile(rb'#\s*include(?:_next)?\s*(?:["<]([^">\n]+)[">])?')


def without_loops(command: Compile) -> Decision | None:
    """A decision, if no file of the project's that the compile could read seems to hold a loop."""
    if command.has("-include", "-Xclang", "-Wp,-include"):
        return None
    folders = [
        value[0] if value else name.removeprefix(option)
        for name, *value in command.flags
        for option in ("-I", "-iquote")
        if name.startswith(option)
    ]
    folders += filter(None, os.environ.get("CPATH", "").split(os.pathsep))
    start, files = time.time_ns(), {}
    pending = [name for name, _ in command.sources]
    while pending:
        name = pending.pop()
        if os.path.realpath(name) in files:
            continue
        text = inputs.contents(name)
        included = _INCLUDE.findall(text)
        if _LOOP.search(text) or not all(included):
            return None
        files[os.path.realpath(name)] = inputs.note(name, text, start)
        places = (os.path.dirname(name), *folders)
        paths = (os.path.join(place, os.fsdecode(each)) for each in included for place in places)
        pending += filter(os.path.isfile, paths)
    return Decision(list(files.values()), [], NO_LOOP)
