"""The ways to build that are compared."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

KERNELS = Path(__file__).parent / "kernels"
FLAGS = {"O2": "-O2", "native": "-O3 -march=native", "AVX2": "-O2 -march=x86-64-v3"}
PLAIN, CONTROL, POLLY, NARROW, WRAPPER = "clang", "again", "polly", "no-avx2", "neurovec"
_WRAPPED = f"{Path(sys.executable).with_name('neurovec-cc')} clang-19"


class Contender(NamedTuple):
    command: str
    """It compiles C or C++, by the name of the file."""
    keeps_bits: bool = False


CONTENDERS = {
    PLAIN: Contender("clang-19"),
    CONTROL: Contender("clang-19", keeps_bits=True),
    "gcc": Contender("gcc"),
    POLLY: Contender("clang-19 -mllvm -polly"),
    "fast-math": Contender("clang-19 -ffast-math"),
    NARROW: Contender(f"{_WRAPPED} -mno-avx2", keeps_bits=True),
    WRAPPER: Contender(_WRAPPED, keeps_bits=True),
}


def built_at(flags: str, contenders: Sequence[str]) -> list[str]:
    """Only a build with no -march gets a version for AVX2, so only there can it be left out."""
    return [name for name in contenders if name != NARROW or "-march" not in FLAGS[flags]]
