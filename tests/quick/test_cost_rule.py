"""What the cost rule chooses, and which sizes it leaves to the source. Nothing here is timed."""

import ctypes
import re
import subprocess
from dataclasses import replace

import pytest

from neurovec.codegen.function import ROWS_APART, helper
from neurovec.codegen.size_tests import least_sizes
from neurovec.toolchain.target import INSTRUCTION_SETS
from neurovec.transform import search
from neurovec.transform.schedule import Schedule
from neurovec.transform.search import promising_rewrites
from tests.quick.test_transforms import COLUMNS, ROWS, subjects
from tests.support import CLANG, write, x86_only

DOWN_COLUMNS = ROWS + "{ float s = 0; " + COLUMNS + "s += x[j * n + i]; y[i] = s; }"
PRODUCT = ROWS + COLUMNS + "for (int k = 0; k < on; k++) y[i * m + j] += x[i * on + k] * z[k * m + j];"
ALONG_ROW_POINTERS = ROWS + COLUMNS + "y[i] += r[i][j];"
TRIANGLE = ROWS + "{ float s = 0; for (int j = 0; j < i; j++) s += x[i * n + j] * z[j]; y[i] = s; }"

CHOICES = {
    DOWN_COLUMNS: r"lanes\(i,\d+,\d\)",
    PRODUCT: r"lanes\(j,\d+,\d\) jam\(i,\d\) tile\(k,64\) tile\(j,512\)",
    ALONG_ROW_POINTERS: r"rows\(i,(4,2|8,1)\)",  # More than eight rows may evict each other.
    ROWS + COLUMNS + "y[j * n + i] = 2 * x[j * n + i];": r"interchange\(i\)",
    ROWS + COLUMNS + "y[i * m + j] = 2 * x[i * m + j];": r"short\(j\)",
    ROWS + "for (int j = i; j < n; j++) y[i * m + j] *= 2;": "",
    ROWS + "for (int j = 1; j < m; j++) y[i * m + j] = y[i * m + j - 1] + x[j];": "",
    ROWS + "for (int j = 0; j < 3; j++) y[i] += x[i * 3 + j] * z[j];": "",
    "for (int i = 0; i < 12; i++) for (int j = 0; j < 12; j++) y[i] += x[j * 12 + i];": "",
}


def chosen(subject):
    return next((str(x).removeprefix("avx2() ") for x in promising_rewrites(subject)), "")


@pytest.mark.parametrize("isa", ["SSE2", "AVX2", "AVX512", "NEON"])
def test_each_kind_of_nest_gets_its_kind_of_schedule(isa):
    wrong = []
    for (body, pattern), subject in zip(CHOICES.items(), subjects(CHOICES), strict=True):
        assert not subject.refusal
        target = replace(subject.target, isa=INSTRUCTION_SETS[isa], may_widen=False)
        choice = chosen(replace(subject, target=target))
        wrong += [(body, choice)] * (not re.fullmatch(pattern, choice))
    assert wrong == []


@x86_only
def test_kinds_that_were_measured_to_lose_are_not_chosen():
    complex_product = (
        "for (int k = 0; k < on; k++) "
        + ROWS
        + "{ float a = z[2 * (i * on + k)], b = z[2 * (i * on + k) + 1];"
        + COLUMNS
        + "{ float p = x[2 * (k * m + j)], q = x[2 * (k * m + j) + 1];"
        " y[2 * (i * m + j)] += a * p - b * q; y[2 * (i * m + j) + 1] += a * q + b * p; } }"
    )
    cells = [f"c[i * 900 + j + {offset}]" for offset in (901, 900, 1, 902, 1801)]
    losing = {
        complex_product: "^(?!.*lanes).*jam",
        # Lanes would run most of a small triangle alone.
        TRIANGLE.replace("i < n", "i < 40").replace("i * n + j", "j * 40 + i"): "lanes",
        # Dividing by a constant is quick, so there is no long recurrence to hide.
        ROWS + COLUMNS + f"{cells[0]} = ({' + '.join(cells[1:])}) / 4;": r"\w",
    }
    choices = zip(losing.values(), map(chosen, subjects(losing, "-mavx2", "-mfma")), strict=True)
    assert [choice for step, choice in choices if re.search(step, choice)] == []


@x86_only
def test_a_lone_loop_whose_stores_leave_gaps_gets_lanes_only_for_long_arithmetic():
    wanted = {
        ROWS + "y[3 * i] = x[i];": "",
        ROWS + "y[i * m] = x[i] + 1;": "",
        ROWS + "y[3 * i] = __builtin_sqrtf(x[i]) / (z[i] + 1);": "sqrt() lanes(i,8,1)",
    }
    assert list(map(chosen, subjects(wanted, "-mavx2"))) == list(wanted.values())


def test_a_nest_gets_no_copy_that_its_declared_arrays_could_never_reach():
    def choice(length, nest):
        (subject,) = subjects([f"extern float t[{length}]; {nest}"])
        return chosen(subject)

    largest = "float s = 0; for (int i = 0; i < n; i++) if (t[2 * i] > s) s = t[2 * i]; y[0] = s;"
    assert (bool(choice(200, largest)), bool(choice(2000, largest))) == (False, True)
    columns = ROWS + "{ float s = 0; " + COLUMNS + "s += t[j * 12 + i] * few[i]; y[i] = s; }"
    columns = "extern float few[12]; " + columns
    assert (bool(choice(144, columns)), bool(choice(14400, columns))) == (False, True)
    product = PRODUCT.replace("z[", "t[")
    assert ("tile" in choice(40000, product), "tile" in choice(4000000, product)) == (False, True)


def test_tiles_are_chosen_where_they_should_pay_and_offered_where_they_may():
    def tiles(subject):
        found = [re.findall(r"tile\(\w+,\d+\)", str(x)) for x in promising_rewrites(subject)]
        return " ".join(found[0]), sum(map(bool, found))

    dot = ROWS + COLUMNS + "{ float s = 0; for (int k = 0; k < on; k++) s += x[i * on + k] * z[%s]; %s }"
    wanted = {
        dot % ("j * on + k", "y[i * m + j] = s;"): ("tile(j,64) tile(k,512)", 4),
        dot % ("k * m + j", "y[i * m + j] += 2 * s;"): ("tile(j,64)", 1),  # Nothing can hold the sum.
        ROWS + COLUMNS + "y[j * n + i] = x[i * m + j];": ("", 3),
        re.sub(r"\b(n|m|on)\b", "200", PRODUCT): ("", 0),
        DOWN_COLUMNS: ("", 3),
        ALONG_ROW_POINTERS: ("", 0),
    }
    assert dict(zip(wanted, map(tiles, subjects(wanted)), strict=True)) == wanted


def test_tiles_wait_for_a_matrix_that_outgrows_the_cache():
    (subject,) = subjects([PRODUCT])
    tiling = Schedule.parse("lanes(j,8,2) jam(i,4) tile(k,64)").check(subject).draft.region.loop("k").tiling
    needs = {" * ".join(map(str, x)): least for x, least in tiling.least_sizes}
    assert (tiling.outside, needs) == ("i", {"on * m": 1 << 18, "n": 5, "m": 64})


def test_one_guard_goes_around_a_lone_inner_nest():
    step = ROWS + COLUMNS + "y[t * n + i] += x[j * n + i] * y[(t - 1) * n];"
    (subject,) = subjects(["for (int t = 1; t < on; t++) " + step])
    assert re.fullmatch(r"(lanes|interchange)\(i.*", chosen(subject))


def test_small_sizes_go_to_the_source():
    schedules = {DOWN_COLUMNS: "lanes(i,8,2)", ALONG_ROW_POINTERS: "jam(i,8)", TRIANGLE: "rows(i,4,2)"}
    regions = (
        Schedule.parse(schedule).check(subject).draft.region
        for schedule, subject in zip(schedules.values(), subjects(schedules), strict=True)
    )
    needs = [
        {" * ".join(map(str, x)): least for x, least in least_sizes(region).items()} for region in regions
    ]
    assert needs == [{"n": 8, "m * n": 256}, {"m": 48, "n": 4, "m * n": 512}, {"n - 1": 72, "n": 4}]


def test_rows_out_of_order_are_compared_in_pairs_only_beside_enough_work():
    source = write("rows.c", helper(ROWS_APART).replace("static int", "int"))
    subprocess.run([CLANG, "-shared", "-fPIC", source, "-o", "rows.so"], check=True)
    rows_apart = ctypes.CDLL(str(source.resolve().with_suffix(".so"))).neurovec_rows_apart
    rows = (ctypes.c_long * 100)(*(64 * (7 * row % 100) for row in range(100)))

    def are_apart(length, iterations):
        return rows_apart(
            rows, *map(ctypes.c_long, (1, 100, 0, length, 0, 0, 0, 0, 0)), ctypes.c_double(iterations)
        )

    assert (are_apart(64, 1e6), are_apart(65, 1e6), are_apart(64, 1e4)) == (1, 0, 0)


def test_on_arm_a_rewrite_must_promise_more(monkeypatch):
    (subject,) = subjects([PRODUCT])
    monkeypatch.setattr(search, "predicted_speedup", lambda _: 1.8)
    targets = (replace(subject.target, isa=INSTRUCTION_SETS[x], may_widen=False) for x in ("SSE4", "NEON"))
    assert [bool(chosen(replace(subject, target=target))) for target in targets] == [True, False]
