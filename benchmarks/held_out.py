"""Score the default model on the kernel families that it never saw. With --retrain, make it first."""

import subprocess
import sys
from pathlib import Path

from neurovec.choose.choosers import load_model
from neurovec.measure import store
from neurovec.settings import DEFAULT_MODEL
from neurovec.toolchain.clang import MEASURING_VERSION, find_clang
from neurovec.train import examples, score

MEASUREMENTS = Path(__file__).parent / "data" / "synthetic.jsonl.xz"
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
    rows = [row for row in examples.usable(store.load(MEASUREMENTS)) if row.kernel.family in TEST_FAMILIES]
    loops = list(examples.examples(find_clang(prefer=MEASURING_VERSION), rows))
    by_flags = {
        f"`{' '.join(flags)}`": [each for each in loops if each.measurement.setup.flags == flags]
        for flags in sorted({each.measurement.setup.flags for each in loops})
    }
    print(score.table(model, {"all": loops, **by_flags}))
    print(*score.table(model, {"all, in the wrapper": loops}, attempts=1).splitlines()[2:], sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
