"""Shapes that codecs and numerical libraries are full of: long bodies, mixed precision, state in memory."""

from random import Random

from neurovec.loop_gen.builder import Builder, block
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, inputs, related, store
from neurovec.loop_gen.terms import ANY, FLOATS, NARROW, Term, expression, literal, promoted


def _coefficient(b: Builder, type_: str) -> str:
    """A constant, a parameter, or a field that has to be read again after every store."""
    way = b.rng.choice(("constant", "parameter", "field"))
    if way == "constant":
        return literal(b.rng, type_)
    return (b.scalar(type_) if way == "parameter" else b.table(type_, "0", 64)).text


@family()
def context_fields(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY + FLOATS * 3)
    fields = [b.table(related(b, type_), "0", 64) for _ in range(rng.choice((1, 1, 2, 3)))]
    value = expression(rng, [*inputs(b, type_, (0, 1, 1, 1, 2), odd=0.15), *fields], rng.choice((0, 0, 1)))
    if rng.random() < 0.15:
        b.body.append(f"{b.table(promoted([value]), '0', 64, written=True)} += {value};")
    else:
        emit(b, value, type_, odd=0.15)


@family()
def fixed_point(b: Builder, rng: Random) -> None:
    type_, shift = rng.choice(("int32_t", "int32_t", "int16_t")), rng.choice((15, 16, 24, 31, 32))
    source = b.array(type_, stride := rng.choice((1, 1, 1, 2)))
    taps = rng.choice((1, 1, 2, 2, 4, 8))
    weights = [element(b, type_) if taps < 3 and stride == 1 else _coefficient(b, type_) for _ in range(taps)]
    products = " + ".join(f"(int64_t){source[k]} * {weight}" for k, weight in enumerate(weights))
    rounding = rng.choice(("", f" + (1ll << {shift - 1})"))
    amount = b.scalar("int32_t", "9") if rng.random() < 0.3 else shift
    value = Term(f"(int32_t)(({products}{rounding}) >> {amount})", "int32_t")
    if rng.random() < 0.2:
        b.body.append(f"{b.accumulator(rng.choice(('int32_t', 'int64_t')))} += {value};")
    else:
        emit(b, formula(b, [value, *inputs(b, type_, (0, 0, 1))], 0), type_)


@family()
def mixed_precision(b: Builder, rng: Random) -> None:
    work = rng.choice((*FLOATS, "double"))
    samples = rng.choice(("int16_t", "int32_t", "uint8_t", "uint16_t", "float", "float", "float", "double"))
    count = rng.choice((1, 1, 1, 2, 3))
    source, out = b.array(samples, count), rng.choice((*FLOATS, "float", "int16_t", "int32_t"))
    target = b.array(out, count, written=True)
    gain = f"(({work}){b.counter} / 2048)" if rng.random() < 0.2 else _coefficient(b, work)
    form = rng.choice(("({} * {})", "({} * {})", "({} * {} + 0.5)", "({} / (1 + {}))", "({} - {})"))
    for k in range(count):
        b.body.append(store(b, target[k], Term(form.format(f"({work}){source[k]}", gain), work)))


@family()
def modes(b: Builder, rng: Random) -> None:
    """Branches on a setting that stays the same throughout."""
    type_ = rng.choice(ANY + NARROW)
    value = b.local(formula(b, inputs(b, type_, (1, 1, 2))), type_ if type_ in FLOATS else "int32_t")
    for _ in range(rng.choice((1, 1, 2, 3))):
        is_on = b.scalar("int32_t", rng.choice("01")) if rng.random() < 0.7 else b.table("int32_t", "0", 64)
        b.body += block(f"if ({is_on} > 0)", [f"{value} = {expression(rng, [value], rng.randint(1, 2))};"])
    emit(b, value, related(b, type_), odd=0.2)


@family()
def transforms(b: Builder, rng: Random) -> None:
    """One row or column of a small cosine or Fourier transform in each iteration."""
    type_, size = rng.choice(("int16_t", "int16_t", "int32_t", "float", "double")), rng.choice((4, 4, 4, 8))
    work = type_ if type_ in FLOATS else "int32_t"

    def line(written: bool) -> list[Term]:
        if rng.random() < 0.6:
            packed = b.array(type_, size, written=written)
            return [packed[k] for k in range(size)]
        return [b.array(type_, written=written)[0] for _ in range(size)]

    values = line(written=False)
    for _ in range(rng.choice((1, 2, 2))):
        rng.shuffle(values)
        turned = "({} * {})" if work in FLOATS else "({} * {} >> 8)"
        pairs = [
            (a, turned.format(c, literal(rng, work)) if rng.random() < 0.4 else c)
            for a, c in zip(values[::2], values[1::2], strict=True)
        ]
        values = [b.local(f"{a} {sign} {c}", work) for a, c in pairs for sign in "+-"]
    b.body += [store(b, target, value, update=0) for target, value in zip(line(True), values, strict=True)]


@family()
def pixel_formats(b: Builder, rng: Random) -> None:
    """Bit fields to channels and back, sometimes through a clipped matrix."""
    widths = rng.choice(((5, 6, 5), (4, 4, 4, 4), (5, 5, 5, 1), (8, 8, 8), (8, 8, 8, 8), (8, 8, 8, 2)))
    word_type = "uint16_t" if sum(widths) <= 16 else "uint32_t"
    fields = [(sum(widths[:k]), bits) for k, bits in enumerate(widths)]
    size = rng.choice((len(widths), 4))
    if rng.random() < 0.5:
        word = b.local(element(b, word_type), word_type)
        parts = [b.local(f"({word} >> {at} & {2**bits - 1}) << {8 - bits}", "int32_t") for at, bits in fields]
    else:
        pixel = b.array("uint8_t", size)
        parts = [b.local(pixel[k], "int32_t") for k in range(len(widths))]
    if rng.random() < 0.5:
        sums = [" + ".join(f"{part} * {_coefficient(b, 'int16_t')}" for part in parts[:2]) for _ in parts]
        parts = [b.local(f"clip(({total}) >> 6, 0, 255)", "int32_t") for total in sums]
    if rng.random() < 0.4:
        packed = (f"(uint32_t){x} >> {8 - bits} << {at}" for x, (at, bits) in zip(parts, fields, strict=True))
        b.body.append(f"{element(b, word_type, written=True)} = {' | '.join(packed)};")
    else:
        target = b.array("uint8_t", size, written=True)
        b.body += [f"{target[k]} = {parts[k] if parts[k:] else 255};" for k in range(size)]


@family()
def vector_updates(b: Builder, rng: Random) -> None:
    """The copies, fills and scaled sums of numerical code, often several to a loop."""
    type_ = rng.choice(("double", "double", "double", "float", "float", "int32_t", "int64_t"))
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
        x, y = element(b, type_, odd=0.25), element(b, type_, written=True, odd=0.25)
        a = _coefficient(b, type_)
        form = rng.choice(
            ("{y} = {x}", "{y} = {a}", "{y} *= {a}", "{y} += {a} * {x}", "{y} = {a} * {x}", "{y} -= {x}")
        )
        b.body.append(form.format(x=x, y=y, a=a) + ";")
