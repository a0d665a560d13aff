"""Everyday loops, in C++ as it is written, are rewritten and keep their bits."""

import re
from pathlib import Path

import pytest

from tests.support import CASES, CLANG, CLANGS, behaviour, neurovec, run, run_compiler, write, x86_only
from tests.wrapper.support import CC, CLANGXX, CXX, log

pytestmark = x86_only
EVERYDAY = CASES / "everyday.cpp"
FAST = set(re.findall(r"fast_\w+(?=\()", EVERYDAY.read_text()))


@pytest.fixture(autouse=True)
def _by_the_cost_rule(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")


def copies(program="program"):
    symbols = (line for line in run("nm", program).stdout.splitlines() if "_tiled" not in line)
    return re.findall(r"neurovec_(fast_[a-z_]+?)_[0-9a-f]{2}", "\n".join(symbols))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [(CLANGS[0], ["-std=c++11", "-funsigned-char"]), (CLANG, ["-std=c++20", "-D_GLIBCXX_ASSERTIONS"])],
)
def test_each_kind_is_rewritten_with_the_same_results(compiler, flags):
    plain = compiler.replace("clang", "clang++")
    expected = behaviour(plain, EVERYDAY, "-O2", *flags)
    assert expected[0] == 0
    run_compiler(CXX, plain, "-O2", "-Wall", "-Werror", *flags, EVERYDAY, "-o", "program")
    assert run("./program").stdout == expected[1]
    if "-D_GLIBCXX_ASSERTIONS" in flags:  # No guard can vouch for the index of a best value, or for each row.
        assert FAST - set(copies()) == {"fast_first_least", "fast_template"}
    else:
        assert set(copies()) == FAST and copies().count("fast_template") == 3


def test_stored_copies_have_the_same_results_and_notice_another_layout():
    source, flags = write("a.cpp", EVERYDAY.read_text()), ["-O2", "-DSTORED"]
    expected = behaviour(CLANGXX, source, *flags)
    neurovec("rewrite", "--write", source, "--", *flags)
    assert behaviour(CLANGXX, source, *flags, "-Wall", "-Werror") == expected
    stored = set(copies())
    assert {"fast_members", "fast_roots", "fast_contains", "fast_last_greatest", "fast_short_rows"} <= stored
    assert behaviour(CLANGXX, source, *flags, "-D_GLIBCXX_DEBUG", "-w") == expected
    assert "fast_members" not in copies() and "fast_short_rows" in copies()


@pytest.mark.parametrize("compiler", [CLANGS[0], CLANGS[-1]])
def test_a_rewrite_leaves_closures_statics_and_other_loops_as_they_were(compiler):
    source, plain = CASES / "surroundings.cpp", compiler.replace("clang", "clang++")
    expected = behaviour(plain, source, "-O2", "-std=c++17")
    run_compiler(CXX, plain, "-O2", "-std=c++17", source, "-o", "program")
    assert expected == (0, run("./program").stdout)
    functions = run("objdump", "-dC", "program").stdout.split("\n\n")
    assert sum("paddb" in x for x in functions if re.search(r"<(brighten|fast_by_value)\(.*>:", x)) == 2
    assert set(copies()) == set(re.findall(r"fast_\w+(?=\()", source.read_text()))
    assert {"10", "17", "25"} <= set(re.findall(r"cpp:(\d+): schedule", log()))


def test_avx2_stays_in_the_copies_and_needs_no_library():
    source = write("a.c", "void f(char *y, int *n) { for (int i = 0; i < *n; i++) y[i] ^= 5; }")
    run_compiler(CC, "-O2", "-c", source)
    functions = run("objdump", "-d", "a.o").stdout.split("\n\n")
    assert ["<neurovec_f_1_" in code for code in functions if re.search(r"\tv[a-z]+ ", code)] == [True]
    assert run("nm", "--undefined-only", "a.o").stdout == ""
    run_compiler(CC, "-O2", "-mno-avx2", "-c", source)
    assert "a.c:1: schedule hoist()" in log() and "ymm" not in run("objdump", "-d", "a.o").stdout


def test_a_function_that_the_compiler_evaluates_still_can_be():
    text = """constexpr float top(const float *x, int n) {
      float most = 0;
      for (int i = 0; i < n; i++) if (x[i] > most) most = x[i];
      return most;
    }
    constexpr float known[99] = {1, 7, 2};
    static_assert(top(known, 99) == 7, "");
    float (*unknown)(const float *, int) = top;"""
    run_compiler(CXX, "-O2", "-std=c++14", "-c", write("a.cpp", text))
    assert "a.cpp:3: schedule avx2() extremes" in log()


def test_a_parallel_loop_takes_lanes_unless_a_thread_could_tell(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    source = write("a.c", (CASES / "parallel.c").read_text())
    expected = behaviour(CLANG, source, "-O2", "-fopenmp")
    assert expected[0] == 0 and behaviour(CC, source, "-O2", "-fopenmp") == expected
    assert re.findall(r"a\.c:(\d+): schedule", log()) == ["12", "24"]
    assert b"_block" in Path("program").read_bytes()


def test_a_call_moves_with_the_scalars_that_feed_it_and_fuses_none():
    source = write(
        "a.c",
        """
        #include <math.h>
        #include <stdio.h>
        __attribute__((noinline)) void fast_fade(float *y, int n, float rate, float time, float lift) {
          for (int i = 0; i < n; i++) {
            float power = -rate * time;
            y[i] *= expf(power + lift);
          }
        }
        int main(void) {
          for (volatile int k = 1; k < 40; k++) {
            float y[100];
            for (int i = 0; i < 100; i++) y[i] = i;
            fast_fade(y, 60 + k, 3.3f * k, 7.7f + k, 3.3f * k * (7.7f + k));
            printf("%a\\n", y[33]);
          }
        }
        """,
    )
    expected = behaviour(CLANG, source, "-O2", "-march=native", "-lm")
    run_compiler(CC, "-O2", "-march=native", source, "-lm", "-o", "program")
    assert "calls(i)" in log() and run("./program").stdout == expected[1]


def test_the_part_of_a_search_that_is_inlined_may_read_any_type():
    text = """enum Cell { EMPTY, WALL } cells[999];
    int find() {
      for (int i = 0; i < 999; i++) if (cells[i] == WALL) return i;
      return -1;
    }"""
    neurovec("rewrite", "--write", write("a.cpp", text), "--", "-O2")
    module = run(CLANGXX, "-O2", "-S", "-emit-llvm", "a.cpp", "-o", "-").stdout
    caller = re.search(r"define [^\n]*@_Z4findv.*?\n}", module, re.DOTALL)[0]
    types = {re.search(rf"{x} = !{{(!\d+)", module)[1] for x in re.findall(r"load .*!tbaa (!\d+)", caller)}
    assert {re.search(rf'{x} = !{{!"(.*?)"', module)[1] for x in types} == {"_ZTS4Cell", "omnipotent char"}
