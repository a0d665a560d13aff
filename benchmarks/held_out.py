"""Score the default model on kernel families and real loops that it never saw. --retrain makes it first."""

import subprocess
import sys
from pathlib import Path

from neurovec.agents.model import Model
from neurovec.choose.choosers import load_model
from neurovec.measure import store
from neurovec.measure.record import Measurement
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
from neurovec.train import examples, score

MEASUREMENTS = Path(__file__).parent / "data" / "synthetic.jsonl.xz"
REAL_LOOPS = MEASUREMENTS.with_name("real.jsonl.xz")
# Both lists were fixed before anything was measured.
TEST_FAMILIES = ("block_distance", "colour_matrix", "grid_stencil", "ramp", "saturation", "scatter")
VALIDATION_FAMILIES = ("butterflies", "byte_packing", "columns", "compositing", "extremes", "guarded_store")
"""Hold these out as well to choose settings. The default model is then trained on them too."""


def main(arguments: list[str]) -> None:
    if "--retrain" in arguments:
        train = ["train", str(MEASUREMENTS), "-o", str(DEFAULT_MODEL), "--hold-out", ",".join(TEST_FAMILIES)]
        subprocess.run([sys.executable, "-m", "neurovec", *train], check=True, stdout=subprocess.DEVNULL)
    model = load_model(None)
    if seen := set(TEST_FAMILIES) & set(model.about["families"].split()):
        raise SystemExit(f"the model was trained on {min(seen)}")
    _print_scores(model, [row for row in store.load(MEASUREMENTS) if row.kernel.family in TEST_FAMILIES])
    print()
    _print_scores(model, store.load(REAL_LOOPS))


def _print_scores(model: Model, rows: list[Measurement]) -> None:
    loops = list(examples.examples(find_clang(prefer=MEASURING_VERSION), examples.usable(rows)))
    by_target: dict[str, list[examples.Example]] = {}
    for each in loops:
        flags = [flag for flag in each.measurement.setup.flags if not flag.startswith("-f")]
        by_target.setdefault(f"`{' '.join(flags)}`", []).append(each)
    print(score.table(model, {"all": loops, **dict(sorted(by_target.items()))}))
    print(*score.table(model, {"all, in the wrapper": loops}, attempts=1).splitlines()[2:], sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
