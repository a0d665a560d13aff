"""Why a nest or a function is left alone. Every reason is a code, and this is the one place that words it."""

import enum
from dataclasses import dataclass


@enum.unique
class Reason(enum.Enum):
    # The build
    UNKNOWN_TARGET = "neurovec doesn't know this target's instruction set"
    NOT_VECTORIZING = "the build doesn't vectorize: hints need -O2 or -O3"
    LTO_OVERLAP = "inlining at link time could leave it scalar, and the linker would warn"
    COLD = "the profile shows that it hardly runs"
    LOSES_PROFILE = "a rewrite would cost its function the build's profile, and isn't sure to repay that"

    # Where the loop stands
    INCLUDED_IN_FUNCTION = "its file is included inside a function, and another could use it otherwise"
    LONG_LINE = "its line has over {limit} bytes before it, so it is generated"
    UNKNOWN_COMMENT = "the comment 'neurovec: {word}' is none of skip, off, on and fp-reorder"
    AFTER_A_MACRO = "it follows a macro, which may hold a pragma"
    OUTER_PRAGMA = "a pragma or macro on an outer loop may cover it"
    HAS_DIRECTIVES = "it holds preprocessor directives, so another configuration has another body"
    AFTER_LINE_DIRECTIVE = "it follows a #line directive, so the file is generated"
    PATH_NOT_UTF8 = "its path isn't UTF-8, so clang's remarks can't name it"
    MODULE_UNIT = "it is in a C++ module unit"
    HEADER_FROM_MACRO = "its header comes from a macro"
    OWN_TARGET = "its function is compiled for an instruction set of its own"
    UNTESTABLE_MACRO = "what it uses depends on the value of {macro}, which another build may change"
    MACRO_CHANGES = "what it uses depends on {macro}, which is defined or undefined after it is tested"
    OPEN_MACRO = "it uses {macro}, which another build may define as something else"
    IN_A_MACRO = "it comes from a macro or stands in a macro's arguments"
    MARKED_OFF = "a comment marks it off"
    HAS_PRAGMA = "it has a pragma of its own"
    SHIFTS_LINES = "its file uses __LINE__, which a stored hint would shift; the wrapper keeps line numbers"
    NO_LOOP_THERE = "it stands before no innermost loop of this compile"
    EDITED_HINT = "it was edited into something that neurovec does not write"

    # What it holds
    NO_CONDITION = "its trip count can't be known on entry"
    NOT_COUNTED = "its trip count isn't set by one comparison of a counter with a bound"
    LEAVES_EARLY = "it can leave early, by break, return or goto"
    SWITCH = "it holds a switch"
    UNKNOWN_STATEMENT = "it holds a label, assembly or exception handling"
    UNSEEN_JUMP = "its function uses `defer`, or a `break` or `continue` that names a loop"
    UNKNOWN_EXPRESSION = "it holds an expression that can't be vectorized safely"
    DECLARES_IN_CONDITION = "it declares a variable in a condition"
    IF_WITH_STATEMENT = "it has an `if` with a statement before its condition"
    SEVERAL_ELEMENTS = "its header unpacks or declares more than one element"
    CONVERTS_ELEMENTS = "it converts each element to '{type}'"
    UNPACKS = "it unpacks an object into several names"
    CLEANUP = "'{name}' has a cleanup function"
    UNRESOLVED = "'{name}' can't be resolved"
    NOT_A_VARIABLE = "it uses '{name}', which is not a plain variable"
    OPERATOR = "it uses '{op}'"
    OPERATOR_ON_BOOL = "it uses '{op}' on a bool"
    BIT_FIELD = "it uses a bit-field"
    VOLATILE = "it uses a volatile object"
    UNKNOWN_TYPE = "it computes with '{type}'"
    DEPENDS_ON_TEMPLATE = "its types depend on template arguments, and a later one could make a hint unsafe"
    VARIABLE_LENGTH = "it computes the length of an array type"
    VARIABLE_ELEMENTS = "it steps through elements whose size is not a constant"
    CONSTRUCTS = "it constructs a '{type}'"
    CHOICE_MAY_CHANGE = "it refers to a choice of objects, one of which may change"
    ASSIGNS_TO_CHOICE = "it assigns to a temporary or to a choice of objects"
    ADDRESS_OF_CHOICE = "it takes the address of a choice of objects"
    ADDRESS_OF_LOCAL = "it takes the address of a local variable"
    NOT_CONTIGUOUS = "it goes through '{type}', which is not a contiguous container"
    CONTAINER_METHOD = "it calls '{name}' on a container"
    PASSES_OBJECTS = "it passes objects to a library function"
    INDIRECT_CALL = "it calls through a pointer or a template argument, which could run anything"
    CALL_ON_ENUM = "it calls '{name}' on an enum, which may have a comparison of its own"
    CALL_UNSEEN = "it calls '{name}', whose code can't be seen"
    CALL_NOT_FOLLOWED = "it calls '{name}', whose code can't be followed"
    CALL_TOO_DEEP = "it calls '{name}', which is too deep or variadic"
    CALLS_A_LOOP = "it calls a function that has a loop of its own"
    TOO_DEEP = "its expressions are nested too deeply"
    TOO_LONG = "its chain of operations is too long to follow"
    MANY_STATEMENTS = "its body has over {limit} statements"
    MANY_ACCESSES = "it has over {limit} memory accesses"
    MANY_PAIRS = "it has over {limit} pairs of accesses to test for dependences"
    MAY_WRAP = "a counter or an index could wrap around, and clang 22 may vectorize as if it couldn't"
    MAY_OVERLAP = "a store may overlap another access, which makes a count above 1 unsafe before clang 22"
    OUTER_NOT_PLAIN = "a loop of its nest is neither a counted `for` nor a `while`"
    OUTER_OBJECT = "an outer loop has an object of its own"
    OUTER_SKIPS = "an outer loop may skip it"
    UNDER_A_CONDITION = "it stands under a condition in its nest"

    # Floating point
    MAY_NOT_FIT = "it converts a floating-point value to an integer that may not hold it (a clamp would help)"
    MAY_BE_NAN = (
        "a NaN would pass its clamp and become an integer that depends on the hint (fmin and fmax stop one)"
    )
    FP_CARRIED = "it carries a floating-point value from one iteration to the next"
    FP_SUM_IN_MEMORY = "it updates floating-point memory at an address that could stay fixed, making a sum"
    FP_COUNTER_IN_MEMORY = "overlapping pointers could make it a floating-point counter (restrict would help)"
    MULTIPLY_ADD = "a caller's constants could change how its floating-point multiply-add is rounded"
    SIGNED_ZERO = "{function} may pick either of +0 and -0"
    GUARDED_DIVISION = "every lane would run its conditional floating-point division, which can trap"
    FP_ENVIRONMENT = (
        "the program uses the floating-point environment, and a width changes which exceptions are raised"
    )
    FP_PRAGMA = "a pragma sets floating-point rules, so results may depend on the width"
    FP_RELAXED = "the build relaxes floating-point rules, so results may depend on the width"
    MULTIPLY_ADD_IN_IR = "clang gives it a floating-point multiply-add, which LLVM may round in two ways"
    NOT_IN_IR = "it can't be found in clang's IR, so it may have a floating-point multiply-add"
    LLVM_REORDERS = "LLVM would have to reorder its floating-point operations"
    NEEDS_FP_REORDER = "{risk}; --fp-reorder allows it"

    # Hints
    NOT_INNERMOST = "a hint reaches only an innermost loop"
    NO_COPY = "it never reaches the vectorizer: it is unused, fully unrolled or turned into a library call"
    LLVM_REFUSES = "LLVM can't vectorize it: {cause}"
    SAME_AS_LLVM = "LLVM already does the same"
    WOULD_BE_IGNORED = "LLVM would ignore the hint"
    STORED_COUNT = (
        "before clang {version}, an edit to the loop could make a stored count above 1 unsafe; the wrapper"
        " can use one"
    )
    LLVM_DISTANCE = (
        "LLVM finds a dependence between iterations, which makes a count above 1 unsafe before clang 22"
    )

    # Reading a whole nest
    ONLY_HINTS = "only rewrites were asked for"
    BEFORE_THE_SOURCE = "its file comes from -include, and so stands before the place for its copy"
    INNER_PRAGMA = "a pragma in it binds one of its loops or statements"
    ADDS_LIBM = "LLVM removes its maths calls, so the program may link without -lm, which a copy would need"
    INLINE_DEFINITION = "its function is `inline` but not `static`, so a larger one might not link"
    CONSTEXPR = "its function is evaluated at compile time"
    RETURNS_NO_NUMBER = "it returns something other than a plain number"
    PER_THREAD = "it uses '{name}' in a way that shows which thread ran an iteration"
    LOCAL_OBJECT = "it declares '{name}', which is no plain number or pointer"
    COPIES_OBJECT = "it copies an object"
    ODD_MEMBER = "it uses '{name}', which is a bit-field or lies in a union"
    BASE_CLASS = "it reaches a member through a base class"
    CONST_REFERENCE = "'{name}' is bound to a const reference"
    HIDDEN_NAME = "it or a function that it calls uses '{name}', which can't be named here"
    USED_BEFORE_DECLARED = "it uses '{name}' in that variable's own initializer, or in another `case`"
    MAY_BE_UNDEFINED = "it uses '{name}' only under a condition, so the program may not define it"
    SHARED_BY_THREADS = "it sets '{name}' only under a condition, and another thread may set it too"
    TAIL_CALL = "a copy would need the address of '{name}', and so each tail call would take stack"
    SIDE_EFFECTS = "an operand has side effects on another"
    NESTED_JUMP = "it has a `continue` or `return` under nested conditions"
    DEEP_NEST = "its loops are nested over {limit} deep"
    NOT_AFFINE = "a subscript isn't a linear function of its counters"
    POINTER_AS_DATA = "it stores, compares or chooses between pointers"
    CONDITIONAL_INVARIANT = "a bound or a pointer is read only under a condition, so no guard may read it"
    CHANGING_INVARIANT = "it may change an index or a divisor in memory, which its guard would use too early"
    CONDITIONAL_ROWS = "it may leave some of its row pointers unread, so no guard may read them"
    MIXED_TYPES = "it writes '{name}' and also uses it as another type"
    NEVER_HOLDS = "its indices wrap or its rows overlap, so no guard could pass"
    MAY_REPORT = "it asserts, throws or prints under a condition that no guard can rule out"
    NO_EFFECT = "it has no effect"
    OBSERVED_ARITHMETIC = (
        "the build traps or saturates on overflow, or keeps to the floating-point environment"
    )
    DIFFERS = "it is compiled in several ways, which one rewrite can't serve"
    WIDTH_DEPENDENT = "a conversion or an fmin in it gives other bits in a vector than in a scalar"
    FOLDED = "LLVM may fold constants in one of its multiply-adds or maths calls, and round it otherwise"
    FUSED_SUM = (
        "on Arm, LLVM rounds a sum of products one way in vectors and another in scalars; -ffp-contract=off"
        " or --fp-reorder allows the change"
    )
    FOLDED_NEARBY = "a rewrite could change what LLVM inlines, and so how it rounds a multiply-add nearby"
    FOLDED_AT_LINK = "under LTO, another file's constants could change how a multiply-add in it is rounded"
    FOLDING_UNKNOWN = "it isn't known what LLVM folds in its file: {cause}"
    FOLDED_BY_CALLER = (
        "a later caller's constants could change how a multiply-add in its function is rounded; the wrapper"
        " sees the callers, and can rewrite it"
    )

    # Rewrites
    NO_SUCH_LOOP = "it has no loop over '{name}'"
    BAD_PARAMETERS = "the step {name} doesn't fit this loop"
    CARRIED_DEPENDENCE = "an iteration over '{counter}' needs what an earlier one does to '{name}'"
    MOVING_BOUNDS = "the bounds of an inner loop depend on '{counter}'"
    CONDITIONAL_LOOP = "an inner loop runs under a condition that depends on '{counter}'"
    IMPERFECT = "the loop over '{counter}' has statements of its own beside its inner loop"
    INDIVISIBLE = "dependences tie the statements of the loop over '{counter}' together"
    AFTER_TILES = "the step {name} must come before the tiles"
    LOST_BETWEEN_TILES = "no element can hold '{name}' from one tile over '{counter}' to the next"
    VECTORIZED_ALREADY = "LLVM vectorizes it already"
    STAYS_SCALAR = "LLVM would leave it scalar even with its arrays apart and its invariants in registers"
    NOT_KNOWN_READABLE = (
        "it can leave early, and '{name}' may end before its bound, which no array or container rules out"
    )
    NOT_A_SEARCH = "it can leave early, and changes something before it does"
    EXTREME_AND_STORES = "beside its minimum or maximum, it stores what vectors would have to take back"
    MATHS_CALL = "it calls '{name}', which has no vector form with the same bits"
    ERRNO_ORDER = "its calls set errno to different values, so they must keep their order"
    NO_WIDER_VERSION = "the build is not for an x86-64 that may use AVX2 where it finds it"
    PARALLEL_LOOP = "a parallel loop is rewritten only to run independent iterations side by side"
    NO_REWRITE_GAIN = "no rewrite is expected to gain"
    HINT_GAINS_MORE = "a hint for the loop at line {at} is expected to gain more"
    IN_A_REWRITE = "it is part of the nest at line {at}, which is rewritten"
    INNER_REWRITE = "a nest inside it is rewritten, which gains as much"

    # Stored rewrites
    HAS_COPY = "it is rewritten already"
    BESIDE_A_COPY = "it holds or lies in the nest at line {at}, which is rewritten already"
    INCLUDED_IN_CLASS = "its file is included inside a class, where a copy can't stand"
    SHARES_ITS_LINE = "another statement follows it on its last line"
    HIDDEN_BY_MACRO = "'{name}' doesn't mean the same everywhere, so no test could keep a copy true to it"
    ASSERTED_AFTER = "an assertion may read '{name}' after it, which a copy wouldn't have set"
    STATIC_IN_A_COPY = "a copy would take the address of '{name}', which slows its other users"
    COPY_FAILS = "its copy doesn't compile or would never run: {cause}"
    NOT_TIMED = "it can't be timed: {cause}"
    REWRITE_NOT_FASTER = "no rewrite was measurably faster"

    # Trial compiles
    IGNORED = "LLVM would ignore the hint {schedule}"
    TRIAL_FAILED = "the file doesn't compile with hints: {cause}"
    SLOW_TO_COMPILE = "the hint {schedule} makes the file over {factor} times as slow to compile"
    AMONG_THE_SLOW = (
        "the hint {schedule} is among many that make the file over {factor} times as slow to compile"
    )

    # Policies
    NOT_ASKED = "no change was asked for"
    NOT_CONFIDENT = "the model isn't confident of a gain of 5% or more"
    SLOWER_WHEN_SHORT = "a hint should gain on long runs and lose on short ones; a profile or `tune` can tell"
    NOT_TRAINED = "the model wasn't trained for {isa}"
    NO_MACHINE_CODE = "its machine code can't be found"
    NOT_PLANNED = "the plan has no hint for it"
    PLANNED_FOR_ANOTHER = "the plan is for {planned}, not {isa}"
    NOT_FASTER = "no hint was measurably faster"
    SLOWER_AT_SOME_SIZE = "what was faster on the whole was over 10% slower at some size"
    OTHER_BITS = "on made-up data, no change gave the same bits"
    NO_ESTIMATED_GAIN = "no hint is estimated to gain 10%"
    NOT_WORTH_A_BLOCK = (
        "the hint {schedule} would gain only {gain:.0%}, too little for a block of conditions in a file with"
        " no other hint"
    )
    NO_ESTIMATE = "its code has no estimate"

    # Measuring
    BAD_KERNEL = "line {at}: {cause}"
    NOT_ONE_LOOP = "it has {count} innermost loops, not one"
    NOTHING_LEGAL = "no hint is allowed"
    KERNEL_CHOICE_DIFFERS = "LLVM makes another choice for the kernel than for the loop in its own source"
    KERNEL_CODE_DIFFERS = "the kernel's machine code is unlike the loop's in its own source"
    KERNEL_SLOW_TO_COMPILE = "it takes over {seconds} s to compile"
    KERNEL_COMPILE_FAILED = "clang failed: {output}"
    KERNEL_LINK_FAILED = "it doesn't link: {output}"
    KERNEL_OUT_OF_BOUNDS = "on made-up data it reaches outside its buffers"
    KERNEL_UNDEFINED = "on made-up data it is undefined"
    KERNEL_TIMED_OUT = "it ran out of time"
    KERNEL_CRASHED = "it crashed (status {status})"
    CPU_CANT_RUN = "this CPU can't run the instructions that these flags ask for"
    MACHINE_BUSY = "the machine was too busy to time it"

    # Making a kernel of a loop
    LARGE_LOCAL = "it uses '{name}', a local struct of over {limit} bytes"
    OBJECTS_IN_KERNEL = "it copies whole objects"
    UNSET_IN_KERNEL = "it reads a value that is never set"
    INFINITY_IN_KERNEL = "it computes with an infinity"
    POINTERS_IN_KERNEL = "it computes with pointers"
    SHORT_ARRAYS = "its arrays are shorter than the trip counts that are tried"
    LARGE_ARRAYS = "its arrays are too large"
    INDEX_OUT_OF_RANGE = "its indices can't be kept in range"
    LARGE_STRIDE = "its stride is too large"
    CHANGING_POINTERS = "it follows pointers that change as it runs"
    OWN_ARRAY = "it indexes an array of its own"
    NO_RESULT = "it has no result"
    RUNS_TOO_LONG = "it runs too long"
    NO_SIZES = "no sizes were found that it could run at"
    MANY_VARIABLES = "it uses too many of its function's variables"
    NOT_MOVABLE = "its text doesn't compile apart from its function: {cause}"
    OUTER_MOVES_NOTHING = "an outer loop moves none of its accesses"
    OUTER_NOT_COUNTED = "an outer loop isn't counted"
    OUTER_SETS_TRIPS = "its trip count changes with an outer loop"
    OUTER_IRREGULAR = "an outer loop moves it irregularly"
    OUTER_HAS_WORK = "an outer loop has work of its own"
    FOREIGN_TARGET = "it is built for a target that this machine may not run"

    # Translating a function. These follow its name.
    VARIADIC = "takes variable arguments"
    NO_BODY = "has no body"
    ANONYMOUS_MEMBER = "uses a member of an anonymous struct or union"
    PACKED = "uses a bit-field or a packed struct"
    BAD_DECLARATION = "rests on a declaration with an error"
    THREAD_LOCAL = "uses a thread-local variable"
    NOT_FINITE = "has a constant that isn't finite"
    USES = "uses {what}"
    CONSTRUCT = "has a construct on line {at} that isn't supported"
    TOO_MANY_TOKENS = (
        "has {count} tokens with its macros and the declarations that it needs, and the limit is {limit}"
    )
    FAR_TOO_MANY_TOKENS = "is far over the limit of {limit} tokens"

    def __call__(self, line: int = 0, **facts: object) -> "Refusal":
        return Refusal(self, line, tuple(facts.items()))


@dataclass(frozen=True)
class Refusal:
    """Made by calling its reason, as in `Reason.NOT_TRAINED(isa="NEON")`."""

    reason: Reason
    line: int = 0
    """Of what caused it, if that is known."""
    facts: tuple[tuple[str, object], ...] = ()

    def __str__(self) -> str:
        return self.reason.value.format(**dict(self.facts))


class RefusedError(Exception):
    """Carries a refusal out of a deep analysis."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal)
        self.refusal = refusal
