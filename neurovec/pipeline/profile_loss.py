"""A rewrite changes its function's control flow, so clang drops that function's profile. Say where that pays.

In a large program, LLVM then optimizes the whole function for size, since nothing shows that it is hot.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from neurovec.analysis.region import Chain, chains
from neurovec.codegen.size_tests import fewest_iterations
from neurovec.pipeline.outcome import Outcome, Results
from neurovec.refusal import Reason, Refusal

_LEAST_SHARE = 0.9
"""Of a function's iterations, which its copies must take over."""

_Trips = Mapping[tuple[int, int], float]
"""The mean trip counts, by line and column."""


def profile_refusals(results: Results) -> Iterator[tuple[Outcome, Refusal]]:
    """The rewrites that may cost more than they gain. A plan's were timed in the build itself."""
    units = [x.unit for x in results.units if any(flag.startswith("-fprofile-") for flag in x.unit.flags)]
    if not units:
        return
    from neurovec.toolchain.profile import counts_source, used_profile

    profiles = [path for path in map(used_profile, units) if path and path.is_file()]
    chosen = [x for x in results.outcomes if x.choices and not x.is_measured]
    # A profile of IR doesn't tell which loops are hot, and loses the callers that inline the function too.
    if not all(map(counts_source, profiles)):
        yield from ((outcome, Reason.LOSES_PROFILE()) for outcome in chosen)
        return
    trips = {x.site.place[1:]: x.heat.trips for x in results.outcomes if x.heat}
    for function in dict.fromkeys((x.site.path, x.site.function) for x in chosen if x.heat and profiles):
        loops = [x for x in results.outcomes if x.heat and (x.site.path, x.site.function) == function]
        own = [x for x in loops if x.choices and not x.is_measured]
        large = [x for x in own if _reaches_its_copy(x, trips)]
        in_callees = sum(_share([x]) * (_in_callees(x, trips) - 1) for x in large)
        pays = _share(large) + in_callees >= _LEAST_SHARE * (_share(loops) + in_callees)
        yield from ((x, Reason.LOSES_PROFILE()) for x in own if not (pays and x in large))


def _reaches_its_copy(nest: Outcome, trips: _Trips) -> bool:
    own = _chains(nest)
    fewest = fewest_iterations(not any(chain[1:] for chain in own))
    return _iterations(own, trips) >= fewest and not nest.choices[0].schedule.is_for_some_sizes


def _in_callees(nest: Outcome, trips: _Trips) -> float:
    """For each of the nest's own iterations, those of the functions that it calls. Its share lacks them."""
    lines, whole = range(nest.site.line, nest.site.end_line + 1), _chains(nest)
    own = [tuple(loop for loop in chain if loop.place[1] in lines) for chain in whole]
    return _iterations(whole, trips) / _iterations(own, trips)


def _chains(nest: Outcome) -> list[Chain]:
    region = nest.candidates[0].subject.region
    return list(chains(region.body if region else ()))


def _iterations(nested: list[Chain], trips: _Trips) -> float:
    return max(math.prod(x.trips.constant or trips.get(x.place[1:]) or 1 for x in own) for own in nested)


def _share(loops: Sequence[Outcome]) -> float:
    """That of a loop includes those in it."""
    distinct = {x.site.key: x for x in loops}.values()
    outermost = (x for x in distinct if not any(y is not x and _covers(y, x) for y in distinct))
    return sum(x.heat.share for x in outermost if x.heat)


def _covers(outer: Outcome, inner: Outcome) -> bool:
    return outer.site.offset <= inner.site.offset < outer.site.end_offset
