"""Compare what two runs printed: where it differs, and the tolerance that would accept it."""

import itertools
import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

_NUMBER = re.compile(
    r"([-+]?(?:0[xX][\da-fA-F]+\.?[\da-fA-F]*[pP][-+]?\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))", re.ASCII
)
_BINARY = re.compile("[\0-\6\x0e-\x1a]")
_LEAST_TOLERANCE = 1e-16
"""For one value that is spelled in two ways, as 0.0 and -0.0 are."""
_SHOWN, _CONTEXT = 3, 30


class Difference(NamedTuple):
    place: str
    found: str
    expected: str
    tolerance: float
    """The least that accepts it. It is infinite if there is an obstacle."""
    obstacle: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.found} instead of {self.expected}"


def differences(text: str, expected: str, stream: str = "") -> Iterator[Difference]:
    """List the values that differ. Once the text between them differs, they no longer pair up."""
    if text == expected:
        return
    mine, theirs = _NUMBER.split(text), _NUMBER.split(expected)
    is_binary = bool(_BINARY.search(text) or _BINARY.search(expected))
    line, start, expected_start = 1, 0, 0
    for number, (piece, wanted) in enumerate(itertools.zip_longest(mine, theirs)):
        if piece != wanted:
            place = f"line {line}{stream}"
            is_value = number % 2 and piece and wanted
            value = _of_values(place, piece, wanted) if is_value else None
            if is_binary and (value is None or value.obstacle):
                yield _of_bytes(text, expected, stream)
                return
            if value is None:
                shared = _shared_length(text[start:], expected[expected_start:])
                counts = f"the count of values is {len(mine) // 2} instead of {len(theirs) // 2}"
                line += text.count("\n", start, start + shared)
                yield Difference(
                    f"line {line}{stream}",
                    _excerpt(text, start + shared),
                    _excerpt(expected, expected_start + shared),
                    math.inf,
                    "the text differs" if len(mine) == len(theirs) else counts,
                )
                return
            yield value
        line, start, expected_start = (
            line + piece.count("\n"),
            start + len(piece),
            expected_start + len(wanted),
        )


def is_within(found: Iterable[Difference], tolerance: float) -> bool:
    return all(difference.tolerance <= tolerance for difference in found)


def described(found: Sequence[Difference], tolerance: float, options: str) -> list[str]:
    """Show the first differences beyond the tolerance. The last line says what would accept them all."""
    beyond = [difference for difference in found if difference.tolerance > tolerance]
    worst = max(beyond, key=lambda difference: difference.tolerance)
    shown = list(dict.fromkeys([*beyond[:_SHOWN], worst]))
    lines = [*map(str, shown), *[f"and {len(beyond) - len(shown)} more"] * (len(beyond) > len(shown))]
    if worst.obstacle:
        return [*lines, f"no --tolerance would accept it, since {worst.obstacle}; --check could judge it"]
    return [*lines, f"{options} {_rounded_up(worst.tolerance):g} would accept it"]


def _of_values(place: str, found: str, expected: str) -> Difference:
    if found.lstrip("+-").isdigit() and expected.lstrip("+-").isdigit():
        return Difference(place, found, expected, math.inf, "integers must be equal")
    one, other = _real(found), _real(expected)
    gap = 0 if one == other else abs(one - other)
    # Near zero, as for a residual, the tolerance's square counts.
    least = min(gap / max(abs(one), abs(other)), math.sqrt(gap)) if gap else 0
    if not least <= 1:  # It is NaN for a value that overflows.
        return Difference(place, found, expected, math.inf, "a value moves by more than its size")
    return Difference(place, found, expected, max(least, _LEAST_TOLERANCE))


def _real(text: str) -> float:
    try:
        return float.fromhex(text) if "x" in text.lower() else float(text)
    except OverflowError:
        return math.inf


def _of_bytes(text: str, expected: str, stream: str) -> Difference:
    both = [own.encode(errors="surrogateescape") for own in (text, expected)]
    offset = _shared_length(*both)
    found, wanted = (own[offset : offset + 8].hex(" ") or "the end" for own in both)
    return Difference(f"byte {offset + 1}{stream}", found, wanted, math.inf, "the output is binary")


def _shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    unequal = itertools.compress(itertools.count(), map(operator.ne, one, other))
    return next(unequal, min(len(one), len(other)))


def _excerpt(text: str, offset: int) -> str:
    """Quote the line around an offset."""
    before = text[max(0, offset - _CONTEXT) : offset].rpartition("\n")[2]
    after, newline, _ = text[offset : offset + _CONTEXT].partition("\n")
    return repr(quoted) if (quoted := before + (after or newline)) else "the end"


def _rounded_up(tolerance: float) -> float:
    """To one digit, which leaves some room for a program whose last digits vary."""
    return float(Context(prec=1, rounding=ROUND_CEILING).plus(Decimal(tolerance)))
