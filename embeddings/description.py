"""Everything that a model is told about a loop, as plain data."""

from dataclasses import dataclass

ANY_CPU = ""
ALIASED_BYTES = 1024
"""Steps of a multiple of this fall into a few sets of the cache, so each misses it."""

Context = tuple[str, str, str]
"""Two leaves of a syntax tree, with the path between them in the middle."""


@dataclass(frozen=True)
class MachineCode:
    """What a loop was compiled to."""

    lanes: int
    """How many of the source's iterations one pass of the main loop does."""
    instructions: dict[str, int]
    """The main loop's instructions, counted by mnemonic and kind of operands."""
    tails: tuple[tuple[int, int], ...]
    """The lanes and the length of each loop that takes what is left over, widest first."""
    setup: int
    """Instructions around the loops: checks, broadcasts and the end of a reduction."""

    @property
    def size(self) -> int:
        """The number of instructions in all."""
        return sum(self.instructions.values()) + sum(length for _, length in self.tails) + self.setup


@dataclass(frozen=True)
class Description:
    contexts: list[Context]
    counts: dict[str, float | int | bool]
    """How often each kind of access and operation occurs in one iteration."""
    narrowest: int
    widest: int
    """The smallest and the largest element size, in bytes."""
    largest_stride: int
    """The largest of the strides that are small constants, in elements."""
    trip_count: int | None
    isa: str
    vector_bytes: int
    llvm_width: int
    llvm_interleave: int
    code: MachineCode
    """What LLVM makes of it without a hint."""
    inner_contexts: int = 0
    """How many of the contexts, from the first on, are the innermost loop's."""
    cpu: str = ANY_CPU
    """The family of CPUs that it is to run on."""
    usual_trips: int | None = None
    """The mean trip count in a profile, if it isn't a constant."""
    ir: str = ""
    """The loop's LLVM IR, if the model reads IR. It is never stored."""

    def may_wait_for_memory(self, width: int) -> bool:
        """Whether a walk down columns could undo the gain of this width. Kernels are timed in the cache."""
        is_open = "load unknown stride" in self.counts or "store unknown stride" in self.counts
        return "aliased stride" in self.counts or (is_open and width == 1 < self.llvm_width)


@dataclass(frozen=True)
class NestDescription:
    contexts: list[Context]
    """Of its statements, with macros expanded and calls inlined."""
    features: dict[str, float]
    candidates: dict[str, dict[str, float]]
    """The features of each legal schedule, in the cost rule's order."""
