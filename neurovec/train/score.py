"""Score a model against LLVM and brute force, on rounds that no choice has seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurovec.agents.model import Model
from neurovec.choose.choosers import ATTEMPTS
from neurovec.hint import Hint
from neurovec.train.examples import Example

_RESAMPLES = 1000


@dataclass(frozen=True)
class Score:
    """Speed-ups are geometric means over all the loops, hinted or not."""

    loops: int
    hinted: int
    speedup: float
    brute_force: float
    share: float
    """Of brute force's gain, in log speed-up."""
    share_interval: tuple[float, float]
    """95%, by resampling loops."""
    slower_2: int
    slower_10: int
    """Loops that take over 2% and over 10% longer."""
    control_error: float
    """The median difference between the baseline and a copy of itself."""


def score(examples: Sequence[Example], actions: Sequence[Hint | None], fp_reorder: bool) -> Score:
    times = np.array(
        [each.measurement.time(hint, "score") for each, hint in zip(examples, actions, strict=True)]
    )
    gains = -np.log(times)
    best = [(each.measurement, each.measurement.best(each.allowed(fp_reorder))) for each in examples]
    best_gains = -np.log([measurement.time(hint, "score") for measurement, hint in best])
    samples = np.random.default_rng(0).integers(len(examples), size=(_RESAMPLES, len(examples)))
    shares = gains[samples].sum(1) / best_gains[samples].sum(1).clip(min=1e-9)
    return Score(
        loops=len(examples),
        hinted=sum(action is not None for action in actions),
        speedup=float(np.exp(gains.mean())),
        brute_force=float(np.exp(best_gains.mean())),
        share=float(gains.sum() / max(best_gains.sum(), 1e-9)),
        share_interval=(float(np.quantile(shares, 0.025)), float(np.quantile(shares, 0.975))),
        slower_2=int((times > 1.02).sum()),
        slower_10=int((times > 1.10).sum()),
        control_error=float(np.median([each.measurement.control_error for each in examples])),
    )


def bandit_choices(
    model: Model, examples: Sequence[Example], fp_reorder: bool, attempts: int = ATTEMPTS
) -> list[Hint | None]:
    """As `annotate` chooses, with the recorded machine code in place of a trial compile."""
    descriptions = [each.description for each in examples]
    proposals = model.propose(descriptions, [each.allowed(fp_reorder) for each in examples])
    choices = []
    for each, proposed in zip(examples, proposals, strict=True):
        hints = (Hint(*hint) for hint in proposed[:attempts])
        choices.append(next((hint for hint in hints if _passes(model, each, hint)), None))
    return choices


def _passes(model: Model, example: Example, hint: Hint) -> bool:
    outcome = example.outcomes[hint]
    if outcome.code is None:  # It can't be turned down, so it counts against the model as it is.
        return outcome.status != "ignored"
    return model.judge([(example.description, hint, outcome.code)])[0].is_confident


def table(model: Model, groups: dict[str, Sequence[Example]], attempts: int = ATTEMPTS) -> str:
    """A row for each group with and without reordering, over the loops that the gate allows any hint on."""
    scores = {}
    for fp_reorder in (False, True):
        for name, examples in groups.items():
            if loops := [each for each in examples if each.allowed(fp_reorder)]:
                choices = bandit_choices(model, loops, fp_reorder, attempts)
                scores[name + ", `--fp-reorder`" * fp_reorder] = score(loops, choices, fp_reorder)
    return markdown("Loops", scores)


def markdown(heading: str, scores: dict[str, Score]) -> str:
    rows = [
        f"| {heading} | Count | Hinted | Speed-up | Brute force | Share of the gain (95%) "
        "| Over 2% slower | Over 10% slower | A/A error |",
        "|---" * 9 + "|",
    ]
    for name, s in scores.items():
        low, high = s.share_interval
        rows.append(
            f"| {name} | {s.loops} | {s.hinted} | {s.speedup:.3f}x | {s.brute_force:.3f}x "
            f"| {s.share:z.0%} ({low:z.0%} to {high:z.0%}) | {s.slower_2} | {s.slower_10} "
            f"| {s.control_error:.2%} |"
        )
    return "\n".join(rows)
