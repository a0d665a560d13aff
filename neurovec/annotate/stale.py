"""Tell from their checksums which stored hints still fit their loops. It needs no optimized build."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from neurovec.edit.copies import StoredCopy, nest_after
from neurovec.edit.stored import Edited, GuardedHint
from neurovec.errors import SourceError
from neurovec.frontend.dependencies import checksum_of_text
from neurovec.frontend.syntax import loop_text
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.toolchain.database import Unit

_TEST = re.compile(r"(!?)defined\((\w+)\)")
_MOST_CONFIGURATIONS = 8


def in_stored_configurations(analyses: Sequence[UnitAnalysis], files: Mapping[Path, Edited]) -> list[Unit]:
    """Debug builds again, with the macros that their stored hints ask for, so that types can be compared."""
    checked = {path for x in analyses if x.target and not x.target.refusal for path in x.names}
    units = []
    for analysis in analyses:
        seen = {test for instance in analysis.instances for test in _tests(instance.configuration)}
        checksums = {instance.checksum for instance in analysis.instances}
        stored = (stored.hint for path in analysis.names.keys() - checked for stored in files[path].stored)
        others = set()
        for hint in (hint for hint in stored if hint and hint.checksum not in checksums):
            differing = sorted(_opposites(seen) & _tests(hint.configuration.partition(" || ")[0]))
            macros = tuple(f"-{'U' if negation else 'D'}{macro}" for negation, macro in differing)
            others |= {macros, ("-DNDEBUG", *macros)}  # An assertion uses more than the hinted loop does.
        for macros in sorted(others - {()})[:_MOST_CONFIGURATIONS]:
            units.append(analysis.unit.with_flags([*analysis.unit.flags, *macros]))
    return units


def fresh_hints(
    path: Path, file: Edited, outcomes: Sequence[Outcome]
) -> tuple[dict[int, list[GuardedHint]], list[int]]:
    """The hints that still fit, by the offset of their loop, and the lines of the others."""
    by_offset = {outcome.site.hint_offset: outcome for outcome in outcomes}
    fresh: dict[int, list[GuardedHint]] = {}
    stale = []
    for stored in file.stored:
        if (hint := stored.hint) and not hint.checksum:
            cause = (
                "the hint has no fingerprint to check; run `annotate` once with the flags of a release build"
            )
            raise SourceError(path, stored.line, cause)
        start = file.statement_after(stored)
        if hint and (outcome := by_offset.get(start)):
            fits = _fits(hint, outcome.checksums)
        else:  # These flags leave the loop out, or it is an innermost loop no more.
            fits = hint is not None and hint.checksum.startswith(
                checksum_of_text(loop_text(file.plain, start))
            )
        if fits and hint:
            fresh.setdefault(start, []).append(hint)
        else:
            stale.append(stored.line)
    return fresh, stale


def nests_with_copies(text: bytes, copies: Sequence[StoredCopy]) -> Iterator[tuple[range, bool]]:
    """The bytes of each, and whether its own text has changed since it was copied."""
    for copy in copies:
        if copy.checksum and (start := nest_after(text, copy)) is not None:
            nest = loop_text(text, start)
            yield range(start, start + len(nest)), not copy.checksum.startswith(checksum_of_text(nest))


def _fits(hint: GuardedHint, checksums: Mapping[str, set[str]]) -> bool:
    found, stored = set[str]().union(*checksums.values()), _tests(hint.configuration)
    if hint.checksum in found:
        return any(
            _tests(condition) <= stored or _opposites(stored) & _tests(condition) for condition in checksums
        )
    # In another configuration the types are others too, so only the loop's own text can be compared.
    is_elsewhere = all(_opposites(stored) & _tests(condition) for condition in checksums)
    return is_elsewhere and hint.checksum.partition("-")[0] in {
        checksum.partition("-")[0] for checksum in found
    }


def _tests(condition: str) -> set[tuple[str, str]]:
    return set(_TEST.findall(condition))


def _opposites(tests: set[tuple[str, str]]) -> set[tuple[str, str]]:
    return {("" if negation else "!", macro) for negation, macro in tests}
