"""What a run of `annotate` or `strip` found, and the changes that it would make."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from neurovec.edit.diff import hunks
from neurovec.edit.stored import Edited, strip
from neurovec.errors import SourceError, shown
from neurovec.files import read_source, replace_source

if TYPE_CHECKING:
    from neurovec.annotate.wrapped import NestReport
    from neurovec.pipeline.outcome import Outcome, Results
    from neurovec.pipeline.project import Project


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes
    new: bytes

    def diff(self) -> bytes:
        name = os.fsencode(shown(self.path)) + b"\t"  # The tab ends a name that has spaces.
        return b"--- %s\n+++ %s\n" % (name, name) + b"".join(hunks(self.path, self.old, self.new))


@dataclass(frozen=True)
class LoopReport:
    path: Path
    line: int
    column: int
    """In the file as it was read."""
    outcome: "Outcome"


@dataclass
class Report:
    file_count: int = 0
    loops: list[LoopReport] = field(default_factory=list)
    nests: list["NestReport"] = field(default_factory=list)
    """The nests and lone loops, as the wrapper would judge them for a rewrite."""
    changes: list[Change] = field(default_factory=list)
    skipped_files: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[SourceError] = field(default_factory=list)
    project: "Project | None" = None
    results: "Results | None" = None

    def read(self, paths: list[Path]) -> dict[Path, Edited]:
        """Each readable file, with any earlier hints found."""
        self.file_count += len(paths)
        files = {}
        for path in paths:
            try:
                files[path] = strip(read_source(path), path)
            except SourceError as error:
                self.errors.append(error)
        return files

    def write(self) -> None:
        written = []
        for change in self.changes:
            try:
                replace_source(change.path, change.old, change.new)
                written.append(change)
            except SourceError as error:
                self.errors.append(error)
        failed = {change.path for change in self.changes} - {change.path for change in written}
        self.loops = [loop for loop in self.loops if loop.path not in failed]
        self.changes = written
