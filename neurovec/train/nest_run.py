"""The work of `train --rewrites` and `evaluate --rewrites`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from neurovec import cards
from neurovec.agents.config import TrainingConfig
from neurovec.agents.rewrite_model import RewriteModel
from neurovec.errors import NeurovecError, counted
from neurovec.loop_gen.nests import FAMILIES
from neurovec.rewrite_model_store import load_rewrite_model, save_rewrite_model
from neurovec.settings import DEFAULT_MODEL, REWRITES, rewrite_model_in
from neurovec.train import nest_data, nest_scores
from neurovec.train.examples import families
from neurovec.train.nest_scores import Example
from neurovec.train.reporter import Reporter

_FEWEST_NESTS = 20


def train(
    files: Sequence[Path],
    folder: Path,
    config: TrainingConfig,
    hold_out: Sequence[str],
    ray_address: str | None,
    report: Reporter,
) -> None:
    """A folder that has no model of hints yet gets the shipped one, so that `--model` can name it."""
    from neurovec.train import fit, nest_fit

    nests = _read(files)
    held = families(hold_out, {nest.row.family for nest in nests})
    training = [nest for nest in nests if nest.row.family not in held]
    if len(training) < _FEWEST_NESTS:
        raise NeurovecError(f"training needs {_FEWEST_NESTS} timed nests or more, and has {len(training)}")
    (own := folder / REWRITES).mkdir(parents=True, exist_ok=True)
    checkpoint = fit.checkpoint_in(folder, config, [(nest.row.key, nest.row.control) for nest in training])
    with report.progress("Training", nest_fit.step_count(config)) as advance:
        trainer = fit.Trainer(config, advance, checkpoint, ray_address=ray_address)
        model = nest_fit.train(trainer, training)
    save_rewrite_model(model, own)
    checkpoint.clear()
    for name in () if (folder / cards.CARD).exists() else (cards.WEIGHTS, cards.CARD):
        shutil.copyfile(DEFAULT_MODEL / name, folder / name)
    kinds = ", ".join(sorted(model.coverage)) or "no kind of nest, since the cost rule did as well"
    report.say(
        f"Trained on {counted(len(training), 'nest')}. With NEUROVEC_MODEL={folder}, it chooses for {kinds}."
    )
    _compare(model, [nest for nest in nests if nest.row.family in held], report)


def evaluate(
    files: Sequence[Path], folder: Path | None, names: Sequence[str] | None, real: bool, report: Reporter
) -> None:
    model, nests = load_rewrite_model(rewrite_model_in(folder)), _read(files)
    known = {nest.row.family for nest in nests}
    seen = set(model.about["families"].split())
    wanted = set(families(names, known) if names else known - seen) - (FAMILIES.keys() if real else set())
    if not wanted:
        raise NeurovecError("the measurements have no nest from a family that the model never saw")
    report.say(f"Scoring {', '.join(sorted(wanted))}.")
    _compare(model, [nest for nest in nests if nest.row.family in wanted], report)


def _read(files: Sequence[Path]) -> list[Example]:
    return nest_scores.examples(row for path in files for row in nest_data.load(path) if row.description)


def _compare(model: RewriteModel, nests: Sequence[Example], report: Reporter) -> None:
    groups: dict[str, list[Example]] = {"real nests": [], "generated nests": [], "large nests": []}
    for nest in nests:
        origin = "generated" if nest.row.family in FAMILIES else "real"
        groups[f"{'large' if nest.row.untiled else origin} nests"].append(nest)
    for label, own in groups.items():
        if own:
            report.show(nest_scores.comparison(model, own, label) + "\n")
