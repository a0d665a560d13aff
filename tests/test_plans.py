"""A plan through `annotate` and the wrapper."""

import json
from pathlib import Path

import pytest

from neurovec.plan import LoopEntry, Plan, PollyEntry
from neurovec.transform.schedule import Schedule
from tests.quick.support import read
from tests.support import CLANG, LOOP, SUM, annotate, hinted, neurovec, run, write, x86_only
from tests.test_tune import COLUMNS, PRODUCT
from tests.wrapper.support import CC, compiled

pytestmark = x86_only
TWINS = (
    "void twice(int *y, int *z, int n) {\n"
    + "  for (int i = 0; i < n; i++) y[i] *= 3;\n  y = z;\n" * 2
    + "}\n"
)


def sites(name, text):
    return [nest.site for nest in read(text, name=name)[0]]


def save(*loops, schedule="16,1"):
    entries = (LoopEntry(site.anchor, site.line, Schedule.parse(schedule), "SSE2") for site in loops)
    Plan(tuple(entries)).save(Path("plan.json"))


def through_wrapper(*arguments):
    Path("log").unlink(missing_ok=True)
    done = run(CC, "-O2", "-c", *arguments, env={"NEUROVEC_PLAN": "plan.json", "NEUROVEC_LOG": "log"})
    return [line.strip() for line in Path("log").read_text().splitlines()[1:]], done.stderr


def test_a_plan_survives_edits_elsewhere_and_a_move_of_the_project():
    save(sites("src/a.c", TWINS + LOOP)[1])
    write("src/a.c", "// A comment.\n" + LOOP + TWINS.replace("i < n", "i<n"))
    Path.cwd().rename(Path.cwd().with_name("moved"))
    assert through_wrapper("src/a.c") == (["src/a.c:9: hint 16,1"], "")
    assert hinted(annotate("src", "--plan", "plan.json", hint=None)) == [("src/a.c", 9)]


def test_an_entry_stays_with_its_own_overload():
    save(*sites("a.c", LOOP))
    overloads = (LOOP.replace("int *y", "short *y") + LOOP).replace(
        "void", "__attribute__((overloadable)) void"
    )
    write("a.c", overloads)
    assert through_wrapper("a.c") == (["a.c:6: hint 16,1"], "")


def test_a_stale_entry_is_reported_and_not_applied():
    save(*sites("a.c", LOOP))
    assert through_wrapper("a.c")[0]
    write("a.c", LOOP.replace("3", "5"))
    hints, warnings = through_wrapper("a.c")
    assert not hints and "a.c:2: hint 16,1 in scale is stale" in warnings
    report = annotate("a.c", "--plan", "plan.json", hint=None)
    assert not hinted(report) and any("is stale" in note for note in report["notes"])


def test_a_plan_passes_the_legality_checks_and_holds_for_one_instruction_set():
    save(*sites("a.c", LOOP + SUM))
    hints, warnings = through_wrapper("a.c")
    assert hints == ["a.c:2: hint 16,1"] and "--fp-reorder allows it" in warnings
    hints, warnings = through_wrapper("a.c", "-mavx2")
    assert not hints and "the plan is for SSE2, not AVX2" in warnings
    assert hinted(annotate("a.c", "--plan", "plan.json", hint=None)) == [("a.c", 2)]


def test_polly_gets_the_named_function_and_not_one_whose_name_contains_it():
    first, _ = sites("a.c", COLUMNS + COLUMNS.partition(";\nvoid")[2].replace(" sweep", "void sweep_again"))
    Plan(polly=(PollyEntry(first.path, "sweep", (first.anchor,), "SSE2"),)).save(Path("plan.json"))
    through_wrapper("a.c", "-S", "-fno-discard-value-names", "-fverbose-asm", "-Qunused-arguments")
    named, other = Path("a.s").read_text().split("Begin function sweep_again")
    assert "%polly." in named and "%polly." not in other


def test_polly_is_refused_for_a_large_stack_frame_and_still_gets_the_other_functions():
    path = write("a.c", COLUMNS + PRODUCT).resolve()
    Plan(polly=tuple(PollyEntry(path, x, (), "SSE2") for x in ("sweep", "product", "gone"))).save(
        Path("plan.json")
    )
    applied, warnings = through_wrapper("a.c", "-fstack-usage")
    assert applied == ["-polly-only-func=^sweep$"]
    assert "a.c: Polly for product isn't applied: it grows the stack frame from" in warnings
    assert "a.c: Polly for gone isn't applied: no function of that name" in warnings
    assert max(int(line.split()[1]) for line in Path("a.su").read_text().splitlines()) < 4096


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 9}, "newer neurovec"),
        ({"loops": [{"hint": "3,3"}]}, "bad hint"),
        ({"loops": {}}, "'loops' is missing or of the wrong type"),
        ({"polly": [{"symbol": "f -load x.so"}]}, "is not the name of a function"),
    ],
)
def test_a_bad_plan_is_refused_and_fails_no_build(change, message):
    write("plan.json", json.dumps({"version": 1, "loops": []} | change))
    assert message in neurovec("annotate", write("a.c"), "--plan", "plan.json", status=2).stderr
    assert message in through_wrapper("a.c")[1]
    assert Path("a.o").read_bytes() == compiled(CLANG, "-O2", "a.c")
