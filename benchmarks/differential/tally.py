"""Count what was compared, and keep the counts in a file so that a run can go on where it stopped."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from neurovec.tables import markdown_table

T = TypeVar("T")


class Tally(msgspec.Struct):
    """The counts of one program. A pair is a loop and a hint; a case is a pair under one compiler."""

    program: str
    offered: list[str] = []
    """The family of each case."""
    hinted: list[tuple[str, str, str]] = []
    """The family, pair and compiler of each case whose hint was active in the build that was compared."""
    different: list[str] = []
    """The family of each case with another result."""
    faults: list[str] = []


class State(Generic[T]):
    """A run's progress, in a file with a line of settings and then a line for each finished program."""

    def __init__(self, path: Path | None, settings: Mapping[str, object], kind: type[T]) -> None:
        self._path = path
        self.tallies: list[T] = []
        if path and path.exists():
            # What follows the last line break is a write that was cut short.
            whole = path.read_bytes().rpartition(b"\n")[0]
            lines = whole.splitlines()
            if lines[:1] != [json.dumps(settings).encode()]:
                raise SystemExit(f"{path} is not from a run with these settings")
            self.tallies = [msgspec.json.decode(line, type=kind) for line in lines[1:]]
            with path.open("r+b") as file:
                file.truncate(len(whole) + 1)
        elif path:
            path.write_text(json.dumps(settings) + "\n")

    def add(self, tally: T) -> None:
        self.tallies.append(tally)
        if self._path:
            with self._path.open("ab") as file:
                file.write(msgspec.json.encode(tally) + b"\n")


def pairs(tallies: Iterable[Tally], compiler: str) -> set[str]:
    """Collect the distinct pairs whose hint was active under this compiler."""
    return {pair for tally in tallies for _, pair, built_by in tally.hinted if built_by == compiler}


def pairs_under_all(tallies: Sequence[Tally], compilers: Sequence[str]) -> int:
    return len(set.intersection(*(pairs(tallies, compiler) for compiler in compilers)))


def report(tallies: Sequence[Tally], compilers: Sequence[str]) -> str:
    hinted = [case for tally in tallies for case in tally.hinted]
    by_compiler = [
        [compiler, str(sum(case[2] == compiler for case in hinted)), str(len(pairs(tallies, compiler)))]
        for compiler in compilers
    ]
    by_compiler.append(["Any", str(len(hinted)), str(len({pair for _, pair, _ in hinted}))])
    by_compiler.append(["Every one", "", str(pairs_under_all(tallies, compilers))])
    columns = [
        Counter(family for tally in tallies for family in tally.offered),
        Counter(family for family, _, _ in hinted),
        Counter(family for tally in tallies for family in tally.different),
    ]
    by_family = [[family, *(str(column[family]) for column in columns)] for family in sorted(columns[0])]
    by_family.append(["All", *(str(column.total()) for column in columns)])
    return "\n\n".join(
        [
            markdown_table(["Built by", "Cases with a hint", "Distinct pairs of loop and hint"], by_compiler),
            markdown_table(["Family", "Cases", "Took a hint", "Differ"], by_family),
        ]
    )
