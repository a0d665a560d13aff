"""Plain words for the reasons that LLVM's vectorizer gives. They go by tag, since its messages change."""

from collections.abc import Collection

CALL, MATHS_CALL = "CantVectorizeLibcall", "CantVectorizeMathsCall"
DEPENDENCE = ("UnsafeDep", "UnsafeMemDep")
UNKNOWN_RANGE = ("CantIdentifyArrayBounds", "CantCheckMemDepsAtRunTime")
CARRIED = ("NonReductionValueUsedOutsideLoop", "ValueUsedOutsideLoop")
MANY_CHECKS, FP_ORDER = "CantReorderMemOps", "CantReorderFPOps"
LIFTED_BY_A_HINT = frozenset((MANY_CHECKS, FP_ORDER))
FAULTING_LOAD = "PotentiallyFaultingLoadsNotSupported"
UNKNOWN = "it holds something that LLVM's vectorizer doesn't support"

# LLVM gives several reasons for a loop, and a later one here often follows from an earlier one.
_TAGS = {
    "it calls a maths function that may set errno": (MATHS_CALL,),
    "it calls a function that isn't inlined": (CALL,),
    "it uses a volatile or atomic object": ("NonSimpleLoad", "NonSimpleStore"),
    "it can leave early": (
        FAULTING_LOAD,
        "CantVectorizeAliasWithCriticalUncountableExitLoad",
        "CantVectorizeUnsafeDependencyForEELoopWithSideEffects",
        "ConditionalUncountableExitLoad",
        "EarlyExitLoadInvariantAddress",
        "EarlyExitLoopWithStridedFaultOnlyFirstLoad",
        "EarlyExitNotLatchPredecessor",
        "EarlyExitTooManySuccessors",
        "LoopInvariantStoresInEELoop",
        "NoConditionLoadForEarlyExitLoop",
        "NoLatchEarlyExit",
        "NonReadOnlyEarlyExitLoop",
        "PotentiallyFaultingEarlyExitLoop",
        "RecurrencesInEarlyExitLoop",
        "TooManyUncountableEarlyExits",
        "UncountableEarlyExitLoopsDisabled",
        "UncountableEarlyExitSideEffectLoopsDisabled",
        "UncountableEarlyExitUnsupported",
        "UnknownLatchExitCountEarlyExitLoop",
        "UnsafeOperationsEarlyExitLoop",
        "WritesInEarlyExitLoop",
    ),
    "it holds a switch": ("LoopContainsSwitch", "LoopContainsUnsupportedSwitch"),
    "its trip count isn't known when it starts": (
        "CantComputeNumberOfIterations",
        "UnsupportedUncountableLoop",
        "UnknownLoopCountComplexCFG",
    ),
    "an iteration may need what an earlier one stored": DEPENDENCE,
    "it carries a value from one iteration to the next that is no simple sum": CARRIED,
    "it has no counter that moves in even steps": ("NoInductionVariable", "NoIntegerInductionVariable"),
    "it stores to one address in every iteration": ("CantVectorizeStoreToLoopInvariantAddress",),
    "a store may overlap an access whose range LLVM can't work out": UNKNOWN_RANGE,
    "its branches can't be turned into selects": (
        "NoCFGForSelect",
        "CFGNotUnderstood",
        "LoopContainsUnsupportedTerminator",
        "IfConversionDisabled",
    ),
    "it stores under a condition, and the target has no masked store for that": ("ConditionalStore",),
    "it computes with a type that has no vector form": (
        "CantVectorizeInstructionReturnType",
        "CantVectorizeStore",
    ),
    "it holds an operation that has no vector form": (
        "CantVectorizeInstruction",
        "CantVectorizeIntrinsic",
        "CantVectorizeNontemporalLoad",
        "CantVectorizeNontemporalStore",
        "InvalidCost",
    ),
    "it holds another loop": ("NotInnerMostLoop", "UnsupportedOuterLoop", "UnsupportedPhi"),
    "it would need too many checks at run time": (
        MANY_CHECKS,
        "TooManyMemoryRuntimeChecks",
        "TooManySCEVRunTimeChecks",
    ),
    "it would need checks at run time, which this target doesn't allow": (
        "CantInsertRuntimeCheckWithConvergent",
        "CantVersionLoopWithDivergentTarget",
    ),
    "it is short, cold or built for size, so LLVM adds no checks or remainder loop to it": (
        "CantVersionLoopWithOptForSize",
        "NoTailLoopWithOptForSize",
        "VectorizationCodeSize",
    ),
    "it has too few iterations": ("LowTripCount", "SingleIterationLoop"),
    "its trip count may not fit its counter": ("TripCountWrapped",),
    "the target's vectors don't follow IEEE 754": ("UnsafeFP",),
    "its function may not use vector registers": ("NoImplicitFloat",),
    "the width that was asked for isn't safe for it": (
        "VectorizationFactor",
        "ScalableVFUnfeasible",
        "ScalableVectorizationDisabled",
    ),
}


def in_plain_words(tags: Collection[str]) -> str:
    """The most telling of a loop's reasons."""
    return next((words for words, own in _TAGS.items() if any(tag in own for tag in tags)), UNKNOWN)
