"""Tell from their checksums which stored hints still fit their loops. It needs no optimized build."""

import bisect
import re
from collections.abc import Sequence
from pathlib import Path

from neurovec.edit.stored import Edited, GuardedHint
from neurovec.errors import SourceError
from neurovec.frontend.syntax import parse
from neurovec.pipeline.decide import Verdict

_TEST = re.compile(r"(!?)defined\((\w+)\)")


def fresh_hints(
    path: Path, file: Edited, verdicts: Sequence[Verdict]
) -> tuple[dict[int, list[GuardedHint]], list[int]]:
    """The hints that still fit, by the offset of their loop, and the lines of the others."""
    by_offset = {verdict.site.hint_offset: verdict for verdict in verdicts}
    offsets = sorted(by_offset)
    fresh: dict[int, list[GuardedHint]] = {}
    stale = []
    for stored in file.stored:
        if stored.hint and not stored.hint.checksum:
            cause = (
                "the hint has no fingerprint to check; run `annotate` once with the flags of a release build"
            )
            raise SourceError(path, stored.line, cause)
        start = file.statement_after(stored)
        if verdict := by_offset.get(start):
            fits = stored.hint is not None and _fits(stored.hint, verdict)
        else:  # These flags leave the loop out, or it has become an outer loop.
            inner = offsets[bisect.bisect(offsets, start) :][:1]
            fits = not inner or inner[0] >= _statement_end(file.plain, start)
        if fits and stored.hint:
            fresh.setdefault(start, []).append(stored.hint)
        else:
            stale.append(stored.line)
    return fresh, stale


def _fits(hint: GuardedHint, verdict: Verdict) -> bool:
    checksums = set[str]().union(*verdict.configurations.values())
    stored = _tests(hint.configuration)
    if hint.checksum in checksums:
        return any(_tests(condition) <= stored for condition in verdict.configurations)
    # In another configuration the types are others too, so only the loop's own text can be compared.
    opposites = {("" if negation else "!", macro) for negation, macro in stored}
    is_elsewhere = all(opposites & _tests(condition) for condition in verdict.configurations)
    return is_elsewhere and hint.checksum.partition("-")[0] in {x.partition("-")[0] for x in checksums}


def _tests(condition: str) -> set[tuple[str, str]]:
    return set(_TEST.findall(condition))


def _statement_end(text: bytes, start: int) -> int:
    keyword = parse(text, "c++").descendant_for_byte_range(start, start + 1)
    return keyword.parent.end_byte if keyword and keyword.parent else len(text)
