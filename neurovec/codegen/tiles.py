"""Write the loops over cache tiles, and say in which tiles each statement runs."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from neurovec.analysis.bounds import greatest, least
from neurovec.analysis.region import Body, Loop, Node, Region, Set, loops, rebuild
from neurovec.codegen.scalars import operand
from neurovec.codegen.writer import NO_VECTORS, Writer


def size_test(region: Region, writer: Writer) -> str:
    """Whether the sizes are large enough for the region's tiles. Empty if nothing depends on that."""
    needs = dict.fromkeys(need for x in loops(region.body) if x.tiling for need in x.tiling.least_sizes)
    return " && ".join(
        f"__builtin_expect((double){' * '.join(operand(writer.index(x)) for x in factors)} >= {fewest}, 0)"
        for factors, fewest in needs
    )


def without_tiles(region: Region) -> Region:
    def untiled(node: Node) -> tuple[Node]:
        return (replace(node, tiling=None) if isinstance(node, Loop) else node,)

    return replace(region, body=rebuild(region.body, untiled))


@contextlib.contextmanager
def around(top: Loop, writer: Writer) -> Iterator[None]:
    """Open the loops over tiles that stand before this loop."""
    with contextlib.ExitStack() as stack:
        for loop in loops(top.body):
            if loop.tiling and loop.tiling.outside == top.counter:
                stack.enter_context(_over_tiles(loop, loop.tiling.size, writer))
        yield


@contextlib.contextmanager
def _over_tiles(loop: Loop, size: int, writer: Writer) -> Iterator[None]:
    """There is one even for an empty loop, since the statements beside it must run."""
    band = _band(writer.region, loop)
    start, end, first, last = (_name(loop, x, writer) for x in ("start", "end", "from", "to"))
    lower, upper = least(loop.lower, band, set()), greatest(loop.upper, band, set())
    with writer.block():
        writer.add(f"const long {start} = {writer.index(lower)}, {end} = {writer.index(upper)};")
        writer.add(NO_VECTORS)
        # In C89, clang 22 crashes on a loop that declares its counter and has no test.
        with writer.block(f"for (long {first} = {start}; 1; {first} += {size})"):
            writer.add(f"const long {last} = {first} + {size} < {end} ? {first} + {size} : {end};")
            yield
            writer.add(f"if ({last} == {end}) break;")


def bounds(loop: Loop, lower: str, upper: str, writer: Writer) -> tuple[str, str]:
    """The part of a tiled loop that lies in the current tile."""
    first, last = _name(loop, "from", writer), _name(loop, "to", writer)
    counters = {x.counter for x in _band(writer.region, loop)}
    return (
        first if counters.isdisjoint(loop.lower.names) else f"({lower} > {first} ? {lower} : {first})",
        last if counters.isdisjoint(loop.upper.names) else f"({upper} < {last} ? {upper} : {last})",
    )


def parts(outer: Loop, writer: Writer) -> list[tuple[str, Body]]:
    """The statements of a loop, in groups, each with the test for the tiles in which it runs."""
    tiled = [x for x in loops(outer.body) if x.tiling and _is_in_band(outer, x, writer.region)]
    if not tiled:
        return [("", outer.body)]
    at = next(n for n, node in enumerate(outer.body) if any(x is tiled[0] for x in loops((node,))))

    def is_first(loop: Loop, relation: str = "==") -> str:
        return f"{_name(loop, 'from', writer)} {relation} {_name(loop, 'start', writer)}"

    def is_last(loop: Loop, relation: str = "==") -> str:
        return f"{_name(loop, 'to', writer)} {relation} {_name(loop, 'end', writer)}"

    def test(node: Node) -> str:
        name = node.target.value if isinstance(node, Set) and node.target.op == "scalar" else None
        return " && ".join(is_first(x) for x in tiled if x.tiling and name not in x.tiling.repeated)

    inner, line = outer.body[at], outer.line
    parked = inner.tiling.parked if isinstance(inner, Loop) and inner is tiled[0] and inner.tiling else ()
    groups = [
        *((own, tuple(group)) for own, group in itertools.groupby(outer.body[:at], test)),
        (is_first(tiled[0], "!="), tuple(Set(local, home, line) for local, home in parked)),
        ("", (inner,)),
        (" && ".join(map(is_last, tiled)), outer.body[at + 1 :]),
        (is_last(tiled[0], "!="), tuple(Set(home, local, line) for local, home in parked)),
    ]
    return [group for group in groups if group[1]]


def _name(loop: Loop, word: str, writer: Writer) -> str:
    return writer.name(f"{loop.counter}_{word}_")


def _band(region: Region, loop: Loop) -> tuple[Loop, ...]:
    """The loops that run once for each of its tiles."""
    outside = loop.tiling and loop.tiling.outside
    return tuple(itertools.dropwhile(lambda x: x.counter != outside, region.around(loop.counter)))


def _is_in_band(outer: Loop, loop: Loop, region: Region) -> bool:
    return any(x.counter == outer.counter for x in _band(region, loop))
