import lzma
from pathlib import Path

import pytest

from tests.support import ROOT, neurovec, write


@pytest.fixture
def measurements():
    with lzma.open(ROOT / "benchmarks" / "data" / "synthetic.jsonl.xz") as stream:
        return write("m.jsonl", b"".join(next(stream) for _ in range(250)))


def test_every_method_is_scored_on_unseen_families(measurements):
    done = neurovec("evaluate", measurements, "--charts", "charts")
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in done.stdout.splitlines()[2:]]
    speedups = {row[0]: float(row[3].removesuffix("x")) for row in rows}
    assert {"Best single hint", "Nearest neighbours", "Decision tree", "Supervised network"} < speedups.keys()
    assert speedups["Random"] < speedups["LLVM"] == 1 < speedups["Bandit"] < speedups["Brute force"]
    assert "scatter" in done.stderr and "gather" not in done.stderr
    assert [path.read_bytes()[1:4] for path in Path("charts").iterdir()] == [b"PNG"] * 3


@pytest.mark.parametrize(
    ("family", "message"), [("gather", "was trained on"), ("absent", "no loop of the family")]
)
def test_a_family_that_cannot_be_scored_is_refused(measurements, family, message):
    assert message in neurovec("evaluate", measurements, "--family", family, status=2).stderr
