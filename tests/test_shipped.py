"""What a user installs: the wheel, the default model, `doctor` and the demo."""

import json
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from neurovec.embeddings.description import ANY_CPU
from neurovec.measure import store
from neurovec.model_store import load_model, save_model
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.clang import find_clang
from neurovec.train import examples
from neurovec.train.score import bandit_choices
from tests.support import CLANG, ROOT, annotate, hinted, neurovec, recorded, run, write, x86_only


def test_the_wheel_holds_every_file_and_annotates_without_the_training_stack():
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "benchmarks")
    shutil.copytree(ROOT, "checkout", symlinks=True, ignore=ignored)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "checkout")
    (wheel,) = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info" not in name}
        archive.extractall("site")
    shutil.copytree("checkout/neurovec", "expected/neurovec")
    files = (path for path in Path("expected").rglob("*") if path.is_file())
    assert names == {str(path.relative_to("expected")) for path in files}

    for name in ("torch", "ray", "gensim"):
        write(f"site/{name}.py", "raise ImportError('not installed')")
    environment = {"PYTHONPATH": str(Path("site").absolute())}
    where = run(sys.executable, "-c", "import neurovec.agents as a; print(a.__file__)", env=environment)
    assert where.stdout.startswith(environment["PYTHONPATH"])
    assert annotate(write("a.c"), hint=None, env=environment)["loops"]


def test_the_default_model_covers_three_targets():
    about = load_model(None).about
    assert about["real_loops"] >= 1000
    for machine in about["measured_on"]:
        assert machine["loops_by_flags"].keys() >= {"-O3", "-O3 -march=x86-64-v3", "-O3 -march=native"}


def test_the_model_is_more_cautious_on_a_cpu_that_it_does_not_know():
    model, rows = load_model(None), examples.usable(store.load(recorded(200)))
    loops = list(examples.examples(find_clang(CLANG), rows))

    def hinted_on(cpu):
        placed = [each.on(cpu) for each in loops]
        return sum(map(bool, bandit_choices(model, placed, True)))

    assert 0 < hinted_on("another") < hinted_on(ANY_CPU) < hinted_on(loops[0].description.cpu)


@x86_only
def test_annotate_says_how_to_adapt_a_model_from_another_cpu():
    model = load_model(None)
    costs = replace(model.vocabulary.costs, cpus=("one", "two"))
    coverage = dict.fromkeys(costs.cpus, model.vocabulary.isas)
    moved = replace(model, coverage=coverage, vocabulary=replace(model.vocabulary, costs=costs))
    save_model(moved, Path("model"))
    arguments = (write("a.c"), "--model", "model", "--check")
    assert "train --from default" in neurovec("annotate", *arguments, status=None).stderr
    assert "train --from default" not in neurovec("annotate", *arguments, "--any-cpu", status=None).stderr


@x86_only
def test_the_model_hints_some_loops_and_leaves_others():
    shutil.copytree(ROOT / "examples" / "camera", "camera")
    report = annotate("camera", hint=None)
    assert hinted(report)
    assert any("isn't confident" in (loop["reason"] or "") for loop in report["loops"])


@x86_only
def test_the_model_gives_no_hint_that_would_lose_at_another_size():
    def judged(march, *loops):
        head = "(float *restrict y, const float *x, double *restrict d, const short *s, long n)"
        write("a.c", "".join(f"void f{number}{head} {{ {loop} }}\n" for number, loop in enumerate(loops)))
        return annotate("a.c", "--any-cpu", "--", "-O3", f"-march={march}", hint=None)["loops"]

    widen = "for (int i = 0; i < %s; i++) d[i] = s[i];"
    fixed, unknown = judged("x86-64", widen % 4096, widen % "n")
    assert fixed["hints"] and "lose on short ones" in unknown["reason"]
    column = "for (int i = 0; i < 256; i++) y[i] = x[i * %s] * 2;"
    columns = judged("icelake-server", column % 20, column % 1024, column % "n")
    assert [any(x["vf"] == 1 for x in loop["hints"]) for loop in columns] == [True, False, False]


def test_the_model_leaves_an_unknown_instruction_set_alone():
    report = annotate(write("a.c"), "--", "-O2", "--target=aarch64-linux-gnu", hint=None)
    assert [loop["reason"] for loop in report["loops"]] == ["the model wasn't trained for NEON"]
    assert "annotate --measure" in report["notes"][0]


@pytest.mark.parametrize("damage", ["weights", "card", "version"])
def test_a_bad_model_is_refused(damage):
    model = shutil.copytree(DEFAULT_MODEL, Path("model"))
    card = json.loads((model / "card.json").read_text())
    name, text, message = {
        "weights": ("weights.safetensors", "cut short", "checksum"),
        "card": ("card.json", "{", "is damaged"),
        "version": ("card.json", json.dumps(card | {"version": 99}), "newer neurovec"),
    }[damage]
    write(model / name, text)
    assert message in neurovec("annotate", write("a.c"), "--model", model, status=2).stderr


def test_doctor_says_what_is_found_and_what_is_missing():
    assert "missing" not in neurovec("doctor").stdout
    report = neurovec("doctor", env={"PATH": "", "NEUROVEC_CC": ""}, status=2).stdout
    assert "missing  clang" in report and "apt install" in report


def test_the_demo_compares_and_times():
    output = run(sys.executable, ROOT / "examples" / "demo.py").stdout
    assert "listener: the same output" in output and "camera: the same output" in output
    assert "network.c:4: schedule" in output
