"""Read what the loop vectorizer did from LLVM's optimization record."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.remark_words import FAULTING_LOAD, MANY_CHECKS, MATHS_CALL, in_plain_words

_UNPROFITABLE = "VectorizationNotBeneficial"
_FP_ORDER = "CantReorderFPOps"
_VERDICTS = ("Vectorized", "Interleaved", "MissedDetails", _UNPROFITABLE)
_LAST_WORDS = (
    FAULTING_LOAD,
    "UncountableEarlyExitLoopsDisabled",
    "UncountableEarlyExitSideEffectLoopsDisabled",
)
"""After these reasons, LLVM leaves a loop without a final remark."""
_SWITCHED_OFF = "AllDisabled"
"""It has none after this either, which is said of a loop that it never looks at."""


def record_flags(record: Path, *others: str) -> list[str]:
    # Failure reasons on hinted loops have an empty pass name.
    passes = f"^({'|'.join(('loop-vectorize', 'transform-warning', *others))})?$"
    return [f"-foptimization-record-file={record}", f"-foptimization-record-passes={passes}"]


@dataclass(frozen=True)
class Remark:
    name: str
    function: str
    file: str
    line: int
    column: int
    message: str
    outcome: Factors | None
    is_analysis: bool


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


def read_remarks(record: bytes) -> list[Remark]:
    import yaml  # Most of the wrapper's compiles need no probe.

    # Each document's kind is a YAML tag, which the loader would discard.
    text = ("\n" + record.decode(errors="replace")).replace("\n--- !", "\n---\nKind: ")
    documents = yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    return [_remark(document) for document in documents if document]


def copies_by_place(remarks: Iterable[Remark]) -> dict[tuple[str, int, int], list[Copy]]:
    """Group remarks by the file, line and column of the loop's keyword.

    A reason is located at the instruction that caused it, and comes just before its loop's final remark.
    """
    copies: dict[tuple[str, int, int], list[Copy]] = {}
    reasons: list[Remark] = []
    for remark in remarks:
        if remark.name in (*_VERDICTS, *_LAST_WORDS):
            # A loop that is interleaved but not widened has one final remark, after this analysis.
            if remark.name == _UNPROFITABLE and remark.is_analysis:
                continue
            own = [reason for reason in reasons if reason.function == remark.function]
            copies.setdefault((remark.file, remark.line, remark.column), []).append(_copy(remark, own))
            reasons = []
        elif remark.is_analysis and not remark.name.startswith(("Interleav", _SWITCHED_OFF)):
            reasons.append(remark)
    return copies


def _copy(final: Remark, reasons: list[Remark]) -> Copy:
    if final.name in _LAST_WORDS:
        reasons = [*reasons, final]
    elif final.name != "MissedDetails":
        return Copy(final.function, final.outcome or SCALAR)
    # LLVM has one tag for all calls. Only the flag that it suggests marks those of maths functions.
    tags = frozenset(MATHS_CALL if "-fno-math-errno" in reason.message else reason.name for reason in reasons)
    blocking = tags - {_FP_ORDER, MANY_CHECKS}  # A width hint lifts these two limits.
    if tags and not blocking:
        return Copy(final.function, needs_fp_reorder=_FP_ORDER in tags, tags=tags)
    return Copy(final.function, refusal=in_plain_words(blocking), tags=tags)


def _remark(document: dict[str, Any]) -> Remark:
    place = document.get("DebugLoc", {})
    arguments = [next(iter(argument.items())) for argument in document.get("Args", [])]
    values = dict(arguments)
    outcome = None
    if "InterleaveCount" in values:
        width = values.get("VectorizationFactor", "1").removeprefix("vscale x ")
        outcome = Factors(int(width), int(values["InterleaveCount"]))
    return Remark(
        name=document["Name"],
        function=document["Function"],
        file=os.fsdecode(place.get("File", "").encode()),  # The locale may not be UTF-8.
        line=int(place.get("Line", 0)),
        column=int(place.get("Column", 0)),
        message="".join(str(value) for _, value in arguments).partition("\n")[0],
        outcome=outcome,
        is_analysis=document["Kind"].startswith("Analysis"),
    )
