"""Why a nest is left alone. Every reason is a code, and this is the one place that words it."""

import enum
from dataclasses import dataclass


@enum.unique
class Reason(enum.Enum):
    # The build
    UNKNOWN_TARGET = "neurovec doesn't know this target's instruction set"
    NOT_VECTORIZING = "the build doesn't vectorize: hints need -O2 or -O3"
    LTO_OVERLAP = "inlining at link time could leave it scalar, and the linker would warn"
    COLD = "the profile shows that it hardly runs"

    # Where the loop stands
    IN_A_MACRO = "it comes from a macro or stands in a macro's arguments"
    MARKED_OFF = "a comment marks it off"
    HAS_PRAGMA = "it has a pragma of its own"
    SHIFTS_LINES = "its file uses __LINE__, which a stored hint would shift; the wrapper keeps line numbers"
    NO_LOOP_THERE = "it stands before no innermost loop of this compile"
    EDITED_HINT = "it was edited into something that neurovec does not write"

    # What it holds

    # Floating point
    MULTIPLY_ADD_IN_IR = "clang gives it a floating-point multiply-add, which LLVM may round in two ways"
    NOT_IN_IR = "it can't be found in clang's IR, so it may have a floating-point multiply-add"
    LLVM_REORDERS = "LLVM would have to reorder its floating-point operations"
    NEEDS_FP_REORDER = "{risk}; --fp-reorder allows it"

    # Hints
    NOT_INNERMOST = "a hint reaches only an innermost loop"
    NO_COPY = "it never reaches the vectorizer: it is unused, fully unrolled or turned into a library call"
    LLVM_REFUSES = "LLVM can't vectorize it: {remark}"
    SAME_AS_LLVM = "LLVM already does the same"
    WOULD_BE_IGNORED = "LLVM would ignore the hint"
    STORED_COUNT = (
        "before clang {version}, an edit to the loop could make a stored count above 1 unsafe; the wrapper"
        " can use one"
    )
    LLVM_DISTANCE = (
        "LLVM finds a dependence between iterations, which makes a count above 1 unsafe before clang 22"
    )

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
    NOT_TRAINED = "the model wasn't trained for {isa}"
    NO_MACHINE_CODE = "its machine code can't be found"
    NOT_PLANNED = "the plan has no hint for it"
    PLANNED_FOR_ANOTHER = "the plan is for {planned}, not {isa}"
    NOT_FASTER = "no hint was measurably faster"
    NO_ESTIMATED_GAIN = "no hint is estimated to gain 10%"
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
