"""What `tune` tries and keeps, given times that the tests make up, and what it says of other output."""

import math
import random
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from neurovec.frontend.nest import Anchor
from neurovec.plan import LoopEntry, PollyEntry
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.transform.schedule import Schedule
from neurovec.tune import outputs, polly_probes, report
from neurovec.tune.building import Build, SlowBuildError
from neurovec.tune.history import History
from neurovec.tune.hotspots import Hotspot
from neurovec.tune.polly_probes import PollyProbe, run_probes
from neurovec.tune.run import _Tuning
from neurovec.tune.sampling import Location, Samples
from neurovec.tune.search import Search
from neurovec.tune.trials import Trials
from neurovec.tune.workload import ChangedOutputError, RejectedError
from tests.support import write, x86_only
from tests.test_tune import COLUMNS
from tests.wrapper.support import clang_that

SOURCE, UNITS, SYMBOLS = Path("a.c"), frozenset(["unit"]), frozenset(["f"])
POLLY = Hotspot((PollyEntry(SOURCE, "f", (), "SSE2"),), UNITS, SYMBOLS, 0.5, estimates=(2,))


def loop(lines, estimates, has_default=False):
    anchor = Anchor(SOURCE, "f", str(lines))
    entries = tuple(LoopEntry(anchor, lines.start, Schedule.parse(text), "SSE2") for text in estimates)
    default = entries[0] if has_default else None
    return Hotspot(entries, UNITS, SYMBOLS, 0.5, (SOURCE, lines), lines, tuple(estimates.values()), default)


NEST = loop(range(1, 5), {"jam(i,2)": 2, "jam(i,4)": 5, "jam(i,8)": 4}, has_default=True)
INNER = loop(range(3, 5), {"4,1": 1.1, "8,1": 1.05})
BESIDE = loop(range(7, 9), {"2,2": 1.1, "2,4": 1.01}, has_default=True)


def names(choices):
    return [str(getattr(entry, "schedule", "Polly")) for _, entry in choices]


def search_with(times, hotspots=(NEST, INNER, POLLY), minor=()):
    search = Search(dict.fromkeys(hotspots, 0.4), True, History(), minor)
    for choice in search.untried():
        if speedups := times.get(*names([choice])):
            search.record(choice[1], speedups)
    return search


def test_the_defaults_go_first_and_then_what_promises_most():
    search = search_with({}, (INNER, BESIDE, POLLY, NEST))
    assert names(search.untried()) == [
        "jam(i,2)",
        "2,2",
        "Polly",
        "jam(i,4)",
        "jam(i,8)",
        "4,1",
        "8,1",
        "2,4",
    ]
    assert names(search.together(search.untried())) == ["jam(i,2)", "2,2"]


@pytest.mark.parametrize(
    ("times", "winners"),
    [
        ({}, ["jam(i,2)"]),
        ({"4,1": [3] * 8, "Polly": [9] * 8, "jam(i,4)": [9] * 8}, ["jam(i,2)"]),
        ({"jam(i,2)": [1.3, 0.95]}, ["jam(i,2)"]),
        ({"jam(i,2)": [1] * 8}, ["jam(i,2)"]),
        ({"jam(i,2)": [2, 3], "jam(i,4)": [2.5, 4], "Polly": [2.5, 4], "4,1": [2.5, 4]}, ["jam(i,2)"]),
        ({"jam(i,2)": [2, 3], "jam(i,4)": [3.5, 4]}, ["jam(i,4)"]),
        ({"jam(i,2)": [2] * 8, "4,1": [2.2] * 8, "Polly": [2.1] * 8}, ["4,1"]),
        ({"jam(i,2)": [2] * 8, "4,1": [2.2] * 8, "Polly": [3] * 8}, ["Polly"]),
        ({"jam(i,2)": [0.7, 0.8]}, []),
        ({"jam(i,2)": [0.95] * 8, "8,1": [1.1] * 8}, ["8,1"]),
    ],
)
def test_a_default_stands_until_runs_speak_against_it(times, winners):
    assert names(search_with(times).best()) == winners


def test_a_loop_too_small_to_time_keeps_its_default_unless_polly_takes_its_function():
    assert names(search_with({}, [POLLY], [BESIDE]).best()) == ["2,2"]
    assert names(search_with({"Polly": [2, 2]}, [POLLY], [BESIDE]).best()) == ["Polly"]


def test_a_version_for_short_rows_leaves_the_inner_hint():
    version = loop(range(1, 5), {"short(j)": 2}, has_default=True)
    assert names(search_with({"4,1": [2, 2]}, [version, INNER]).best()) == ["short(j)", "4,1"]


CALLER = replace(NEST, called=frozenset([BESIDE.lines]))


@pytest.mark.parametrize(
    ("times", "winners"),
    [
        ({}, ["jam(i,2)", "2,2"]),
        ({"jam(i,2)": [3] * 8, "2,2": [2] * 8}, ["jam(i,2)", "2,2"]),
        ({"jam(i,2)": [2] * 8, "2,2": [3] * 8}, ["2,2"]),
    ],
)
def test_a_rewrite_must_beat_the_choice_for_a_loop_that_it_calls(times, winners):
    search = search_with(times, [CALLER, BESIDE])
    assert names(search.best()) == winners
    assert len(search.together(search.untried())) == 1  # The rewrite would take the other's samples.


def test_a_nest_has_the_samples_of_a_callee_unless_they_show_another_caller():
    inlined_here, inlined_elsewhere, called = (
        Location("f", tuple((SOURCE, line) for line in lines)) for lines in ((7, 2), (7, 20), (7,))
    )
    assert CALLER.samples(Samples({inlined_here: 1, inlined_elsewhere: 10, called: 100})) == 101


def test_a_header_keeps_a_choice_for_each_instruction_set():
    entries = tuple(replace(entry, isa="AVX2") for entry in NEST.choices)
    wide = replace(NEST, choices=entries, default=entries[0])
    assert [entry.isa for _, entry in search_with({}, [NEST, wide]).best()] == ["SSE2", "AVX2"]


def test_once_reordering_has_changed_the_output_the_loops_other_reorderings_go_last():
    summing = replace(INNER, choices=tuple(replace(entry, reorders=True) for entry in INNER.choices))
    search = search_with({}, [summing, BESIDE])
    search.reject(summing.choices[0], "it changes the output", 1)
    assert names(search.untried()) == ["2,2", "2,4", "8,1"]
    assert names(search.together(search.untried())) == ["2,2"]
    assert not list(report.rejection_lines(search))


def test_the_report_names_the_rivals_and_a_default_that_lost():
    times = {"jam(i,2)": [2] * 8, "jam(i,4)": [3] * 8, "8,1": [1.1], "4,1": [1], "Polly": [1.5], "2,2": [0.5]}
    search = search_with(times, (NEST, INNER, POLLY, BESIDE))
    search.reject(NEST.choices[2], "it changes the output\n  line 1\n  --tolerance 0.1 would accept it", 4)
    assert [*report.choice_lines(search, search.best()), *report.rejection_lines(search)] == [
        "a.c:1: schedule jam(i,4) in f (3.00x)",
        "  in place of a.c:1: schedule jam(i,2) in f (2.00x, the wrapper's default)",
        "  in place of a.c:3: hint 8,1 in f (1.10x)",
        "  in place of a.c: Polly for f (1.50x)",
        "left out a.c:7: hint 2,2 in f (0.50x, the wrapper's default)",
        "a.c:1: schedule jam(i,8) in f made the program 4.00x as fast in one run, but changes the output:"
        " --tolerance 0.1 would accept it",
    ]


class Program:
    """It stands for the builder and the runner. A run takes a second, times a factor for each choice."""

    seconds = wall_seconds = latest_seconds = 1

    def __init__(self, search, factors=(), errors=(), seconds=1000):
        self.factors, self.errors, self.builds, self.runs = dict(factors), dict(errors), [], 0
        self.artifacts, self.baseline = self, Build({}, [], 0)
        options = SimpleNamespace(share=10, budget=100, say=print, clang=SimpleNamespace(version="19"))
        self.tuning = _Tuning(options, self, Path(), time.monotonic() + seconds)
        self.trials = Trials(self, self, None, search, options, self.tuning.deadline, 0)

    def build(self, plan, affected, limit):
        self.builds.append(chosen := [str(entry.schedule) for entry in plan.loops])
        for error in filter(None, map(self.errors.get, chosen)):
            raise error
        return Build(dict.fromkeys(chosen), [], 0, {(SOURCE, entry.line) for entry in plan.loops})

    def forget_all_but(self, snapshot):
        pass

    def install(self, snapshot):
        self.latest_seconds = math.prod(self.factors.get(name, 1) for name in snapshot)

    def run(self):
        self.runs += 1
        return self.latest_seconds


def test_a_winner_that_fails_on_fresh_runs_gives_way_to_the_runner_up():
    search = search_with({"4,1": [9] * 9, "8,1": [2] * 8}, [INNER])
    program = Program(search, {"8,1": 0.5})
    program.tuning._prune(program.trials)
    assert names(search.best()) == ["8,1"]


@pytest.mark.parametrize(
    ("factors", "errors", "planned", "speedup"),
    [
        ({"jam(i,4)": 0.5}, {}, ["jam(i,4)", "2,2"], 2),
        ({}, {}, ["jam(i,2)", "2,2"], None),
        ({}, {"jam(i,4)": SlowBuildError("slow")}, ["jam(i,2)", "2,2"], None),
        ({"jam(i,4)": 0.5}, {"2,2": RejectedError("wrong")}, ["jam(i,4)"], 2),
        ({"jam(i,2)": 0.25}, {"jam(i,4)": RejectedError("wrong")}, ["jam(i,2)"], 4),
        ({}, dict.fromkeys(["jam(i,2)", "jam(i,4)"], RejectedError("wrong")), [], None),
    ],
)
def test_a_plan_that_is_not_confirmed_falls_back_on_the_defaults(factors, errors, planned, speedup):
    search = search_with({"jam(i,2)": [2] * 8, "jam(i,4)": [3] * 8}, [NEST], [BESIDE])
    program = Program(search, factors, errors)
    plan = program.tuning._confirm(program.trials, search.best()).plan
    assert ([str(entry.schedule) for entry in plan.loops], plan.about["speedup"]) == (planned, speedup)


def test_defaults_that_are_slower_together_are_not_planned():
    program = Program(search := search_with({}, [], [BESIDE]), {"2,2": 2})
    assert program.tuning._confirm(program.trials, search.best()).plan.loops == ()


def test_a_slow_build_of_many_choices_is_not_bisected_and_its_cause_is_remembered():
    search = search_with({}, [NEST, BESIDE])
    program = Program(search, errors={"jam(i,2)": SlowBuildError("slow")})
    for _ in range(3):
        for entry, speedups in program.trials.measure(search.together(search.untried()), 2).items():
            search.record(entry, speedups)
        search.history.save(Path("history.json"))
        search.history = History.load(Path("history.json"))
    assert program.builds == [["jam(i,2)", "2,2"], ["jam(i,2)"], ["2,2"]]
    assert names(search.untried()) == ["2,4", "jam(i,4)", "jam(i,8)"]
    assert names(search.together(search.untried())) == ["2,4"]
    assert names(search.best()) == ["jam(i,2)", "2,2"]  # A slow build says nothing against a default.
    for share, is_retried in ((10, False), (19, False), (20, True)):
        search.history.retry_timeouts(share)
        assert ("jam(i,2)" in names(search.untried())) == is_retried


def test_bisection_ends_with_the_budget():
    search = search_with({}, [NEST, BESIDE])
    program = Program(search, errors={"2,2": ChangedOutputError("wrong", None)}, seconds=0)
    assert program.trials.measure(search.together(search.untried()), 2) == {}
    assert len(program.builds) == 1 and names(search.together(search.untried())) == ["jam(i,2)"]


def test_a_rejected_choice_is_called_faster_only_against_a_fresh_run():
    program = Program(search := search_with({}, [INNER]), errors={"4,1": ChangedOutputError("wrong", 0.5)})
    program.seconds = 3
    program.trials.measure(search.untried()[:1], 2)
    assert search.rejected_though_faster() == [(INNER.choices[0], 2, "wrong")]


def test_a_rejected_choice_is_not_advised_where_an_exact_one_is_as_fast():
    search = search_with({}, [NEST, INNER])
    search.reject(INNER.choices[0], "wrong", 1.6)
    assert search.rejected_though_faster()
    search.record(NEST.choices[0], [2])
    assert not search.rejected_though_faster()


def test_a_much_slower_choice_gets_few_runs():
    program = Program(search := search_with({}, [INNER]), {"4,1": 8})
    assert program.trials.measure(search.untried()[:1], 8) == {INNER.choices[0]: [1 / 8] * 2}
    assert program.runs == 4


@x86_only
def test_a_slow_polly_probe_costs_only_its_own_function_and_only_once(monkeypatch):
    clang = find_clang(
        clang_that("echo >> slow; while :; do :; done", "*-polly-only-func=?slow*")["NEUROVEC_CC"]
    )
    source = write("a.c", COLUMNS + COLUMNS[COLUMNS.index("void") :].replace("sweep", "slow")).resolve()
    unit, history, said = Unit(source, Path.cwd(), "c", ("-O2",)), History(), []
    options = SimpleNamespace(share=2, jobs=1, say=said.append)
    monkeypatch.setattr(polly_probes, "_BUSY_SHARES", math.inf)

    def run(job, items, label):
        return [job(SimpleNamespace(clang=clang), item) for item in items]

    for _ in range(2):
        found = run_probes([PollyProbe(unit, ("slow", "sweep"), (0.5, 0.5), 0)], options, history, run)
        assert found == {(unit, "sweep"): None} and Path("slow").read_text() == "\n" * 2
    skipped = "skipped a.c: Polly for slow: it took over its share of the budget"
    assert said == [skipped, f"{skipped} in an earlier run"]


def test_of_a_large_unit_only_the_hottest_functions_are_probed_one_by_one():
    unit, asked, said = Unit(SOURCE, Path.cwd(), "c", ()), [], []

    def time_out(job, items, label):
        asked.extend(probe.symbols for probe, _ in items)
        return [None] * len(items)

    probe = PollyProbe(unit, tuple("abcd"), (0.1, 0.4, 0.2, 0.3), plain_seconds=2)
    run_probes([probe], SimpleNamespace(share=10, jobs=1, say=said.append), History(), time_out)
    assert asked == [probe.symbols, ("b",), ("d",)] and "2 cooler functions" in said[0]


def test_on_a_busy_machine_the_second_pass_of_probes_waits_for_the_next_run():
    probe, asked, history = (
        PollyProbe(Unit(SOURCE, Path.cwd(), "c", ()), ("a", "b"), (1, 1), 0),
        [],
        History(),
    )

    def time_out(job, items, label):
        asked.append([own.symbols for own, _ in items])
        time.sleep(0.01)
        return [None] * len(items)

    for share in (0.001, 100):
        run_probes([probe], SimpleNamespace(share=share, jobs=1, say=print), history, time_out)
    assert asked == [[("a", "b")], [], [("a",), ("b",)]]


def test_a_history_of_the_first_release_opens():
    stored = write("history.json", '{"version": 1, "speedups": {"a": [1.5]}, "rejected": {"b": "why"}}')
    assert History.load(stored) == History({"a": [1.5]}, {"b": "why"})


def described(text, expected, tolerance=0):
    return outputs.described(list(outputs.differences(text, expected)), tolerance, "--tolerance")


def test_the_first_differences_are_shown_with_the_worst():
    expected = "sums\n" + "1.000 2.000\n" * 4
    assert described("sums\n1.000 2.0001\n1.001 2.002\n1.001 2.002\n1.025 2.000\n", expected, 1e-4) == [
        "line 3: 1.001 instead of 1.000",
        "line 3: 2.002 instead of 2.000",
        "line 4: 1.001 instead of 1.000",
        "line 5: 1.025 instead of 1.000",
        "and 1 more",
        "--tolerance 0.03 would accept it",
    ]


@pytest.mark.parametrize(
    ("text", "expected", "shown", "why"),
    [
        ("a\n1.1 ok", "a\n1.0 no", "line 2: '1.1 ok' instead of '1.0 no'", "the text differs"),
        ("1.5\n", "1.5\n2.5\n", "line 2: the end instead of '2.5'", "the count of values is 1 instead of 2"),
        ("1.5 2", "1.5 ", "line 1: '1.5 2' instead of '1.5 '", "the count of values is 2 instead of 1"),
        ("x nan", "x 1.5", "line 1: 'x nan' instead of 'x 1.5'", "the count of values is 0 instead of 1"),
        ("0.5 7", "0.6 8", "line 1: 7 instead of 8", "integers must be equal"),
        ("-2.0", "2.0", "line 1: -2.0 instead of 2.0", "a value moves by more than its size"),
        ("1e999", "1.0", "line 1: 1e999 instead of 1.0", "a value moves by more than its size"),
        ("\0\udcff\1", "\0\udcfe\1", "byte 2: ff 01 instead of fe 01", "the output is binary"),
    ],
)
def test_what_no_tolerance_accepts_says_why(text, expected, shown, why):
    assert described(text, expected)[-2:] == [
        shown,
        f"no --tolerance would accept it, since {why}; --check could judge it",
    ]
    assert not outputs.is_within(outputs.differences(text, expected), 1)


def test_the_named_tolerance_accepts_the_output_and_a_third_of_it_does_not():
    draw = random.Random(0)
    for spell in (repr, float.hex, "{:.17e}".format) * 100:
        before = [draw.uniform(-1, 1) * 10.0 ** draw.randint(-12, 6) for _ in range(5)]
        after = [value * (1 + draw.uniform(-1, 1) * 10.0 ** draw.randint(-9, -1)) for value in before]
        text, expected = (" ".join(map(spell, values)) for values in (after, before))
        named = float(described(text, expected)[-1].split()[1])
        assert outputs.is_within(outputs.differences(text, expected), named)
        for tolerance, is_accepted in ((named, True), (named / 3, False)):
            pairs = zip(before, after, strict=True)
            assert (
                all(math.isclose(*x, rel_tol=tolerance, abs_tol=tolerance**2) for x in pairs) == is_accepted
            )
    assert described("-0.0", "0.0")[-1] == "--tolerance 1e-16 would accept it"
