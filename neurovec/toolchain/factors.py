"""The two factors of LLVM's loop vectorizer, which it reports in remarks and takes from a hint."""

from typing import NamedTuple

from neurovec.errors import NeurovecError

WIDTHS = (1, 2, 4, 8, 16, 32, 64)
AUTO = 0
COUNTS = (AUTO, 1, 2, 4, 8, 16)


class Factors(NamedTuple):
    """A vectorization factor and an interleave count. AUTO leaves the count to LLVM."""

    width: int
    interleave: int

    @classmethod
    def parse(cls, text: str) -> "Factors":
        width, _, count = (part.strip() for part in text.partition(","))
        if hint := _BY_NAME.get(f"{width},{count or 'auto'}"):
            return hint
        raise NeurovecError(
            f"bad hint {text!r}: write VF,IF with VF one of 1, 2, 4, 8, 16, 32, 64"
            " and IF one of auto, 1, 2, 4, 8, 16"
        )

    @property
    def lanes(self) -> int:
        """The fewest iterations that one pass of the hinted loop does."""
        return self.width * (self.interleave or 1)

    def is_met_by(self, outcome: "Factors") -> bool:
        return outcome.width == self.width and self.interleave in (AUTO, outcome.interleave)

    def __str__(self) -> str:
        return f"{self.width},{self.interleave or 'auto'}"


SCALAR = Factors(1, 1)
ALL_FACTORS = tuple(Factors(width, count) for width in WIDTHS for count in COUNTS)
_BY_NAME = {str(hint): hint for hint in ALL_FACTORS}
