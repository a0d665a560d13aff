"""Generate kernels from a seed."""

from collections.abc import Iterator, Sequence
from random import Random

from neurovec.loop_gen.families import FAMILIES
from neurovec.loop_gen.kernel import Kernel


def generate(count: int, seed: int, families: Sequence[str] = ()) -> Iterator[Kernel]:
    """Take the families in turn. A kernel depends only on the seed, its family and its number."""
    if unknown := set(families) - FAMILIES.keys():
        raise ValueError(f"no family is named {min(unknown)!r}; there are: {', '.join(FAMILIES)}")
    names = list(families or sorted(FAMILIES))
    for position in range(count):
        number, family = position // len(names), names[position % len(names)]
        name = f"{family}_{seed}_{number}"
        yield FAMILIES[family](Random(name)).finish(name, family)
