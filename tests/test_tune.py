"""`tune` on small real builds. Where a test needs a gain, Polly's is several times any noise."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from neurovec.errors import NeurovecError
from neurovec.hint import Hint
from neurovec.plan import Anchor, LoopEntry, PollyEntry
from neurovec.tune.products import aged
from neurovec.tune.ratios import interval
from neurovec.tune.search import History, Search
from neurovec.tune.spots import HotSpot
from neurovec.tune.workload import RejectedError, Runner, Workload
from tests.support import CLANG, interruptible, neurovec, run, write, x86_only

COLUMNS = """unsigned grid[1024][1024], sums[104][104];
void sweep(void) {
  for (int a = 0; a < 104; a++)
    for (int b = 0; b < 104; b++)
      for (int y = 0; y < 1024; y++) sums[a][b] += grid[y][a] ^ grid[y][b];
}
"""
MAIN = """#include <stdio.h>
extern unsigned grid[1024][1024], sums[104][104];
void sweep(void);
int main(void) {
  for (int y = 0; y < 1024; y++) grid[y][y % 104] = y;
  sweep();
  printf("%u\\n", sums[100][7]);
}
"""
MAKEFILE = "CC = gcc\nCFLAGS = -O2\nprogram: main.o sweep.o\n\t$(CC) $^ $(LDFLAGS) -o $@\n"
TUNE = ("tune", "--run", "./program", "--budget", "100", "--build")


@pytest.fixture
def project():
    files = {"sweep.c": COLUMNS, "main.c": MAIN, "Makefile": MAKEFILE}
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in map(write, files, files.values())}


@x86_only
def test_an_interrupted_run_keeps_its_plan_and_the_next_one_confirms_it(project):
    run("make")  # It is up to date, and from another compiler.
    expected = run("./program").stdout
    command = [sys.executable, "-m", "neurovec", *TUNE, "make"]
    with interruptible(command) as process:
        next(line for line in process.stderr if line.startswith("Timing the"))
        process.send_signal(signal.SIGINT)
        assert "best choices so far" in process.stderr.read()
    assert process.returncode == 130
    assert json.loads(Path("neurovec-plan.json").read_text())["about"]["speedup"] is None

    done = neurovec(*TUNE, "make")
    assert "Resuming" in done.stderr and "with counters" not in done.stderr
    assert "Polly for sweep" in done.stdout
    assert json.loads(Path("neurovec-plan.json").read_text())["about"]["interval"][0] > 1
    assert project == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in project}

    wrapper = Path(sys.executable).with_name("neurovec-cc")
    run("make", f"CC={wrapper}", env={"NEUROVEC_PLAN": "neurovec-plan.json", "NEUROVEC_LOG": "log"})
    assert "-polly-only-func=^sweep$" in Path("log").read_text()
    assert run("./program").stdout == expected


@x86_only
def test_a_choice_that_changes_the_output_is_rejected_even_without_sampling(project):
    """The output names the build, so every choice changes it. A fixed time keeps noise out of it."""
    workload = ("--run", "./program; cksum sweep.o; echo took 1", "--time-pattern", r"took (\d+)")
    done = neurovec("tune", "--build", "make LDFLAGS=-static", *workload)
    assert "timed one at a time" in done.stderr
    assert "rejected sweep.c: Polly for sweep: it changes the output" in done.stderr
    assert done.stdout == "No gain found.\n"


@x86_only
def test_a_fresh_cmake_build_with_a_library_renamed_paths_and_a_loop_from_a_macro(project):
    fill = "#define FILL for (int y = 0; y < 1024 * 1024; y++) grid[y % 1024][y / 1024] += y % 7\n"
    inlined = COLUMNS.replace("void sweep", "static void nest")
    write("sweep.c", f'{inlined}{fill}void sweep(void) {{ FILL; __asm__("" ::: "memory"); nest(); }}\n')
    targets = (
        "add_library(sweep sweep.c)\nadd_executable(program main.c)\ntarget_link_libraries(program sweep)"
    )
    write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.13)\nproject(p C)\n{targets}\n")
    build = 'cmake -GNinja -B out "-DCMAKE_C_FLAGS=-O2 -ffile-prefix-map=$PWD=." && ninja -C out'
    done = neurovec("tune", "--build", build, "--run", "out/program >/dev/null", "--budget", "100")
    assert "Polly for sweep" in done.stdout and "one at a time" not in done.stderr
    assert "only its exit status is compared" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--build", "echo oops >&2; false"), "--build ended with status 1:\n  oops"),
        (("--build", "true"), "compiled nothing through $CC"),
        (("--build", "make CFLAGS=-O0"), "need -O2 or -O3"),
        (("--run", "exit 3"), "--run ended with status 3"),
        (("--run", "date +%N; sleep .03"), "varies between runs"),
        (("--run", "sleep .03"), "wrote no profile"),
        (("--run", "sleep 1", "--budget", "20"), "needs a --budget of at least"),
        (("--time-pattern", "took"), "one group"),
        (("--tolerance", "0.1"), "is for --fp-reorder"),
        (("-o", "main.c"), "main.c is not a plan"),
    ],
)
def test_a_bad_command_gets_a_clear_message(project, options, message):
    assert message in neurovec(*TUNE, "make", *options, status=2).stderr
    assert Path("main.c").read_text() == MAIN


def test_a_hanging_command_is_stopped_with_all_that_it_started():
    done = neurovec(*TUNE, "sleep 600 & echo $! > pid; wait", "--timeout", "1", status=2)
    assert "--build was stopped after 1 s" in done.stderr
    time.sleep(0.2)
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def runner(text, **options):
    write("text", text)
    return Runner(Workload("sleep .05; cat text", **options), Path.cwd(), 60)


def test_a_tolerance_covers_real_numbers_only():
    tolerant = runner("7 sums: 1.00000 2e3", tolerance=1e-3)
    write("text", "7 sums: 1.00004 2.0001e3")
    tolerant.run()
    for other in ("8 sums: 1.00000 2e3", "7 sums: 1.01 2e3", "7 sums: nan 2e3", "7 sums: 1.00000"):
        write("text", other)
        with pytest.raises(RejectedError):
            tolerant.run()


def test_the_program_may_time_itself():
    timed = runner("a took 2.5 s, b took 1 s", time_pattern=re.compile(rb"took (\S+)"))
    write("text", "a took 0.5 s, b took 1 s")
    assert (timed.seconds, timed.run()) == (3.5, 1.5)


def test_a_check_replaces_the_comparison():
    checked = runner("ok 1", check='cmp -n 2 "$NEUROVEC_OUTPUT" "$NEUROVEC_EXPECTED"')
    write("text", "ok 2")
    checked.run()
    write("text", "no 1")
    with pytest.raises(RejectedError, match="--check ended with status 1"):
        checked.run()


def test_a_noisy_workload_is_refused():
    command = "sleep .03; echo x >> runs; n=$(wc -l < runs); echo took $((n * n))"
    with pytest.raises(NeurovecError, match="too noisy"):
        Runner(Workload(command, time_pattern=re.compile(rb"took (\d+)")), Path.cwd(), 60)


def test_only_compiled_files_are_aged_and_only_for_a_while():
    run(CLANG, "-c", write("a.c"))
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    with aged(before):
        assert [path.name for path in before if path.stat().st_mtime_ns != before[path]] == ["a.o"]
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_the_interval_is_the_sign_test():
    assert interval(range(1, 6)) == (0, float("inf"))
    assert [interval(range(1, count + 1)) for count in (6, 9, 20)] == [(1, 6), (2, 8), (6, 15)]


@pytest.mark.parametrize(("polly_speedup", "winners"), [(1.2, ["one", "two"]), (3, ["polly"])])
def test_a_function_gets_polly_or_its_hints_whichever_saves_more(polly_speedup, winners):
    def spot(entry, lines=None):
        return HotSpot((entry,), frozenset(["unit"]), frozenset(["f"]), 1, lines and (Path("a.c"), lines))

    def loop(name):
        return LoopEntry(Anchor(Path("a.c"), "f", name), 1, Hint(4, 1), "SSE2")

    spots = {
        "one": spot(loop("one"), range(1, 3)),
        "two": spot(loop("two"), range(5, 7)),
        "lucky": spot(loop("lucky"), range(8, 9)),
        "polly": spot(PollyEntry(Path("a.c"), "f", (), "SSE2")),
    }
    search = Search(dict(zip(spots.values(), (0.3, 0.3, 0.3, 0.9), strict=True)), True, History())
    polly, *hints = search.untried()
    assert search.together([polly, *hints]) == [polly] and search.together(hints) == hints
    for each, speedups in zip(spots.values(), ([2, 2], [2, 2], [3, 0.9], [polly_speedup] * 2), strict=True):
        search.record(each.choices[0], speedups)
    assert [each for each, _ in search.best()] == [spots[name] for name in winners]
