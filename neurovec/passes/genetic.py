"""Search a module's passes with a genetic algorithm, guided by the knowledge base."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from neurovec.passes.knowledge import Knowledge
from neurovec.recipe import PASSES, Passes

Sizes = Callable[[Sequence[Passes]], Sequence[float]]

_POPULATION = 8
_TOP_PROTOTYPES = 6
_FIRST_LENGTH, _MAX_LENGTH = 24, 60
_MUTATION_RATE = 0.7
_REPAIRS = 3
_LONGEST_BLOCK = 4
_NAMES = tuple(PASSES)


class Guidance(NamedTuple):
    start: bool = True
    crossover: bool = True
    mutation: bool = True


GUIDED, UNGUIDED = Guidance(), Guidance(False, False, False)


@dataclass
class Evolution:
    knowledge: Knowledge
    prototype: int
    sizes: Sizes
    random: random.Random
    guidance: Guidance = GUIDED

    def run(self, seeds: Sequence[Passes], has_time: Callable[[], bool]) -> Passes:
        """Return the best sequence found, starting from the prototypes' sequences in `seeds`."""
        if not self.guidance.start or not seeds:
            seeds = [tuple(self.random.choices(_NAMES, k=_FIRST_LENGTH)) for _ in range(_POPULATION)]
        population: dict[Passes, float] = {}
        for start in range(0, len(seeds), _REPAIRS):
            if not population or has_time():
                batch = seeds[start : start + _REPAIRS]
                population |= dict(zip(batch, self.sizes(batch), strict=True))
        population = _fittest(population, _TOP_PROTOTYPES)
        while has_time():
            parents = self._pick(population), self._pick(population)
            child = (self._cross_blocks if self.guidance.crossover else self._cross_anywhere)(*parents)
            children = [child] * (child not in population)
            if not children or self.random.random() < _MUTATION_RATE:
                children += self._repairs(child) if self.guidance.mutation else [self._mutate_anywhere(child)]
            children = [genes[:_MAX_LENGTH] for genes in children]
            size, best = min(zip(self.sizes(children), children, strict=True), key=lambda pair: pair[0])
            population = _fittest(population | {best: size}, _POPULATION)
        return next(iter(population))

    def _pick(self, population: dict[Passes, float]) -> Passes:
        return min(self.random.choices(list(population), k=2), key=population.__getitem__)

    def _cross_anywhere(self, one: Passes, other: Passes) -> Passes:
        cut = self.random.randint(0, min(len(one), len(other)))
        return one[:cut] + other[cut:]

    def _mutate_anywhere(self, genes: Passes) -> Passes:
        at = self.random.randint(0, len(genes))
        return (*genes[:at], self.random.choice(_NAMES), *genes[at + 1 :])

    def _cross_blocks(self, one: Passes, other: Passes) -> Passes:
        """Cross two parents, taking each block from one of them in proportion to its score."""
        pairs = list(itertools.zip_longest(self._blocks(one), self._blocks(other), fillvalue=()))
        least = min((self._score(block) for pair in pairs for block in pair), default=0)
        picks = (
            self.random.choices(pair, [self._score(block) - least + 1 for block in pair])[0] for pair in pairs
        )
        return tuple(name for block in picks for name in block)

    def _repairs(self, genes: Passes) -> list[Passes]:
        """Replace a weak block with passes that follow its predecessor well or that behave as it does."""
        blocks = self._blocks(genes) or [()]
        # Always taking the weakest would retry one place for ever, so the others get a chance too.
        at = min(self.random.choices(range(len(blocks)), k=2), key=lambda number: self._score(blocks[number]))
        before, after = (
            tuple(name for block in part for name in block) for part in (blocks[:at], blocks[at + 1 :])
        )
        groups = {self.knowledge.groups[name] for name in blocks[at]}
        alike = [name for name in _NAMES if self.knowledge.groups[name] in groups] or _NAMES
        repairs = []
        for _ in range(_REPAIRS):
            start = before
            for _ in range(self.random.randint(1, _LONGEST_BLOCK)):
                start = (*start, follower(self.knowledge, start[-1] if start else None, alike, self.random))
            repairs.append(start + after)
        return repairs

    def _blocks(self, genes: Passes) -> list[Passes]:
        runs = (tuple(run) for _, run in itertools.groupby(genes, self.knowledge.groups.__getitem__))
        return [run[at : at + _LONGEST_BLOCK] for run in runs for at in range(0, len(run), _LONGEST_BLOCK)]

    def _score(self, block: Passes) -> float:
        return sum(self.knowledge.behaviours[name][self.prototype] for name in block)


def follower(knowledge: Knowledge, previous: str | None, others: Sequence[str], rng: random.Random) -> str:
    """Draw the next pass, mostly along an edge of the synergy graph and otherwise from `others`."""
    edges = knowledge.synergy.get(previous or "", {})
    if edges and rng.random() < 0.6:
        return rng.choices(list(edges), list(edges.values()))[0]
    return rng.choice(others)


def _fittest(population: dict[Passes, float], count: int) -> dict[Passes, float]:
    """Keep the best sequences, and only the shortest of each size, so that the population stays varied."""
    by_size: dict[float, Passes] = {}
    for genes in sorted(population, key=lambda genes: (population[genes], len(genes))):
        by_size.setdefault(population[genes] if population[genes] < math.inf else -len(by_size) - 1, genes)
    return {genes: population[genes] for genes in list(by_size.values())[:count]}
