"""Say in plain words what a schedule does."""

from dataclasses import asdict

from neurovec.transform.base import Transform
from neurovec.transform.schedule import Schedule

_WORDS = {
    "avx2": "compiles the copy for AVX2 without FMA, and runs it where the CPU has that",
    "calls": "moves the maths calls whose operands don't change out of the loop over `{counter}`",
    "sqrt": "takes square roots by the instruction, and sets errno afterwards if an operand was negative",
    "distribute": "splits the loop over `{counter}` into several, which can be changed apart",
    "interchange": "swaps the loop over `{counter}` with the one inside it",
    "unswitch": "tests the conditions that don't change once, before the loop over `{counter}`",
    "hoist": "loads bounds, pointers and factors once, in a copy that LLVM then vectorizes",
    "extremes": (
        "looks for the minimum or maximum among {block} values of `{counter}` at a time, and settles ties and"
        " NaN as the original does"
    ),
    "search": "tests {block} values of `{counter}` at a time, and runs the original from the first match",
    "lanes": "runs {block} iterations over `{counter}` side by side in vectors, and keeps each sum in its order",
    "rows": (
        "runs {block} iterations over `{counter}` side by side, by transposing blocks of their rows, and keeps"
        " each sum in its order"
    ),
    "jam": "runs {copies} iterations over `{counter}` together, so that they share loads",
    "short": "adds versions without a loop over `{counter}`, for rows of up to 24 elements",
}


def in_words(schedule: Schedule) -> list[tuple[str, str]]:
    """Each step as a plan spells it, and what it does."""
    return [(str(step), _what_it_does(step)) for step in schedule]


def _what_it_does(step: Transform) -> str:
    if step.name not in _WORDS:
        summary = (type(step).__doc__ or step.name).partition("\n")[0].removesuffix(".")
        return summary[0].lower() + summary[1:]
    fields = asdict(step)
    return _WORDS[step.name].format(**fields, block=fields.get("width", 1) * fields.get("vectors", 1))
