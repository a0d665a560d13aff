"""What can keep a loop scalar, in plain words."""

import enum
from collections.abc import Sequence
from typing import NamedTuple


class Kind(enum.Enum):
    """The hardest to remove come first."""

    CALL = "it calls a function that isn't inlined"
    VOLATILE = "it uses a volatile or atomic object"
    CHASE = "each iteration finds its place from what the one before has loaded"
    EXIT = "it can leave early, on a test of its data"
    RECURRENCE = "each iteration needs a value that the one before has computed"
    DEPENDENCE = "an iteration may need what an earlier one stored"
    SCATTER = "it stores at an index that it loads or computes, so two iterations may hit one element"
    MATHS = "it calls a maths function that has no vector form with the same bits"
    RELOAD = "a store may change its bound or its pointers, so they are reloaded in every iteration"
    CONDITIONAL_LOAD = (
        "it reads a bound or a pointer only under a condition, so LLVM can't load that just once"
    )
    ERRNO = "it calls a maths function that may set errno"
    EXTREME = "it looks for a minimum or a maximum in a way that has no vector form in LLVM"
    GATHER = "it loads at an index that it loads or computes, so LLVM can't rule out that a store overlaps it"
    FIXED_STORE = "it updates one place in memory in every iteration, which another access may overlap"
    ORDER = "vectors would add up its floating-point values in another order"
    CHECKS = "it would need too many checks at run time that its arrays lie apart"
    NO_GAIN = "LLVM expects no gain from vectors here"
    OTHER = ""
    """LLVM's own reason is all that is known."""


LASTING = frozenset({Kind.CALL, Kind.VOLATILE, Kind.CHASE, Kind.RECURRENCE, Kind.MATHS})
"""No flag and no qualifier removes these."""


class Cause(NamedTuple):
    kind: Kind
    names: tuple[str, ...] = ()
    """Of the callees or the reloaded values, as the source spells them."""
    words: str = ""
    """For a kind that has none."""

    @property
    def text(self) -> str:
        return self.kind.value or self.words

    def __str__(self) -> str:
        return f"{self.text} ({quoted(self.names)})" if self.names else self.text


def quoted(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
