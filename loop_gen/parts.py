"""Pieces that every family draws on, so that shapes combine rather than repeat."""

from collections.abc import Sequence

from neurovec.loop_gen.builder import Builder
from neurovec.loop_gen.terms import ANY, FLOATS, Term, converted, expression, promoted


def related(b: Builder, type_: str) -> str:
    """Pick a type for another operand: usually the same one, as in real code."""
    if b.rng.random() < 0.75:
        return type_
    return b.rng.choice(
        [other for other in ANY if (other in FLOATS) == (type_ in FLOATS) or b.rng.random() < 0.2]
    )


def element(b: Builder, type_: str, *, written: bool = False, odd: float = 0.08) -> Term:
    """An element of a new buffer: contiguous, or with chance `odd` reached in some other way."""
    rng = b.rng
    if rng.random() >= odd:
        return b.array(type_, written=written)[0]
    way = rng.choice(("stride", "stride", "field", "reverse", "column", "indexed"))
    if way == "column":
        return b.column(type_, written=written)
    if way == "indexed":
        return indexed(b, type_, written=written)
    size = -1 if way == "reverse" else rng.choice((2, 2, 3, 4, 4, 6, 8))
    return b.array(type_, size, written=written, struct=way == "field")[rng.randrange(abs(size))]


def indexed(b: Builder, type_: str, *, written: bool = False) -> Term:
    index_type = b.rng.choice(("int32_t", "int32_t", "uint16_t", "uint8_t", "int16_t", "uint32_t", "int64_t"))
    size = 256 if index_type == "uint8_t" else b.rng.choice((256, 1024, 4096))
    return b.table(type_, b.array(index_type, values=(0, size - 1))[0], size, written=written)


def inputs(b: Builder, type_: str, counts: Sequence[int] = (1, 1, 2, 2, 3), odd: float = 0.08) -> list[Term]:
    return [element(b, related(b, type_), odd=odd) for _ in range(b.rng.choice(counts))]


def formula(b: Builder, operands: Sequence[Term], extra: int | None = None) -> Term:
    """An expression in the operands, sometimes with an invariant."""
    invariants = [b.scalar(operands[0].type)] if b.rng.random() < 0.3 else []
    return expression(b.rng, [*operands, *invariants], extra)


def store(b: Builder, target: Term, value: Term, update: float = 0.2) -> str:
    updates = ("+=", "+=", "-=") if target.is_float else ("+=", "+=", "-=", "^=", "|=")
    sign = b.rng.choice(updates) if b.rng.random() < update else "="
    return f"{target} {sign} {converted(b.rng, value, target.type)};"


def sum_or_emit(b: Builder, value: Term, type_: str) -> None:
    if b.rng.random() < 0.3:
        b.body.append(f"{b.accumulator(promoted([value]))} += {value};")
    else:
        emit(b, value, related(b, type_))


def emit(b: Builder, value: Term, type_: str, odd: float = 0.08) -> None:
    """Store a value in a new buffer."""
    b.body.append(store(b, element(b, type_, written=True, odd=odd), value))
