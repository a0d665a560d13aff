"""The ways to build that are compared."""

import sys
from pathlib import Path
from typing import NamedTuple

FLAGS = {"O2": "-O2", "native": "-O3 -march=native", "AVX2": "-O2 -march=x86-64-v3"}
PLAIN, CONTROL, POLLY, WRAPPER = "clang", "again", "polly", "neurovec"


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
    WRAPPER: Contender(f"{Path(sys.executable).with_name('neurovec-cc')} clang-19", keeps_bits=True),
}
