"""The nests, their sizes and their arguments.

The cached size fits in 1 MB. The large one has 32 MB or more, except that a nest which uses each element
many times has 3 MB or more, so that plain clang ends in time. Every third nest is held out from tuning.
"""

import ctypes
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.nests.inputs import Inputs

SIZES = ("tiny", "cached", "large")
Arguments = Callable[[Inputs, int], tuple[int, ...]]


class Nest(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, int, int]
    arguments: Arguments
    is_hopeless: bool
    """It is serial, irregular or vectorized already, so the best outcome is no loss."""
    is_held_out: bool = False
    returns: bool = False
    """Its result is an integer that it returns."""


NESTS: dict[str, Nest] = {}


def _nest(unit: str, *sizes: int, hopeless: bool = False) -> Callable[[Arguments], Arguments]:
    def register(arguments: Arguments) -> Arguments:
        name, (tiny, cached, large) = arguments.__name__, sizes
        NESTS[name] = Nest(name, unit, (tiny, cached, large), arguments, hopeless, len(NESTS) % 3 == 2)
        return arguments

    return register


@_nest("algebra.c", 6, 200, 600)
def matrix_product(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, n, x.floats(n * n), x.floats(n * n), x.out(n * n, "f4")


@_nest("algebra.c", 5, 150, 450)
def product_of_rows(x: Inputs, n: int) -> tuple[int, ...]:
    return n, *(x.rows(x.doubles(n * n, written=last), n, 8 * n) for last in (False, False, True))


@_nest("algebra.c", 6, 250, 2200)
def residual(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.doubles(n * n), x.doubles(n), x.doubles(n), x.out(n, "f8")


@_nest("algebra.c", 7, 300, 3000)
def forward_substitution(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.doubles(n * n, 1 / n), x.doubles(n), x.out(n, "f8")


@_nest("algebra.c", 6, 200, 650)
def gram_triangle(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.floats(n * n), x.out(n * n, "f4")


@_nest("algebra.c", 4, 150, 500)
def add_product(x: Inputs, n: int) -> tuple[int, ...]:
    return tuple(x.record(n, n, x.doubles(n * n, written=last)) for last in (False, False, True))


@_nest("algebra.c", 6, 250, 2100)
def reflect_columns(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.doubles(n, n**-0.5), x.doubles(n * n, written=True)


@_nest("algebra.c", 4, 5000, 400_000, hopeless=True)
def packed_sparse_product(x: Inputs, n: int) -> tuple[int, ...]:
    return n, 12, x.integers(12 * n, "i4", n), x.floats(12 * n), x.floats(n), x.out(n, "f4")


@_nest("algebra.c", 6, 250, 2200, hopeless=True)
def squared_norm(x: Inputs, n: int) -> tuple[int, ...]:
    return x.record(n, n, x.doubles(n * n)), x.out(1, "f8")


@_nest("statistics.c", 7, 300, 3000)
def column_moments(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.floats(n * n), x.out(n, "f4"), x.out(n, "f4")


@_nest("statistics.c", 6, 180, 1500)
def row_shares(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.rows(x.doubles(n * n), n, 8 * n), x.rows(x.out(n * n, "f8"), n, 8 * n)


@_nest("statistics.c", 6, 250, 3100)
def sensor_ranges(x: Inputs, n: int) -> tuple[int, ...]:
    x.fill_global("readings", ctypes.c_int, 3200, n)
    return n, n, x.out(n, "i4")


@_nest("statistics.c", 4, 100, 300)
def normal_equations(x: Inputs, n: int) -> tuple[int, ...]:
    return 4 * n, n, x.doubles(4 * n * n), x.doubles(4 * n), x.out(n * n, "f8")


@_nest("statistics.c", 4, 2000, 220_000)
def nearest_centre(x: Inputs, n: int) -> tuple[int, ...]:
    centres, size = min(n, 12), min(n, 40)
    return n, centres, size, x.floats(n * size), x.floats(centres * size), x.out(n, "i4")


@_nest("statistics.c", 6, 300, 4100, hopeless=True)
def joint_histogram(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(n * n, "u1", 256), x.integers(n * n, "u1", 256), x.out(256, "u4")


@_nest("statistics.c", 5, 200, 2050, hopeless=True)
def total_entropy(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.doubles(n * n), x.out(1, "f8")


@_nest("signal.c", 8, 10_000, 4_200_000)
def fir_filter(x: Inputs, n: int) -> tuple[int, ...]:
    taps = min(n // 2, 31)
    return n, taps, x.floats(n + taps), x.floats(taps), x.out(n, "f4")


@_nest("signal.c", 12, 4000, 4_200_000)
def autocorrelation(x: Inputs, n: int) -> tuple[int, ...]:
    order = min(n // 3, 16)
    return n, order, x.doubles(n), x.out(order + 1, "f8")


@_nest("signal.c", 8, 2000, 180_000)
def interleaved_biquads(x: Inputs, n: int) -> tuple[int, ...]:
    channels = min(n // 4, 24)
    return n, channels, x.floats(5, 0.4), x.floats(n * channels), x.out(n * channels, "f4")


@_nest("signal.c", 8, 2000, 180_000)
def planar_envelopes(x: Inputs, n: int) -> tuple[int, ...]:
    count = min(n // 4, 24)
    return count, n, *(x.rows(x.floats(count * n, written=last), count, 4 * n) for last in (False, True))


@_nest("signal.c", 6, 10_000, 2_200_000)
def waveshaper(x: Inputs, n: int) -> tuple[int, ...]:
    degree = min(n // 2, 13)
    return n, degree, x.doubles(degree + 1), x.doubles(n), x.out(n, "f8")


@_nest("signal.c", 12, 10_000, 4_200_000, hopeless=True)
def all_pole_filter(x: Inputs, n: int) -> tuple[int, ...]:
    order = min(n // 3, 8)
    return n, order, x.floats(order, 0.1), x.floats(n), x.out(n, "f4")


@_nest("signal.c", 6, 250, 2100, hopeless=True)
def apply_gains(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.floats(n), x.rows(x.floats(n * n), n, 4 * n), x.rows(x.out(n * n, "f4"), n, 4 * n)


@_nest("image.c", 4, 200, 2050)
def convolve_plane(x: Inputs, n: int) -> tuple[int, ...]:
    side = min(n - 1, 5)
    image, mask = x.record(n + side, n + side, x.floats((n + side) ** 2)), x.floats(side * side)
    return image, x.record(side, side, mask), x.record(n, n, x.out(n * n, "f4"))


@_nest("image.c", 6, 300, 4100)
def vertical_blur(x: Inputs, n: int) -> tuple[int, ...]:
    taps = min(n // 2, 5)
    return n, n, taps, x.integers(taps, "i2"), x.integers((n + taps) * n, "u1", 256), x.out(n * n, "u1")


@_nest("image.c", 4, 100, 800)
def match_template(x: Inputs, n: int) -> tuple[int, ...]:
    side = min(n - 1, 12)
    image, patch = x.integers((n + side) ** 2, "u1", 256), x.integers(side * side, "u1", 256)
    return n, side, n + side, image, patch, x.out(n * n, "i4")


@_nest("image.c", 6, 300, 2400)
def column_integrals(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(n * n, "u2"), x.out(n * n, "u4")


@_nest("image.c", 6, 300, 2600, hopeless=True)
def apply_palette(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(256, "u4"), x.integers(n * n, "u1", 256), x.out(n * n, "u4")


@_nest("image.c", 6, 300, 4100, hopeless=True)
def dither(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(n * n, "u1", 256), x.out(n * n, "u1")


@_nest("stencils.c", 6, 180, 1500)
def upwind_transport(x: Inputs, n: int) -> tuple[int, ...]:
    x.fill_global("tracer", ctypes.c_double, 1600, n)
    x.fill_global("moved", ctypes.c_double, 1600, n, written=True)
    return n, n, x.doubles(2)


@_nest("stencils.c", 6, 44, 165)
def wide_laplacian(x: Inputs, n: int) -> tuple[int, ...]:
    return n, min(n // 4, 4), x.floats(5), x.floats(n**3), x.out(n**3, "f4")


@_nest("stencils.c", 6, 180, 1500)
def soil_columns(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.doubles(n, 0.5), x.doubles(n * n), x.out(n * n, "f8")


@_nest("stencils.c", 6, 250, 2100, hopeless=True)
def slope_squared(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.floats(n * n), x.out(n * n, "f4")


@_nest("stencils.c", 6, 180, 1500, hopeless=True)
def downhill_flow(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.doubles(n * n), x.out(n * n, "f8")


@_nest("dynamic.c", 5, 200, 2900)
def best_paths(x: Inputs, n: int) -> tuple[int, ...]:
    steps = 3 if n > 1000 else min(n, 20)
    return steps, n, x.floats(n * n), x.floats(steps * n), x.out(steps * n, "f4")


@_nest("dynamic.c", 5, 200, 2100)
def expected_rewards(x: Inputs, n: int) -> tuple[int, ...]:
    steps = 3 if n > 1000 else min(n, 20)
    return steps, n, x.rows(x.doubles(n * n, 1 / n), n, 8 * n), x.doubles(n), x.out(steps * n, "f8")


@_nest("dynamic.c", 5, 150, 520)
def cheapest_transfers(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.integers(n * n, "i4"), x.integers(n * n, "i4"), x.out(n * n, "i4")


@_nest("dynamic.c", 7, 400, 4100)
def best_segments(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.floats(n * n), x.out(n, "f4")


@_nest("dynamic.c", 6, 300, 2900, hopeless=True)
def edit_distance(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(n, "i1", 4), x.integers(n, "i1", 4), x.out(n * n, "i4")


@_nest("neural.cpp", 6, 300, 3000)
def dense_forward(x: Inputs, n: int) -> tuple[int, ...]:
    return x.record(n, n, x.floats(n * n)), x.floats(n), x.floats(n), x.out(n, "f4")


@_nest("neural.cpp", 6, 300, 3000)
def dense_backward(x: Inputs, n: int) -> tuple[int, ...]:
    return x.record(n, n, x.floats(n * n)), x.floats(n), x.floats(n), x.out(n, "f4")


@_nest("neural.cpp", 4, 500, 40_000)
def temporal_convolution(x: Inputs, n: int) -> tuple[int, ...]:
    channels = min(n // 2, 16)
    filters, signal = x.floats(channels * channels * 3), x.floats(channels * (n + 3))
    return n, channels, 3, filters, signal, x.out(channels * n, "f4")


@_nest("neural.cpp", 4, 150, 1100)
def similarity_scores(x: Inputs, n: int) -> tuple[int, ...]:
    size = min(n, 64)
    return n, size, x.floats(n * size), x.floats(n * size), x.out(n * n, "f4")


@_nest("neural.cpp", 6, 500, 6000)
def quantized_dense(x: Inputs, n: int) -> tuple[int, ...]:
    return n, n, x.integers(n * n, "i1"), x.integers(n, "i1"), x.out(n, "i4")
