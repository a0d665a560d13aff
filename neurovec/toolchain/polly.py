"""Polly, LLVM's polyhedral optimizer, which not every clang is built with."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from neurovec.errors import SourceError
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import compile_unit

POLLY_FLAGS = ("-mllvm", "-polly")
_FUNCTION = re.compile(r'^define [^@\n]*@"?([^("]+)"?\((.*?)^}', re.MULTILINE | re.DOTALL)


def has_polly(clang: Clang) -> bool:
    return not clang.run([*POLLY_FLAGS, "-O3", "-c", "-x", "c", os.devnull, "-o", os.devnull]).returncode


def polly_pattern(symbol: str) -> str:
    """Polly reads each name as an unanchored pattern."""
    return "^" + symbol.replace("$", "[$]") + "$"


def polly_flags(symbols: Iterable[str]) -> list[str]:
    """For these functions alone, as they are after inlining."""
    patterns = ",".join(map(polly_pattern, sorted(symbols)))
    words = (*POLLY_FLAGS, "-mllvm", f"-polly-only-func={patterns}")
    return [part for word in words for part in ("-Xclang", word)]  # The linker is not to see them.


def rewritten_functions(clang: Clang, unit: Unit) -> set[str]:
    """Those in which Polly finds a nest that it expects to improve. It names the blocks that it makes."""
    if any("-polly" in flag for flag in unit.flags):  # The build has made its own choice.
        return set()
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "polly.ll")
        mode = ["-w", *POLLY_FLAGS, "-S", "-emit-llvm", "-fno-discard-value-names", "-o", str(output)]
        try:
            compile_unit(clang, unit, {}, mode, Path(scratch))
        except SourceError:
            return set()
        return {name for name, body in _FUNCTION.findall(output.read_text("latin-1")) if "\npolly." in body}
