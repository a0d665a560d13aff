"""`neurovec passes learn`, `train`, `evaluate` and `exhaustive`."""

import itertools
import random
import shutil
import sys
from pathlib import Path

import pytest

from neurovec.passes.evaluator import Evaluator, Module
from neurovec.passes.exhaustive import PASSES, exhaust
from neurovec.passes.genetic import GUIDED, UNGUIDED, Evolution
from neurovec.passes.inputs import find_source
from neurovec.passes.knowledge import DEFAULT_KNOWLEDGE, Knowledge
from neurovec.passes.measured import Objective, Request
from neurovec.recipe import Step
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds
from tests.support import CASES, CLANG, LOOP, SUM, neurovec, run_on_loopback, write


@pytest.fixture
def corpus():
    write("corpus/loop.c", LOOP), write("corpus/sum.c", SUM), write("corpus/broken.c", "(")
    shutil.copy(CASES / "sizes.c", "corpus")
    return "corpus"


def source_of(path):
    return find_source(find_clang(CLANG), Path(path), Builds(None, ()))


def test_what_is_learnt_is_true_and_a_search_can_use_it(corpus):
    done = neurovec("passes", "learn", corpus, "--cc", CLANG, "--prototypes", 2, "--candidates", 4)
    assert "broken.c:1" in done.stderr and "from 3 programs" in done.stderr
    knowledge = Knowledge.load(Path("knowledge.json"))
    assert min(knowledge.behaviours["gvn"]) >= 0 > max(knowledge.behaviours["reg2mem"])
    assert knowledge.groups["inline-tidy"] != knowledge.groups["reg2mem"] and any(knowledge.synergy.values())
    assert [len(knowledge.sequences[objective]) for objective in Objective] == [2, 2]
    neurovec("passes", "tune", "corpus/sum.c", "--cc", CLANG, "--budget", 1, "--knowledge", "knowledge.json")


def test_the_elbow_is_where_the_curve_flattens():
    from neurovec.passes.learn import elbow

    assert elbow([100, 55, 12, 10, 9, 8]) == 2


def test_guidance_beats_none_for_the_same_number_of_candidates():
    source, knowledge, best = source_of(CASES / "sizes.c"), Knowledge.load(DEFAULT_KNOWLEDGE), {}
    with Evaluator(source.clang) as evaluator:
        module = Module(evaluator, source.first_ir(), Objective.INSTRUCTIONS)
        for guidance in (GUIDED, UNGUIDED):
            tried = []

            def sizes(sequences, tried=tried):
                tried += [module.measure(Request((Step(passes),))).size for passes in sequences]
                return tried[-len(sequences) :]

            search = Evolution(
                knowledge, knowledge.prototype(module.features), sizes, random.Random(0), guidance
            )
            search.run(knowledge.nearest_first("instructions", module.features), lambda x=tried: len(x) < 30)
            best[guidance] = min(tried)
    assert best[GUIDED] < best[UNGUIDED]


def test_the_environment_follows_gymnasium_and_the_papers_reward():
    from gymnasium.utils.env_checker import check_env

    from neurovec.passes.environment import FunctionPasses
    from neurovec.passes.policy import ACTIONS

    source = source_of(write("loop.c", LOOP))
    with FunctionPasses(source.clang, [source.first_ir()]) as environment:
        check_env(environment, skip_render_check=True)
        environment.reset(seed=0)
        steps = [environment.step(ACTIONS.index("sroa")) for _ in range(45)]
        environment.reset(seed=0)
        cycles = [environment.step(ACTIONS.index(name))[1] for name in ("sroa", *("reg2mem", "sroa") * 4)]
    assert sum(cycles) <= steps[0][1] + 1e-9
    assert 0.5 < steps[0][1] <= 1.5 and steps[1][1] == 0
    assert [step[2] for step in steps] == [False] * 44 + [True]
    assert steps[1][0][56 + ACTIONS.index("sroa")] > steps[0][0][56 + ACTIONS.index("sroa")] > 0


def test_a_policy_is_trained_on_ray_and_then_searches():
    write("corpus/loop.c", LOOP)
    train = ["passes", "train", "corpus", "--cc", CLANG, "--episodes", 1, "-j", 1]
    run_on_loopback(sys.executable, "-m", "neurovec", *train)
    assert sorted(path.name for path in Path("policy").iterdir()) == ["card.json", "weights.safetensors"]
    search = ["passes", "tune", "corpus/loop.c", "--cc", CLANG, "--budget", 1, "--method", "ppo"]
    neurovec(*search, "--policy", "policy")
    write("policy/weights.safetensors", "damaged")
    assert "don't match" in neurovec(*search, "--policy", "policy", status=2).stderr


def test_evaluate_runs_every_method_once():
    command = ["passes", "evaluate", "--cc", CLANG, "--objective", "instructions", "--budget", 0.3]
    table = neurovec(*command, CASES / "sizes.c").stdout
    rows = Path("pass-results.jsonl").read_text()
    assert len(rows.splitlines()) == 9 and "`guided-no-mutation`" in table and "`ppo`" in table
    assert neurovec(*command, CASES / "sizes.c", "--chart", "chart.png").stdout == table
    assert Path("pass-results.jsonl").read_text() == rows and Path("chart.png").stat().st_size > 1000
    assert neurovec(*command).stdout == table


def test_pruning_loses_nothing_against_trying_every_sequence():
    source = source_of(write("two.c", LOOP + SUM))
    with Evaluator(source.clang) as evaluator:
        module = Module(evaluator, source.first_ir(), Objective.INSTRUCTIONS)
        best = exhaust(module, 2, lambda *_: None)
        every = [module.measure(Request((Step(passes),))) for passes in itertools.product(PASSES, repeat=2)]
    assert best.module.size == min(measured.size for measured in every) and best.visited < len(every)
    assert best.functions["sum"].size == min(measured.functions["sum"] for measured in every)
    assert (
        "Each function its own"
        in neurovec("passes", "exhaustive", "two.c", "--length", 1, "--cc", CLANG).stdout
    )
