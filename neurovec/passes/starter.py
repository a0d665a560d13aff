"""A plain sequence in the manner of -Oz, which learning and refinement start from."""

import random

from neurovec.recipe import FUNCTION_PASSES, Passes

ACROSS_FUNCTIONS: Passes = tuple(
    """inferattrs lower-expect simplifycfg sroa early-cse ipsccp globalopt instcombine simplifycfg inline-tidy
    deadargelim globalopt globaldce""".split()  # noqa: SIM905
)
WITHIN_FUNCTIONS: Passes = tuple(
    """lower-constant-intrinsics jump-threading correlated-propagation simplifycfg instcombine
    aggressive-instcombine reassociate constraint-elimination licm loop-rotate-no-copy simplifycfg instcombine
    loop-idiom indvars loop-deletion sroa mldst-motion gvn sccp bdce instcombine jump-threading
    correlated-propagation adce memcpyopt dse licm infer-alignment simplifycfg-late slp-vectorizer
    vector-combine instcombine div-rem-pairs simplifycfg-late""".split()  # noqa: SIM905
)


def varied(chance: random.Random) -> Passes:
    """Some of the passes within functions, and a few others."""
    share = chance.uniform(0.4, 0.8)
    passes = [name for name in WITHIN_FUNCTIONS if chance.random() < share]
    for name in chance.choices(list(FUNCTION_PASSES), k=3):
        passes.insert(chance.randint(0, len(passes)), name)
    return tuple(passes)
