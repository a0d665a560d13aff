"""A slice of `python -m benchmarks.differential`."""

import sys

import pytest

from tests.support import CLANGS, ROOT, run, x86_only


def totals(*options, status):
    command = [
        sys.executable,
        "-m",
        "benchmarks.differential",
        "--programs",
        1,
        "--csmith",
        0,
        "--hints",
        2,
        "-j1",
        *options,
    ]
    table = run(*command, env={"PYTHONPATH": str(ROOT)}, status=status).stdout
    return list(map(int, table.splitlines()[-1].strip("| ").split(" | ")[1:]))


@pytest.mark.parametrize("seed", [2, 3])
def test_forced_hints_change_no_result(seed):
    cases, hinted, different = totals("--seed", seed, "--loops", 14, *(f"--cc={x}" for x in CLANGS), status=0)
    assert (cases, different) == (14 * 3 * len(CLANGS), 0) and hinted > 0


@x86_only
def test_without_the_legality_checks_they_do():
    assert totals("--seed", 2, "--loops", 14, "--no-gate", f"--cc={CLANGS[0]}", status=1)[2] > 0


def test_a_run_goes_on_from_its_state_until_enough_loops_took_a_hint(tmp_path):
    state = tmp_path / "state"
    options = ["--loops", 6, "--family", "map", f"--cc={CLANGS[0]}", "--state", state]
    first = totals("--until", 1, *options, status=0)
    saved = state.read_text()
    state.write_text(saved + '{"program": "cut sh')
    assert totals("--until", 1, *options, status=0) == first and first[1] > 0
    assert state.read_text() == saved
