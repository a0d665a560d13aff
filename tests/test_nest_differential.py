"""A slice of `python -m benchmarks.differential.nests`, and nests that were written to trip a rewrite."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from neurovec.settings import DEFAULT_MODEL
from tests.support import CASES, CLANG, CLANGS, ROOT, run, write, x86_only

pytestmark = x86_only
COLUMNS = ("generated", "rewritten", "compared", "calls", "fast", "declined", "faults")


def report(*options, status=0):
    command = [sys.executable, "-m", "benchmarks.differential.nests", *options]
    return run(*command, env={"PYTHONPATH": str(ROOT)}, status=status).stdout


def last_row(tables):
    return dict(zip(COLUMNS, map(int, tables.splitlines()[-1].strip("| ").split(" | ")[1:]), strict=True))


def totals(*options, status=0):
    return last_row(report("--family=nests", *options, status=status))


def everyday(*options, status=0):
    """The totals of one batch of everyday loops, and the transforms whose fast paths ran."""
    tables = report("--batches=1", f"--cc={CLANG}", "--full-cc=", *options, status=status)
    transforms = tables.partition("| Transform |")[2].partition("\n\n")[0]
    return last_row(tables), set(re.findall(r"^\| (\w+) \| \d", transforms, re.MULTILINE))


def test_rewrites_change_no_result():
    found = totals("--batches", len(CLANGS), "--nests", 12, "--target=native", *(f"--cc={x}" for x in CLANGS))
    assert found["faults"] == 0 and found["compared"] >= 4 * len(CLANGS)
    assert found["fast"] > 0 and found["declined"] > 0


@pytest.mark.parametrize(("language", "target", "seed"), [("c", "AVX2+FMA", 0), ("c++", "SSE2", 1)])
def test_rewrites_of_everyday_loops_change_no_result(language, target, seed):
    found, transforms = everyday("--nests=45", f"--language={language}", f"--target={target}", "--seed", seed)
    assert found["faults"] == 0 and found["compared"] >= 25 and found["declined"] > 0
    assert transforms >= {"hoist", "sqrt", "calls", "extremes", "search", "unswitch", "short", "lanes"}
    assert ("avx2" in transforms) == (target == "SSE2")


def test_rewrites_of_parallel_nests_change_no_result():
    found, transforms = everyday("--family=openmp", "--nests=5", "--language=c", "--target=SSE2")
    assert found["faults"] == 0 and "lanes" in transforms


@pytest.mark.parametrize(("family", "part"), [("hoist", "overlap"), ("search", "assumptions")])
def test_without_a_part_of_the_guard_everyday_loops_differ(family, part):
    options = ["--nests=10", "--language=c", "--target=SSE2"]
    found, transforms = everyday(f"--family={family}", f"--knock-out={part}", *options, status=1)
    assert found["faults"] > 0 and family in transforms


@pytest.mark.parametrize("part", ["overlap", "assumptions"])
def test_without_a_part_of_the_guard_they_do(part):
    options = ["--batches", 1, "--nests", 14, "--target=SSE2", f"--cc={CLANG}", "--seed", 2]
    assert totals(*options, "--knock-out", part, "--state", "state", status=1)["faults"] > 0
    assert "gives another result" in Path("state").read_text()
    assert Path("differential-faults/nests-2/rewritten.c").exists()


def test_a_run_through_the_wrapper_goes_on_from_its_state():
    options = [
        "--until",
        1,
        "--nests",
        6,
        "--wrapper-every",
        1,
        "--target=SSE2",
        f"--cc={CLANG}",
        "--state",
        "state",
    ]
    first, saved = totals(*options), Path("state").read_text()
    assert totals(*options) == first and first["compared"] > 0
    assert Path("state").read_text() == saved


@pytest.mark.parametrize(
    ("compiler", "schedule", "name", "flags", "fewest"),
    [
        (CLANGS[0], "lanes(j,8,1)", "nest_traps.c", ["-march=native"], 9),
        (CLANG, "lanes(j,8,1)", "nest_traps.c", ["-march=native"], 9),
        (CLANGS[-1], "jam(j,2)", "nest_traps.c", [], 9),
        (CLANG, "jam(j,2)", "nest_traps.cpp", ["-std=c++14", "-lstdc++"], 4),
        (CLANGS[0], "lanes(j,4,1)", "unused_operands.c", [], 7),
        (CLANGS[-1], "lanes(j,4,1)", "unused_operands.c", [], 7),
        (CLANGS[0], "lanes(j,4,1)", "odd_values.c", ["-fwrapv"], 4),
    ],
)
def test_nests_that_were_written_to_trip_a_rewrite(compiler, schedule, name, flags, fewest):
    command = [compiler, "-O2", "-w", *flags, CASES / name, "-lm", "-o"]
    run(*command, "plain")
    wrapper = Path(sys.executable).with_name("neurovec-cc")
    run(wrapper, *command, "rewritten", env={"NEUROVEC_HINT": schedule, "NEUROVEC_LOG": "log"})
    assert run("./rewritten").stdout == run("./plain").stdout
    assert len(re.findall(r":\d+: schedule", Path("log").read_text())) >= fewest


NO_WARNINGS = '#pragma clang diagnostic ignored "-Weverything"'


@pytest.mark.parametrize(
    ("builtin", "then", "is_rewritten"),
    [
        ("__builtin_elementwise_fma", "#undef GAIN\n#define GAIN 2", False),
        ("__builtin_elementwise_fma", '#pragma clang diagnostic ignored "-Wunused"', True),
        ("__builtin_elementwise_fma", "#undef GAIN\n#define GAIN 2\n" + NO_WARNINGS, False),
        ("__builtin_expect", "#undef GAIN\n#define GAIN 2", True),
    ],
)
def test_the_libclang_that_reads_for_an_old_clang_knows_newer_builtins(builtin, then, is_rewritten):
    source = f"""#define GAIN 3\n#if __has_builtin({builtin})\n{then}\n#endif
    int printf(const char *, ...), x[99], w[99][99], y[99];
    int main(void) {{
      x[1] = w[1][5] = printf("sum ");
      for (int j = 0; j < 99; j++) for (int k = 0; k < 99; k++) y[j] += x[k] * w[k][j] * GAIN;
      printf("%d", y[5]);
    }}"""
    command = [CLANGS[0], "-O2", write("a.c", source), "-o"]
    run(*command, "plain")
    environment = {"NEUROVEC_HINT": "lanes(j,4,1)", "NEUROVEC_LOG": "log"}
    run(Path(sys.executable).with_name("neurovec-cc"), *command, "rewritten", env=environment)
    assert run("./rewritten").stdout == run("./plain").stdout
    assert (": schedule" in Path("log").read_text()) == is_rewritten


def schedules_that_keep_the_output(source, *wanted):
    """Those that the wrapper logs for each that is wanted. An empty one leaves it the choice."""
    command, found = [CLANG, "-O2", "-w", source, "-o"], []
    run(*command, "plain")
    for number, schedule in enumerate(wanted):
        environment = {"NEUROVEC_HINT": schedule, "NEUROVEC_LOG": f"log{number}"}
        run(Path(sys.executable).with_name("neurovec-cc"), *command, "rewritten", env=environment)
        assert run("./rewritten").stdout == run("./plain").stdout
        found.append(re.findall(r":\d+: schedule (.*)", Path(f"log{number}").read_text()))
    return found


def test_a_place_that_is_read_around_a_store_has_two_values():
    assert all(schedules_that_keep_the_output(CASES / "changing_loads.c", "", "lanes(j,4,1)"))


def test_effects_happen_once_and_in_clangs_order():
    chosen, forced = schedules_that_keep_the_output(CASES / "side_effects.c", "", "lanes(j,4,1)")
    assert sum("search" in schedule for schedule in chosen) == 2 and len(forced) == 1


def test_operators_and_references_keep_their_order_of_evaluation():
    assert len(*schedules_that_keep_the_output(CASES / "side_effects.cpp", "lanes(j,4,1)")) == 5


def test_a_condition_that_all_lanes_share_counts_as_one_in_cxx():
    text = """extern "C" int printf(const char *, ...);
    int a[99], counts[99];
    int main(int count, char **words) {
      for (volatile int at = 0; at < 99; at++) a[at] = at % 7;
      for (int j = 0; j < 90 + count; j++) counts[j] += a[j] > 2 && count == 1;
      for (int j = 0; j < 90 + count; j++) counts[j] += a[j] > 3 || (count > 5 ? count > 7 : count < 2);
      for (int j = 0; j < 90 + count; j++) { int k; counts[j] += a[j] > 4 && (k = count) > 0; }
      for (int at = 0; at < 99; at++) printf("%d\\n", counts[at]);
    }"""
    assert len(*schedules_that_keep_the_output(write("a.cpp", text), "lanes(j,4,1)")) == 3


def test_a_shift_by_a_whole_word_wraps_as_in_the_scalar_loop():
    text = """int printf(const char *, ...);
    unsigned x[4096], y[64];
    volatile int size = 64, word = 32;
    int main(void) {
      int n = size, bits = word;
      for (volatile int at = 0; at < 4096; at++) x[at] = at * 2654435761u;
      for (int j = 0; j < n; j++) {
        unsigned s = 0;
        for (int k = 0; k < n; k++) s = s * 3 + (x[k * n + j] >> bits) + (7uL * j << (bits + 3) >> 30);
        y[j] = s;
      }
      for (int at = 0; at < 64; at++) printf("%u\\n", y[at]);
    }"""
    assert all(schedules_that_keep_the_output(write("a.c", text), "lanes(j,4,1)"))


def test_jammed_copies_hide_no_other_variable():
    text = """int printf(const char *, ...);
    float a[900], c[900];
    int main(int count, char **words) {
      for (volatile int at = 0; at < 900; at++) a[at] = at % 7;
      for (int i = 0; i < 29 + count; i++) {
        float w2_1_0 = a[i];
        for (int j = 0; j < 30; j++) {
          float w_0 = 0;
          for (int k = 0; k < 30; k++) w_0 += a[i * 30 + k] - a[k * 30 + j];
          c[i * 30 + j] = w_0 - w2_1_0;
        }
      }
      for (int at = 0; at < 900; at++) printf("%a\\n", c[at]);
    }"""
    assert all(schedules_that_keep_the_output(write("a.c", text), "jam(j,2) jam(i,2)"))


def test_scalars_wait_between_the_tiles_of_a_column_walk():
    schedule = "lanes(j,4,2) tile(i,16)"
    assert schedules_that_keep_the_output(CASES / "column_walks.c", schedule) == [[schedule] * 4]


def test_tiles_change_no_result_at_the_sizes_that_they_are_for():
    card = shutil.copytree(DEFAULT_MODEL, Path("model").resolve()) / "rewrites" / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"chooses_for": []}))  # The rule tiles all.
    variables = {"NEUROVEC_LOG": "log", "NEUROVEC_MODEL": str(card.parents[1])}
    command = [CLANG, "-O2", CASES / "large_nests.c", "-o"]
    run(*command, "plain")
    run(Path(sys.executable).with_name("neurovec-cc"), *command, "rewritten", env=variables)
    assert run("./rewritten").stdout == run("./plain").stdout
    assert len(re.findall(r":\d+: schedule .* tile\(k,", Path("log").read_text())) == 3


@x86_only
def test_a_copy_that_only_hands_on_to_its_tiles_keeps_its_callers_registers():
    text = "float a[2048][2048], y[2048];\nvoid f(int n) {\n  for (int j = 0; j < 2048; j++)\n"
    source = write("a.c", text + "    for (int k = 0; k < 2048; k++) y[j] += a[k][j];\n}\n")
    environment = {"NEUROVEC_HINT": "lanes(j,4,1) tile(k,16)"}
    run(
        Path(sys.executable).with_name("neurovec-cc"),
        CLANGS[-1],
        "-O2",
        "-std=c89",
        "-w",
        "-S",
        source,
        env=environment,
    )
    (copy,) = re.findall(
        r"^neurovec_f_3_[0-9a-f]{8}:.*?cfi_endproc", Path("a.s").read_text(), re.MULTILINE | re.DOTALL
    )
    assert "_tiled" in copy and set(re.findall(r"popq\s+(%\w+)", copy)) <= set(
        re.findall(r"pushq\s+(%\w+)", copy)
    )


def test_a_program_that_sets_traps_or_rounding_in_another_file_runs_its_own_nests():
    nests = """#include <math.h>
    void means(float *y, const float *x, int n) {
      for (int j = 0; j < n; j++) {
        float sum = 0, count = 0;
        for (int k = 0; k < n; k++) sum += x[k * n + j], count += x[k * n + j] > 0;
        y[j] = count > 0 ? sum / count : 0;
      }
    }
    void roots(float *y, const float *x, int n) {
      for (int i = 0; i < n; i++) y[i] = x[i] > 0 ? sqrtf(x[i]) : 0;
    }
    void totals(float *y, const unsigned *x, int n) {
      for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) y[j] += x[k * n + j];
    }
    """
    main = """#define _GNU_SOURCE
    #include <fenv.h>
    #include <stdio.h>
    void means(float *, const float *, int), roots(float *, const float *, int);
    void totals(float *, const unsigned *, int);
    float x[99 * 99] = {4, -4}, y[99], z[99], sums[99];
    unsigned zeros[99 * 99];
    int main(void) {
      feenableexcept(FE_INVALID | FE_DIVBYZERO);
      means(y, x, 99), roots(z, x, 99);
      fedisableexcept(FE_ALL_EXCEPT), fesetround(FE_DOWNWARD);
      totals(sums, zeros, 99);
      printf("%g %g %g %g %g", y[0], y[1], z[0], z[1], sums[0]);
    }"""
    wrapper = Path(sys.executable).with_name("neurovec-cc")
    run(wrapper, CLANG, "-O2", "-c", write("a.c", nests), env={"NEUROVEC_LOG": "log"})
    run(CLANG, write("main.c", main), "a.o", "-lm", "-o", "program")
    assert run("./program").stdout == "4 0 2 0 0" and Path("log").read_text().count(": schedule") == 3
