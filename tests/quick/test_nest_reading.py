"""What is read of a whole nest, and why one is refused before any transform is tried."""

from pathlib import Path

import pytest

from neurovec.frontend.compiled import find_compiled_nests
from neurovec.toolchain.database import Unit
from neurovec.toolchain.target import find_target
from neurovec.transform.subject import Subject
from tests.quick.support import clang, wanted
from tests.support import write

NEST_RULES = Path(__file__).with_name("nest_rules.cpp").read_text()
LONE_RULES = Path(__file__).with_name("lone_rules.cpp").read_text()
SUMS = "for (j = 0; j < n; j++) { s = 0; for (k = 0; k < n; k++) s += w[k]; y[j] = s; }"


def read_compiled(text, *flags, name="a.cpp", lone=False):
    """The whole nests of one compile, or its lone loops, and its target."""
    unit = Unit.from_arguments(write(name, text).resolve(), Path.cwd(), ["-O2", *flags])
    target = find_target(clang(), unit.language, unit.flags)
    found = find_compiled_nests(clang(), unit, target, lambda _: True, lambda _, text: text, with_trees=True)
    return [nest for nest in found.nests if nest.site.is_whole and nest.site.is_innermost == lone], target


def verdicts(text, *flags, **options):
    """For the first whole nest of each line."""
    nests, target = read_compiled(text, *flags, **options)
    found = {}
    for nest in nests:  # Each comes after those that it holds.
        refusal = Subject.of(nest, target).source_refusal
        found[nest.site.line] = refusal.reason.name if refusal and str(refusal) else "nothing"
    return found


def test_each_nest_gets_its_reason():
    found, expected = verdicts(NEST_RULES, "-std=c++20", "-fopenmp"), wanted(NEST_RULES)
    assert {line: found.get(line) for line in expected} == expected


def test_each_lone_loop_gets_its_reason():
    found, expected = verdicts(LONE_RULES, "-std=c++20", lone=True), wanted(LONE_RULES)
    assert {line: found.get(line) for line in expected} == expected


@pytest.mark.parametrize(
    ("storage", "flags", "reason"),
    [("", [], "nothing"), ("", ["-fopenmp"], "SHARED_BY_THREADS"), ("static", [], "SHARED_BY_THREADS")],
)
def test_a_flag_that_another_thread_may_set_is_not_written_back(storage, flags, reason):
    source = f"""int f(float *y, float *w, int n) {{ {storage} int failed = 0;
    #pragma omp parallel
    {{ for (int j = 0; j < n; j++) {{ for (int k = 0; k < n; k++) y[j] += w[k]; if (y[j]) failed = 1; }} }}
    return failed; }}"""
    assert verdicts(source, *flags, name="a.c") == {3: reason}


@pytest.mark.parametrize(("flags", "reason"), [([], "nothing"), (["-ffreestanding"], "CALL_UNSEEN")])
def test_a_maths_function_may_be_the_programs_own(flags, reason):
    source = f"float fabsf(float); void f(float *y, float *w, int n) {{ int j, k; float s; {SUMS} }}"
    assert verdicts(source.replace("w[k]", "fabsf(w[k])"), *flags, name="a.c") == {1: reason}


def test_a_pointer_that_c_calls_this_may_be_null():
    source = """struct layer { int n; }; void f(float *y, int m, int used, struct layer *this) {
      for (int j = 0; j < m; j++) if (used) for (int k = 0; k < this->n; k++) y[j] += k; }"""
    assert verdicts(source, name="a.c") == {2: "CONDITIONAL_INVARIANT"}


def test_a_global_that_the_nests_function_hides_cannot_be_passed():
    source = """float scale;
    static float scaled(float x) { return x * scale; }
    void f(float *y, int scale) {
      for (int i = 0; i < 99; i++) for (int k = 0; k < scale; k++) y[i] = scaled(y[i]);
    }"""
    assert verdicts(source, name="a.c") == {4: "HIDDEN_NAME"}


@pytest.mark.parametrize(
    ("body", "live"),
    [
        (f"int j, k; float s; {SUMS}", ""),
        (f"int j, k; float s; {SUMS} *y = s + k;", "k s"),
        (f"int j, k; while (*y) {{ float s = 1; *y = s; {SUMS} }}", ""),
        (f"int j, k; float s = 1; while (*y) {{ *y = s; {SUMS} }}", "s"),
        (f"static int j, k; static float s; {SUMS}", ""),
        (f"static int j, k; static float s; *y = s; {SUMS}", "s"),
        (f"static int j, k; static float s; {SUMS} s = 0; g(); *y = s;", "s"),
        (f"static int j, k; static float s; {SUMS} g(); s = 0; *y = s;", ""),
    ],
)
def test_the_variables_that_are_read_after_a_nest(body, live):
    (nest, *_), _ = read_compiled(f"void g(void); void f(float *y, float *w, int n) {{ {body} }}", name="a.c")
    assert sorted(variable.name for variable in nest.tree.live_out) == live.split()


def test_the_length_of_an_array_parameter_stays_in_a_register():
    source = (
        "void f(int n, int a[n][n]) { for (int i = 1; i < n; i++) for (int k = 0; k < n; k++) a[i][k]++; }"
    )
    (nest,), target = read_compiled(source, name="a.c")
    assert not Subject.of(nest, target).region.hoisted
