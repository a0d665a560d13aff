"""Which loops are found, which take a hint, and why the others don't."""

import shutil

import pytest

from tests.support import CASES, CLANGS, annotate, hinted, neurovec, write, x86_only


@x86_only
@pytest.mark.parametrize("clang", CLANGS)
@pytest.mark.parametrize(
    ("name", "hint", "flags"),
    [
        ("verdicts.c", "8,2", []),
        ("verdicts.cpp", "16,1", ["-std=c++20"]),
        ("hidden.cpp", "4,16", ["-std=c++20"]),
        ("misread.cpp", "4,16", ["-std=c++20"]),
    ],
)
def test_each_loop_gets_its_outcome(clang, name, hint, flags):
    shutil.copy(CASES / name, ".")
    lines = enumerate((CASES / name).read_text().splitlines(), start=1)
    wanted = {number: line.partition("// want ")[2] for number, line in lines if "// want " in line}
    report = annotate(name, "--cc", clang, "--", "-O3", *flags, hint=hint)
    got = {loop["line"]: "hint" if loop["hints"] else loop["reason"] for loop in report["loops"]}
    assert got.keys() == wanted.keys()
    assert {line: text for line, text in got.items() if wanted[line] not in text} == {}


def test_verbose_gives_each_reason():
    write("a.c", "void g(int);\nvoid f(int n) {\n  while (n--) g(n);\n}\n")
    assert neurovec("annotate", "a.c", "--hint", "8,1").stdout == ""
    verbose = neurovec("annotate", "a.c", "--hint", "8,1", "-v")
    assert verbose.stdout == "a.c:3: skipped: it calls 'g', whose code can't be seen\n"


def test_a_width_that_llvm_would_clamp_is_dropped():
    write("a.c", "void f(int *a, int n) {\n  for (int i = 0; i < n; i++) a[i + 4] = a[i] * 3;\n}\n")
    report = annotate("a.c", hint="32,1")
    assert report["loops"][0]["reason"] == "LLVM would ignore the hint 32,1"
    assert not hinted(report) and not report["changed"]
