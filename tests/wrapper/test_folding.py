"""In one compile, a multiply-add is a risk only where LLVM could fold it."""

import re
from pathlib import Path

import pytest

from tests.support import CASES, CLANG, CLANGS, HAS_AVX2, run, run_compiler, write, x86_only
from tests.wrapper.support import CC, CLANGXX, CXX, clang_that, hints, log

pytestmark = x86_only

FOLDED_LOOPS = sorted(
    path for path in (CASES / "hazards").iterdir() if re.match("folded_|hidden_mul", path.name)
)
PRODUCT = """#include <stdio.h>
#include <stdlib.h>
void product(double *c, const double *a, const double *b, int n, double alpha) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double s = 0;
      for (int k = 0; k < n; k++) s += alpha * a[i * n + k] * b[k * n + j];
      c[i * n + j] = s;
    }
}
static void fill(double *x, int n) {
  for (int i = 0; i < n; i++) x[i] = i * 0.1 + 0.3;
}
int main(void) {
  enum { n = 50 };
  double *a = malloc(n * n * sizeof *a), *c = malloc(n * n * sizeof *c);
  fill(a, n * n);
  product(c, a, a, n, 1.7);
  for (int i = 0; i < n * n; i++) printf("%a\\n", c[i]);
}
"""


def output(command, source, *flags, **environment):
    run_compiler(*command, "-w", *flags, source, "-lm", "-o", "program", env=environment)
    return run("./program").stdout


@pytest.mark.parametrize("case", FOLDED_LOOPS, ids=lambda path: path.stem)
def test_a_loop_whose_multiply_add_is_folded_gets_no_hint(case):
    if case.stem.endswith("_fma") and not HAS_AVX2:
        pytest.skip("needs AVX2")
    flags = ["-O3", "-DLATER", *["-march=x86-64-v3"] * case.stem.endswith("_fma")]
    hint = re.search(r"/\* hint (\S+) \*/", case.read_text())[1]
    wrapper, clang = (CXX, CLANG.replace("clang", "clang++")) if case.suffix == ".cpp" else (CC, CLANG)
    assert output([wrapper, clang], case, *flags, NEUROVEC_HINT=hint) == output([clang], case, *flags)


def test_a_multiply_add_of_run_time_values_is_hinted_but_not_under_lto():
    source = write(
        "a.c", "void f(float *y, float *x, int n) { for (int i = 0; i < n; i++) y[i] += 0.3f * x[i]; }"
    )
    run_compiler(CC, CLANG, "-O2", "-c", source)
    assert hints() == ["a.c:1"]
    run_compiler(CC, CLANG, "-O2", "-flto", "-c", source)
    assert hints() == []


@pytest.mark.parametrize("case", sorted((CASES / "folding").iterdir()), ids=lambda path: path.stem)
def test_a_rewrite_that_changes_what_is_folded_is_refused(case, monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    source = write(case.name, case.read_text())
    flags = ("-O3", "-mllvm", "-inline-threshold=20")  # So that any growth stops a function being inlined.
    wrapper, clang = (CXX, CLANGXX) if case.suffix == ".cpp" else (CC, CLANG)
    expected = output([clang], source, *flags)
    assert output([wrapper, clang], source, *flags) == expected
    assert "schedule" not in log()
    # Allowing other results turns the check off.
    assert output([wrapper, clang], source, *flags, NEUROVEC_FP_REORDER="1") != expected


@pytest.mark.parametrize("clang", CLANGS)
def test_constants_that_only_fill_the_arrays_are_no_obstacle(clang, monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    source = write("product.c", PRODUCT)
    assert output([CC, clang], source, "-O3") == output([clang], source, "-O3")
    assert "product.c:4: schedule" in log()
    assert Path("product.c").read_text() == PRODUCT


@pytest.mark.parametrize("clang", [CLANGS[0], CLANGS[-1]])
def test_constants_that_no_call_hides_are_no_obstacle(clang, monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    text = (CASES / "folding" / "settings_across_the_nest.c").read_text()
    source = write("a.c", text.replace("  level = 0.1f,", "  float level = 0.1f,"))
    assert output([CC, clang], source, "-O3") == output([clang], source, "-O3")
    assert "a.c:7: schedule" in log()


def test_a_nest_is_not_blamed_for_the_constant_that_another_hides(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    guilty = (CASES / "folding" / "settings_across_the_nest.c").read_text()
    innocent = PRODUCT.partition("static")[0] + "double a[2500], c[2500];\n"
    call = "product(c, a, a + argc, 49 * argc, argc);"
    source = write("a.c", innocent + guilty.replace("  level =", call + " level ="))
    assert output([CC, CLANG], source, "-O3") == output([CLANG], source, "-O3")
    assert re.findall(r"a\.c:(\d+): schedule", log()) == ["4"]


def test_a_function_that_is_inlined_nowhere_may_grow(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    source = write("a.c", (CASES / "folding" / "gain_beside_the_nest.c").read_text())
    flags = ("-O3", "-mllvm", "-inline-threshold=-500")
    assert output([CC, CLANG], source, *flags) == output([CLANG], source, *flags)
    assert "a.c:5: schedule" in log()


def test_a_constant_size_in_a_struct_says_nothing_of_its_arrays(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    text = """struct layer { int inputs, outputs; float *weights, *in, *out; };
    __attribute__((noinline)) void apply(struct layer *l) {
      for (int j = 0; j < l->outputs; j++)
        for (int k = 0; k < l->inputs; k++) l->out[j] += l->weights[k * l->outputs + j] * l->in[k];
    }
    void use(float *w, float *in, float *out, int n) { apply(&(struct layer){44, n, w, in, out}); }
    """
    run_compiler(CC, CLANG, "-O2", "-c", write("a.c", text))
    assert "a.c:3: schedule" in log()


@pytest.mark.parametrize(("after", "is_optimized"), [("", False), ("gain(n);", True), ("hooks[0](n);", True)])
def test_the_unit_is_optimized_again_only_if_the_nest_is_near_an_inexact_operation(
    after, is_optimized, monkeypatch
):
    monkeypatch.delenv("NEUROVEC_HINT")
    text = """float gain(float x) { return x * 0.1f + 0.3f; }
    float (*const hooks[])(float) = {gain};
    void sums(float *y, const float *x, int n) {
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++) y[j] += x[k * n + j];
      %s
    }
    """
    spy = clang_that("touch optimized", "*-inline-threshold=*")
    run_compiler(CC, "-O2", "-c", write("a.c", text % after), env=spy)
    assert "a.c:4: schedule" in log()
    assert Path("optimized").exists() == is_optimized


LAYER = """#include <math.h>
struct options { int squashes; };
static inline __attribute__((always_inline))
void layer(int n, const struct options *c, const float *x, const float *w, float *y) {
  for (int i = 0; i < n; i++) {
    float s = 0;
    for (int j = 0; j < n; j++) s += w[j * n + i] + x[j];
    y[i] = c->squashes ? SQUASH(s) : s;
  }
}
float x[99], w[9999], y[99];
volatile int n = 99;
int main(void) { struct options c = {SQUASHES}; layer(n, &c, x, w, y); }
"""


@pytest.mark.parametrize("function", ["expf", "sqrtf"])
def test_a_program_whose_maths_calls_are_dead_still_links_without_libm(function):
    command = (CC, CLANG, "-O2", f"-DSQUASH={function}", "-c", write("a.c", LAYER))
    run_compiler(*command, "-DSQUASHES=n", env={"NEUROVEC_HINT": ""})
    assert "schedule" in log()
    run_compiler(*command, "-DSQUASHES=0", env={"NEUROVEC_HINT": ""})
    run_compiler(CLANG, "a.o", "-o", "program")


@pytest.mark.parametrize(
    ("function", "flag", "settings"),
    [
        ("floorf", "-mno-avx2", {}),
        ("sqrtf", "-DAFTER=pow(*y, 2)", {}),
        ("sqrtf", "-O2", {"NEUROVEC_FP_REORDER": "1"}),
    ],
    ids=["with no instruction", "beside a square", "with reordering"],
)
@x86_only
def test_so_does_one_with_other_calls_and_settings(function, flag, settings):
    text = "#ifndef AFTER\n#define AFTER 0\n#endif\n" + LAYER.replace("w, y); }", "w, y); return AFTER; }")
    command = (CC, CLANG, "-O2", flag, f"-DSQUASH={function}", "-c", write("a.c", text))
    run_compiler(*command, "-DSQUASHES=n", env={"NEUROVEC_HINT": "", **settings})
    assert "schedule" in log()
    run_compiler(*command, "-DSQUASHES=0", env={"NEUROVEC_HINT": "", **settings})
    run_compiler(CLANG, "a.o", "-o", "program")


@x86_only
@pytest.mark.parametrize("root", ["sqrtf(dx * dx + dy * dy)", "dx / sqrtf(square)"])
def test_a_root_that_needs_no_library_is_rewritten(root):
    text = """#include <math.h>
    void f(int n, const float *x, const float *y, float *out) {
      for (int i = 0; i < n; i++) {
        float s = 0;
        for (int j = 0; j < n; j++) {
          float dx = x[j] - x[i], dy = y[j] - y[i], square = dx * dx + dy * dy + 1e-9f;
          s += ROOT;
        }
        out[i] = s;
      }
    }
    int main(void) {}
    """
    run_compiler(CC, CLANG, "-O2", f"-DROOT={root}", "-c", write("a.c", text), env={"NEUROVEC_HINT": ""})
    assert "a.c:3: schedule" in log()
    run_compiler(CLANG, "a.o", "-o", "program")
