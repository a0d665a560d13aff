"""Keep a rewrite to the sizes at which it was measured to gain."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Legal, Stage, Transform


@dataclass(frozen=True)
class SizeRange(Transform):
    """Runs the copy only between two numbers of iterations of its deepest statements. 0 is no limit.

    if (guard) fast();          if (n * m >= least && n * m <= most && guard) fast();
    """

    least: int
    most: int
    name: ClassVar[str] = "sizes"
    stage: ClassVar[Stage] = Stage.PREPARE

    @classmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        """Only times can say where the limits are."""
        return ()

    def check(self, draft: Draft) -> Legal | Refusal:
        is_sound = draft.region and min(self.least, self.most) >= 0 and max(self.least, self.most) < 1 << 62
        return Legal() if is_sound else Reason.BAD_PARAMETERS(name=str(self))

    def apply(self, draft: Draft) -> Draft:
        assert draft.region is not None
        return replace(draft, region=replace(draft.region, size_range=(self.least, self.most)))
