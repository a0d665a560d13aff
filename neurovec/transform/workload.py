"""What the statements of a loop ask of the processor. The cost rule weighs it for each size of block."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis.lanes import Variation, is_lane_wise
from neurovec.analysis.polynomial import ZERO, Polynomial
from neurovec.analysis.region import (
    Body,
    Branch,
    Element,
    Loop,
    Set,
    accesses,
    assigned_scalars,
    counters_in,
    has_loop,
    nodes,
)
from neurovec.analysis.scalars import live_before
from neurovec.frontend.tree import COMPARISONS, Expr
from neurovec.toolchain.target import InstructionSet

_CALL, _DIVISION = 25, 13
"""In cycles."""
_EMULATED = 6
"""The instructions that stand in for a missing one on 64 bits."""
_CHEAP_CALLS = ("sqrt", "fm", "floor", "ceil", "trunc")
_remembered = functools.lru_cache(maxsize=512)


class Operation(NamedTuple):
    slots: float
    """How many additions could be issued instead."""
    size: int
    counters: frozenset[str] | None
    """Jammed copies share it unless they differ in one of these. None if they never do."""
    varies: bool
    is_lane_wise: bool


class Reference(NamedTuple):
    size: int
    is_write: bool
    strides: Mapping[str, int | None]
    """In elements, for each counter that it names. None if the stride isn't a constant."""
    stream: object
    """References with one stream share their cache lines."""
    is_transposable: bool


class Workload(NamedTuple):
    operations: list[Operation]
    references: list[Reference]
    serial: "Workload | None"
    """The statements that lanes run one after another."""
    carried: list[int]
    """The size of each scalar that needs a register from one iteration to the next."""


class Recurrence(NamedTuple):
    latency: float
    """In cycles, of the longest chain from a carried value to one."""
    is_reduction: bool
    """It has only integer accumulators, if any, so LLVM may vectorize the loop."""
    is_in_memory: bool
    """An element carries it to a later iteration."""


@_remembered
def variation(counter: str, body: Body) -> Variation:
    return Variation(Loop(counter, ZERO, ZERO, body), dict.fromkeys(assigned_scalars(body), (counter,)))


@_remembered
def workload(
    counter: str, body: Body, lanes: Variation | None, isa: InstructionSet, has_masks: bool
) -> Workload:
    """Of the statements of the loop with this counter, apart from the loops in it."""
    flat = tuple(
        x
        for x in (replace(x, then=()) if isinstance(x, Branch) and x.exit else x for x in body)
        if not has_loop((x,))
    )
    serial = tuple(x for x in flat if lanes and not has_masks and not lanes.is_vector(x, body))  # type: ignore[arg-type]
    together = tuple(node for node in flat if node not in serial)
    values = (x.value if isinstance(x, Set) else x.test for x, _ in nodes(together))  # type: ignore[union-attr]
    places = dict.fromkeys((x.place, x.is_write) for x in accesses(together) if x.place.op == "element")
    transposable = lanes.transposed(Loop(counter, ZERO, ZERO, body)) if lanes and flat == body else []
    targets = {node.target.value: node.target.type.size for node, _ in nodes(flat) if isinstance(node, Set)}
    return Workload(
        [operation for value in values for operation in _operations(value, lanes, isa)],
        [_reference(place, is_write, place in transposable) for place, is_write in places],
        workload(counter, serial, None, isa, False) if serial else None,
        [targets[name] for name in live_before(flat) if name in targets],
    )


@_remembered
def _reference(place: Expr, is_write: bool, is_transposable: bool) -> Reference:
    element = place.value
    assert isinstance(element, Element)
    strides = {name: element.index.coefficient(name).constant for name in element.index.names}
    strides |= dict.fromkeys(element.row.names if element.row else ())
    stream = hash((element.array, element.index - element.index.offset, element.row))
    return Reference(place.type.size, is_write, strides, stream, is_transposable)


def _operations(
    value: Expr, lanes: Variation | None, isa: InstructionSet, is_added: bool = False
) -> Iterator[Operation]:
    if not value.args:
        return
    is_float, is_alone = value.type.kind == "float", is_lane_wise(value)
    for part in value.args:
        is_first = part is value.args[0] or value.args[0].op != "*"
        yield from _operations(part, lanes, isa, is_float and value.op in ("+", "-") and is_first)
    if value.op == "call" and is_alone:
        slots = 12.0 if str(value.value).startswith(_CHEAP_CALLS) else 2 * _CALL
    elif value.op == "root":
        slots = 10
    elif value.op in ("/", "%"):
        slots = 20 if is_alone else 8
    elif value.op == "*" and is_added and isa.usually_has_fma:
        return
    else:
        slots = 0.6 if is_float and not isa.usually_has_fma else 1
    varies = lanes is not None and lanes.varies(value)
    size = max(value.type.size, *(part.type.size for part in value.args))
    if varies and not is_alone and _is_emulated(value, isa):
        slots *= _EMULATED * size / 8
    has_scalars = any(part.op == "scalar" for part in value.walk())
    counters = None if has_scalars else frozenset(counters_in(value))
    yield Operation(slots, size, counters, varies, is_alone)


def _is_emulated(value: Expr, isa: InstructionSet) -> bool:
    """Whether the instruction set lacks this operation on vectors of integers."""
    operand = value.args[0].type
    if value.op == "cast" and "float" in (operand.kind, value.type.kind):
        operand = value.type if operand.kind == "float" else operand
        return operand.kind == "int" and operand.size == 8 and isa.name not in ("AVX512", "NEON")
    if operand.kind != "int":
        return False
    if value.op in ("*", "/", "%"):
        return isa.name != "AVX512" if operand.size == 8 else isa.name == "SSE2"
    return value.op in COMPARISONS and operand.size == 8 and isa.name == "SSE2"


@_remembered
def recurrence(counter: str, body: Body, isa: InstructionSet) -> Recurrence:
    """Of an innermost loop."""
    live, sets = live_before(body), [node for node, _ in nodes(body) if isinstance(node, Set)]
    reads = {x.element for x in accesses(body) if not x.is_write and x.place.op == "element"}

    def is_read_again(target: Expr) -> bool:
        if not isinstance(element := target.value, Element):
            return target.value in live
        return any(element.substitute({counter: Polynomial.of(counter) - gap}) in reads for gap in (1, 2, 3))

    carried = [node for node in sets if is_read_again(node.target)]
    ready, longest = {_storage(node.target): 0.0 for node in carried}, 0.0

    def depth(value: Expr) -> float:
        if not value.args:
            return ready.get(_storage(value), -math.inf)
        is_quick = value.type.kind == "int" or (value.op == "*" and isa.usually_has_fma)
        # An integer is divided by a constant with shifts, and at most one multiplication.
        division = 3 if value.type.kind == "int" and value.args[-1].op == "const" else _DIVISION
        own = {"/": division, "%": division, "root": _DIVISION, "call": _CALL}.get(
            value.op, 1 if is_quick else 3
        )
        return (own if value.op != "call" or is_lane_wise(value) else 1) + max(map(depth, value.args))

    for node in sets:
        ready[_storage(node.target)] = time = depth(node.value)
        if node in carried:  # A value that is only chosen still waits for its comparison.
            longest = max(longest, time, 1 if node.target.type.kind == "int" else 2)
    targets = [node.target for node in carried]
    is_in_memory = any(counter in counters_in(target) for target in targets)
    return Recurrence(longest, not is_in_memory and all(x.type.kind == "int" for x in targets), is_in_memory)


def _storage(place: Expr) -> object:
    if isinstance(element := place.value, Element):
        return element.array
    return place.value if place.op == "scalar" else None
