"""`neurovec passes tune`, and its plans in the wrapper."""

import itertools
import json
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from neurovec.passes.evaluator import Evaluator, Module
from neurovec.passes.features import NAMES
from neurovec.passes.guard import Guard
from neurovec.passes.inputs import find_source
from neurovec.passes.measured import Objective, Request
from neurovec.passes.shrink import Options, shrink
from neurovec.plan import Plan, SizeEntry
from neurovec.recipe import PASSES, Step
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds
from tests.support import CASES, CLANG, CLANGS, interruptible, neurovec, run, write, x86_only

NEW_CLANGS = [name for name in CLANGS if name != "clang-14"]
WRAPPER = Path(sys.executable).with_name("neurovec-cc")
WITH_PLAN = {"NEUROVEC_PLAN": "neurovec-plan.json", "NEUROVEC_CC": CLANG}
TIDY = ("sroa", "early-cse", "instcombine", "simplifycfg")
THROWS = """#include <cstdio>
#include <stdexcept>
#include <vector>
static int at(const std::vector<int> &items, int index) { return items.at(index); }
int main(int argc, char **) {
  std::vector<int> items(3 + argc, 7);
  try { std::printf("%d\\n", at(items, 9)); } catch (const std::out_of_range &) { std::puts("caught"); }
}
"""


@pytest.fixture
def sizes():
    return shutil.copy(CASES / "sizes.c", "sizes.c")


@pytest.fixture
def evaluator():
    with Evaluator(find_clang(CLANG)) as made:
        yield made


def opened(evaluator, text, name="a.c", flags=()):
    source = find_source(evaluator.clang, write(name, text), Builds(None, flags), flags)
    module, reference = Module.with_reference(evaluator, source, Objective.INSTRUCTIONS)
    return module, Guard(reference)


def code_bytes(name):
    rows = (line.split() for line in run("size", "-A", name).stdout.splitlines())
    return sum(int(row[1]) for row in rows if row and row[0].startswith(".text"))


def output_of(name, compiler=CLANG):
    run(compiler, name, "-o", "program")
    return run("./program").stdout


def tune(*arguments, budget=2, cc=CLANG, **options):
    return neurovec("passes", "tune", "--cc", cc, "--budget", budget, *arguments, **options)


@x86_only
@pytest.mark.parametrize("clang", NEW_CLANGS)
def test_the_object_is_smaller_and_the_wrapper_makes_it_again(sizes, clang):
    flags = ["-g", "-fPIC", "-Wall"]
    done = tune(sizes, "-o", "tuned.o", "--", *flags, budget=4, cc=clang)
    command = ["-Oz", *flags, "-MD", "-MF", "sizes.d", "-c", sizes]
    run(clang, *command)
    plain, depfile, expected = code_bytes("sizes.o"), Path("sizes.d").read_text(), output_of("sizes.o")
    assert code_bytes("tuned.o") < plain
    assert f"{code_bytes('tuned.o')} bytes" in done.stdout and f"-Oz's {plain}" in done.stdout
    assert output_of("tuned.o") == expected

    assert run(WRAPPER, *command, env=WITH_PLAN | {"NEUROVEC_CC": clang}).stderr == ""
    assert code_bytes("sizes.o") == code_bytes("tuned.o") and Path("sizes.d").read_text() == depfile
    assert output_of("sizes.o") == expected and ".debug_info" in run("size", "-A", "sizes.o").stdout
    assert json.loads(neurovec("stats", "--format", "json").stdout)["reordered"] == 1


def test_cxx_and_ir_keep_their_behaviour():
    cxx = CLANG.replace("clang", "clang++")
    tune(write("throws.cpp", THROWS), "--", "-std=c++17", budget=3)
    assert output_of("throws.o", cxx) == "caught\n"
    run(CLANG, "-Oz", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "throws.cpp", "-o", "text.ll")
    assert "instructions" in tune("text.ll", "--objective", "instructions", "--plan", "ir.json").stdout
    assert output_of("text.o", cxx) == "caught\n" and not Path("ir.json").exists()


def test_with_nothing_to_gain_the_object_is_that_of_oz():
    Plan(sizes={Path("a.c").resolve(): SizeEntry((Step(TIDY),))}).save(Path("neurovec-plan.json"))
    assert "nothing smaller" in tune(write("a.c", "int one(void) { return 1; }\n"), budget=1).stdout
    run(CLANG, "-Oz", "-c", "a.c", "-o", "plain.o")
    assert Path("a.o").read_bytes() == Path("plain.o").read_bytes()
    assert not Plan.load(Path("neurovec-plan.json")).sizes


@pytest.mark.parametrize("clang", NEW_CLANGS)
def test_every_pass_runs_and_in_any_order_keeps_the_output(sizes, clang):
    run(clang, "-Oz", "-c", sizes)
    expected, source = output_of("sizes.o"), find_source(find_clang(clang), Path(sizes), Builds(None, ()))
    with Evaluator(source.clang) as evaluator:
        module = Module(evaluator, source.first_ir(), Objective.BYTES)
        for seed in range(2):
            shuffled = tuple(random.Random(seed).sample(list(PASSES), len(PASSES)))
            bitcode, _ = module.bitcode((Step((*shuffled, *TIDY)),))
            assert output_of(write("any.o", source.object_from(bitcode))) == expected


def test_a_step_changes_only_its_functions(evaluator):
    module, _ = opened(evaluator, (CASES / "sizes.c").read_text())
    before = module.measure(Request(())).functions
    after = module.measure(Request((Step(TIDY, ("blur",)),))).functions
    assert {name for name in before if before[name] != after[name]} == {"blur"}
    assert module.measure(Request((), "blur", TIDY)).functions == {"blur": after["blur"]}
    module, _ = opened(evaluator, "static int g(int x) { return x / 3; } int f(int x) { return g(x); }")
    for kept in ((), ("g",)):
        assert module.measure(Request((Step(("inline",), never_inline=kept),))).functions.keys() == {
            "f",
            *kept,
        }


def test_the_features_of_a_known_function(evaluator):
    text = "int g(int); int f(int x) { return x > 3 ? g(x + 1) : 0; } int h(void) { return 0; }"
    module, _ = opened(evaluator, text)
    counts = dict(zip(NAMES, module.measure(Request((), "f", ("sroa",), True)).features, strict=True))
    wanted = {"TotalBlocks": 4, "NumEdges": 4, "NumPHIInst": 1, "ArgsPhi": 2, "twoPred": 1, "NumCallInst": 1}
    wanted |= {"returnInt": 1, "binaryConstArg": 1, "UncondBranches": 2, "TotalInsts": 8, "TotalFuncs": 1}
    assert len(counts) == 56 and {name: counts[name] for name in wanted} == wanted
    assert module.features[NAMES.index("TotalFuncs")] == 2


@pytest.mark.parametrize("fault", [signal.SIGSEGV, signal.SIGPROF])
def test_a_crash_or_a_time_out_costs_one_candidate(evaluator, fault):
    module, _ = opened(evaluator, "int f(int x) { return x + 1; }")
    with evaluator.worker() as worker:
        os.kill(worker.process.call(os.getpid), fault)
    assert module.measure(Request((Step(("gvn",)),))) is None
    assert module.measure(Request((Step(("sroa",)),))).size == 2 and module.failures == 1


@pytest.mark.parametrize(
    "text",
    [
        "void nowhere(void); static int off(void) { return 0; } void f(void) { if (off()) nowhere(); }",
        "inline int twice(int x) { return 2 * x; } int f(int x) { return twice(x); }",
        "static double f(double a, double b) { return a * a + b; } double g(void) { return f(0.1, -0.01); }",
    ],
    ids=["a call that must vanish", "a function that must be inlined", "a folded multiply-add"],
)
def test_the_guard_refuses_what_only_oz_makes_right(evaluator, text):
    module, guard = opened(evaluator, text)
    assert guard.cost(module.measure(Request((Step(TIDY),)))) == float("inf")
    assert guard.cost(module.measure(Request((Step((*TIDY, "inline-tidy")),)))) < 5


def test_an_instance_that_oz_defines_stays_defined(evaluator):
    text = "template <class T> int g(T x) { return x / 7 + x / 9 + x / 11 + x / 13 + x / 17 + x / 19; }\n"
    module, guard = opened(evaluator, f"{text}int f(int x) {{ return g(x) + g(x + 1); }}", "a.cpp")
    assert "_Z1gIiEiT_" in guard.reference.measured.functions
    assert "_Z1gIiEiT_" in module.measure(Request((Step((*TIDY, "inline-simplify")),))).functions
    module, guard = opened(evaluator, f"{text}int f(int x) {{ return g(x); }}", "a.cpp")
    assert (
        module.measure(Request((Step((*TIDY, "inline-simplify")),))).functions.keys()
        >= guard.reference.measured.functions.keys()
    )


def test_a_freestanding_program_is_not_given_a_call_of_the_c_library(evaluator):
    text = "void g(int); void f(void) { int table[40] = {0}; g(table[3]); }"
    for flags, is_admitted in (((), True), (("-ffreestanding",), False)):
        module, guard = opened(evaluator, text, flags=flags)
        assert (guard.cost(module.measure(Request(()))) < float("inf")) == is_admitted


@pytest.mark.parametrize("target", ["wasm32", "arm64-apple-macos"])
def test_another_kind_of_object_is_left_to_clang(target):
    done = tune(write("a.c", "int f(int x) { return x / 3; }"), "--", f"--target={target}")
    assert "only ELF" in done.stderr and Path("a.o").stat().st_size


def test_flags_that_loosen_rounding_need_consent():
    path = write("a.c", "float f(float a, float b, float c) { return a * b + c; }")
    assert "needs --fp-reorder" in tune(path, "--", "-ffp-contract=fast").stderr
    assert "--fp-reorder" not in tune(path, "--fp-reorder", "--", "-ffp-contract=fast", budget=0.5).stderr


@pytest.mark.parametrize(
    ("passes", "flags", "warning"),
    [
        (("reg2mem", "inline-tidy", "reg2mem"), ["-c"], "they are stale"),
        (TIDY, ["-c", "-flto"], "can't be under -flto"),
        (TIDY, [], "this file alone, with -c"),
    ],
)
def test_the_wrapper_keeps_the_plain_object_and_says_why(sizes, passes, flags, warning):
    Plan(sizes={Path(sizes).resolve(): SizeEntry((Step(passes),))}).save(Path("neurovec-plan.json"))
    run(CLANG, "-Oz", *flags, sizes, "-o", "plain")
    assert warning in run(WRAPPER, "-Oz", *flags, sizes, "-owrapped", env=WITH_PLAN).stderr
    assert Path("wrapped").read_bytes() == Path("plain").read_bytes()


def test_the_wrapper_passes_errors_on_and_a_plan_names_only_known_passes(sizes):
    Plan(sizes={Path(sizes).resolve(): SizeEntry((Step(TIDY),))}).save(plan := Path("neurovec-plan.json"))
    command = ["-Oz", "-c", sizes, "-Dpush=1"]
    assert run(WRAPPER, *command, env=WITH_PLAN, status=1).stderr == run(CLANG, *command, status=1).stderr
    plan.write_text(plan.read_text().replace("sroa", "print<domtree>"))
    assert "is not a pass that neurovec runs" in run(WRAPPER, "-Oz", "-c", sizes, env=WITH_PLAN).stderr


@x86_only
def test_ctrl_c_keeps_the_best_so_far_and_other_entries(sizes):
    other = {
        Path("other.c").resolve(): SizeEntry((Step(TIDY, ("f",)), Step(("inline",), never_inline=("g",))))
    }
    Plan(sizes=other).save(Path("neurovec-plan.json"))
    command = [sys.executable, "-m", "neurovec", "passes", "tune", "--cc", CLANG, "--budget", "60", sizes]
    with interruptible(command) as process:
        next(line for line in process.stderr if " 0.0% saved" not in line)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert "fewer than -Oz" in process.communicate()[0]
    assert process.returncode == 130 and workers and not any(worker.is_running() for worker in workers)
    entries = Plan.load(Path("neurovec-plan.json")).sizes
    assert len(entries) == 2 and other.items() <= entries.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent.c",), "no such file"),
        (("broken.c",), "broken.c:1"),
        (("broken.ll",), "broken.ll:1"),
        (("notes.txt",), "is not C, C++ or LLVM IR"),
        (("sizes.c", "-o", "broken.c"), "it isn't an object"),
        (("sizes.c", "--plan", "notes.txt"), "is not a plan"),
        (("sizes.c", "--method", "best"), "there is no method 'best'"),
        (("sizes.c", "--knowledge", "notes.txt"), "is not a knowledge base"),
        (("sizes.c", "--", "-fsanitize=address"), "under -fsanitize=address"),
        *([(("sizes.c", "--cc", "clang-14"), "needs clang 19 or later")] * ("clang-14" in CLANGS)),
    ],
)
def test_bad_input_gets_a_clear_message(sizes, arguments, message):
    for name in ("broken.c", "broken.ll", "notes.txt"):
        write(name, "not ( code\n")
    assert message in tune(*arguments, status=2).stderr
    assert Path("broken.c").read_text() == "not ( code\n"


def test_a_file_that_takes_the_whole_budget_to_compile_is_still_searched(evaluator, sizes):
    source = find_source(evaluator.clang, Path(sizes), Builds(None, ()))
    readings, shares = itertools.count(step=100), []
    now = [0]

    def search(driver):
        now.append(now[-1] + 1)
        shares.append(driver.spent())

    def clock():  # Each step of setting up takes 100 s.
        now[:] = now if len(now) > 1 else [next(readings)]
        return now[-1]

    shrink(evaluator, source, Options(search, budget=10), clock)
    assert shares == [pytest.approx(1 / 5)]
