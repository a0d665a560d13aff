"""The wrapper rewrites nests by default, and nothing but the speed shows it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Project
from neurovec.pipeline.run import optimize
from neurovec.plan import LoopEntry, Plan
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Schedule
from tests.support import CLANG, CLANGS, behaviour, neurovec, run, run_compiler, write, x86_only
from tests.wrapper.support import CC, CLANGXX, CXX, clang_that, compiled, log

pytestmark = x86_only

NEST = """void layer(float *y, const float *w, const float *x, int rows, int columns) {
  int j, k;
  for (j = 0; j < columns; j++) {
    float s = 0;
    for (k = 0; k < rows; k++) s += w[k * columns + j] * x[k];
    y[j] = s;
  }
}
"""
MAIN = """#include <stdio.h>
void layer(float *y, const float *w, const float *x, int rows, int columns);
static float w[90 * 70], x[200];
int main(void) {
  int i;
  for (i = 0; i < 90 * 70; i++) x[i % 200] = w[i] = 1.0f / (float)(i + 3);
  layer(x + 100, w, x, 90, 70);
  layer(x + 40, w, x, 90, 70);
  layer(0, 0, 0, 90, 0);
  layer(x, 0, 0, 0, 20);
  layer(0, 0, 0, -90, -70);
  for (i = 0; i < 200; i++) printf("%a\\n", (double)x[i]);
  return 0;
}
"""


@pytest.fixture(autouse=True)
def _no_fixed_hint(_fixed_hint_and_log, monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")


def rewrites():
    return re.findall(r"^  (\S+): schedule ", log(), re.MULTILINE)


@pytest.mark.parametrize("clang", CLANGS)
def test_a_strict_build_gets_the_rewrite_and_the_same_bits(clang):
    strict = ("-O2", "-std=gnu89", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
    run(clang, "-O2", "-c", write("main.c", MAIN))
    outputs = []
    for compiler in ([clang], [CC, clang]):
        assert run_compiler(*compiler, *strict, "-pedantic", "-c", write("a.c", NEST)).stderr == ""
        run(clang, "a.o", "main.o", "-o", "program")
        outputs.append(run("./program").stdout)
    assert outputs[0] == outputs[1]
    assert rewrites() == ["a.c:3"]
    assert "neurovec_layer_3_" in run("nm", "program").stdout


def test_diagnostics_lines_and_names_stay_the_users():
    before = "int printf(const char *, ...);\n" + NEST.replace("float s = 0;", "float s = 0, unused;")
    where = '  printf("%s %s %d %d\\n", __FILE__, __func__, __LINE__, __builtin_COLUMN());\n}\n'
    source = write("odd name.c", before.removesuffix("}\n") + where)
    write("main.c", MAIN)
    seen = []
    for compiler in ([CLANG], [CC, CLANG]):
        said = run_compiler(*compiler, "-O2", "-g", "-Wall", "-MD", "-c", source, "-o", "a.o").stderr
        run(CLANG, "main.c", "a.o", "-o", "program")
        seen.append((said, run("./program").stdout, Path("a.d").read_text()))
    assert seen[0] == seen[1] and "unused variable" in seen[0][0]
    assert "odd name.c:4: schedule" in log()
    lines = re.findall(
        r"^odd name\.c +(\d+)", run("objdump", "--dwarf=decodedline", "a.o").stdout, re.MULTILINE
    )
    assert lines and max(map(int, lines)) <= source.read_text().count("\n")
    assert (
        run_compiler(CC, CLANG, "-O2", "-Wall", "-Werror", "-c", source, status=1).stderr.count("error:") == 1
    )


def test_the_drivers_warnings_are_kept():
    arguments = ("-O2", "-c", write("a.c", NEST), "-Lnowhere")
    assert run_compiler(CC, CLANG, *arguments).stderr == run(CLANG, *arguments).stderr != ""
    assert rewrites() == ["a.c:3"]


def test_no_macro_reaches_the_new_code():
    flags = ("-O2", "-Dlong=short", "-Dnoinline=1", "-Ddisable=enable", "-Daligned=", "-Dstatic=")
    flags += ("-D__attribute__(x)=", "-D__asm__=")
    source = write("a.c", "#define double char\n" + NEST)
    assert compiled(CC, CLANG, *flags, source) == compiled(CC, CLANG, "-O2", source)
    assert rewrites() == ["a.c:4", "a.c:4"]


def test_an_inline_function_in_a_header_is_rewritten_in_each_unit():
    write("layer.h", "inline __attribute__((noinline)) " + NEST)
    write("main.cpp", '#include "layer.h"\n' + MAIN)
    write("other.cpp", '#include "layer.h"\nvoid other(float *y, int n) { layer(y, y, y, n, n); }\n')
    outputs = []
    for compiler in ([CLANGXX], [CXX, CLANGXX]):
        run_compiler(*compiler, "-O2", "other.cpp", "main.cpp", "-o", "program")
        outputs.append(run("./program").stdout)
    assert outputs[0] == outputs[1]
    assert rewrites() == ["./layer.h:3"]


def test_a_failed_rewrite_falls_back_and_is_counted(tmp_path):
    own_cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    source, broken = write("a.c", NEST), clang_that("exit 1", "*-header-include-file*") | own_cache
    assert compiled(CC, "-O2", source, env=broken) == compiled(CLANG, "-O2", source)
    compiled(CC, CLANG, "-O2", source, env=own_cache)
    found = json.loads(neurovec("stats", "--format", "json", env=own_cache).stdout)
    assert (found["rewrites"], found["hints"], found["plain"]) == (1, 0, {"the rewritten compile failed": 1})


def test_each_switch_turns_a_rewrite_off():
    source = write("a.c", NEST)
    plain = compiled(CLANG, "-O2", source)
    assert compiled(CC, CLANG, "-O2", source, env={"NEUROVEC_ONLY": "a.c:3"}) != plain
    for switch in ({"NEUROVEC_REWRITE": "0"}, {"NEUROVEC_LIMIT": "0"}, {"NEUROVEC_ONLY": "a.c:9"}):
        assert compiled(CC, CLANG, "-O2", source, env=switch) == plain
    for line in ("  for (j", "    for (k"):
        write("a.c", NEST.replace(line, "  // neurovec: skip\n" + line))
        assert compiled(CC, CLANG, "-O2", source) == plain
    write("a.c", NEST)
    write("neurovec.toml", "rewrite = false\n")
    assert compiled(CC, CLANG, "-O2", source) == plain


def test_a_plan_names_the_schedule(monkeypatch):
    source, clang = write("a.c", NEST).resolve(), find_clang(CLANG)
    project = Project(clang, stored=False, hints=False, rewrites=True)
    _, nest = optimize(project, [Unit(source, Path.cwd(), "c", ("-O2",))], LeaveAlone()).outcomes
    entry = LoopEntry(nest.site.anchor, 3, Schedule.parse("lanes(j,4,2)"), "SSE2")
    Plan((entry,)).save(Path("plan.json"))
    monkeypatch.setenv("NEUROVEC_PLAN", str(Path("plan.json").resolve()))
    assert run_compiler(CC, CLANG, "-O2", "-c", "a.c").stderr == ""
    assert "a.c:3: schedule lanes(j,4,2)\n" in log()
    assert run_compiler(CC, CLANG, "-O2", "-c", "a.c", env={"NEUROVEC_REWRITE": "0"}).stderr == ""
    assert rewrites() == []

    Plan((replace(entry, schedule=Schedule.parse("lanes(k,4,2)")),)).save(Path("plan.json"))
    assert "the plan's rewrite isn't applied" in run_compiler(CC, CLANG, "-O2", "-c", "a.c").stderr
    assert rewrites() == []


def test_the_object_is_the_same_from_another_folder():
    objects = []
    for folder in map(Path, ("one", "other")):
        source = write(folder / "a.c", NEST).resolve()
        objects.append(compiled(CC, CLANG, "-O2", "-g", f"-ffile-prefix-map={source.parent}=src", source))
    assert objects[0] == objects[1] and len(rewrites()) == 2


def test_a_counter_stays_live_past_a_loop_that_has_a_private_copy_of_it():
    later = "#pragma omp parallel for\n  for (j = 0; j < 9; j++) y[j] = 0;\n  y[0] = j;\n}\n"
    source = write("a.c", NEST.removesuffix("}\n") + later)
    # In place of the run-time library, so the parallel loop is skipped.
    calls = ("fork_call", "for_static_init_4", "for_static_fini")
    stubs = "".join(f"void __kmpc_{name}(void) {{}}\n" for name in calls)
    main = MAIN.partition("  layer(x + 100")[0] + 'layer(x, w, x + 100, 90, 70); printf("%g", x[0]); }'
    run_compiler(CC, CLANG, "-O2", "-fopenmp", "-c", source)
    run(CLANG, write("main.c", stubs + main), "a.o", "-o", "program")
    assert run("./program").stdout == "70" and rewrites() == ["a.c:3"]


def test_a_source_may_include_itself():
    source = write("a.c", f"#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n{NEST}#endif\n")
    run_compiler(CC, CLANG, "-O2", "-Wunused-macros", "-Werror", "-c", source)
    assert rewrites() == ["a.c:6"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  for (j = 0", "  _Defer y[0] = j;\n  for (j = 0"),
        ("y[j] = s;", "y[j] = s; if (j > 9) continue all;"),
    ],
)
def test_a_function_with_defer_or_a_named_jump_is_left_alone(old, new):
    text = NEST.replace("int j, k;", "int j = 0, k; all: while (*w > rows--) {").replace(old, new) + "}"
    arguments = CLANGS[-1], "-O2", "-std=c2y", "-fdefer-ts", write("a.c", text)
    assert compiled(CC, *arguments) == compiled(*arguments)
    write("a.c", text.replace("_Defer", "").replace("continue all", "continue"))
    assert compiled(CC, *arguments) != compiled(*arguments)


def test_a_nest_in_a_forced_header_costs_no_other_its_rewrite():
    write("first.h", NEST.replace("layer", "early"))
    compiled(CC, CLANG, "-O2", "-include", "first.h", write("a.c", NEST))
    assert rewrites() == ["a.c:3"]


def test_headers_of_one_name_each_get_their_own_copy():
    for n in (1, 2):
        body = NEST.replace("= s;", "= s / gain;")
        write(f"v{n}/layer.h", f"namespace v{n} {{ const int gain = {n}; __attribute__((noinline)) {body} }}")
    main = MAIN.replace("layer(x + 40, w, x,", "v1::layer(x, w, x + 100,").replace("  layer(", "v2::layer(")
    source = write("a.cpp", '#include "v1/layer.h"\n#include "v2/layer.h"\n' + main)
    assert behaviour(CXX, source, "-O2") == behaviour(CLANGXX, source, "-O2")
    assert len(rewrites()) == 2


def test_lines_keep_their_numbers_where_a_second_reading_skips_the_nest():
    loop = "void triple(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }\n"
    write("part.h", f"#if ON\n{NEST}{loop}#else\nint a = __LINE__;\n#endif /*\n*/\nint B = __LINE__;\n")
    twice = '#include "part.h"\nint *first = &B;\n#define ON 1\n#define B c\n#include "part.h"\n'
    write("a.c", twice + '#include <stdio.h>\nint main(void) { printf("%d %d %d", a, *first, c); }')
    for env, change in (({}, "part.h:4: schedule"), ({"NEUROVEC_HINT": "16,1"}, "part.h:10: hint")):
        run_compiler(CC, CLANG, "-O2", "a.c", "-o", "program", env=env)
        assert run("./program").stdout == "12 15 15" and change in log()


def test_members_lie_where_an_old_clang_puts_them():
    start = """struct Base { Base() = default; double d; int padded; }; struct Sizes : Base { int rows; };
    struct { Sizes sizes; int next; } own; Sizes *volatile sizes = &own.sizes;\n"""
    nest = NEST.replace("int j, k;", "int j, k; Sizes &s0 = *sizes; s0.rows = rows; own.next = 30;")
    source = write("a.cpp", start + nest.replace("k < rows", "k < s0.rows") + MAIN)
    old = CLANGS[0].replace("clang", "clang++")
    run_compiler(CXX, old, "-O2", source, "-o", "rewritten")
    assert (0, run("./rewritten").stdout) == behaviour(old, source, "-O2")
    assert rewrites() == ["a.cpp:5"]


def test_a_pointer_that_the_nest_sets_draws_no_warning():
    text = """void f(float *y, const float *w, int n) { float *p;
      for (p = y; p < y + n; p++) for (int k = 0; k < n; k++) *p += w[k * n + (p - y)];
      *p = 0; }"""
    compiled(CC, CLANG, "-O2", "-Wconditional-uninitialized", "-Werror", write("a.c", text))
    assert rewrites() == ["a.c:2"]
