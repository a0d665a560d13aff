"""The one gate that every hint passes, whoever chose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from neurovec.analysis.risks import Risks, assess
from neurovec.edit.conditions import Guard
from neurovec.frontend.find import Loop
from neurovec.toolchain.factors import ALL_FACTORS, AUTO, SCALAR, WIDTHS, Factors
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target

KEEPS_COUNTS_SAFE = 22
"""From this clang on, a count that would pass a dependence distance is ignored."""

_NO_COPY = "it never reaches the vectorizer: it is unused, fully unrolled or turned into a library call"


def source_risks(loop: Loop, target: Target) -> Risks:
    """What can be said from the source and the flags, before any probe."""
    if target.isa is None or loop.flow is None:
        return Risks(obstacle=loop.obstacle or target.obstacle)
    try:
        risks = assess(loop.flow)
    except RecursionError:
        return Risks(obstacle="its chain of operations is too long to follow")
    if target.lto and risks.overlap:
        return Risks(obstacle="inlining at link time could leave it scalar, and the linker would warn")
    if risks.uses_fp and loop.uses_fp_environment:
        reason = (
            "the program uses the floating-point environment, and a width changes which exceptions are raised"
        )
        return replace(risks, rounding=reason, has_own_fp_rules=True)
    if risks.uses_fp and (target.relaxed_fp or loop.has_fp_pragma):
        how = "a pragma sets" if loop.has_fp_pragma else "the build relaxes"
        reason = f"{how} floating-point rules, so results may depend on the width"
        return replace(risks, rounding=reason, has_own_fp_rules=loop.has_fp_pragma)
    return risks


@dataclass(frozen=True)
class Gate:
    """Judges hints for one loop on one target."""

    risks: Sequence[Risks]
    """One for each way in which the loop is compiled, on any target. A hint must be safe in all."""
    copies: Sequence[Copy]
    """What LLVM does without a hint."""
    target: Target
    may_reorder: bool
    allows_counts: bool = True
    """Whether the interleave count may be above 1."""

    @property
    def guard(self) -> Guard:
        assert self.target.isa is not None
        if not any(risks.uses_fp for risks in self.risks):
            return Guard(self.target.isa.name)
        return Guard(self.target.isa.name, "FAST_MATH" if self.target.fast_math else "STRICT_FP")

    @property
    def llvm_choice(self) -> Factors:
        outcomes = [copy.outcome for copy in self.copies]
        return max(outcomes, key=outcomes.count, default=SCALAR)

    def obstacle(self) -> str | None:
        """Why the loop can take no hint at all, even with reordering."""
        if self.target.obstacle:
            return self.target.obstacle
        if found := next((risks.obstacle for risks in self.risks if risks.obstacle), None):
            return found
        if refusal := next((copy.refusal for copy in self.copies if copy.refusal), None):
            return f"LLVM can't vectorize it: {refusal}"
        return None if self.copies else _NO_COPY

    def allowed(self) -> list[Factors]:
        return [] if self.obstacle() else [hint for hint in ALL_FACTORS if self._objection(hint) is None]

    def objection(self, hint: Factors) -> str | None:
        return self.obstacle() or self._objection(hint)

    def fp_risk(self, hint: Factors) -> str | None:
        """Why this hint could change floating-point results."""
        for risks in self.risks:
            if reason := risks.rounding or (risks.reordering if hint.width > 1 else None):
                return reason
        if any(copy.needs_fp_reorder for copy in self.copies):
            return "LLVM would have to reorder its floating-point operations"
        return None

    @property
    def _build_reorders(self) -> bool:
        """-ffast-math, unless a pragma has taken it back."""
        is_exempt = any(r.has_own_fp_rules for r in self.risks) or any(
            c.needs_fp_reorder for c in self.copies
        )
        return self.target.fast_math and not is_exempt

    def _objection(self, hint: Factors) -> str | None:
        if not (self.may_reorder or self._build_reorders) and (risk := self.fp_risk(hint)):
            return f"{risk}; --fp-reorder allows it"
        if hint.interleave > 1 and (overlap := next((r.overlap for r in self.risks if r.overlap), None)):
            return overlap
        if hint.interleave > 1 and not self.allows_counts:
            return (
                f"before clang {KEEPS_COUNTS_SAFE}, an edit to the loop could make a stored count above 1"
                " unsafe; the wrapper can use one"
            )
        if all(hint.is_met_by(copy.outcome) for copy in self.copies):
            return "LLVM already does the same"
        # Only a width above 1 permits reordering, and LLVM won't interleave a sum without it.
        if hint.width == 1 and hint.interleave != AUTO and any(copy.needs_fp_reorder for copy in self.copies):
            return "LLVM would ignore the hint"
        return None


def took_effect(hint: Factors, copies: Sequence[Copy]) -> bool:
    """The last check, on a compile with the hint in place: every copy must obey it."""
    if hint == SCALAR:  # LLVM reports such a loop as disabled, with no verdict.
        return all(copy.outcome == SCALAR for copy in copies)
    return bool(copies) and all(copy.refusal is None and hint.is_met_by(copy.outcome) for copy in copies)


def distance_test(hint: Factors, copies: Sequence[Copy]) -> Factors | None:
    """A second opinion on overlap, should the source be misread: LLVM narrows this to a dependence distance.

    None if it isn't needed. LLVM itself interleaves only a loop that has no such distance.
    """
    if hint.interleave <= 1 or all(copy.outcome.interleave > 1 for copy in copies):
        return None
    return Factors(min(hint.lanes, WIDTHS[-1]), 1)


def was_narrowed(hint: Factors, copies: Sequence[Copy]) -> bool:
    return any(1 < copy.outcome.width < hint.width for copy in copies)
