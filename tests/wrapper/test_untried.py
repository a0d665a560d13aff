"""The compile of the changed text is the trial of its hints, and the last compile if LLVM obeys them."""

import shutil
import sys
from pathlib import Path

import pytest

from neurovec import cache
from neurovec.wrapper import stats
from tests.support import CLANG, CLANGS, LOOP, SUM, annotate, run, write, x86_only
from tests.test_plans import save, sites
from tests.test_trials import COSTLY
from tests.wrapper.support import CC, compiled, hints
from tests.wrapper.test_first_compile import COLUMN_SUMS

pytestmark = x86_only

SPY = """import sys
def note(event, details):
    if event in ("os.exec", "os.posix_spawn", "subprocess.Popen") and "a.c" in (words := details[1]):
        text = "changed" if "-remap-file" in words else "source"
        print(text if "out.o" in words else "aside", file=open("compiles", "a"))
sys.addaudithook(note)
sys.argv[0] = "neurovec-cc"
%s
from neurovec.wrapper.main import main
main()
"""
STRIDES = "void gaps(int *y, int n) {\n  for (int i = 0; i < n; i++) y[i + 4] = y[i] + 1;\n}\n"
"""LLVM narrows a hint on it to the distance."""


def build(*arguments, patch=""):
    """The compiles of a first build, and its hints. A rebuild must give the same object."""
    done = run(sys.executable, "-c", SPY % patch, *arguments, "-O2", "-c", "a.c", "-o", "out.o")
    compiles, first, given = Path("compiles").read_text().split(), Path("out.o").read_bytes(), hints()
    Path("compiles").unlink()
    assert not done.stderr and not list(Path().glob("*.tmp"))
    assert compiled(CC, *arguments, "-O2", "a.c") == first
    assert hints() == given
    return compiles, given


def assert_as_after_a_trial(*arguments):
    first = Path("out.o").read_bytes()
    shutil.rmtree(cache.folder())
    assert compiled(CC, *arguments, "-O2", "a.c", env={"NEUROVEC_LIMIT": "99"}) == first


@pytest.mark.parametrize("clang", CLANGS)
def test_a_hint_that_is_obeyed_takes_two_compiles(clang):
    write("a.c", LOOP)
    assert build(clang, "-g") == (["source", "changed"], ["a.c:2"])
    assert_as_after_a_trial(clang, "-g")


def test_so_does_a_sum_that_may_be_reordered(monkeypatch):
    monkeypatch.setenv("NEUROVEC_FP_REORDER", "1")
    write("a.c", SUM)
    assert build() == (["source", "changed"], ["a.c:3"])


def test_a_plans_hint_gets_no_trial_of_its_own(monkeypatch):
    save(*sites("a.c", LOOP))
    monkeypatch.delenv("NEUROVEC_HINT")
    monkeypatch.setenv("NEUROVEC_PLAN", "plan.json")
    assert build() == (["aside", "changed"], ["a.c:2"])


def test_a_stored_hint_beside_a_rewrite_gets_none(monkeypatch):
    annotate(write("a.c", LOOP.replace("i < n", "i < 4096")))
    write("a.c", Path("a.c").read_text() + COLUMN_SUMS)
    monkeypatch.delenv("NEUROVEC_HINT")
    compiles, given = build()
    assert compiles == ["aside", "aside", "source", "changed"]  # The probe, and the IR for the rewrite.
    assert len(given) == 1 and b"neurovec_f_" in Path("out.o").read_bytes()


@pytest.mark.parametrize(
    ("other", "given"), [(LOOP, ["a.c:5"]), ("", [])], ids=["one of two", "the only one"]
)
def test_a_hint_that_is_ignored_is_dropped(other, given):
    write("a.c", STRIDES + other)
    assert build("-Werror") == (["source", "changed", "aside", "changed" if other else "source"], given)
    assert_as_after_a_trial("-Werror")


def test_a_sum_that_the_checks_miss_is_not_reordered():
    write("a.c", SUM)
    blind = "from neurovec.transform import hint; hint._fp_risk = lambda *_: None"
    assert build(patch=blind) == (["source", "aside", "changed", "aside", "source"], [])
    assert Path("out.o").read_bytes() == compiled(CLANG, "-O2", "a.c")


def test_the_users_own_pragma_still_reorders_its_sum():
    write("a.c", LOOP + SUM.replace("  for", '  _Pragma("clang loop vectorize(enable)") for'))
    assert build() == (["source", "changed", "aside", "changed"], ["a.c:2"])
    assert_as_after_a_trial()


def test_a_hint_that_is_slow_to_compile_is_cut_off_and_dropped(monkeypatch):
    monkeypatch.setenv("NEUROVEC_HINT", "64,16")
    write("a.c", COSTLY)
    compiles, given = build(patch="from neurovec.pipeline import trial; trial._cpu_limit = lambda _: 1")
    assert "changed" in compiles and not given


def test_untried_hints_are_not_cached():
    """The wrapper is killed as it starts the changed compile."""
    write("a.c", LOOP)
    kill = "sys.addaudithook(lambda x, y: x == 'os.posix_spawn' and '-remap-file' in y[1] and os._exit(9))"
    command = sys.executable, "-c", SPY % f"import os; {kill}"
    run(*command, "-O2", "-c", "a.c", "-o", "out.o", status=9)
    compiled(CC, "-O2", "a.c")
    assert hints() and stats.HITS not in stats.totals()
