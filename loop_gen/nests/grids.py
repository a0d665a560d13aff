"""Stencils, sweeps and dynamic programming. Whatever feeds on itself is an average, so it stays in range."""

from collections.abc import Sequence
from itertools import product
from random import Random

from neurovec.loop_gen.nests.builder import Array, Builder
from neurovec.loop_gen.nests.linear import Linear
from neurovec.loop_gen.nests.parts import difference, family, identity, ordered, reduce, update


def _stencil(b: Builder, rng: Random, axes: Sequence[Linear], steps: Sequence[Linear] = ()) -> None:
    reach = rng.choice((1, 1, 1, 2))
    is_padded = reach > 1 or b.chance(0.25)
    if not is_padded:
        b.limits |= {axis: (1, axis.extent - 1) for axis in axes}
    shape, centre = (
        [axis + 2 * reach * is_padded for axis in axes],
        [axis + reach * is_padded for axis in axes],
    )
    box = [offset for offset in product(range(-reach, reach + 1), repeat=len(axes)) if any(offset)]
    star = [offset for offset in box if sum(map(bool, offset)) == 1]
    offsets = star if b.chance(0.6) else sorted(rng.sample(box, rng.randint(2, min(8, len(box)))))
    order, form = ordered(b, axes), rng.randrange(4)
    force = b.input(*shape) if b.chance(0.25) else None

    def relax(target: Array, source: Array) -> None:
        points = [source[tuple(at + by for at, by in zip(centre, offset, strict=True))] for offset in offsets]
        points += [force[tuple(centre)]] if force else []
        here, total, count = source[tuple(centre)], " + ".join(points), len(points)
        value = f"({total} + {here}) / {count + 1}"
        if b.is_float and form == 1:
            value = f"{b.number(1 / count)} * ({total})"
        elif b.is_float and form == 2:
            rate = b.scalar() if b.chance(0.5) else b.input(*shape)[tuple(centre)]
            value = f"{here} + {b.number(0.6 / count)} * {rate} * ({total} - {count} * {here})"
        elif b.is_float and form == 3:
            value = " + ".join(f"{b.number(rng.uniform(0.5, 1) / count)} * {point}" for point in points)
            value += f" + {b.number(0.1)}"
        with b.loops(*order):
            b.do(f"{target[tuple(centre)]} = {value};")

    grid, is_in_place = b.output(*shape), b.chance(0.35)
    other = grid if is_in_place else b.output(*shape) if steps else b.input(*shape)
    with b.loops(*steps):
        relax(grid, other)
        if steps and not is_in_place and b.chance(0.5):
            relax(other, grid)
        elif steps and not is_in_place:
            with b.loops(*order):
                b.do(f"{other[tuple(centre)]} = {grid[tuple(centre)]};")


@family()
def stencil_2d(b: Builder, rng: Random) -> None:
    _stencil(b, rng, b.axes(2))


@family()
def stencil_3d(b: Builder, rng: Random) -> None:
    _stencil(b, rng, b.axes(3))


@family()
def time_steps(b: Builder, rng: Random) -> None:
    step = b.short(2, 4, 10, 20, constant=0.3)
    _stencil(b, rng, b.axes(rng.choice((1, 2, 2, 3))), [step])


@family()
def sweep(b: Builder, rng: Random) -> None:
    """A recurrence along one axis, and perhaps another one back."""
    axes = b.axes(rng.choice((2, 2, 3)))
    along = rng.choice(axes)
    out, x, w = b.output(*axes, type_=b.wide), b.input(*axes), b.input(*rng.choice((axes, [along])))
    order = ordered(b, axes, 0.5)
    outer, inner = order[: order.index(along)], order[order.index(along) + 1 :]
    forms = [f"({{}} + {x}) >> 1", f"{{}} + {x}", f"{{0}} > {x} ? {{0}} - 1 : {x}"]
    if b.is_float:
        forms = [f"{{}} + {x}", f"({x} + {w} * {{}}) / (1 + {w})", f"{x} + {b.number(0.4)} * {w} * {{}}"]
        forms.append(f"{x} / ({w} + {{}})")
    first = b.chance(0.25)
    with b.loops(*outer):
        for down in [first, not first][: 1 + (bool(outer) and b.chance(0.4))]:
            b.limits[along] = (0, along.extent - 1) if down else (1, along.extent)
            target = out if down == first else b.output(*axes, type_=b.wide)
            before = target[tuple(axis + (1 if down else -1) * (axis == along) for axis in axes)]
            value = rng.choice(forms).format(before) if down == first else f"({out} + {before}) / 2"
            with b.loops(along, down=down), b.loops(*inner):
                b.do(f"{target} = {value};")


@family()
def alignment(b: Builder, rng: Random) -> None:
    """Each cell of a table takes the best of some neighbours that are done."""
    i, j = b.axes(2)
    b.limits |= {i: (1, i.extent), j: (1, j.extent)}
    table, operator = b.output(i, j + 1, type_=b.wide, flip=0.2), rng.choice("<<>")
    steps = rng.choice(
        (((1, 0), (0, 1), (1, 1)), ((1, 1), (1, 0), (1, -1)), ((1, 0), (1, 1)), ((1, 0), (0, 1)))
    )
    with b.loops(i, j, down=False):
        cost = b.input(i, j) if b.chance(0.5) else difference(b, b.input(i), b.input(j))
        first, *others = (table[i - up, j - left] for up, left in steps)
        best = b.local(first)
        for other in others:
            update(b, best, operator, other + f" + {b.scalar()}" * b.chance(0.3))
        b.do(f"{table[i, j]} = {best} + {cost};")


@family()
def min_plus(b: Builder, rng: Random) -> None:
    k, *free = b.axes(rng.choice((2, 3, 3)))
    left, right = b.input(free[0], k, flip=0.35), b.input(k, *free[1:], flip=0.35)
    form = rng.choice(("{0} + {1}", "{0} + {1}", "{0} * {1}", "{0} < {1} ? {0} : {1}"))
    reduce(b, free, [k], lambda: form.format(left, right), rng.choice("<<>"))


@family()
def trellis(b: Builder, rng: Random) -> None:
    """The best path to each state, one step after another."""
    j, k, t = b.axes(3, square=2)
    score, operator, has_trace = b.output(t + 1, j, type_=b.wide), rng.choice("<>"), b.chance(0.4)
    path = f"{score[t, k]} + {b.input(k, j, flip=0.5)}"
    with b.loops(t, down=False), b.loops(j):
        best, place = b.local(identity(b, operator)), b.local(0, "int") if has_trace else ""
        with b.loops(k):
            if has_trace:
                with b.block(f"if ({(value := b.local(path))} {operator} {best})"):
                    b.do(f"{best} = {value};")
                    b.do(f"{place} = {k};")
            else:
                update(b, best, operator, path)
        b.do(f"{score} = {best} + {b.input(t, j)};")
        if has_trace:
            b.do(f"{b.output(t, j, type_='int')} = {place};")
