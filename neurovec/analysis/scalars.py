"""Which scalars of a region are dead, and which belong to one iteration of a loop."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from neurovec.analysis.memo import by_identity
from neurovec.analysis.region import (
    Body,
    Branch,
    Loop,
    Node,
    Set,
    accesses,
    assigned_scalars,
    counters_in,
    exits,
    map_leaves,
    places_read,
)
from neurovec.frontend.tree import INT, Expr, const


def live_before(body: Body, live: frozenset[str] = frozenset()) -> frozenset[str]:
    """The scalars whose value on entry may be read, given those that are read afterwards."""
    for node in reversed(body):
        if isinstance(node, Set):
            live = (live - {node.target.value}) | _reads(node.value)
        elif isinstance(node, Branch) and node.test == const(1, INT) and not node.exit:
            live = live_before(node.then, live)
        elif isinstance(node, Branch):
            live = (
                live_before(node.then, _after_first_side(node, live))
                | live_before(node.otherwise, live)
                | _reads(node.test)
            )
        else:
            live |= _live_on_entry(node.body)
    return live


def without_dead_code(body: Body, live: frozenset[str]) -> tuple[Body, frozenset[str]]:
    """Also what is live before it. A scalar that only feeds itself is dead too."""
    kept: list[Node] = []
    for node in reversed(body):
        if isinstance(node, Set):
            has_effect = node.target.op != "scalar" or any(part.op == "call" for part in node.value.walk())
            if has_effect or node.target.value in live:
                kept.append(node)
                live = live_before((node,), live)
        elif isinstance(node, Branch):
            then, one = without_dead_code(node.then, _after_first_side(node, live))
            otherwise, other = without_dead_code(node.otherwise, live)
            if then or otherwise or node.exit or any(part.op == "call" for part in node.test.walk()):
                kept.append(replace(node, then=then, otherwise=otherwise))
                live = one | other | _reads(node.test)
        else:
            while not (inner := without_dead_code(node.body, live))[1] <= live:
                live |= inner[1]
            kept += [replace(node, body=inner[0])] * bool(inner[0])
    return tuple(reversed(kept)), live


def privatized(body: Body, live: frozenset[str], rename: Callable[[str], str]) -> Body:
    """Give a scalar a name of its own in each loop whose iterations each start it afresh."""
    result: list[Node] = []
    for node in reversed(body):
        if isinstance(node, Branch):
            then, otherwise = (privatized(side, live, rename) for side in (node.then, node.otherwise))
            node = replace(node, then=then, otherwise=otherwise)
        elif isinstance(node, Loop):
            carried = live.union(live_before(node.body), *(x.live for x in exits(node.body)))
            names = {name: rename(name) for name in assigned_scalars(node.body) if name not in carried}
            node = replace(node, body=privatized(renamed(node.body, names.items()), carried, rename))
        result.append(node)
        live = live_before((node,), live)
    return tuple(reversed(result))


def renamed(body: Body, pairs: Iterable[tuple[str, str]]) -> Body:
    names: dict[object, str] = dict(pairs)
    return map_leaves(
        body, lambda x: replace(x, value=names[x.value]) if x.op == "scalar" and x.value in names else x
    )


def owners(body: Body, outputs: frozenset[str]) -> dict[str, tuple[str, ...]]:
    """For each scalar that is assigned, the counters of the loops whose iterations each have their own."""
    return {name: () if name in outputs else counters for name, counters in _owners(body).items()}


@by_identity
def _owners(body: Body) -> dict[str, tuple[str, ...]]:
    common: dict[str, tuple[Loop, ...]] = {}
    for access in accesses(body):
        if access.place.op == "scalar":
            around = common.setdefault(name := str(access.place.value), access.loops)
            common[name] = tuple(a for a, b in zip(around, access.loops, strict=False) if a is b)
    found = {}
    for name in assigned_scalars(body):
        around = common[name]
        while around and name in _live_on_entry(around[-1].body):
            around = around[:-1]
        found[name] = tuple(loop.counter for loop in around)
    return found


def shared_places(loop: Loop, private: Mapping[str, tuple[str, ...]]) -> set[Expr]:
    """The scalars and the elements that all its iterations assign, given the `owners` of the scalars."""
    written = (access.place for access in accesses(loop.body) if access.is_write)
    return {
        x
        for x in written
        if loop.counter not in (private[str(x.value)] if x.op == "scalar" else counters_in(x))
    }


def _after_first_side(branch: Branch, live: frozenset[str]) -> frozenset[str]:
    return branch.exit.live if branch.exit else live


@by_identity
def _live_on_entry(body: Body) -> frozenset[str]:
    return live_before(body)


@by_identity
def _reads(value: Expr) -> frozenset[str]:
    return frozenset(str(place.value) for place, _ in places_read(value) if place.op == "scalar")
