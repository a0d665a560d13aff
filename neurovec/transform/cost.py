"""The cost rule: an estimate of the cycles that a region takes. Nothing that keeps results rests on it.

An iteration costs the longer of its recurrence and the work that it issues. A loop of unknown length is
taken to run 200 times.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from neurovec.analysis.lanes import Variation, is_lane_wise
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import (
    Body,
    Branch,
    Element,
    Loop,
    Region,
    Set,
    accesses,
    assigned_scalars,
    counters_in,
    has_loop,
    loops,
    nodes,
)
from neurovec.analysis.scalars import live_before, owners
from neurovec.codegen.body import steps
from neurovec.codegen.vectors import block_columns
from neurovec.frontend.tree import Expr
from neurovec.toolchain.target import InstructionSet

USUAL_TRIPS = 200
_LINE_BYTES = 64
_STREAMED_LINE, _STRIDED_LINE = 2.0, 4.0
"""Cycles for a cache line of a matrix, along a row and down a column."""
_LOOP_ENTRY = 6
_CALL = 25
_UNROLLED = 8
"""LLVM unrolls a loop of so few iterations."""


@dataclass(frozen=True)
class _Block:
    """The iterations that run side by side."""

    copies: Mapping[str, int]
    """By counter. For the loop with lanes, the number of vectors."""
    variation: Variation | None = None
    width: int = 1

    def count(self, names: set[str] | None = None) -> int:
        return math.prod(count for counter, count in self.copies.items() if names is None or counter in names)


def cycles(
    region: Region, isa: InstructionSet, widths: Mapping[tuple[str, int, int], int] | None = None
) -> float:
    """`widths` are those that LLVM gives the source's own loops, by their place."""
    return _Estimate(region, isa, widths or {}).block(region.body, _Block({}), ())


class _Estimate:
    def __init__(
        self, region: Region, isa: InstructionSet, widths: Mapping[tuple[str, int, int], int]
    ) -> None:
        self._isa, self._widths = isa, widths
        self._owners = owners(region.body, region.outputs)
        self._counters = {loop.counter for loop in loops(region.body)}
        self._registers = 32 if isa.name in ("AVX512", "NEON") else 16

    def block(self, body: Body, block: _Block, around: tuple[Loop, ...]) -> float:
        flat = tuple(node for node in body if not has_loop((node,)))
        total = self._work(flat, block, around)
        for node in body:
            if isinstance(node, Loop):
                total += self._loop(node, block, around)
            elif isinstance(node, Branch) and has_loop((node,)):
                total += max(self.block(side, block, around) for side in (node.then, node.otherwise))
        return total

    def _loop(self, loop: Loop, block: _Block, around: tuple[Loop, ...]) -> float:
        known, inside = loop.trips.constant, (*around, loop)
        trips = known if known is not None else USUAL_TRIPS if loop.always_runs else USUAL_TRIPS // 2
        entry = _LOOP_ENTRY * (trips > _UNROLLED)
        if loop.block > 1:
            total, sizes = float(entry), steps(loop)
            for number, (width, count) in enumerate(sizes):
                # Of an unknown length, each later step gets half of what the one before can leave.
                size = width * count
                passes = (
                    trips // size
                    if known is not None
                    else trips / size
                    if not number
                    else (math.prod(sizes[number - 1]) / size - 1) / 2
                )
                trips -= int(passes) * size if known is not None else 0
                inner = replace(block, copies={**block.copies, loop.counter: count})
                if width > 1:
                    inner = replace(inner, variation=Variation(loop, self._owners), width=width)
                total += passes and passes * self.block(loop.body, inner, inside)
            return total
        if not loop.is_innermost:
            is_vectorized = not block.copies and self._widths.get(loop.place, 1) > 1
            speedup = self._widths[loop.place] / 2 if is_vectorized else 1
            return entry + trips * self.block(loop.body, block, inside) / speedup
        # The processor overlaps the recurrences of short loops.
        latency = self._latency(loop) * min(1, trips / 32)
        if block.variation is None and (as_vectors := self._vectorized(loop, block, inside)):
            return entry + 2 + trips * as_vectors
        total = entry + trips * max(latency, self._work(loop.body, block, inside))
        if block.variation and block.variation.moves(loop):
            lanes = block.width * block.copies[block.variation.counter]
            alone = max(latency / 2, self._work(loop.body, _Block({}), inside))
            total += block.count() * block.width * (_LOOP_ENTRY + lanes / 2 * alone)
        return total

    def _vectorized(self, loop: Loop, block: _Block, around: tuple[Loop, ...]) -> float | None:
        """The cycles of an iteration, if LLVM's own vectorizer can be expected to take the loop."""
        variation = Variation(loop, self._owners)
        found = accesses(loop.body)
        strides = {variation.stride(x.element) for x in found if x.place.op == "element"}
        recurrences = self._recurrences(loop)
        is_sum = all(
            x.target.type.kind == "int" and x.target.value is not None and self._is_fixed(x.target, loop)
            for x in recurrences
        )
        if (
            not is_sum
            or not strides <= {-1, 0, 1, 2, 3, 4}
            or (loop.trips.constant or _UNROLLED + 1) <= _UNROLLED
        ):
            return None
        size = max((access.place.type.size for access in found), default=4)
        width = max(1, self._isa.vector_bits // 8 // size)
        variation.scalars.update(assigned_scalars(loop.body))
        vectors = _Block({**block.copies, loop.counter: 1}, variation, width)
        return self._work(loop.body, vectors, around, has_masks=True) / width

    def _is_fixed(self, place: Expr, loop: Loop) -> bool:
        return loop.counter not in counters_in(place)

    def _recurrences(self, loop: Loop) -> list[Set]:
        """The assignments whose result a near iteration reads."""
        carried = live_before(loop.body)
        reads = [x.element for x in accesses(loop.body) if not x.is_write and x.place.op == "element"]

        def is_read_again(target: Expr) -> bool:
            if not isinstance(element := target.value, Element):
                return target.value in carried
            earlier = (
                element.substitute({loop.counter: Polynomial.of(loop.counter) - gap}) for gap in (1, 2, 3)
            )
            return any(cell in reads for cell in earlier)

        return [node for node, _ in nodes(loop.body) if isinstance(node, Set) and is_read_again(node.target)]

    def _latency(self, loop: Loop) -> float:
        """The longest chain from a carried value to one."""
        recurrences = self._recurrences(loop)
        ready: dict[object, float] = {_storage(node.target): 0 for node in recurrences}
        longest = 0.0

        def depth(value: Expr) -> float:
            if not value.args:
                return ready.get(_storage(value), -math.inf)
            is_fused = value.op == "*" and self._isa.usually_has_fma
            own = (
                13
                if value.op == "/"
                else _CALL
                if value.op == "call"
                else 1
                if is_fused or value.type.kind == "int"
                else 3
            )
            return own + max(map(depth, value.args))

        for node, _ in nodes(loop.body):
            if isinstance(node, Set):
                time = depth(node.value) + 0
                longest = max(longest, time) if node in recurrences else longest
                ready[_storage(node.target)] = max(time, 0 if node in recurrences else -math.inf)
        return longest

    def _work(self, body: Body, block: _Block, around: tuple[Loop, ...], has_masks: bool = False) -> float:
        """The cycles that it takes to issue some statements without loops, in all the copies."""
        variation, arithmetic, memory, alone = block.variation, 0.0, 0.0, 0.0
        places: set[tuple[Expr, bool]] = set()
        for node in body:
            assert not isinstance(node, Loop)
            if variation and not has_masks and not variation.is_vector(node, body):
                alone += block.count() * block.width * (1 + self._work((node,), _Block({}), ()))
                continue
            for part, _ in nodes((node,)):
                arithmetic += self._arithmetic(part.value if isinstance(part, Set) else part.test, block)  # type: ignore[union-attr]
            places.update((x.place, x.is_write) for x in accesses((node,)) if x.place.op == "element")
        innermost = around[-1] if around and around[-1].is_innermost else None
        transposed = (
            variation.transposed(innermost) if variation and variation.loop.transposes and innermost else []
        )
        shuffles, lines = 0.0, dict[object, float]()
        for place, is_write in places:
            element = place.value
            assert isinstance(element, Element)
            count, stride = block.count(element.names), variation.stride(element) if variation else 0
            registers = self._weight(place, block.width if stride != 0 else 1)
            if stride in (0, 1, -1):
                memory += count * registers * (2 if is_write else 1)
            elif place in transposed:
                columns = block_columns(place.type, block.width)
                memory += count * block.width / columns / 2
                shuffles += count * registers * (math.log2(columns) + (block.width > columns))
            elif has_masks and stride:
                memory += count * registers * stride * 2
            else:
                memory += count * block.width * (1 if is_write else 0.8)
            key = element.array, element.index - element.index.offset, element.row
            lines[key] = max(lines.get(key, 0), count * self._traffic(place, stride, block, around))
        held = (
            sum(self._weight_of_size(8, 1) * 2 for name in live_before(body) & set(assigned_scalars(body)))
            * block.count()
        )
        spills = max(0, held + min(block.copies.values(), default=1) + 2 - self._registers)
        issue = max(
            arithmetic + shuffles / 2,
            memory + 1.5 * spills,
            (arithmetic + memory + shuffles) * 0.55,
            0.5 * bool(body),
        )
        return alone + max(issue, sum(lines.values())) + 0.2 * min(issue, sum(lines.values()))

    def _traffic(self, place: Expr, stride: int | None, block: _Block, around: Sequence[Loop]) -> float:
        """The cycles that one copy of an access waits for the cache. A vector is taken to stay in it."""
        element = place.value
        assert isinstance(element, Element)
        moving = [
            loop
            for loop in around
            if loop.counter in element.names and (loop.trips.constant or 99) > _UNROLLED
        ]
        if len(moving) < 2:
            return 0
        last = moving[-1]
        if block.variation and block.variation.loop.is_innermost is False and last is not around[-1]:
            return 0
        step = Variation(last, {}).stride(element)
        is_streamed = step is not None and abs(step) * place.type.size < _LINE_BYTES
        lanes = 1 if stride == 0 else block.width
        if is_streamed:
            rows = lanes * block.count(element.names) if stride not in (1, -1) else 1
            is_window = (
                stride in (1, -1) and block.variation is not None and block.variation.counter != last.counter
            )
            crowding = 1 + max(0, rows - 8) / 16
            return (
                (1 if is_window else lanes)
                * place.type.size
                * abs(step or 1)
                / _LINE_BYTES
                * _STREAMED_LINE
                * crowding
            )
        if stride in (1, -1) and block.variation:
            vectors = block.copies[block.variation.counter]
            return _STRIDED_LINE * (0.5 / vectors + lanes * place.type.size / _LINE_BYTES * 0.6)
        return _STRIDED_LINE * lanes

    def _arithmetic(self, value: Expr, block: _Block, is_added: bool = False) -> float:
        if not value.args:
            return 0
        is_sum = value.op in ("+", "-") and value.type.kind == "float"
        total = sum(
            self._arithmetic(part, block, is_sum and (part is value.args[0] or value.args[0].op != "*"))
            for part in value.args
        )
        width = block.width if block.variation and block.variation.varies(value) else 1
        has_scalars = any(part.op == "scalar" for part in value.walk())
        count = block.count(None if has_scalars else counters_in(value))
        if value.op == "call" and is_lane_wise(value):
            return total + count * width * (
                6 if str(value.value).startswith(("sqrt", "fm", "floor")) else _CALL
            )
        if is_lane_wise(value):
            return total + count * width * (6 if value.op in "/%" else 1)
        own = (
            8 if value.op in "/%" else 0 if value.op == "*" and is_added and self._isa.usually_has_fma else 1
        )
        units = 0.6 if value.type.kind == "int" and width == 1 else 1 if self._isa.usually_has_fma else 0.6
        return total + count * own * units * self._weight(value, width)

    def _weight(self, value: Expr, width: int) -> float:
        return self._weight_of_size(value.type.size, width)

    def _weight_of_size(self, size: int, width: int) -> float:
        """Two operations start in a cycle, each on 32 bytes at most."""
        return 0.5 * max(1, size * width / min(32, self._isa.vector_bits // 8))


def _storage(place: Expr) -> object:
    return (
        place.value.array
        if isinstance(place.value, Element)
        else place.value
        if place.op == "scalar"
        else None
    )
