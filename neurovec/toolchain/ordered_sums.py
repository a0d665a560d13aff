"""Find the multiply-adds that LLVM's vectorizer may take apart.

For AArch64 it vectorizes a floating-point sum and keeps its order. A product that the scalar loop fuses with
the sum is then rounded by itself, so the bits depend on which iterations run in vectors.
"""

import re

from neurovec.toolchain.ir_constants import Constants
from neurovec.toolchain.ir_module import LOCAL

_FOR_ARM = re.compile(r'^target triple = "(?:aarch64|arm64)', re.MULTILINE)
_PLACE = re.compile(r"!dbg !\d+")


def has_ordered_sums(module: str) -> bool:
    return bool(_FOR_ARM.search(module))


def adds_to_itself(line: str, addend: str, function: str, constants: Constants) -> bool:
    """Whether the multiply-add on this line gets its own earlier result, in a loop or in an unrolled one."""
    result, seen, pending = line.split()[0], set[str](), [addend]
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            operation, rest = constants.definition(function, value)
            if value == result or ("@llvm.fma." in rest and _PLACE.findall(rest) == _PLACE.findall(line)):
                return True
            pending += LOCAL.findall(rest) if operation in ("phi", "select") else ()
    return False
