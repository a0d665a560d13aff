"""Compile isolated functions to IR with clang, and check whether clang accepts a module."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from neurovec.ir.choices import Level
from neurovec.toolchain.clang import Clang

OLDEST = 19
TRIPLE = "x86_64-pc-linux-gnu"
# The front end takes many files in one process, at a tenth of the cost of starting it for each.
FRONT_END = ("-cc1", "-triple", TRIPLE, "-w", "-mrelocation-model", "pic", "-pic-level", "2", "-pic-is-pie")
_AS_THE_DRIVER = ("-ffp-contract=on", "-fmath-errno", "-fno-caret-diagnostics")
_FAILED = re.compile(r"^(\d+)\.c:\d+:\d+: error", re.MULTILINE)
_RENUMBERED = re.compile(r"(%(?:struct|union)\.R\d+)\.\d+")
"""The files of one process share their names for types."""
_SECONDS = 60


def modules(clang: Clang, texts: Sequence[str], level: Level) -> list[str | None]:
    """Compile each text to IR. One that doesn't compile gives None."""
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        sources = [Path(scratch, f"{number}.c") for number in range(len(texts))]
        for source, text in zip(sources, texts, strict=True):
            source.write_text(text)
        left = sources
        while left:
            options = [*FRONT_END, *_AS_THE_DRIVER, f"-O{level}", "-emit-llvm"]
            done = clang.run([*options, *(source.name for source in left)], Path(scratch))
            # After an error it only checks the rest. A crash names no file, and is the next one's.
            left = [source for source in left if not source.with_suffix(".ll").exists()]
            failed = set(_FAILED.findall(done.stderr)) | {source.stem for source in left[:1]}
            left = [source for source in left if source.stem not in failed]
        outputs = (source.with_suffix(".ll") for source in sources)
        return [_RENUMBERED.sub(r"\1", output.read_text()) if output.exists() else None for output in outputs]


def accepts(clang: Clang, module: str) -> bool:
    """Tell whether the module parses, passes LLVM's verifier and compiles to machine code."""
    with tempfile.NamedTemporaryFile("w", prefix="neurovec-", suffix=".ll") as stream:
        stream.write(module)
        stream.flush()
        done = clang.run([*FRONT_END, "-emit-obj", stream.name, "-o", os.devnull], timeout=_SECONDS)
    return not done.returncode
