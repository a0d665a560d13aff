"""Seeded loop nests of depth 1 to 4, in the styles that people write.

On floats from 0.5 to 1.5 and integers from 1 to 64, values stay finite and normal at any size. Calling a nest
again on its own results makes them grow linearly at most.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from neurovec.loop_gen.nests import algebra, applications, grids, lone_loops, signals, statistics
from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.parts import FAMILIES

__all__ = [
    "FAMILIES",
    "GeneratedNest",
    "algebra",
    "applications",
    "generate_nests",
    "grids",
    "lone_loops",
    "signals",
    "statistics",
]


@dataclass(frozen=True)
class GeneratedNest:
    name: str
    """Also the function's name, and the start of every other name at file scope."""
    family: str
    source: str
    suffix: str


def generate_nests(count: int, seed: int, families: Sequence[str] = ()) -> Iterator[GeneratedNest]:
    """Take the families in turn. A nest depends only on the seed, its family and its number."""
    if unknown := set(families) - FAMILIES.keys():
        raise ValueError(f"no family is named {min(unknown)!r}; there are: {', '.join(sorted(FAMILIES))}")
    names = list(families or sorted(FAMILIES))
    for position in range(count):
        number, family = position // len(names), names[position % len(names)]
        yield _draw(f"{family}_{seed}_{number}".replace("-", "m"), family)


def _draw(name: str, family: str) -> GeneratedNest:
    rng, (write, types, layouts) = Random(name), FAMILIES[family]
    while True:
        builder = Builder(rng, name, rng.choice(types), rng.choice(layouts))
        write(builder, rng)
        if builder.fits:
            return GeneratedNest(name, family, builder.finish(), ".cpp" if builder.is_cpp else ".c")
