"""Measuring and training on a real Ray cluster of two nodes."""

import socket
import sys
from pathlib import Path

import pytest

from neurovec.measure import store
from neurovec.model_store import load_model
from tests.support import CLANGS, ROOT, neurovec, recorded, run_on_loopback, write

TWO_NODES = (sys.executable, ROOT / "tests" / "two_nodes.py")


@pytest.mark.skipif(len(CLANGS) < 2, reason="the nodes are told apart by their clang")
def test_a_lost_node_loses_no_measurement_and_each_result_names_its_machine():
    script = f'#!/bin/sh\n[ "$NODE" = 2 ] && exec {CLANGS[-2]} "$@"\nexec {CLANGS[-1]} "$@"\n'
    write("cc", script).chmod(0o755)
    neurovec("generate", "-n", 12, "--family", "conversion")
    measure = ("measure", "kernels", "-o", "m.jsonl", "--max-lanes", 4, "--march", "none", "--cc", "./cc")
    done = run_on_loopback(*TWO_NODES, "kill", *measure)

    assert "lost a worker" in done.stderr
    assert Path("m.jsonl").read_bytes().startswith(Path("before.jsonl").read_bytes())
    rows = store.load(Path("m.jsonl"))
    assert sorted(row.kernel.name for row in rows) == sorted(
        path.stem for path in Path("kernels").glob("*.c")
    )
    assert {f"clang-{row.setup.clang.partition('.')[0]}" for row in rows} == set(CLANGS[-2:])


def test_training_and_its_search_run_on_the_cluster():
    search = ("--search", 2, "--validate", "gather,selection", "--epochs", 2, "--steps", 4096)
    done = run_on_loopback(*TWO_NODES, "keep", "train", recorded(120), *search)
    best, other = (line.split("|")[1] for line in done.stdout.splitlines() if "hidden_size" in line)
    about = load_model(Path("model")).about
    assert best != other and f"learning_rate {about['config']['learning_rate']:g}," in best
    assert len(about["ppo_mean_reward"].split()) == 1
    assert "SingleAgentEnvRunner" in Path("actors").read_text()


@pytest.mark.parametrize(("address", "message"), [("127.0.0.1:{}", "can't reach"), ("auto", "HOST:PORT")])
def test_a_bad_address_is_refused(address, message):
    neurovec("generate", "-n", 1)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = address.format(not_listening.getsockname()[1])
        assert message in neurovec("measure", "kernels", "--ray-address", address, status=2).stderr
