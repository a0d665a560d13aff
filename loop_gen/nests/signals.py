"""Filters, windows and changes of layout."""

from itertools import product
from random import Random

from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.parts import (
    FLOATS,
    INTEGERS,
    difference,
    family,
    formula,
    ordered,
    reduce,
    update,
)


@family()
def convolution_1d(b: Builder, rng: Random) -> None:
    *rows, i = b.axes(rng.choice((1, 1, 2)))
    k = b.short(3, 5, 7, 9, 16, 31, 64, constant=0.4)
    step = rng.choice((1, 1, 1, 1, 2, 4))
    signal = b.input(*rows, i * step + k * rng.choice((1, 1, 1, 2)), flip=0.4)
    taps = b.input(k)
    reduce(b, [*rows, i], [k], lambda: f"{signal} * {taps[k.extent - 1 - k] if b.chance(0.25) else taps}")


@family()
def convolution_2d(b: Builder, rng: Random) -> None:
    (y, x), constant = b.axes(2), float(b.chance(0.6))
    p, q = (b.short(3, 3, 5, 7, constant=constant) for _ in range(2))
    step = rng.choice((1, 1, 1, 2))
    weight = b.input(p, q) if b.chance(0.8) or not b.is_float else f"{b.input(p)} * {b.input(q)}"
    reduce(b, [y, x], [p, q], lambda: f"{b.input(y * step + p, x * step + q)} * {weight}")


@family()
def channel_convolution(b: Builder, rng: Random) -> None:
    is_last = b.chance(0.5)
    if b.chance(0.5):
        (out, x, channel), k = b.axes(3), b.short(3, 5, 7)
        signal = b.input(x + k, channel) if is_last else b.input(channel, x + k)
        taps = b.input(k, channel, out) if is_last else b.input(out, channel, k)
        reduce(b, [x, out] if is_last else [out, x], [channel, k], lambda: f"{signal} * {taps}")
        return
    out, y, x, channel = b.axes(4)
    height, width = rng.choice(((1, 1), (1, 3), (3, 1), (2, 2), (3, 3)))
    image = (
        b.input(y + height - 1, x + width - 1, channel)
        if is_last
        else b.input(channel, y + height - 1, x + width - 1)
    )
    taps, terms = b.input(height * width - 1, channel, out, flip=0.5), []
    for tap, (p, q) in enumerate(product(range(height), range(width))):
        pixel = image[y + p, x + q, channel] if is_last else image[channel, y + p, x + q]
        terms.append(f"{pixel} * {taps[tap, channel, out]}")
    reduce(b, [y, x, out] if is_last else [out, y, x], [channel], lambda: " + ".join(terms))


@family()
def pooling(b: Builder, rng: Random) -> None:
    free, size = b.axes(rng.choice((1, 2, 2))), rng.choice((2, 2, 3, 4, 8))
    step = rng.choice((size, size, 1, 2))
    window = [b.short(size, constant=0.8) for _ in range(rng.randint(1, len(free)))]
    at = [axis * step + offset for axis, offset in zip(free, window, strict=False)] + free[len(window) :]
    reduce(b, free, window, lambda: str(b.input(*at, flip=0.2)), rng.choice("++>><"))


@family()
def correlation(b: Builder, rng: Random) -> None:
    lag, k = b.axes(2, square=rng.choice((1, 2)))
    is_triangle = lag.extent == k.extent
    signal = b.input(k if is_triangle else k + lag)
    other = signal[k] if b.chance(0.6) else b.input(k)
    if is_triangle:
        b.limits[k] = (0, k.extent - lag)
    later = signal[k + lag]
    reduce(b, [lag], [k], lambda: f"{later} * {other}" if b.chance(0.7) else difference(b, later, other))


@family(FLOATS)
def recursive_filter(b: Builder, rng: Random) -> None:
    """The feedback's coefficients add up to less than 1."""
    channel, t = b.axes(2) if b.chance(0.6) else (b.short(2, 4, 6, 8, 16), *b.axes(1))
    at = (t, channel) if b.chance(0.55) else (channel, t)
    x, out, order, is_stored = b.input(*at), b.output(*at), rng.randint(1, 3), b.chance(0.4)
    gains = [f" * {b.input(channel)}" if b.chance(0.5) else "" for _ in range(order)]
    outer, inner = ordered(b, [channel, t], 1) if is_stored else (channel, t)
    with b.loops(outer, down=False):
        states = [str(b.output(channel)) if is_stored else b.local(0) for _ in range(order)]
        with b.loops(inner, down=False):
            weights = [b.number(rng.uniform(0.2, 0.6) / order) + gain for gain in gains]
            feedback = "".join(f" {rng.choice('+-')} {w} * {s}" for w, s in zip(weights, states, strict=True))
            new = b.local(formula(b, x) + feedback)
            b.do(f"{out} = {new}" + f" + {b.scalar()} * {states[-1]}" * b.chance(0.5) + ";")
            for state, value in reversed(list(zip(states, [new, *states], strict=False))):
                b.do(f"{state} = {value};")


@family()
def transpose(b: Builder, rng: Random) -> None:
    if b.chance(0.2):
        i, j = b.axes(2, square=2)
        matrix, b.limits[j] = b.output(i, j), rng.choice(((0, i), (i + 1, j.extent)))
        with b.loops(i, j):
            kept = b.local(matrix, b.type) if b.chance(0.6) else ""
            b.do(f"{matrix} = {matrix[j, i]};")
            if kept:
                b.do(f"{matrix[j, i]} = {kept};")
        return
    axes = b.axes(rng.choice((2, 2, 2, 3, 3, 4)))
    operands = [b.input(*axes, flip=1)] + [b.input(*axes)] * b.chance(0.25)
    with b.loops(*ordered(b, axes, 0.6)):
        b.do(f"{b.output(*axes)} = {formula(b, *operands)};")


@family()
def interleave(b: Builder, rng: Random) -> None:
    axes, channel = b.axes(rng.choice((1, 1, 2))), b.short(2, 3, 4, 6, 8)
    source, target = rng.sample([(*axes, channel), (channel, *axes)], 2)
    value = formula(b, b.input(*source), *[b.input(channel)] * b.chance(0.3))
    with b.loops(*ordered(b, target, 0.5)):
        b.do(f"{b.output(*target, type_=rng.choice((b.type, 'float')))} = {value};")


@family()
def short_rows(b: Builder, rng: Random) -> None:
    axes, channel = b.axes(rng.choice((1, 1, 2))), b.short(3, 4, 5, 6, 12, 24, constant=0.3)
    x = b.input(*axes, channel)
    if b.chance(0.3):
        reduce(b, axes, [channel], lambda: f"{x} * {b.input(*axes * b.chance(0.5), channel)}")
        return
    with b.loops(*axes):
        others = [b.input(channel), b.input(*axes, channel), b.input(*axes)]
        operands = [b.local(o) if o is others[2] else o for o in rng.sample(others, rng.randint(1, 2))]
        with b.loops(channel):
            b.do(f"{b.output(*axes, channel)} = {formula(b, x, *operands)};")


@family(INTEGERS)
def running_sums(b: Builder, rng: Random) -> None:
    """Sums of the pixels so far in a line, and perhaps of the lines before it."""
    i, j = b.axes(2)
    flip, is_table = b.chance(0.4), b.chance(0.5)
    pixel, out = b.input(i, j, flip=flip), b.output(i + is_table, j, type_="unsigned", flip=flip)
    with b.loops(i, down=False):
        total = b.local(0, "unsigned")
        with b.loops(j, down=False):
            update(b, total, "+", rng.choice((f"{pixel}", f"{pixel} * {pixel}", f"{pixel} > {b.scalar()}")))
            b.do(f"{out} = {total}{f' + {out[i, j]}' * is_table};")


@family()
def elementwise(b: Builder, rng: Random) -> None:
    """Mostly what LLVM vectorizes well by itself."""
    axes = b.axes(rng.choice((2, 2, 3)))
    others = [
        b.input(*axes) if b.chance(0.6) else b.input(rng.choice(axes)) for _ in range(rng.randint(0, 3))
    ]
    x, out = b.input(*axes), b.output(*axes)
    with b.loops(*ordered(b, axes)):
        b.do(f"{f'if ({x} > {b.scalar()}) ' * b.chance(0.2)}{out} = {formula(b, x, *others)};")
