"""Statistics of rows and columns, and sums over all pairs."""

from random import Random

from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.parts import (
    FLOATS,
    INTEGERS,
    difference,
    family,
    formula,
    identity,
    ordered,
    reduce,
    triangle,
    update,
)


@family()
def line_statistics(b: Builder, rng: Random) -> None:
    *free, k = b.axes(rng.choice((2, 2, 2, 3)))
    x = b.input(*free, k, flip=0.55)
    kinds = [("+", f"{x}"), ("+", f"{x} * {x}"), ("+", f"{x} * {b.input(k)}"), ("<", f"{x}"), (">", f"{x}")]
    chosen = rng.sample(kinds, rng.choice((1, 1, 2, 3)))
    if len(chosen) == 1:
        reduce(b, free, [k], lambda: chosen[0][1], chosen[0][0])
        return
    with b.loops(*free):
        totals = [b.local(identity(b, operator)) for operator, _ in chosen]
        with b.loops(k):
            for total, (operator, term) in zip(totals, chosen, strict=True):
                update(b, total, operator, term)
        for total in totals:
            b.do(f"{b.output(*free, type_=b.wide)} = {total};")


@family(FLOATS)
def normalisation(b: Builder, rng: Random) -> None:
    *free, k = b.axes(rng.choice((2, 2, 2, 3)))
    flip = b.chance(0.45)
    at = (k, *free) if flip else (*free, k)
    x, out = b.input(*at), b.output(*at)
    with b.loops(*free):
        value = str(x)
        if b.chance(0.5):
            centre, operator = b.local(0), rng.choice("+>")
            with b.loops(k):
                update(b, centre, operator, x)
            if operator == "+":
                b.do(f"{centre} /= {k.extent};")
            value = f"({x} - {centre})"
        total, kind = b.local(b.number(1e-5)), rng.choice(("sqrt", "sqrt", "fabs", "exp"))
        with b.loops(k):
            if kind == "exp":
                b.do(f"{out} = {b.call('exp', value)};")
                value = str(out)
            term = f"{value} * {value}" if kind == "sqrt" else value if kind == "exp" else b.call(kind, value)
            update(b, total, "+", term)
        scale = b.local(f"1 / {b.call(kind, total) if kind == 'sqrt' else total}")
        with b.loops(k):
            b.do(f"{out} = {value} * {scale}{f' * {b.input(k)}' * b.chance(0.3)};")


@family()
def distance_matrix(b: Builder, rng: Random) -> None:
    is_symmetric = b.chance(0.4)
    i, j, *rest = b.axes(rng.choice((2, 3, 3)), square=1 + is_symmetric)
    k = rest[0] if rest else b.short(2, 3, 4, 8, 16)
    points = b.input(i, k, flip=0.25)
    others = points if is_symmetric else b.input(j, k, flip=0.35)
    if is_symmetric and b.chance(0.7):
        triangle(b, i, j)
    reduce(b, [i, j], [k], lambda: difference(b, points, others[j, k]), rng.choice("++++>"))


@family()
def nearest_centre(b: Builder, rng: Random) -> None:
    i, j, *rest = b.axes(rng.choice((2, 3)))
    k = rest[0] if rest else b.short(2, 3, 4, 8, 12)
    with b.loops(i):
        best, place = b.local(identity(b, "<")), b.local(0, "int")
        with b.loops(j):
            distance = b.local(0)
            with b.loops(k):
                update(b, distance, "+", difference(b, b.input(i, k, flip=0.25), b.input(j, k, flip=0.3)))
            with b.block(f"if ({distance} {rng.choice(('<', '<', '<='))} {best})"):
                b.do(f"{best} = {distance};")
                b.do(f"{place} = {j};")
        b.do(f"{b.output(i, type_='int')} = {place};")
        if b.chance(0.5):
            b.do(f"{b.output(i, type_=b.wide)} = {best};")


@family(FLOATS)
def pair_forces(b: Builder, rng: Random) -> None:
    i, j = b.axes(2, square=2)
    dimensions, is_packed, is_mutual = rng.choice((1, 2, 3, 3)), b.chance(0.4), b.chance(0.2)
    if is_packed and dimensions > 1:
        points, forces = b.input(i, dimensions - 1), b.output(i, dimensions - 1)
        parts = [(points[i, d], points[j, d], forces[i, d], forces[j, d]) for d in range(dimensions)]
    else:
        pairs = [(b.input(i), b.output(i)) for _ in range(dimensions)]
        parts = [(points[i], points[j], forces[i], forces[j]) for points, forces in pairs]
    if is_mutual:
        b.limits[j] = (i + 1, j.extent)
    with b.loops(i):
        totals = [b.local(0) for _ in parts]
        with b.loops(j):
            gaps = [b.local(f"{there} - {here}") for here, there, _, _ in parts]
            square = b.local(" + ".join([f"{gap} * {gap}" for gap in gaps] + [b.scalar()]))
            law = rng.choice((square, f"({square} * {square})", f"({square} * {b.call('sqrt', square)})"))
            pull = f"{b.input(j) if b.chance(0.6) else 1} / {law}"
            pull = b.local(f"{square} < {b.number(1.5)} ? {pull} : 0" if b.chance(0.25) else pull)
            for total, gap, part in zip(totals, gaps, parts, strict=True):
                update(b, total, "+", f"{gap} * {pull}")
                if is_mutual:
                    update(b, part[3], "-", f"{gap} * {pull}")
        for total, part in zip(totals, parts, strict=True):
            b.do(f"{part[2]} {'+=' if is_mutual else '='} {total};")


@family(FLOATS)
def radial_sum(b: Builder, rng: Random) -> None:
    *free, k = b.axes(rng.choice((2, 2, 3)))

    def term() -> str:
        square = " + ".join(difference(b, b.input(axis), b.input(k)) for axis in free)
        function = rng.choice(("", "", "sqrt", "exp"))
        return f"{b.input(k)} / {b.call(function, f'1 + {square}') if function else f'(1 + {square})'}"

    reduce(b, free, [k], term)


@family(FLOATS)
def polynomial(b: Builder, rng: Random) -> None:
    """The argument is scaled to below 1, so that any degree will do."""
    free, k = b.axes(rng.choice((1, 1, 2))), b.short(4, 6, 8, 12, 20, 32)
    coefficient = b.input(*rng.sample(free, rng.choice((0, 0, 1))), k, flip=0.5)
    with b.loops(*free):
        x = b.local(f"{b.input(*free)} * {b.number(rng.choice((0.25, 0.5, 0.6)))}")
        value, kind = b.local(b.input(free[-1]) if b.chance(0.5) else 0), rng.randrange(4)
        other = b.local(0) if kind < 2 else ""
        with b.loops(k, down=b.chance(0.5)):
            if kind == 0:
                b.do(f"{other} = {other} * {x} + {value};")
            new = f"{value} * {x} + {coefficient}"
            if kind == 1:
                new = b.local(f"{new} - {b.number(0.5)} * {other}")
                b.do(f"{other} = {value};")
            b.do(f"{value} = {new};")
        for result in filter(None, (value, other)):
            b.do(f"{b.output(*free)} = {result};")


@family()
def grand_total(b: Builder, rng: Random) -> None:
    """One chain through the whole nest, or a subtotal for each row. The first leaves little to gain."""
    *outer, k = b.axes(rng.choice((2, 2, 3)))
    type_ = b.wide if b.is_float else rng.choice(("long", "unsigned"))
    total, has_subtotals = b.local(0, type_), b.chance(0.5)
    operands = [b.input(*outer, k, flip=0.2) for _ in range(rng.randint(1, 2))]
    with b.loops(*ordered(b, outer)):
        subtotal = b.local(0, type_) if has_subtotals else total
        with b.loops(k):
            update(b, subtotal, "+", formula(b, *operands))
        if has_subtotals:
            update(b, total, "+", formula(b, subtotal, b.input(outer[0])))
    b.give_back(total, type_)


@family(INTEGERS)
def block_match(b: Builder, rng: Random) -> None:
    free = b.axes(rng.choice((1, 2, 2)))
    block = [b.short(4, 8, 8, 16, constant=0.85) for _ in range(2)]
    step = block[0].extent.constant if not block[0].extent.terms and b.chance(0.4) else 1
    x = free[-1] * step + block[1]
    image = b.input(free[0] * step + block[0] if len(free) == 2 else block[0], x)
    reduce(b, free, block, lambda: difference(b, image, b.input(*block)) if b.chance(0.75) else str(image))
