"""The charts of `neurovec evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from neurovec.agents.model import Model
from neurovec.toolchain.factors import Factors
from neurovec.train.examples import Example
from neurovec.train.methods import BANDIT
from neurovec.train.score import Score

_TICKS = (0.25, 0.5, 1, 2, 4, 8)


def speedups(scores: Mapping[str, Score], cpu: str, path: Path) -> None:
    figure = Figure((7, 1 + 0.28 * len(scores)), layout="constrained")
    axes = figure.subplots()
    gains = [score.speedup - 1 for score in scores.values()]
    colours = ["tab:orange" if name == BANDIT else "tab:blue" for name in scores]
    bars = axes.barh(list(scores), gains, left=1, color=colours)
    axes.bar_label(bars, [f"{score.speedup:.3f}" for score in scores.values()], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set_xlabel(f"Speed-up over LLVM on {cpu} (geometric mean)")
    figure.savefig(path)


def predicted_against_measured(model: Model, loops: Sequence[Example], fp_reorder: bool, path: Path) -> None:
    """Plot the predicted and the measured speed-up of the policy's first proposal for each loop."""
    proposals = model.propose(
        [loop.in_own_source for loop in loops], [loop.allowed(fp_reorder) for loop in loops]
    )
    firsts = ((loop, Factors(*hints[0])) for loop, hints in zip(loops, proposals, strict=True) if hints)
    tried = [(loop, hint, code) for loop, hint in firsts if (code := loop.outcomes[hint].code)]
    estimates = model.review([(loop.description, hint, code) for loop, hint, code in tried])
    figure = Figure((5, 5), layout="constrained")
    axes = figure.subplots()
    for label, colour, is_kept in (("turned down", "tab:gray", False), ("kept", "tab:orange", True)):
        points = [
            (estimate.speedup, 1 / loop.outcomes[hint].time("score"))
            for (loop, hint, _), estimate in zip(tried, estimates, strict=True)
            if estimate.is_confident == is_kept
        ]
        axes.scatter([x for x, _ in points], [y for _, y in points], s=9, color=colour, label=label)
    axes.plot(_TICKS, _TICKS, color="black", linewidth=0.6)
    axes.axhline(1, color="black", linewidth=0.4)
    axes.set(xscale="log", yscale="log", xticks=_TICKS, yticks=_TICKS)
    axes.set(xlabel="Predicted speed-up", ylabel="Measured speed-up")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ScalarFormatter())
        axis.set_minor_formatter(NullFormatter())
    axes.legend()
    figure.savefig(path)


def learning_curve(model: Model, path: Path) -> None:
    rewards = [float(reward) for reward in model.about["ppo_mean_reward"].split()]
    batch = model.about["config"]["ppo_batch_size"]
    figure = Figure((6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([batch * number for number in range(1, len(rewards) + 1)], rewards, marker="o")
    axes.set(xlabel="Steps of PPO", ylabel="Mean reward in training")
    figure.savefig(path)
