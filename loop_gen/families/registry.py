"""The table of kernel families, by name."""

from collections.abc import Callable
from random import Random

from neurovec.loop_gen.builder import Builder

FAMILIES: dict[str, Callable[[Random], Builder]] = {}


def family(
    nested: bool | None = None, fixed: bool | None = None
) -> Callable[[Callable[[Builder, Random], None]], None]:
    def register(write: Callable[[Builder, Random], None]) -> None:
        def build(rng: Random) -> Builder:
            builder = Builder(rng, nested, fixed)
            write(builder, rng)
            return builder

        FAMILIES[write.__name__] = build

    return register
