"""Run several search methods on a corpus with equal budgets, and summarize what they saved."""

import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, quantiles

from neurovec import cache, records
from neurovec.cpu import cpu_name
from neurovec.measure import store
from neurovec.passes.corpus import Sample, WorkerPool
from neurovec.passes.evaluator import Evaluator
from neurovec.passes.measured import Objective
from neurovec.passes.methods import METHODS, Searcher
from neurovec.passes.shrink import Options, shrink
from neurovec.tables import markdown_table

_RESAMPLES = 1000
_MOMENTS = 20


@dataclass(frozen=True)
class Result:
    unit: str
    method: str
    objective: str
    budget: float
    clang: str
    cpu: str
    size: int
    oz_size: int
    code_bytes: int
    oz_code_bytes: int
    candidates: int
    progress: Sequence[int]
    """The estimated saving in hundredths of a percent, at each twentieth of the budget."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.unit, self.method, self.objective, self.budget, self.clang

    @property
    def saving(self) -> float:
        return 1 - self.size / self.oz_size if self.oz_size else 0


def load_results(path: Path) -> list[Result]:
    return store.read_rows(path, lambda line: records.decode(line, Result), "result")


def shuffled(corpus: Sequence[Sample]) -> list[Sample]:
    """Shuffle in a fixed order, so that any part of a run is a fair sample."""
    return sorted(corpus, key=lambda sample: cache.digest(os.fsencode(sample.name)))


def run(
    corpus: Sequence[Sample],
    methods: Sequence[str],
    objectives: Sequence[Objective],
    budget: float,
    searcher: Searcher,
    workers: WorkerPool,
    path: Path,
) -> list[Result]:
    """Run the searches that the results file lacks. A unit's methods run together, so on one CPU."""
    known = {result.key: result for result in (load_results(path) if path.exists() else ())}
    tasks = {
        (sample.name, method, objective.value, budget, workers.clang.version): (sample, method, objective)
        for objective in objectives
        for sample in corpus
        for method in methods
    }

    def one(evaluator: Evaluator, task: tuple[Sample, str, Objective]) -> Result:
        sample, method, objective = task
        options = Options(partial(METHODS[method], searcher), objective, budget)
        # CPU time, so that other work on the machine doesn't favour a method.
        found = shrink(evaluator, sample.source, options, evaluator.cpu_seconds)
        result = Result(
            sample.name,
            method,
            objective.value,
            budget,
            workers.clang.version,
            cpu_name(),
            *(found.size, found.oz_size, found.object_size.code, found.oz_object_size.code),
            found.candidates,
            list(_progress(found.history)),
        )
        store.append_row(path, records.encode(result))
        return result

    left = [task for key, task in tasks.items() if key not in known]
    known |= {result.key: result for result in workers.map(one, left, "Searching")}
    return [known[key] for key in tasks]


def by_method(results: Iterable[Result], objective: Objective) -> dict[str, list[Result]]:
    """Group the results by method, keeping the units that have code and that every method finished."""
    found: dict[str, dict[str, Result]] = {}
    for result in results:
        if result.objective == objective and result.oz_size:
            found.setdefault(result.method, {})[result.unit] = result
    units = sorted(set.intersection(*map(set, found.values()))) if found else []
    return {
        method: [found[method][unit] for unit in units] for method in METHODS if method in found and units
    }


def markdown(objective: Objective, groups: Mapping[str, Sequence[Result]]) -> str:
    count = len(next(iter(groups.values())))
    columns = [f"Fewer {objective}, on {count} units", "Mean (95%)", "Of the total", "Units that gain"]
    columns += ["Over `genetic` (95%)", "Fewer bytes, in total", "Candidates"]
    rows = [["-Oz", "0.0%", "0.0%", "0", "", "0.0%", ""]]
    for method, own in groups.items():
        plain = groups.get("genetic") if method != "genetic" else None
        oz_bytes = max(1, sum(result.oz_code_bytes for result in own))
        rows.append(
            [
                f"`{method}`",
                _mean([result.saving for result in own]),
                f"{1 - sum(result.size for result in own) / sum(result.oz_size for result in own):.1%}",
                str(sum(result.saving > 0 for result in own)),
                _mean([a.saving - b.saving for a, b in zip(own, plain, strict=True)]) if plain else "",
                f"{1 - sum(result.code_bytes for result in own) / oz_bytes:.1%}",
                f"{fmean(result.candidates for result in own):.0f}",
            ]
        )
    return markdown_table(columns, rows)


def draw_convergence(tables: Mapping[Objective, Mapping[str, Sequence[Result]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((1.8 + 4.2 * len(tables), 3.6), layout="constrained")
    for number, (objective, groups) in enumerate(tables.items(), start=1):
        axes = figure.add_subplot(1, len(tables), number)
        for method, own in groups.items():
            seconds = [own[0].budget * moment / _MOMENTS for moment in range(_MOMENTS + 1)]
            columns = zip(*(result.progress for result in own), strict=True)
            means = [0, *(fmean(column) / 100 for column in columns)]
            axes.plot(seconds, means, label=method, color=f"C{list(METHODS).index(method)}")
        axes.set(xlabel="CPU seconds", ylabel=f"Fewer {objective} than -Oz (mean, %)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path)


def _progress(history: Sequence[tuple[float, float]]) -> Iterator[int]:
    for moment in range(1, _MOMENTS + 1):
        reached = [ratio for when, ratio in history if when <= moment / _MOMENTS or moment == _MOMENTS]
        yield round(1e4 * (1 - min([1, *reached])))


def _mean(values: Sequence[float]) -> str:
    rng = random.Random(0)
    cuts = quantiles((fmean(rng.choices(values, k=len(values))) for _ in range(_RESAMPLES)), n=40)
    return f"{fmean(values):.1%} ({100 * cuts[0]:.1f} to {100 * cuts[-1]:.1f})"
