"""What a user installs: the wheel, the default model, `doctor` and the demo."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from neurovec.choose.choosers import load_model
from neurovec.settings import DEFAULT_MODEL
from tests.support import ROOT, annotate, hinted, neurovec, run, write, x86_only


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
    assert about["loops"] >= 2000
    assert about["loops_by_flags"].keys() >= {"-O3", "-O3 -march=x86-64-v3", "-O3 -march=native"}


@x86_only
def test_the_model_hints_some_loops_and_leaves_others():
    shutil.copytree(ROOT / "examples" / "camera", "camera")
    report = annotate("camera", hint=None)
    assert hinted(report)
    assert any("isn't confident" in (loop["reason"] or "") for loop in report["loops"])


def test_the_model_leaves_an_unknown_instruction_set_alone():
    (loop,) = annotate(write("a.c"), "--", "-O2", "--target=aarch64-linux-gnu", hint=None)["loops"]
    assert loop["reason"] == "the model wasn't trained for NEON"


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
    assert "The outputs are the same." in output and "Speed-up with clang" in output
