"""Use Polly, LLVM's polyhedral optimizer, which not every clang is built with."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from neurovec.errors import SourceError
from neurovec.toolchain import driver
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import compile_unit

POLLY_FLAGS = ("-mllvm", "-polly")
_FUNCTION = re.compile(r'^define [^@\n]*@"?([^("]+)"?\((.*?)^}', re.MULTILINE | re.DOTALL)
_FRAME = re.compile(r":([^:\t\n]+)\t(\d+)\t\w+$", re.MULTILINE)
_MAX_FRAME_GROWTH = 4096
"""In bytes. Tiling alone spills a few hundred."""


def has_polly(clang: Clang) -> bool:
    return not clang.run([*POLLY_FLAGS, "-O3", "-c", "-x", "c", os.devnull, "-o", os.devnull]).returncode


def polly_pattern(symbol: str) -> str:
    """Match exactly this name. Polly would read it as an unanchored pattern."""
    return "^" + symbol.replace("$", "[$]") + "$"


def polly_flags(symbols: Iterable[str]) -> list[str]:
    """Give the flags that run Polly on these functions alone, as they are after inlining."""
    patterns = ",".join(map(polly_pattern, sorted(symbols)))
    words = (*POLLY_FLAGS, "-mllvm", f"-polly-only-func={patterns}")
    return [part for word in words for part in ("-Xclang", word)]  # The linker is not to see them.


def uses_polly(clang: Clang, unit: Unit) -> bool:
    """Tell whether the build has made its own choice about Polly."""
    flags = driver.real_flags([clang.path], list(unit.flags), unit.language, [unit.name], str(unit.directory))
    return any(
        flag.removeprefix("-mllvm=").lstrip("-").startswith("polly") and flag[0] == "-" for flag in flags
    )


def rewritten_functions(clang: Clang, unit: Unit, symbols: Collection[str], cpu_limit: int) -> set[str]:
    """Find which of these functions Polly rewrites, by the names of the blocks that it makes.

    Raises CutOffError once the compile has taken `cpu_limit` seconds.
    """
    if uses_polly(clang, unit):
        return set()
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "polly.ll")
        mode = [
            "-w",
            *polly_flags(symbols),
            "-S",
            "-emit-llvm",
            "-fno-discard-value-names",
            "-o",
            str(output),
        ]
        try:
            compile_unit(clang, unit, {}, mode, Path(scratch), cpu_limit)
        except SourceError:
            return set()
        functions = _FUNCTION.findall(output.read_text("latin-1"))
    return {name for name, body in functions if name in symbols and "\npolly." in body}


def stack_risks(
    clang: Clang, units: Sequence[Unit], symbols: Collection[str], cpu_limit: int | None = None
) -> dict[str, str]:
    """Say why some of these functions, in any of these units, must not get Polly.

    It may copy whole blocks of a matrix to the stack. That passes a workload, and crashes a smaller thread.
    Raises CutOffError once a compile has taken `cpu_limit` seconds.
    """
    risks, unseen = {}, set(symbols)
    for unit in units if symbols else ():
        try:
            after = _frames(clang, unit, polly_flags(symbols), cpu_limit)
            large = [name for name in symbols if after.get(name, 0) > _MAX_FRAME_GROWTH]
            before = _frames(clang, unit, [], cpu_limit) if large else {}
        except SourceError as error:
            return dict.fromkeys(symbols, f"its stack frame can't be measured: {error.cause}")
        unseen -= after.keys()
        for name in large:
            if after[name] - (usual := before.get(name, 0)) > _MAX_FRAME_GROWTH:
                sizes = f"from {usual:,} to {after[name]:,} bytes"
                risks[name] = f"it grows the stack frame {sizes}, which could overflow a thread's stack"
    return risks | dict.fromkeys(unseen, "no function of that name is left after inlining")


def _frames(clang: Clang, unit: Unit, flags: list[str], cpu_limit: int | None) -> dict[str, int]:
    """Measure each function's stack frame, by its symbol."""
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        mode = ["-w", *flags, "-fstack-usage", "-S", "-o", str(Path(scratch, "code.s"))]
        compile_unit(clang, unit, {}, mode, Path(scratch), cpu_limit)
        listing = Path(scratch, "code.su")  # A unit without functions gets none.
        rows = _FRAME.findall(listing.read_text("latin-1")) if listing.exists() else []
    return {name: int(size) for name, size in rows}
