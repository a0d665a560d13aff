"""Find the loops around the statements that likely take most of a nest's time."""

import math

from neurovec.analysis.region import Chain, Region, chains, expressions

MIDDLING_TRIPS = 64
"""What a loop of unknown length counts as."""


def busiest(region: Region) -> Chain:
    return max(
        chains(region.body), key=lambda x: iterations(x, MIDDLING_TRIPS) * len(list(expressions(x[-1].body)))
    )


def iterations(chain: Chain, usual: int) -> int:
    return math.prod(max(1, loop.trips.constant or usual) for loop in chain)
