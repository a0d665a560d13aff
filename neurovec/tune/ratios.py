"""Statistics for paired runs. A busy machine gives wild outliers, so they rest on ranks alone."""

import math
from collections.abc import Sequence

MIN_PAIRS = 6
"""With fewer pairs, no interval reaches 95%."""


def interval(ratios: Sequence[float]) -> tuple[float, float]:
    """Return a confidence interval of at least 95% for the median, by the sign test."""
    ordered, count = sorted(ratios), len(ratios)
    if count < MIN_PAIRS:
        return 0, math.inf
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]
