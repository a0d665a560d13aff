"""The transformers in the main job: the embedding of a loop's IR, and the throughput agent."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurovec.embeddings.ir_preprocess import loop_words
from neurovec.measure import store
from neurovec.model_store import load_model
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.loop_ir import read_loops
from neurovec.train import examples
from neurovec.train.origins import Origins
from tests.support import CLANG, LOOP, annotate, neurovec, recorded, run, write, x86_only

NEST = """struct Pair { float a, b; };
extern int limit;
void nest(struct Pair *restrict p, int *restrict y, int n) {
  for (int j = 0; j < n; j++) {
    y[j] /= 7;
    for (int i = 0; i < n; i++)
      if (p[i].a > 1.25f) p[i].b = limit + 1000;
  }
}
"""


def test_a_loops_ir_is_scalar_and_has_nothing_of_the_loop_around_it():
    unit = Unit(write("a.c", NEST).absolute(), Path.cwd(), "c", ("-O3",))
    (inner,) = (loop for loop in read_loops(find_clang(CLANG), unit, {}) if loop.line == 6)
    words = loop_words(inner.text)
    assert {"fcmp", "store", "phi", "R0", "N0"} <= set(words)
    assert not {"sdiv", "VECTOR", "align"} & set(words) and not any("Pair" in word for word in words)


def test_a_real_loops_ir_comes_from_its_project():
    clang = find_clang(CLANG)
    (loop,) = examples.examples(clang, examples.usable(store.load(recorded(5)))[:1])
    row = loop.measurement
    kernel = replace(row.kernel.without_source(), name="lib/a.c:6", family="own")
    real = replace(loop, measurement=replace(row, kernel=kernel, description=loop.description))
    write("all/own/lib/a.c", NEST)
    assert not Origins(clang, None, lambda items, *_: items).with_ir([real])
    (found,) = Origins(clang, Path("all"), lambda items, *_: items).with_ir([real])
    assert "fcmp" in found.description.ir
    assert "fcmp" not in store.encode(replace(row, description=found.description)).decode()


@x86_only
def test_a_model_that_reads_ir_is_trained_and_then_chooses():
    neurovec("train", recorded(30), "--embedding", "transformer", "--steps", 0, "--epochs", 2)
    encoder = load_model(Path("model")).vocabulary.encoder
    vectors = encoder.vectors([f"body:\n  %x = {name} i32 %a, %b" for name in ("add", "sdiv")])
    assert not np.allclose(*vectors, atol=0.01)
    (loop,) = annotate(write("a.c"), "--model", "model", "--", "-march=x86-64-v4", hint=None)["loops"]
    assert loop["hints"] or "isn't confident" in loop["reason"]
    wrapper, settings = Path(sys.executable).with_name("neurovec-cc"), {"NEUROVEC_MODEL": "model"}
    assert not run(wrapper, "-O3", "-march=x86-64-v4", "-c", write("b.c"), env=settings).stderr


@x86_only
def test_the_throughput_agent_widens_a_loop_that_llvm_leaves_narrow():
    narrowing = "void f(char *restrict y, const int *restrict x, int n) {\n"
    write("a.c", narrowing + "  for (int i = 0; i < 4096; i++) y[i] = x[i];\n}\n" + LOOP)
    first, _ = annotate("a.c", "--agent", "throughput", "-j1", hint=None)["loops"]
    assert first["hints"], first


@x86_only
def test_evaluate_scores_both():
    done = neurovec("evaluate", recorded(40, "zen3"), "--transformers", "--limit", 2)
    names = {line.split(" | ")[0][2:] for line in done.stdout.splitlines()}
    assert {"Throughput model", "Transformer on IR and features", "Syntax tree and features"} <= names
