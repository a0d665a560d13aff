"""Find the flags with which libclang reads a unit as the real compile does."""

import itertools
from collections.abc import Sequence

from neurovec.toolchain import driver
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.flags import code_flags, split_language

_SYSTEM_FOLDERS = ("-internal-isystem", "-internal-externc-isystem")
_FROM_VARIABLES = ("-c-isystem", "-cxx-isystem")


def reading_flags(clang: Clang, unit: Unit) -> list[str] | None:
    """Ask the user's driver for the flags, since libclang's lacks their set-up. None if it refuses."""
    question = [clang.path], list(unit.flags), unit.language
    answer, flags = driver.for_target(*question, str(unit.directory)), list(unit.flags)
    if not answer.is_as_typed:
        answer = driver.for_files(*question, [unit.name], str(unit.directory))
        flags = [*split_language(code_flags(answer.flags, unit.directory))[1], *_precompiled(unit.flags)]
        # A shim may set CPATH, whose folders alone are joined to their option.
        flags += [word for word in answer.frontend if word.startswith("-I") and word != "-I"]
        flags += _passed_on(answer.frontend, _FROM_VARIABLES)
    if not answer.frontend:
        return None
    if "-linux" in answer.frontend[answer.frontend.index("-triple") + 1]:
        flags += ["-nostdinc", *_passed_on(answer.frontend, _SYSTEM_FOLDERS)]
    else:  # Here the front end adds system folders of its own, which -nostdinc would take away.
        flags.append("-nostdinc++")
        for name, value in itertools.pairwise(answer.frontend):
            flags += ["-isystem", value] if name in _SYSTEM_FOLDERS else [name, value] * (name == "-isysroot")
    return ["--no-default-config", *flags]


def _passed_on(frontend: Sequence[str], names: Sequence[str]) -> list[str]:
    pairs = (pair for pair in itertools.pairwise(frontend) if pair[0] in names)
    return [word for name, value in pairs for word in ("-Xclang", name, "-Xclang", value)]


def _precompiled(flags: Sequence[str]) -> Sequence[str]:
    """Give the flags of the wrapper's precompiled header, which `code_flags` drops."""
    return flags[flags.index("-include-pch") - 1 :][:4] if "-include-pch" in flags else ()
