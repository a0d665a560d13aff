"""Everything that a model is told about a loop, as plain data."""

from dataclasses import dataclass

ANY_CPU = ""

Context = tuple[str, str, str]
"""Two leaves of a syntax tree, with the path between them in the middle."""


@dataclass(frozen=True)
class MachineCode:
    """What a loop was compiled to."""

    lanes: int
    """How many of the source's iterations one pass of the main loop does."""
    instructions: dict[str, int]
    """Those of the main loop, by mnemonic and kind of operands."""
    tails: tuple[tuple[int, int], ...]
    """The lanes and the length of each loop that takes what is left over, widest first."""
    setup: int
    """Instructions around the loops: checks, broadcasts and the end of a reduction."""

    @property
    def size(self) -> int:
        """In instructions."""
        return sum(self.instructions.values()) + sum(length for _, length in self.tails) + self.setup


@dataclass(frozen=True)
class Description:
    contexts: list[Context]
    counts: dict[str, float]
    """How often each kind of access and operation occurs in one iteration."""
    narrowest: int
    widest: int
    """Element sizes in bytes."""
    largest_stride: int
    """In elements, among the strides that are small constants."""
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
    """The mean from a profile, if the trip count isn't a constant."""
    ir: str = ""
    """Only for a model that reads it. It is never stored."""
