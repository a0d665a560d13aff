"""Everyday loops, their sizes and their arguments, by the transform that each was written for.

The cached size fits in 1 MB, and the large one has 32 MB or more, except for the matrix product.
"""

import ctypes
from collections.abc import Callable

import numpy as np

from benchmarks.nests.inputs import Inputs
from benchmarks.nests.suite import Arguments, Nest

C, CPP = "everyday.c", "everyday.cpp"
HOISTING, CONTAINERS, CALLS = "Hoisted loads", "C++ as it is written", "Roots and invariant calls"
EXTREMES, SEARCHES, SHORT_ROWS = "Positions of extremes", "Searches", "Short rows"
UNSWITCHING, NOTHING = "Unswitching", "Nothing should help"

EVERYDAY: dict[str, Nest] = {}
TRANSFORMS: dict[str, str] = {}


def _loop(transform: str, unit: str, *sizes: int, returns: bool = False) -> Callable[[Arguments], Arguments]:
    def register(arguments: Arguments) -> Arguments:
        name, (tiny, cached, large) = arguments.__name__, sizes
        is_hopeless = transform == NOTHING
        EVERYDAY[name] = Nest(name, unit, (tiny, cached, large), arguments, is_hopeless, returns=returns)
        TRANSFORMS[name] = transform
        return arguments

    return register


def _bytes(x: Inputs, count: int) -> int:
    return x.integers(count, "u1", 256)


def _matrix(x: Inputs, side: int, cells: int) -> int:
    return x.struct("NNPPP", side, side, *x.bounds(cells))


@_loop(HOISTING, C, 6, 320, 4100)
def brighten(x: Inputs, n: int) -> tuple[int, ...]:
    return *(x.struct("iiiP", n, n, n, pixels) for pixels in (x.out(n * n, "u1"), _bytes(x, n * n))), 40


@_loop(HOISTING, C, 7, 16_000, 11_000_000)
def apply_keystream(x: Inputs, n: int) -> tuple[int, ...]:
    return x.struct("PNN", _bytes(x, n + 12), 12, n), _bytes(x, n), x.out(n, "u1")


@_loop(HOISTING, C, 6, 4000, 4_200_000)
def requantize(x: Inputs, n: int) -> tuple[int, ...]:
    return x.struct("iiii", n, 45, 32, 6), x.integers(n, "i4", 2000), x.out(n, "i4")


@_loop(HOISTING, CPP, 5, 2000, 2_100_000)
def merge_counts(x: Inputs, n: int) -> tuple[int, ...]:
    return x.struct("NP", n, x.out(n, "u8")), x.struct("NP", n, x.integers(n, "u8"))


@_loop(CONTAINERS, CPP, 7, 77_000, 11_000_000)
def frame_difference(x: Inputs, n: int) -> tuple[int, ...]:
    return x.vector(_bytes(x, n)), x.vector(_bytes(x, n)), x.vector(x.out(n, "u1"))


@_loop(CONTAINERS, CPP, 4, 100, 370)
def multiply_matrices(x: Inputs, n: int) -> tuple[int, ...]:
    return tuple(_matrix(x, n, x.doubles(n * n, written=last)) for last in (False, False, True))


@_loop(CONTAINERS, CPP, 6, 300, 3000)
def weighted_totals(x: Inputs, n: int) -> tuple[int, ...]:
    rows = np.array([x.bounds(x.floats(n)) for _ in range(n)])
    return x.vector(x.array(rows)), x.floats(n), n, x.vector(x.out(n, "f4"))


@_loop(CONTAINERS, CPP, 6, 320, 4100)
def binarize(x: Inputs, n: int) -> tuple[int, ...]:
    return _matrix(x, n, _bytes(x, n * n)), _matrix(x, n, x.out(n * n, "u1")), 120


@_loop(CONTAINERS, CPP, 7, 16_000, 11_000_000)
def encode_levels(x: Inputs, n: int) -> tuple[int, ...]:
    levels = x.array(x.random.integers(-150, 150, n, np.int16))
    return x.struct("Pi", 0, 128), x.vector(levels), x.vector(x.out(n, "u1"))


@_loop(CONTAINERS, CPP, 7, 16_000, 33_000_000)
def replace_separators(x: Inputs, n: int) -> tuple[int, ...]:
    text = x.array(x.random.integers(ord(" "), ord("z"), n, np.int8), written=True)
    return x.vector(text), ord(";"), ord(",")


@_loop(CALLS, C, 5, 2049, 2_800_000)
def magnitudes(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.floats(n), x.floats(n), x.out(n, "f4")


@_loop(CALLS, C, 6, 3000, 1_400_000)
def deviations(x: Inputs, n: int) -> tuple[int, ...]:
    return n, 50, x.doubles(n, 50), x.array(60 + 40 * x.random.random(n)), x.out(n, "f8")


@_loop(CALLS, C, 6, 3000, 2_100_000)
def relax(x: Inputs, n: int) -> tuple[int, ...]:
    return x.struct("ddd", 0.1, 7, 20), n, x.doubles(n, 90), x.out(n, "f8")


@_loop(CALLS, CPP, 5, 3000, 1_100_000)
def distances(x: Inputs, n: int) -> tuple[int, ...]:
    return x.vector(x.doubles(3 * n)), x.doubles(3), x.vector(x.out(n, "f8"))


@_loop(CALLS, CPP, 6, 5000, 2_800_000)
def adam_step(x: Inputs, n: int) -> tuple[int, ...]:
    moments = (*x.bounds(x.floats(n)), *x.bounds(x.floats(n)))
    return x.struct("6P4fi", *moments, 1e-3, 0.9, 0.999, 1e-8, 40), x.vector(x.floats(n, written=True))


@_loop(EXTREMES, C, 6, 1000, 8_400_000, returns=True)
def best_score(x: Inputs, n: int) -> tuple[int, ...]:
    return x.floats(n), n


@_loop(EXTREMES, C, 7, 5000, 8_400_000, returns=True)
def last_cheapest(x: Inputs, n: int) -> tuple[int, ...]:
    return x.integers(n, "i4"), n


@_loop(EXTREMES, CPP, 5, 5000, 4_200_000, returns=True)
def latest_event(x: Inputs, n: int) -> tuple[int, ...]:
    return (x.vector(x.array(x.random.random(n).cumsum())),)


@_loop(EXTREMES, CPP, 8, 44_100, 17_000_000, returns=True)
def loudest_sample(x: Inputs, n: int) -> tuple[int, ...]:
    return x.array((x.random.standard_normal(n, np.float32) * 9000).clip(-32767, 32767).astype("i2")), n


@_loop(SEARCHES, C, 6, 2000, 10_000_000, returns=True)
def find_account(x: Inputs, n: int) -> tuple[int, ...]:
    x.global_array("account_ids", ctypes.c_int, n)[:] = np.arange(n, dtype="i4") * 7
    return n * 9 // 10 * 7, n


@_loop(SEARCHES, C, 8, 4000, 40_000_000, returns=True)
def free_slot(x: Inputs, n: int) -> tuple[int, ...]:
    pool = np.ones(4 + 40_000_000, "u1")
    pool[:4].view("i4")[0], pool[4 + 5] = n, 0
    return (x.array(pool),)


@_loop(SEARCHES, CPP, 6, 1000, 12_000_000, returns=True)
def index_of(x: Inputs, n: int) -> tuple[int, ...]:
    return x.vector(x.array(np.arange(n, dtype="u4") * 3)), n * 3 // 4 * 3


@_loop(SEARCHES, CPP, 8, 4000, 33_000_000, returns=True)
def word_length(x: Inputs, n: int) -> tuple[int, ...]:
    text = np.frombuffer(b"every day " * (n // 10 + 1), "u1")
    return n, x.array(text)


@_loop(SEARCHES, CPP, 5, 5000, 8_400_000, returns=True)
def all_probabilities(x: Inputs, n: int) -> tuple[int, ...]:
    return (x.vector(x.floats(n, 0.9)),)


@_loop(SHORT_ROWS, C, 4, 2000, 1_400_000)
def channel_gains(x: Inputs, n: int) -> tuple[int, ...]:
    return n, 3, x.floats(3), x.floats(3 * n), x.out(3 * n, "f4")


@_loop(SHORT_ROWS, C, 2, 500, 330_000)
def standardize(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.floats(13), x.floats(13), x.floats(13 * n), x.out(13 * n, "f4")


@_loop(SHORT_ROWS, C, 2, 500, 350_000)
def average_blocks(x: Inputs, n: int) -> tuple[int, ...]:
    return x.out(32 * n, "u1"), _bytes(x, 32 * n), _bytes(x, 32 * n), 32, 24, n


@_loop(SHORT_ROWS, CPP, 4, 2000, 950_000)
def prototype_distances(x: Inputs, n: int) -> tuple[int, ...]:
    return x.vector(x.floats(8 * n)), x.floats(8), x.vector(x.out(n, "f4"))


@_loop(UNSWITCHING, C, 6, 4000, 4_200_000)
def condition_samples(x: Inputs, n: int) -> tuple[int, ...]:
    return x.struct("4i2f", 0, 1, 1, 1, 0.5, 0.45), n, x.floats(n), x.out(n, "f4")


@_loop(UNSWITCHING, C, 7, 77_000, 11_000_000)
def blend_layers(x: Inputs, n: int) -> tuple[int, ...]:
    screen = 2
    return screen, n, _bytes(x, n), _bytes(x, n), x.out(n, "u1")


@_loop(UNSWITCHING, CPP, 6, 4000, 2_800_000)
def finish_layer(x: Inputs, n: int) -> tuple[int, ...]:
    relu, sums = 1, x.array(x.random.standard_normal(n, np.float32))
    layer = x.struct("6Pi??", *x.bounds(x.floats(n)), 0, 0, 0, relu, True, False)
    return layer, x.vector(sums), x.vector(x.out(n, "f4"))


@_loop(NOTHING, C, 7, 16_000, 33_000_000, returns=True)
def hash_bytes(x: Inputs, n: int) -> tuple[int, ...]:
    return _bytes(x, n), n


@_loop(NOTHING, C, 6, 4000, 2_800_000)
def add_signals(x: Inputs, n: int) -> tuple[int, ...]:
    return n, x.floats(n), x.floats(n), x.out(n, "f4")


@_loop(NOTHING, CPP, 7, 16_000, 33_000_000)
def count_bytes(x: Inputs, n: int) -> tuple[int, ...]:
    return x.vector(_bytes(x, n)), x.out(256, "u4")
