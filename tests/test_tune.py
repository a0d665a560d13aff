"""`tune` on small real builds. The program is given its time, so no test rests on what this CPU does well.

It runs its nest for that long, which the sampler sees, and prints it for --time-pattern.
"""

import json
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from neurovec.cli.tune import tune
from neurovec.errors import NeurovecError
from neurovec.frontend.nest import Anchor
from neurovec.model_store import load_model, save_model
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.plan import LoopEntry, Plan, PollyEntry, SizeEntry, editing, save_tuned
from neurovec.settings import Settings
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import ALL_FACTORS
from neurovec.toolchain.profile import merge
from neurovec.transform.schedule import Schedule
from neurovec.tune.artifacts import backdated
from neurovec.tune.history import History
from neurovec.tune.hotspots import Hotspot, HotspotFinder, worth_trying
from neurovec.tune.ratios import interval
from neurovec.tune.run import _Tuning
from neurovec.tune.search import Search
from neurovec.tune.workload import ChangedOutputError, RejectedError, Runner, Workload
from tests.support import CLANG, interruptible, neurovec, run, write, x86_only
from tests.wrapper.support import CC, clang_that

COLUMNS = """#ifdef WITH_POLLY
const int milliseconds = 25;
#else
const int milliseconds = 75;
#endif
unsigned grid[256][1024], sums[40][40];
void sweep(void) {
  for (int a = 0; a < 40; a++)
    for (int b = 0; b < 40; b++)
      for (int y = 0; y < 256; y++) sums[a][b] += grid[y][a] ^ grid[y][b];
}
"""
MAIN = """#include <stdio.h>
#include <time.h>
extern const int milliseconds;
extern unsigned grid[256][1024], sums[40][40];
void sweep(void);
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}
int main(void) {
  double end = now() + milliseconds;
  for (int y = 0; y < 256; y++) grid[y][y % 40] = y;
  sweep();
  printf("%u\\n", sums[30][7]);
  while (now() < end) sweep();
  fprintf(stderr, "took %d\\n", milliseconds);
}
"""
PRODUCT = """double left[300][300], right[300][300], result[300][300];
void product(void) {
  for (int i = 0; i < 300; i++)
    for (int j = 0; j < 300; j++)
      for (int k = 0; k < 300; k++) result[i][j] += left[i][k] * right[k][j];
}
"""
"""Polly copies blocks of these matrices to the stack."""
MAKEFILE = "CC = gcc\nCFLAGS = -O2\nprogram: main.o sweep.o\n\t$(CC) $^ $(LDFLAGS) -o $@\n"
TOOK = r"took (\d+)"
TUNE = ("tune", "--run", "./program", "--time-pattern", TOOK, "--budget", "100", "--build")


@pytest.fixture
def project(monkeypatch):
    """A loop with a pragma takes no hint, which leaves Polly as the one choice and saves eight builds."""
    monkeypatch.setenv("NEUROVEC_REWRITE", "0")
    sweep = COLUMNS.replace("      for (int y", "#pragma clang loop distribute(disable)\n      for (int y")
    files = {"sweep.c": sweep, "main.c": MAIN, "Makefile": MAKEFILE}
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in map(write, files, files.values())}


def let_polly_win(monkeypatch):
    """A compiler that tells the program when a plan gives it Polly."""
    shim = clang_that('set -- -DWITH_POLLY "$@"', when="*-polly-only-func*")
    monkeypatch.setenv("NEUROVEC_CC", shim["NEUROVEC_CC"])


@x86_only
def test_an_interrupted_run_keeps_its_plan_and_the_next_one_confirms_it(project, monkeypatch):
    let_polly_win(monkeypatch)
    run("make")  # It is up to date, and from another compiler.
    expected = run("./program").stdout
    command = [sys.executable, "-m", "neurovec", *TUNE, "make"]
    with interruptible(command) as process:
        next(line for line in process.stderr if line.startswith("Timing 1 winner"))
        process.send_signal(signal.SIGINT)
        assert "best choices so far" in process.stderr.read()
    assert process.returncode == 130
    assert json.loads(Path("neurovec-plan.json").read_text())["about"]["speedup"] is None

    done = neurovec(*TUNE, "make")
    assert "Resuming" in done.stderr and "with counters" not in done.stderr
    assert "Polly for sweep" in done.stdout
    assert json.loads(Path("neurovec-plan.json").read_text())["about"]["interval"] == [3, 3]
    assert project == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in project}

    wrapper = Path(sys.executable).with_name("neurovec-cc")
    run("make", f"CC={wrapper}", env={"NEUROVEC_PLAN": "neurovec-plan.json", "NEUROVEC_LOG": "log"})
    assert "-polly-only-func=^sweep$" in Path("log").read_text()
    assert run("./program").stdout == expected


@x86_only
def test_a_choice_that_changes_the_output_is_rejected_even_without_sampling(project):
    """The output names the build, so every choice changes it."""
    workload = ("--run", "./program; cksum sweep.o", "--time-pattern", TOOK)
    done = neurovec("tune", "--build", "make LDFLAGS=-static", *workload)
    assert "timed one at a time" in done.stderr
    assert "rejected sweep.c: Polly for sweep: it changes the output" in done.stderr
    assert "no --tolerance would accept it, since integers must be equal" in done.stderr
    assert done.stdout == "No gain found.\n"


@x86_only
def test_with_no_time_to_search_the_plan_is_what_the_wrapper_does(project, monkeypatch, capsys):
    """The policy is also told the trip counts of the workload, which the source doesn't give."""
    monkeypatch.delenv("NEUROVEC_REWRITE")
    flip = "int count = 999, bits[999];\nvoid flip(int n) { for (int i = 0; i < n; i++) bits[i] ^= i; }\n"
    nest = COLUMNS.replace("unsigned", "float").replace("^", "*")
    write("sweep.c", flip + nest.replace("void sweep(void) {", "void sweep(void) {\n  flip(count);"))
    write("main.c", MAIN.replace("unsigned", "float").replace("%u", "%a"))
    run("make", f"CC={CC}", "sweep.o", env={"NEUROVEC_LOG": "log"})
    by_default = re.findall(r"sweep.c:(\d+): (?:schedule|hint) (.*)", Path("log").read_text())
    asked, speedups = [], ModelPolicy.speedups
    monkeypatch.setattr(ModelPolicy, "speedups", lambda own, x: asked.extend(x) or speedups(own, x))
    monkeypatch.setattr(_Tuning, "_check_budget", lambda *_: None)
    monkeypatch.setattr(_Tuning, "_left", lambda _: 0)
    tune("make", "./program", time_pattern=TOOK)
    plan = Plan.load(Path("neurovec-plan.json"))
    assert any(entry.schedule.is_rewrite for entry in plan.loops) and plan.about["speedup"] is None
    assert [(str(entry.line), str(entry.schedule)) for entry in plan.loops] == by_default
    assert "in sweep (not timed, the wrapper's default)" in capsys.readouterr().out
    assert 999 in [x.description.usual_trips for x in asked if x.description]


NARROW = """static float dot(const float *row, const float *column, int m, int p) {
  float sum = 0;
  for (int k = 0; k < p; k++) sum += row[k] * column[k * m];
  return sum;
}
void product(float *c, const float *a, const float *b, int n, int m, int p) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) c[i * m + j] = dot(a + i * p, b + j, m, p);
}
float a[9000], b[9000], c[9000];
int main(int argc, char **argv) { product(c, a, b, 90 * argc, 4 * argc, 100 * argc); }
"""


@x86_only
def test_a_nest_is_offered_what_suits_its_real_sizes_and_knows_the_loops_that_it_calls():
    source = write("a.c", NARROW).resolve()
    run(CLANG, "-O1", "-fprofile-instr-generate", source, "-o", "counting")
    run("./counting")
    clang, unit = find_clang(CLANG), Unit(source, Path.cwd(), "c", ("-O2",))
    merge(clang, [Path("default.profraw").resolve()], profile := Path("merged.profdata").resolve())
    options = SimpleNamespace(clang=clang, settings=Settings(), fp_reorder=False, jobs=1, say=print)
    options.share, options.track = 10, lambda items, *_: items
    found = HotspotFinder(options).find([unit], profile, History())
    nests = [x for x in found if x.lines and x.lines[1].start in (7, 8)]
    for nest in nests:
        assert nest.called == {(source, range(3, 4))} and "product" in nest.symbols
    offered = [pair for x in nests for pair in zip(x.estimates, map(str, x.choices), strict=True)]
    assert max(estimate for estimate, name in offered if "(j,4,1)" in name) > 1
    assert {estimate for estimate, name in offered if "(j,8," in name} == {1}  # Four columns fail its guard.


@x86_only
def test_a_build_that_takes_too_long_is_stopped_and_remembered(project, monkeypatch):
    hanging = "echo >> builds; : > sweep-0123abcd.o.tmp; sleep 600"
    monkeypatch.setenv("NEUROVEC_CC", clang_that(hanging, "*-header-include-file*")["NEUROVEC_CC"])
    done = neurovec(*TUNE, "make", "--budget", "30")
    assert "skipped sweep.c: Polly for sweep: the build took over its share" in done.stderr
    assert not list(Path().glob("*.tmp"))
    assert "its share is tried again once" in neurovec(*TUNE, "make", "--budget", "30").stderr
    assert Path("builds").read_text() == "\n"


@x86_only
def test_a_fresh_cmake_build_with_a_library_renamed_paths_and_a_loop_from_a_macro(project, monkeypatch):
    let_polly_win(monkeypatch)
    save_model(replace(load_model(None), max_lanes=2), Path("model"))  # Each hint costs a build.
    monkeypatch.setenv("NEUROVEC_MODEL", str(Path("model").absolute()))
    fill = "#define FILL for (int y = 0; y < 256 * 160; y++) grid[y % 256][y / 256] += y % 7\n"
    inlined = COLUMNS.replace("void sweep", "static void nest")
    write("sweep.c", f'{inlined}{fill}void sweep(void) {{ FILL; __asm__("" ::: "memory"); nest(); }}\n')
    targets = (
        "add_library(sweep sweep.c)\nadd_executable(program main.c)\ntarget_link_libraries(program sweep)"
    )
    write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.13)\nproject(p C)\n{targets}\n")
    build = 'cmake -GNinja -B out "-DCMAKE_C_FLAGS=-O2 -ffile-prefix-map=$PWD=." && ninja -C out'
    done = neurovec(*TUNE, build, "--run", "out/program >/dev/null")
    assert "Polly for sweep" in done.stdout and "one at a time" not in done.stderr
    assert "only its exit status is compared" in done.stderr


@x86_only
def test_a_rewrite_is_timed_and_planned(project, monkeypatch):
    monkeypatch.delenv("NEUROVEC_REWRITE")
    shim = clang_that(
        'case "$*" in *polly*) exit 1;; esac; set -- -DWITH_POLLY "$@"', "*-header-include-file*"
    )
    monkeypatch.setenv("NEUROVEC_CC", shim["NEUROVEC_CC"])
    write("sweep.c", COLUMNS.replace("unsigned", "float").replace("^", "*"))
    write("main.c", MAIN.replace("unsigned", "float").replace("%u", "%a"))
    done = neurovec(*TUNE, "make", "--no-sampling", "--budget", "30")
    (entry,) = Plan.load(Path("neurovec-plan.json")).loops
    assert entry.schedule.is_rewrite and entry.speedup == 3
    assert f"schedule {entry.schedule} in sweep" in done.stdout


@x86_only
def test_polly_is_not_tried_where_it_would_grow_the_stack_frame(project):
    write("sweep.c", COLUMNS.partition("void")[0] + PRODUCT.replace("product", "sweep"))
    done = neurovec(*TUNE, "make")
    assert "rejected sweep.c: Polly for sweep: it grows the stack frame from" in done.stderr
    assert "Polly on 0 functions" in done.stderr and "Polly" not in done.stdout


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_saving_waits_for_another_writer_and_keeps_its_entries(is_interrupted):
    output, source = Path("plan.json"), Path("a.c").resolve()
    found = Plan(
        polly=(PollyEntry(source, "f", (), "SSE2"),), about={"speedup": None if is_interrupted else 2}
    )
    with ThreadPoolExecutor() as pool:
        with editing(output) as edited:
            saved = pool.submit(save_tuned, found, output)
            assert not wait([saved], timeout=0.2).done
            edited.sizes[source] = SizeEntry(())
        assert saved.result()
    assert Plan.load(output) == replace(found, sizes={source: SizeEntry(())})


def test_only_a_confirmed_plan_replaces_a_confirmed_one():
    def saved(symbol, speedup):
        entries = (PollyEntry(Path("a.c").resolve(), symbol, (), "SSE2"),) * bool(symbol)
        was_saved = save_tuned(Plan(polly=entries, about={"speedup": speedup}), Path("plan.json"))
        return was_saved, Plan.load(Path("plan.json")).polly[0].symbol

    steps = [saved("a", None), saved("b", 2), saved("c", None), saved("", None), saved("d", 1.5)]
    assert steps == [(True, "a"), (True, "b"), (False, "b"), (False, "b"), (True, "d")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--build", "echo oops >&2; false"), "--build ended with status 1:\n  oops"),
        (("--build", "true"), "compiled nothing through $CC"),
        (("--build", "make CFLAGS=-O0"), "need -O2 or -O3"),
        (("--run", "exit 3"), "--run ended with status 3"),
        (("--run", "date +%N; ./program"), "varies between runs"),
        (("--run", "sleep .03; echo took 1"), "wrote no profile"),
        (("--run", "sleep 1; echo took 1", "--budget", "20"), "needs a --budget of at least"),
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
    options = {"time_pattern": re.compile(r"lasted (\d+)")} | options
    return Runner(Workload("sleep .03; cat text; echo lasted 1 >&2", **options), Path.cwd(), 60)


def test_a_tolerance_covers_real_numbers_only():
    tolerant = runner("7 sums: 1.00000 2e3", tolerance=1e-3)
    write("text", "7 sums: 1.00004 2.0001e3")
    tolerant.run()
    for other in ("8 sums: 1.00000 2e3", "7 sums: 1.01 2e3", "7 sums: nan 2e3", "7 sums: 1.00000"):
        write("text", other)
        with pytest.raises(RejectedError):
            tolerant.run()


def test_the_tolerance_that_a_rejection_names_covers_both_streams():
    command = "sleep .03; cat out; cat err >&2"

    def compare(tolerance):
        write("out", "1.000 took 6"), write("err", "2.000")
        workload = Workload(command, tolerance=tolerance, time_pattern=re.compile(TOOK))
        own = Runner(workload, Path.cwd(), 60, may_reorder=False)
        write("out", "1.001 took 2"), write("err", "2.05")
        return own.run()

    with pytest.raises(ChangedOutputError) as raised:
        compare(0)
    assert raised.value.seconds == 2
    assert str(raised.value).split("\n  ") == [
        "it changes the output",
        "line 1: 1.001 instead of 1.000",
        "line 1 of standard error: 2.05 instead of 2.000",
        "--fp-reorder --tolerance 0.03 would accept it",
    ]
    assert compare(0.03) == 2


def test_a_wide_tolerance_does_not_make_a_time_on_standard_error_count():
    command = "sleep .03; echo took 1; echo x >> runs; echo $(cat time).$(wc -l < runs) s >&2"
    write("time", "10")
    tolerant = Runner(Workload(command, tolerance=0.1, time_pattern=re.compile(TOOK)), Path.cwd(), 60)
    write("time", "3")
    assert tolerant.run() == 1


def test_the_program_may_time_itself():
    timed = runner("a took 2.5 s, b took 1 s", time_pattern=re.compile(r"took (\S+)"))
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
        Runner(Workload(command, time_pattern=re.compile(TOOK)), Path.cwd(), 60)


def test_only_compiled_files_are_backdated_and_only_for_a_while():
    run(CLANG, "-c", write("a.c"))
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    with backdated(before):
        assert [path.name for path in before if path.stat().st_mtime_ns != before[path]] == ["a.o"]
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_the_interval_is_the_sign_test():
    assert interval(range(1, 6)) == (0, float("inf"))
    assert [interval(range(1, count + 1)) for count in (6, 9, 20)] == [(1, 6), (2, 8), (6, 15)]


@pytest.mark.parametrize(("polly_speedup", "winners"), [(1.2, ["one", "two"]), (3, ["polly"])])
def test_a_function_gets_polly_or_its_hints_whichever_saves_more(polly_speedup, winners):
    def hotspot(entry, lines=None):
        return Hotspot((entry,), frozenset(["unit"]), frozenset(["f"]), 1, lines and (Path("a.c"), lines))

    def loop(name):
        return LoopEntry(Anchor(Path("a.c"), "f", name), 1, Schedule.parse("4,1"), "SSE2")

    hotspots = {
        "one": hotspot(loop("one"), range(1, 3)),
        "two": hotspot(loop("two"), range(5, 7)),
        "lucky": hotspot(loop("lucky"), range(8, 9)),
        "polly": hotspot(PollyEntry(Path("a.c"), "f", (), "SSE2")),
    }
    search = Search(dict(zip(hotspots.values(), (0.3, 0.3, 0.3, 0.9), strict=True)), True, History())
    polly, *hints = search.untried()
    assert search.together([polly, *hints]) == [polly] and search.together(hints) == hints
    for found, speedups in zip(
        hotspots.values(), ([2, 2], [2, 2], [3, 0.9], [polly_speedup] * 2), strict=True
    ):
        search.record(found.choices[0], speedups)
    assert [found for found, _ in search.best()] == [hotspots[name] for name in winners]


def test_a_transform_that_the_model_does_not_know_gets_its_turn():
    @dataclass(frozen=True)
    class Unroll:
        count: int

    hints = {Schedule.of_factors(factors): 1 + factors.lanes / 100 for factors in ALL_FACTORS}
    hints[Schedule.parse("16,1")] = 0.5
    others = [Schedule([Unroll(2)]), Schedule([Unroll(4)])]
    tried = worth_trying([*hints, *others], hints, 16)
    assert tried[1:4:2] == others
    factors = [schedule.factors for schedule in tried if schedule.factors]
    assert len(factors) == 8 and {width for width, _ in factors[:5]} == {1, 2, 4, 8, 16}
    assert max(hint.lanes for hint in factors) == 16 and (16, 1) not in factors


def test_a_history_keeps_names_that_are_not_utf_8():
    search, entry = Search({}, True, History()), PollyEntry(Path("caf\udce9.c"), "f", (), "SSE2")
    search.record(entry, [1.5])
    search.reject(entry, "it printed \udcff")
    search.history.save(Path("history.json"))
    assert History.load(Path("history.json")) == search.history != History()
    assert History.load(write("history.json", "{")) == History()


@pytest.mark.parametrize(("nest_speedup", "winners"), [(1.2, ["inner", "beside"]), (3, ["nest", "beside"])])
def test_a_nest_is_rewritten_or_hinted_whichever_saves_more(nest_speedup, winners):
    def hotspot(name, schedule, offsets):
        entry = LoopEntry(Anchor(Path("a.c"), "f", name), 1, Schedule.parse(schedule), "SSE2")
        return Hotspot(
            (entry,), frozenset(["unit"]), frozenset(["f"]), 1, (Path("a.c"), range(1, 2)), offsets
        )

    hotspots = [
        hotspot("nest", "jam(i,4)", range(10, 90)),
        hotspot("inner", "4,1", range(40, 90)),
        hotspot("beside", "4,1", range(90, 120)),
    ]
    search = Search(dict.fromkeys(hotspots, 0.4), True, History())
    for found, speedup in zip(hotspots, (nest_speedup, 2, 2), strict=True):
        search.record(found.choices[0], [speedup] * 2)
    assert [entry.anchor.fingerprint for _, entry in search.best()] == winners
