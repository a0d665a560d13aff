"""Reading nests in this process, with no compile."""

import functools
import re
from pathlib import Path

from neurovec.frontend.find import find_nests
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target
from tests.support import CLANG, write

clang = functools.cache(lambda: find_clang(CLANG))


def read(text, *flags, name="a.cpp", others=(), **options):
    """The nests of a source and of the `others` that it includes, and its target."""
    path = write(name, text).resolve()
    unit = Unit.from_arguments(path, Path.cwd(), ["-O2", "-w", *flags])
    target = find_target(clang(), unit.language, unit.flags)
    texts = {file.resolve(): file.read_bytes() for file in (path, *others)}
    return find_nests(clang(), unit, target, texts, **options).nests, target


def wanted(text):
    """What each `// want` comment asks for, by line."""
    lines = enumerate(text.splitlines(), start=1)
    return {number: match[1] for number, line in lines if (match := re.search(r"// want (.*)", line))}
