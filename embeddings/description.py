"""Everything that a model is told about a loop, as plain data."""

from dataclasses import dataclass

from neurovec.embeddings.paths import Context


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
