"""Build the knowledge base from a corpus of modules."""

import contextlib
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from neurovec import cache
from neurovec.errors import NeurovecError
from neurovec.passes.corpus import Sample, WorkerPool
from neurovec.passes.evaluator import Evaluator, Module
from neurovec.passes.genetic import Evolution
from neurovec.passes.guard import Guard
from neurovec.passes.knowledge import Knowledge, composition
from neurovec.passes.measured import Measured, Objective, Request
from neurovec.passes.starter import ACROSS_FUNCTIONS, WITHIN_FUNCTIONS, varied
from neurovec.recipe import INLINERS, MODULE_PASSES, PASSES, Passes, Step

_NAMES = tuple(PASSES)
_MOST_GROUPS = 12
_SAMPLE_SIZE = 8
"""A prototype's sequence is evolved on this many of its programs."""
_PER_PASS = 0.0003
"""A pass that saves less only slows the search that starts from it."""
_WORST = 1.25
"""A sequence that fails on a program scores this size, relative to -Oz."""


@dataclass(frozen=True)
class Settings:
    prototypes: int = 12
    pairs: int = 20
    """This many pairs of passes are tried on each program for synergy."""
    candidates: int = 100
    """This many candidates are tried for each prototype's sequence."""
    seed: int = 0


class _Profile(NamedTuple):
    features: Sequence[int]
    reductions: Sequence[float]
    synergies: Sequence[tuple[str, str]]


def learn(corpus: Sequence[Sample], workers: WorkerPool, settings: Settings) -> Knowledge:
    """Build the knowledge base. Work is cached by program and prototype, so a second run resumes."""

    def try_passes(evaluator: Evaluator, sample: Sample) -> Any:
        key = sample.digest, settings.pairs, settings.seed
        return _cached(evaluator, key, lambda: _profile(evaluator, sample, settings))

    found = zip(corpus, workers.map(try_passes, corpus, "Trying each pass"), strict=True)
    profiles = {sample: _Profile(*fields) for sample, fields in found if fields}
    points = np.array([composition(profile.features) for profile in profiles.values()])
    if not profiles:
        raise NeurovecError("none of these files defines a function")
    count = min(settings.prototypes, len(np.unique(points, axis=0)))
    clusters = KMeans(count, n_init=5, random_state=settings.seed).fit(points)
    reductions = np.array([profile.reductions for profile in profiles.values()])
    behaviours = np.stack([reductions[clusters.labels_ == number].mean(0) for number in range(count)], 1)
    synergy: dict[str, dict[str, float]] = {name: {} for name in _NAMES}
    pairs = Counter(pair for profile in profiles.values() for pair in profile.synergies)
    for (first, second), times in sorted(pairs.items()):
        synergy[first][second] = times
    knowledge = Knowledge(
        clusters.cluster_centers_.round(5).tolist(),
        dict(zip(_NAMES, behaviours.round(3).tolist(), strict=True)),
        dict(zip(_NAMES, _groups(behaviours, settings.seed), strict=True)),
        synergy,
        {},
        {"clang": workers.clang.version, "programs": len(profiles), **vars(settings)},
    )

    def evolve(evaluator: Evaluator, task: tuple[Objective, int]) -> Passes:
        members = [
            sample for sample, label in zip(profiles, clusters.labels_, strict=True) if label == task[1]
        ]
        programs = random.Random(settings.seed).sample(members, min(_SAMPLE_SIZE, len(members)))
        key = str(task[0]), [sample.digest for sample in programs], settings, knowledge.behaviours
        return tuple(
            _cached(evaluator, key, lambda: _evolve(evaluator, knowledge, *task, programs, settings))
        )

    tasks = [(objective, number) for objective in Objective for number in range(count)]
    evolved = dict(zip(tasks, workers.map(evolve, tasks, "Evolving prototype sequences"), strict=True))
    sequences = {goal.value: [" ".join(evolved[goal, at]) for at in range(count)] for goal in Objective}
    return replace(knowledge, sequences=sequences)


def elbow(inertias: Sequence[float]) -> int:
    """Return the index at which the curve lies farthest below the line between its ends."""
    return int(np.argmax(np.linspace(inertias[0], inertias[-1], len(inertias)) - np.array(inertias)))


def _cached(evaluator: Evaluator, parts: tuple[object, ...], compute: Callable[[], Any]) -> Any:
    key = cache.key("passes learn", evaluator.clang.version, PASSES, *parts)
    if (value := cache.load(key)) is None:
        cache.save(key, value := compute())
    return value


def _profile(evaluator: Evaluator, sample: Sample, settings: Settings) -> tuple[Any, ...]:
    module = Module(evaluator, sample.ir, Objective.INSTRUCTIONS)
    rng = random.Random(sample.digest + str(settings.seed).encode())
    # Few passes can do anything while variables live in memory, so half the programs start after sroa.
    start = (Step(("sroa",) * rng.randrange(2)),)

    def after(*passes: str) -> Measured | None:
        return module.measure(Request((*start, Step(passes))))

    def size(*passes: str) -> float:
        return measured.size if (measured := after(*passes)) else math.inf

    if not 0 < (before := size()) < math.inf:
        return ()
    alone = {name: min(size(name), 2 * before) for name in _NAMES}
    helpful = [name for name in _NAMES if alone[name] < before]
    pairs = [(first, second) for first in _NAMES if after(first) != after() for second in helpful]
    tried = rng.sample(pairs, min(settings.pairs, len(pairs)))
    synergies = [pair for pair in tried if size(*pair) < alone[pair[1]]]
    return module.features, [100 * (1 - alone[name] / before) for name in _NAMES], synergies


def _groups(behaviours: np.ndarray, seed: int) -> list[int]:
    # A few passes remove a hundred times more than the rest, and would otherwise be the only groups.
    points = np.arcsinh(10 * behaviours)
    counts = range(1, 1 + min(_MOST_GROUPS, len(np.unique(points, axis=0))))
    fits = [KMeans(count, n_init=5, random_state=seed).fit(points) for count in counts]
    return list(map(int, fits[elbow([math.log1p(fit.inertia_) for fit in fits])].labels_))


def _evolve(
    evaluator: Evaluator,
    knowledge: Knowledge,
    objective: Objective,
    prototype: int,
    programs: Sequence[Sample],
    settings: Settings,
) -> Passes:
    modules: dict[Module, Guard] = {}
    for sample in programs:
        with contextlib.suppress(NeurovecError):
            module, reference = Module.with_reference(evaluator, sample.source, objective)
            modules[module] = Guard(reference, fp_reorder=True)
    if not modules:
        return ACROSS_FUNCTIONS + WITHIN_FUNCTIONS
    rng, tried = random.Random(settings.seed + prototype), list[Passes]()

    def against_oz(module: Module, sequence: Passes) -> float:
        guard = modules[module]
        size = guard.cost(module.measure(Request((Step(sequence),))))
        return min(_WORST, size / max(1, guard.reference.measured.size))

    def sizes(sequences: Sequence[Passes]) -> list[float]:
        tried.extend(sequences)
        return [
            fmean(against_oz(module, passes) for module in modules) + _PER_PASS * len(passes)
            for passes in sequences
        ]

    seeds = [ACROSS_FUNCTIONS + WITHIN_FUNCTIONS]
    for _ in range(settings.candidates // 4):
        inliner = rng.choice([*INLINERS, "function-attrs"])
        head = tuple(inliner if name in INLINERS else name for name in ACROSS_FUNCTIONS)
        seeds.append((*head, *rng.sample(list(MODULE_PASSES), 2), *varied(rng)))
    return Evolution(knowledge, prototype, sizes, rng).run(seeds, lambda: len(tried) < settings.candidates)
