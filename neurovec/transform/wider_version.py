"""Compile the fast path for AVX2, in a build for any x86-64, and choose it at run time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from neurovec.refusal import Reason, Refusal
from neurovec.transform.base import Draft, Legal, Stage, Transform


@dataclass(frozen=True)
class WiderVersion(Transform):
    """FMA stays off, so every operation rounds as before. Older processors run the source's own nest, since a
    second copy for them would double the code and the time to compile it.

    if (guard) fast();          if (has_avx2() && guard) fast();  /* __attribute__((target("avx2"))) */
    """

    name: ClassVar[str] = "avx2"
    stage: ClassVar[Stage] = Stage.PREPARE

    @classmethod
    def candidates(cls, draft: Draft) -> Iterable[Self]:
        return [cls()] if draft.region else []

    def check(self, draft: Draft) -> Legal | Refusal:
        is_open = draft.region and not draft.region.is_wide and draft.subject.target.may_widen
        return Legal() if is_open else Reason.NO_WIDER_VERSION()

    def apply(self, draft: Draft) -> Draft:
        assert draft.region is not None
        return replace(draft, region=replace(draft.region, is_wide=True))
