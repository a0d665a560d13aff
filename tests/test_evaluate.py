from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.measure import store
from neurovec.measure.record import Outcome
from tests.support import neurovec, recorded


def speedups_in(table):
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines() if "x |" in line]
    return {row[0]: float(row[3].removesuffix("x")) for row in rows}


def test_every_method_is_scored_on_unseen_families():
    done = neurovec("evaluate", recorded(150, "zen3"), "--charts", "charts", "--ablations")
    speedups = speedups_in(done.stdout)
    assert {"Best single hint", "Nearest neighbours", "Decision tree", "Supervised network"} < speedups.keys()
    assert {
        "Path contexts alone",
        "Features alone",
        "Both, innermost loop",
        "Both, whole nest",
    } < speedups.keys()
    assert speedups["Random"] < speedups["LLVM"] == 1 < speedups["Bandit"] < speedups["Brute force"]
    assert "scatter" in done.stderr and "gather" not in done.stderr
    assert [path.read_bytes()[1:4] for path in Path("charts").iterdir()] == [b"PNG"] * 3


def test_polly_is_scored_where_it_was_measured():
    for row in store.load(recorded(60)):
        store.append(Path("polly.jsonl"), replace(row, polly=Outcome("timed", (500,), (800,))))
    assert speedups_in(neurovec("evaluate", "polly.jsonl").stdout)["Polly"] == 1.25


@pytest.mark.parametrize(
    ("family", "message"), [("gather", "was trained on"), ("absent", "no loop of the family")]
)
def test_a_family_that_cannot_be_scored_is_refused(family, message):
    assert message in neurovec("evaluate", recorded(60), "--family", family, status=2).stderr
