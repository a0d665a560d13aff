"""The agent for rewrites: its data, its training, and its place beside the cost rule."""

import json
import lzma
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from neurovec.agents.rewrite_model import RewriteModel, Verdict
from neurovec.embeddings.description import NestDescription
from neurovec.errors import NeurovecError
from neurovec.measure.nests.job import Times
from neurovec.pipeline.model_policy import ModelPolicy
from neurovec.pipeline.policy import LeaveAlone
from neurovec.pipeline.project import Project
from neurovec.pipeline.run import optimize
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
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
TOTALS = """void totals(int *y, const short *x) {
  for (int j = 0; j < 64; j++) {
    int s = 0;
    for (int k = 0; k < 400; k++) s += x[j * 400 + k] * x[k];
    y[j] = s;
  }
}
"""
TALL = SUMS.replace("*x)", "*x, int n, int m)").replace("64", "m").replace("40", "n")


def schedules(model, *flags, source=SUMS):
    Path("log").unlink(missing_ok=True)
    variables = {"NEUROVEC_MODEL": str(model), "NEUROVEC_LOG": "log"}
    run_compiler(CC, CLANG, "-O2", *flags, "-c", write("a.c", source), env=variables)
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


def test_the_agent_picks_tiles_that_the_rule_leaves_out():
    card = shutil.copytree(DEFAULT_MODEL, Path("model").resolve()) / "rewrites" / "card.json"
    fields = json.loads(card.read_text()) | {"chooses_for": ["tiles"]}
    for changes, is_tiled in (({}, True), ({"max_risk": 0.0}, False), ({"chooses_for": []}, False)):
        card.write_text(json.dumps(fields | changes))
        (schedule,) = schedules(card.parents[1], source=TALL)
        assert ("tile(k," in schedule) == is_tiled


def test_with_hints_on_its_card_the_agent_ranks_them_with_the_rewrites(monkeypatch):
    card = shutil.copytree(DEFAULT_MODEL, Path("model").resolve()) / "rewrites" / "card.json"
    project = Project(find_clang(CLANG), stored=False, rewrites=True)
    unit = Unit.from_arguments(write("a.c", TOTALS).resolve(), Path.cwd(), ["-O2", "-mavx2"])

    def changes(kinds, hint_speedup):
        def judge(_, nests):
            own = {x: 2.0 if "(" in x else hint_speedup for x in nests[0].candidates if x != "1,1"}
            yield Verdict(own, sorted(own, key=lambda x: -own[x]))

        monkeypatch.setattr(RewriteModel, "judge", judge)
        card.write_text(json.dumps(json.loads(card.read_text()) | {"chooses_for": ["AVX2 nests", *kinds]}))
        outcomes = optimize(project, [unit], ModelPolicy(card.parents[1])).outcomes
        chosen = [(x.site.line, y.schedule.is_rewrite, y.speedup) for x in outcomes for y in x.choices]
        return chosen, [str(x.refusal) for x in outcomes if x.site.line == 2 and x.refusal]

    assert changes(["hints"], 3.0) == (
        [(4, False, 3.0)],
        ["a hint for the loop at line 4 is expected to gain more"],
    )
    assert changes(["hints"], 1.5) == changes([], 3.0) == ([(2, True, 2.0)], [])


def test_an_inner_nest_is_preferred_only_if_the_cost_rule_agrees(monkeypatch):
    def judge(_, nests):
        own = dict.fromkeys(nests[0].candidates, 5.0 - 2 * nests[0].features.get("depth", 0))
        yield Verdict(own, [x for x in own if "tile" not in x])

    monkeypatch.setattr(RewriteModel, "judge", judge)
    planes = """void planes(int n, int m, int taps, const float *w, const float *x, float *y) {
      for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
          float s = 0;
          for (int k = 0; k < taps; k++) s += w[k] * x[i * (m + taps) + j + k];
          y[i * m + j] = s;
        }
    }"""
    unit = Unit.from_arguments(write("a.c", planes).resolve(), Path.cwd(), ["-O2", "-mavx2"])
    project = Project(find_clang(CLANG), stored=False, hints=False, rewrites=True)
    outcomes = optimize(project, [unit], ModelPolicy(None)).outcomes
    assert [(x.site.line, y.speedup) for x in outcomes for y in x.choices] == [(2, 4.0)]


def test_a_nests_hints_are_timed_beside_its_rewrites():
    neurovec("measure", write("project/a.c", TOTALS).parent, "--rewrites", "--march", "none", "-o", "m.jsonl")
    (row,) = nest_data.load(Path("m.jsonl"))
    assert row.times.keys() == row.description.candidates.keys() > {*row.estimates, "1,1", "16,1"}
    assert {x.status for x in row.times.values()} == {"timed"}


def test_a_named_model_also_ranks_the_rewrites_that_tune_tries():
    model = shutil.copytree(DEFAULT_MODEL, Path("model").resolve())
    (model / "rewrites" / "card.json").write_text("{}")
    project = Project(find_clang(CLANG), stored=False, rewrites=True)
    unit = Unit.from_arguments(write("a.c", SUMS).resolve(), Path.cwd(), ["-O2"])
    outcomes = optimize(project, [unit], LeaveAlone()).outcomes
    with pytest.raises(NeurovecError, match="a model of rewrites"):
        ModelPolicy(model).loaded().speedups([y for x in outcomes for y in x.candidates])


def test_measuring_stores_no_source_and_resumes():
    command = ("measure", write("project/a.c", SUMS).parent, "--rewrites", "--march", "none", "-o", "m.jsonl")
    assert "Timed 1 more nest " in neurovec(*command).stderr
    (row,) = nest_data.load(Path("m.jsonl"))
    assert (row.nest, row.family, row.sizes) == ("a.c:2", "project", [(64, 40)])
    assert row.times.keys() == row.description.candidates.keys() == row.estimates.keys()
    assert "sums" not in Path("m.jsonl").read_text() and "Timed 0 more nests" in neurovec(*command).stderr
    assert "takes no" in neurovec(*command, "--polly", status=2).stderr
    assert "no such file" in neurovec("measure", "nowhere", "--rewrites", status=2).stderr


def test_tiles_are_timed_against_the_schedule_without_them_beyond_the_cache():
    source = write("project/a.c", TALL.replace("j < m", "j < 2000").replace("* m", "* 2000"))
    neurovec("measure", source.parent, "--rewrites", "--march", "none", "-o", "m.jsonl")
    tiles, whole = nest_data.load(Path("m.jsonl"))
    assert tiles.sizes == [(2000, 1024), (2000, 1500), (2000, 2048)] and tiles.untiled in whole.times
    assert list(tiles.times) == [f"{tiles.untiled} tile(k,{rows})" for rows in (16, 64, 8)]
    assert {x.status for x in tiles.times.values()} == {"timed"} and "tile" not in str(whole.times)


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
    assert reward(loss, tiny=1) == pytest.approx(-reward(gain)) and reward(even, tiny=1) == reward(even)
    description = NestDescription([], {}, {"jam(i,2)": {}})
    first = nest_data.NestRow(
        "a.c:1", "a", "", "", (), "AVX2", 0, None, description, {"jam(i,2)": 2}, [], {"jam(i,2)": gain}
    )
    second = msgspec.structs.replace(first, seed=1, times={"jam(i,2)": loss})
    nests = nest_scores.examples([second, first])
    score = nest_scores.score(nests, nest_scores.by_measuring(nests))
    assert (score.changed, score.harmed) == (1, 1) and score.speedup == pytest.approx(0.5**0.5)
