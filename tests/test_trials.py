"""What clang itself is asked: which loops hold a multiply-add, and which hints are slow to compile."""

from pathlib import Path

import pytest

from neurovec import api
from neurovec.analysis import risks
from neurovec.pipeline import trial
from neurovec.pipeline.policy import FixedSchedule
from neurovec.pipeline.project import Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain import multiply_adds, probe
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Schedule
from tests.support import CLANG, CLANGS, LOOP, write, x86_only

FLOATS = "void f(float *__restrict y, const float *x, int n) {\n  for (int i = 0; i < n; i++) %s;\n}\n"
HIDDEN = FLOATS % "y[i] = (1 ? x[i] * 0.7f : 0) + 0.2f"
COSTLY = (
    "void costly(char *restrict y, const char *restrict x, int n) {\n  for (int i = 0; i < n; i++) {"
    + "".join(f"y[8 * i + {at}] = x[8 * i + {7 - at}] / (x[8 * i + {at * 3 % 8}] | 1);" for at in range(8))
    + "}\n}\n"
)
SHAPES = """struct Guard { int *count; ~Guard() { ++*count; } };
static float fused(float a) { return a * a + 1; }
static float relay(float a, int depth) { return depth ? relay(a, depth - 1) : fused(a); }
static float halved(float a) { return a * 0.5f; }
template <bool B> void either(float *y, int n) {
  for (int i = 0; i < n; i++) y[i] = (B ? y[i] * 3 : y[i]) + 1; // yes
}
template void either<false>(float *, int);
template void either<true>(float *, int);
void shapes(float *y, float a, int n, int *count, float (*unknown)(float)) {
  for (float t = a * a + 1; t < n; t++) *y += t; // no
  for (int i = 0; i < n; i++) y[i] = 1 - -(y[i] * a); // yes
  for (int i = 0; i < n; i++) y[i] = (y[i] + 1) * a; // no
  for (int i = 0; i < n; i++) y[i] = halved(y[i]) + 1; // no
  for (int i = 0; i < n; i++) y[i] = relay(y[i], 2); // yes
  for (int i = 0; i < n; i++) y[i] = unknown(y[i]); // yes
  for (int i = 0; i < n; i++) y[i] = [=] { return a * i + 1; }(); // yes
  for (int i = 0; i < n; i++) { // yes
    do y[n] += a; while (--*count); // no
    y[i] += a * a;
  }
  while (n--) { Guard guard{count}; if (n & 1) { y[n] += a * n; continue; } y[n] = 0; } // yes
}
"""


@pytest.fixture
def compiles(monkeypatch):
    """The options of each compile that is run."""
    seen, compile_unit = [], probe.compile_unit
    monkeypatch.setattr(probe, "compile_unit", lambda *args: seen.append(args[3]) or compile_unit(*args))
    return seen


def outcomes(text, hint):
    """Try one hint on all the loops of a file, in this process. The result is by function."""
    path = write("a.c", text).resolve()
    project = Project(find_clang(CLANG), stored=True, texts={path: text.encode()})
    unit = Unit.from_arguments(path, path.parent, ["-O2"])
    results = optimize(project, [unit], FixedSchedule(Schedule.parse(hint)))
    return {outcome.site.function: outcome for outcome in results.outcomes}


def rounding_risk(text):
    (outcome,) = outcomes(text, "16,1").values()
    return outcome.instances[0].subject.risks[0].rounding


def refusals(text, hint):
    return {function: None if x.choices else x.refusal for function, x in outcomes(text, hint).items()}


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("contraction", ["on", "off"])
def test_multiply_adds_are_found_in_the_loop_and_in_what_it_calls(clang, contraction):
    path = write('naïve "dir"\\/a.cpp', SHAPES).resolve()
    unit = Unit.from_arguments(path, Path.cwd(), ["-O2", f"-ffp-contract={contraction}"])
    found = probe.probe(find_clang(clang), unit, {}).multiply_adds()
    lines = enumerate(SHAPES.splitlines(), 1)
    expected = {(path, number): text.endswith("yes") for number, text in lines if "//" in text}
    assert {place[:2]: has_one for place, has_one in found.items()} == expected


def test_a_multiply_add_that_the_source_rules_miss_needs_permission(monkeypatch):
    monkeypatch.setattr(risks._FloatAnalysis, "fusing", lambda _: None)
    assert rounding_risk(HIDDEN).reason is Reason.MULTIPLY_ADD_IN_IR
    assert not api.annotate("a.c", hint="16,1", jobs=1).loops[0].hints
    assert api.annotate("a.c", hint="16,1", fp_reorder=True, jobs=1).loops[0].hints


def test_a_loop_that_the_ir_lacks_is_refused(monkeypatch):
    monkeypatch.setattr(multiply_adds, "loops_with_multiply_adds", lambda _: {})
    assert rounding_risk(FLOATS % "y[i] = x[i] + 1").reason is Reason.NOT_IN_IR


def test_the_ir_is_read_once_and_only_for_an_open_floating_point_loop(compiles):
    outcomes(LOOP + FLOATS % "y[i] += x[i] * 3", "16,1")
    assert compiles and not any("-disable-llvm-passes" in options for options in compiles)
    for _ in range(2):
        assert not rounding_risk(FLOATS % "y[i] = x[i] + 1")
    assert sum("-disable-llvm-passes" in options for options in compiles) == 1


def test_only_a_wide_hint_is_compiled_to_machine_code(compiles):
    for hint, is_wide in (("16,1", False), ("64,1", True)):
        assert refusals(LOOP, hint) == {"scale": None}
        assert ("-S" in compiles[-1]) == is_wide


@x86_only
def test_a_hint_that_is_slow_to_compile_is_refused_alone_and_remembered(compiles, monkeypatch):
    monkeypatch.setattr(trial, "_FLOOR_SECONDS", 1)
    cheap = LOOP.replace("int *y", "char *y").replace("*=", "+=")
    text = cheap + COSTLY + cheap.replace("scale", "after")
    first = refusals(text, "64,16")
    assert first["costly"].reason is Reason.SLOW_TO_COMPILE and "as slow to compile" in str(first["costly"])
    assert first["scale"] is first["after"] is None
    compiles.clear()
    assert refusals(text, "64,16") == first
    assert not compiles


def test_the_search_for_slow_hints_is_bounded(monkeypatch):
    limited, compile_unit = [], probe.compile_unit

    def always_slow(*arguments):
        if arguments[5]:
            limited.append(arguments)
            raise probe.CutOffError
        return compile_unit(*arguments)

    monkeypatch.setattr(probe, "compile_unit", always_slow)
    results = refusals("".join(LOOP.replace("scale", f"f{at}") for at in range(40)), "64,1")
    assert len(results) == 40
    assert {refusal.reason for refusal in results.values()} <= {Reason.SLOW_TO_COMPILE, Reason.AMONG_THE_SLOW}
    assert len(limited) <= 10
