"""Training on a slice of the recorded measurements, with the real Ray."""

import ipaddress
import json
import lzma
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from neurovec.agents import inference
from neurovec.agents.config import TrainingConfig
from neurovec.agents.environment import LoopBandit
from neurovec.agents.model import Model
from neurovec.agents.network import Network, Sizes
from neurovec.choose.choosers import load_model
from neurovec.embeddings.features import Encoded
from neurovec.measure import store
from neurovec.toolchain.clang import find_clang
from neurovec.train import examples
from tests.support import CLANG, ROOT, annotate, neurovec, run, write

RECORDED = ROOT / "benchmarks" / "data" / "synthetic.jsonl.xz"


def recorded(count):
    with lzma.open(RECORDED) as stream:
        return write("m.jsonl", b"".join(next(stream) for _ in range(count)))


@pytest.fixture
def loops():
    return list(examples.examples(find_clang(CLANG), examples.usable(store.load(recorded(30)))))


@pytest.fixture
def table(loops):
    return examples.reward_table(loops, load_model(None).vocabulary)


def test_numpy_matches_torch(loops, table):
    model = load_model(None)
    results = examples.results_table(loops, model.vocabulary, table)
    networks = [
        (model.bandit.policy, table.loops),
        *((judge, results.loops) for judge in model.bandit.judges),
    ]
    for weights, inputs in networks:
        sizes = Sizes(model.vocabulary.size, inputs.features.shape[-1], inputs.actions.shape[-1])
        network = Network(sizes, TrainingConfig(**model.about["config"])).eval()
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        expected = network(Encoded(*map(torch.from_numpy, inputs))).detach().numpy()
        assert expected.std() > 0.1
        np.testing.assert_allclose(inference.forward(weights, inputs), expected, rtol=1e-3, atol=1e-3)


def test_a_masked_action_is_never_proposed(loops):
    model, descriptions = load_model(None), [each.description for each in loops]
    first = model.propose(descriptions, [each.allowed(True) for each in loops])
    assert any(first)
    rest = [set(each.allowed(True)) - set(hints) for each, hints in zip(loops, first, strict=True)]
    second = model.propose(descriptions, rest)
    assert all(set(hints) <= allowed for hints, allowed in zip(second, rest, strict=True))


def test_the_judges_refuse_a_hint_that_compiles_to_longer_code(loops):
    def bloated(code):
        return replace(code, instructions={kind: 4 * count for kind, count in code.instructions.items()})

    trials = [(each.description, each.allowed(True)[0], bloated(each.description.code)) for each in loops]
    assert not any(estimate.is_confident for estimate in load_model(None).judge(trials))


def test_an_episode_is_one_step_with_the_measured_reward(table):
    bandit = LoopBandit(table)
    observation, _ = bandit.reset(seed=0)
    row = int(np.random.default_rng(0).integers(len(table)))
    assert observation[-table.allowed.shape[1] :].tolist() == table.allowed[row].tolist()
    action = int(np.abs(table.rewards[row]).argmax())
    assert bandit.step(action)[1:3] == (table.rewards[row, action], True)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_ppo_learns_from_nothing_and_ray_stays_on_loopback():
    command = [sys.executable, "-m", "neurovec", "train", recorded(60), "-o", "model", "--epochs", 2]
    command += ["--no-warm-start", "--steps", 24000, "--hold-out", "gather"]
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmsg", "-o", "trace"]
    isolate = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    can_isolate = shutil.which("unshare") and run(*isolate, "true", status=None).returncode == 0
    done = run(*(isolate if can_isolate else []), *trace, *command)

    found = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', Path("trace").read_text())
    assert found and all(ipaddress.ip_address(address).is_loopback for address in found), set(found)
    assert "| held out |" in done.stdout and "WARNING" not in done.stderr
    about = Model.load(Path("model")).about
    rewards = [float(reward) for reward in about["ppo_mean_reward"].split()]
    assert rewards[-1] > rewards[0] + 0.1
    assert "gather" not in about["families"].split()
    assert annotate(write("a.c"), "--model", "model", hint=None)["loops"]


@pytest.mark.parametrize("machine", ["other", "indifferent"])
def test_an_adapted_model_is_kept_only_if_it_is_better(machine):
    def on_this_machine(hint, outcome):
        """On the other one, scalar code takes half the time. On the indifferent one, no hint matters."""
        time = 500 if machine == "other" and hint.width == 1 else 1000
        return replace(outcome, choose=(time,), score=(time,)) if outcome.status == "timed" else outcome

    for row in store.load(recorded(400)):
        outcomes = {hint: on_this_machine(hint, each) for hint, each in row.outcomes.items()}
        store.append(Path("changed.jsonl"), replace(row, outcomes=outcomes))
    done = neurovec("train", "changed.jsonl", "--from", "default", "--steps", 0, status=None)
    assert "| Before |" in done.stdout
    assert (done.returncode, Path("model/card.json").exists()) == (
        (0, True) if machine == "other" else (1, False)
    )


def test_a_budget_measures_the_users_loops_beside_generated_ones():
    write("src/a.c")
    arguments = ("--from", "default", "--budget", 20, "--code", "src", "--march", "none", "--steps", 0)
    neurovec("train", *arguments, status=None)
    families = [row.kernel.family for row in store.load(Path("model/measurements.jsonl"))]
    assert "src" in families


def test_measurements_from_two_machines_are_not_mixed():
    rows = [json.loads(line) for line in recorded(20).read_text().splitlines()]
    write("other.jsonl", "".join(json.dumps(row | {"cpu": "another"}) + "\n" for row in rows))
    assert "mix machines" in neurovec("train", "m.jsonl", "other.jsonl", status=2).stderr
