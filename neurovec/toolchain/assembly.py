"""Read what a loop became from clang's assembly.

Under -fdebug-info-for-profiling, each instruction's line entry says how many of the source's iterations one
pass over it stands for, after vectorizing, interleaving and unrolling.
"""

import codecs
import functools
import hashlib
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from neurovec.embeddings.description import MachineCode

ASSEMBLY_FLAGS = ("-S", "-fverbose-asm", "-gline-tables-only", "-fdebug-info-for-profiling")
# Debug information names a file relative to whatever part of its path it shares with this folder.
KEEP_FILE_NAMES = "-fdebug-compilation-dir=."

Position = tuple[int, int]
"""A line and a column."""

_FILE = re.compile(r'\n\t\.file\t(\d+) "((?:[^"\\]|\\.)*)"(?: "((?:[^"\\]|\\.)*)")?')
_FUNCTION = re.compile(r"-- Begin function (.+)")
_COMMENT = re.compile(r"(#+|//|;) -- Begin function ")
"""ELF has # on x86 and // on Arm, and Mach-O has ## and ;."""
_LABEL_NUMBER = re.compile(r"((?:\.L|\b[Ll])(?:BB|CPI|JTI))\d+_")
_BLOCK = re.compile(r"\.?L(BB\w+):|\S+ (%bb\.\d+):")
_ARRANGEMENT = re.compile(r"\.\d*[bhsdq]$")
"""Apple writes `add.4s v0, …` for `add v0.4s, …`."""
_IN_LOOP = "in Loop: Header="


class MainLoop(NamedTuple):
    lanes: int
    lines: tuple[str, ...]

    @property
    def straight_line(self) -> list[str]:
        """Give the instructions without x86's branches and calls."""
        return [
            line for line in self.lines if not line.lstrip().startswith(("j", "call", "ret", "notrack", "ud"))
        ]


@dataclass(slots=True, eq=False)
class _Run:
    """Instructions that share a line entry."""

    file: int
    position: Position
    lanes: int
    instructions: list[str] = field(default_factory=list)


@dataclass
class _Block:
    loop: str
    """The header of the innermost machine loop around it."""
    runs: list[_Run]


class Assembly:
    def __init__(self, text: str, directory: Path) -> None:
        self._text, self._directory = text, directory
        self._comment = found[1] if (found := _COMMENT.search(text)) else "#"
        self._blocks = functools.lru_cache(maxsize=4)(self._read_blocks)
        self._index = functools.lru_cache(maxsize=4)(self._read_index)

    def machine_code(self, function: str, path: Path, start: Position, end: Position) -> MachineCode | None:
        """Find what the source from `start` to `end` became in a function, or None if it left no trace."""
        regions, lanes = self._regions(function, path, start, end)
        if not lanes:
            return None
        main, sizes = _main(regions, lanes), {loop: len(regions[loop]) for loop in lanes}
        others = [loop for loop in lanes if loop != main]
        tails = {lanes[loop]: sizes[loop] for loop in others if loop.startswith("inner")}
        return MachineCode(
            lanes=lanes[main],
            instructions=dict(Counter(_kind(line, self._comment) for line in regions[main])),
            tails=tuple(sorted(((n, size) for n, size in tails.items() if n < lanes[main]), reverse=True)),
            setup=sum(sizes[loop] for loop in others if not loop.startswith("inner")),
        )

    def main_loop(self, function: str, path: Path, start: Position, end: Position) -> MainLoop | None:
        regions, lanes = self._regions(function, path, start, end)
        return MainLoop(lanes[main := _main(regions, lanes)], tuple(regions[main])) if lanes else None

    def _regions(
        self, function: str, path: Path, start: Position, end: Position
    ) -> tuple[dict[str, list[str]], dict[str, int]]:
        """Give the instructions and the lanes of each machine loop that comes from this source."""
        blocks, (by_line, by_loop) = self._blocks(function), self._index(function)
        files, lines = self._files.get(path, ()), range(start[0], end[0] + 1)
        regions: dict[str, list[str]] = {}
        lanes: dict[str, int] = {}
        for number in sorted({x for file in files for line in lines for x in by_line.get((file, line), ())}):
            block = blocks[number]
            if not (own := {x for x in block.runs if x.file in files and start <= x.position <= end}):
                continue
            lanes[block.loop] = max(lanes.get(block.loop, 1), *(run.lanes for run in own))
            if block.loop:
                regions[block.loop] = by_loop[block.loop]
            else:  # Outside any loop, a block may also hold whatever stands before and after this one.
                kept = (run for run in block.runs if run in own or run.lanes > 1)
                regions.setdefault("", []).extend(line for run in kept for line in run.instructions)
        return regions, lanes

    def _read_index(self, function: str) -> tuple[dict[tuple[int, int], list[int]], dict[str, list[str]]]:
        """The numbers of a function's blocks by file and line, and the instructions of each machine loop."""
        by_line: dict[tuple[int, int], list[int]] = {}
        by_loop: dict[str, list[str]] = {}
        for number, block in enumerate(self._blocks(function)):
            for run in block.runs:
                by_line.setdefault((run.file, run.position[0]), []).append(number)
                by_loop.setdefault(block.loop, []).extend(run.instructions)
        return by_line, by_loop

    def digest(self, function: str) -> bytes:
        """Hash a function, so that two with the same instructions are equal."""
        lines = (line for block in self._blocks(function) for run in block.runs for line in run.instructions)
        code = "\n".join(line.partition(self._comment)[0].rstrip() for line in lines)
        return hashlib.sha256(_LABEL_NUMBER.sub(r"\1", code).encode()).digest()

    @functools.cached_property
    def _files(self) -> dict[Path, set[int]]:
        numbers: dict[Path, set[int]] = {}
        for number, *parts in _FILE.findall(self._text):
            numbers.setdefault(self._directory.joinpath(*map(unescaped, parts)).resolve(), set()).add(
                int(number)
            )
        return numbers

    @functools.cached_property
    def _starts(self) -> dict[str, int]:
        # Only the default order of operands is understood.
        if "\t.intel_syntax" in self._text[: self._text.find("-- Begin")]:
            return {}
        return {found[1].strip('"'): found.end() for found in _FUNCTION.finditer(self._text)}

    def _read_blocks(self, function: str) -> list[_Block]:
        if (start := self._starts.get(function)) is None:
            return []
        run, label, inner = _Run(0, (0, 0), 1), "", set()
        blocks = [_Block("", [run])]
        for line in self._text[start : self._text.find("-- End function", start)].split("\n"):
            if line.startswith("\t.loc\t"):
                blocks[-1].runs.append(run := _Run(*_line_entry(line, self._comment), []))
            elif line.startswith("\t"):
                if line[1:2].isalpha():
                    run.instructions.append(line)
            else:
                if begun := _BLOCK.match(line):
                    label, run = begun[1] or begun[2], _Run(run.file, run.position, run.lanes)
                    blocks.append(_Block("", [run]))
                if "Loop Header: " in line:
                    blocks[-1].loop = label
                    inner |= {label} if "Inner Loop" in line else set()
                elif _IN_LOOP in line:
                    blocks[-1].loop = line.partition(_IN_LOOP)[2].split()[0]
        return [
            _Block(
                "inner " * (block.loop in inner) + block.loop, [run for run in block.runs if run.instructions]
            )
            for block in blocks
        ]


def _main(regions: dict[str, list[str]], lanes: dict[str, int]) -> str:
    return max(lanes, key=lambda loop: (lanes[loop], loop.startswith("inner"), len(regions[loop])))


@functools.lru_cache(maxsize=4096)
def _kind(line: str, comment_mark: str) -> str:
    """Name an instruction's kind by its mnemonic and letters.

    x, y or z stands for the widest register, r and w for memory, and k for a mask.
    """
    code, _, comment = line.partition(comment_mark)
    mnemonic, _, operands = code.strip().partition("\t")
    mnemonic = _ARRANGEMENT.sub("", mnemonic) if comment_mark == ";" else mnemonic
    width = next((letter for letter in "zyx" if f"%{letter}mm" in operands), "")
    memory = ""
    if "(" in operands and not mnemonic.startswith("lea"):
        is_last = operands.partition(" {%k")[0].endswith(")")
        memory = "w" if is_last and not mnemonic.startswith(("cmp", "test")) else "r"
    spills = "s" if "Spill" in comment or "Reload" in comment else ""
    return f"{mnemonic} {width}{memory}{'k' * ('{%k' in operands)}{spills}".rstrip()


@functools.lru_cache(maxsize=1024)
def _line_entry(line: str, comment: str) -> tuple[int, Position, int]:
    file, row, column, *rest = line.partition(comment)[0].split()[1:]
    return int(file), (int(row), int(column)), _duplication(int(rest[-1])) if "discriminator" in rest else 1


def _duplication(discriminator: int) -> int:
    """Decode the second of a discriminator's three numbers. Each takes 1 bit if it is 0, else 7 or 14."""
    rest = discriminator >> (1 if discriminator & 1 else 14 if discriminator & 0x40 else 7)
    if rest & 1:
        return 1
    return ((rest >> 1 & 0x1F) | (rest >> 2 & 0xFE0 if rest & 0x40 else 0)) or 1


def unescaped(name: str) -> str:
    return os.fsdecode(codecs.decode(name, "unicode_escape").encode("latin-1"))
