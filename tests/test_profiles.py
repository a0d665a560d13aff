"""Profiles."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.measure import store
from neurovec.model_store import load_model
from neurovec.toolchain import profile
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.train import examples
from neurovec.train.score import bandit_choices
from tests.support import CLANG, annotate, hinted, neurovec, recorded, run, write, x86_only
from tests.wrapper.support import CC

PROGRAM = """int data[500];
__attribute__((noinline)) static void hot(int *y, int n) { for (int i = 0; i < (n ? n : 4); i++) y[i] *= 3; }
void cold(int *y, int n) { for (int i = 0; i < n; i++) y[i] *= 5; }
int main(int argc, char **argv) {
  int left = 50;
  do hot(data, 199 + argc); while (--left);
  return 0;
}
"""


SUMS = "for (int j = 0; j < n; j++) { float s = 0; for (int k = 0; k < n; k++) s += a[k * n + j]; y[j] = s; }"
NESTS = f"""#define F(name) __attribute__((noinline)) void name(int n, float *y, const float *a)
F(alone) {{ {SUMS} }}
F(small) {{ {SUMS} }}
F(beside_a_hot_loop) {{ {SUMS} for (int i = 1; i < 9999; i++) y[i] += y[i - 1]; }}
float a[9999], y[9999];
int main(int argc, char **argv) {{
  alone(90 + argc, y, a), small(8 + argc, y, a), beside_a_hot_loop(20 + argc, y, a);
}}
"""


def profiled(flag="-fprofile-instr-generate", text=PROGRAM):
    run(CLANG, "-O2", flag, write("a.c", text), "-o", "program")
    run("./program", env={"LLVM_PROFILE_FILE": "a.profraw"})
    return "a.profraw"


def test_a_profile_gives_each_loop_its_trip_count():
    clang = find_clang(CLANG)
    merged = profile.prepared(clang, Path(profiled()), Path.cwd())
    heat = profile.read_heat(clang, Unit(Path("a.c").resolve(), Path.cwd(), "c", ("-O2",)), {}, merged)
    assert {line: (x.trips, x.is_cold) for (_, line, _), x in heat.items()} == {
        2: (200, False),
        3: (0, True),
        6: (50, False),
    }


@x86_only
def test_cold_loops_are_skipped_by_annotate_and_by_the_wrapper():
    raw = profiled()
    assert hinted(annotate("a.c", "--check", status=1)) == [("a.c", 2), ("a.c", 3)]
    assert hinted(annotate("a.c", "--check", "--profile", raw, status=1)) == [("a.c", 2)]
    profile.prepared(find_clang(CLANG), Path(raw), Path.cwd())
    run(CC, "-O2", "-fprofile-instr-use", "-c", "a.c", env={"NEUROVEC_HINT": "16,1", "NEUROVEC_LOG": "log"})
    assert Path("log").read_text().splitlines()[1:] == ["  a.c:2: hint 16,1"]


@x86_only
@pytest.mark.parametrize(("flag", "lines"), [("-fprofile-instr-generate", ["2"]), ("-fprofile-generate", [])])
def test_a_function_loses_its_profile_only_to_a_rewrite_of_nearly_all_its_work(flag, lines):
    def rewritten(**environment):
        assert not run(CC, *flags, env={"NEUROVEC_LOG": "log", **environment}).stderr
        return re.findall(r"a\.c:(\d+): schedule", Path("log").read_text())

    profile.merge(find_clang(CLANG), [Path(profiled(flag, NESTS))], Path("a.profdata"))
    flags = ["-O2", "-Werror", "-fprofile-use=a.profdata", "-c", "a.c"]
    assert rewritten() == lines
    assert rewritten(NEUROVEC_HINT="lanes(j,4,1)") == [*lines, "2", "3", "4"]
    write("a.c", NESTS.replace("  alone(", "  if (argc > 3) return 1;\n  alone("))  # The profile is stale.
    failed = run(CC, *flags, env={"NEUROVEC_HINT": "lanes(j,4,1)"}, status=1)
    assert failed.stderr == run(CLANG, *flags, status=1).stderr


@x86_only
def test_the_loops_of_a_callee_count_towards_a_rewrite_under_a_profile():
    text = """static float dot(const float *a, const float *b, int n) {
      float s = 0; for (int k = 0; k < n; k++) s += a[k] * b[k]; return s; }
    __attribute__((noinline)) void apply(int n, float *y, const float *a, const float *x) {
      for (int j = 0; j < n; j++) y[j] = dot(a + j * n, x, n);
      for (int j = 1; j < n; j++) y[j] += y[j - 1];
    }
    float a[400], x[20], y[20];
    int main(int argc, char **argv) { apply(19 + argc, y, a, x); }"""
    profile.merge(find_clang(CLANG), [Path(profiled(text=text))], Path("a.profdata"))
    run(CC, "-O2", "-fprofile-use=a.profdata", "-c", "a.c", env={"NEUROVEC_LOG": "log"})
    assert "a.c:4: schedule" in Path("log").read_text()


def test_a_profile_that_does_not_fit_is_named():
    notes = annotate(write("b.c"), "--profile", profiled())["notes"]
    assert any("knows none of these loops" in note for note in notes)
    assert "can't read the profile" in neurovec("annotate", "a.c", "--profile", "b.c", status=2).stderr
    other = profiled("-fprofile-generate")
    assert "-fprofile-instr-generate" in neurovec("annotate", "a.c", "--profile", other, status=2).stderr


def test_a_short_trip_count_keeps_the_model_from_wide_hints():
    model, rows = load_model(None), examples.usable(store.load(recorded(300)))
    loops = [x for x in examples.examples(find_clang(CLANG), rows) if not x.description.trip_count]
    short = [replace(x, description=replace(x.description, usual_trips=8)) for x in loops]
    widest = [max(x.lanes for x in bandit_choices(model, own, True) if x) for own in (loops, short)]
    assert widest[0] > 8 >= widest[1]
