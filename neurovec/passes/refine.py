"""Refine a module's sequence: settle what to inline, then give each function passes of its own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from neurovec.passes.driver import Driver
from neurovec.passes.genetic import follower
from neurovec.passes.knowledge import Knowledge
from neurovec.passes.measured import Measured, Request
from neurovec.passes.starter import varied
from neurovec.recipe import FUNCTION_PASSES, INLINERS, MODULE_PASSES, Passes, Recipe, Step

# The shares of the budget at which each stage ends.
_INLINING, _TOGETHER, _ALONE = 0.3, 0.55, 0.98
_BURST = 6
_MAX_LENGTH = 48
_NAMES = tuple(FUNCTION_PASSES)


def split(sequence: Passes) -> tuple[Passes, Passes, Passes]:
    """Cut after the last inliner (or module pass), and sort the rest into module and function passes."""
    last = INLINERS if INLINERS.keys() & sequence else MODULE_PASSES
    ends = [number for number, name in enumerate(sequence, start=1) if name in last]
    rest = sequence[(cut := max(ends, default=0)) :]
    on_modules, on_functions = (
        tuple(filter(table.__contains__, rest)) for table in (MODULE_PASSES, FUNCTION_PASSES)
    )
    return sequence[:cut], on_modules, on_functions


def per_function(tails: Mapping[str, Passes]) -> Recipe:
    """Build a recipe from each function's passes. Functions with the same passes share a step."""
    users: dict[Passes, list[str]] = {}
    for function, tail in tails.items():
        users.setdefault(tail, []).append(function)
    return tuple(Step(tail, tuple(functions)) for tail, functions in users.items() if tail)


def refine(driver: Driver, knowledge: Knowledge, sequence: Passes) -> None:
    head, closing, tail = split(sequence)
    base = _with_less_inlining(driver, Step(head + closing), tail)
    if start := driver.measure([Request((base, Step(tail)))])[0]:
        refinement = _Refinement(
            driver, knowledge, base, closing, start, dict.fromkeys(start.functions, tail)
        )
        refinement.run([split(sequence)[2] for sequence in knowledge.sequences_for(driver.module.objective)])


def _with_less_inlining(driver: Driver, base: Step, tail: Passes) -> Step:
    """Keep functions out of line where that is smaller. -Oz inlines all that look tiny or have one caller."""
    given, current = driver.measure([Request(()), Request((base, Step(tail)))])
    if not given or not current:
        return base
    gone = [name for name in given.functions if name not in current.functions]
    driver.random.shuffle(gone)
    size = driver.guard.cost(current)
    for name in gone:
        if driver.spent() >= _INLINING:
            break
        other = base._replace(never_inline=(*base.never_inline, name))
        if (cost := driver.guard.cost(driver.measure([Request((other, Step(tail)))])[0])) < size:
            base, size = other, cost
    return base


@dataclass
class _Refinement:
    driver: Driver
    knowledge: Knowledge
    base: Step
    closing: Passes
    start: Measured
    tails: dict[str, Passes]
    sizes: dict[str, int] = field(default_factory=dict)
    _failures: dict[str, int] = field(default_factory=dict)
    """Counts, for each function, the bursts in a row that found nothing."""

    def run(self, known: Sequence[Passes]) -> None:
        self.sizes = dict(self.start.functions)
        if not self.sizes:
            return
        fresh, workers = self._fresh_tails(known), self.driver.module.evaluator.size
        while self.driver.spent() < _TOGETHER:
            self._together([next(fresh) for _ in range(workers)])
        for until in ((_TOGETHER + _ALONE) / 2, _ALONE):
            self._submit()
            while self.driver.spent() < until:
                self._alone(self._pick())
        self._submit()

    def _together(self, tails: Sequence[Passes]) -> None:
        """Try each sequence on all functions at once, which costs little more than on the largest."""
        results = self.driver.measure([Request((self.base, Step(tail))) for tail in tails])
        for tail, measured in zip(tails, results, strict=True):
            if measured and self._needs_nothing_new(measured):
                for function in filter(measured.functions.__contains__, self.sizes):
                    self._offer(function, tail, measured, accepts_ties=False)

    def _needs_nothing_new(self, measured: Measured) -> bool:
        """Check that these passes keep no unresolvable call that the module's sequence removed."""
        named = measured.needs | measured.functions.keys()
        return self.driver.guard.links(named - self.start.functions.keys() - self.start.needs)

    def _alone(self, function: str) -> None:
        before = self.sizes[function]
        for _ in range(_BURST):
            tails = [self._mutated(self.tails[function]) for _ in range(self.driver.module.evaluator.size)]
            results = self.driver.measure([Request((self.base,), function, tail) for tail in tails])
            for tail, measured in zip(tails, results, strict=True):
                if measured and self._needs_nothing_new(measured):
                    self._offer(function, tail, measured, accepts_ties=True)
        self._failures[function] = 0 if self.sizes[function] < before else self._failures.get(function, 0) + 1

    def _offer(self, function: str, tail: Passes, measured: Measured, accepts_ties: bool) -> None:
        growth = max(0, measured.table_bytes(function) - self.start.table_bytes(function))
        size, guard = measured.functions[function] + growth, self.driver.guard
        is_better = size < self.sizes[function] or (accepts_ties and size == self.sizes[function])
        if is_better and guard.rounds_alike(measured, self.start, function):
            self.sizes[function], self.tails[function] = size, tail

    def _pick(self) -> str:
        """Draw a function to improve. A large one has more to give, but each try costs more too."""
        weights = [
            math.sqrt(size + 1) / (1 + self._failures.get(name, 0)) for name, size in self.sizes.items()
        ]
        return self.driver.random.choices(list(self.sizes), weights)[0]

    def _submit(self) -> None:
        self.driver.submit((self.base, *per_function(self.tails), Step(self.closing)))

    def _fresh_tails(self, known: Sequence[Passes]) -> Iterator[Passes]:
        yield from known
        while True:
            yield varied(self.driver.random)

    def _mutated(self, tail: Passes) -> Passes:
        rng, passes = self.driver.random, list(tail)
        for _ in range(rng.randint(1, 4)):
            at, kind = rng.randint(0, len(passes)), rng.random()
            if kind < 0.45:
                del passes[at : at + rng.randint(1, 3)]
            elif kind < 0.9:
                name = follower(self.knowledge, passes[at - 1] if at else None, _NAMES, rng)
                passes[at:at] = [name] * (name in FUNCTION_PASSES)
            else:
                other = rng.choice(list(self.tails.values()))
                passes[at:] = other[rng.randint(0, len(other)) :]
        return tuple(passes[-_MAX_LENGTH:])
