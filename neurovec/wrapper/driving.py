"""Drive a build through the wrapper, and learn what it compiled. This is all that `tune` knows of it."""

import contextlib
import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import msgspec

from neurovec import cache
from neurovec.errors import NeurovecError
from neurovec.toolchain.arguments import options
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.wrapper import StepAside, journal
from neurovec.wrapper.command import read_command
from neurovec.wrapper.scan import project_files

COUNTING, SAMPLING = {journal.MODE: journal.COUNTING}, {journal.MODE: journal.SAMPLING}
"""These variables have a build add clang's counters, or the line tables that sampling needs."""
_OVERRULING = tuple(f"NEUROVEC_{name}" for name in ("HINT", "MODEL", "DISABLE", "ONLY", "LIMIT", "TRIED"))


class Record(msgspec.Struct):
    """A line of the journal: either a call of the compiler, or what the plan changed in one."""

    directory: str = ""
    arguments: list[str] = []
    is_cxx: bool = False
    hinted: list[tuple[str, int]] = []
    flags: list[str] = []


def environment(clang: Clang, plan: Path, journal_file: Path, fp_reorder: bool) -> dict[str, str]:
    """Return an environment in which every compiler is the wrapper, and only the plan chooses hints."""
    folders = (sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0]), os.environ.get("PATH", ""))
    if (found := shutil.which("neurovec-cc", path=os.pathsep.join(folders))) is None:
        raise NeurovecError("neurovec-cc was not found; install neurovec with pip")
    wrapper = Path(found).absolute()
    # The links outlive this run, since a build may remember their paths.
    links = Path(cache.folder(), "links", cache.key(str(wrapper), clang.major))
    links.mkdir(parents=True, exist_ok=True)
    versioned = (f"clang-{clang.major}", f"clang++-{clang.major}")
    for name in ("cc", "c++", "gcc", "g++", "clang", "clang++", *versioned):
        with contextlib.suppress(FileExistsError):
            (links / name).symlink_to(wrapper)
    return {name: value for name, value in os.environ.items() if name not in _OVERRULING} | {
        "CC": str(wrapper),
        "CXX": str(wrapper.with_name("neurovec-c++")),
        "PATH": os.pathsep.join([str(links), os.environ.get("PATH", os.defpath)]),
        "NEUROVEC_CC": clang.path,
        "NEUROVEC_PLAN": str(plan),
        "NEUROVEC_FP_REORDER": str(int(fp_reorder)),
        journal.FILE: str(journal_file),
    }


def read_journal(path: Path) -> list[Record]:
    # msgspec's own parser refuses the lone surrogates that stand for a file name's stray bytes.
    return [msgspec.convert(json.loads(line), Record) for line in path.read_text().splitlines()]


def why_plain(call: Record) -> str | None:
    """Say why the wrapper leaves this call to plain clang, if it does."""
    try:
        with contextlib.chdir(call.directory):
            read_command(call.arguments)
    except StepAside as reason:
        return str(reason)
    return None


def source_digests(unit: Unit) -> list[bytes]:
    """Hash the unit's source, and the project's headers that it may include."""
    with contextlib.chdir(unit.directory):
        return [cache.digest(text) for _, text in project_files([str(unit.path)], options(list(unit.flags)))]
