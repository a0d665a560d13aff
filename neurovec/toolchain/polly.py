"""Polly, LLVM's polyhedral optimizer, which not every clang is built with."""

import os

from neurovec.toolchain.clang import Clang

POLLY_FLAGS = ("-mllvm", "-polly")


def has_polly(clang: Clang) -> bool:
    return not clang.run([*POLLY_FLAGS, "-O3", "-c", "-x", "c", os.devnull, "-o", os.devnull]).returncode
