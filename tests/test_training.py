"""Training on a slice of the recorded measurements, with the real Ray."""

import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from neurovec.agents import inference
from neurovec.agents.config import TrainingConfig
from neurovec.agents.environment import LoopBandit
from neurovec.agents.network import Network, Sizes
from neurovec.embeddings.description import ANY_CPU
from neurovec.embeddings.features import Encoded
from neurovec.measure import store
from neurovec.measure.record import Outcome, merged
from neurovec.model_store import load_model, save_model
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.factors import SCALAR
from neurovec.train import examples, fit, tables
from neurovec.train.adapt import Adaptation
from neurovec.train.score import bandit_choices, score
from neurovec.train.stored_config import config_of
from tests.support import CLANG, annotate, neurovec, recorded, run_on_loopback, write, x86_only


def on_machine(row, cpu, scalar_time):
    """A made-up CPU, on which the only thing that matters is whether code is scalar."""

    def timed(hint, outcome):
        times = (scalar_time if hint.factors.width == 1 else 1000,)
        return replace(outcome, choose=times, score=times) if outcome.status == "timed" else outcome

    outcomes = {hint: timed(hint, outcome) for hint, outcome in row.outcomes.items()}
    return replace(row, setup=replace(row.setup, cpu=cpu), outcomes=outcomes)


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    rows = store.load(recorded(30, name=tmp_path_factory.mktemp("recorded") / "m.jsonl"))
    return list(examples.examples(find_clang(CLANG), examples.usable(rows)))


@pytest.fixture
def table(loops):
    return tables.reward_table(loops, load_model(None).vocabulary, TrainingConfig())


def test_numpy_matches_torch(loops, table):
    model = load_model(None)
    results = tables.results_table(loops, model.vocabulary, table)
    networks = [
        (model.bandit.policy, table.loops),
        *((critic, results.loops) for critic in model.bandit.critics),
    ]
    for weights, inputs in networks:
        sizes = Sizes(model.vocabulary.size, inputs.features.shape[-1], inputs.actions.shape[-1])
        network = Network(sizes, config_of(model)).eval()
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        expected = network(Encoded(*map(torch.from_numpy, inputs))).detach().numpy()
        assert expected.std() > 0.1
        np.testing.assert_allclose(inference.forward(weights, inputs), expected, rtol=1e-3, atol=1e-3)


def test_a_masked_action_is_never_proposed(loops):
    model, descriptions = load_model(None), [loop.description for loop in loops]
    first = model.propose(descriptions, [loop.allowed(True) for loop in loops])
    assert any(first)
    rest = [set(loop.allowed(True)) - set(hints) for loop, hints in zip(loops, first, strict=True)]
    second = model.propose(descriptions, rest)
    assert all(set(hints) <= allowed for hints, allowed in zip(second, rest, strict=True))


def test_the_critics_refuse_a_hint_that_compiles_to_longer_code(loops):
    def bloated(code):
        return replace(code, instructions={kind: 4 * count for kind, count in code.instructions.items()})

    trials = [(loop.description, loop.allowed(True)[0], bloated(loop.description.code)) for loop in loops]
    assert not any(estimate.is_confident for estimate in load_model(None).review(trials))


def test_an_episode_is_one_step_with_the_measured_reward(table):
    bandit = LoopBandit(table)
    observation, _ = bandit.reset(seed=0)
    row = int(np.random.default_rng(0).integers(len(table)))
    assert observation[-table.allowed.shape[1] :].tolist() == table.allowed[row].tolist()
    action = int(np.abs(table.rewards[row]).argmax())
    assert bandit.step(action)[1:3] == (table.rewards[row, action], True)


def test_ppo_learns_from_nothing_and_ray_stays_on_loopback():
    command = [sys.executable, "-m", "neurovec", "train", recorded(60), "-o", "model", "--epochs", 2]
    done = run_on_loopback(*command, "--no-warm-start", "--steps", 24000, "--hold-out", "gather")
    assert "| held out, on Intel" in done.stdout and "WARNING" not in done.stderr
    about = load_model(Path("model")).about
    rewards = [float(reward) for reward in about["ppo_mean_reward"].split()]
    assert rewards[-1] > rewards[0] + 0.1
    assert "gather" not in about["families"].split()
    assert annotate(write("a.c"), "--model", "model", hint=None)["loops"]


def test_an_interrupted_training_goes_on_from_its_checkpoint(loops):
    config = TrainingConfig(epochs=2, ppo_steps=0)
    checkpoint, steps = fit.checkpoint_in(Path.cwd(), config), []

    def stop_after_two_critics():
        steps.append(None)
        if len(steps) == 5:
            raise KeyboardInterrupt

    trainer = fit.Trainer(config, stop_after_two_critics, checkpoint)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(loops)
    assert not fit.checkpoint_in(Path.cwd(), replace(config, seed=1)).has_begun
    save_model(trainer.train(loops), Path("resumed"))
    assert len(steps) == fit.step_count(config) + 1
    save_model(fit.Trainer(config).train(loops), Path("whole"))
    assert Path("resumed/card.json").read_text() == Path("whole/card.json").read_text()


def test_live_training_measures_only_what_it_tries_and_resumes():
    neurovec("generate", "-n", 13, "--family", "conversion")
    command = ["train", "--live", "kernels", "--march", "none", "--steps", "512", "--epochs", "1"]
    with subprocess.Popen([sys.executable, "-m", "neurovec", *command], stderr=subprocess.DEVNULL) as first:
        while not any(Path("model").glob("*-ppo.*checkpoint")):
            assert first.poll() is None
            time.sleep(0.05)
        first.terminate()
    assert "Resuming from the checkpoint" in neurovec(*command).stderr

    rows = store.load(Path("model/measurements.jsonl"))
    tried = Counter((row.kernel.name, hint) for row in rows for hint in row.outcomes)
    assert set(tried.values()) == {1} and len(tried) > 50
    assert any(row.untried for row in merged(rows))
    rewards = load_model(Path("model")).about["ppo_mean_reward"].split()
    assert len(rewards) == 2 and np.isfinite(list(map(float, rewards))).all()
    assert not any(Path("model").glob("*checkpoint"))


def test_the_reward_can_weigh_code_size_and_compile_time(loops):
    code = loops[0].description.code
    outcome = Outcome(
        "timed", (500,), (500,), code=replace(code, setup=code.setup + code.size), compile_time=4000
    )
    weights = ({}, {"size_weight": 0.1}, {"compile_weight": 0.1})
    rewards = [tables.reward(loops[0], outcome, TrainingConfig(**chosen)) for chosen in weights]
    assert rewards == pytest.approx([0.5, 0.4, 0.3])
    assert "--compile-times" in neurovec("train", recorded(30), "--compile-weight", 0.1, status=2).stderr


def test_a_near_duplicate_of_a_training_loop_is_not_scored(loops):
    def renamed(loop, family):
        row = loop.measurement
        return replace(loop, measurement=replace(row, kernel=replace(row.kernel, family=family)))

    copies = [renamed(loops[0], "trained"), renamed(loops[0], "held"), *[renamed(loops[1], "held")] * 2]
    elsewhere = replace(copies[1], description=replace(loops[0].description, isa="another"))
    assert examples.split([loops[0], *copies, elsewhere], {"held"}) == ([loops[0]], [copies[2]])


@pytest.mark.parametrize("machine", ["other", "indifferent"])
def test_an_adapted_model_is_kept_only_if_it_is_better(machine):
    for row in store.load(recorded(100)):
        store.append(Path("changed.jsonl"), on_machine(row, machine, 500 if machine == "other" else 1000))
    done = neurovec("train", "changed.jsonl", "--from", "default", "--steps", 0, "--epochs", 10, status=None)
    assert "| Before |" in done.stdout
    assert (done.returncode, Path("model/card.json").exists()) == (
        (0, True) if machine == "other" else (1, False)
    )


@x86_only
def test_a_budget_measures_the_users_loops_beside_generated_ones_and_trains():
    """One worker takes the user's loop first, however little a slow machine gets done."""
    write("src/a.c")
    arguments = ("--from", "default", "--budget", 3, "--code", "src", "--march", "none", "-j", 1)
    done = neurovec("train", recorded(60), *arguments, "--steps", 1, "--epochs", 1, status=None)
    assert done.returncode in (0, 1) and "| After |" in done.stdout, done.stderr
    assert "src" in [row.kernel.family for row in store.load(Path("model/measurements.jsonl"))]


def test_a_faster_model_that_harms_more_loops_is_not_better(loops):
    before = score(loops, [None] * len(loops), False)
    assert Adaptation(None, before, replace(before, speedup=1.5)).is_better
    assert not Adaptation(None, before, replace(before, speedup=1.5, harmed=1)).is_better


def test_each_cpu_keeps_its_own_rewards():
    """Two CPUs run the same loops. Scalar code takes half the time on one, and twice it on the other."""
    rows = examples.usable(store.load(recorded(80)))
    rows = [on_machine(row, cpu, time) for row in rows for cpu, time in (("likes", 500), ("hates", 2000))]
    loops = [loop for loop in examples.examples(find_clang(CLANG), rows) if SCALAR in loop.allowed(False)]
    model = fit.Trainer(TrainingConfig(epochs=40, critics=1, ppo_steps=0)).train(loops)

    def hinted_share(cpu):
        placed = [loop.on(cpu) for loop in loops]
        return np.mean([bool(choice) for choice in bandit_choices(model, placed, False)])

    assert hinted_share("likes") > 0.8
    assert max(map(hinted_share, ("hates", "unknown", ANY_CPU))) < 0.1


def test_measurements_from_two_versions_of_clang_are_not_mixed():
    rows = [json.loads(line) for line in recorded(20).read_text().splitlines()]
    write("other.jsonl", "".join(json.dumps(row | {"clang": "22.1.0"}) + "\n" for row in rows))
    assert "mix clang 19 and 22" in neurovec("train", "m.jsonl", "other.jsonl", status=2).stderr
