"""The cost rule: an estimate of the cycles that a region takes. Nothing that keeps results rests on it.

An iteration takes the longest of its recurrence, the work that it issues, and its wait for the cache lines of
matrices. The processor is a plain one: each cycle it starts two operations, and two loads or a store, on 32
bytes at most. A loop of unknown length is taken to run 200 times.
"""

import functools
import math
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from neurovec.analysis.lanes import Variation
from neurovec.analysis.region import (
    Body,
    Branch,
    Form,
    Loop,
    Region,
    accesses,
    exits,
    has_loop,
    loops,
    stores,
)
from neurovec.codegen.body import steps
from neurovec.toolchain.target import InstructionSet
from neurovec.transform.base import Draft
from neurovec.transform.workload import Reference, Workload, recurrence, variation, workload

USUAL_TRIPS = 200
_UNROLLED = 8
"""LLVM unrolls a loop of so few iterations."""
_SHORT_ROW = 12
"""The usual length of the rows that a version for short ones is used on."""
_LOOP_ENTRY, _RELOAD, _COMPARE_AND_CHOOSE = 6, 10, 4
_TWO_BRANCHES = 1.5
_SCATTER = 2
"""Cycles for each lane of a lone loop's store with gaps. Only long arithmetic repays that."""
LINE_BYTES, _PIECE_BYTES = 64, 16
_LINE, _JUMP = 2.5, 3.0
"""Cycles for a cache line of a matrix, and for each step down a column."""
_FAR_JUMP = 8.0
"""For a rewrite's step down a column, if the matrix is read only once, or the source reads it by rows."""
_WAYS = 8
"""More rows than this evict each other from the cache, if their length is a power of two."""
_EVICTED, _EVICTED_DIRTY = 0.5, 4.0
"""Cycles for each further row, in each iteration."""
_INTERLEAVED = {2, 3, 4}
"""LLVM vectorizes these strides with shuffles."""


class _Block(NamedTuple):
    """The iterations that run side by side."""

    copies: Mapping[str, int] = {}
    """By counter. For the loop with lanes, the number of vectors."""
    lanes: Variation | None = None
    width: int = 1
    transposes: bool = False

    def times(self, counters: Container[str] | None = None) -> int:
        """How many copies differ in these counters."""
        return math.prod(count for name, count in self.copies.items() if counters is None or name in counters)

    def stride(self, reference: Reference) -> int | None:
        """From one lane to the next."""
        return reference.strides.get(self.lanes.counter, 0) if self.lanes else 0


def cycles(draft: Draft, region: Region, is_cached: bool = False) -> float:
    """Of the draft's region or its subject's, both on the draft's instruction set: wider vectors alone are no
    reason for a rewrite. If `is_cached`, no load waits."""
    return max(1.0, _Estimate(draft, region, is_cached).of_loops(region.body, _Block(), ()))


def is_short(loop: Loop) -> bool:
    return (trips := loop.trips.constant) is not None and trips <= _UNROLLED


@functools.lru_cache(maxsize=64)
def _walks_columns(region: Region, isa: InstructionSet) -> bool:
    return any(
        not _is_near(reference, loop.counter)
        for loop in loops(region.body)
        if loop.is_innermost
        for reference in workload(loop.counter, loop.body, None, isa, False).references
    )


def _is_near(reference: Reference, counter: str) -> bool:
    stride = reference.strides.get(counter, 0)
    return stride is not None and abs(stride) * reference.size < LINE_BYTES


def _with_gaps(work: Workload, counter: str) -> list[Reference]:
    """The strided stores that no others fill up to a whole run."""
    written = [x for x in work.references if x.is_write and x.strides.get(counter, 0) not in (-1, 0, 1)]
    streams = [x.stream for x in written]
    return [x for x in written if streams.count(x.stream) != x.strides[counter]]


class _Estimate:
    def __init__(self, draft: Draft, region: Region, is_cached: bool) -> None:
        subject, isa = draft.subject, draft.isa
        assert isa and subject.region and draft.region
        self._is_lone = region.is_lone
        self._short = {x.place for x in loops(draft.region.body) if x.form is Form.OVERLAPPING}
        self._isa, self._vector_bytes, self._is_cached = isa, isa.vector_bits // 8, is_cached
        self._widths = subject.widths if region is subject.region else {}
        self._counters = {loop.counter for loop in loops(region.body)}
        self._jump = _JUMP if _walks_columns(subject.region, isa) else _FAR_JUMP
        self._registers = 32 if isa.name in ("AVX512", "NEON") else 16
        self._workloads: dict[object, Workload] = {}

    def of_loops(self, body: Body, block: _Block, around: tuple[str, ...]) -> float:
        """`around` has the counters of the long loops that hold it."""
        total = 0.0
        for node in body:
            if isinstance(node, Loop):
                total += self._loop(node, block, around)
            elif isinstance(node, Branch) and has_loop((node,)):
                total += max(self.of_loops(side, block, around) for side in (node.then, node.otherwise))
        return total

    def _loop(self, loop: Loop, block: _Block, around: tuple[str, ...]) -> float:
        known, is_triangle = loop.trips.constant, bool(loop.trips.names & self._counters)
        trips = known if known is not None else USUAL_TRIPS // 2 if is_triangle else USUAL_TRIPS
        trips = _SHORT_ROW if known is None and loop.place in self._short else trips
        entry, inside = (_LOOP_ENTRY, (*around, loop.counter)) if trips > _UNROLLED else (0, around)
        if loop.is_innermost and loop.lanes > 1:
            return self._in_vectors(loop, trips, inside)
        if loop.is_innermost:
            return entry + self._innermost(loop, trips, block, inside)
        total, lanes = 0.0, variation(loop.counter, loop.body) if loop.lanes > 1 else None
        for width, count, passes in _passes(loop, trips):
            inner = block._replace(copies={**block.copies, loop.counter: count}) if loop.block > 1 else block
            if width > 1:
                inner = inner._replace(lanes=lanes, width=width, transposes=loop.transposes)
            own = self._issue(self._workload(loop, inner.lanes), inner, inside)
            total += passes * (own + self.of_loops(loop.body, inner, inside))
        # Unless LLVM has unrolled the inner loops, it vectorized only the copy in which they are empty.
        width = self._widths.get(loop.place, 1)
        is_vectorized = width > 2 and all(inner.trips.constant is not None for inner in loops(loop.body))
        elements = (
            (x.element for x in accesses(loop.body) if x.place.op == "element") if is_vectorized else ()
        )
        strides = (element.index.coefficient(loop.counter).constant for element in elements)
        gathers = any(stride is None or abs(stride) > _UNROLLED for stride in strides)
        return entry + total / (width / 2 if is_vectorized and not gathers else 1)

    def _in_vectors(self, loop: Loop, trips: int, around: tuple[str, ...]) -> float:
        """Of an innermost loop that has lanes of its own."""
        lanes = variation(loop.counter, loop.body)
        work = workload(loop.counter, loop.body, lanes, self._isa, loop.form is not Form.LANES)
        block = self._issue(work, _Block({loop.counter: loop.copies}, lanes, loop.lanes), around)
        if loop.form is Form.OVERLAPPING:
            return block
        if loop.form is Form.LANES:
            scatters = _SCATTER * len(_with_gaps(work, loop.counter)) * self._is_lone
            block = max(
                block, loop.block * max(scatters, recurrence(loop.counter, loop.body, self._isa).latency)
            )
        else:  # Each vector of a best value waits for its comparison, and a search for its branch.
            block = max(block + loop.copies * (loop.form is Form.EXTREMES), _COMPARE_AND_CHOOSE)
        alone = self._innermost(loop, trips, _Block(), around) / trips
        ending = _LOOP_ENTRY + _COMPARE_AND_CHOOSE * math.log2(loop.block) * (loop.form is Form.EXTREMES)
        return ending + trips * block / loop.block + alone * loop.lanes / 2

    def _expects_vectors(self, loop: Loop, strides: set[int | None]) -> bool:
        """Whether LLVM's own vectorizer takes a loop that has no recurrence but integer sums."""
        if loop.place in self._short:
            return False
        if self._is_lone and self._widths.get(loop.place, 1) == 1:
            own = stores(loop.body)
            # Before AVX-512, some processors take longer for a masked store than for a branch in each lane.
            is_masked = any(x.is_conditional and [y.place for y in own].count(x.place) == 1 for x in own)
            if loop.form is not Form.BY_LLVM or (is_masked and self._isa.name != "AVX512"):
                return False
        return strides <= {-1, 0, 1, *_INTERLEAVED}

    def _scatters(self, work: Workload, counter: str, block: _Block) -> bool:
        """LLVM groups interleaved stores only if they leave no gaps, and no jammed copy comes between."""
        written = [x for x in work.references if x.is_write and x.strides.get(counter) in _INTERLEAVED]
        has_gaps = any(x in written for x in _with_gaps(work, counter))
        return bool(written) and (block.times() > 1 or (self._is_lone and has_gaps))

    def _innermost(self, loop: Loop, trips: int, block: _Block, around: tuple[str, ...]) -> float:
        latency, is_reduction, is_in_memory = recurrence(loop.counter, loop.body, self._isa)
        alone = self._workload(loop, None)
        strides = {reference.strides.get(loop.counter, 0) for reference in alone.references}
        is_open = not block.lanes and is_reduction and trips > _UNROLLED
        is_open = is_open and not self._scatters(alone, loop.counter, block)
        if is_open and self._expects_vectors(loop, strides):
            size = max((reference.size for reference in alone.references), default=4)
            lanes, width = variation(loop.counter, loop.body), max(1, self._vector_bytes // size)
            vectors = _Block({**block.copies, loop.counter: 1}, lanes, width)
            work = workload(loop.counter, loop.body, lanes, self._isa, True)
            # Each copy has its own checks and its own remainder.
            return _LOOP_ENTRY * (block.times() - 1) + trips / width * self._issue(work, vectors, around)
        # The processor overlaps the recurrences of short loops.
        latency = max(latency * min(1, trips / 32), _TWO_BRANCHES * bool(exits(loop.body)))
        if is_in_memory and block.times() * block.width > 1:  # LLVM keeps only a lone one in a register.
            latency += _RELOAD
        total = trips * max(latency, self._issue(self._workload(loop, block.lanes), block, around))
        if block.lanes and block.lanes.moves(loop):  # Each lane runs its part of a triangle alone.
            own_trips = block.width * block.copies[block.lanes.counter] / 2
            own = own_trips * max(latency * 0.75, self._issue(alone, _Block(), around))
            total += block.times() * block.width * (_LOOP_ENTRY + own)
        return total

    def _workload(self, loop: Loop, lanes: Variation | None) -> Workload:
        if (key := (loop.counter, lanes)) not in self._workloads:
            self._workloads[key] = workload(loop.counter, loop.body, lanes, self._isa, False)
        return self._workloads[key]

    def _issue(self, work: Workload, block: _Block, around: tuple[str, ...]) -> float:
        """The cycles of some statements, in all their copies."""
        arithmetic = memory = shuffles = 0.0
        for slots, size, counters, varies, is_lane_wise in work.operations:
            width = block.width if varies else 1
            weight = width / 2 if is_lane_wise else self._weight(size, width)
            arithmetic += block.times(counters) * slots * weight
        rows: dict[object, float] = {}
        waits: dict[object, float] = {}
        eviction = _EVICTED
        for reference in work.references:
            count = block.times(reference.strides)
            accesses, moves = self._access(reference, block, around)
            memory, shuffles = memory + count * accesses, shuffles + count * moves
            walked, wait = _traffic(reference, block, around, self._jump)
            rows[reference.stream], waits[reference.stream] = count * walked, count * wait
            eviction = _EVICTED_DIRTY if walked and reference.is_write else eviction
        vectors = sum(math.ceil(size * block.width / self._vector_bytes) for size in work.carried)
        registers = block.times() * vectors + min(block.copies.values(), default=1) + 2
        memory += 1.5 * max(0, registers - self._registers)
        issue = max(arithmetic + shuffles / 2, memory, (arithmetic + memory + shuffles) * 0.55)
        wait = sum(waits.values()) + eviction * max(0, sum(rows.values()) - _WAYS)
        total = issue if self._is_cached else max(issue, wait) + 0.2 * min(issue, wait)
        if work.serial:
            total += block.times() * block.width * (1 + self._issue(work.serial, _Block(), around))
        return total

    def _access(self, reference: Reference, block: _Block, around: tuple[str, ...]) -> tuple[float, float]:
        """The cycles of one copy's loads or stores, and of its shuffles."""
        stride = block.stride(reference)
        weight = self._weight(reference.size, block.width if stride != 0 else 1)
        if stride in (0, 1, -1):
            return weight * (1 + reference.is_write), 0
        if block.transposes and reference.is_transposable:
            columns = min(block.width, _PIECE_BYTES // reference.size)
            return block.width / columns / 2, weight * (math.log2(columns) + (block.width > columns))
        if stride in _INTERLEAVED and block.lanes and around[-1:] == (block.lanes.counter,):
            return weight * 2 * (stride or 1), 0
        # A vector is put together, or taken apart, by a tree of shuffles.
        return block.width * (1 + block.width / 8), 0

    def _weight(self, size: int, width: int) -> float:
        return 0.5 * max(1, size * width / min(32, self._vector_bytes))


def _passes(loop: Loop, trips: int) -> Iterator[tuple[int, int, float]]:
    """Each step's width and copies, and how often it runs."""
    is_known, before = loop.trips.constant is not None, 0
    for width, count in steps(loop):
        size = width * count
        if is_known:
            passes: float = trips // size
            trips %= size
        else:  # A later step gets half of what the one before can leave.
            passes, before = (before / size - 1) / 2 if before else trips / size, size
        if passes > 0:
            yield width, count, passes


def _traffic(
    reference: Reference, block: _Block, around: tuple[str, ...], jump: float
) -> tuple[float, float]:
    """The rows that one copy of a reference walks along, and its wait for the cache. A vector stays in it."""
    strides = [reference.strides[counter] for counter in around if counter in reference.strides]
    is_near = [_is_near(reference, counter) for counter in around if counter in reference.strides]
    if not strides[1:] or all(is_near):
        return 0, 0
    lanes, is_contiguous = (
        block.width if block.stride(reference) != 0 else 1,
        block.stride(reference) in (1, -1),
    )
    element = reference.size / LINE_BYTES * _LINE
    if is_near[-1]:
        is_window = is_contiguous and block.lanes and block.lanes.counter != around[-1] and sum(is_near) > 1
        rows = 1 / block.copies[block.lanes.counter] if is_contiguous and block.lanes else lanes
        return rows, element * (1 if is_window else lanes * abs(strides[-1] or 1))
    if is_contiguous and block.lanes:
        jump = _FAR_JUMP if len(strides) == len(around) else jump
        return 0, jump / block.copies[block.lanes.counter] + lanes * element
    return 0, lanes * (_JUMP + element)
