"""Refuse a loop in which a counter, or an index made from one, could wrap around.

LLVM vectorizes such a loop by assuming that nothing wraps, and checks each assumption (a SCEV predicate)
before the loop. To it `i % 4` is a counter of 2 bits. Clang 22 drops the check of a narrow counter if it
checks a wider one, and the vector code then runs on as if `% 4` weren't there.

The source doesn't show which wider checks LLVM will add, so any wrap below 32 bits is refused.
"""

from collections.abc import Hashable, Iterable

from neurovec.analysis.predicated import PredicatedEvolution
from neurovec.analysis.ranges import Range, Ranges
from neurovec.analysis.trace_forms import ITERATION
from neurovec.frontend.values import INT, TO_BOOL, Value, reachable
from neurovec.refusal import Reason, Refusal

_SCALINGS = ("*", "<<")
_LINEAR = ("+", "-", "negate", "~", "convert", *_SCALINGS)
# These lose or change low bits. With the counter beside them they make a remainder, as in `i - i / 4 * 4`.
_ROUNDINGS = ("/", ">>", "|", "^", "%")


def wrapping_counter(evolution: PredicatedEvolution) -> Refusal | None:
    return Reason.MAY_WRAP() if _Counters(evolution).may_wrap() else None


class _Counters:
    def __init__(self, evolution: PredicatedEvolution) -> None:
        self._evolution, ends, values = evolution, evolution.trace.end, evolution.facts.values
        # What LLVM can see a value come from: its operands, the last iteration, or a store.
        self._inputs = {value: list(value.args) for value in values}
        self._carried = [value for value in values if value.op == "carried" and value.info in ends]
        for value in self._carried:
            self._inputs[value] = [end for variable, end in ends.items() if variable is value.info]
        self._data: set[Value] = set()
        for position, load in enumerate(evolution.streams):
            if not load.access.is_store:
                self._follow_stores(position)
        self._moving = self._users(self._carried)

    def _follow_stores(self, position: int) -> None:
        """LLVM forwards a store to a later load, and keeps a counter such as `ring->head` in a register."""
        load = self._evolution.streams[position]
        value = load.access.value
        self._inputs[value] = []
        if not load.is_private and (load.stride or load.address is None):
            self._data.add(value)
        for order, store in enumerate(self._evolution.streams):
            is_alike = load.is_private or store.access.value.type[:2] == value.type[:2]
            if store.access.is_store and is_alike and store.may_alias(load):
                is_carried = not load.stride and not store.stride and value in reachable([store.access.value])
                if is_carried:
                    self._carried.append(value)
                if is_carried or order < position or (load.stride == 0 and not store.stride):
                    self._inputs[value].append(store.access.value)

    def may_wrap(self) -> bool:
        evolution = self._evolution
        # LLVM also tries to read each carried value as a counter, unless it gathers data as a sum does.
        gathering = self._users(self._data)
        counters = [value for value in self._carried if value not in gathering]
        addresses = [access.address for access in evolution.trace.accesses]
        top = Ranges.before_test(evolution.facts)
        body = top.in_body()
        tested = reachable([evolution.trace.condition])
        indices = self._sources([evolution.trace.condition, *addresses, *counters])
        paths = {value: top if value in tested else body for value in indices if value.type.kind == "int"}
        wraps = [value for value, path in paths.items() if value.op in _LINEAR and path.may_wrap(value)]
        if any(value.type.size < INT.size and value.info != TO_BOOL for value in wraps):
            return True
        scaled = self._users(value for value in wraps if value.op in _SCALINGS)
        rounded = self._users(value for value in paths if value.op in _ROUNDINGS)
        for value in indices:
            operands = [operand for operand in value.args if operand in self._moving]
            if (
                value.op in ("+", "-", "offset", "^")
                and len(operands) > 1
                and not rounded.isdisjoint(operands)
            ):
                return True
            if value in paths and _masks(value, paths[value]):
                return True
            if value.op in ("/", ">>") and value in paths and value.args[0] in scaled:  # `i << 28 >> 28`
                return True
        wrapping = self._users(wraps)
        return len({self._width(value) for value in paths if _widens_unsigned(value, wrapping)}) > 1

    def _width(self, index: Value) -> Hashable:
        """Tell the widths of 32-bit indices apart: to LLVM, `2 * i` is twice a counter of 31 bits."""
        form = self._evolution.form(index) or {}
        steps = {terms: factor & -factor for terms, factor in form.items() if ITERATION in terms}
        return frozenset(steps.items())

    def _sources(self, starts: Iterable[Value]) -> set[Value]:
        return _closure(starts, self._inputs) & self._moving

    def _users(self, starts: Iterable[Value]) -> set[Value]:
        users: dict[Value, list[Value]] = {}
        for value, inputs in self._inputs.items():
            for source in inputs:
                users.setdefault(source, []).append(value)
        return _closure(starts, users)


def _closure(starts: Iterable[Value], edges: dict[Value, list[Value]]) -> set[Value]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen


def _masks(value: Value, path: Ranges) -> bool:
    """Whether it could drop a counter's high bits. A caller can make any variable a power of two."""
    if value.op not in ("&", "%", "|", "^"):
        return value.op == "bswap"
    number, other = map(path.of, value.args)
    if value.op != "%" and number.low == number.high:
        number, other = other, number
    if other.low != other.high or other.low < 0:
        return True
    constant = int(other.low)
    if value.op in ("|", "^"):
        return constant >= 1 << 16
    modulus = constant + (value.op == "&")
    if modulus.bit_count() != 1:
        return value.op == "&"
    return not number.is_within(Range(0, modulus - 1))


def _widens_unsigned(value: Value, wrapping: set[Value]) -> bool:
    is_widening = value.op == "convert" and value.type.size > INT.size and value.args[0] in wrapping
    return is_widening and value.args[0].type == INT._replace(signed=False)
