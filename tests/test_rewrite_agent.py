"""The agent for rewrites: its data, its training, and its place beside the cost rule."""

import json
import lzma
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from neurovec.embeddings.description import NestDescription
from neurovec.measure.nests.job import Times
from neurovec.settings import DEFAULT_MODEL
from neurovec.train import nest_data, nest_scores
from tests.support import CC, CLANG, ROOT, neurovec, run_compiler, write, x86_only

pytestmark = x86_only
SUMS = """void sums(float *y, const float *x) {
  for (int j = 0; j < 64; j++) {
    float s = 0;
    for (int k = 0; k < 40; k++) s += x[k * 64 + j];
    y[j] = s;
  }
}
"""


def schedules(model, *flags):
    Path("log").unlink(missing_ok=True)
    variables = {"NEUROVEC_MODEL": str(model), "NEUROVEC_LOG": "log"}
    run_compiler(CC, CLANG, "-O2", *flags, "-c", write("a.c", SUMS), env=variables)
    return re.findall(r"schedule (.*)", Path("log").read_text())


def test_the_agent_chooses_for_the_kinds_on_its_card_and_may_abstain():
    card = shutil.copytree(DEFAULT_MODEL, Path("model").resolve()) / "rewrites" / "card.json"
    fields = json.loads(card.read_text()) | {"chooses_for": ["AVX2 nests"]}
    card.write_text(json.dumps(fields))
    assert "lanes(j," in schedules(card.parents[1], "-mavx2")[0]
    card.write_text(json.dumps(fields | {"max_risk": 0.0}))
    assert not schedules(card.parents[1], "-mavx2") and schedules(card.parents[1])
    shutil.rmtree(card.parent)  # As in a model of the first release.
    assert schedules(card.parents[1], "-mavx2") == schedules(DEFAULT_MODEL, "-mavx2") != []


def test_measuring_stores_no_source_and_resumes():
    command = ("measure", write("project/a.c", SUMS).parent, "--rewrites", "--march", "none", "-o", "m.jsonl")
    assert "Timed 1 more nest " in neurovec(*command).stderr
    (row,) = nest_data.load(Path("m.jsonl"))
    assert (row.nest, row.family, row.sizes) == ("a.c:2", "project", [(64, 40)])
    assert row.times.keys() == row.description.candidates.keys() == row.estimates.keys()
    assert "sums" not in Path("m.jsonl").read_text() and "Timed 0 more nests" in neurovec(*command).stderr
    assert "takes no" in neurovec(*command, "--polly", status=2).stderr
    assert "no such file" in neurovec("measure", "nowhere", "--rewrites", status=2).stderr


def test_training_makes_a_model_that_the_wrapper_and_evaluate_take():
    with lzma.open(ROOT / "benchmarks" / "data" / "rewrites" / "training.jsonl.xz") as stream:
        data = write("m.jsonl", b"".join(next(stream) for _ in range(150)))
    options = ("--rewrites", data, "--steps", "0", "--epochs", "2", "-o", "model")
    trained = neurovec("train", *options, "--hold-out", "matrix_product")
    assert re.search(r"\| The agent \| \d+ \|", trained.stdout)
    assert neurovec("evaluate", "--rewrites", data, "--model", "model").stdout == trained.stdout
    assert all("lanes" in x for x in schedules(Path("model").resolve(), "-mavx2"))
    assert "never saw" in neurovec("evaluate", "--rewrites", data, status=2).stderr


def test_a_choice_is_scored_on_the_second_run_and_a_loss_costs_more_than_a_gain_brings():
    from neurovec.train.nest_fit import reward

    gain, loss, even = (Times("timed", x, x) for x in ((500, 1000), (2000, 1000), (500, 2000)))
    assert reward(loss) < -reward(gain) < 0 and reward(even) < 0
    description = NestDescription([], {}, {"jam(i,2)": {}})
    first = nest_data.NestRow(
        "a.c:1", "a", "", "", (), "AVX2", 0, None, description, {"jam(i,2)": 2}, [], {"jam(i,2)": gain}
    )
    second = msgspec.structs.replace(first, seed=1, times={"jam(i,2)": loss})
    nests = nest_scores.examples([second, first])
    score = nest_scores.score(nests, nest_scores.by_measuring(nests))
    assert (score.rewritten, score.harmed) == (1, 1) and score.speedup == pytest.approx(0.5**0.5)
