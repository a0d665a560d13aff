"""Files as people save them are annotated, and restored byte for byte."""

import codecs
import os
import shutil
from pathlib import Path

import pytest

from neurovec.errors import SourceError
from neurovec.files import replace_source
from tests.support import (
    CASES,
    CLANG,
    LOOP,
    PRAGMA,
    active_hints,
    annotate,
    behaviour,
    hinted,
    neurovec,
    run,
    write,
)

PLACES = (CASES / "places.c").read_bytes()
SPELLINGS = {
    "plain": PLACES,
    "crlf": PLACES.replace(b"\n", b"\r\n"),
    "mixed endings": PLACES.replace(b";\n", b";\r\n"),
    "bom": codecs.BOM_UTF8 + PLACES,
    "latin-1": PLACES.replace(b"a comment", "déjà vu".encode("latin-1")),
    "shift-jis": PLACES.replace(b"a comment", "表示の能力".encode("shift-jis")),
    "utf-8": PLACES.replace(b"a comment", "déjà 表示".encode()),
    "tabs": PLACES.replace(b"  ", b"\t"),
    "no final newline": PLACES.rstrip(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_annotate_then_strip(spelling):
    source = write("mes données/a b.c", SPELLINGS[spelling])
    assert len(hinted(annotate(source.parent))) == 9
    assert active_hints(CLANG, source, "-O2") == 9
    assert behaviour(CLANG, source, "-O2") == behaviour(CLANG, CASES / "places.c")
    if spelling == "crlf":
        assert b"\n" not in source.read_bytes().replace(b"\r\n", b"")
    assert annotate(source.parent)["changed"] == []
    neurovec("strip", source.parent)
    assert source.read_bytes() == SPELLINGS[spelling]


def test_another_choice_replaces_the_hints():
    first, second = write("first.c", PLACES), write("second.c", PLACES)
    annotate(first, hint="32,1")
    annotate(first, second, hint="16,2")
    assert b"vectorize_width(16)" in first.read_bytes()
    assert first.read_bytes() == second.read_bytes()


def test_check_and_diff_write_nothing():
    source, expected = write("a b.c", LOOP.rstrip()), write("expected.c", LOOP.rstrip())
    annotate(expected)
    assert "would change a b.c" in neurovec("annotate", "--hint", "16,1", "--check", source, status=1).stderr
    diff = neurovec("annotate", "--hint", "16,1", "--diff", source, status=1).stdout
    assert source.read_text() == LOOP.rstrip()
    run("patch", "-p0", input=diff)
    assert source.read_bytes() == expected.read_bytes()
    neurovec("annotate", "--hint", "16,1", "--check", source)
    neurovec("strip", "--check", source, status=1)
    assert source.read_bytes() == expected.read_bytes()


def test_the_diff_of_a_long_file_holds_only_the_hints_and_applies():
    text = "".join(LOOP.replace("scale", f"scale{gap}") + "\n" * gap for gap in range(30))
    source, expected = write("a.c", text), write("expected.c", text)
    for hint in ("16,1", "8,2"):
        before = len(source.read_text().splitlines())
        annotate(expected, hint=hint)
        diff = neurovec("annotate", "--hint", hint, "--diff", source, status=1).stdout
        assert run("patch", "-p0", "--fuzz=0", input=diff).stdout == "patching file a.c\n"
        assert source.read_bytes() == expected.read_bytes()
        assert diff.count("\n-") == (30 if hint == "8,2" else 0)
        assert diff.count("\n+") - 1 - diff.count("\n-") == len(source.read_text().splitlines()) - before


def test_mode_and_links_are_kept():
    target = write("elsewhere/real.c")
    target.chmod(0o750)
    Path("link.c").symlink_to(target)
    annotate("link.c")
    assert Path("link.c").is_symlink() and PRAGMA in target.read_bytes()
    assert target.stat().st_mode & 0o777 == 0o750
    assert list(target.parent.iterdir()) == [target]


def test_bad_files_are_named_and_do_not_stop_the_others():
    bad = {
        "broken.c": (LOOP + "int x = ;\n").encode(),
        "lost_header.c": ('\n#include "absent.h"\n' + LOOP).encode(),
        "wide.c": LOOP.encode("utf-16"),
        "locked.c": LOOP.encode(),
    }
    for name, text in bad.items():
        write(name, text)
    Path("locked.c").chmod(0o444)
    Path("circle.c").symlink_to("circle.c")
    os.mkfifo("pipe.c")
    good = write("good.c")
    errors = neurovec("annotate", "--hint", "16,1", ".", "absent.c", status=2).stderr
    assert "broken.c:5: expected expression" in errors
    assert "lost_header.c:2: 'absent.h' file not found" in errors
    assert "wide.c:1: it is UTF-16" in errors
    assert "locked.c:1: can't write it" in errors
    assert "circle.c:1: it is a link" in errors
    assert "absent.c:1: no such file" in errors
    assert {name: Path(name).read_bytes() for name in bad} == bad
    assert PRAGMA in good.read_bytes()


def test_an_edit_made_during_the_run_is_kept():
    source = write("a.c", "edited")
    with pytest.raises(SourceError, match="edited during the run"):
        replace_source(source, b"as it was read", b"with hints")
    assert source.read_text() == "edited" and os.listdir() == ["a.c"]  # noqa: PTH208


@pytest.mark.parametrize("anchor", [b"/* neurovec end */\n", b"#endif\n  for", b"\n  for"])
def test_code_typed_inside_our_lines_is_never_deleted(anchor):
    source = write("a.c")
    annotate(source)
    edited = source.read_bytes().replace(anchor, b"/* precious */" + b"\n" * (anchor[0] != 10) + anchor)
    source.write_bytes(edited)
    assert "neurovec" in neurovec("strip", source, status=2).stderr
    assert source.read_bytes() == edited


def test_a_line_added_above_a_split_loop_keeps_its_place():
    source = write("a.c", LOOP.replace("{\n ", "{"))
    annotate(source)
    source.write_text(source.read_text().replace("line */\n", "line */\n// neurovec: skip\n"))
    assert not hinted(annotate(source))
    assert source.read_text().split("\n")[1] == "// neurovec: skip"


def test_code_is_never_joined_to_a_loop_that_was_commented_out():
    source = write("a.c", "void f(int *y, int n) { for (int i = 0; i < n; i++) y[i] *= 3; y[0] = 7; }\n")
    annotate(source)
    source.write_text(source.read_text().replace("   for (", "// for ("))
    neurovec("strip", source)
    assert source.read_text().splitlines()[-1].strip() == "y[0] = 7; }"


def test_hints_that_are_quoted_in_a_raw_string_stay():
    annotate(quoted := write("quoted.c", LOOP.replace("{\n ", "{").replace(";\n", "; y[0] = 7;")))
    text = f'const char *kernel = R"end(\n{quoted.read_text()})end";\n{LOOP}'
    source = write("a.cpp", text)
    assert len(hinted(annotate(source))) == 1
    neurovec("strip", source)
    assert source.read_text() == text


def test_the_conditions_go_below_the_licence_and_inside_the_include_guard():
    header = write("a.h", f"/* Licence. */\n\n#ifndef A_H\n#define A_H\n{LOOP}#endif\n")
    source = write("a.c", f'/* Licence. */\n\n#include "a.h"\n{LOOP.replace("scale", "other")}')
    annotate(".")
    assert header.read_text().startswith("/* Licence. */\n\n#ifndef A_H\n#define A_H\n/* neurovec begin")
    assert source.read_text().startswith("/* Licence. */\n\n/* neurovec begin")
    run(CLANG, "-O2", "-Wall", "-Wextra", "-Werror", "-c", source)


@pytest.mark.skipif(not shutil.which("clang-format-19"), reason="needs clang-format 19")
@pytest.mark.parametrize("style", ["LLVM", "{IndentPPDirectives: AfterHash, ColumnLimit: 24}"])
def test_hints_survive_a_formatter_and_then_nothing_is_left_to_change(style):
    source = write("a.c", PLACES)
    annotate(source)
    run("clang-format-19", "-i", f"--style={style}", source)
    assert active_hints(CLANG, source, "-O2") == 9
    annotate(source, "--check")
    neurovec("strip", source)
    assert b"neurovec" not in source.read_bytes().lower()
    assert behaviour(CLANG, source, "-O2") == behaviour(CLANG, CASES / "places.c")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_width(16)", "_width(8)"),
        ("NEUROVEC_OFF", "NEUROVEC_NEVER"),
        ("/* neurovec begin", "int x;\n/* neurovec begin"),
    ],
)
def test_an_edit_that_is_more_than_formatting_is_put_right(old, new):
    annotate(source := write("a.c"))
    source.write_text(source.read_text().replace(old, new))
    assert annotate(source)["changed"] and new not in source.read_text()
