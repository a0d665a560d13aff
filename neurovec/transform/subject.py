"""What a transform is judged on: one nest, on one instruction set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from neurovec.analysis.risks import Risks, assess
from neurovec.frontend.nest import Nest, Site
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target


class Storage(NamedTuple):
    """The text goes into the user's file, where it must hold for later callers, edits and compilers."""

    clang: int
    """The major version that it is tried with."""
    is_named: bool = False
    """The user asked for this very schedule."""


@dataclass(frozen=True)
class Subject:
    site: Site
    target: Target
    risks: Sequence[Risks]
    """One for each way in which the nest is compiled, on any target. A change must be safe in all."""
    copies: Sequence[Copy] = ()
    """What LLVM does with it, left to itself."""
    may_reorder: bool = False
    """Whether floating-point results may change."""
    storage: Storage | None = None
    """None if the text is for this compile alone."""

    @classmethod
    def of(
        cls, nest: Nest, target: Target, copies: Sequence[Copy] = (), may_reorder: bool = False
    ) -> "Subject":
        return cls(nest.site, target, (assess(nest, target),), copies, may_reorder or nest.may_reorder)

    @property
    def isa(self) -> str:
        return self.target.isa.name if self.target.isa else ""

    @property
    def uses_fp(self) -> bool:
        return any(risks.uses_fp for risks in self.risks)

    @property
    def llvm_choice(self) -> Factors:
        outcomes = [copy.outcome for copy in self.copies]
        return max(outcomes, key=outcomes.count, default=SCALAR)

    @property
    def source_refusal(self) -> Refusal | None:
        """Why nothing can be done to it, as far as is known without a compile."""
        return self.target.refusal or next((risks.obstacle for risks in self.risks if risks.obstacle), None)

    @property
    def refusal(self) -> Refusal | None:
        """Why nothing can be done to it, even with reordering."""
        if refusal := self.source_refusal:
            return refusal
        if remark := next((copy.refusal for copy in self.copies if copy.refusal), None):
            return Reason.LLVM_REFUSES(remark=remark)
        return None if self.copies else Reason.NO_COPY()
