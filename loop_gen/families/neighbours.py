"""Loops that read the elements around each one."""

from random import Random

from neurovec.loop_gen.builder import Builder
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, related, sum_or_emit
from neurovec.loop_gen.terms import ANY, FLOATS, NARROW, Term, literal


@family()
def filter_taps(b: Builder, rng: Random) -> None:
    type_ = rng.choice(NARROW + FLOATS * 2 + ("int32_t",) * 2)
    source, work = b.array(type_, rng.choice((1, 1, 1, 2))), type_ if type_ in FLOATS else "int32_t"
    taps = rng.choice((2, 3, 3, 4, 5, 6, 8))
    weights = [b.scalar(work) for _ in range(taps)] if rng.random() < 0.4 else None
    terms = (f"{weights[k] if weights else literal(rng, work)} * {source[k]}" for k in range(taps))
    wrapper = "({})" if type_ in FLOATS else rng.choice(("(({}) >> 8)", "clip(({} + 64) >> 7, 0, 255)"))
    emit(b, Term(wrapper.format(" + ".join(terms)), work), related(b, type_))


@family(nested=True)
def grid_stencil(b: Builder, rng: Random) -> None:
    type_ = rng.choice(NARROW + FLOATS * 2 + ("int32_t",))
    rows = [b.array(type_) for _ in range(rng.choice((2, 3, 3)))]
    points = rng.sample([row[k] for row in rows for k in range(3)], rng.randint(3, 3 * len(rows)))
    emit(b, formula(b, points), related(b, type_))


@family(nested=True, fixed=True)
def tiles(b: Builder, rng: Random) -> None:
    """Rows of a known length, often shorter than LLVM's vectors."""
    type_ = rng.choice(ANY + NARROW)
    value = formula(b, [b.array(related(b, type_), shared=k > 0)[0] for k in range(rng.choice((1, 2, 2)))])
    sum_or_emit(b, value, type_)


@family()
def recurrence(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    if rng.random() < 0.5:
        previous, current = b.accumulator(type_), b.local(element(b, type_), type_)
        emit(b, formula(b, [current, previous]), related(b, type_))
        b.body.append(f"{previous} = {current};")
    else:
        line = b.array(type_, written=True)
        target, source = rng.choice(((16, 0), (8, 0), (4, 0), (4, 0), (2, 0), (0, 1), (0, 1), (0, 4)))
        b.body.append(f"{line[target]} = {line[source]} {rng.choice('+-')} {element(b, type_)};")
