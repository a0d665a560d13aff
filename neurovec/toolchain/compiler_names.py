"""Tell from the name of a compile command's compiler what it compiles for, as clang does from its own."""

import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from neurovec.toolchain.arguments import SOURCE_LANGUAGES

_VERSION = r"(?:-?[\d.]+)?(?:-posix|-win32)?(?:\.exe)?"
_CROSS = re.compile(
    r"((?:aarch64|arm|thumb|i[3-7]86|x86_64|amd64|powerpc|ppc|riscv|mips|s390|sparc|loongarch|wasm|avr|msp430"
    rf"|m68k|hexagon|xtensa|sh4|alpha|hppa|bpf)[-\w.]*?)-(?:clang(?:\+\+)?|[gc]\+\+|g?cc){_VERSION}"
)
# A path from Windows has lost its backslashes to the shell's rules by now.
_FOREIGN = re.compile(rf"(?:mpi)?(ic[cx]|icp[cx]|dpcpp)(?:-c[cl])?{_VERSION}|(clang-cl|cl){_VERSION}")
_FOREIGN_ON_WINDOWS = re.compile(r".*?(clang-cl|icx|cl)\.exe", re.IGNORECASE)


class Dialect(NamedTuple):
    is_cxx: bool
    """It takes a `.c` file for C++."""
    flags: tuple[str, ...]
    foreign: str | None
    """The compiler's name, if its flags aren't those of clang and gcc, and no hint is active under it."""


def dialect_of(command: Sequence[str]) -> Dialect:
    """The compiler is never run. Launchers such as ccache may stand before it."""
    leading = itertools.takewhile(lambda word: not word.startswith(("-", "@")), command)
    paths = (word for word in leading if os.path.splitext(word)[1] not in SOURCE_LANGUAGES)  # noqa: PTH122
    names = [word.rpartition("/")[2] for word in paths if "=" not in word]
    modes = [word.partition("=")[2] for word in command if word.startswith("--driver-mode=")][-1:]
    matches = (_FOREIGN.fullmatch(name) or _FOREIGN_ON_WINDOWS.fullmatch(name) for name in names)
    foreign = next((match[match.lastindex or 0] for match in matches if match), None)
    triples = [match[1] for match in map(_CROSS.fullmatch, names) if match and not _is_native(match[1])]
    return Dialect(
        is_cxx=modes == ["g++"] if modes else any(re.search(r"\+\+|cxx$", name) for name in names),
        flags=tuple(f"--target={triple}" for triple in triples),
        foreign="clang-cl" if modes == ["cl"] else foreign,
    )


def _is_native(triple: str) -> bool:
    """Debian's and conda's own compilers have a triple in their names too."""
    return triple.startswith(f"{os.uname().machine}-") and triple.endswith(("-linux", "-gnu", "-musl"))
