import os
import shutil
from pathlib import Path

from tests import support
from tests.support import CLANG, run_compiler, write

CC, CXX = support.CC, support.CXX
CLANGXX = CLANG.replace("clang", "clang++")


def log():
    """What the wrapper has logged since the last look."""
    path = Path(os.environ["NEUROVEC_LOG"])
    text = path.read_text() if path.exists() else ""
    path.unlink(missing_ok=True)
    return text


def hints():
    return [line.strip().partition(": hint")[0] for line in log().splitlines() if ": hint " in line]


def compiled(compiler, *arguments, **options):
    run_compiler(compiler, *arguments, "-c", "-o", "out.o", **options)
    return Path("out.o").read_bytes()


def script(name, body):
    path = write(name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path.absolute()


def clang_that(action, when):
    """A real clang that first does `action` if its command line matches the shell pattern `when`."""
    return {
        "NEUROVEC_CC": str(script("odd-clang", f'case "$*" in {when}) {action};; esac\nexec {CLANG} "$@"'))
    }


def link(name, target):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to(shutil.which(target))
    return Path(name).absolute()
