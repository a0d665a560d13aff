"""What version 0.1.0 wrote still opens whole and acts, and its commands and reports stay."""

import inspect
import json
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import typer.main
from safetensors.numpy import load_file

from neurovec import api
from neurovec.cli.app import app
from neurovec.measure import kernel_folder, store
from neurovec.model_store import load_model, save_model
from neurovec.plan import Plan
from tests.support import CLANG, CLANGS, ROOT, active_hints, behaviour, neurovec, run, x86_only
from tests.wrapper.support import CC, compiled

RELEASE = ROOT / "tests" / "release"
REPORTS = json.loads((RELEASE / "reports.json").read_text())
needs_clang_22 = pytest.mark.skipif("clang-22" not in CLANGS, reason="only it may store any interleave count")


@pytest.fixture(autouse=True)
def _in_a_copy():
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


def assert_holds(new, old, where="the document"):
    """Everything in `old` is in `new`, which may have further keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        # A row of values may gain a null at its end, where the last value is optional.
        assert len(new) == len(old) or new[len(old) :] == [None], where
        for index, value in enumerate(old):
            assert_holds(new[index], value, f"{where}[{index}]")
    else:
        # Estimates are rounded to hundredths, and their last bits depend on the CPU.
        assert new == (pytest.approx(old, abs=0.011) if isinstance(old, float) else old), where


def read_json(path):
    return json.loads(Path(path).read_text())


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@x86_only
@needs_clang_22
@pytest.mark.parametrize("name", REPORTS)
def test_a_command_gives_the_same_report(name, monkeypatch):
    recorded = REPORTS[name]
    for variable, value in {"NEUROVEC_CC": "clang-22", **recorded["variables"]}.items():
        monkeypatch.setenv(variable, value)
    done = neurovec(*recorded["command"].split(), status=recorded["status"])
    assert_holds(json.loads(done.stdout), recorded["report"])


def test_every_command_keeps_its_options():
    for name, options in read_json("options.json").items():
        command = typer.main.get_command(app)
        for word in name.split()[1:]:
            command = command.commands[word]
        known = {spelling for option in command.params for spelling in (*option.opts, *option.secondary_opts)}
        assert set(options.split()) <= known, name


def test_an_annotated_file_is_stripped_to_its_original_bytes():
    neurovec("strip", "annotated.c")
    assert Path("annotated.c").read_bytes() == Path("src/loops.c").read_bytes()


@x86_only
def test_an_annotated_file_keeps_its_hints_in_a_build():
    for flags in (["-O2"], ["-O2", "-mavx2"]):
        assert active_hints(CLANG, "annotated.c", *flags) == 3
    Path("neurovec.toml").write_text("fp-reorder = true\nhint = '16,2'\n")
    assert run(CC, "-O2", "-c", "annotated.c").stderr == ""
    assert "vectorization width: 16" in run(CLANG, "-O2", "-c", "-Rpass=loop-vec", "annotated.c").stderr


def test_a_plan_is_saved_again_unchanged():
    Plan.load(Path("plan.json")).save(Path("again.json"))
    assert_holds(read_json("again.json"), read_json("plan.json"))


@x86_only
@pytest.mark.skipif(CLANG != "clang-19", reason="the passes were chosen for clang 19")
def test_the_wrapper_applies_a_plans_hints_polly_and_passes(monkeypatch):
    monkeypatch.setenv("NEUROVEC_LOG", "log")
    assert run(CC, "-O2", "-c", "src/loops.c").stderr == ""
    assert [line.strip() for line in Path("log").read_text().splitlines()[1:]] == [
        "src/loops.c:5: hint 16,2",
        "src/loops.c:11: hint 8,2",
        "src/loops.c:16: hint 16,auto",
        "-polly-only-func=^sweep$",
    ]
    plain = compiled(CLANG, "-Oz", "src/sizes.c")
    assert compiled(CC, "-Oz", "src/sizes.c") != plain
    assert behaviour(CLANG, "out.o") == behaviour(CLANG, "src/sizes.c", "-Oz")
    counts = {"calls": 2, "hinted": 1, "hints": 4, "reordered": 1, "cache_hits": 0, "cache_misses": 1}
    assert_holds(
        json.loads(neurovec("stats", "--format", "json").stdout), {"version": 1, "plain": {}} | counts
    )


def test_kernels_are_saved_again_unchanged():
    kernel_folder.save(kernel_folder.load(Path("kernels")), Path("again"))
    assert_holds(read_json_lines("again/kernels.jsonl"), read_json_lines("kernels/kernels.jsonl"))
    for source in ("conversion_0_0.c", "conversion_0_1.c"):
        assert Path("again", source).read_bytes() == Path("kernels", source).read_bytes()


def test_measurements_are_saved_again_unchanged():
    for row in store.load(Path("measurements.jsonl")):
        store.append(Path("again.jsonl"), row)
    assert_holds(read_json_lines("again.jsonl"), read_json_lines("measurements.jsonl"))


@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_a_model_is_saved_again_unchanged(name):
    save_model(load_model(Path(name)), Path("again"))
    card = read_json(f"{name}/card.json")
    del card["weights_sha256"]  # The JSON among the weights may be spaced in another way.
    assert_holds(read_json("again/card.json"), card)
    old, new = (load_file(f"{folder}/weights.safetensors") for folder in (name, "again"))
    assert old.keys() == new.keys()
    for key, array in old.items():
        if array.dtype == np.uint8 and array[0] in b"{[":
            assert_holds(json.loads(new[key].tobytes()), json.loads(array.tobytes()), key)
        else:
            np.testing.assert_array_equal(new[key], array, key)


def test_the_python_interface_keeps_its_names():
    keywords = "flags build_dir cc hint model plan measure profile fp_reorder any_cpu exclude jobs"
    assert {"paths", "write", *keywords.split()} <= inspect.signature(api.annotate).parameters.keys()
    assert {"paths", "write", "exclude"} <= inspect.signature(api.strip).parameters.keys()
    for record, names in {
        api.Result: "loops changes errors skipped_files notes",
        api.Loop: "path line function hints reason",
        api.LoopHint: "width interleave instruction_set reorders_fp speedup",
    }.items():
        assert [field.name for field in fields(record)][: len(names.split())] == names.split()


@x86_only
@needs_clang_22
def test_the_python_interface_annotates_and_strips(monkeypatch):
    monkeypatch.setenv("NEUROVEC_CC", "clang-22")
    source = Path("src/loops.c")
    original = source.read_bytes()
    result = api.annotate(["src", "absent.c"], jobs=1)
    assert [(loop.function, loop.hints, loop.reason) for loop in result.loops] == [
        ("scale", (api.LoopHint(16, 2, "SSE2", False, 1.25),), None),
        ("total", (api.LoopHint(8, 2, "SSE2", True, 3.5),), None),
        ("narrow", (api.LoopHint(16, None, "SSE2", False, 1.1),), None),
        ("sweep", (), "the plan has no hint for it"),
    ]
    (error,) = result.errors
    assert isinstance(error, api.SourceError)
    assert (error.path, error.line, error.cause) == (Path("absent.c").absolute(), 1, "no such file or folder")
    assert source.read_bytes() == original
    api.annotate("src", write=True, jobs=1)
    assert [source.read_bytes()] == list(result.changes.values())
    assert list(api.strip("src", write=True).changes.values()) == [original] == [source.read_bytes()]
    with pytest.raises(api.NeurovecError, match="bad hint"):
        api.annotate("src", hint="3,3")
