"""Which compiles and which loops the wrapper hints."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import CASES, CLANG, CLANGS, LOOP, ROOT, SUM, behaviour, run, run_compiler, write, x86_only
from tests.wrapper.support import CC, CLANGXX, CXX, clang_that, compiled, hints, log

MAIN = """#include <stdio.h>
void scale(int *, int);
int main(void) { int y[99] = {7}; scale(y, 99); printf("%d\\n", y[0]); }
"""


@pytest.mark.parametrize("clang", CLANGS)
def test_it_hints_and_keeps_results(clang, monkeypatch):
    monkeypatch.setenv("NEUROVEC_CC", clang)
    source = Path(shutil.copy(CASES / "places.c", "."))
    assert behaviour(CC, source, "-O2", "-Wall", "-Wextra", "-Werror") == behaviour(clang, source)
    assert len(hints()) == 9
    assert compiled(CC, "-O2", source) != compiled(clang, "-O2", source)
    assert source.read_bytes() == (CASES / "places.c").read_bytes()


@x86_only
@pytest.mark.parametrize("case", sorted((CASES / "hazards").iterdir()), ids=lambda path: path.stem)
def test_it_refuses_what_annotate_refuses(case, monkeypatch):
    monkeypatch.setenv("NEUROVEC_HINT", re.search(r"/\* hint (\S+) \*/", case.read_text())[1])
    assert behaviour(CC, case, "-O3", "-DLATER") == behaviour(CLANG, case, "-O3", "-DLATER")
    assert "error" not in log()


@x86_only
def test_the_default_model_is_used(monkeypatch):
    monkeypatch.delenv("NEUROVEC_HINT")
    sources = sorted((ROOT / "examples" / "camera").glob("*.c"))
    assert behaviour(CC, "-O3", *sources) == behaviour(CLANG, "-O3", *sources)
    assert hints()
    compiled(CC, "-O3", "--target=aarch64-linux-gnu", write("a.c"))
    assert "the model wasn't trained for NEON" in log()


def test_assembly_output_several_sources_and_response_files():
    write("a b.c")
    write("main.c", MAIN)
    write("inner.rsp", "-O2\r\n'a b.c'")
    write("outer.rsp", '@inner.rsp "-DTEXT=\\"it\'s\\"" main.c')
    run_compiler(CC, "-S", "@inner.rsp")
    assert hints() == ["a b.c:2"] and Path("a b.s").exists()
    run_compiler(CC, "-c", "@outer.rsp")
    assert hints() == ["a b.c:2"] and Path("a b.o").exists() and Path("main.o").exists()
    assert behaviour(CC, "@outer.rsp") == (0, "21\n") and hints() == ["a b.c:2"]


def test_project_headers_are_hinted_and_system_headers_are_not():
    write("include/scale.h")
    write("a.c", "#include <scale.h>\n")
    compiled(CC, "-O2", "-Iinclude", "a.c")
    assert hints() == ["include/scale.h:2"]
    assert compiled(CC, "-O2", "-isystem", "include", "a.c") == compiled(CLANG, "-O2", "-Iinclude", "a.c")


@pytest.mark.parametrize("clang", CLANGS)
def test_a_template_is_judged_by_its_instantiations(clang):
    total = "template <class T, int K>\n" + SUM.replace("float", "T").replace("x[i]", "K * x[i]")
    write("sum.hpp", total)
    integers = '#include "sum.hpp"\nint f(int *x, int n) { return sum<int, 3>(x, n); }\n'
    compiled(CXX, "-O2", write("a.cpp", integers), env={"NEUROVEC_CC": clang})
    assert hints() == ["./sum.hpp:4"]
    floats = (
        "template <class T> struct S { virtual T f(T *x, int n) { return sum<T, 3>(x, n); } };\nS<float> s;"
    )
    compiled(CXX, "-O2", write("a.cpp", integers + floats), env={"NEUROVEC_CC": clang})
    assert hints() == []


def test_a_shared_header_must_be_safe_in_every_source_of_the_command():
    write("sum.h", SUM.replace("float", "T").replace("sum(", "NAME("))
    for type_ in ("int", "float"):
        write(f"{type_}.c", f'#define T {type_}\n#define NAME sum_{type_}\n#include "sum.h"\n')
    run_compiler(CC, "-O2", "-c", "int.c")
    assert hints()
    run_compiler(CC, "-O2", "-c", "int.c", "float.c")
    assert hints() == []


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("macro", ["__clang_major__", "_OPENMP"])
def test_the_legality_checks_see_the_macros_of_the_real_compiler(clang, macro):
    value = run(clang, "-fopenmp", "-E", "-P", "-x", "c", "-", input=macro).stdout.strip()
    choice = f"#if {macro} == {value}\n#define T float\n#else\n#define T int\n#endif\n"
    write("a.c", choice + SUM.replace("float", "T").replace("x[i]", "x[i] * 2") + LOOP)
    compiled(CC, "-O2", "-fopenmp", "a.c", env={"NEUROVEC_CC": clang})
    assert hints() == ["a.c:12"]


def test_a_fragment_inside_functions_is_left_alone():
    write("body.inc", "for (int i = 8; i < n; i++) y[i] = x[i - 8] * 3;\n")
    body = '{\n#include "body.inc"\n}\n'
    write(
        "a.c",
        f"void before(int *restrict y, int *restrict x, int n) {body}void g(int *y, int *x, int n) {body}",
    )
    assert compiled(CC, "-O2", "a.c", env={"NEUROVEC_HINT": "8,2"}) == compiled(CLANG, "-O2", "a.c")


def test_one_folders_config_does_not_reach_another():
    write("x/neurovec.toml", "fp-reorder = true\n")
    run_compiler(CC, "-O2", "-c", write("x/a.c"), write("y/sum.c", SUM))
    assert Path("sum.o").read_bytes() == compiled(CLANG, "-O2", "y/sum.c")


def test_reordering_needs_permission():
    write("a.c", SUM)
    assert compiled(CC, "-O2", "a.c") == compiled(CLANG, "-O2", "a.c")
    assert compiled(CC, "-O2", "a.c", env={"NEUROVEC_FP_REORDER": "1"}) != compiled(CLANG, "-O2", "a.c")


def test_lto_gets_only_hints_that_hold_for_any_caller():
    write(
        "a.c",
        LOOP + "void copy(int *y, int *x, int n) {\n  for (int i = 0; i < n; i++) y[i] = x[i] + 1;\n}\n",
    )
    compiled(CC, "-O2", "a.c")
    assert hints() == ["a.c:2", "a.c:6"]
    compiled(CC, "-O2", "-flto=thin", "a.c")
    assert hints() == ["a.c:2"]


@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("use", ["-include-pch all.h.pch", "-include all.h"])
def test_a_precompiled_header_is_left_alone(clang, use):
    settings = {"NEUROVEC_CC": clang}
    write(
        "all.h",
        "struct once { int x; };\ntypedef int number;\nstatic inline " + LOOP.replace("scale", "inner"),
    )
    write("a.c", LOOP.replace("int *", "number *") + "void outer(int *y, int n) { inner(y, n); }\n")
    run_compiler(CC, "-O2", "-c", "-x", "c-header", "all.h", "-o", "all.h.pch", env=settings)
    compiled(CC, "-O2", *use.split(), "a.c", env=settings)
    assert hints() == ([] if clang == "clang-14" and "-pch" in use else ["a.c:2"])


def test_a_headers_loop_is_probed_only_if_it_is_used():
    settings = clang_that("touch probed", when="*-emit-llvm*")
    write("a.h", f"static inline {LOOP}static inline void outer(int *y, int n) {{ scale(y, n); }}\n")
    compiled(CC, "-O2", write("a.c", '#include "a.h"\n'), env=settings)
    assert not Path("probed").exists()
    compiled(CC, "-O2", write("a.c", '#include "a.h"\nvoid (*table[])(int *, int) = {outer};'), env=settings)
    assert hints() == ["./a.h:2"]


def test_the_config_file_is_read():
    write("vendor/a.c")
    write("src/a.c")
    write("neurovec.toml", 'hint = "32,1"\nexclude = ["vendor/"]\n')
    run_compiler(CC, "-O2", "-S", "vendor/a.c", "src/a.c", env={"NEUROVEC_HINT": ""})
    assert log().splitlines()[1:] == ["  src/a.c:2: hint 32,1"]


def test_a_filter_and_a_limit_narrow_the_hints_down_to_one():
    write("src/b.h", LOOP.replace("scale", "third"))
    write("src/a.c", LOOP + LOOP.replace("scale", "second") + '#include "b.h"\n')
    everything = ["src/a.c:2", "src/a.c:6", "src/b.h:2"]
    for only, limit, expected in [
        ("", "", everything),
        ("a.c", "", everything[:2]),
        ("a.c:3-9,*.h", "", everything[1:]),
        ("src/a.c:6", "", everything[1:2]),
        ("", "1", everything[:1]),
        ("", "0", []),
    ]:
        compiled(CC, "-O2", "src/a.c", env={"NEUROVEC_ONLY": only, "NEUROVEC_LIMIT": limit})
        assert hints() == expected


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--version", "no input"),
        ("-shared a.o", "linking"),
        ("-O2 -E a.c", "preprocessing"),
        ("-O2 -MM a.c", "preprocessing"),
        ("-O2 -fsyntax-only a.c", "no machine code"),
        ("-O2 -c -x c -", "standard input"),
        ("-O2 -S a.c -o -", "standard input or output"),
        ("-O2 -c a.s", "assembly"),
        ("-O2 -x c++-header a.c -o a.pch", "precompiled header"),
        ("-O2 -c a.c -Xclang -emit-pch", "precompiled header"),
        ("-c a.c", "level -O0"),
        ("-O3 -O1 -c a.c", "level -O1"),
        ("-Os -c a.c", "level -Os"),
        ("-Oz -c a.c", "level -Oz"),
        ("-O2 -fno-vectorize -c a.c", "switched off"),
        ("-O2 -fsanitize=address -c a.c", "sanitizers"),
        ("-O2 --coverage -c a.c", "coverage"),
        ("-O2 -finstrument-functions -c a.c", "profiling"),
        ("-O2 -g -grecord-command-line -c a.c", "recorded"),
        ("-O2 --target=riscv64-linux-gnu -c a.c", "instruction set"),
        ("-O2 -Xclang -disable-llvm-passes -c a.c", "not understood"),
        ("-O2 -mllvm -force-vector-interleave=4 -c a.c", "not understood"),
        ("-O2 --frobnicate -c a.c", "not understood: --frobnicate"),
        ("-O2 -c @absent", "response file"),
        ("-O2 -c absent.c", "missing"),
    ],
)
def test_it_steps_aside(arguments, reason):
    write("a.s", "")
    run(CLANG, "-fPIC", "-c", write("a.c"))
    plain, wrapped = (
        run(compiler, *arguments.split(), input=LOOP, status=None) for compiler in (shutil.which(CLANG), CC)
    )
    assert (wrapped.returncode, wrapped.stdout, wrapped.stderr) == (
        plain.returncode,
        plain.stdout,
        plain.stderr,
    )
    assert reason in log()


def test_the_cxx_wrapper_links_the_cxx_library():
    write(
        "a.cpp", "#include <string>\nint main(int n, char **) { return std::string(n + 40, 0).size() != 41; }"
    )
    assert behaviour(CXX, "a.cpp") == behaviour(CLANGXX, "a.cpp") == (0, "")


def test_an_input_that_is_marked_executable_is_not_taken_for_the_compiler():
    run(CLANG, "-c", write("main.c", MAIN + LOOP), "-o", "main.obj")
    Path("main.obj").chmod(0o755)
    assert behaviour(CC, "./main.obj") == (0, "21\n")
