"""Every stored format comes back as it was saved, and a damaged file gets an error of ours."""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from neurovec import cards, settings
from neurovec.embeddings.description import MachineCode
from neurovec.errors import NeurovecError
from neurovec.frontend.nest import Anchor
from neurovec.loop_gen import corpus
from neurovec.measure import kernel_folder, store
from neurovec.measure.record import Measurement, Outcome, Setup
from neurovec.model_store import load_model, save_model
from neurovec.passes.knowledge import DEFAULT_KNOWLEDGE, Knowledge
from neurovec.passes.policy import load_policy
from neurovec.plan import LoopEntry, Plan, PollyEntry, SizeEntry
from neurovec.recipe import FUNCTION_PASSES, PASSES, Step
from neurovec.toolchain.database import Builds
from neurovec.toolchain.factors import ALL_FACTORS
from neurovec.transform.schedule import Schedule
from tests.support import ROOT, recorded, write


def tuples(elements):
    return st.lists(elements, max_size=3).map(tuple)


COUNTS, TEXTS, SOME_HINT = st.integers(0, 10**6), st.text(max_size=8), st.sampled_from(ALL_FACTORS)
SCHEDULES = SOME_HINT.map(Schedule.of_factors)
SPEEDUPS = st.none() | st.integers(1, 9999).map(lambda hundredths: hundredths / 100)
NAMES = st.text(st.characters(exclude_characters="\0/", exclude_categories=["Cs"]), max_size=8)
PATHS = st.builds(
    lambda folder, name: (Path(folder) / f"{name}.c").resolve(), st.sampled_from([".", "..", "a b"]), NAMES
)
ANCHORS = st.builds(Anchor, PATHS, TEXTS, TEXTS)
STEPS = st.builds(Step, tuples(st.sampled_from(list(PASSES))), st.none(), tuples(TEXTS))
STEPS |= st.builds(Step, tuples(st.sampled_from(list(FUNCTION_PASSES))), tuples(TEXTS))
PLANS = st.builds(
    Plan,
    tuples(st.builds(LoopEntry, ANCHORS, COUNTS, SCHEDULES, TEXTS, st.booleans(), SPEEDUPS)),
    tuples(st.builds(PollyEntry, PATHS, st.sampled_from(["f", "_Z1fv"]), tuples(ANCHORS), TEXTS, SPEEDUPS)),
    st.dictionaries(TEXTS, TEXTS, max_size=2),
    st.dictionaries(PATHS, st.builds(SizeEntry, tuples(STEPS), COUNTS, COUNTS), max_size=2),
)
KERNELS = COUNTS.map(lambda seed: list(corpus.generate(1 + seed % 30, seed))[-1])
CODES = st.builds(
    MachineCode, COUNTS, st.dictionaries(TEXTS, COUNTS, max_size=2), tuples(st.tuples(COUNTS, COUNTS)), COUNTS
)
OUTCOMES = st.builds(
    Outcome,
    st.sampled_from(["timed", "ignored", "slow-compile", "wrong-output"]),
    *(tuples(COUNTS), tuples(COUNTS), st.booleans(), st.none() | CODES, st.none() | COUNTS),
)
MEASUREMENTS = st.builds(
    Measurement,
    KERNELS,
    st.builds(Setup, TEXTS, TEXTS, tuples(TEXTS)),
    TEXTS,
    st.none() | SOME_HINT,
    st.dictionaries(SCHEDULES, OUTCOMES, max_size=3),
    st.none() | OUTCOMES,
    st.none() | TEXTS,
    polly=st.none() | OUTCOMES,
    untried=st.dictionaries(SCHEDULES, st.booleans(), max_size=2),
    placements=st.integers(1, 4),
)


@given(PLANS)
def test_a_plan_round_trips(plan):
    plan.save(Path("plan.json"))
    loaded = Plan.load(Path("plan.json"))
    assert (set(loaded.loops), set(loaded.polly)) == (set(plan.loops), set(plan.polly))
    assert (loaded.about, loaded.sizes) == (plan.about, plan.sizes)


@given(st.lists(MEASUREMENTS, min_size=1, max_size=2), st.integers(1, 200))
def test_measurements_round_trip_past_a_line_that_was_cut_short(rows, cut):
    path = write("m.jsonl", "")
    for row in rows:
        store.append(path, row)
        path.write_bytes(path.read_bytes() + path.read_bytes()[:cut])
    assert store.load(path) == rows


@given(KERNELS)
def test_kernels_round_trip(kernel):
    shutil.rmtree("kernels", ignore_errors=True)
    kernel_folder.save([kernel], Path("kernels"))
    assert kernel_folder.load(Path("kernels")) == [kernel]


WEIGHTS = arrays(np.float32, array_shapes(), elements=st.floats(width=16, allow_nan=False))


@given(st.dictionaries(st.sampled_from("abc"), WEIGHTS | arrays(np.uint32, 3)), st.dictionaries(TEXTS, TEXTS))
def test_weights_and_their_card_round_trip(weights, about):
    cards.save(Path("model"), weights, {"about": about})
    with cards.opened(Path("model"), dict, "a model") as (loaded, card):
        np.testing.assert_equal(loaded, weights)
    assert card["about"] == about


def test_what_is_shipped_is_saved_again_unchanged():
    save_model(load_model(None), Path("default"))
    load_policy(None).save(Path("passes"))
    for name in ("default", "passes"):
        shipped = settings.DEFAULT_MODEL.with_name(name)
        assert json.loads(Path(name, "card.json").read_text()) == json.loads(
            (shipped / "card.json").read_text()
        )
    (knowledge := Knowledge.load(DEFAULT_KNOWLEDGE)).save(Path("knowledge.json"))
    assert Knowledge.load(Path("knowledge.json")) == knowledge


def a_plan():
    anchor = Anchor(Path("a.c").resolve(), "f", "0")
    loops, polly = (
        (LoopEntry(anchor, 1, Schedule.parse("4,1"), "SSE2"),),
        (PollyEntry(anchor.path, "f", (anchor,), "SSE2"),),
    )
    Plan(loops, polly, {}, {anchor.path: SizeEntry((Step(("sroa",), ("f",)),))}).save(Path("plan.json"))
    return Path("plan.json"), Plan.load


def a_database():
    entries = [{"directory": ".", "file": "a.c", "arguments": ["cc", "-O2"]}]
    entries.append({"directory": ".", "file": "b.c", "command": "cc -O2 b.c"})
    return write("compile_commands.json", json.dumps(entries)), lambda path: Builds(path, ())


def a_model():
    folder = shutil.copytree(ROOT / "tests" / "release" / "model-1", Path("model"))  # It is quick to load.
    return folder / "card.json", lambda card: load_model(card.parent)


def a_policy():
    return shutil.copytree(DEFAULT_KNOWLEDGE.parent, Path("model")) / "card.json", lambda x: load_policy(
        x.parent
    )


def a_knowledge_base():
    knowledge = Knowledge.load(DEFAULT_KNOWLEDGE)
    replace(knowledge, synergy={"sroa": {"gvn": 1}}, about={}).save(Path("knowledge.json"))
    return Path("knowledge.json"), Knowledge.load


def a_measurement():
    return recorded(1), store.load


def damaged(value, depth=4):
    """Copies with one part dropped, or replaced by something odd."""
    yield from (None, -1, float("inf"), "", "\0", "\ud800", [], [[]], {}, {"x": None})
    if isinstance(value, dict) and depth:
        for name in list(value)[: 12 if depth > 3 else 8 if len(value) <= 8 else 1]:
            yield {key: part for key, part in value.items() if key != name}
            yield from (value | {name: part} for part in damaged(value[name], depth - 1) if name != "about")
    elif isinstance(value, list) and depth:
        for at in {0, len(value) - 1} if value else ():
            yield from ([*value[:at], part, *value[at + 1 :]] for part in damaged(value[at], depth - 1))


@pytest.mark.parametrize("make", [a_plan, a_database, a_model, a_policy, a_knowledge_base, a_measurement])
def test_a_damaged_file_is_read_or_refused_by_name(make):
    path, load = make()
    whole, refused = path.read_bytes(), 0
    texts = [json.dumps(document).encode() for document in damaged(json.loads(whole))]
    for text in (*texts, whole[:-9], b"[" * 10**5, b"9" * 10**4, b"\xff\xfe\0", bytes(range(256))):
        path.write_bytes(text + b"\n")
        try:
            load(path)
        except NeurovecError as error:
            assert path.parts[0] in str(error), text
            refused += 1
    assert refused > 15


def test_a_card_must_fit_its_weights():
    path, load = a_model()
    card = json.loads(path.read_bytes())
    path.write_text(json.dumps(card | {"instruction_sets": [*card["instruction_sets"], "NEON"]}))
    with pytest.raises(NeurovecError, match="other instruction sets"):
        load(path)


@given(st.sampled_from(["hint", "model", "plan", "build-dir", "exclude", "version"]), st.data())
def test_a_config_file_is_read_or_refused(key, data):
    values = [
        '"a"',
        '"\\u0000"',
        "1",
        "nan",
        "[1]",
        '["\\\\"]',
        "[" * 2000,
        "{}",
        "1979-05-27",
        "9" * 5000,
        "",
    ]
    write("neurovec.toml", f"{key} = {data.draw(st.sampled_from(values))}\n")
    with contextlib.suppress(NeurovecError):
        chosen = settings.resolve(settings.Settings(), Path())
        assert "\0" not in f"{chosen.model}{chosen.plan}{chosen.build_dir}"
