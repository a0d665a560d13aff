"""Score the hints of the model and of `annotate --measure`, on times of each loop's own text.

Usage: measured_hints FILE...
The files are from `benchmarks.nest_data --hints`. With `--runs 3`, choices are made on the first run,
confirmed by `--measure` on the second, and scored on the third.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from neurovec.agents.model import Model
from neurovec.model_store import load_model
from neurovec.pipeline.describe import often_gains
from neurovec.pipeline.model_policy import worth_a_trial
from neurovec.pipeline.policy import ATTEMPTS
from neurovec.toolchain.factors import Factors
from neurovec.train import nest_data, nest_scores
from neurovec.train.nest_data import NestRow


def _by_model(model: Model, row: NestRow, in_a_build: bool) -> Iterator[str]:
    """The hints that would be accepted, with the recorded machine code in place of a trial."""
    assert row.loop is not None
    if in_a_build and not often_gains(row.loop, row.loop.llvm_width > 1):
        return
    legal = model.offered(row.loop, map(Factors.parse, row.times))
    loop = replace(row.loop, code=row.codes.get("", row.loop.code))
    (hints,) = model.propose([row.loop], [legal])
    hints = worth_a_trial(model, row.loop, hints) if in_a_build else hints
    for hint in hints[:ATTEMPTS]:
        code = row.codes.get(name := str(Factors(*hint)))
        if code and model.review([(loop, hint, code)])[0].is_confident:
            yield from [name] * (not model.loses_when_short(loop, code))


def main(files: Sequence[str]) -> None:
    model = load_model(None)
    loops = nest_scores.examples(row for name in files for row in nest_data.load(Path(name)))
    choosers = {
        "The bandit alone": (replace(model, checks_sizes=False), False),
        "`annotate`": (model, False),
        "The wrapper": (model, True),
    }
    choices = {
        name: [next(_by_model(own, loop.row, in_a_build), None) for loop in loops]
        for name, (own, in_a_build) in choosers.items()
    }
    print(nest_scores.table(loops, choices, "loops", "Hinted"))


if __name__ == "__main__":
    main(sys.argv[1:])
