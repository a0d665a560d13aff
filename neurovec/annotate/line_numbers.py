"""Find the files whose line numbers reach the program, so that adding a line would change what it does."""

import os
import re
import tempfile
from pathlib import Path

from neurovec.errors import SourceError
from neurovec.pipeline.analyze import remapped
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.project import Project
from neurovec.toolchain.probe import compile_unit

_MARK = 1029384756
_LINE_MARKER = re.compile(rb'^# \d+ "(.*)"(.*)$', re.MULTILINE)
_USE = re.compile(rb"^.*\b%d\b.*$" % _MARK, re.MULTILINE)
_CALLERS_LINE = re.compile(rb"__builtin_LINE|source_location\s*::\s*current")


def files_using_line_numbers(project: Project, analysis: UnitAnalysis) -> set[Path]:
    """An assertion doesn't count, since it names its line only as the program dies."""
    unit = analysis.unit
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        output = Path(scratch, "expanded")
        mode = ["-w", "-E", f"-D__LINE__={_MARK}", "-o", str(output)]
        try:
            compile_unit(project.clang, unit, remapped(project, analysis), mode, Path(scratch))
        except SourceError:  # It tests __LINE__ in an #if.
            return set(analysis.names)
        _, *parts = _LINE_MARKER.split(output.read_bytes())
    found = set()
    for name, flags, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if b"3" not in flags and _CALLERS_LINE.search(text):  # As a default argument, it reaches any file.
            return set(analysis.names)
        if b"%d" % _MARK in text and any(b"assert" not in line.lower() for line in _USE.findall(text)):
            unescaped = name.decode("unicode_escape").encode("latin-1")
            found.add(Path(os.path.realpath(unit.directory / os.fsdecode(unescaped))))
    return found
