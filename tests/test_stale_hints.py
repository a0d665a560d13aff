"""Stored hints that an edit or a new includer has made unsafe, where they are easiest to miss."""

import shutil
from pathlib import Path

import pytest

from tests.support import CLANG, LOOP, PRAGMA, SUM, active_hints, annotate, behaviour, neurovec, run, write
from tests.wrapper.support import CC, compiled

TOTAL = "static inline " + SUM.replace("float", "T")
MAIN = """#include <stdio.h>
// neurovec: off
T data[1024];
int main(void) {
  volatile int n = 1024;
  for (int i = 0; i < 1024; i++) data[i] = i ? 1 : 16777216;
  printf("%.0f\\n", (double)sum(data, n));
}
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_sources_own_hints_switch_on_none_in_a_header():
    write("sum.h", TOTAL)
    write("a.c", 'typedef int T;\n#include "sum.h"\n' + MAIN)
    annotate(".")
    later = write("b.c", 'typedef float T;\n#include "sum.h"\n' + LOOP + MAIN)
    annotate(later)
    assert active_hints(CLANG, later, "-O2") == 1
    assert behaviour(CLANG, later, "-O2") == (0, "16777216\n")


@pytest.mark.parametrize("how", ["excluded", "precompiled", "unity"])
def test_the_wrapper_obeys_no_stale_hint_in_a_file_that_it_does_not_search(how):
    header = write("sum.h", "#pragma once\ntypedef int T;\n" + TOTAL)
    write("a.c", '#include "sum.h"\n' + MAIN)
    annotate(".")
    edit(header, "typedef int", "typedef float")
    assert behaviour(CLANG, "a.c", "-O2") != (0, "16777216\n")
    arguments = ["a.c", "-O2"]
    if how == "excluded":
        write("neurovec.toml", 'exclude = ["sum.h"]\n')
    elif how == "precompiled":
        run(CC, "-O2", "-w", "-x", "c-header", "sum.h", "-o", "sum.h.pch")
        arguments += ["-include", "sum.h"]
    else:
        arguments = [write("all.c", '#include "a.c"\n'), "-O1", "-DNEUROVEC_HEADERS"]
    assert behaviour(CC, *arguments) == (0, "16777216\n")


def test_the_wrapper_gives_a_headers_stored_hint_to_a_source_that_was_not_annotated():
    write("a.h")
    annotate("a.h", hint="32,1")
    compiled(CC, "-O2", write("a.c", '#include "a.h"\n'), env={"NEUROVEC_LOG": "log"})
    assert "hint 32,1" in Path("log").read_text()


DEBUGGING = {
    "assertion": "#include <assert.h>\n#define CHECK(x) assert(x)\n",
    "macro": "#ifdef NDEBUG\n#define CHECK(x)\n#else\n#define CHECK(x) if (!(x)) __builtin_trap()\n#endif\n",
}


@pytest.mark.parametrize("check", DEBUGGING)
def test_a_debug_build_keeps_the_hint_of_a_checked_loop_until_its_type_changes(check):
    body = LOOP.replace("int *y", "word *y").replace("y[i] *= 3;", "{ CHECK(i >= 0); y[i] *= 3; }")
    source = write("a.c", DEBUGGING[check] + "typedef int word;\n" + body)
    annotate(source, "--", "-O2", "-DNDEBUG")
    assert PRAGMA in source.read_bytes()
    annotate(source, "--check", "--", "-O0")
    edit(source, "typedef int", "typedef float")
    annotate(source, "--check", "--", "-O0", status=1)


@pytest.mark.parametrize(("old", "new"), [("  for (", "  if (!y) return;\n  for ("), ("*= 3", "*= 5")])
@pytest.mark.parametrize("frame", ["{}", "#ifdef NDEBUG\n{}#endif\n"])
def test_a_debug_build_finds_a_hint_that_has_lost_its_loop(frame, old, new):
    source = write("a.c", frame.format(LOOP))
    annotate(source, "--", "-O2", "-DNDEBUG")
    annotate(source, "--check", "--", "-O0")
    edit(source, old, new)
    annotate(source, "--check", "--", "-O0", status=1)


@pytest.mark.skipif(not shutil.which("clang-format-19"), reason="needs clang-format 19")
def test_hints_can_be_read_after_a_very_narrow_formatter():
    annotate(source := write("a.c", LOOP + SUM), "--fp-reorder")
    run("clang-format-19", "-i", "--style={ColumnLimit: 40}", source)
    annotate(source, "--check", "--", "-O0")
    neurovec("strip", source)
    assert b"neurovec" not in source.read_bytes().lower()
