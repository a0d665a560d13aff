"""A toy transform. Run as a program, this is the wrapper with that transform in the table."""

import sys
from dataclasses import dataclass, replace

from neurovec.refusal import Reason
from neurovec.transform.base import Legal, Transform
from neurovec.transform.schedule import TRANSFORMS
from neurovec.wrapper.main import main


@dataclass(frozen=True)
class Unroll(Transform):
    count: int
    name = "unroll"

    @classmethod
    def candidates(cls, draft):
        return [cls(3)]

    def check(self, draft):
        return draft.subject.refusal or (Reason.HAS_PRAGMA() if draft.clauses else Legal())

    def apply(self, draft):
        return replace(draft, clauses=("vectorize(disable)", f"unroll_count({self.count})"))


if __name__ == "__main__":
    TRANSFORMS.append(Unroll)
    sys.argv[0] = "neurovec-cc"
    main()
