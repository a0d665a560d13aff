"""Read each loop's IR, as it is after optimizing but without vectorizing or unrolling."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.ir_module import loop_blocks
from neurovec.toolchain.probe import compile_unit

_SCALAR = ("-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops")
_AS_TEXT = ("-w", "-S", "-emit-llvm", "-gline-tables-only", "-fno-discard-value-names")
_FUNCTION = re.compile(r'^define [^@]*@"?([^"(]+).*\{\n((?:.*\n)*?)\}$', re.MULTILINE)
_TARGET = re.compile(r'label %("[^"]*"|[-\w.$]+)')
_LOOP = re.compile(r"^(!\d+) = distinct !\{!\d+, (!\d+)", re.MULTILINE)
_LOCATION = re.compile(r"^(!\d+) = (?:distinct )?!DILocation\(line: (\d+), column: (\d+)", re.MULTILINE)
_LATCH = re.compile(r"!llvm\.loop (!\d+)")
_METADATA = re.compile(r",? ![a-z][\w.]* !\d+")


class LoopIr(NamedTuple):
    function: str
    line: int
    column: int
    text: str
    """Its blocks, each with its label."""


def read_loops(clang: Clang, unit: Unit, texts: Mapping[str, bytes]) -> list[LoopIr]:
    """Give each loop's IR, compiled with `texts` in place of the files that they name."""
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "code.ll")
        compile_unit(clang, unit, texts, [*_SCALAR, *_AS_TEXT, "-o", str(output)], Path(scratch))
        module = output.read_text("latin-1")
    places = {name: (int(line), int(column)) for name, line, column in _LOCATION.findall(module)}
    starts = {name: places[start] for name, start in _LOOP.findall(module) if start in places}
    return [
        LoopIr(function, *starts[loop], _METADATA.sub("", text))
        for function, body in _FUNCTION.findall(module)
        for loop, text in _loops(body)
        if loop in starts
    ]


def _loops(body: str) -> Iterator[tuple[str, str]]:
    blocks = {text.partition(":")[0]: text for text in body.split("\n\n")}
    before: dict[str, list[str]] = {}
    for name, text in blocks.items():
        for target in _TARGET.findall(text):
            before.setdefault(target, []).append(name)
    for latch, text in blocks.items():
        if loop := _LATCH.search(text):
            # The latch may also leave for the header of an outer loop, which would take in more.
            members = min((loop_blocks(header, latch, before) for header in _TARGET.findall(text)), key=len)
            yield loop[1], "\n".join(block for name, block in blocks.items() if name in members)
