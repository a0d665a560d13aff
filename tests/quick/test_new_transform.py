"""A transform that is only added to the table is taken up by plans, the wrapper, measuring and explain."""

import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from neurovec.cli.app import app
from neurovec.errors import NeurovecError
from neurovec.pipeline import measured
from neurovec.plan import LoopEntry, Plan
from neurovec.transform import schedule
from tests.quick.support import read
from tests.quick.unroll import Unroll
from tests.support import CLANG, LOOP, ROOT, run, write
from tests.wrapper.support import compiled

CLAUSES = "#pragma clang loop vectorize(disable) unroll_count(3)"
UNROLLED = schedule.Schedule([Unroll(3)])


@pytest.fixture(autouse=True)
def _registered_and_planned(monkeypatch):
    monkeypatch.setattr(schedule, "TRANSFORMS", [*schedule.TRANSFORMS, Unroll])
    (nest,), target = read(LOOP, name="a.c")
    Plan((LoopEntry(nest.site.anchor, 2, UNROLLED, target.isa.name, speedup=1.5),)).save(Path("plan.json"))


def invoke(*arguments):
    """In this process, which has the transform."""
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def through_wrapper(**variables):
    environment = {"PYTHONPATH": str(ROOT), "NEUROVEC_LOG": "log", **variables}
    command = [sys.executable, "-m", "tests.quick.unroll", "-O2", "-c", "a.c"]
    assert run(*command, env=environment).stderr == ""
    return Path("a.o").read_bytes()


def unrolled_by_hand():
    write("by_hand/a.c", LOOP.replace("  for", f"{CLAUSES}\n  for"))
    run(CLANG, "-O2", "-c", "a.c", cwd="by_hand")
    expected = Path("by_hand/a.o").read_bytes()
    assert expected != compiled(CLANG, "-O2", "-DNEUROVEC_OFF", "a.c")
    return expected


def test_a_plan_stores_it_and_needs_it_to_be_read(monkeypatch):
    assert json.loads(Path("plan.json").read_text())["loops"][0]["hint"] == "unroll(3)"
    assert Plan.load(Path("plan.json")).loops[0].schedule == UNROLLED
    monkeypatch.setattr(schedule, "TRANSFORMS", schedule.TRANSFORMS[:-1])
    with pytest.raises(NeurovecError, match=r"bad step 'unroll\(3\)'"):
        Plan.load(Path("plan.json"))


def test_annotate_writes_it_and_strip_removes_it():
    assert "a.c:2: schedule unroll(3)" in invoke("annotate", "a.c", "--plan", "plan.json", "-j1")
    assert CLAUSES in Path("a.c").read_text()
    assert compiled(CLANG, "-O2", "a.c") == unrolled_by_hand()
    invoke("strip", "a.c")
    assert Path("a.c").read_text() == LOOP


def test_the_wrapper_applies_it_from_a_plan_and_from_its_cache():
    assert [through_wrapper(NEUROVEC_PLAN="plan.json") for _ in range(2)] == [unrolled_by_hand()] * 2
    assert Path("log").read_text().count("unroll(3)") == 2


def test_the_wrapper_keeps_it_where_annotate_stored_it():
    invoke("annotate", "a.c", "--plan", "plan.json", "-j1")
    assert through_wrapper() == unrolled_by_hand()


def test_measuring_times_it_and_explain_shows_it_in_every_format(monkeypatch):
    monkeypatch.setattr(schedule, "TRANSFORMS", [Unroll])  # The hints would take most of the time.
    # It is chosen whatever its time, and however busy the machine is.
    monkeypatch.setattr(measured, "_holds", lambda *_: True)
    monkeypatch.setattr(measured, "_BUSY_ERROR", float("inf"))
    command = ("explain", "a.c", "--measure", "-j1")
    (loop,) = json.loads(invoke(*command, "--format", "json"))["loops"]
    assert loop["is_measured"] and list(loop["speedups"]) == ["unroll(3)"]
    assert "unroll(3)" in json.dumps(loop["hints"])
    assert "unroll(3)" in invoke(*command)
    invoke(*command, "--html", "page.html")
    assert "unroll(3)" in Path("page.html").read_text() and CLAUSES in Path("page.html").read_text()
