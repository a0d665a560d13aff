"""The cache gives right answers, and no fault of the wrapper's fails or hangs a build."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from neurovec import cache
from neurovec.wrapper import stats
from tests.support import CLANG, LOOP, ROOT, SUM, neurovec, run, write
from tests.wrapper.support import CC, clang_that, compiled, hints, log


def counts():
    return json.loads(neurovec("stats", "--format", "json").stdout)


def entries():
    return list(Path(cache.folder()).glob("entries/*/*"))


def test_a_hit_runs_clang_once_even_after_a_touch():
    """A shim is also asked what it would run, which compiles nothing."""
    settings = clang_that('case "$*" in *-###*) ;; *) echo >> calls;; esac', when="*")
    source = write("a.c")
    compiled(CC, "-O2", source, env=settings)
    Path("calls").unlink()
    source.touch()
    compiled(CC, "-O2", source, env=settings)
    assert Path("calls").read_text() == "\n" and len(hints()) == 2


@pytest.mark.parametrize(
    "change", ["edit", "same size and time", "shadow", "shadow system", "appear", "test", "flag"]
)
def test_a_decision_is_not_reused_when_a_type_changes(change):
    choice = '#if __has_include("wide.h")\n#include "wide.h"\n#elif !defined(T)\n#include <type.h>\n#endif\n'
    choice = '#if __has_include("marker.h")\n#define T float\n#endif\n' + choice
    write("a.c", choice + SUM.replace("float", "T"))
    header = write("second/type.h", "#define T int  \n")
    search = "-isystem" if "system" in change else "-I"
    flags = ["-O2", search, "first", search, "second", "a.c"]
    compiled(CC, *flags)
    assert hints()
    before = header.stat()
    if change == "flag":
        flags.append("-DT=float")
    else:
        new_files = {"shadow": "first/type.h", "appear": "wide.h", "test": "marker.h"}
        write(new_files.get(change.split()[0], header), "#define T float\n")
    if change == "same size and time":
        os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiled(CC, *flags) == compiled(CLANG, *flags)


@pytest.mark.parametrize(
    ("action", "when", "reason"),
    [
        ("exit 1", "*-emit-llvm*", "clang reports an error"),
        ("kill -SEGV $PPID", "*-emit-llvm*", "the analysis crashed"),
        ("exec sleep 600", "*-emit-llvm*", "time-out in the analysis"),
        ("kill -SEGV $$", "*-header-include-file*", "the hinted compile failed"),
    ],
)
def test_a_fault_gives_the_plain_object(action, when, reason):
    write("a.c")
    settings = clang_that(action, when) | {"NEUROVEC_TIMEOUT": "3" if "sleep" in action else ""}
    assert run(CC, "-O2", "-c", "a.c", env=settings, timeout=100).stderr == ""
    assert Path("a.o").read_bytes() == compiled(CLANG, "-O2", "a.c")
    assert reason in log()


def test_a_hinted_compile_that_hangs_gives_the_plain_object():
    """The first compile fills the cache, so that a busy machine can't make the analysis time out instead."""
    settings = clang_that("[ -e hang ] && exec sleep 600", "*-header-include-file*")
    compiled(CC, "-O2", write("a.c"), env=settings)
    assert hints()
    write("hang", "")
    command = (CC, "-O2", "a.c", "-c", "-o", "out.o")
    assert run(*command, env=settings | {"NEUROVEC_TIMEOUT": "1"}, timeout=100).stderr == ""
    assert Path("out.o").read_bytes() == compiled(CLANG, "-O2", "a.c")
    assert "time-out in the hinted compile" in log()


def test_a_time_out_is_remembered_until_the_limit_rises():
    for limit, is_hinted, hits in (("0.001", False, 0), ("0.001", False, 1), ("100", True, 1)):
        compiled(CC, "-O2", write("a.c"), env={"NEUROVEC_TIMEOUT": limit})
        assert (bool(hints()), counts()["cache_hits"]) == (is_hinted, hits)


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&-"])
def test_a_closed_stream(redirection):
    run("sh", "-c", f"{CC} -O2 -c {write('a.c')} {redirection}", timeout=60)
    assert Path("a.o").read_bytes() == compiled(CLANG, "-O2", "a.c")


def test_an_output_that_is_a_pipe_is_written_once():
    write("a.c", LOOP + "int f(int unused) { return 0; }")
    run("sh", "-c", f"mkfifo pipe; cat pipe > got & {CC} -O2 -Wextra -S a.c -o pipe; wait", timeout=60)
    assert Path("got").read_text() == run(CLANG, "-O2", "-S", "a.c", "-o", "-").stdout


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"NEUROVEC_HINT": "3,3"}, "bad hint"),
        ({"NEUROVEC_HINT": "", "NEUROVEC_MODEL": "absent"}, "absent is not a model"),
        ({"NEUROVEC_FP_REORDER": "perhaps"}, "NEUROVEC_FP_REORDER"),
        ({"NEUROVEC_LIMIT": "few"}, "NEUROVEC_LIMIT"),
        ({"NEUROVEC_DISABLE": "1"}, "NEUROVEC_DISABLE"),
    ],
)
def test_a_setting_can_give_the_plain_object(settings, reason):
    assert compiled(CC, "-O2", write("a.c"), env=settings) == compiled(CLANG, "-O2", "a.c")
    assert reason in next(iter(counts()["plain"]))


def test_a_damaged_or_unusable_cache_changes_nothing():
    expected = compiled(CC, "-O2", write("a.c"))
    for damage in (lambda data: data[:-9], lambda data: data.replace(b"(16)", b"(64)"), lambda _: b""):
        for entry in entries():
            entry.write_bytes(damage(entry.read_bytes()))
        assert compiled(CC, "-O2", "a.c") == expected
    assert compiled(CC, "-O2", "a.c", env={"XDG_CACHE_HOME": str(Path("a.c").absolute())}) == expected


def test_many_compiles_at_once():
    shutil.rmtree(cache.folder())
    write("a.c")
    compiles = [subprocess.Popen([CC, "-O2", "-c", "a.c", "-o", f"{number}.o"]) for number in range(8)]
    assert [process.wait() for process in compiles] == [0] * 8
    assert len({path.read_bytes() for path in Path().glob("*.o")}) == 1
    assert counts()["hinted"] == 8


def test_the_cache_is_bounded_and_keeps_what_is_new(monkeypatch):
    monkeypatch.setenv("NEUROVEC_CACHE_MB", "4")
    for number in range(2000):
        cache.save(cache.key(number), bytes(5000))
    assert 2 << 20 < sum(entry.stat().st_size for entry in entries()) <= 4 << 20
    assert cache.load(cache.key(1999)) == bytes(5000)


def test_counts_survive_being_folded(monkeypatch):
    monkeypatch.setattr(stats, "_FOLD_BYTES", 100)
    for _ in range(500):
        stats.record("linking", [])
    assert stats.totals() == {"linking": 500}
    assert Path(cache.folder(), "counts-1").stat().st_size < 200


def test_stats_counts_compiles_hints_and_reasons():
    write("a.c", LOOP + LOOP.replace("scale", "again"))
    for flags in ("-O2", "-O2", "-O0", "-O2 -E"):
        compiled(CC, *flags.split(), "a.c")
    plain = {"optimization level -O0": 1, "preprocessing": 1}
    expected = {"calls": 4, "hinted": 2, "hints": 4, "plain": plain, "cache_hits": 1, "cache_misses": 1}
    assert counts() == {"version": 1, "reordered": 0, "rewrites": 0, **expected}
    assert "1      preprocessing" in neurovec("stats").stdout
    neurovec("stats", "--zero")
    assert counts()["calls"] == 0


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_stepping_aside_and_a_hit_import_nothing_heavy(level):
    def imports(program):
        command = [sys.executable, "-S", "-X", "importtime", "-c", program, level, "-c", "a.c"]
        lines = run(*command, env={"PYTHONPATH": str(ROOT)}).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    compiled(CC, level, write("a.c"))
    wrapper = imports(
        "import sys; sys.argv[0] = 'neurovec-cc'; from neurovec.wrapper.main import main; main()"
    )
    assert "neurovec.wrapper.command" in wrapper
    others = {name for name in wrapper - imports("import os") if not name.startswith("neurovec")}
    assert others <= {"_blake2", "time", "marshal"}
