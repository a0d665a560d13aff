"""The table of families, and the pieces that they share, so that shapes combine rather than repeat."""

from collections.abc import Callable, Sequence
from random import Random

from neurovec.loop_gen.nests.builder import LAYOUTS, Builder
from neurovec.loop_gen.nests.linear import Linear, linear

FLOATS = ("float", "float", "double")
INTEGERS = ("int", "short", "unsigned char", "unsigned char")
ANY = (*FLOATS * 3, "int", "short", "unsigned char")

Family = Callable[[Builder, Random], None]
FAMILIES: dict[str, tuple[Family, Sequence[str], Sequence[str]]] = {}


def family(types: Sequence[str] = ANY, layouts: Sequence[str] = LAYOUTS) -> Callable[[Family], None]:
    return lambda write: FAMILIES.update({write.__name__: (write, types, layouts)})


def ordered(b: Builder, counters: Sequence[Linear], shuffle: float = 0.25) -> list[Linear]:
    """The counters as given, or with chance `shuffle` in any order that their bounds allow."""
    order = b.rng.sample(counters, len(counters))
    return order if b.chance(shuffle) and _can_nest(b, order) else list(counters)


def triangle(b: Builder, outer: Linear, inner: Linear) -> None:
    ends = ((0, outer), (0, outer + 1), (outer, inner.extent), (outer + 1, inner.extent))
    b.limits[inner] = b.rng.choice(ends)


def magnitude(b: Builder, value: object) -> str:
    if b.is_float:
        return b.call("fabs", value)
    name = b.local(value)
    return f"({name} < 0 ? -{name} : {name})"


def difference(b: Builder, left: object, right: object) -> str:
    """How far apart two values are, in one of the usual senses."""
    if b.chance(0.35):
        return magnitude(b, f"{left} - {right}")
    name = b.local(f"{left} - {right}") if b.chance(0.7) else f"({left} - {right})"
    return f"{name} * {name}"


def formula(b: Builder, *operands: object) -> str:
    """A cheap expression that is positive where its operands are."""
    text = str(operands[0]) if b.chance(0.6) else f"{b.scalar()} * {operands[0]}"
    for operand in operands[1:]:
        forms = ("{} + {}", "{} * {}", "({}) * {}", "({}) / {}") if b.is_float else ("{} + {}", "{} + 2 * {}")
        text = b.rng.choice(forms if " + " in text else [form for form in forms if "(" not in form]).format(
            text, operand
        )
    return text


def identity(b: Builder, operator: str) -> str:
    return b.number(1e30 if b.is_float else 1 << 30) if operator == "<" else "0"


def update(b: Builder, target: object, operator: str, value: object) -> None:
    """Add or subtract a value, or with `<` or `>` keep the smaller or the larger."""
    if operator in "+-":
        b.do(
            f"{target} {operator}= {value};"
            if b.chance(0.85)
            else f"{target} = {target} {operator} ({value});"
        )
    elif b.is_float and b.chance(0.15):
        b.do(f"{target} = {b.call('fmin' if operator == '<' else 'fmax', target, value)};")
    else:
        name = b.local(value)
        test = f"{name} {operator} {target}"
        b.do(
            f"if ({test}) {target} = {name};" if b.chance(0.5) else f"{target} = {test} ? {name} : {target};"
        )


def reduce(
    b: Builder, free: Sequence[Linear], summed: Sequence[Linear], term: Callable[[], str], operator: str = "+"
) -> None:
    """Fold a positive term over `summed` for each point of `free`, in one of the ways that people do."""
    rng = b.rng
    form = rng.choice(("scalar",) * 5 + ("memory", "memory", "perfect", "perfect", "by rows", "by rows"))
    may_wrap = not b.is_float and operator == "+" and (form == "perfect" or len(summed) > 1)
    type_ = "unsigned" if may_wrap else b.wide
    out = b.output(*free, type_=b.type if form == "scalar" and b.chance(0.3) else type_, flip=0.1)
    start = b.input(rng.choice(free)) if operator == "+" and b.chance(0.2) else identity(b, operator)
    ends = [f"{{}} >> {rng.randint(2, 8)}", "{0} > 255 ? 255 : {0}"]
    if b.is_float:
        ends = [f"{{}} * {b.scalar()}", f"{{}} + {b.input(free[-1])}", f"{{0}} > {b.number(1)} ? {{0}} : 0"]
        ends += [b.call("sqrt", "{}")] if b.chance(0.2) else []
    end = rng.choice(ends) if b.chance(0.35) else "{}"

    def step(target: object) -> None:
        if b.chance(0.08):
            with b.block(f"if ({b.input(summed[-1])} > {b.number(0.6 if b.is_float else 6)})"):
                update(b, target, operator, term())
        else:
            update(b, target, operator, term())

    if form == "perfect":
        with b.loops(*ordered(b, [*free, *summed], 0.8)):
            step(out)
    elif form == "by rows" and len(free) > 1 and _can_nest(b, [*free[:-1], *summed, free[-1]]):
        with b.loops(*free[:-1]):
            with b.loops(free[-1]):
                b.do(f"{out} = {start};")
            with b.loops(*summed, free[-1]):
                step(out)
            if end != "{}":
                with b.loops(free[-1]):
                    b.do(f"{out} = {end.format(out)};")
    else:
        with b.loops(*ordered(b, free)):
            if form == "scalar":
                total = b.local(start, "double" if b.is_float and b.chance(0.1) else type_)
            else:
                b.do(f"{(total := str(out))} = {start};")
            with b.loops(*ordered(b, summed)):
                step(total)
            if form == "scalar" or end != "{}":
                b.do(f"{out} = {end.format(total)};")


def _can_nest(b: Builder, order: Sequence[Linear]) -> bool:
    return not any(
        linear(end).counters & {str(later) for later in order[position:]}
        for position, counter in enumerate(order)
        for end in b.limits.get(counter, ())
    )
