"""Score the default model on packages and kernel families that it never saw.

Usage: held_out [--retrain | --search TRIALS]
--retrain makes the model first. --search compares settings on the validation split instead.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.real_loops import TEST_PACKAGES, VALIDATION_PACKAGES
from neurovec.agents.model import Model
from neurovec.cli.common import track
from neurovec.embeddings.description import ANY_CPU
from neurovec.measure import store
from neurovec.model_store import load_model
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
from neurovec.train import examples, score
from neurovec.train.examples import Example

MEASUREMENTS = sorted((Path(__file__).parent / "data").glob("*.jsonl.xz"))
# Both lists were fixed before anything was measured.
TEST_FAMILIES = ("block_distance", "colour_matrix", "grid_stencil", "ramp", "saturation", "scatter")
VALIDATION_FAMILIES = ("butterflies", "byte_packing", "columns", "compositing", "extremes", "guarded_store")
"""Hold these out as well to choose settings. The default model is then trained on them too."""
_HELD = (*TEST_FAMILIES, *TEST_PACKAGES)


def _train(output: str, *options: str) -> None:
    train = ["train", *map(str, MEASUREMENTS), "-o", output, *options]
    subprocess.run([sys.executable, "-m", "neurovec", *train], check=True)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--search"]:
        validation = ",".join((*VALIDATION_FAMILIES, *VALIDATION_PACKAGES))
        with tempfile.TemporaryDirectory(prefix="neurovec-") as folder:
            _train(folder, "--hold-out", ",".join(_HELD), *arguments, "--validate", validation)
        return
    if arguments == ["--retrain"]:
        _train(str(DEFAULT_MODEL), "--hold-out", ",".join(_HELD))
    model = load_model(None)
    if seen := set(_HELD) & set(model.about["families"].split()):
        raise SystemExit(f"the model was trained on {min(seen)}")
    rows = examples.usable(row for path in MEASUREMENTS for row in store.load(path))
    loops = track(examples.examples(find_clang(prefer=MEASURING_VERSION), rows), "Embedding", len(rows))
    report(model, examples.split(list(loops), _HELD)[1])


def report(model: Model, held_out: Sequence[Example]) -> None:
    for cpu, real in examples.by_cpu(loop for loop in held_out if loop.is_real).items():
        by_target = _grouped(real, lambda loop: f"`{loop.measurement.setup.target}`")
        scores = score.scores(model, {"all": real, **by_target})
        scores |= score.scores(model, {"in the wrapper": [loop.on(ANY_CPU) for loop in real]})
        scores |= score.scores(model, {"stored before clang 22": real}, counts=False)
        print(score.markdown(f"Real loops on {cpu}", scores), end="\n\n")
    synthetic = examples.by_cpu(loop for loop in held_out if not loop.is_real)
    print(score.markdown("Generated loops on", score.scores(model, {**synthetic})))


def _grouped(loops: Sequence[Example], name: Callable[[Example], str]) -> dict[str, list[Example]]:
    return {key: [loop for loop in loops if name(loop) == key] for key in sorted(set(map(name, loops)))}


if __name__ == "__main__":
    main(sys.argv[1:])
