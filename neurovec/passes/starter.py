"""Learning and refinement start from these sequences, which resemble -Oz."""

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


def varied(rng: random.Random) -> Passes:
    """Draw some of the starting function passes, and insert a few others."""
    share = rng.uniform(0.4, 0.8)
    passes = [name for name in WITHIN_FUNCTIONS if rng.random() < share]
    for name in rng.choices(list(FUNCTION_PASSES), k=3):
        passes.insert(rng.randint(0, len(passes)), name)
    return tuple(passes)
