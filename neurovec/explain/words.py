"""Put LLVM's reasons and our suggestions into plain words."""

from collections.abc import Sequence

from neurovec.annotate.wrapped import NestReport
from neurovec.explain.unlocks import FP_REORDER, NO_ERRNO, RESTRICT, Unlock
from neurovec.toolchain.factors import SCALAR, Factors
from neurovec.toolchain.remarks import CALL, MATHS_CALL, Copy

_NO_VECTOR_FORM = "it holds an operation that has no vector form"
_DEPENDENCE = "an iteration may need what an earlier one stored"
_BRANCHES = "its branches can't be turned into selects"
# By the tag of LLVM's remark.
_REFUSALS = {
    MATHS_CALL: "it calls a maths function that may set errno, or that has no vector form",
    CALL: "it calls a function that isn't inlined",
    "CantIdentifyArrayBounds": "a store may overlap an access whose range LLVM can't work out",
    "UnsafeDep": _DEPENDENCE,
    "UnsafeMemDep": _DEPENDENCE,
    "CantComputeNumberOfIterations": "its trip count isn't known when it starts",
    "NonReductionValueUsedOutsideLoop": (
        "it carries a value from one iteration to the next that is no simple sum"
    ),
    "LoopContainsSwitch": "it holds a switch",
    "NoCFGForSelect": _BRANCHES,
    "CFGNotUnderstood": _BRANCHES,
    "CantVectorizeStoreToLoopInvariantAddress": "it stores to one address in every iteration",
    "CantVectorizeInstructionReturnType": "it computes with a type that has no vector form",
    "CantVectorizeInstruction": _NO_VECTOR_FORM,
    "CantVectorizeIntrinsic": _NO_VECTOR_FORM,
    "CantVectorizeStore": _NO_VECTOR_FORM,
    "CantVectorizeNontemporalLoad": _NO_VECTOR_FORM,
    "CantVectorizeNontemporalStore": _NO_VECTOR_FORM,
    "AllDisabled": "a pragma says not to",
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
    for copy in copies:
        if "EarlyExit" in copy.refusal_tag:  # LLVM has a whole family of these tags.
            return "it can leave early"
        if copy.refusal:
            return _REFUSALS.get(copy.refusal_tag, copy.refusal)
    if any(copy.needs_fp_reorder for copy in copies):
        return "vectors would add up its floating-point values in another order"
    return "LLVM expects no gain from vectors here"


def what_becomes_of(nest: NestReport) -> str:
    if nest.schedule is None:
        return f"no rewrite: {nest.refusal}"
    gain = f", estimated {nest.speedups[nest.schedule]:.2f}x" if nest.schedule in nest.speedups else ""
    return f"the wrapper rewrites it as {nest.schedule} for {nest.isa}{gain}"


def suggestion(unlock: Unlock) -> str:
    restrict = f"`restrict` on {', '.join(unlock.pointers)}"
    changes = (restrict if change == RESTRICT else change for change in unlock.changes)
    conditions = (_CONDITIONS.get(change, "if the CPU has those instructions") for change in unlock.changes)
    gets = unlock.result
    result = f"gives VF {gets.width}" if isinstance(gets, Factors) else f"allows the {gets.label}"
    gain = f" (predicted {unlock.speedup:.2f}x)" if unlock.speedup else ""
    return f"{' with '.join(changes)} {result}{gain}, {' and '.join(conditions)}"
