"""`--measure` times a nest's own text. No test asks that anything be faster."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec import api
from neurovec.analysis.shape import shape_of
from neurovec.measure.nests import closures
from neurovec.measure.nests.job import NestJob, NestTimes, Times
from neurovec.measure.nests.sizes import sizes_for
from neurovec.measure.nests.timing import time_nest
from neurovec.pipeline import measured
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Needs, Project
from neurovec.pipeline.run import optimize
from neurovec.refusal import Reason
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.factors import Factors
from neurovec.transform.schedule import Schedule
from tests.support import CASES, CLANG, CLANGS, LOOP, behaviour, neurovec, run, write, x86_only

pytestmark = x86_only
SUMS = """void sums(float *y, const float *x, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += x[k * m + j];
    y[j] = s;
  }
}
"""


@pytest.fixture(autouse=True)
def _never_busy(monkeypatch):
    monkeypatch.setattr(measured, "_BUSY_ERROR", float("inf"))


def jobs(source, rewrites, compiler=CLANG):
    """By line, with one schedule each."""
    project = Project(find_clang(compiler), stored=False, hints=not rewrites, rewrites=rewrites)
    unit = Unit.from_arguments(source.resolve(), Path.cwd(), ["-O2", "-fPIC"])
    for outcome in optimize(project, [unit], LeaveAlone(Needs(code=True, originals=True))).outcomes:
        for candidate in (x for x in outcome.candidates if x.legal):
            yield (
                outcome.site.line,
                NestJob(candidate.instance.original, dict([*candidate.legal.items()][:1])),
            )


@pytest.mark.parametrize(("name", "compiler"), [("timed.cpp", CLANG), ("timed.c", CLANGS[0])])
def test_each_nest_runs_at_its_sizes_and_gives_the_same_bits(name, compiler):
    marks = (re.search(r"[/*] at ([\d ]+)", line) for line in (CASES / name).read_text().splitlines())
    wanted = {line: tuple(map(int, mark[1].split())) for line, mark in enumerate(marks, start=1) if mark}
    own = [(line, job) for line, job in jobs(CASES / name, name.endswith("pp"), compiler) if line in wanted]
    assert {line for line, _ in own} == wanted.keys()
    for line, job in own:
        times = time_nest(find_clang(compiler), job)
        assert not times.untimed and wanted[line] in times.sizes, line
        assert [x.status for x in times.schedules.values()] == ["timed"], line


@pytest.mark.parametrize("length", ["n", "64"])
def test_a_rewrite_gets_a_local_array_as_the_nest_does(length):
    own = f"void fill(float *); void sums(float *y, int n, int m) {{ float x[{length} * 64]; fill(x);"
    ((_, job),) = jobs(write("own.c", own + SUMS.partition("{")[2]), rewrites=True)
    assert [x.status for x in time_nest(find_clang(CLANG), job).schedules.values()] == ["timed"]


def test_a_large_local_struct_is_named_as_the_reason():
    own = "void fill(void *); void sums(float *y, int n, int m) { struct { float x[9999]; } all; fill(&all);"
    ((_, job),) = jobs(write("own.c", own + SUMS.partition("{")[2].replace("x[", "all.x[")), rewrites=True)
    assert "'all', a local struct of over 4096 bytes" in str(time_nest(find_clang(CLANG), job).untimed)


def test_a_nest_that_compiles_otherwise_apart_from_its_function_is_untimed():
    ((_, job),) = jobs(write("a.c"), rewrites=False)
    factors = dict.fromkeys(job.original.factors, frozenset([Factors(64, 1)]))
    code = replace(job.original.code, lanes=2 * job.original.code.lanes)
    for other, reason in (
        ({"factors": factors}, Reason.KERNEL_CHOICE_DIFFERS),
        ({"code": code}, Reason.KERNEL_CODE_DIFFERS),
    ):
        assert (
            time_nest(find_clang(CLANG), job._replace(original=replace(job.original, **other))).untimed
            == reason()
        )


def test_rows_lie_apart_where_a_bound_is_in_their_length_and_a_deep_nest_gets_a_window():
    blur = """void blur(int n, int reach, const float u[n][n], float out[n][n]) {
      for (int y = reach; y < n - reach; y++)
        for (int x = reach; x < n - reach; x++) {
          float s = 0;
          for (int r = 1; r <= reach; r++) s += u[y][x - r] + u[y][x + r] + u[y - r][x] + u[y + r][x];
          out[y][x] = s;
        }
    }"""
    shape = shape_of(dict(jobs(write("a.c", blur), rewrites=True))[2].original.enclosures[0].tree)
    sizes = sizes_for(shape, None)
    assert shape.layout and all(x.values.of_form(need) >= 0 for x in sizes for need in shape.layout)
    assert (100, 100, 3) in [size.trips for size in sizes]


def test_a_profile_keeps_the_sizes_near_its_own():
    ((_, job),) = jobs(write("a.c"), rewrites=False)
    job = job._replace(original=replace(job.original, usual_trips=40))
    assert time_nest(find_clang(CLANG), job).sizes == [(30,), (40,), (50,)]


def test_a_rewrite_with_other_bits_is_noticed(monkeypatch):
    def sabotaged(*arguments, real=closures.at_the_top):
        return [
            (*at, text.replace(b"return 1;", b"__neurovec_y[0] += 1; return 1;"))
            for *at, text in real(*arguments)
        ]

    monkeypatch.setattr(closures, "at_the_top", sabotaged)
    job = dict(jobs(write("a.c", SUMS), rewrites=True))[2]
    assert [x.status for x in time_nest(find_clang(CLANG), job).schedules.values()] == ["wrong-output"]


GAIN = ((900, 800), (900, 800))


@pytest.mark.parametrize(
    ("first", "second", "is_kept"),
    [
        (GAIN, GAIN, True),
        (GAIN, ((900, 800), (1000, 990)), False),
        (((1200, 300), (1200, 300)), GAIN, False),
        (GAIN, ((1080, 300), (1080, 300)), False),
        (((1000, 300), (1200, 300)), GAIN, True),
    ],
)
def test_a_gain_must_hold_in_a_second_run_and_no_size_may_lose_in_either(first, second, is_kept):
    hint = Schedule.parse("4,1")
    runs = ({hint: Times("timed", *halves)} for halves in (first, second))
    assert measured.proven(*runs) == [hint] * is_kept


@pytest.mark.parametrize(
    ("ratios", "is_kept"),
    [
        ((1110, 200, 100), True),
        ((1300, 200, 100), False),
        ((200, 1110, 100), False),
        ((1110, 700, 700), False),
    ],
)
def test_a_large_gain_is_worth_the_test_of_size_at_the_smallest(ratios, is_kept):
    times = {Schedule.parse("hoist()"): Times("timed", ratios, ratios)}
    assert bool(measured.proven(times, times)) == is_kept


def test_a_loop_that_was_not_timed_gets_nothing_and_the_rest_is_remembered():
    source = write("a.c", LOOP + "void chase(int *restrict y, int ***x, int n) {\n")
    source.write_text(source.read_text() + "  for (int i = 0; i < n; i++) y[i] = **x[i];\n}\n")
    first = neurovec("annotate", source, "--measure", "--diff", "-vj1")
    assert re.search(r"a\.c:6: skipped: it can't be timed: it follows pointers", first.stderr)
    assert "left alone untimed" in first.stderr and "**x" not in first.stdout
    if "1 timed" in first.stderr:  # Unless the machine was too busy.
        entries = {path: path.read_bytes() for path in Path("../cache").rglob("entries/*/*")}
        assert neurovec("annotate", source, "--measure", "--diff", "-vj1").stdout == first.stdout
        assert all(path.read_bytes() == data for path, data in entries.items())
    assert "runs pieces of your code" in " ".join(neurovec("annotate", "--help").stdout.split())


def test_a_rewrite_that_loses_at_some_sizes_is_kept_to_the_others(monkeypatch):
    def timed(self, jobs):
        def times(schedule):
            ratios = (1000, 500, 400, 1000) if "sizes" in str(schedule) else (1300, 500, 400, 2000)
            return Times("timed", ratios, ratios)

        sizes = [(4, 4), (30, 30), (40, 40), (900, 900)]
        return [NestTimes(sizes, {x: times(x) for x in job.schedules}) for job in jobs]

    monkeypatch.setattr(measured.MeasuringPolicy, "_measure", timed)
    main = """#include <stdio.h>
int main(int argc, char **argv) {
  static float x[9000], y[90];
  for (int i = 0; i < 9000; i++) x[i] = i / 7.f;
  for (volatile int n = 20; n < 60; n += 5) sums(y, x, n, n), printf("%a\\n", y[n - 1]);
}
"""
    expected = behaviour(CLANG, source := write("a.c", SUMS + main), "-O2")
    nest = api.rewrite(source, flags=["-O2"], measure=True, write=True).nests[0]
    assert nest.rewrites[0].schedule.startswith("sizes(900,1600) ") and "<= 1600" in source.read_text()
    assert behaviour(CLANG, source, "-O2") == expected and "neurovec_sums" in run("nm", "program").stdout
