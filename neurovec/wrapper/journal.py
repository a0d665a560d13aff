"""While `neurovec tune` drives a build, tell it of each command, and add the flags that it needs."""

import os

from neurovec.toolchain.arguments import expand_responses
from neurovec.wrapper import stats

FILE, MODE = "NEUROVEC_TUNE_JOURNAL", "NEUROVEC_TUNE_MODE"
COUNTING, SAMPLING = "counting", "sampling"
_FLAGS = {COUNTING: "-fprofile-instr-generate", SAMPLING: "-gline-tables-only"}


def extra_flags() -> list[str]:
    """Give the flags that `tune` needs. They go first, so that the build's own -g wins."""
    flag = _FLAGS.get(os.environ.get(MODE, ""))
    return ["-Qunused-arguments", flag] if flag else []


def note_command(arguments: list[str], is_cxx: bool) -> None:
    try:
        arguments = expand_responses(arguments)  # A build may delete them.
    except ValueError:
        return
    _note({"directory": os.getcwd(), "arguments": arguments, "is_cxx": is_cxx})


def note_hints(places: list[tuple[str, int]], flags: list[str]) -> None:
    _note({"hinted": [(os.path.realpath(name), line) for name, line in places], "flags": flags})


def _note(record: dict[str, object]) -> None:
    if path := os.environ.get(FILE):
        import json

        stats.append(path, json.dumps(record) + "\n")
