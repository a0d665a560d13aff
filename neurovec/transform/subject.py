"""What a transform is judged on: one nest, on one instruction set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from neurovec.analysis.risks import Risks, assess
from neurovec.frontend.nest import Nest, Site
from neurovec.frontend.tree import Tree
from neurovec.refusal import Reason, Refusal, RefusedError
from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target

if TYPE_CHECKING:
    from neurovec.analysis.region import Region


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
    region: "Region | None" = None
    """The affine form of a nest that is read whole."""
    loop_copies: Mapping[tuple[str, int, int], Sequence[Copy]] = field(default_factory=dict)
    """What LLVM does with each of the region's loops, by its place."""
    sees_callers: bool = False
    """Its multiply-adds are no risk in themselves, since this compile will show which are folded."""

    @classmethod
    def of(
        cls,
        nest: Nest,
        target: Target,
        copies: Sequence[Copy] = (),
        may_reorder: bool = False,
        sees_callers: bool = False,
    ) -> "Subject":
        may_reorder = may_reorder or nest.may_reorder
        if nest.tree:
            return cls._of_whole_nest(nest, nest.tree, target, may_reorder)
        risks = assess(nest, target, sees_callers)
        return cls(nest.site, target, (risks,), copies, may_reorder, sees_callers=sees_callers)

    @classmethod
    def _of_whole_nest(cls, nest: Nest, tree: Tree, target: Target, may_reorder: bool) -> "Subject":
        from neurovec.analysis.affine import affine_form
        from neurovec.analysis.plain_extremes import with_plain_extremes
        from neurovec.analysis.region_risks import rules_refusal, uses_fp

        try:
            region = affine_form(tree)
        except RefusedError as error:
            return cls(nest.site, target, (Risks(obstacle=error.refusal),))
        if target.isa and "__x86_64__" in target.isa.needs:
            region = with_plain_extremes(region)
        else:
            region = replace(region, has_ordered_sums=True)
        risks = Risks(obstacle=rules_refusal(nest, region, target), uses_fp=uses_fp(region))
        return cls(nest.site, target, (risks,), may_reorder=may_reorder, region=region)

    @property
    def isa(self) -> str:
        return self.target.isa.name if self.target.isa else ""

    @property
    def widths(self) -> dict[tuple[str, int, int], int]:
        """The most that LLVM gives each of the region's loops."""
        return {at: max((x.outcome.width for x in own), default=1) for at, own in self.loop_copies.items()}

    @property
    def uses_fp(self) -> bool:
        return any(risks.uses_fp for risks in self.risks)

    @property
    def awaits_folding_check(self) -> bool:
        return self.sees_callers and self.uses_fp and not self.target.fast_math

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
        if (refusal := self.source_refusal) or self.region:
            return refusal
        if cause := next((copy.refusal for copy in self.copies if copy.refusal), None):
            return Reason.LLVM_REFUSES(cause=cause)
        return None if self.copies else Reason.NO_COPY()
