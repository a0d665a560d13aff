"""The LLVM passes that may be ordered, and recipes of them. A plan can name nothing else.

Each pass is one that clang runs for CPUs at some level, or a small utility. A search favours a miscompile,
which is often smaller, so the less tried ones are left out: newgvn, gvn-hoist, gvn-sink, attributor,
iroutliner, those for GPUs, and mergefunc, which ignores alias tags and merges interrupt handlers.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

_PLAIN = """adce aggressive-instcombine bdce break-crit-edges callsite-splitting constraint-elimination
    correlated-propagation div-rem-pairs dse early-cse float2int gvn infer-alignment instsimplify
    jump-threading lower-constant-intrinsics lower-expect lower-switch mem2reg memcpyopt mergeicmps
    mergereturn mldst-motion reassociate reg2mem sccp simplifycfg sink slp-vectorizer speculative-execution
    sroa tailcallelim vector-combine"""
_ON_LOOPS = "indvars loop-deletion loop-idiom loop-instsimplify loop-reduce loop-simplifycfg loop-unroll-full"
_COMBINE = "instcombine<no-verify-fixpoint>"
_SIMPLIFY = "function-simplification<Oz>"

FUNCTION_PASSES = {
    **{name: name for name in _PLAIN.split()},
    **{name: f"loop({name})" for name in _ON_LOOPS.split()},
    "early-cse-memssa": "early-cse<memssa>",
    "gvn-no-pre": "gvn<no-pre;no-load-pre>",
    "instcombine": _COMBINE,
    "licm": "loop-mssa(licm)",
    "loop-rotate": "loop(loop-rotate<header-duplication>)",
    "loop-rotate-no-copy": "loop(loop-rotate<no-header-duplication>)",
    "loop-unroll": "loop-unroll<O2>",
    "loop-unswitch": "loop-mssa(simple-loop-unswitch)",
    "simplifycfg-hoist": "simplifycfg<hoist-common-insts>",
    "simplifycfg-sink": "simplifycfg<sink-common-insts>",
    "simplifycfg-late": "simplifycfg<no-keep-loops;forward-switch-cond;switch-range-to-icmp;switch-to-lookup;"
    "hoist-common-insts;sink-common-insts>",
    "simplifycfg-eager": "simplifycfg<no-keep-loops;bonus-inst-threshold=4>",
}
"""By name, each with its text in a pipeline."""

# The inliner judges a callee by its size, so it gains from tidying each function before its callers.
_INLINE_AND = "cgscc(devirt<4>(inline,function-attrs,function({}),function-attrs))"
INLINERS = {
    "inline": "cgscc(inline)",
    "inline-tidy": _INLINE_AND.format(f"sroa,early-cse<memssa>,simplifycfg,{_COMBINE}"),
    "inline-simplify": _INLINE_AND.format(_SIMPLIFY),
}
_ON_MODULES = "constmerge deadargelim globaldce globalopt inferattrs ipsccp rpo-function-attrs"
MODULE_PASSES = {
    **{name: name for name in _ON_MODULES.split()},
    **{name: f"cgscc({name})" for name in ("argpromotion", "function-attrs")},
    **INLINERS,
}
PASSES = FUNCTION_PASSES | MODULE_PASSES

Passes = tuple[str, ...]


class Step(NamedTuple):
    passes: Passes
    functions: tuple[str, ...] | None = None
    """None for the whole module. Otherwise the passes are all function passes."""
    never_inline: tuple[str, ...] = ()


Recipe = tuple[Step, ...]


def pipeline(passes: Sequence[str]) -> str:
    parts = []
    for on_functions, group in itertools.groupby(passes, FUNCTION_PASSES.__contains__):
        text = ",".join(PASSES[name] for name in group)
        parts.append(f"function({text})" if on_functions else text)
    return ",".join(parts)
