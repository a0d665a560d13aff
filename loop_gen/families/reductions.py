"""Loops that fold many elements into a few."""

from random import Random

from neurovec.loop_gen.builder import Builder
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, inputs, related
from neurovec.loop_gen.terms import ANY, FLOATS, INTEGERS, NARROW, WIDE, condition, converted, promoted


@family()
def integer_sum(b: Builder, rng: Random) -> None:
    operands = inputs(b, rng.choice(INTEGERS), odd=0.15)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        value = formula(b, operands)
        total = b.accumulator(rng.choice((promoted([value]), rng.choice(WIDE), operands[0].type)))
        is_whole = not (total.is_float or value.is_float)
        b.body.append(f"{total} {rng.choice(('+=', '+=', '+=', '^=' if is_whole else '+='))} {value};")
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
        test = condition(rng, operands[-1], operands[0] if operands[1:] else None)
        total = b.accumulator(rng.choice(WIDE))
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
        total = b.accumulator(related(b, type_) if operands[0].is_float else type_)
        line = f"{total} += {formula(b, operands)};"
        b.body.append(f"if ({condition(rng, operands[0])}) {line}" if rng.random() < 0.15 else line)
    if rng.random() < 0.2:
        emit(b, formula(b, operands), type_)
