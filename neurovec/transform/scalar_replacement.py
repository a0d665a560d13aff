"""Keep an accumulator in a scalar for the length of a loop. Lanes and jamming both begin with this.

for (k...)                          t = c[i][j];
  c[i][j] += a[i][k] * b[k][j];     for (k...) t += a[i][k] * b[k][j];
                                    c[i][j] = t;
"""

import functools
from dataclasses import replace

from neurovec.analysis.dependences import errno_values
from neurovec.analysis.polynomial import ZERO
from neurovec.analysis.region import (
    Branch,
    Element,
    Loop,
    Node,
    Region,
    Set,
    accesses,
    loops,
    map_leaves,
    map_values,
    scalar,
    storage,
)
from neurovec.analysis.scalars import owners, shared_places
from neurovec.frontend.tree import INT, LONG, Expr
from neurovec.transform.rewrite import dependences


@functools.lru_cache(maxsize=64)
def with_accumulators_in_scalars(region: Region, counter: str) -> Region:
    """For the loops inside this one, or for a lone loop itself."""
    outer = region.loop(counter)
    assert outer is not None
    for name in [
        loop.counter for loop in loops((outer,) if region.is_lone else outer.body) if loop.block == 1
    ]:
        while (loop := region.loop(name)) and (place := _accumulator(loop, region)):
            region = _promoted(region, loop, place)
    return region


def with_invariants_in_scalars(region: Region) -> Region:
    """Load first what a loop reads only under a condition, if it is sure to be there and never changes."""
    written, loads = {storage(x.place) for x in accesses(region.body) if x.is_write}, dict[Expr, Expr]()

    def change(value: Expr, is_conditional: bool) -> Expr:
        nonlocal region
        if not is_conditional or not isinstance(element := value.value, Element) or element.array in written:
            return value
        readable = (region.arrays[element.array].readable or ZERO).constant or 0
        if (index := element.index.constant) is None or not 0 <= index < readable // value.type.size:
            return value
        if value not in loads:
            loads[value] = scalar(name := region.fresh(f"{element.array}_value"), value.type)
            region = replace(region, scalars={**region.scalars, name: value.type})
        return loads[value]

    body = map_values(region.body, change)
    return replace(region, body=(*(Set(y, x, region.root.line) for x, y in loads.items()), *body))


def with_terms_in_scalars(region: Region, counter: str) -> Region:
    """Take what a loop adds to a sum out of that statement. A product stays, since clang may fuse it."""
    loop = region.loop(counter)
    assert loop is not None
    shared, body = shared_places(loop, owners(region.body, region.outputs)), list[Node]()

    def taken_out(value: Expr, line: int) -> Expr:
        nonlocal region
        if not value.args or value.op == "select":
            return value
        is_carried = not shared.isdisjoint(value.walk())
        if is_carried or value.op in ("*", "negate"):
            return replace(value, args=tuple(taken_out(x, line) for x in value.args))
        local = scalar(name := region.fresh("term"), value.type)
        region = replace(region, scalars={**region.scalars, name: value.type})
        body.append(Set(local, value, line))
        return local

    for node in loop.body:
        if isinstance(node, Set) and node.target in shared and not errno_values(node.value.walk()):
            node = replace(node, value=taken_out(node.value, node.line))
        body.append(node)
    return region.replacing(counter, replace(loop, body=tuple(body)))


def has_iterations(loop: Loop) -> Expr:
    return Expr("<", INT, tuple(Expr("polynomial", LONG, value=bound) for bound in (loop.lower, loop.upper)))


def _accumulator(loop: Loop, region: Region) -> Expr | None:
    """An element that the loop is sure to write if it runs, and that no other access in it can touch."""
    counters = {inner.counter for inner in loops((loop,))}
    for access in accesses(loop.body):
        is_sure = access.is_write and not access.is_conditional and all(x.always_runs for x in access.loops)
        if is_sure and access.place.op == "element" and access.element.names.isdisjoint(counters):
            pairs = dependences(region).within(loop)
            others = ((x, outer) for x, outer in pairs if x.first.place == access.place != x.second.place)
            if not any(conflict.exists(*outer) for conflict, outer in others):
                return access.place
    return None


def _promoted(region: Region, loop: Loop, place: Expr) -> Region:
    local = scalar(name := region.fresh(f"{place.value.array}_sum"), place.type)  # type: ignore[attr-defined]
    inner = replace(loop, body=map_leaves(loop.body, lambda leaf: local if leaf == place else leaf))
    load: tuple[Node, ...] = (Set(local, place, loop.line),)
    store: tuple[Node, ...] = (Set(place, local, loop.line),)
    if not loop.always_runs:  # An empty loop neither reads nor writes it.
        runs = has_iterations(loop)
        nothing = Set(local, Expr("cast", place.type, (Expr("const", INT, value=0),)), loop.line)
        load, store = (Branch(runs, load, (nothing,), loop.line),), (Branch(runs, store, (), loop.line),)
    changed = region.replacing(loop.counter, *load, inner, *store)
    assumptions = region.assumptions | dependences(region).assumptions
    return replace(changed, scalars={**region.scalars, name: place.type}, assumptions=assumptions)
