"""What the loop vectorizer did with each loop, by its remarks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.record import LAST_WORDS, MISSED, Remark, passes, verdicts
from neurovec.toolchain.record import read_remarks as read_remarks
from neurovec.toolchain.remark_words import FP_ORDER, LIFTED_BY_A_HINT, MATHS_CALL, in_plain_words

_FACTOR = re.compile(r"- (VectorizationFactor|InterleaveCount): +'?(?:vscale x )?(\d+)")


def record_flags(record: Path, *others: str) -> list[str]:
    return [f"-foptimization-record-file={record}", f"-foptimization-record-passes={passes(*others)}"]


@dataclass(frozen=True)
class Copy:
    """What LLVM did with one copy of a loop. Inlining and templates make several."""

    function: str
    outcome: Factors = SCALAR
    needs_fp_reorder: bool = False
    refusal: str | None = None
    """Why no hint could vectorize this copy, in our own words."""
    tags: frozenset[str] = field(default=frozenset(), compare=False)
    """LLVM's names for all its reasons to leave it scalar."""


def copies_by_place(remarks: Iterable[Remark]) -> dict[tuple[str, int, int], list[Copy]]:
    """Group remarks by the file, line and column of the loop's keyword."""
    copies: dict[tuple[str, int, int], list[Copy]] = {}
    for final, reasons in verdicts(remarks):
        copies.setdefault((final.file, final.line, final.column), []).append(_copy(final, reasons))
    return copies


def obey(copies: Sequence[Copy], hint: Factors) -> bool:
    if hint == SCALAR:  # LLVM reports such a loop as disabled, with no verdict.
        return all(copy.outcome == SCALAR for copy in copies)
    return bool(copies) and all(x.refusal is None and hint.is_met_by(x.outcome) for x in copies)


def _copy(final: Remark, reasons: list[Remark]) -> Copy:
    if final.name in LAST_WORDS:
        reasons = [*reasons, final]
    elif final.name != MISSED:
        return Copy(final.function, _outcome(final))
    # LLVM has one tag for all calls. Only the flag that it suggests marks those of maths functions.
    tags = frozenset(MATHS_CALL if "-fno-math-errno" in x.arguments else x.name for x in reasons)
    blocking = tags - LIFTED_BY_A_HINT
    if tags and not blocking:
        return Copy(final.function, needs_fp_reorder=FP_ORDER in tags, tags=tags)
    return Copy(final.function, refusal=in_plain_words(blocking), tags=tags)


def _outcome(final: Remark) -> Factors:
    if "InterleaveCount" not in (values := dict(_FACTOR.findall(final.arguments))):
        return SCALAR
    return Factors(int(values.get("VectorizationFactor", 1)), int(values["InterleaveCount"]))
