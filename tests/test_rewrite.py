import functools
import json
import re
import sysconfig
from pathlib import Path

import pytest

from neurovec import api
from neurovec.plan import LoopEntry, Plan
from neurovec.rewrite.options import rewrite_options
from neurovec.rewrite.run import plan_rewrites
from neurovec.settings import Settings
from neurovec.transform.schedule import Schedule
from tests.support import CASES, CLANG, CLANGS, annotate, behaviour, hinted, neurovec, run, write, x86_only

pytestmark = x86_only

PROGRAM = (CASES / "rewrite" / "nests.c").read_text()
SUMS = """void sums(float *out, const float *in, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int i = 0; i < n; i++) s += in[i * m + j];
    out[j] = s;
  }
}
"""
PRODUCTS = SUMS.replace("s += in[i * m + j]", "s += in[i * m + j] * in[i]")
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror"]
USE = re.compile(r"^\s*NEUROVEC_TRY_\w+\s*$", re.MULTILINE)


def rewrite(*arguments, flags=("-O2",), **options):
    return json.loads(neurovec("rewrite", "--format", "json", *arguments, "--", *flags, **options).stdout)


def reasons(report):
    """For the first nest of each function but main."""
    return {x["function"]: x["reason"] for x in reversed(report["nests"]) if x["function"] != "main"}


def called_copies(source, *flags):
    """The functions whose copies the compiler's front end finds a use for."""
    code = run(CLANG, "-O2", "-w", *flags, "-S", "-emit-llvm", "-o-", source).stdout
    return set(re.findall(r"^define .*neurovec_([a-z_]+)_[0-9a-f]{6}(?!_)", code, re.MULTILINE))


@functools.cache
def rewritten():
    rewrite("--write", write("program.c", PROGRAM))
    return Path("program.c").read_text()


def test_the_patch_is_what_write_does_and_undo_restores_the_bytes():
    source = write("program.c", PROGRAM)
    done = neurovec("rewrite", source, "--", "-O2")
    assert "2 of 4 nests rewritten" in done.stderr and source.read_text() == PROGRAM
    run("patch", "-p0", input=done.stdout)
    patched = source.read_text()
    assert patched == rewritten() and len(USE.findall(patched)) == 2
    assert "2 already" in neurovec("rewrite", "--check", source, "--", "-O2").stderr
    neurovec("rewrite", "--undo", "--write", source)
    assert source.read_text() == PROGRAM


@pytest.mark.parametrize("compiler", [*CLANGS, "gcc"])
def test_other_compilers_give_the_same_results_and_no_warning(compiler):
    source = write("new.c", rewritten())
    expected = behaviour(compiler, write("old.c", PROGRAM), "-O2")
    assert behaviour(compiler, source, "-O2", *WARNINGS) == expected
    run(compiler, "-O2", "-fsyntax-only", *WARNINGS, "-x", "c++", source)


@pytest.mark.parametrize("flag", ["-O0", "-Os", "-mavx2", "-ffast-math", "-DNEUROVEC_OFF"])
def test_other_flags_get_the_users_own_nests(flag):
    assert called_copies(write("new.c", rewritten()), flag) == set()


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("", "", {"column_sums", "row_sums"}),
        ("BIAS 3", "BIAS 4", {"row_sums"}),
        ("(row) * m + (column)]\n", "(column) * m + (row)]\n", {"row_sums"}),
        ("typedef float real", "typedef double real", {"row_sums"}),
        ("SHIFT = 1", "SHIFT = 2", {"row_sums"}),
        ("int rows, columns;", "int columns, rows;", {"column_sums"}),
        ("static double totals", "static float totals", {"column_sums"}),
        (" column_sums(", " pasted(", {"row_sums"}),
    ],
)
def test_a_copy_switches_itself_off_when_what_it_took_for_granted_changes(old, new, left):
    assert old in PROGRAM
    source = write("new.c", rewritten().replace(old, new))
    assert called_copies(source) == left


@pytest.mark.parametrize(
    ("old", "new"),
    [("real sum = BIAS", "real sum = -BIAS"), ("? 1 : value; }", "? 1 : -value; }")],
)
def test_a_stale_copy_fails_the_check_and_is_made_again(old, new):
    source = write("program.c", rewritten().replace(old, new))
    assert "its copy is stale" in neurovec("rewrite", "--check", source, "--", "-O2", status=1).stderr
    report = rewrite("--write", source)
    assert reasons(report) == {"column_sums": None, "row_sums": "it is rewritten already"}
    expected = behaviour(CLANG, write("old.c", PROGRAM.replace(old, new)), "-O2")
    assert behaviour(CLANG, source, "-O2") == expected and len(called_copies(source)) == 2


def test_a_debug_build_keeps_fresh_copies_and_removes_stale_ones():
    source = write("program.c", rewritten().replace("real sum = BIAS", "real sum = -BIAS"))
    assert "the nest has changed, but not its copy" in " ".join(
        annotate("--check", source, status=None)["notes"]
    )
    rewrite("--write", source, flags=["-O0"])
    assert called_copies(source) == {"row_sums"}


def test_a_copy_that_was_edited_by_hand_is_never_deleted():
    text = rewritten().replace("return 1;", "return 2;", 1)
    done = neurovec("rewrite", "--undo", "--write", source := write("a.c", text), status=2)
    assert "edited by hand" in done.stderr and source.read_text() == text


def test_multiply_adds_are_left_to_the_wrapper_unless_rounding_may_change():
    apart = SUMS.replace("s += in[i * m + j];", "{ float t = in[i * m + j] * in[i]; s += t; }")
    write("a.c", PRODUCTS), write("b.c", apart)
    done = neurovec("rewrite", ".", "--", "-O2", "-ffp-contract=off")
    assert "0 of 2 nests" in done.stderr and "in 2 more; build with CC=neurovec-cc" in done.stderr
    assert not done.stdout and rewrite("a.c", "--fp-reorder")["changed"] == ["a.c"]


def test_what_no_test_could_cover_is_refused():
    counted = SUMS.replace("for (int j = 0;", "int j;\n  for (j = 0;").replace(
        "\n}", "\n  assert(j == m);\n}"
    )
    write("a.c", "#include <assert.h>\n" + counted.replace("sums", "asserted"))
    write("b.c", SUMS.replace("sums", "numbered") + "int line(void) { return __LINE__; }\n")
    write("c.c", SUMS.replace("sums", "hidden").replace("{\n", "{\n#define n (n - 1)\n", 1))
    write("d.c", "#ifndef START\n#define START 0\n#endif\n" + SUMS.replace("s = 0", "s = START"))
    report = rewrite(".", flags=["-O2", "-DNDEBUG"])
    found = reasons(report)
    assert "an assertion may read 'j'" in found["asserted"] and "__LINE__" in found["numbered"]
    assert "'n' doesn't mean the same" in found["hidden"] and "START" in found["sums"]
    assert not report["changed"]


def test_an_assertion_in_the_nest_still_runs_in_a_build_that_has_it():
    source = write(
        "a.c", "#include <assert.h>\n" + SUMS.replace("out[j] = s;", "assert(s > 0);\n    out[j] = s;")
    )
    rewrite("--write", source, flags=["-O2", "-DNDEBUG"])
    assert called_copies(source, "-DNDEBUG") == {"sums"} and not called_copies(source)


def test_a_header_keeps_its_tabs_and_line_ends_and_serves_c_and_cxx():
    body = ("static inline " + SUMS).replace("  ", "\t").replace("{\n\tfor", "{ for")
    text = f"\ufeff#ifndef SUMS_H\n#define SUMS_H\n{body}#endif".replace("\n", "\r\n").encode()
    header, caller = (
        write("sums.h", text),
        '#include "sums.h"\nvoid f(float *p, int n) { sums(p, p + n, n, n); }\n',
    )
    write("a.c", caller), write("b.cpp", caller)
    assert rewrite("--write", ".")["changed"] == ["sums.h"]
    new = header.read_bytes()
    assert new.startswith(text[:35]) and new.count(b"\n") == new.count(b"\r\n")
    assert b"\n " not in new.partition(b"static inline")[0]
    assert called_copies("a.c") == called_copies("b.cpp") == {"sums"}
    assert not rewrite(".")["changed"]
    assert api.rewrite(".", undo=True).changes == {header.resolve(): text}


def test_a_header_is_rewritten_though_some_includer_never_calls_it():
    write("sums.h", "static inline " + SUMS.replace("out", "結果"))
    write("a.c", '#include "sums.h"\n')
    write("b.c", '#include "sums.h"\nvoid f(float *p, int n) { sums(p, p + n, n, n); }\n')
    assert rewrite("--write", ".")["changed"] == ["sums.h"] and called_copies("b.c") == {"sums"}


def test_a_copy_is_for_the_branches_that_its_nest_was_read_with():
    source = write("a.c", SUMS.replace("    out[j]", "#ifdef NEGATED\n    s = -s;\n#endif\n    out[j]"))
    rewrite("--write", source)
    assert called_copies(source) == {"sums"} and not called_copies(source, "-DNEGATED")


def test_each_command_stores_its_own_part_of_a_plan():
    source = write("a.c", SUMS)
    options = rewrite_options(Settings(), [source], ["-O2"], measure=False, jobs=1)
    (nest,) = plan_rewrites([source], options).loops
    entry = LoopEntry(nest.outcome.site.anchor, 2, Schedule.parse("lanes(j,4,1)"), "SSE2", speedup=2.5)
    Plan((entry,)).save(Path("plan.json"))
    (note,) = annotate("--plan", "plan.json", source, "--", "-O2", hint=None)["notes"]
    assert "`rewrite --plan`" in note
    (stored,) = rewrite("--plan", "plan.json", source)["nests"][0]["rewrites"]
    assert (stored["schedule"], stored["measured_speedup"]) == ("lanes(j,4,1)", 2.5)


def test_members_and_namespaces():
    source = write(
        "a.cpp",
        """namespace grid {
const int offset = 2;
class Image {
 public:
  void sums(float *out) const;
  virtual ~Image();
 private:
  float at(int i, int j) const { return pixels[i * width + j]; }
  int width, height;
  float *pixels;
};
void Image::sums(float *out) const {
  for (int j = 0; j < width; j++) {
    float s = offset;
    for (int i = 0; i < height; i++) s += at(i, j);
    out[j] = s;
  }
}
}
""",
    )
    (nest,) = api.rewrite(source, flags=["-O2"], write=True).nests
    assert (nest.line, nest.function, nest.rewrites[0].instruction_set) == (13, "sums", "SSE2")
    run(CLANG, "-O2", "-fsyntax-only", *WARNINGS, "-Wold-style-cast", source)
    assert called_copies(source) == {"sums"}
    for old, new in (("offset = 2", "offset = 3"), ("float *pixels;", "short *pixels;")):
        assert not called_copies(write("b.cpp", source.read_text().replace(old, new)))


def test_hints_and_copies_leave_each_other_as_they_are():
    scale = "void scale(int *y, int n) {\n  for (int i = 0; i < n; i++) y[i] *= 3;\n}\n"
    source = write("a.c", scale + SUMS.replace("\n}", "\n  for (int j = 0; j < m; j++) out[j] /= 3;\n}"))
    assert len(hinted(annotate(source, "--", "-O2"))) == 2
    with_hints = source.read_bytes()
    assert rewrite("--write", source)["changed"] and called_copies(source) == {"sums"}
    report = annotate("--fp-reorder", source, "--check", "--", "-O2")
    assert len(hinted(report)) == 2 and not report["changed"] and report["wrapper_rewrites"] == 0
    assert api.rewrite(source, undo=True).changes == {source.resolve(): with_hints}
    neurovec("strip", source)
    assert not rewrite(source)["changed"]


def test_a_lone_loop_gets_a_hint_or_a_copy_but_never_both():
    text = "void pick(int *y, int *x, int n, int way) {\n  for (int i = 0; i < n; i++)\n"
    text += "    y[i] = way & 1 ? x[i] / 7 : way & 2 ? x[i] % 9 : x[i];\n}\n"
    assert hinted(annotate(source := write("a.c", text), "--", "-O2"))
    assert reasons(rewrite("--write", source)) == {"pick": "it has a pragma of its own"}
    assert rewrite("--write", source := write("b.c", text))["changed"]
    assert not hinted(annotate(source, "--", "-O2")) and called_copies(source) == {"pick"}


def test_the_wrapper_runs_no_stored_copy_since_it_may_be_stale():
    stale, plain = (text.replace("sum += AT", "sum -= AT") for text in (rewritten(), PROGRAM))
    expected = behaviour(CLANG, write("plain.c", plain), "-O2")
    source, wrapper = write("a.c", stale), Path(sysconfig.get_path("scripts"), "neurovec-cc")
    assert behaviour(CLANG, source, "-O2") != expected
    assert behaviour(wrapper, source, "-O1") == behaviour(wrapper, source, "-O2") == expected
    assert (
        len(re.findall(r" neurovec_[a-z_]+_\d+_[0-9a-f]{8}$", run("nm", "program").stdout, re.MULTILINE)) == 2
    )


def test_each_instruction_set_gets_a_copy_of_its_own():
    source = write("a.c", SUMS)
    for flags in (["-O2"], ["-O2", "-mavx2"]):
        assert rewrite("--write", source, flags=flags)["changed"]
    assert called_copies(source) == called_copies(source, "-mavx2") == {"sums"}
    assert not rewrite(source)["changed"] and api.rewrite(source, undo=True).changes == {
        source.resolve(): SUMS.encode()
    }


def test_annotate_counts_the_nests_that_the_wrapper_would_rewrite():
    source = write("a.c", PRODUCTS)
    assert "would also rewrite 1 nest." in neurovec("annotate", source, "--", "-O2").stderr
    write("neurovec.toml", "rewrite = false\n")
    assert (
        annotate(source, "--", "-O2", hint=None)["wrapper_rewrites"] == 0 and source.read_text() == PRODUCTS
    )


def test_a_file_that_a_class_includes_gets_no_copy():
    write("members.h", SUMS)
    source = write("a.cpp", 'struct S {\n#include "members.h"\n};\nauto used = &S::sums;\n')
    assert "included inside a class" in reasons(rewrite(source, "members.h"))["sums"]


def test_a_copy_is_off_where_floats_are_computed_in_a_wider_type():
    source = write("program.c", rewritten())
    assert called_copies(source) > called_copies(source, "-ffp-eval-method=double")


def test_a_copy_does_not_move_the_preprocessors_counter_on():
    macro = "#define READ(x) (__COUNTER__ < 0 ? 0 : (x))\n"
    source = write("a.c", macro + SUMS.replace("in[i * m + j]", "READ(in[i * m + j])"))
    assert "'__COUNTER__'" in reasons(rewrite(source))["sums"]
