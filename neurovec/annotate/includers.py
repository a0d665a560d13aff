"""Find the sources whose block of conditions must switch on the hints in the files that they include."""

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from neurovec.edit import conditions
from neurovec.edit.stored import Edited, strip
from neurovec.errors import SourceError, shown
from neurovec.files import read_source
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.toolchain.arguments import SOURCE_LANGUAGES


def includers_of_hints(
    analyses: Sequence[UnitAnalysis], editable: Mapping[Path, Edited], hinted: set[Path], notes: list[str]
) -> set[Path]:
    """Paths are resolved. `hinted` are the files that get hints in this run."""
    includers, served = set(), set()
    has_hints = functools.cache(_has_hints)
    for analysis in analyses:
        source = analysis.unit.path.resolve()
        if source.suffix not in SOURCE_LANGUAGES:
            continue
        included = hinted.intersection(analysis.names) - {source}
        if source in editable:
            # A header that is left out of this run was not judged for it, so it is kept on but never put on.
            others = (Path(os.path.realpath(analysis.unit.directory / name)) for name in analysis.reads)
            left_out = (path for path in others if path not in editable)
            if included or (editable[source].includes_hints and any(map(has_hints, left_out))):
                includers.add(source)
            served |= included | {source}
        elif included and (file := _read(source)) and file.includes_hints:
            served |= included
    for path in sorted(hinted - served):
        notes.append(
            f"{shown(path)}: its hints apply in the sources that are annotated along with it, and with"
            f" -D{conditions.HEADERS} -Wno-pass-failed in any other"
        )
    return includers


def _has_hints(path: Path) -> bool:
    return bool((file := _read(path)) and file.stored)


def _read(path: Path) -> Edited | None:
    with contextlib.suppress(SourceError):
        return strip(read_source(path), path)
    return None
