"""The outer loops of a kernel, and how they move its addresses."""

import copy
import math
from collections.abc import Iterator, Sequence

from neurovec.analysis.estimates import Estimate, Stream
from neurovec.analysis.trace_forms import ITERATION, constant
from neurovec.frontend.values import OFFSET, Trace, Value, Variable, const, moved, reachable
from neurovec.loop_gen.kernel import MAX_TRIP_COUNT
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.ranges import Range
from neurovec.refusal import Reason

Strides = Sequence[int | None]
"""In bytes, for each outer loop. None is a row whose length isn't a constant."""

_UNKNOWN_ROWS = 8
_MAX_ROWS = 32
_ROW_GAP = 24  # Rows of a power of two would all fall in the same cache sets.


def with_outer_steps(trace: Trace) -> Trace:
    """A copy in which each counter of an outer loop is its first value plus that loop's steps so far."""
    trace = copy.deepcopy(trace) if trace.outer else trace
    for loop in trace.outer:
        estimate = Estimate(loop.iteration)
        if estimate.exit_test() is None:
            raise LiftError(Reason.OUTER_NOT_COUNTED())
        for variable, value in loop.current.items():
            if (step := estimate.steps.get(variable)) is None:
                value.args = (loop.counter,)
            else:
                by = Value("symbol", OFFSET) if (number := constant(step)) is None else const(number)
                stepped = moved(value.args[0], Value("*", OFFSET, (loop.counter, by)))
                value.op, value.args = stepped.op, stepped.args
    return trace


class OuterLoops:
    def __init__(self, estimate: Estimate) -> None:
        self._estimate, self._loops = estimate, estimate.trace.outer
        self._terms = [next(iter(estimate.form(loop.counter) or ()))[0] for loop in self._loops]
        self.counters = {ITERATION, *self._terms}
        """The terms of an address that any loop of the nest moves."""
        self.has_stores = any(access.is_store for loop in self._loops for access in loop.iteration.accesses)
        self._trip_counts = [Estimate(loop.iteration).trip_count() for loop in self._loops]
        self._rows = [min(trips or _UNKNOWN_ROWS, _MAX_ROWS) for trips in self._trip_counts]
        self._pitch = min(estimate.trip_count() or MAX_TRIP_COUNT, MAX_TRIP_COUNT) + _ROW_GAP
        test = estimate.exit_test()
        if test and any(term in terms for terms in test[1] for term in self._terms):
            raise LiftError(Reason.OUTER_SETS_TRIPS())

    @property
    def depth(self) -> int:
        return len(self._loops)

    @property
    def runs(self) -> int:
        """How often one call runs the innermost loop."""
        return math.prod(self._rows)

    @property
    def parameters(self) -> list[tuple[str, str, str]]:
        """The type, name and argument of each parameter that the outer loops need."""
        return [("long", "rows", str(_UNKNOWN_ROWS)), ("long", "pitch", str(self._pitch))] * bool(self._loops)

    def around(self, lines: list[str]) -> list[str]:
        for level in reversed(range(self.depth)):
            bound = self._rows[level] if self._trip_counts[level] else "rows"
            header = f"for (long o{level} = 0; o{level} < {bound}; o{level}++) {{"
            lines = [header, *(f"  {line}" for line in lines), "}"]
        return lines

    def element(self, array: str) -> str:
        """The current element of an array that has one for each run of the innermost loop."""
        steps = (f"o{level} * {math.prod(self._rows[level + 1 :])}" for level in range(self.depth))
        return f"{array}[{' + '.join(steps)}]" if self._loops else f"*{array}"

    def strides(
        self, stream: Stream, address: Sequence[tuple[tuple[int, ...], int]]
    ) -> tuple[int | None, ...]:
        strides = []
        for loop, term in zip(self._loops, self._terms, strict=True):
            own = [(terms, by) for terms, by in address if term in terms]
            if not own and stream.address and loop.counter in self._inputs(stream.access.address):
                raise LiftError(Reason.OUTER_IRREGULAR())
            strides.append(None if any(terms[1:] for terms, _ in own) else sum(by for _, by in own))
        return tuple(strides)

    def offsets(self, strides: Strides, item_size: int) -> list[str]:
        """What the outer loops add to an address, as terms of a sum in C."""
        steps = self._steps(strides, item_size)
        return [f"o{level} *{' pitch *' * is_row} {by}" for level, is_row, by in steps if by]

    def reach(self, strides: Strides, item_size: int) -> Range:
        steps = self._steps(strides, item_size)
        ends = [(self._rows[level] - 1) * by * (self._pitch if is_row else 1) for level, is_row, by in steps]
        return sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)

    def _steps(self, strides: Strides, item_size: int) -> Iterator[tuple[int, bool, int]]:
        """Each level, whether it steps by the pitch, and by how many bytes or pitches. Rows never overlap."""
        for level, stride in reversed(list(enumerate(strides))):
            yield level, stride is None, item_size if stride is None else stride
            item_size *= self._rows[level] if stride is None else 1

    def _inputs(self, value: Value) -> dict[Value, None]:
        start = self._estimate.trace.start
        entries = (source.info for source in reachable([value]) if source.op == "carried")
        return reachable(start[entry] for entry in entries if isinstance(entry, Variable) and entry in start)
