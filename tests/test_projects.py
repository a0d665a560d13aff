"""Where flags come from, and which files a run covers."""

import json
import shlex
from pathlib import Path

import pytest

from tests.support import (
    CLANG,
    CLANGS,
    LOOP,
    PRAGMA,
    SUM,
    active_hints,
    annotate,
    hinted,
    neurovec,
    run,
    write,
    x86_only,
)

NEEDS_GAIN = LOOP.replace("3", "GAIN")


def database(*entries, folder="build"):
    rows = [{"directory": str(Path(folder).absolute()), **entry} for entry in entries]
    return write(f"{folder}/compile_commands.json", json.dumps(rows))


def entry(file, *flags):
    return {"file": file, "arguments": ["cc", *flags, "-c", file]}


def test_without_flags_o3_is_assumed_and_said():
    write("a.c")
    assert "-O3 is assumed" in annotate("a.c")["notes"][0]
    assert annotate("a.c", "--", "-O2")["notes"] == []


def test_a_missing_header_comes_with_advice_that_works():
    write("a.c", '#include "a.h"\n' + LOOP), write("include/a.h", "")
    assert "`-- -Iinclude`" in annotate("a.c", "--", "-O2", status=2)["notes"][0]
    assert annotate("a.c", "--", "-O2", "-Iinclude")["notes"] == []


@pytest.mark.parametrize("form", ["arguments", "command"])
def test_a_nearby_database_gives_the_flags(form):
    write("my src/a.c", '#include "gain.h"\n' + NEEDS_GAIN)
    write("my include/gain.h", "#define GAIN FACTOR\n")
    unlisted = write("my src/unlisted.c")
    words = ["ccache", "gcc", "-O2", "-I../my include", "-DFACTOR=(1 + 2)", "-fno-gnu-unique", "-c"]
    words += ["-mtune=intel", "-mfpmath=both", "-falign-functions=32:16", "-fprofile-use"]
    words += ["@a.o.modmap", "../my src/a.c"]
    Path("circle.c").symlink_to("circle.c")
    command = words if form == "arguments" else shlex.join(words)
    database({"file": "../my src/a.c", form: command}, entry("../circle.c"))
    report = annotate("my src")
    assert hinted(report) == [("my src/a.c", 3)]
    assert report["skipped_files"][0]["path"] == "my src/unlisted.c" and unlisted.read_text() == LOOP


@pytest.mark.parametrize("compiler", CLANGS)
def test_a_tuning_that_clang_lacks_for_arm_is_left_out(compiler):
    report = annotate(
        write("a.c"), "--cc", compiler, "--", "-O2", "--target=aarch64-linux-gnu", "-mtune=xgene1"
    )
    assert hinted(report) and report["notes"][0].endswith("left out: -mtune=xgene1")


@pytest.mark.parametrize("compiler", CLANGS)
@pytest.mark.parametrize(
    ("flag", "macro"),
    [
        ("--target=aarch64-linux-gnu", "__aarch64__"),
        ("-funsigned-char", "__CHAR_UNSIGNED__"),
        ("-DSITE", "SITE"),
    ],
)
def test_the_source_is_read_with_what_the_compiler_adds_by_itself(compiler, flag, macro):
    write("cc", f'#!/bin/sh\nexec {compiler} {flag} "$@"\n').chmod(0o755)
    source = write("a.c", f"#ifdef {macro}\n{LOOP}#endif\n")
    assert hinted(annotate(source, "--cc", "./cc", "--", "-O2")) == [("a.c", 3)]


def test_probes_write_nothing_and_load_no_plugin():
    write("a.c")
    outputs = ["-o", "a.o", "-MD", "-MF", "a.d", "-Wp,-MMD,b.d", "-MJ", "a.json", "-save-temps", "--coverage"]
    plugins = ["-fplugin=absent.so", "-fpass-plugin=absent.so", "-Xclang", "-load", "-Xclang", "absent.so"]
    found = database(entry("../a.c", "-O2", "-ftime-trace", *outputs, *plugins), folder="out")
    assert hinted(annotate("a.c", "-p", "out"))
    assert set(Path().rglob("*")) == {Path("a.c"), Path("out"), found}


def test_a_database_is_utf_8_in_any_locale():
    write("données/a.c")
    write(
        "compile_commands.json", json.dumps([{"directory": ".", **entry("données/a.c")}], ensure_ascii=False)
    )
    assert hinted(annotate(".", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}))


def test_compile_flags_txt():
    write("src/a.c", NEEDS_GAIN)
    write("compile_flags.txt", "-O2\r\n\r\n-DGAIN=3\r\n-std=c++17\r\n")
    assert hinted(annotate("src"))


@x86_only
def test_a_file_listed_twice_gets_a_hint_for_each_instruction_set():
    source = write("a.c")
    database(entry("../a.c", "-O2"), entry("../a.c", "-O2", "-mavx2"), entry("../a.c", "-O0"))
    (loop,) = annotate(source)["loops"]
    assert {hint["instruction_set"] for hint in loop["hints"]} == {"SSE2", "AVX2"}
    assert active_hints(CLANG, source, "-O2") == active_hints(CLANG, source, "-O2", "-mavx2") == 1
    (note,) = annotate(source, "--", "-O2")["notes"]
    assert note.startswith("the hints for AVX2 go")


@pytest.mark.parametrize("flags", ["-O2", "-O1", "-O2 -include absent.h"])
def test_a_header_is_judged_by_every_file_that_includes_it(flags):
    body = "  T s = 0;\n  for (int i = 0; i < n; i++) s += x[i];\n  return s;\n"
    write("include/sum.h", "T SUM(const T *x, int n) {\n" + body + "}\n")
    for name in ("int", "float"):
        write(f"src/{name}.c", f'#define T {name}\n#define SUM sum_{name}\n#include "../include/sum.h"\n')
    database(entry("../src/int.c", "-O2"))
    assert hinted(annotate("include", "--check", status=1)) == [("include/sum.h", 3)]
    database(entry("../src/int.c", "-O2"), entry("../src/float.c", *flags.split()))
    assert annotate("include", "src/int.c")["changed"] == []


@pytest.mark.parametrize("has_database", [False, True])
def test_a_source_is_judged_by_the_sources_that_include_it(has_database):
    source = write("sum.c", "#ifndef INCLUDED\n#define T int\n#endif\n" + SUM.replace("float", "T"))
    if has_database:
        database(entry("../sum.c", "-O2"), entry("../other.c", "-O2"))
    for type_, count in (("unsigned", 1), ("float", 0)):
        write("other.c", f'#define INCLUDED\n#define T {type_}\n#include "sum.c"\n')
        assert len(hinted(annotate(source))) == count == source.read_bytes().count(PRAGMA)


def test_flags_for_the_preprocessor_count():
    write("a.c", NEEDS_GAIN)
    assert hinted(annotate("a.c", "--", "-Xpreprocessor", "-D", "-Xpreprocessor", "GAIN=3"))


def test_files_outside_the_named_paths_are_not_edited():
    header = write("vendor/a.h")
    write("src/a.c", '#include "../vendor/a.h"\n')
    assert annotate("src")["loops"] == [] and header.read_text() == LOOP


def test_ignored_and_excluded_files_are_left_out():
    run("git", "init", "-q")
    write(".gitignore", "made/\n*.gen.c\n")
    write("src/.gitignore", "!kept.gen.c\n")
    write("neurovec.toml", 'exclude = ["old_*"]\n')
    for name in ("a.c", "kept.gen.c", "x.gen.c", "made/a.c", "vendor/a.c", "old_a.c"):
        write(f"src/{name}")
    report = annotate("src", "--exclude", "vendor", "-j", "2")
    assert sorted(report["changed"]) == ["src/a.c", "src/kept.gen.c"]


def test_a_debug_build_keeps_the_hints_that_it_has():
    source = write("a.c")
    annotate(source)
    report = annotate(source, "--", "-O0")
    assert "hints need -O2 or -O3" in report["notes"][0] and PRAGMA in source.read_bytes()


def test_cmakes_debug_database_neither_hides_the_release_nor_drops_its_hints():
    source = write("a.c")
    for name, flags in (("debug", "-g"), ("release", "-O2 -DNDEBUG")):
        entry = {"directory": str(Path.cwd()), "file": "a.c", "command": f"cc {flags} -c a.c"}
        write(f"cmake-build-{name}/compile_commands.json", json.dumps([entry]))
    report = annotate(source)
    assert hinted(report) and report["notes"][0].startswith("flags come from cmake-build-release/")
    report = annotate(source, "-p", "cmake-build-debug", hint=None)
    assert "hints need -O2 or -O3" in report["notes"][0] and not report["changed"]


def test_a_file_outside_the_working_folder():
    assert hinted(annotate(write("../beside/a.c").resolve(), "--", "-O2"))


def test_flags_beat_variables_which_beat_the_config_file():
    write("a.c")
    write("neurovec.toml", 'hint = "64,1"\n')

    def width(**options):
        return annotate("a.c", **options)["loops"][0]["hints"][0]["vf"]

    assert width(hint=None) == 64
    assert width(hint=None, env={"NEUROVEC_HINT": "32,1"}) == 32
    assert width(hint="16,1", env={"NEUROVEC_HINT": "32,1"}) == 16


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, "--hint 3,1", "bad hint '3,1'"),
        ({}, "--hint=", "bad hint ''"),
        ({"neurovec.toml": 'hint = "3"'}, "", "neurovec.toml: bad hint '3'"),
        ({}, "--cc gcc", "is not clang"),
        ({}, "--cc absent", "'absent' was not found"),
        ({}, "-p absent", "found neither"),
        ({}, "--model absent", "absent is not a model"),
        ({}, "-- -march=absent", "clang refuses the flags"),
        ({"compile_commands.json": "[{"}, "", "compile_commands.json:1: not valid JSON"),
        ({"compile_commands.json": "[{}]"}, "", "entry 1 needs"),
        (
            {"compile_commands.json": '[{"directory": ".", "file": "a.c", "command": "cc @flags a.c"}]'},
            "",
            "entry 1: can't read the response file",
        ),
        (
            {"compile_commands.json": '[{"directory": ".", "file": "a.c", "arguments": ["cc -O2 a.c"]}]'},
            "",
            "its command is the one word 'cc -O2 a.c'",
        ),
        ({"neurovec.toml": "hnit = 1"}, "", "unknown setting 'hnit'"),
        ({"neurovec.toml": 'cc = "sh"'}, "", "may not name a program"),
        ({"other/neurovec.toml": "fp-reorder = true"}, "other", "don't share one neurovec.toml"),
        ({"neurovec.toml": "version = 99"}, "", "newer neurovec"),
    ],
)
def test_bad_input_names_its_cause(files, arguments, message):
    source = write("a.c")
    for name, text in files.items():
        write(name, text)
    assert message in neurovec("annotate", source, *arguments.split(), status=2).stderr
    assert source.read_text() == LOOP
