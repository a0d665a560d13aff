"""Loops whose data is packed, strided, mirrored or reached through an index."""

from random import Random

from neurovec.loop_gen.builder import Builder, block
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, indexed, inputs, related, store, sum_or_emit
from neurovec.loop_gen.terms import (
    ANY,
    FLOATS,
    INTEGERS,
    NARROW,
    Term,
    condition,
    converted,
    expression,
    literal,
    promoted,
)


@family()
def byte_packing(b: Builder, rng: Random) -> None:
    count = rng.choice((2, 2, 3, 4, 4, 8))
    type_ = "uint64_t" if count == 8 else rng.choice(("uint32_t", "uint16_t" if count == 2 else "uint32_t"))
    shifts = [8 * k for k in range(count)][:: rng.choice((1, -1))]
    if rng.random() < 0.5:
        source = b.array("uint8_t", count)
        word = " | ".join(f"({type_}){source[k]} << {shift}" for k, shift in enumerate(shifts))
        emit(b, formula(b, [b.local(word, type_)], rng.choice((0, 0, 1))), related(b, type_))
    else:
        value = b.local(
            converted(rng, formula(b, inputs(b, type_, (1,)), rng.choice((0, 0, 1))), type_), type_
        )
        target = b.array("uint8_t", count, written=True)
        b.body += [f"{target[k]} = (uint8_t)({value} >> {shift});" for k, shift in enumerate(shifts)]


@family()
def strided(b: Builder, rng: Random) -> None:
    type_, strides = rng.choice(ANY), (1, 2, 2, 3, 4, 4, 5, 8, 12)
    source = b.array(type_, stride := rng.choice(strides))
    picked = [source[k] for k in sorted(rng.sample(range(stride), min(stride, rng.choice((1, 1, 2, 3)))))]
    target = b.array(
        related(b, type_), out := rng.choice(strides[stride == 1 :] + (1,) * 6 * (stride > 1)), written=True
    )
    for k in sorted(rng.sample(range(out), min(out, rng.choice((1, 1, 2))))):
        b.body.append(store(b, target[k], formula(b, picked)))


@family()
def channels(b: Builder, rng: Random) -> None:
    """Interleave, separate or reorder planes."""
    type_, count = rng.choice(NARROW * 2 + ANY), rng.choice((2, 2, 3, 3, 4, 4, 6))
    way, out = rng.choice(("weave", "split", "shuffle")), related(b, type_)
    packed = None if way == "weave" else b.array(type_, count)
    values = [packed[k] if packed else b.array(type_)[0] for k in range(count)]
    size = count if way == "split" else rng.choice((count, count, count + 1))
    target = None if way == "split" else b.array(out, size, written=True)
    if way == "shuffle":
        values = [b.local(value, type_) for value in rng.sample(values, count)]
    step = rng.choice((0, 0, 1))
    for k in range(size):
        value = expression(rng, [values[k]], step) if k < count else Term(literal(rng, out), out)
        b.body.append(store(b, target[k] if target else b.array(out, written=True)[0], value, update=0))


@family()
def colour_matrix(b: Builder, rng: Random) -> None:
    type_ = rng.choice(("uint8_t", "uint8_t", "uint8_t", "uint16_t", "int16_t", "float"))
    count = rng.choice((3, 4))
    work = "float" if type_ == "float" else "int32_t"
    pixel = b.array(type_, count, struct=rng.random() < 0.3) if rng.random() < 0.7 else None
    parts = [b.local(pixel[k] if pixel else b.array(type_)[0], work) for k in range(3)]
    outputs = rng.choice((1, 1, 2, 3, 3))
    packed = b.array(type_, count, written=True) if outputs == 3 and rng.random() < 0.6 else None
    wrapper = "({})" if work == "float" else rng.choice(("(({} + 128) >> 8)", "clip(({}) >> 7, 0, 255)"))
    for k in range(outputs):
        value = Term(wrapper.format(" + ".join(f"{literal(rng, work)} * {part}" for part in parts)), work)
        b.body.append(store(b, packed[k] if packed else b.array(type_, written=True)[0], value, update=0))


@family()
def structs(b: Builder, rng: Random) -> None:
    type_, size = rng.choice(ANY + FLOATS), rng.choice((2, 3, 3, 4, 4, 5, 6, 8))
    updates = rng.random() < 0.6
    items = b.array(type_, size, struct=True, written=updates)
    fields = [items[k] for k in range(size)]
    others = inputs(b, type_, (0, 0, 1))
    for target in fields[: rng.randint(1, min(size, 4))]:
        value = formula(b, rng.sample(fields, rng.randint(1, 2)) + others, rng.choice((0, 1, 1)))
        b.body.append(store(b, target if updates else element(b, type_, written=True), value, update=0.4))


@family()
def butterflies(b: Builder, rng: Random) -> None:
    """Complex and paired arithmetic."""
    type_, struct = rng.choice((*FLOATS, "float", "int32_t", "int16_t")), rng.random() < 0.4
    left, right = b.array(type_, 2, struct=struct), b.array(type_, 2, struct=struct, shared=True)
    scale = "" if type_ in FLOATS else " >> 8"
    forms = rng.choice(
        (
            ("({0} * {2} - {1} * {3})" + scale, "({0} * {3} + {1} * {2})" + scale),
            ("{0} + {2}", "{1} - {3}"),
            ("{0} + {2}", "{1} + {3}", "{0} - {2}", "{1} - {3}"),
            ("({0} * {0} + {1} * {1})" + scale,),
            ("{0} * {2}", "{1} * {2}"),
        )
    )
    values = [
        b.local(form.format(left[0], left[1], right[0], right[1]), promoted([left[0]])) for form in forms
    ]
    for start in range(0, len(values), 2):
        pair = values[start : start + 2]
        target = b.array(type_, len(pair), written=True)
        b.body += [store(b, target[k], value, update=0.1) for k, value in enumerate(pair)]


@family()
def gather(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    found = [indexed(b, type_) for _ in range(rng.choice((1, 1, 1, 2)))]
    value = formula(b, found + inputs(b, type_, (0, 0, 1)))
    sum_or_emit(b, value, type_)


@family()
def lookup_table(b: Builder, rng: Random) -> None:
    type_, count = rng.choice(INTEGERS + FLOATS), rng.choice((1, 1, 2, 3, 4))
    source = b.array(rng.choice(("uint8_t", "uint8_t", "uint16_t", "uint32_t")), count)
    keys = [source[k] if source.type == "uint8_t" else f"({source[k]} >> {k}) & 255" for k in range(count)]
    entries = [b.table(type_, key, 256) for key in keys]
    if count > 1 and rng.random() < 0.4:
        target = b.array(type_, count, written=True)
        b.body += [store(b, target[k], entry, update=0) for k, entry in enumerate(entries)]
    else:
        emit(b, formula(b, entries, rng.choice((0, 0, 1))), related(b, type_))


@family()
def scatter(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    value = formula(b, inputs(b, type_, (1, 1, 2))) if rng.random() < 0.8 else b.counter
    line = store(b, indexed(b, type_, written=True), value, update=0)
    b.body += block(f"if ({condition(rng, element(b, type_))})", [line]) if rng.random() < 0.25 else [line]


@family()
def columns(b: Builder, rng: Random) -> None:
    """Transposes and matrix products."""
    type_, way = rng.choice(ANY + FLOATS), rng.choice(("read", "write", "both", "sum"))
    first = element(b, type_) if way == "write" else b.column(type_)
    value = formula(b, [first, *inputs(b, type_, (0, 1))], rng.choice((0, 0, 1)))
    if way == "sum":
        b.body.append(f"{b.accumulator(promoted([value]))} += {value};")
    else:
        b.body.append(
            store(
                b, element(b, type_, written=True) if way == "read" else b.column(type_, written=True), value
            )
        )


@family()
def mirrored(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    stride = rng.choice((-1, -1, -1, -2, -3))
    operands = [b.array(type_, stride)[0], *inputs(b, type_, (0, 0, 1))]
    for _ in range(rng.choice((1, 1, 2))):
        target = b.array(related(b, type_), rng.choice((1, -1)), written=True)[0]
        b.body.append(store(b, target, formula(b, operands)))
