"""A hint in a file outlives the run that wrote it: it meets edits, other flags and other compilers."""

import shutil
from pathlib import Path

import pytest

from neurovec.toolchain.clang import SUPPORTED
from tests.support import (
    CLANG,
    CLANGS,
    LOOP,
    PRAGMA,
    ROOT,
    SUM,
    active_hints,
    annotate,
    behaviour,
    hinted,
    neurovec,
    run,
    run_compiler,
    write,
    x86_only,
)
from tests.test_plans import save, sites
from tests.wrapper.support import CC, compiled

COUNTING = """#include <stdio.h>
__attribute__((noinline)) void step(int *a, int by, int n) {
  for (int i = 4; i < n; i++)
    a[i] = i / by;
}
// neurovec: off
int main(void) {
  static int a[204];
  volatile int n = 204;
  step(a, 2, n);
  printf("%d\\n", a[203]);
}
"""
OF_THE_FIRST_RELEASE = """\
/* neurovec begin: when this file's loop hints apply. `neurovec strip` removes them. */
#if defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#if __clang_major__ >= 14 && !defined(NEUROVEC_OFF)
#define NEUROVEC_SSE2
#endif
#endif
/* neurovec end */
""" + LOOP.replace(
    "  for", "#ifdef NEUROVEC_SSE2\n#pragma clang loop vectorize_width(16) /* neurovec */\n#endif\n  for"
)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def as_clang(major):
    return "-O2", "-w", "-U__clang_major__", f"-D__clang_major__={major}"


@x86_only
def test_a_hint_is_off_under_a_clang_that_was_never_tested():
    source = write("a.c", OF_THE_FIRST_RELEASE)
    assert active_hints(CLANG, source, *as_clang(SUPPORTED.stop)) == 1
    assert annotate(source)["changed"]
    assert active_hints(CLANG, source, *as_clang(SUPPORTED[-1])) == 1
    assert active_hints(CLANG, source, *as_clang(SUPPORTED.stop)) == 0
    # An older header's block says nothing of this file's hints.
    assert active_hints(CLANG, source, *as_clang(SUPPORTED.stop), "-DNEUROVEC_SSE2") == 0


@x86_only
@pytest.mark.parametrize("clang", CLANGS)
def test_no_stored_count_is_active_before_clang_22_unless_it_was_named(clang):
    (site,), source = sites("a.c", COUNTING), Path("a.c")
    save(site, schedule="2,8")
    report = annotate(source, "--cc", clang, "--plan", "plan.json", hint=None)
    assert active_hints(CLANG, source, *as_clang(21)) == 0
    assert (
        active_hints(CLANG, source, *as_clang(22))
        == len(hinted(report))
        == (clang in ("clang-22", "clang-23"))
    )
    edit(source, "i / by", "a[i - 4] + by")
    assert {behaviour(builder, source, "-O2", "-w") for builder in CLANGS} == {(0, "100\n")}


@x86_only
def test_the_model_stores_no_count_under_an_older_clang():
    shutil.copytree(ROOT / "examples" / "camera", "camera")
    report = annotate("camera", "--cc", CLANGS[0], "--any-cpu", hint=None)
    assert {hint["if"] for loop in report["loops"] for hint in loop["hints"]} in ({1}, {None}, {1, None})


EDITS = [("*= 3", "*= y[i - 4]"), ("typedef int", "typedef float"), ("    y[i]", "    while (y[i] > 9) y[i]")]


# Every edit is made in a build that takes hints, and in one of those that take none.
@pytest.mark.parametrize(
    ("flags", "old", "new"),
    [
        (flags, *edit)
        for level, edit in zip(("-O0 -g", "-Og", "-Os"), EDITS, strict=True)
        for flags in (level, "-O2")
    ],
)
def test_check_finds_an_edited_loop_under_any_flags(flags, old, new):
    other = LOOP.replace("scale", "other").replace("y[i] *= 3", "*y++ *= 5")
    source = write("a.c", "typedef int word;\n" + LOOP.replace("int *", "word *") + other)
    annotate(source)
    edit(source, "i < n; i++)\n", "i<n;\n/* All. */ i ++) // Every one.\n")
    annotate(source, "--check", "--", *flags.split())
    edit(source, old, new)
    assert annotate(source, "--check", "--", *flags.split(), status=1)["changed"] == ["a.c"]
    if flags != "-O2":
        assert "the hint is stale" in " ".join(annotate(source, "--", *flags.split())["notes"])
        assert active_hints(CLANG, source, "-O2") == 1


def test_check_passes_over_a_loop_that_a_debug_build_leaves_out():
    source = write("a.c", f"#ifdef NDEBUG\n{LOOP}#endif\n{LOOP.replace('scale', 'other')}")
    assert len(hinted(annotate(source, "--", "-O2", "-DNDEBUG"))) == 2
    annotate(source, "--check", "--", "-O0")


def test_a_hint_without_a_fingerprint_does_not_pass_a_debug_builds_check():
    source = write("a.c", OF_THE_FIRST_RELEASE)
    assert "a.c:9: the hint has no fingerprint" in neurovec("annotate", source, "--", "-O0", status=2).stderr
    assert source.read_text() == OF_THE_FIRST_RELEASE


@x86_only
@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize("level", ["-O2", "-O1"])
def test_the_wrapper_drops_a_stored_count_that_an_edit_made_unsafe(clang, level):
    annotate(source := write("a.c", COUNTING), hint="2,8")
    edit(source, "i / by", "a[i - 4] + by")
    assert clang != "clang-19" or behaviour(clang, source, level) != (0, "100\n")
    run_compiler(CC, clang, level, source, "-o", "program", env={"NEUROVEC_LOG": "log"})
    assert run("./program").stdout == "100\n"
    assert level == "-O1" or "the stored hint is dropped" in Path("log").read_text()


def test_the_wrapper_keeps_a_stored_hint_that_still_passes():
    annotate(source := write("a.c", LOOP + SUM), "--fp-reorder", hint="32,1")
    assert compiled(CC, "-O2", source) == compiled(CLANG, "-O2", source)
    assert compiled(CC, "-O2", source) != compiled(CLANG, "-O2", "-DNEUROVEC_OFF", source)


@x86_only
def test_the_wrapper_drops_a_hint_of_the_first_release_from_a_header():
    write("a.h", OF_THE_FIRST_RELEASE.replace("int *y", "float *y").replace("y[i] *= 3", "*y += i"))
    source = write("a.c", '#include "a.h"\n')
    off = compiled(CLANG, "-O2", "-w", "-DNEUROVEC_OFF", source)
    assert compiled(CC, "-O2", "-w", source) == off != compiled(CLANG, "-O2", "-w", source)


@pytest.mark.skipif(not shutil.which("ld.lld-19"), reason="needs lld 19")
def test_a_file_annotated_for_lto_links_whatever_its_callers_overlap():
    source = write("a.c", LOOP + LOOP.replace("scale(", "mix(int *x, ").replace("*= 3", "= x[i] * x[i] + 1"))
    write("main.c", "void mix(int *, int *, int);\nint a[999];\nint main(int n, char **_) {\n")
    edit(Path("main.c"), "{\n", "{ mix(a, a + 1, n * 900); return a[n] - 1; }\n")
    build = (
        "clang-19",
        "-O2",
        "-std=c2x",
        "-flto=thin",
        "-fuse-ld=lld-19",
        "-Wl,--fatal-warnings",
        "a.c",
        "main.c",
    )
    build += ("-Wl,-mllvm,-inline-threshold=9000",)
    assert len(hinted(annotate(source, "--", "-O2"))) == 2
    assert "loop not vectorized" in run(*build, status=1).stderr
    assert hinted(annotate(source, "--", "-O2", "-flto=thin")) == [
        ("a.c", source.read_text().count("\n") - 6)
    ]
    run(*build)


@pytest.mark.parametrize("compiler", CLANGS)
def test_a_header_between_push_and_pop_builds_with_trapping_overflow(compiler):
    write("a.h", "static inline " + LOOP)
    text = '#pragma clang diagnostic push\n#include "a.h"\n#pragma clang diagnostic pop\n'
    text += "void use(int *y, int n) { scale(y, n); }\n"
    early = write("early.c", text)
    assert hinted(annotate(".")) == [("a.h", 2)]
    assert annotate(early)["changed"] == annotate(".")["changed"] == []
    later = write("later.c", text)
    for source in (early, later):
        run(compiler, "-O2", "-ftrapv", "-Wall", "-Wundef", "-Wunused-macros", "-Werror", "-c", source)
    assert [active_hints(compiler, source, "-O2") for source in (early, later)] == [1, 0]
    neurovec("strip", ".")
    assert early.read_text() == text


def test_a_header_that_is_annotated_alone_says_where_its_hints_apply():
    write("a.h")
    source = write("a.c", '#include "a.h"\n')
    assert "-DNEUROVEC_HEADERS" in annotate("a.h")["notes"][0]
    assert active_hints(CLANG, source, "-O2", "-DNEUROVEC_HEADERS") == 1


def test_a_file_that_prints_its_line_numbers_keeps_them():
    write("log.h", '#include <stdio.h>\n#define LOG() printf("%d\\n", __LINE__)\n')
    source = write("a.c", '#include "log.h"\n' + LOOP + "int main(void) { LOG(); }\n")
    asserting = write("b.c", "#include <assert.h>\n" + LOOP + "void check(int n) { assert(n); }\n")
    report = annotate(".")
    assert hinted(report) == [("b.c", 3)] and PRAGMA in asserting.read_bytes()
    assert "__LINE__" in report["loops"][0]["reason"]
    assert behaviour(CLANG, source, "-O2") == (0, "6\n")
