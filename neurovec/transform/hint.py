"""The loop hint: tell LLVM's vectorizer which width and interleave count to use."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.factors import ALL_FACTORS, AUTO, WIDTHS, Factors
from neurovec.toolchain.remarks import Copy, obey
from neurovec.transform.base import Draft, Legal, Transform
from neurovec.transform.subject import Subject

KEEPS_COUNTS_SAFE = 22
"""From this clang on, a count that would pass a dependence distance is ignored."""

_CLAUSES = re.compile(r"vectorize_width\((\d{1,2})\) ?(?:interleave_count\((\d{1,2})\))?")


@dataclass(frozen=True, order=True)
class Hint(Transform):
    """It is spelled `8,2`, and is not harmless: docs/safety.md has a program for each rule.

                                          #pragma clang loop vectorize_width(8) interleave_count(2)
    for (i...) y[i] = x[i] * 3;           for (i...) y[i] = x[i] * 3;
    """

    factors: Factors
    name: ClassVar[str] = "hint"

    @classmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        return () if draft.clauses or draft.region else map(cls, ALL_FACTORS)

    def check(self, draft: Draft) -> Legal | Refusal:
        subject, (width, count) = draft.subject, self.factors
        if refusal := subject.refusal:
            return refusal
        if draft.clauses or draft.region:
            return Reason.HAS_PRAGMA() if draft.clauses else Reason.NOT_INNERMOST()
        risk = _fp_risk(subject, width)
        if risk and not (subject.may_reorder or _build_reorders(subject)):
            return Reason.NEEDS_FP_REORDER(risk=risk)
        if count > 1 and (overlap := next((risks.overlap for risks in subject.risks if risks.overlap), None)):
            return overlap
        # An edit can add a dependence to a loop that had none.
        outlives_edits = count > 1 and subject.storage is not None and not subject.storage.is_named
        if outlives_edits and subject.storage and subject.storage.clang < KEEPS_COUNTS_SAFE:
            return Reason.STORED_COUNT(version=KEEPS_COUNTS_SAFE)
        if all(self.factors.is_met_by(copy.outcome) for copy in subject.copies):
            return Reason.SAME_AS_LLVM()
        # Only a width above 1 permits reordering, and LLVM won't interleave a sum without it.
        if width == 1 and count != AUTO and any(copy.needs_fp_reorder for copy in subject.copies):
            return Reason.WOULD_BE_IGNORED()
        return Legal(bool(risk), KEEPS_COUNTS_SAFE) if outlives_edits else Legal(bool(risk))

    def apply(self, draft: Draft) -> Draft:
        width, count = self.factors
        return replace(
            draft, clauses=(f"vectorize_width({width})", *[f"interleave_count({count})"] * bool(count))
        )

    def took_effect(self, copies: Sequence[Copy]) -> bool:
        return obey(copies, self.factors)

    @property
    def growth(self) -> int:
        return self.factors.lanes

    def distance_test(self, copies: Sequence[Copy]) -> "Hint | None":
        """A hint that LLVM narrows to any dependence distance, in case the source was misread.

        None if it isn't needed. LLVM itself interleaves only a loop that has no such distance.
        """
        if self.factors.interleave <= 1 or all(copy.outcome.interleave > 1 for copy in copies):
            return None
        return Hint(Factors(min(self.factors.lanes, WIDTHS[-1]), 1))

    def was_narrowed(self, copies: Sequence[Copy]) -> bool:
        return any(1 < copy.outcome.width < self.factors.width for copy in copies)

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> Self:
        return cls(Factors.parse(",".join(arguments)))

    @classmethod
    def from_clauses(cls, clauses: str) -> Self | None:
        match = _CLAUSES.fullmatch(clauses)
        factors = Factors(int(match[1]), int(match[2] or AUTO)) if match else None
        return cls(factors) if factors and factors in ALL_FACTORS else None

    def __str__(self) -> str:
        return str(self.factors)


def _fp_risk(subject: Subject, width: int) -> Refusal | None:
    """Why a hint of this width could change floating-point results."""
    for risks in subject.risks:
        if risk := risks.rounding or (risks.reordering if width > 1 else None):
            return risk
    return Reason.LLVM_REORDERS() if any(copy.needs_fp_reorder for copy in subject.copies) else None


def _build_reorders(subject: Subject) -> bool:
    """Whether -ffast-math is on, and no pragma has taken it back."""
    has_own_rules = any(risks.has_own_fp_rules for risks in subject.risks)
    return (
        subject.target.fast_math and not has_own_rules and not any(x.needs_fp_reorder for x in subject.copies)
    )
