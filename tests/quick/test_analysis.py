"""What is read from a loop: its place, counters, strides and overlaps."""

import pickle

from neurovec.analysis.estimates import Estimate
from neurovec.analysis.facts import Facts
from neurovec.analysis.predicated import PredicatedEvolution
from neurovec.analysis.risks import assess
from tests.quick.support import read
from tests.support import LOOP

PARAMETERS = "int *y, const int *x, int *__restrict alone, Pixel *pixels, int (*grid)[10], int step, int n"
DECLARATIONS = "struct Pixel { char red, green; short depth; };\nint first[99], second[99];\n"


def nests_of(loops):
    """All in one parse."""
    functions = (f"void f{number}({PARAMETERS}) {{ {loop} }}\n" for number, loop in enumerate(loops))
    return dict(zip(loops, read(DECLARATIONS + "".join(functions))[0], strict=True))


def streams_of(bodies):
    nests = nests_of([f"for (int i = 0; i < n; i++) {body};" for body in bodies]).values()
    return {
        body: PredicatedEvolution(Facts(nest.trace)).streams for body, nest in zip(bodies, nests, strict=True)
    }


def test_strides_are_in_bytes_and_absent_unless_constant():
    strides = {
        "y[i] = 0": [4],
        "y[n - i] = 0": [-4],
        "y[3 * i + step] = 0": [12],
        "y[i << 2] = 0": [16],
        "y[step] = i": [0],
        "*y++ = 0": [4],
        "*y = 0, y += 5": [20],
        "pixels[i].green = 0": [4],
        "grid[i][step] = 0": [40],
        "grid[step][i] = 0": [4],
        "y[i * step] = 0": [None],
        "y[i * i] = 0": [None],
        "y[i / 2] = 0": [None],
        "y[x[i]] = 0": [4, None],
    }
    assert {body: [stream.stride for stream in own] for body, own in streams_of(strides).items()} == strides


def test_a_load_and_a_store_have_a_distance_and_may_overlap():
    expected = {
        # The distance in bytes; whether they may touch the same bytes; whether they may in two iterations.
        "y[i] = y[i]": (0, True, False),
        "y[i + 8] = y[i]": (32, True, True),
        "y[i] = y[i + 1]": (-4, True, True),
        "y[i + step] = y[i]": (None, True, True),
        "y[2 * i] = y[2 * i + 1]": (-4, False, False),
        "pixels[i].red = pixels[i].depth": (-2, False, False),
        "y[0] = y[0]": (0, True, True),
        "y[i] = x[i]": (None, True, True),
        "alone[i] = x[i]": (None, False, False),
        "first[i] = second[i]": (None, False, False),
        "first[i] = x[i]": (None, True, True),
    }
    assert {
        body: (load.distance_to(store), store.may_alias(load), store.may_cross_iterations(load))
        for body, (load, store) in streams_of(expected).items()
    } == expected


def test_an_access_knows_its_size_its_direction_and_whether_it_is_conditional():
    (streams,) = streams_of(["if (pixels[i].red) pixels[i].depth = x[i]"]).values()
    got = [(stream.size, stream.access.is_store, bool(stream.access.guards)) for stream in streams]
    assert got == [(1, False, False), (4, False, True), (2, True, True)]


def test_a_trip_count_is_estimated_from_constant_bounds():
    counts = {
        "for (int i = 0; i < 100; i++) y[i] = 0;": 100,
        "for (int i = 1; i <= 100; i += 3) y[i] = 0;": 34,
        "for (int i = 9; i >= 0; i--) y[i] = 0;": 10,
        "for (int i = n; i != n + 16; i++) y[i] = 0;": 16,
        "for (int &item : first) item = 0;": 99,
        "for (int i = 0; i < n; i++) y[i] = 0;": None,
    }
    assert {loop: Estimate(nest.trace).trip_count() for loop, nest in nests_of(counts).items()} == counts


def test_a_nest_knows_its_place_and_its_outer_loop():
    inner = "while (n--) y[n] = row;"
    outer = f"for (int row = 0; row < 4; row++)\n    {inner}"
    text = f"void fill(int *y, int n) {{\n  {outer}\n}}\n"
    (nest,), _ = read(text)
    site = nest.site
    assert (site.function, site.kind, site.line, site.column, nest.depth) == ("fill", "while", 3, 5, 2)
    assert site.offset == text.index(inner)
    assert nest.text.decode() == outer and nest.text[nest.offset_in_text :].decode() == inner


def test_a_fingerprint_follows_the_loops_text_and_not_its_place():
    texts = (LOOP, "\n\n" + LOOP.replace("i < n", "i<n"), LOOP.replace("3", "5"))
    same, moved, edited = (read(text)[0][0].site.fingerprint for text in texts)
    assert same == moved != edited


def test_a_nest_is_plain_data_that_a_worker_can_send():
    (nest,), target = read(LOOP.replace("y[i] *= 3", "y[i + 8] = y[i]"))
    copy = pickle.loads(pickle.dumps(nest))
    assert copy.site == nest.site
    assert assess(copy, target) == assess(nest, target) and assess(copy, target).overlap
