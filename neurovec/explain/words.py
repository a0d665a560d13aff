"""LLVM's reasons and our suggestions, in plain words."""

from collections.abc import Sequence

from neurovec.explain.unlocks import FP_REORDER, NO_ERRNO, RESTRICT, Unlock
from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.remarks import Copy

# A part of LLVM's message, and what it means.
_REFUSALS = {
    "library call": "it calls a maths function that may set errno, or that has no vector form",
    "call instruction": "it calls a function that isn't inlined",
    "array bounds": "a store may overlap an access whose range LLVM can't work out",
    "unsafe dependent memory": "an iteration may need what an earlier one stored",
    "number of loop iterations": "its trip count isn't known when it starts",
    "early exit": "it can leave early",
    "reduction is used outside": "it carries a value from one iteration to the next that is no simple sum",
    "switch statement": "it holds a switch",
    "control flow": "its branches can't be turned into selects",
    "loop invariant address": "it stores to one address in every iteration",
    "return type cannot be vectorized": "it computes with a type that has no vector form",
    "instruction cannot be vectorized": "it holds an operation that has no vector form",
    "explicitly disabled": "a pragma says not to",
}
_CONDITIONS = {
    RESTRICT: "if those never overlap",
    FP_REORDER: "if floating-point results may change in their last digits",
    NO_ERRNO: "if nothing reads errno after a maths function",
}


def what_llvm_does(choice: Factors | None) -> str:
    if choice is None:
        return "unrolls, replaces or drops it"
    if choice.width == 1:
        return "keeps it scalar" if choice == SCALAR else f"keeps it scalar, IF {choice.interleave}"
    return f"vectorizes it with VF {choice.width}, IF {choice.interleave}"


def why_scalar(copies: Sequence[Copy]) -> str:
    if refusal := next((copy.refusal for copy in copies if copy.refusal), None):
        return next((words for part, words in _REFUSALS.items() if part in refusal), refusal)
    if any(copy.needs_fp_reorder for copy in copies):
        return "vectors would add up its floating-point values in another order"
    return "LLVM expects no gain from vectors here"


def suggestion(unlock: Unlock) -> str:
    changes = (f"`restrict` on {', '.join(unlock.pointers)}" if x == RESTRICT else x for x in unlock.changes)
    conditions = (_CONDITIONS.get(each, "if the CPU has those instructions") for each in unlock.changes)
    result = (
        f"allows the hint {unlock.outcome}"
        if FP_REORDER in unlock.changes
        else f"gives VF {unlock.outcome.width}"
    )
    gain = f" (predicted {unlock.speedup:.2f}x)" if unlock.speedup else ""
    return f"{' with '.join(changes)} {result}{gain}, {' and '.join(conditions)}"
