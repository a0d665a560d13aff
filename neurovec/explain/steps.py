"""Say in plain words what a schedule does."""

from collections.abc import Mapping
from dataclasses import asdict

from neurovec.annotate.wrapped import NestReport
from neurovec.transform.base import Transform

_WORDS = {
    "avx2": "compiles the copy for AVX2 without FMA, and runs it where the CPU has that",
    "calls": "moves the maths calls whose operands don't change out of {loop}",
    "sqrt": "takes square roots by the instruction, and sets errno afterwards if an operand was negative",
    "distribute": "splits {loop} into several, which can be changed apart",
    "interchange": "swaps {loop} with the one inside it",
    "unswitch": "tests the conditions that don't change once, before {loop}",
    "hoist": "loads bounds, pointers and factors once, in a copy that LLVM then vectorizes",
    "extremes": (
        "looks for the minimum or maximum among {block} elements at a time, and settles ties and"
        " NaN as the original does"
    ),
    "search": "tests {block} elements at a time, and runs the original from the first match",
    "lanes": "runs {block} iterations of {loop} side by side in vectors, and keeps each sum in its order",
    "rows": (
        "runs {block} iterations of {loop} side by side, by transposing blocks of their rows, and keeps"
        " each sum in its order"
    ),
    "jam": "runs {copies} iterations of {loop} together, so that they share loads",
    "tile": "runs the nest for {size} iterations of {loop} at a time, where its data outgrow the cache",
    "short": "adds versions of {loop} without a loop or a remainder, for rows of up to 24 elements",
}


def in_words(nest: NestReport) -> list[tuple[str, str]]:
    """Each step of its rewrite as a plan spells it, and what it does."""
    return [(str(step), _what_it_does(step, nest.lines)) for step in nest.schedule or ()]


def _what_it_does(step: Transform, lines: Mapping[str, int]) -> str:
    if step.name not in _WORDS:
        summary = (type(step).__doc__ or step.name).partition("\n")[0].removesuffix(".")
        return summary[0].lower() + summary[1:]
    fields = asdict(step)
    counter = fields.get("counter", "")  # A region may have renamed the source's.
    loop = f"the loop at line {lines[counter]}" if counter in lines else f"the loop over `{counter}`"
    return _WORDS[step.name].format(
        **fields, loop=loop, block=fields.get("width", 1) * fields.get("vectors", 1)
    )
