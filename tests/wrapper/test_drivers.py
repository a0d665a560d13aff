"""Flags that reach clang from config files, variables and shims count as if they had been typed."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from neurovec.toolchain import driver
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe_cache import key
from neurovec.toolchain.target import find_target
from tests.support import CLANG, CLANGS, SUM, annotate, hinted, write
from tests.wrapper.support import CC, compiled, hints, log, script

pytestmark = pytest.mark.skipif(CLANG == "clang-14", reason="default config files came with clang 16")
TYPED_SUM = "#include <type.h>\n" + SUM.replace("float", "T")


@pytest.fixture
def own_clang(monkeypatch):
    """An installation whose folder may take config files."""
    real = Path(shutil.which(CLANG)).resolve()
    Path("llvm/bin").mkdir(parents=True)
    Path("llvm/lib").symlink_to(real.parent.parent / "lib")
    monkeypatch.setenv("NEUROVEC_CC", path := str(Path(shutil.copy(real, "llvm/bin/clang")).absolute()))
    return path


def with_added(way, flags, compiler=CLANG):
    """A compiler, and the arguments with which it gets these flags besides."""
    if way == "config":
        write("extra.cfg", flags)
        return compiler, "--config", "./extra.cfg"
    write("extra", flags)
    return (script("shim", f'exec {compiler} "$@" $(cat extra)'),)


def test_an_answer_is_remembered_until_what_it_rests_on_changes(own_clang, monkeypatch):
    calls, start = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *x, **y: calls.append(x) or start(*x, **y))
    monkeypatch.setattr(driver, "SETTLED_NANOSECONDS", 0)
    flags = [
        "-O2",
        "--target=x86_64-unknown-linux-gnu",
        "--config-user-dir=user",
        "--config-system-dir=system",
    ]

    def added():
        time.sleep(0.02)  # For the clock that dates files.
        answer = driver.for_key([own_clang], flags, "c", [])
        calls.clear()
        assert driver.for_key([own_clang], [*flags, "-DX"], "c", []).stamp == answer.stamp and not calls
        return [flag for flag in answer.flags if flag not in flags]

    assert added() == []
    for name in ("llvm/bin/clang.cfg", "user/clang.cfg", "system/x86_64-unknown-linux-gnu.cfg"):
        config = write(name, "-fwrapv")
        assert added() == ["-fwrapv"]
        write(name, "# A comment.\n@more/inner")
        write(config.parent / "more/inner", "@innermost")
        for flag in ("-fshort-enums", "-fshort-wchar"):
            write(config.parent / "more/innermost", flag)
            assert added() == [flag]
        with monkeypatch.context() as changed:
            changed.setenv("CLANG_NO_DEFAULT_CONFIG", "1")
            assert added() == []
        config.unlink()
        assert added() == []
    Path("user/clang.cfg").symlink_to("../later")
    assert added() == []
    write("later", "-fwrapv")
    assert added() == ["-fwrapv"]


@pytest.mark.parametrize("launcher", [(), ("ccache",)], ids=["alone", "ccache"])
def test_a_decision_goes_with_the_config_file_that_it_was_made_under(own_clang, launcher):
    if launcher and not shutil.which("ccache"):
        pytest.skip("needs ccache")
    write("a.c", SUM)
    config = write("llvm/bin/clang.cfg", "-ffast-math")
    compiled(*launcher, CC, "-O2", "a.c")
    assert hints() == ["a.c:3"]
    config.unlink()
    assert compiled(*launcher, CC, "-O2", "a.c") == compiled(own_clang, "-O2", "a.c")


@pytest.mark.parametrize("way", ["config", "shim"])
def test_a_decision_goes_with_an_added_include_path(way):
    write("a.c", TYPED_SUM)
    write("int/type.h", "#define T int\n")
    write("float/type.h", "#define T float\n")
    compiled(CC, *with_added(way, "-isystem int"), "-O2", "-idirafter", "int", "a.c")
    assert hints() == ["a.c:4"]
    command = (*with_added(way, "-isystem float"), "-O2", "-idirafter", "int", "a.c")
    assert compiled(CC, *command) == compiled(*command)


@pytest.mark.parametrize(
    ("way", "flags", "reason"),
    [
        ("config", "-fsanitize=undefined", "sanitizers"),
        ("config", "-DNEUROVEC_OFF", "vectorizing is switched off"),
        ("config", "-grecord-command-line", "would be recorded"),
        ("shim", "-mllvm -force-vector-interleave=4", "-mllvm options for the vectorizer"),
        ("shim", "-O1", "optimization level -O1"),
    ],
)
def test_the_wrapper_steps_aside_for_an_added_flag(way, flags, reason):
    command = (*with_added(way, flags), "-O2", write("a.c"))
    assert compiled(CC, *command) == compiled(*command)
    assert reason in log()


def test_the_wrapper_steps_aside_where_a_shim_singles_a_file_out():
    shim = script("shim", f'case "$*" in *a.c*) set -- -ffp-contract=fast "$@";; esac\nexec {CLANG} "$@"')
    compiled(CC, shim, "-O2", write("a.c"))
    assert "flags of its own" in log()


@pytest.mark.parametrize(
    ("flags", "test"),
    [
        ("-I added", "__has_include(<marker.h>)"),
        ("-include added/marker.h", "defined(MARKED)"),
        ("-std=c99", "__STDC_VERSION__ == 199901"),
        ("-fshort-wchar", "__SIZEOF_WCHAR_T__ == 2"),
        ("-fshort-enums", None),
    ],
)
def test_annotate_reads_the_source_with_added_flags(flags, test):
    by_macro = f"#if {test}\n#define T float\n#else\n#define T int\n#endif\n"
    by_size = "enum e { E };\ntypedef __typeof__(__builtin_choose_expr(sizeof(enum e) == 1, 0.f, 0)) T;\n"
    write("added/marker.h", "#define MARKED\n")
    write("system/type.h", by_macro if test else by_size)
    write("a.c", TYPED_SUM)
    for compiler, way in zip((CLANGS[0], CLANGS[-1]), ("shim", "config"), strict=True):
        cc, *config = with_added(way, flags, compiler)
        (loop,) = annotate("a.c", "--cc", cc, "--", "-O2", "-isystem", "system", *config)["loops"]
        assert not loop["hints"] and "--fp-reorder" in loop["reason"]


def test_a_shim_may_set_a_search_path():
    write("a.c", TYPED_SUM)
    write("hidden/type.h", "#define T int\n")
    for variable in ("CPATH", "C_INCLUDE_PATH"):
        shim = script("shim", f'{variable}=hidden exec {CLANG} "$@"')
        assert hinted(annotate("a.c", "--check", "--cc", shim, status=1)) == [("a.c", 4)]


@pytest.mark.parametrize("way", ["config", "shim"])
def test_a_probe_and_a_target_go_with_the_added_flags(way):
    def seen(flags):
        cc, *config = with_added(way, flags)
        clang, unit = find_clang(str(cc)), Unit(source, Path.cwd(), "c", ("-O2", *config), reads=("a.c",))
        return key(clang, unit, {}, []), find_target(clang, "c", unit.flags, unit.directory).lto

    source = write("a.c").absolute()
    keys, ltos = zip(*map(seen, ("-fwrapv", "-flto=thin", "-flto -fno-lto")), strict=True)
    assert len(set(keys)) == 3 and ltos == (False, True, False)
