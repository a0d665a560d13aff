"""Bring a nest's tree into affine form, by running its integers and pointers symbolically.

A polynomial stands for a C value modulo the size of its type. Wherever the value is widened or compared,
the two must be equal, and that becomes an assumption for the guard. So nothing rests on a type not wrapping.
"""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis import bounds
from neurovec.analysis.invariants import Invariants
from neurovec.analysis.polynomial import ZERO, Polynomial
from neurovec.analysis.region import (
    Array,
    Body,
    Branch,
    Element,
    Exit,
    Loop,
    Node,
    Region,
    Set,
    assigned_scalars,
    expressions,
    fresh_name,
    has_loop,
    loops,
    scalar,
)
from neurovec.analysis.scalars import privatized, without_dead_code
from neurovec.frontend.tree import (
    COMPARISONS,
    INT,
    LONG,
    OPPOSITES,
    RESULT,
    Assign,
    Assume,
    CType,
    Expr,
    If,
    Statement,
    Tree,
    Variable,
    While,
    assigned,
    const,
    read,
    statements,
)
from neurovec.refusal import Reason, RefusedError

_MAX_DEPTH = 8
_MAX_DEGREE = 6
_MAX_TERMS = 40
_MAX_FACTOR = 1 << 40
_ENTRY = "@"
"""Starts the name of a variable's value at the top of an iteration."""


class _Value(NamedTuple):
    form: Polynomial
    needs: frozenset[Polynomial] = frozenset()
    """It holds only where each of these is at least zero."""


class _State(NamedTuple):
    forms: dict[Variable, _Value | None]
    invariants: dict[Variable, Expr | None]
    """The same values in terms of what holds where the nest stands. None is unknown."""


class _ArrayKey(NamedTuple):
    base: str
    element: CType
    row_step: int = 0
    row_offset: int = 0
    """In bytes: how far apart its row pointers lie, and where the first does."""


def affine_form(tree: Tree) -> Region:
    """Raises RefusedError."""
    return _Normalizer(tree).region()


class _Normalizer:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._state = _State({}, {})
        self._loops: list[Loop] = []
        self._names: set[str] = set()
        self._counters: set[str] = set()
        self._scalars: dict[Variable, str] = {}
        whiles = (statement for statement in statements(tree.body) if isinstance(statement, While))
        self._tested = {x for loop in whiles for x in assigned(loop.body) if read(x) in loop.test.walk()}
        """The source's counters, which leave their names to the new ones."""
        self._invariants = Invariants(tree, self._fresh)
        self._rows: dict[str, tuple[str, Polynomial, int]] = {}
        """For each row pointer that varies: its array, its offset there, and the bytes to the next one."""
        self._arrays: dict[_ArrayKey, str] = {}
        self._may_leave = any(isinstance(x, If) and x.jump for x in statements(tree.body))
        self._storage: dict[str, Polynomial] = {}
        """The bytes that a container's pointer leads to."""
        self._bases: dict[Variable, str] = {}
        """For each pointer that is read after the nest, the one that it has moved from."""
        self._outputs = frozenset(str(self._scalar(_as_number(x)).value) for x in sorted(tree.live_out))
        self._assumptions: set[Polynomial] = set()
        self._entry_tests: list[Expr] = []
        self._is_certain = True
        """Whether the source gets here whenever the entry tests hold."""
        self._may_have_stopped = False

    def region(self) -> Region:
        tree, body = self._tree, self._block(self._tree.body)
        body, outputs = body + self._results(body[-1].line if body else 0), self._outputs
        body, live = without_dead_code(body, outputs)
        if any(node.type.kind not in ("int", "float") for node in expressions(body)):
            raise RefusedError(Reason.POINTER_AS_DATA())
        if not has_loop(body):
            raise RefusedError(Reason.NO_EFFECT())
        types = {name: variable.type for variable, name in self._scalars.items()}
        inputs = {
            name: self._input(variable)
            for variable, name in self._scalars.items()
            if name in outputs or (name in live and variable in tree.outside)
        }
        for name, value in inputs.items():
            if name not in outputs:
                self._invariants.check_available(value)

        def rename(name: str) -> str:
            types[new := self._fresh(name.rstrip("0123456789"))] = types[name]
            return new

        body = privatized(body, outputs, rename)
        used = {node.value.array for node in expressions(body) if isinstance(node.value, Element)}
        arrays = {name: self._array(key) for key, name in self._arrays.items() if name in used}
        forms = [*self._assumptions, *(bound for loop in loops(body) for bound in (loop.lower, loop.upper))]
        forms += [array.readable for array in arrays.values() if array.readable]
        names = {name for form in forms for name in form.names} | {
            name
            for node in expressions(body)
            if isinstance(node.value, Element | Polynomial)
            for name in node.value.names
        }
        symbols, derived = self._invariants.integers(names - self._counters)
        bases = map(self._invariants.pointer, self._bases.values())
        hoisted, needs_tests = self._invariants.hoisted(
            [*symbols.values(), *(x.address for x in arrays.values()), *bases]
        )
        return Region(
            body,
            arrays,
            symbols,
            derived,
            inputs,
            outputs,
            {name: types[name] for name in (*inputs, *assigned_scalars(body))},
            tuple(dict.fromkeys(self._entry_tests)) if needs_tests else (),
            hoisted,
            frozenset(self._assumptions),
            tree.setting,
        )

    def _results(self, line: int) -> Body:
        """Give each variable that is read after the nest the value that it has here."""
        results = []
        for variable in sorted(self._tree.live_out):
            final = self._state.forms.get(variable)
            if variable.type.kind == "pointer":
                final = self._form(read(variable))
                base = final and self._base(final.form)
                if (
                    not final
                    or not base
                    or base in self._rows
                    or self._bases.setdefault(variable, base) != base
                ):
                    raise RefusedError(Reason.POINTER_AS_DATA())
                final, variable = _Value(final.form - base, final.needs), _as_number(variable)
            if final:
                results.append(Set(self._scalar(variable), self._number(final, variable.type), line))
        return tuple(results)

    def _input(self, variable: Variable) -> Expr:
        """`moved` stands for how far a pointer (its value) is from another (its operand), at first zero."""
        for pointer, base in self._bases.items():
            if variable == _as_number(pointer):
                return Expr("moved", LONG, (self._invariants.pointer(base),), pointer)
        return const(0, variable.type) if variable.name == RESULT else read(variable)

    def _array(self, key: _ArrayKey) -> Array:
        address, readable = self._invariants.pointer(key.base), None
        if key.row_offset:
            address = Expr("offset", address.type, (address, const(key.row_offset)))
        if self._may_leave and not key.row_step:
            size = self._invariants.readable(key.base)
            readable = self._storage.get(key.base) or (Polynomial.of(size) if size else None)
        return Array(key.element, address, key.row_step // LONG.size, readable)

    def _fresh(self, stem: str) -> str:
        self._names.add(
            name := fresh_name(re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_") or "v", self._names)
        )
        return name

    def _scalar(self, variable: Variable) -> Expr:
        if variable not in self._scalars:
            self._scalars[variable] = self._fresh(variable.name + "_value" * (variable in self._tested))
        return scalar(self._scalars[variable], variable.type)

    def _block(self, body: tuple[Statement, ...], is_dry: bool = False) -> Body:
        """A dry run only follows the variables."""
        result: list[Node] = []
        for statement in body:
            if isinstance(statement, Assign):
                result += [] if is_dry else [self._assignment(statement)]
                if isinstance(variable := statement.target.value, Variable):
                    self._set(variable, self._form(statement.value), self._invariant(statement.value))
            elif isinstance(statement, If):
                result += self._branch(statement, is_dry)
            elif isinstance(statement, While):
                result += self._loop(statement, is_dry)
            elif not is_dry:
                self._assume(statement)
        return tuple(result)

    def _assume(self, statement: Assume) -> None:
        self._note(statement.test)
        if (needs := self._needs_for(statement.test, statement.result)) is None:
            raise RefusedError(Reason.MAY_REPORT(statement.line))
        self._require(needs)
        # The guard's operands are computed before it can tell whether the source stops here.
        self._is_certain, self._may_have_stopped = False, True

    def _needs_for(self, test: Expr, result: bool) -> frozenset[Polynomial] | None:
        """If all of these are at least zero, the test gives that result. It is 1 or 0."""
        if any(part.op == "call" for part in test.walk()):  # It may set errno.
            return None
        if test.op == "const":
            return frozenset() if bool(test.value) == result else None
        if test.op == "select":  # `&&` and `||`: both sides give the result, or one does and is chosen.
            first, (then, otherwise) = test.args[0], (self._needs_for(x, result) for x in test.args[1:])
            ways = [(then, otherwise)]
            ways += [(self._needs_for(first, True), then), (self._needs_for(first, False), otherwise)]
            return next((one | other for one, other in ways if one is not None and other is not None), None)
        if test.op not in COMPARISONS or test.args[0].type.kind != "int":
            return None
        left, right = map(self._exact, test.args)
        if left is None or right is None:
            return None
        gap = right.form - left.form
        gaps = {"<": [gap - 1], "<=": [gap], ">": [-gap - 1], ">=": [-gap], "==": [gap, -gap]}
        own = gaps.get(test.op if result else OPPOSITES[test.op])
        return None if own is None else left.needs.union(right.needs, own)

    def _set(self, variable: Variable, form: _Value | None, invariant: Expr | None = None) -> None:
        if variable.type.kind == "float" and invariant and any(x.op == "*" for x in invariant.walk()):
            invariant = None  # In the variable's place, clang might fuse the product with a sum.
        self._state.forms[variable], self._state.invariants[variable] = form, invariant

    def _assignment(self, statement: Assign) -> Set:
        target, line = statement.target, statement.line
        self._note(statement.value)
        if not isinstance(variable := target.value, Variable):
            self._note(target.args[0])
            return Set(self._data(target), self._data(statement.value), line)
        if variable.type.kind == "pointer":  # Dead code, or else the nest is refused.
            return Set(self._scalar(variable), const(0, variable.type), line)
        return Set(self._scalar(variable), self._data(statement.value), line)

    def _branch(self, statement: If, is_dry: bool) -> Body:
        if not is_dry:
            self._note(statement.test)
        test = statement.test if is_dry else self._data(statement.test)
        before, sides, states = self._state, [], []
        if statement.jump:
            if is_dry:
                return ()
            self._state = _State(dict(before.forms), dict(before.invariants))
            self._is_certain, self._may_have_stopped = False, True
            then = self._block(statement.then) + self._results(statement.line)
            self._state = before
            return (Branch(test, then, (), statement.line, exit=Exit(statement.jump, self._outputs)),)
        for side in (statement.then, statement.otherwise):
            self._state = _State(dict(before.forms), dict(before.invariants))
            with self._certain_if(False):
                sides.append(self._block(side, is_dry))
            states.append(self._state)
        self._state = before
        for variable in assigned(statement.then + statement.otherwise):
            one, other = (state.forms.get(variable) for state in states)
            self._set(variable, one if one == other else None)
        return (Branch(test, sides[0], sides[1], statement.line),)

    @contextlib.contextmanager
    def _certain_if(self, is_certain: bool) -> Iterator[None]:
        outer, self._is_certain = self._is_certain, self._is_certain and is_certain
        try:
            yield
        finally:
            self._is_certain = outer and not self._may_have_stopped

    def _loop(self, statement: While, is_dry: bool) -> Body:
        if len(self._loops) >= _MAX_DEPTH:
            raise RefusedError(Reason.DEEP_NEST(limit=_MAX_DEPTH))
        staying = [x for x in statement.body if not (isinstance(x, If) and x.jump)]
        changed, before = assigned(staying), self._state
        entry_test = const(1, INT) if statement.is_entered else self._invariant(statement.test)
        if not is_dry and not statement.is_entered:
            self._note(statement.test)
        starts = {variable: self._form(read(variable)) for variable in changed}
        entries = {variable: f"{_ENTRY}{variable.number}.{id(statement)}" for variable in changed}
        ends = self._ends(statement, entries)
        steps = {x: step for x, step in self._steps(entries, ends).items() if starts[x]}
        counter, lower = self._counter(statement, steps, starts, is_dry)

        def move_to(position: Polynomial) -> None:
            for variable in changed:
                start, step = starts[variable], steps.get(variable)
                moved = start and step and self._product(step.form, position - lower)
                known = (
                    start
                    and step
                    and moved is not None
                    and _Value(start.form + moved, start.needs | step.needs)
                )
                self._set(variable, known or None)

        move_to(Polynomial.of(counter))
        upper, needs = self._upper_bound(statement.test, counter, lower)
        trips = upper - lower
        loop = Loop(counter, lower, upper, (), statement.line, place=statement.place)
        always_runs = not any(name in self._counters or name.startswith(_ENTRY) for name in trips.names)
        if not is_dry:
            self._require_of_test(needs, loop)
            if always_runs or statement.is_entered:
                self._require([trips - 1])
                self._entry_tests += [entry_test] if entry_test and self._is_certain else []
            self._loops.append(loop)
            is_tested = always_runs and (entry_test is not None or trips.constant is not None)
            with self._certain_if(is_tested or statement.is_entered):
                loop = replace(loop, body=self._block(statement.body), always_runs=always_runs)
                if statement.is_entered:
                    self._note(statement.test)
            self._loops.pop()
        self._state = before
        move_to(upper - 1)
        last = {name: self._state.forms[variable] for variable, name in entries.items()}
        move_to(upper)
        for variable in changed:
            if not always_runs or variable not in steps:
                self._set(variable, self._substituted(ends[variable], last) if always_runs else None)
        return (loop,)

    def _substituted(self, value: _Value | None, entries: dict[str, _Value | None]) -> _Value | None:
        """What an iteration leaves, given the values that it starts with."""
        if value is None:
            return None
        names = value.form.names.union(*(need.names for need in value.needs))
        known = {name: entry for name, entry in entries.items() if entry and name in names}
        if not names.isdisjoint(self._rows) or not names.isdisjoint(entries.keys() - known.keys()):
            return None
        forms = {name: entry.form for name, entry in known.items()}
        needs = frozenset(need.substitute(forms) for need in value.needs)
        return _Value(value.form.substitute(forms), needs.union(*(entry.needs for entry in known.values())))

    def _ends(self, statement: While, entries: dict[Variable, str]) -> dict[Variable, _Value | None]:
        """The variables at the end of an iteration, in terms of these names for their values at its start."""
        before = self._state
        self._state = _State(dict(before.forms), dict(before.invariants))
        for variable, name in entries.items():
            self._set(variable, None if variable.type.kind == "float" else _Value(Polynomial.of(name)))
        self._block(statement.body, is_dry=True)
        ends, self._state = self._state.forms, before
        return ends

    def _steps(
        self, entries: dict[Variable, str], ends: dict[Variable, _Value | None]
    ) -> dict[Variable, _Value]:
        """What one iteration adds to each induction variable."""
        steps = {}
        for variable, name in entries.items():
            if (end := ends[variable]) and (step := end.form - name).names.isdisjoint(self._rows):
                names = step.names.union(*(need.names for need in end.needs))
                if names.isdisjoint(entries.values()):
                    steps[variable] = _Value(_wrapped(step, variable.type), end.needs)
        return steps

    def _counter(
        self,
        statement: While,
        steps: dict[Variable, _Value],
        starts: dict[Variable, _Value | None],
        is_dry: bool,
    ) -> tuple[str, Polynomial]:
        """A new counter and its first value. It equals the source's where it can, or is its negative."""
        tested = [x for node in statement.test.walk() if isinstance(x := node.value, Variable) and x in steps]
        if not tested:
            raise RefusedError(Reason.NOT_COUNTED(line=statement.line))
        counter = f"{_ENTRY}{id(statement)}" if is_dry else self._fresh(tested[0].name)
        self._counters.add(counter)
        for variable in tested:
            start, step = starts[variable], steps[variable].form.constant
            if (
                variable.type.kind == "int"
                and step in (1, -1)
                and start
                and start.form.is_affine_in(self._counters)
            ):
                return counter, start.form * step
        return counter, ZERO

    def _upper_bound(
        self, test: Expr, counter: str, lower: Polynomial
    ) -> tuple[Polynomial, frozenset[Polynomial]]:
        left, right = map(self._exact, test.args) if test.op in ("<", ">", "<=", ">=", "!=") else (None, None)
        if left is None or right is None:
            raise RefusedError(Reason.NOT_COUNTED())
        gap = (left.form - right.form if test.op[0] == ">" else right.form - left.form) + (
            test.op in ("<=", ">=")
        )
        needs, step = left.needs | right.needs, -(gap.coefficient(counter).constant or 0)
        if test.op == "!=" and step < 0:
            gap, step = -gap, -step
        rest = self._invariants.without_pointers(gap.substitute({counter: ZERO}))
        if step <= 0 or not rest.is_affine_in(self._counters) or self._has_pointer(rest):
            raise RefusedError(Reason.NOT_COUNTED())
        if (upper := rest.divided_by(step)) is None:
            if not rest.names.isdisjoint(self._counters) or lower:
                raise RefusedError(Reason.NOT_COUNTED())
            upper = self._invariants.quotient(rest + (step - 1), step)
            needs |= {rest - upper * step} if test.op == "!=" else set()  # Or it would step over its end.
        return upper, needs | ({upper - lower} if test.op == "!=" else set())

    def _require_of_test(self, needs: frozenset[Polynomial], loop: Loop) -> None:
        """The test also runs with the counter at its bound, and once at its start even if that is beyond."""
        self._require(
            need.substitute({loop.counter: end}) for need in needs for end in (loop.lower, loop.upper)
        )

    def _require(self, needs: Iterable[Polynomial]) -> None:
        for need in needs:
            self._assumptions.add(bounds.least(need, self._loops, self._assumptions))

    def _invariant(self, value: Expr) -> Expr | None:
        if isinstance(variable := value.value, Variable) and value.op == "variable":
            return self._state.invariants.get(variable, value if variable in self._tree.outside else None)
        operands = list(map(self._invariant, value.args))
        known = tuple(operand for operand in operands if operand)
        return replace(value, args=known) if len(known) == len(operands) and value.op != "call" else None

    def _note(self, value: Expr) -> None:
        """Record the invariants that the source is sure to compute."""
        if self._is_certain and (invariant := self._invariant(value)):
            self._invariants.note_certain(invariant)
        elif self._is_certain:
            for operand in value.args[: 1 if value.op == "select" else None]:
                self._note(operand)

    def _form(self, value: Expr) -> _Value | None:
        op, type_ = value.op, value.type
        if type_.kind not in ("int", "pointer"):
            return None
        if op == "const":
            return _Value(_wrapped(Polynomial.of(value.value), type_)) if type_.kind == "int" else None  # type: ignore[arg-type]
        if (
            isinstance(variable := value.value, Variable)
            and op == "variable"
            and variable in self._state.forms
        ):
            return self._state.forms[variable]
        # A member of a fixed object is an array of its own.
        if not (op == "member" and self._invariant(value)) and (found := self._arithmetic(value)):
            form = found.form
            is_small = form.degree <= _MAX_DEGREE and all(
                abs(factor) < _MAX_FACTOR for _, factor in form.terms
            )
            if is_small and len(form.terms) <= _MAX_TERMS:
                return found
        if invariant := self._invariant(value):
            return _Value(Polynomial.of(self._invariants.symbol(invariant)))
        return self._row(value) if op == "load" and type_.kind == "pointer" else None

    def _arithmetic(self, value: Expr) -> _Value | None:
        op, args = value.op, value.args
        if op == "cast":
            inner = args[0]
            if inner.op in ("+", "-") and value.type.size < inner.type.size:
                # Only the low bits are kept, so a narrow operand, as in `i++` on a short, need not be exact.
                narrow = (
                    x.args[0] if x.op == "cast" and x.args[0].type == value.type else x for x in inner.args
                )
                return self._arithmetic(replace(inner, args=tuple(narrow)))
            widens = value.type.size > args[0].type.size
            return self._exact(args[0]) if widens else self._form(args[0])
        if op == "storage":
            start, size = self._form(args[0]), self._form(args[1]) if self._may_leave else None
            if (
                start
                and size
                and not size.needs
                and (base := self._base(start.form))
                and not start.form - base
            ):
                self._storage[base] = size.form
            return start
        if op == "distance":
            end, start = map(self._form, args)
            if not end or not start or self._has_pointer(gap := end.form - start.form):
                return None
            count = gap.divided_by(int(str(value.value)))
            return None if count is None else _Value(count, end.needs | start.needs)
        if op not in ("+", "-", "*", "<<", "negate", "offset", "member"):
            return None
        operands = [form for form in map(self._form, args) if form]
        if len(operands) < len(args):
            return None
        left, right = operands[0].form, operands[-1].form
        result: Polynomial | None = None
        if op == "member":
            result = left + value.value.offset  # type: ignore[attr-defined]
        elif op == "negate":
            result = -left
        elif op == "*":
            result = self._product(left, right)
        elif op != "<<":
            result = left - right if op == "-" else left + right
        elif right.constant is not None and 0 <= right.constant < 31:
            result = left * (1 << right.constant)
        return None if result is None else _Value(result, operands[0].needs | operands[-1].needs)

    def _product(self, left: Polynomial, right: Polynomial) -> Polynomial | None:
        """A sum that multiplies a counter, as in `i * (n + 1)`, is one stride, so it gets one name."""
        varies = [
            any(x in self._counters or x.startswith(_ENTRY) for x in side.names) for side in (left, right)
        ]
        if all(varies):
            return None
        if not varies[0]:
            left, right = right, left
        if any(varies) and len(right.terms) > 1:
            right = self._invariants.quotient(right, 1)
        return left * right

    def _exact(self, value: Expr) -> _Value | None:
        """The value itself, not just a number that is congruent to it."""
        if (found := self._form(value)) is None or value.type.kind == "pointer":
            return found
        form, (least, greatest) = found.form, value.type.limits
        if form.constant is not None:
            return _Value(
                Polynomial.of((form.constant - least) % (greatest - least + 1) + least), found.needs
            )
        needs = [form - least] * (value.type.size < LONG.size or not value.type.signed)
        needs += [-form + greatest] * (value.type.size < LONG.size)
        return _Value(form, found.needs | {need for need in needs if not self._invariants.proves(need)})

    def _row(self, pointer: Expr) -> _Value | None:
        address = self._form(pointer.args[0])
        if address is None or (base := self._base(address.form)) is None or base in self._rows:
            return None
        offset = address.form - base
        # Between the pointers that are members of structs lie other things, which the guard must step over.
        step = math.gcd(*(factor for monomial, factor in offset.terms if monomial)) or LONG.size
        self._rows[name := f"{base}[{offset}]"] = (
            base,
            offset,
            step if pointer.args[0].op == "member" else LONG.size,
        )
        return _Value(Polynomial.of(name), address.needs)

    def _has_pointer(self, form: Polynomial) -> bool:
        return any(name in self._rows or self._invariants.is_pointer(name) for name in form.names)

    def _base(self, address: Polynomial) -> str | None:
        bases = [name for name in address.names if self._has_pointer(Polynomial.of(name))]
        return bases[0] if len(bases) == 1 and address.coefficient(bases[0]).constant == 1 else None

    def _data(self, value: Expr) -> Expr:
        if value.op == "load":
            return self._element(value)
        if isinstance(variable := value.value, Variable) and value.op == "variable":
            form = self._state.forms.get(variable) if variable.type.kind == "int" else None
            if form and not form.needs and not self._invariants.needs_loads(form.form):
                return self._number(form, variable.type)
            return self._scalar(variable)
        if value.op == "distance" and (count := self._form(value)):
            return self._number(count, value.type)
        if value.op in ("address", "member", "offset", "length", "storage", "distance"):
            raise RefusedError(Reason.POINTER_AS_DATA())
        return replace(value, args=tuple(map(self._data, value.args)))

    def _number(self, value: _Value, type_: CType) -> Expr:
        self._require(value.needs)
        return Expr("polynomial", type_, value=value.form)

    def _element(self, load: Expr) -> Expr:
        if load.type.kind not in ("int", "float"):
            raise RefusedError(
                Reason.POINTER_AS_DATA() if load.type.kind == "pointer" else Reason.COPIES_OBJECT()
            )
        address = self._form(load.args[0])
        if address is None or (base := self._base(address.form)) is None:
            raise RefusedError(Reason.NOT_AFFINE())
        index, row = (address.form - base).divided_by(load.type.size), None
        key = _ArrayKey(base, load.type)
        if base in self._rows:
            base, offset, step = self._rows[base]
            key = _ArrayKey(base, load.type, step, offset.offset % step)
            row = None if step % LONG.size else (offset - key.row_offset).divided_by(step)
        if index is None or (key.row_step and row is None):
            raise RefusedError(Reason.NOT_AFFINE())
        self._require(address.needs)
        if key not in self._arrays:
            self._arrays[key] = self._fresh(base.removesuffix("_at"))
        return Expr("element", load.type, value=Element(self._arrays[key], index, row))


def _as_number(variable: Variable) -> Variable:
    """A pointer is handed back as the bytes that it has moved."""
    is_pointer = variable.type.kind == "pointer"
    return Variable(f"{variable.name}_moved", LONG, variable.number) if is_pointer else variable


def _wrapped(form: Polynomial, type_: CType) -> Polynomial:
    """With the constant that is nearest to zero: adding 255 to a byte steps back by one."""
    half = 1 << 8 * type_.size - 1
    return form - form.offset + ((form.offset + half) % (2 * half) - half)
