"""Products, updates and solves of dense matrices and tensors."""

from random import Random

from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.parts import FLOATS, family, ordered, reduce, triangle, update


@family()
def matrix_vector(b: Builder, rng: Random) -> None:
    i, k = b.axes(2)
    products = [f"{b.input(i, k, flip=0.45)} * {b.input(k)}" for _ in range(rng.choice((1, 1, 1, 2)))]
    reduce(b, [i], [k], lambda: " + ".join(products))


@family()
def matrix_product(b: Builder, rng: Random) -> None:
    i, j, k = b.axes(3)
    factor = f"{b.scalar()} * " if b.is_float and b.chance(0.2) else ""
    reduce(b, [i, j], [k], lambda: f"{factor}{b.input(i, k, flip=0.3)} * {b.input(k, j, flip=0.4)}")


@family()
def batched_product(b: Builder, rng: Random) -> None:
    is_small = b.chance(0.4)
    batch, *rest = b.axes(1 if is_small else rng.choice((3, 4)))
    k, i, *j = rest or [b.short(2, 3, 4, 6, 8, constant=0.8) for _ in range(rng.choice((2, 3)))]
    left, right = b.input(*[batch] * b.chance(0.7), i, k, flip=0.2), b.input(batch, k, *j, flip=0.3)
    reduce(b, [batch, i, *j], [k], lambda: f"{left} * {right}")


@family()
def contraction(b: Builder, rng: Random) -> None:
    axes = b.axes(rng.choice((3, 3, 4, 4)))
    split, count = rng.randint(1, len(axes) - 1), rng.choice((2, 2, 3)) if b.is_float else 2
    patterns = [rng.sample(axes, rng.randint(1, len(axes) - 1)) for _ in range(count)]
    for axis in axes:
        if not any(axis in pattern for pattern in patterns):
            rng.choice(patterns).append(axis)
    reduce(b, axes[:split], axes[split:], lambda: " * ".join(str(b.input(*pattern)) for pattern in patterns))


@family(FLOATS)
def tensor_mode(b: Builder, rng: Random) -> None:
    *free, k = b.axes(rng.choice((3, 4, 4)))
    mode = rng.choice(free)
    tensor = b.input(*(k if axis == mode else axis for axis in free), flip=0.15)
    reduce(b, free, [k], lambda: f"{tensor} * {b.input(mode, k, flip=0.5)}")


@family(FLOATS)
def rank_update(b: Builder, rng: Random) -> None:
    i, j, *k = b.axes(rng.choice((2, 3, 3)), square=2)
    if b.chance(0.6):
        triangle(b, i, j)
    left = b.input(i, *k, flip=0.4)
    right = left if b.chance(0.5) else b.input(j, *k, flip=0.4)
    term = f"{left} * {right[(j, *k)]}" + f" + {b.input(i, *k)} * {left[(j, *k)]}" * b.chance(0.25)
    if k:
        reduce(b, [i, j], k, lambda: term)
    else:
        with b.loops(*ordered(b, [i, j], 0.5)):
            update(b, b.output(i, j, flip=0.3), rng.choice("+-"), term)


@family()
def triangular_product(b: Builder, rng: Random) -> None:
    i, k, *j = b.axes(rng.choice((2, 3)), square=2)
    triangle(b, i, k)
    reduce(b, [i, *j], [k], lambda: f"{b.input(i, k, flip=0.4)} * {b.input(k, *j, flip=0.3)}")


@family(FLOATS)
def triangular_solve(b: Builder, rng: Random) -> None:
    """The diagonal is shifted by the size, so that it dominates."""
    i, k, *j = b.axes(rng.choice((2, 3, 3)), square=2)
    matrix, given, x = b.input(i, k, flip=0.4), b.input(i, *j), b.output(i, *j, flip=0.3)
    pivot, down = f"({matrix[i, i]} + {i.extent * 2})", b.chance(0.3)
    by_columns, outside = b.chance(0.35), j * b.chance(0.5)
    inside = [] if outside else j
    b.limits[k] = (i + 1, k.extent) if down != by_columns else (0, i)
    with b.loops(*outside), b.loops(i, down=down):
        if by_columns:
            pending = b.output(i, *j)
            with b.loops(*inside):
                b.do(f"{x} = ({given} - {pending}) / {pivot};")
                b.do(f"{pending} = 0;")
            with b.loops(*ordered(b, [k, *inside])):
                update(b, pending[(k, *j)], "+", f"{matrix[k, i]} * {x}")
        else:
            with b.loops(*inside):
                rest = b.local(given)
                with b.loops(k):
                    update(b, rest, "-", f"{matrix} * {x[(k, *j)]}")
                b.do(f"{x} = {rest} / {pivot};")


@family(FLOATS)
def factorization(b: Builder, rng: Random) -> None:
    """Columns of a factor from the ones before them, with a shifted diagonal."""
    j, i, k = b.axes(3, square=3)
    given, factor = b.input(i, j, flip=0.3), b.output(i, j, flip=0.4)
    other = factor if b.chance(0.6) else b.input(j, k, flip=0.5)
    b.limits |= {i: (j + 1, i.extent), k: (0, j)}
    weight = f" * {b.input(k)}" * b.chance(0.3)
    with b.loops(j, down=False):
        pivot = b.local(f"{given[j, j]} + {j.extent * 4}")
        with b.loops(i):
            rest = b.local(given)
            with b.loops(k):
                update(b, rest, "-", f"{factor[i, k]} * {other[j, k]}{weight}")
            b.do(f"{factor} = {rest} / {pivot};")


@family(FLOATS)
def elimination_step(b: Builder, rng: Random) -> None:
    """Subtract a multiple of one vector from each row or column: by a pivot, or as in a reflection."""
    i, j = b.axes(2)
    out = b.output(i, j, flip=0.45)
    if b.chance(0.5):
        b.limits |= {i: (1, i.extent), j: (1, j.extent)}
        with b.loops(i):
            factor = b.local(f"{out[i, 0]} / {out[0, 0]}")
            with b.loops(j):
                update(b, out, "-", f"{factor} * {out[0, j]}")
        return
    given, vector = b.input(i, j, flip=0.45), b.input(j)
    with b.loops(i):
        dot = b.local(0)
        with b.loops(j):
            update(b, dot, "+", f"{vector} * {given}")
        b.do(f"{dot} {rng.choice('*/')}= {b.scalar()};")
        with b.loops(j):
            b.do(f"{out} = {given} - {dot} * {vector};")
