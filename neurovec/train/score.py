"""Score choices against LLVM and brute force, on rounds that no choice has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from neurovec.agents.model import Model
from neurovec.measure.record import CLEARLY_SLOWER, Outcome
from neurovec.pipeline.policy import ATTEMPTS
from neurovec.tables import markdown_table
from neurovec.toolchain.factors import Factors
from neurovec.train.examples import Example

Choice = Factors | Literal["polly"] | None
_RESAMPLES = 1000
_AS_LLVM = Outcome("ignored")


@dataclass(frozen=True)
class Score:
    """Speed-ups are geometric means over all the loops, hinted or not. Intervals are 95%."""

    loops: int
    hinted: int
    speedup: float
    brute_force: float
    share: float
    """The share of brute force's gain, in log speed-up."""
    share_interval: tuple[float, float]
    slower: int
    slower_when_short: int
    """Loops that take over 10% longer: overall, and at short trip counts."""
    harmed: int
    """Loops that are slower in either way."""
    harmed_interval: tuple[float, float]
    changed_outputs: int
    control_error: float
    """The median difference between the baseline and a copy of itself."""


def score(examples: Sequence[Example], choices: Sequence[Choice], fp_reorder: bool) -> Score:
    outcomes = [_outcome(loop, choice) for loop, choice in zip(examples, choices, strict=True)]
    times, short_times = np.array(
        [(outcome.time("score"), outcome.short_time("score")) for outcome in outcomes]
    ).T
    gains, harmed = -np.log(times), np.maximum(times, short_times) > CLEARLY_SLOWER
    best_gains = -np.log([_outcome(loop, loop.best(fp_reorder)).time("score") for loop in examples])
    weights = resampled([f"{x.family} {x.measurement.kernel.name.partition(':')[0]}" for x in examples])
    return Score(
        loops=len(examples),
        hinted=sum(choice is not None for choice in choices),
        speedup=float(np.exp(gains.mean())),
        brute_force=float(np.exp(best_gains.mean())),
        share=float(gains.sum() / max(best_gains.sum(), 1e-9)),
        share_interval=interval(weights @ gains / (weights @ best_gains).clip(min=1e-9)),
        slower=int((times > CLEARLY_SLOWER).sum()),
        slower_when_short=int((short_times > CLEARLY_SLOWER).sum()),
        harmed=int(harmed.sum()),
        harmed_interval=interval(weights @ harmed / weights.sum(1)),
        changed_outputs=sum(outcome.status == "wrong-output" for outcome in outcomes),
        control_error=float(np.median([loop.measurement.control_error for loop in examples])),
    )


def _outcome(example: Example, choice: Choice) -> Outcome:
    if choice == "polly":
        return example.measurement.polly or _AS_LLVM
    return example.outcomes[choice] if choice else _AS_LLVM


def resampled(files: Sequence[str]) -> np.ndarray:
    """How often each loop occurs in each resample. The loops of one source file are drawn together."""
    names, numbers = np.unique(files, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), _RESAMPLES)
    return draws[:, numbers].astype(float)


def interval(samples: np.ndarray) -> tuple[float, float]:
    return float(np.quantile(samples, 0.025)), float(np.quantile(samples, 0.975))


def bandit_choices(
    model: Model, examples: Sequence[Example], fp_reorder: bool, counts: bool = True
) -> list[Choice]:
    """Choose as `annotate` does, with the kernel's recorded machine code in place of a trial compile."""
    offered = [
        [hint for hint in loop.offered(fp_reorder) if counts or hint.interleave <= 1] for loop in examples
    ]
    proposals = model.propose([loop.in_own_source for loop in examples], offered)
    return reviewed(model, examples, [[Factors(*hint) for hint in own[:ATTEMPTS]] for own in proposals])


def reviewed(
    model: Model, examples: Sequence[Example], proposals: Sequence[Sequence[Factors]]
) -> list[Choice]:
    """For each loop, the first proposal that the critics trust. They refuse one whose code is unknown."""
    trials = {
        (number, hint): (loop.description, hint, code)
        for number, (loop, hints) in enumerate(zip(examples, proposals, strict=True))
        for hint in hints
        if (code := loop.outcomes.get(hint, _AS_LLVM).code)
    }
    estimates = dict(zip(trials, model.review(list(trials.values())), strict=True))

    def passes(number: int, hint: Factors) -> bool:
        if (number, hint) in estimates:
            return estimates[number, hint].is_confident
        # No code is kept of a wrong output or a slow compile, so these count against the model as they are.
        return examples[number].outcomes.get(hint, _AS_LLVM).status in ("wrong-output", "slow-compile")

    return [next(filter(partial(passes, number), hints), None) for number, hints in enumerate(proposals)]


def scores(model: Model, groups: Mapping[str, Sequence[Example]], counts: bool = True) -> dict[str, Score]:
    """Score each group with and without reordering, over the loops that have a legal hint."""
    found = {}
    for fp_reorder in (False, True):
        for name, examples in groups.items():
            if loops := [loop for loop in examples if loop.allowed(fp_reorder)]:
                choices = bandit_choices(model, loops, fp_reorder, counts)
                found[name + ", `--fp-reorder`" * fp_reorder] = score(loops, choices, fp_reorder)
    return found


def markdown(heading: str, scores: dict[str, Score]) -> str:
    columns = [heading, "Count", "Hinted", "Speed-up", "Brute force", "Share of the gain (95%)"]
    columns += ["Over 10% slower", "When short", "Either (95%)"]
    rows = []
    for name, s in scores.items():
        speedups = f"{s.speedup:.3f}x", f"{s.brute_force:.3f}x"
        share = _percentages(s.share, s.share_interval, digits=0)
        harmed = _percentages(s.harmed / s.loops, s.harmed_interval, digits=1)
        rows.append([name, s.loops, s.hinted, *speedups, share, s.slower, s.slower_when_short, harmed])
    changed = [name for name, s in scores.items() if s.changed_outputs]
    outputs = f"An output changed with: {'; '.join(changed)}." if changed else "No output changed."
    error = max((s.control_error for s in scores.values()), default=0)
    return f"{markdown_table(columns, rows)}\n\n{outputs} The median A/A error is at most {error:.2%}."


def _percentages(value: float, interval: tuple[float, float], digits: int) -> str:
    middle, low, high = (f"{share:z.{digits}%}" for share in (value, *interval))
    return f"{middle} ({low} to {high})"
