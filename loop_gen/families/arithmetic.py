"""Loops that compute each element on its own."""

from random import Random

from neurovec.loop_gen.builder import Builder, block
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, inputs, related, store
from neurovec.loop_gen.terms import ANY, FLOATS, NARROW, Term, condition, converted, promoted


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
