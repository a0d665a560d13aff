"""Counters, strides and distances as LLVM's vectorizer sees them: scalar evolution under two predicates.

1. No index wraps around. LLVM proves that, or checks it before the vector loop (a SCEV predicate) and runs
   the scalar loop if it fails. wrapping.py refuses the loops whose check clang is known to drop.
2. A load from a fixed address that gives a bound, a base or a step is invariant, like the `*n` of `i < *n`.
   Unless LLVM proves that and hoists the load, it has no trip count or no stride.

Where LLVM can do neither it refuses the loop, and the trial compile then drops the hint. So these answers
hold wherever a hint has an effect. They don't hold for the source as such: a rewrite must use facts.py.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from neurovec.analysis import trace_forms
from neurovec.analysis.facts import Facts, is_private
from neurovec.analysis.trace_forms import ITERATION, Polynomial, add, constant
from neurovec.frontend.values import TO_BOOL, Access, Value, Variable


@dataclass(frozen=True, eq=False)
class Stream:
    """An access, and how its address moves."""

    access: Access
    facts: Facts
    base: Value | None
    address: Polynomial | None
    """None when it is not linear in the iteration number."""

    @property
    def size(self) -> int:
        return self.access.value.type.size

    @property
    def stride(self) -> int | None:
        """Bytes per iteration, if that is a constant."""
        return None if self.address is None else constant(trace_forms.step(self.address))

    @property
    def variable(self) -> Variable | None:
        return self.base.info if self.base and isinstance(self.base.info, Variable) else None

    @property
    def is_private(self) -> bool:
        return is_private(self.base)

    def distance_to(self, other: "Stream") -> int | None:
        if self.address is None or other.address is None:
            return None
        return constant(add(other.address, self.address, -1))

    def may_alias(self, other: "Stream") -> bool:
        """Whether any caller could make the two touch the same bytes, in any iterations."""
        distance, stride = self.distance_to(other), self.stride
        if distance is not None and stride is not None:
            if stride == 0:
                return -other.size < distance < self.size
            return not self.size <= distance % abs(stride) <= abs(stride) - other.size
        return self.facts.may_share_object(self.base, other.base)

    def may_cross_iterations(self, other: "Stream") -> bool:
        """Whether one iteration could touch what the other access touches in another."""
        fits = self.stride and max(self.size, other.size) <= abs(self.stride)
        return self.may_alias(other) and not (fits and self.distance_to(other) == 0)


class PredicatedEvolution:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.trace = facts, facts.trace
        self._terms: dict[Hashable, int] = {"iteration": ITERATION}
        self._forms: dict[Value, Polynomial | None] = {}
        self._unstable: set[Value] = set()
        self.steps: dict[Variable, Polynomial] = {}
        """The counters, and what each iteration adds to them."""
        self._solve()
        # Predicate 2 is given up where a store could hit the fixed address every time.
        fixed_stores = [store for store in self.streams if store.access.is_store and not store.stride]
        self._unstable = {
            load.access.value
            for load in self.streams
            if load.stride == 0 and not load.access.is_store
            for store in fixed_stores
            if store.access.value.type[:2] == load.access.value.type[:2]
            or store.distance_to(load) is not None
            if store.may_alias(load)
        }
        if self._unstable:
            self._solve()

    def form(self, value: Value) -> Polynomial | None:
        """The value as a polynomial that is linear in the iteration number, if it is one."""
        if value not in self._forms:
            self._forms[value] = self._form(value)
        return self._forms[value]

    def is_invariant(self, value: Value) -> bool:
        form = self.form(value)
        return form is not None and not trace_forms.step(form)

    def exit_test(self) -> tuple[str, Polynomial] | None:
        """The comparison that keeps the loop going, and its right side less its left, if that is linear."""
        test = self.trace.condition
        while test.op == "convert":
            test = test.args[0]
        if test.op == "!" and test.args[0].op == "==":  # How C++20 spells an iterator's !=.
            test = Value("!=", test.type, test.args[0].args)
        compares = test.op in ("<", ">", "<=", ">=", "!=")
        left, right = map(self.form, test.args) if compares else (self.form(test), {})
        if left is None or right is None or not trace_forms.step(gap := add(right, left, -1)):
            return None
        return (test.op if compares else "!="), gap

    def _solve(self) -> None:
        self.steps = {}
        for variable, end in self.trace.end.items():
            self._forms = {}
            if variable.type.kind != "float" and (step := self._step_of(variable, end)) is not None:
                # Adding 255 to a byte steps back by one.
                if variable.type.kind == "int" and variable.type.size > 0 and () in step:
                    half = 1 << 8 * variable.type.size - 1
                    step = add({}, step | {(): (step[()] + half) % (2 * half) - half})
                self.steps[variable] = step
        self._forms = {}
        self.streams = [
            Stream(access, self.facts, self.facts.base(access.address), self.form(access.address))
            for access in self.trace.accesses
        ]

    def _step_of(self, variable: Variable, value: Value) -> Polynomial | None:
        """What was added to the variable's own previous value to give `value`, if that is invariant."""
        if value.op == "carried" and value.info is variable:
            return {}
        if _keeps_number(value):
            return self._step_of(variable, value.args[0])
        if value.op not in ("+", "-", "offset"):
            return None
        left, right = value.args
        for base, change in ((left, right), (right, left))[: 2 if value.op == "+" else 1]:
            if self.is_invariant(change) and (before := self._step_of(variable, base)) is not None:
                return add(before, self.form(change) or {}, -1 if value.op == "-" else 1)
        return None

    def _form(self, value: Value) -> Polynomial | None:
        op, info = value.op, value.info
        if op == "const" and isinstance(info, int):
            return {(): info} if info else {}
        if isinstance(info, Variable) and op != "object":
            return self._variable_form(info, is_carried=op == "carried")
        if not value.args:
            return self._term((op, value if info is None else info))
        if _keeps_number(value):
            return self.form(value.args[0])
        if value in self._unstable or (op == "load" and is_private(self.facts.base(value.args[0]))):
            return None
        forms = [form for form in map(self.form, value.args) if form is not None]
        if len(forms) < len(value.args):
            return None
        # A narrow sum may wrap. LLVM checks at run time that a counter doesn't.
        may_wrap = value.type.kind == "int" and value.type.size < 4 and not any(map(trace_forms.step, forms))
        if (
            value.type.kind != "float"
            and not may_wrap
            and (result := trace_forms.operation(op, forms)) is not None
        ):
            return result
        if any(map(trace_forms.step, forms)):
            return None
        operands = tuple(frozenset(form.items()) for form in forms)
        return self._term((op, info, value.type, operands, tuple(arg.type.signed for arg in value.args)))

    def _variable_form(self, variable: Variable, is_carried: bool) -> Polynomial | None:
        first = self.trace.start.get(variable) if is_carried else None
        start = self.form(first) if first else None
        if start is None:
            origin = variable.origin
            known = origin is not None and origin.op == "const" and variable.type.kind == "int"
            start = (self.form(origin) if origin and known else None) or self._term(variable)
        if not is_carried or variable not in self.trace.end:
            return start
        if variable not in self.steps:
            return None
        return add(start, {(ITERATION, *terms): factor for terms, factor in self.steps[variable].items()})

    def _term(self, key: Hashable) -> Polynomial:
        return {(self._terms.setdefault(key, len(self._terms)),): 1}


def _keeps_number(value: Value) -> bool:
    """Whether a conversion leaves an index or an address as it is. From 32 bits on, that is predicate 1."""
    if value.op != "convert" or value.type.kind != value.args[0].type.kind or value.type.kind == "float":
        return False
    source, target = value.args[0].type, value.type
    if target.size >= 4:
        return True
    fits = target.size >= source.size + (target.signed and not source.signed)
    return fits and (target.signed or not source.signed) and value.info != TO_BOOL
