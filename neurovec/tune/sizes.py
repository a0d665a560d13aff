"""Choose and rank a nest's rewrites at the workload's trip counts, which the cost rule would have to guess.

Every schedule is checked against the nest as it is written, so no result rests on these counts.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Loop, Node, Region, loops, rebuild
from neurovec.codegen.size_tests import least_sizes
from neurovec.pipeline.policy import Candidate
from neurovec.refusal import Refusal
from neurovec.toolchain.probe import Place
from neurovec.toolchain.profile import Heat
from neurovec.transform.schedule import Checked, Schedule
from neurovec.transform.search import legal_schedules, predicted_speedup

TripCounts = Mapping[Polynomial, int]
"""The mean of each trip count that the source leaves open."""


def loop_places(region: Region, directory: Path) -> dict[Place, Loop]:
    """Give the loops by their places in a profile. Some may be in functions that the nest calls."""
    return {((directory / x.place[0]).resolve(), *x.place[1:]): x for x in loops(region.body)}


def trip_counts(region: Region, heats: Mapping[Place, Heat], directory: Path) -> TripCounts:
    """A triangle's rows keep their bounds, since the cost of its ragged edge depends on them."""
    counters, found = {loop.counter for loop in loops(region.body)}, {}
    for place, loop in loop_places(region, directory).items():
        heat = heats.get(place)
        if heat and heat.trips and loop.trips.constant is None and not loop.trips.names & counters:
            found[loop.trips] = max(1, round(heat.trips))
    return found


def rewrites_at(candidate: Candidate, counts: TripCounts) -> dict[Schedule, tuple[Checked, float]]:
    """Give the usual rewrites and those that suit these counts, each with its expected speed-up there."""
    assert candidate.subject.region is not None
    sized = replace(candidate.subject, region=_with_counts(candidate.subject.region, counts))
    suited = legal_schedules(sized) if counts else {}
    verdicts = candidate.legal | {x: x.check(candidate.subject) for x in suited if x not in candidate.legal}
    found = {}
    for schedule, checked in verdicts.items():
        if not isinstance(checked, Refusal) and (region := checked.draft.region):
            draft = replace(checked.draft, subject=sized, region=_with_counts(region, counts))
            # One that the usual run skips may still serve the long ones, so it only goes last.
            found[schedule] = checked, predicted_speedup(draft) if _is_entered(checked, counts) else 1
    return found


def _with_counts(region: Region, counts: TripCounts) -> Region:
    def sized(node: Node) -> tuple[Node]:
        if isinstance(node, Loop) and (count := counts.get(node.trips)):
            return (replace(node, upper=node.lower + count),)
        return (node,)

    return replace(region, body=rebuild(region.body, sized)) if counts else region


def _is_entered(checked: Checked, counts: TripCounts) -> bool:
    """Say whether the guard's tests of size pass, as far as the counts tell."""
    assert checked.draft.region is not None
    for factors, least in least_sizes(checked.draft.region).items():
        if counts.keys() >= set(factors) and math.prod(counts[factor] for factor in factors) < least:
            return False
    values = (
        assumption - (trips - count) * sign
        for assumption in checked.legal.assumptions
        for trips, count in counts.items()
        for sign in (1, -1)
    )
    return all((value.constant or 0) >= 0 for value in values)
