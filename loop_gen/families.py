"""What loops do. Each family is one theme; types, access patterns, nesting and style vary within it."""

from collections.abc import Callable
from random import Random

from neurovec.loop_gen.builder import Builder, block
from neurovec.loop_gen.parts import element, emit, formula, indexed, inputs, related, store
from neurovec.loop_gen.terms import (
    ANY,
    FLOATS,
    INTEGERS,
    NARROW,
    WIDE,
    Term,
    condition,
    converted,
    expression,
    literal,
    promoted,
)

FAMILIES: dict[str, Callable[[Random], Builder]] = {}


def family(
    nested: bool | None = None, fixed: bool | None = None
) -> Callable[[Callable[[Builder, Random], None]], None]:
    def register(write: Callable[[Builder, Random], None]) -> None:
        def build(rng: Random) -> Builder:
            builder = Builder(rng, nested, fixed)
            write(builder, rng)
            return builder

        FAMILIES[write.__name__] = build

    return register


@family()
def elementwise(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    operands = inputs(b, type_)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        emit(b, formula(b, rng.sample(operands, rng.randint(1, len(operands)))), related(b, type_))


@family()
def in_place(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    for _ in range(rng.choice((1, 1, 1, 2))):
        target = element(b, type_, written=True, odd=0.25)
        if rng.random() < 0.15:
            b.body.append(f"{target} = {b.scalar(type_)};")
        else:
            value = formula(b, [target, *inputs(b, type_, (0, 0, 1))], rng.randint(1, 3))
            b.body.append(store(b, target, value, update=0))


@family()
def conversion(b: Builder, rng: Random) -> None:
    emit(b, formula(b, inputs(b, rng.choice(ANY), (1, 1, 1, 2)), rng.choice((0, 0, 1, 2))), rng.choice(ANY))


@family()
def saturation(b: Builder, rng: Random) -> None:
    value = formula(b, inputs(b, rng.choice((*NARROW, "int32_t", "int32_t", "float"))))
    type_, low, high = rng.choice((("uint8_t", 0, 255), ("int16_t", -32768, 32767), ("uint16_t", 0, 1023)))
    level = b.local(converted(rng, value, "int32_t"), "int32_t")
    if rng.random() < 0.4:
        b.body += [f"if ({level} < {low}) {level} = {low};", f"else if ({level} > {high}) {level} = {high};"]
    else:
        level = Term(
            rng.choice(("clip({}, {}, {})", "MIN(MAX({}, {}), {})")).format(level, low, high), "int32_t"
        )
    emit(b, level, type_)


@family()
def bit_twiddling(b: Builder, rng: Random) -> None:
    type_ = rng.choice(("uint8_t", "uint16_t", "uint32_t", "uint32_t", "uint64_t"))
    bits = int(type_[4:-2])
    word = b.local(
        formula(b, inputs(b, type_, (1, 1, 2)), 0) if rng.random() < 0.3 else element(b, type_), type_
    )
    for _ in range(rng.randint(1, 4)):
        shift = rng.randint(1, bits - 1)
        forms = [
            f"{word} ^ ({word} >> {shift})",
            f"({word} << {shift}) | ({word} >> {bits - shift})",
            f"{word} * {rng.getrandbits(min(bits, 31)) | 1}u",
            f"(({word} & {rng.getrandbits(bits - 1)}u) << 1) | ({word} >> {shift} & 1)",
            f"{word} >> ({word} & 7)",
            f"__builtin_bswap{bits}({word})" if bits > 8 else f"~{word}",
            f"__builtin_{rng.choice(('popcountll', 'popcountll', 'clzll'))}({word} | 1)",
        ]
        b.body.append(f"{word} = {rng.choices(forms, (3, 3, 2, 2, 1, 2, 1))[0]};")
    emit(b, word, related(b, type_))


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
    type_, count = (
        rng.choice(("uint8_t", "uint8_t", "uint8_t", "uint16_t", "int16_t", "float")),
        rng.choice((3, 4)),
    )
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
    if rng.random() < 0.3:
        b.body.append(f"{b.accumulator(promoted([value]))} += {value};")
    else:
        emit(b, value, related(b, type_))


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
def selection(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    operands = [
        b.local(term, term.type) if rng.random() < 0.6 else term for term in inputs(b, type_, (1, 2, 2, 3))
    ]
    value = formula(b, operands[-1:])
    for _ in range(rng.choice((1, 1, 2, 3))):
        other = (
            expression(rng, [rng.choice(operands)])
            if rng.random() < 0.7
            else Term(literal(rng, type_), type_)
        )
        test = condition(rng, rng.choice(operands), operands[0] if len(operands) > 1 else None)
        value = Term(f"({test} ? {other} : {value})", promoted([other, value]))
    emit(b, value, related(b, type_))


@family()
def guarded_store(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    target = element(b, type_, written=True, odd=0.15)
    operands = inputs(b, type_, (0, 1, 1, 2)) or [target]
    test = condition(rng, rng.choice((operands[0], element(b, rng.choice(("uint8_t", type_))))), target)
    value = formula(b, operands) if rng.random() < 0.7 else Term(literal(rng, type_), type_)
    b.body += block(f"if ({test})", [store(b, target, value)])


@family()
def branches(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    operands = inputs(b, type_, (1, 2, 2, 3))
    targets = [element(b, related(b, type_), written=True) for _ in range(rng.choice((1, 2, 2, 3)))]

    def arm(depth: int) -> list[str]:
        if depth and rng.random() < 0.25:
            return decision(depth - 1)
        chosen = rng.sample(targets, rng.randint(1, min(2, len(targets))))
        return [store(b, target, expression(rng, rng.sample(operands, 1))) for target in chosen]

    def decision(depth: int) -> list[str]:
        test = condition(rng, rng.choice(operands))
        if rng.random() < 0.2:
            test = f"({test}) {rng.choice(('&&', '||'))} ({condition(rng, rng.choice(operands))})"
        return block(f"if ({test})", arm(depth)) + (block("else", arm(depth)) if rng.random() < 0.7 else [])

    for _ in range(rng.choice((1, 1, 2))):
        b.body += decision(1)


@family()
def integer_sum(b: Builder, rng: Random) -> None:
    operands = inputs(b, rng.choice(INTEGERS), odd=0.15)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        value = formula(b, operands)
        total = b.accumulator(rng.choice((promoted([value]), rng.choice(WIDE), operands[0].type)))
        b.body.append(
            f"{total} {rng.choice(('+=', '+=', '+=', '+=' if total.is_float or value.is_float else '^='))} {value};"
        )
    if rng.random() < 0.2:
        emit(b, formula(b, operands), operands[0].type)


@family()
def block_distance(b: Builder, rng: Random) -> None:
    """Narrow integers widened into a sum, as in motion search and correlation."""
    type_ = rng.choice(NARROW)
    left, right = element(b, type_), element(b, type_)
    form = rng.choice(
        ("abs({0} - {1})", "({0} - {1}) * ({0} - {1})", "{0} * {1}", "({0} * {1}) >> 4", "{0} * {0}")
    )
    total = b.accumulator(rng.choice(("int32_t", "int32_t", "uint32_t", "int64_t", "uint64_t")))
    b.body.append(f"{total} += {form.format(left, right)};")
    if rng.random() < 0.25:
        b.body.append(f"{b.accumulator('int32_t')} += {left} - {right};")


@family()
def counting(b: Builder, rng: Random) -> None:
    operands = inputs(b, rng.choice(ANY), (1, 1, 2), odd=0.15)
    for _ in range(rng.choice((1, 1, 2))):
        test, total = (
            condition(rng, operands[-1], operands[0] if operands[1:] else None),
            b.accumulator(rng.choice(WIDE)),
        )
        amount = converted(rng, formula(b, operands[:1]), total.type)
        forms = (f"if ({test}) {total}++;", f"{total} += ({test}) != 0;", f"if ({test}) {total} += {amount};")
        b.body.append(rng.choice((*forms, f"if ({test}) {total} = 1;", f"{total} |= ({test}) != 0;")))


@family()
def extremes(b: Builder, rng: Random) -> None:
    type_ = rng.choice(INTEGERS)
    source = formula(
        b, [element(b, type_, odd=0.15) for _ in range(rng.choice((1, 1, 2)))], rng.choice((0, 0, 1))
    )
    value = b.local(source, rng.choice((type_, promoted([source]))))
    for sign, name in rng.sample(((">", "MAX"), ("<", "MIN")), rng.choice((1, 1, 2))):
        best = b.accumulator(value.type, "100")
        b.body.append(
            rng.choice(
                (f"if ({value} {sign} {best}) {best} = {value};", f"{best} = {name}({best}, {value});")
            )
        )
    if rng.random() < 0.2:
        emit(b, value, type_)


@family()
def float_sum(b: Builder, rng: Random) -> None:
    type_ = rng.choice(FLOATS)
    operands = inputs(b, rng.choice((type_, type_, type_, "int16_t")), odd=0.2)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        line = f"{b.accumulator(related(b, type_) if operands[0].is_float else type_)} += {formula(b, operands)};"
        b.body.append(f"if ({condition(rng, operands[0])}) {line}" if rng.random() < 0.15 else line)
    if rng.random() < 0.2:
        emit(b, formula(b, operands), type_)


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
    if rng.random() < 0.3:
        b.body.append(f"{b.accumulator(promoted([value]))} += {value};")
    else:
        emit(b, value, related(b, type_))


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


@family()
def ramp(b: Builder, rng: Random) -> None:
    """Values made from the counter."""
    type_ = rng.choice(ANY)
    position = Term(f"({type_}){b.counter}", type_) if type_ in FLOATS else b.counter
    value = formula(b, [position, *inputs(b, type_, (0, 0, 1))], rng.randint(1, 3))
    if rng.random() < 0.15:
        value = b.table(type_, f"({b.counter} {rng.choice(('>> 1', '* 5', '+ 7'))}) & 255", 256)
    emit(b, value, type_, odd=0.15)


@family()
def division(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    top = formula(b, inputs(b, type_, (1, 1, 2)), rng.choice((0, 1)))
    way = rng.choice(("constant", "constant", "invariant", "varying"))
    if way == "varying":
        bottom = b.array(type_, values=(1, 100))[0].text
    else:
        bottom = b.scalar(type_, "7").text if way == "invariant" else str(rng.choice((3, 10, 100, 255, 1000)))
    sign = "/" if top.is_float or type_ in FLOATS else rng.choice("//%")
    value = Term(f"({top} {sign} {bottom})", promoted([top, Term("", type_)]))
    if value.is_float and rng.random() < 0.3:
        value = Term(f"floor{'f' * (value.type == 'float')}({value})", value.type)
    emit(b, value, related(b, type_))


@family()
def compositing(b: Builder, rng: Random) -> None:
    type_, count = rng.choice(("uint8_t", "uint8_t", "uint16_t", "float")), rng.choice((1, 1, 2, 3, 4))
    source, target = b.array(type_, count), b.array(type_, count, written=True)
    weight = rng.choice((b.scalar(type_), b.array(type_)[0], source[count - 1]))
    alpha = b.local(weight, type_ if type_ == "float" else "int32_t")
    form = "{1} + ({0} - {1}) * {2}"
    if type_ != "float":
        form = "({0} * {2} + {1} * (255 - {2})" + rng.choice((") / 255", " + 128) >> 8"))
    lines = [
        f"{target[k]} = {form.format(source[k], target[k], alpha)};"
        for k in range(count - (count == 4 and rng.random() < 0.5))
    ]
    b.body += (
        block(f"if ({condition(rng, Term(alpha.text, type_))})", lines) if rng.random() < 0.25 else lines
    )
