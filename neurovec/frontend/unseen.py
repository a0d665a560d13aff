"""What libclang's tree leaves out of a function, read from its text."""

import re

from neurovec.frontend import kinds, libclang
from neurovec.frontend.libclang import Cursor, kind

NAME = re.compile(rb"(?<![\w.])[A-Za-z_]\w*")
_JUMP = re.compile(rb"\b_Defer\b|^ *(?:break|continue) [^\s;]+;", re.MULTILINE)
_ASSUMPTION = re.compile(rb"(?:\[\[|::|\(\()assume\(.*")
_OPENMP = re.compile(rb"pragma[\s\\]+omp\b(?:[^\\\r\n]|\\\r?\n)*")
_SHARING = re.compile(rb"(?:private|shared|reduction)\s*\([^)]*\)")


def expanded(function: Cursor) -> bytes:
    """Its text with macros expanded. A lambda comes with the declaration that holds it."""
    return libclang.printed(function.semantic_parent if kind(function) == kinds.LAMBDA else function)


def has_unseen_jumps(expanded_text: bytes) -> bool:
    """`defer` shows as a block in its place, and `break outer` as a plain `break`."""
    return bool(_JUMP.search(expanded_text))


def read_by_assumptions(expanded_text: bytes) -> set[bytes]:
    return set(NAME.findall(b" ".join(_ASSUMPTION.findall(expanded_text))))


def read_by_openmp(text: bytes) -> set[bytes]:
    """The names in clauses such as `if` and `num_threads`."""
    clauses = (_SHARING.sub(b"", pragma).partition(b"(")[2] for pragma in _OPENMP.findall(text))
    return set(NAME.findall(b" ".join(clauses)))
