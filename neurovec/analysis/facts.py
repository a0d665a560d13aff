"""What holds whenever a loop runs, for any caller, also under -fwrapv and -fno-strict-aliasing.

Every answer is proved or absent: None means unknown, and a `may_` question is false only with a proof.
"""

import functools
from collections.abc import Hashable

from neurovec.analysis.trace_forms import Polynomial, add, constant, operation
from neurovec.frontend.values import INT, Access, Trace, Value, Variable, reachable

_MAX_ORIGINS = 64
_MODULUS = 1 << 8 * INT.size


class Facts:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.values = reachable(trace.roots())
        """All that an iteration computes."""
        self.loads = {access.value: access for access in trace.accesses if not access.is_store}
        self.stores = [access for access in trace.accesses if access.is_store]
        self._order = {access: position for position, access in enumerate(trace.accesses)}
        self._numbers: dict[Value, int] = {}
        self._shapes: dict[Hashable, int] = {}
        self._residues: dict[Value, Polynomial] = {}
        self._invariant: dict[Value, bool] = {}

    def base(self, address: Value, depth: int = 0) -> Value | None:
        """The pointer or object that an address is derived from in every iteration."""
        address = _without_offsets(address)
        variable = address.info
        if address.op == "load":
            return address
        if not isinstance(variable, Variable) or depth > _MAX_ORIGINS:
            return None
        origin = variable.origin
        if address.op == "carried":
            end = _without_offsets(self.trace.end.get(variable, address))
            if end.op != "carried" or end.info is not variable:
                return None
            origin = self.trace.start.get(variable) or origin
        return (origin and self.base(origin, depth + 1)) or address

    def may_share_object(self, first: Value | None, second: Value | None) -> bool:
        """Whether accesses with these bases could touch one object, in any iterations."""
        if first is None or second is None or first.info is second.info:
            return True
        one, other = first.info, second.info
        if not isinstance(one, Variable) or not isinstance(other, Variable):  # A pointer that was loaded.
            return not (is_private(first) or is_private(second)) or self._stores_private_address
        if one.is_private or other.is_private or first.op == second.op == "object":
            return False
        # `restrict` says nothing about pointers that were derived from it.
        return not (
            (one.is_restrict and (other.is_argument or second.op == "object"))
            or (other.is_restrict and (one.is_argument or first.op == "object"))
        )

    def may_overlap(self, first: Access, second: Access) -> bool:
        """Whether two accesses could touch the same bytes in one iteration."""
        if not self.may_share_object(self.base(first.address), self.base(second.address)):
            return False
        distance = constant(add(self._residue(second.address), self._residue(first.address), -1))
        sizes = first.value.type.size, second.value.type.size
        return distance is None or 0 in sizes or not sizes[0] <= distance % _MODULUS <= _MODULUS - sizes[1]

    def is_invariant(self, value: Value) -> bool:
        """Whether it is the same in every iteration. The `*n` of `i < *n` isn't, if a store may reach it."""
        if value not in self._invariant:
            self._invariant[value] = False  # A store's address may depend on the load that it could change.
            self._invariant[value] = all(map(self.is_invariant, value.args)) and not self._may_change(value)
        return self._invariant[value]

    def number(self, value: Value) -> int:
        """Value numbering: values with one number are equal within an iteration, as a clamp's `x[i]` are."""
        if value not in self._numbers:
            shape: Hashable = value
            if value.op not in ("load", "symbol") or value in self.loads:
                operands = tuple(map(self.number, value.args))
                shape = value.op, value.type, value.info, operands, self._earlier_stores(value)
            self._numbers[value] = self._shapes.setdefault(shape, len(self._shapes) + 1)
        return self._numbers[value]

    def _earlier_stores(self, value: Value) -> tuple[Access, ...]:
        """Those that a load may read from."""
        if (load := self.loads.get(value)) is None:
            return ()
        earlier = (store for store in self.stores if self._order[store] < self._order[load])
        return tuple(store for store in earlier if self.may_overlap(store, load))

    def _may_change(self, value: Value) -> bool:
        if (load := self.loads.get(value)) is None:
            return value.op == "carried" and value.info in self.trace.end
        base = self.base(load.address)
        return is_private(base) or any(
            not self.is_invariant(store.address) or self.may_overlap(store, load)
            for store in self.stores
            if self.may_share_object(self.base(store.address), base)
        )

    def _residue(self, value: Value) -> Polynomial:
        """The value modulo 2**32, which no wrapping or conversion of 32 bits or more can change."""
        if value not in self._residues:
            residue = None
            if value.op == "const" and isinstance(value.info, int) and _is_wide(value):
                residue = add({}, {(): value.info})
            elif value.args and value.op != "load" and all(map(_is_wide, (value, *value.args))):
                operands = list(map(self._residue, value.args))
                residue = operands[0] if value.op == "convert" else operation(value.op, operands)
            # A shift's count must be exact, not a residue.
            is_exact = value.op != "<<" or value.args[1].op == "const"
            self._residues[value] = (
                residue if residue is not None and is_exact else {(self.number(value),): 1}
            )
        return self._residues[value]

    @functools.cached_property
    def _stores_private_address(self) -> bool:
        stored = reachable((store.value for store in self.stores), through_loads=False)
        return any(value.op == "object" and is_private(value) for value in stored)


def is_private(base: Value | None) -> bool:
    """Whether this is an object that starts afresh in each iteration."""
    return base is not None and isinstance(base.info, Variable) and base.info.is_private


def _without_offsets(address: Value) -> Value:
    while address.op == "offset" or (address.op == "convert" and address.args[0].type.kind == "pointer"):
        address = address.args[0]
    return address


def _is_wide(value: Value) -> bool:
    return value.type.kind in ("int", "pointer") and value.type.size >= INT.size
