"""Measuring runs real kernels. No test asserts a speed."""

import contextlib
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from neurovec.agents.config import TrainingConfig
from neurovec.analysis.risks import Risks
from neurovec.cpu import cpu_name, target_flag
from neurovec.errors import NeurovecError
from neurovec.loop_gen.kernel import FUNCTION_MARK, MAX_TRIP_COUNT, MAX_WINDOW, Buffer, Kernel
from neurovec.measure import kernel_folder, kernels, store, variants
from neurovec.measure.limits import run_limited
from neurovec.measure.placement import placed_names, with_placements
from neurovec.measure.record import Measurement, Outcome, Setup, merged
from neurovec.model_store import load_model
from neurovec.toolchain.clang import find_clang
from neurovec.train import examples, tables
from neurovec.transform import schedule as schedules
from neurovec.transform import subject as subjects
from neurovec.transform.schedule import Schedule
from tests.quick.unroll import Unroll
from tests.support import CLANG, behaviour, neurovec, run, write


def kernel(body, type_="uint32_t", result="void", name="by_hand"):
    signature = f"{result} kernel({type_} *y, int n)"
    return Kernel(
        name=name,
        family="by_hand",
        source=f"#include <stdint.h>\n{FUNCTION_MARK}{signature} {{\n{body}\n}}\n",
        signature=signature,
        arguments=("y + at", "n"),
        result=result,
        buffers=(Buffer("y", type_, MAX_WINDOW + MAX_TRIP_COUNT + 64, 1, 100, written=True),),
    )


@pytest.fixture
def measure(harness):
    def measured(subject, *scope):
        clang = find_clang(CLANG)
        setup = Setup(cpu_name(), clang.version, ("-O3",))
        return kernels.measure_kernel(clang, kernels.Job(subject, setup, None, *scope), harness)

    return measured


def only(*hints):
    return kernels.Scope(frozenset(map(Schedule.parse, hints)))


def is_agent(process):
    with contextlib.suppress(psutil.Error):
        return "agent" in " ".join(process.cmdline()[:3]).lower()


WITHOUT_RAY = "import sys\nsys.modules['ray'] = None\n"
SCALE = "for (int i = 0; i < n; i++) y[i] *= 3;"


def test_the_reward_is_the_share_of_time_saved():
    assert Outcome("timed", (500, 1000), (500, 1000)).reward == 0.25
    assert Outcome("timed", (2000,), (2000,)).reward == -1
    assert Outcome("slow-compile").reward == Outcome("wrong-output").reward == -9
    assert Outcome("ignored").reward == 0


def test_brute_force_chooses_on_one_half_and_is_scored_on_the_other():
    outcomes = {
        Schedule.parse("2,1"): Outcome("timed", (500,), (1200,)),
        Schedule.parse("4,1"): Outcome("timed", (900,), (900,)),
    }
    measured = Measurement(kernel(SCALE), Setup("", "", ()), outcomes=outcomes)
    assert measured.time(measured.best(), "score") == 1.2


def test_every_allowed_hint_is_measured_and_stored(measure):
    measured = measure(kernel(SCALE))
    assert len(measured.outcomes) == 40  # Two of the 42 are what LLVM does anyway.
    assert Schedule.of_factors(measured.llvm) not in measured.outcomes
    assert {outcome.status for outcome in measured.outcomes.values()} <= {"timed", "slow-compile"}
    assert len(measured.outcomes[Schedule.parse("2,1")].score) == len(measured.control.score) == 4
    store.append(Path("m.jsonl"), measured)
    assert store.load(Path("m.jsonl")) == [measured]


def test_a_new_transform_is_measured_and_stored_and_kept_from_the_bandit(measure, monkeypatch):
    monkeypatch.setattr(schedules, "TRANSFORMS", [*schedules.TRANSFORMS, Unroll])
    hint, unrolled = Schedule.parse("2,1"), Schedule([Unroll(3)])
    measured = measure(kernel(SCALE), kernels.Scope(frozenset([hint, unrolled])))
    assert measured.outcomes[unrolled].status == "timed"
    assert measured.outcomes[unrolled].code != measured.code
    fastest = replace(measured.outcomes[unrolled], choose=(1,) * 4)
    measured = replace(measured, outcomes=measured.outcomes | {unrolled: fastest})
    store.append(Path("m.jsonl"), measured)
    assert store.load(Path("m.jsonl")) == [measured] and measured.best() == unrolled
    (example,) = examples.examples(find_clang(CLANG), [measured])
    assert list(example.outcomes) == [hint.factors] and example.best(True) in (None, hint.factors)
    vocabulary = load_model(None).vocabulary
    example = replace(example, description=replace(example.description, cpu=vocabulary.costs.cpus[0]))
    assert tables.reward_table([example], vocabulary, TrainingConfig()).allowed.sum() == 2


def test_reordering_hints_are_recorded_apart(measure):
    measured = measure(
        kernel("float s = 0;\nfor (int i = 0; i < n; i++) s += y[i];\nreturn s;", "float", "float"),
        only("4,1"),
    )
    assert (
        measured.outcomes[Schedule.parse("4,1")].reorders
        and measured.outcomes[Schedule.parse("4,1")].status == "timed"
    )


@pytest.mark.skipif(CLANG != "clang-19", reason="needs a clang that miscompiles")
def test_a_wrong_output_is_a_penalty(measure, monkeypatch):
    monkeypatch.setattr(subjects, "assess", lambda *_: Risks())
    outcomes = measure(
        kernel("for (int i = 0; i < n; i++) y[i + 4] = y[i] + 1;"), only("4,4", "2,1")
    ).outcomes
    assert outcomes[Schedule.parse("4,4")].status == "wrong-output"
    assert outcomes[Schedule.parse("2,1")].status == "timed"


def test_a_slow_compile_is_a_penalty(measure, monkeypatch):
    monkeypatch.setattr(variants, "SLOW_COMPILE_FACTOR", 0.01)
    assert {outcome.reward for outcome in measure(kernel(SCALE)).outcomes.values()} == {-9}


def test_a_kernel_may_have_a_table_and_a_function_of_its_own(measure):
    own = "static const int steps[4] = {3, 1, 4, 1};\n"
    own += "__attribute__((noinline)) static int f(int n) { return steps[n & 3]; }\n"
    subject = kernel("int k = f(n);\n" + SCALE.replace("3", "k"))
    measured = measure(replace(subject, source=own + subject.source), only("2,1"))
    assert measured.outcomes[Schedule.parse("2,1")].status == "timed"


def test_a_kernel_that_crashes_is_skipped(measure):
    assert (
        "crashed" in measure(kernel("for (int i = 0; i < n; i++) y[i * 4000000L] *= 3;"), only("2,1")).skipped
    )


def test_children_are_limited_in_time_and_memory():
    assert run_limited([sys.executable, "-c", "while True: pass"], 0.2).timed_out
    assert "MemoryError" in run_limited([sys.executable, "-c", "bytearray(6 << 30)"], 20).stderr


def test_each_copy_of_a_function_starts_elsewhere_in_a_cache_line():
    source = write(
        "a.c", "float f(float x) { return x * 1.7f; }\nfloat unused(float x) { return x * 3.1f; }\n"
    )
    assembly = run(CLANG, "-O2", "-g", "-falign-functions=64", "-S", source, "-o", "-").stdout
    names = placed_names("f")
    shows = "".join(f'printf("%d %.1f\\n", (int)((long){name} % 64), {name}(10));' for name in names)
    main = (
        f"#include <stdio.h>\nfloat {', '.join(f'{name}(float)' for name in names)};\nint main() {{{shows}}}"
    )
    placed = write("placed.s", with_placements([assembly], {"f"}, {"unused"}))
    assert behaviour(CLANG, write("main.c", main), placed) == (0, "0 17.0\n16 17.0\n32 17.0\n48 17.0\n")


@pytest.mark.skipif(CLANG != "clang-19", reason="needs Polly")
def test_a_later_run_adds_just_what_is_missing():
    kernel_folder.save([kernel(SCALE)], Path("kernels"))
    neurovec("measure", "kernels", "--max-lanes", 2)
    neurovec("measure", "kernels", "--max-lanes", 4, "--polly")
    first, second = rows = store.load(Path("measurements.jsonl"))
    assert {hint.growth for hint in first.outcomes} == {1, 2} and {
        hint.growth for hint in second.outcomes
    } == {4}
    (both,) = merged(rows)
    assert len(both.outcomes) + len(both.untried) == 40 and both.polly.status == "timed"


def test_compile_times_are_recorded_when_asked_for(measure):
    scope = kernels.Scope(frozenset([Schedule.parse("2,1"), Schedule.parse("4,1")]), compile_times=True)
    assert [outcome.compile_time > 0 for outcome in measure(kernel(SCALE), scope).outcomes.values()] == [
        True
    ] * 2


@pytest.mark.parametrize("has_ray", [True, False])
def test_a_killed_run_resumes_and_leaves_no_worker(has_ray, monkeypatch):
    if not has_ray:
        monkeypatch.setenv("PYTHONPATH", str(write("site/sitecustomize.py", WITHOUT_RAY).parent.absolute()))
    kernel_folder.save([kernel(SCALE.replace("3", str(n)), name=f"k{n}") for n in (3, 5, 7)], Path("kernels"))
    output, command = Path("m.jsonl"), ["measure", "kernels", "-o", "m.jsonl", "-j", "1", "--max-lanes", "8"]
    first = psutil.Popen([sys.executable, "-m", "neurovec", *command], stderr=subprocess.DEVNULL)
    while not (output.exists() and output.read_bytes().endswith(b"\n")):
        assert first.poll() is None
        time.sleep(0.02)
    workers = first.children(recursive=True)
    assert ("raylet" in [child.name() for child in first.children()]) == has_ray
    agents = [child for child in workers if is_agent(child)]
    first.kill()
    first.wait()
    for agent in agents:  # They spend a minute on reporting Ray's death before they exit.
        with contextlib.suppress(psutil.NoSuchProcess):
            agent.kill()
    _, alive = psutil.wait_procs(workers, timeout=30)
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    finished = output.read_bytes()
    output.write_bytes(finished + finished[:100])  # As if the kill had come in mid-line.

    done = neurovec(*command)
    assert "Resuming" in done.stderr and "A/A control" in done.stderr
    assert output.read_bytes().startswith(finished)
    rows = store.load(output)
    assert sorted(row.kernel.name for row in rows) == ["k3", "k5", "k7"]
    assert {row.setup for row in rows} == {
        Setup(cpu_name(), find_clang(CLANG).version, ("-O3", target_flag("native")))
    }


@pytest.mark.parametrize(
    ("text", "message"), [("notes\n", "m.jsonl:1: not a measurement"), ('{"version":99}\n', "newer neurovec")]
)
def test_another_file_is_refused(text, message):
    with pytest.raises(NeurovecError, match=message):
        store.load(write("m.jsonl", text))
