"""Nests from audio, imaging, finance and estimation, whose bodies do more than one sum."""

from random import Random

from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.parts import FLOATS, family, formula, identity, ordered, reduce, update


@family()
def mixer(b: Builder, rng: Random) -> None:
    (frame,) = b.axes(1)
    sink, source = b.short(2, 2, 6, 8, 16, constant=0.4), b.short(4, 8, 12, 32, 64, constant=0.3)
    samples, gains = b.input(frame, source, flip=0.5), b.input(sink, source, flip=0.3)
    reduce(b, rng.sample([frame, sink], 2), [source], lambda: f"{samples} * {gains}")


@family()
def morphology(b: Builder, rng: Random) -> None:
    free = b.axes(rng.choice((1, 2, 2)))
    window = [b.short(3, 5, 7, 15, constant=0.4) for _ in free]
    image, element = b.input(*(x + y for x, y in zip(free, window, strict=True))), b.input(*window)
    operator, kind = rng.choice("<>"), rng.choice(("flat", "masked", "grey"))
    with b.loops(*free):
        best = b.local(identity(b, operator))
        with b.loops(*window):
            if kind == "masked":
                with b.block(f"if ({element} > {b.number(0.7 if b.is_float else 12)})"):
                    update(b, best, operator, image)
            else:
                update(b, best, operator, f"{image} + {element}" if kind == "grey" else image)
        b.do(f"{b.output(*free)} = {best};")


@family(FLOATS)
def complex_sum(b: Builder, rng: Random) -> None:
    i, k = b.axes(2)
    matrix, vector = ((i, k) if b.chance(0.7) else (i + k,)), (k,)
    if b.chance(0.5):
        pairs = [(b.input(*at[:-1], at[-1] * 2 + 1), at) for at in (matrix, vector)]
        (p, q), (x, y) = ([own[(*at[:-1], at[-1] * 2 + n)] for n in (0, 1)] for own, at in pairs)
    else:
        p, q, x, y = (str(b.input(*at)) for at in (matrix, matrix, vector, vector))
    with b.loops(i):
        real, imaginary = b.local(0), b.local(0)
        with b.loops(k):
            update(b, real, "+", f"{p} * {x} - {q} * {y}")
            update(b, imaginary, "+", f"{p} * {y} + {q} * {x}")
        for result in (
            [real, imaginary] if b.chance(0.7) else [f"{real} * {real} + {imaginary} * {imaginary}"]
        ):
            b.do(f"{b.output(i)} = {result};")


@family(FLOATS)
def running_moments(b: Builder, rng: Random) -> None:
    """Welford's mean and variance, with or without weights."""
    series, k = b.axes(2)
    x, weight = b.input(series, k, flip=0.5), b.input(k) if b.chance(0.5) else b.number(1)
    with b.loops(series):
        total, mean, squares = (b.local(0) for _ in range(3))
        with b.loops(k):
            update(b, total, "+", weight)
            gap = b.local(f"{x} - {mean}")
            update(b, mean, "+", f"{gap} * {weight} / {total}")
            update(b, squares, "+", f"{weight} * {gap} * ({x} - {mean})")
        b.do(f"{b.output(series)} = {mean};")
        b.do(f"{b.output(series)} = {squares} / {total};")


@family(FLOATS)
def quadratic_form(b: Builder, rng: Random) -> None:
    sample, i, j = b.axes(3) if b.chance(0.4) else (*b.axes(1), b.short(4, 12, 39), b.short(4, 12, 39))
    left, right, metric = b.input(sample, i), b.input(sample, j), b.input(i, j, flip=0.3)
    with b.loops(sample):
        total = b.local(0)
        with b.loops(i):
            row = b.local(0) if b.chance(0.6) else total
            with b.loops(j):
                update(b, row, "+", f"{metric} * {right}" + f" * {left}" * (row == total))
            if row != total:
                update(b, total, "+", f"{row} * {left}")
        b.do(f"{b.output(sample)} = {total};")


@family(FLOATS)
def price_paths(b: Builder, rng: Random) -> None:
    """A walk that reverts to its mean, so that any number of steps will do."""
    path, step = b.axes(2)
    noise, keeps_path = b.input(path, step, flip=0.4), b.chance(0.3)
    with b.loops(path):
        price, operator = b.local(b.input(path) if b.chance(0.5) else b.scalar()), rng.choice("+>")
        payoff = b.local(identity(b, operator))
        with b.loops(step):
            b.do(f"{price} = {price} * {b.number(0.9)} + {formula(b, noise)};")
            update(b, payoff, operator, price)
            if keeps_path:
                b.do(f"{b.output(path, step, flip=0.4)} = {price};")
        strike = b.scalar()
        b.do(f"{b.output(path)} = {payoff} > {strike} ? {payoff} - {strike} : 0;")


@family()
def masked_mean(b: Builder, rng: Random) -> None:
    """Stack frames, leaving out the values that a mask or a limit rejects."""
    *pixel, frame = b.axes(rng.choice((2, 2, 3)))
    value = b.input(frame, *pixel, flip=0.3)
    test = f"{b.input(frame, *pixel)} > {b.number(0.6 if b.is_float else 6)}"
    with b.loops(*ordered(b, pixel)):
        total, count = b.local(0), b.local(0, "int")
        with b.loops(frame), b.block(f"if ({test if b.chance(0.5) else f'{value} < {b.scalar()}'})"):
            update(b, total, "+", value)
            b.do(f"{count}++;")
        b.do(f"{b.output(*pixel)} = {count} ? {total} / {count} : 0;")
