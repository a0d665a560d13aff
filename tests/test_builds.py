"""The compile databases that CMake and Meson really write, and the folders that git really lists."""

import json
import shutil
from pathlib import Path

import pytest

from neurovec.errors import NeurovecError
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds
from neurovec.wrapper import StepAside
from neurovec.wrapper.command import read_command
from tests.support import (
    CLANG,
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
from tests.test_projects import NEEDS_GAIN, database, entry


def build_of(source="a.c", named=None, flags=()):
    return Builds(named and Path(named), flags).of(Path(source).absolute())


def unit_of(command, flags=()):
    database({"file": "a.c", "command": command}, folder=".")
    (unit,) = build_of(named=".", flags=flags).units(write("a.c"))
    return unit


def test_a_cmake_preset_with_a_unity_build_in_several_configurations():
    write("src/a.c", "typedef int number;\n" + NEEDS_GAIN)
    write("src/b.c", LOOP.replace("scale(int", "leaning(number"))
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(p C)", "add_library(p src/a.c src/b.c)"]
    write("CMakeLists.txt", "\n".join([*lines, "add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:GAIN=3>)"]))
    variables = {"CMAKE_EXPORT_COMPILE_COMMANDS": "ON", "CMAKE_UNITY_BUILD": "ON", "CMAKE_C_COMPILER": CLANG}
    base = {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/../trees/${presetName}"}
    own = {"name": "all", "inherits": "base", "generator": "Ninja Multi-Config", "cacheVariables": variables}
    write("cmake/base.json", json.dumps({"version": 4, "configurePresets": [base]}))
    write(
        "CMakePresets.json",
        json.dumps({"version": 4, "include": ["cmake/base.json"], "configurePresets": [own]}),
    )
    run("cmake", "--preset", "all")
    report = annotate("src")
    assert hinted(report) == [("src/a.c", 3), ("src/b.c", 2)]
    assert report["notes"][0].endswith("trees/all/compile_commands.json")
    flags = ["-DNEUROVEC_HEADERS", "-Wno-pass-failed"]
    assert " ".join(flags) in report["notes"][-1]
    unity = "../trees/all/CMakeFiles/p.dir/Unity/unity_0_c.c"
    assert active_hints(CLANG, unity, "-O3", *flags) == 2 and active_hints(CLANG, "src/a.c", "-O3") == 1


def test_mesons_unity_build_judges_a_source_both_alone_and_as_a_part():
    write("a.c", "#define T float\n" + LOOP)
    write("b.c", "#ifndef T\n#define T int\n#endif\n" + SUM.replace("float", "T"))
    write("meson.build", "project('p', 'c')\nstatic_library('p', 'a.c', 'b.c')\n")
    run("meson", "setup", "fast", "--unity=on", "--buildtype=release", env={"CC": CLANG})
    report = annotate(".")
    assert hinted(report) == [("a.c", 3)] and len(report["loops"]) == 2


def test_a_source_that_the_database_knows_only_as_included():
    write("part.c", NEEDS_GAIN)
    source = write("all.c", '#define GAIN 3\n#include "part.c"\n')
    database(entry("../all.c", "-O2"))
    assert hinted(annotate(".")) == [("part.c", 2)] and active_hints(CLANG, source, "-O2") == 1


def test_an_error_in_a_part_of_a_unity_file_is_reported():
    source = write("a.c", LOOP + "int x = ;\n")
    write("build/unity_0.c", '#include "../a.c"\n')
    database(entry("unity_0.c", "-O2"))
    (error,) = annotate(source, status=2)["errors"]
    assert "a.c:5: expected expression" in error["cause"] and PRAGMA not in source.read_bytes()


@pytest.mark.parametrize(
    "folder", ["build/Release", "out/build/x64", "out/Default", "Build/gcc/Release", "opt"]
)
def test_the_optimized_build_of_the_whole_project_is_found(folder):
    def configure(place, *flags, sources=("src/a.c", "src/b.c", "src/c.c")):
        return database(*(entry(str(write(name).absolute()), *flags) for name in sources), folder=place)

    configure("build", "-g"), configure("build/None"), configure("build/Arm", "-O3", "--target=riscv64")
    configure("build/Library", "-O3", sources=["vendor/z.c"])
    configure("build/_deps/x-build", "-O3")
    write("build/Cut/compile_commands.json", "[{")
    wanted = configure(folder, "-O2").absolute()
    assert build_of("src/a.c").origin == build_of("include/a.h").origin == wanted
    assert build_of("vendor/z.c").origin.parent.name == "Library"
    if folder.startswith(("out/", "Build/")):
        assert build_of(named=folder.partition("/")[0]).origin == wanted


@x86_only
def test_a_database_without_a_level_gives_hints_but_costs_none():
    source = write("a.c")
    database(entry("../a.c"))
    assert hinted(annotate(source))
    annotate(source, "--", "-O2", "-mavx2")
    report = annotate(source)
    assert not report["changed"] and "`-p build -- -O3`" in report["notes"][1]
    assert annotate(source, "-p", "build", "--", "-O3")["changed"]


def test_a_cross_compilers_database_gives_hints_for_its_target():
    database({"file": "../a.c", "command": "ccache /opt/bin/aarch64-linux-gnu-gcc-12 -O2 -c ../a.c"})
    assert [hint["instruction_set"] for hint in annotate(write("a.c"))["loops"][0]["hints"]] == ["NEON"]


@x86_only
@pytest.mark.parametrize(
    ("compiler", "language", "flags"),
    [
        ("env CCACHE_DIR=/c++ ccache arm-none-eabi-g++", "c++", ["--target=arm-none-eabi"]),
        ("aarch64-linux-android21-clang", "c", ["--target=aarch64-linux-android21"]),
        ("x86_64-w64-mingw32-gcc-posix", "c", ["--target=x86_64-w64-mingw32"]),
        ("i686-linux-gnu-c++-12.2", "c++", ["--target=i686-linux-gnu"]),
        ("x86_64-conda-linux-gnu-cc", "c", []),
        ("/home/me/.conda/bin/clang++-19", "c++", []),
        ("neurovec-cc musl-gcc", "c", []),
        ("clang --driver-mode=g++", "c++", ["--driver-mode=g++"]),
    ],
)
def test_the_compilers_name_gives_the_target_and_the_language(compiler, language, flags):
    unit = unit_of(f"{compiler} -c a.c")
    assert (unit.language, list(unit.flags)) == (language, flags)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/usr/bin/clang-cl-22 /nologo /O2 -c -- a.c", "clang-cl"),
        ("clang --driver-mode=cl /O2 a.c", "clang-cl"),
        (r"C:\PROGRA~1\VC\bin\cl.exe /O2 @absent.rsp a.c", "cl"),
        ("ccache icx -O2 -xCORE-AVX2 -c a.c", "icx"),
    ],
)
def test_a_database_for_another_kind_of_compiler_is_named(command, name):
    with pytest.raises(NeurovecError, match=f"is for {name}, .* configure a build with clang"):
        unit_of(command)
    with pytest.raises(NeurovecError, match=f"is for {name}"):
        build_of()
    assert database(entry("../a.c", "-g")).absolute() == build_of().origin


def test_hints_are_off_under_intels_compiler_and_its_files_are_skipped():
    database(entry("../a.c", "-O2"), {"file": "../b.c", "command": "icpx -O2 -c ../b.c"})
    report = annotate(source := write("a.c"), write("b.c"))
    assert hinted(report) and "compiled by icpx" in report["skipped_files"][0]["reason"]
    assert active_hints(CLANG, source, "-O2", "-D__INTEL_LLVM_COMPILER") == 0


@pytest.mark.parametrize(
    "words",
    [
        "--include-directory include --define-macro A=1 --std c11 --optimize=2 --compile a.c",
        "--include-directory=include -Xarch_host -DA=1 -Xarch_device -DA=2 --std=c11 -O2 -c -- a.c",
    ],
)
def test_other_spellings_give_the_same_flags(words):
    flags = unit_of(f"clang {words}", ["-mavx"]).flags
    assert "".join(flags) == "-Iinclude-DA=1-std=c11-O2-mavx"
    with pytest.raises(StepAside):
        read_command(words.split())


def test_options_that_say_where_files_are():
    write("work/a.c", '#include "virtual.h"\n#include <rooted.h>\n' + NEEDS_GAIN)
    real = write("real.h", "#define GAIN FACTOR\n").absolute()
    write("work/root/include/rooted.h", "#define FACTOR 3\n")
    mapped = {"type": "file", "name": str(Path("work/virtual.h").absolute()), "external-contents": str(real)}
    overlay = write("overlay.yaml", json.dumps({"version": 0, "roots": [mapped]})).absolute()
    flags = ["-O2", "-working-directory", str(Path("work").absolute()), "-vfsoverlay", str(overlay)]
    flags += ["-isysroot", "root", "-iwithsysroot", "/include"]
    run(CLANG, *flags, "-fsyntax-only", "a.c")
    database(entry("a.c", *flags), folder=".")
    assert hinted(annotate("work/a.c")) == [("work/a.c", 4)]


@pytest.fixture
def repository(monkeypatch):
    monkeypatch.setenv(
        "GIT_CONFIG_GLOBAL", str(write("../gitconfig", "[user]\nname=a\nemail=a@b\n").absolute())
    )
    run("git", "config", "--global", "core.excludesFile", write("../ignored", "*.mine.c\n").absolute())
    run("git", "init", "-q")
    write(".gitignore", "made/\n*.gen.c\n")
    tracked = [write(name) for name in ("src/a.c", "src/kept.gen.c", "src/.ci/a.c", "src/gone.c")]
    run("git", "add", "-f", *tracked)
    tracked[-1].unlink()
    for name in ("new é.c", "x.gen.c", "x.mine.c", "made/a.c", ".venv/a.c", "vendor/a.c", "old/a.c"):
        write(f"src/{name}")
    run("git", "init", "-q", "src/vendor")


def listed(path, *excluded):
    errors = []
    files = collect([Path(path)], [(Path.cwd(), excluded)], errors)
    assert not errors
    return [str(file.relative_to(Path(path).absolute())) for file in files]


def test_a_folder_has_the_files_that_git_lists(repository, monkeypatch):
    expected = [".ci/a.c", "a.c", "kept.gen.c", "new é.c"]
    assert listed("src", "old/") == expected
    assert listed("src/made") == listed("src/vendor") == listed("src/.venv") == ["a.c"]
    monkeypatch.setenv("GIT_DIR", ".git"), monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")  # As in a hook.
    assert listed("src", "old/") == expected


def test_without_git_the_ignore_files_still_count(repository, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    assert not shutil.which("git") and listed("src", "old", "vendor") == ["a.c", "new é.c", "x.mine.c"]


def test_strip_enters_other_repositories(repository):
    assert hinted(annotate("src/vendor"))
    neurovec("strip", ".")
    assert Path("src/vendor/a.c").read_text() == LOOP


@pytest.mark.skipif(not shutil.which("clang-format-19"), reason="needs clang-format 19")
def test_a_formatted_copy_of_a_nest_is_left_as_it_is():
    nest = "for (int j = 0; j < m; j++) {\n float s = 0;\n for (int i = 0; i < n; i++) s += x[i * m + j];"
    source = write("a.c", f"void f(int n, int m, const float *x, float *c) {{\n{nest}\n c[j] = s;\n}}\n}}\n")
    neurovec("rewrite", source, "--write", "--", "-O2", "--target=x86_64-linux-gnu")
    run("clang-format-19", "-i", "--style={IndentPPDirectives: AfterHash, ColumnLimit: 60}", source)
    assert b"NEUROVEC_TRY_F" in source.read_bytes()
    neurovec("rewrite", source, "--check", "--", "-O2", "--target=x86_64-linux-gnu")
