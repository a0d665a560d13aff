"""Bring a nest's tree into affine form: counted loops, with subscripts that are polynomials."""

import contextlib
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
from neurovec.analysis.symbolic import ENTRY, State, Symbolic, Value, unchanged_symbol, wrapped
from neurovec.analysis.unset import unset_operands
from neurovec.frontend.tree import (
    INT,
    LONG,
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


class _ArrayKey(NamedTuple):
    base: str
    element: CType
    row_step: int = 0
    row_offset: int = 0
    """In bytes: how far apart its row pointers lie, and where the first does."""


def affine_form(tree: Tree) -> Region:
    """Raises RefusedError."""
    if _depth(tree.body) > _MAX_DEPTH:
        raise RefusedError(Reason.DEEP_NEST(limit=_MAX_DEPTH))
    return Normalizer(tree).region()


def _depth(body: tuple[Statement, ...]) -> int:
    inside = (1 + _depth(x.body) for x in body if isinstance(x, While))
    return max([0, *inside, *(_depth(x.then + x.otherwise) for x in body if isinstance(x, If))])


class Normalizer:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._loops: list[Loop] = []
        self._names: set[str] = set()
        self._scalars: dict[Variable, str] = {}
        whiles = (statement for statement in statements(tree.body) if isinstance(statement, While))
        self._tested = {x for loop in whiles for x in assigned(loop.body) if read(x) in loop.test.walk()}
        """The source's counters, which leave their names to the new ones."""
        self._invariants = Invariants(tree, self._fresh)
        self._values = Symbolic(tree, self._invariants)
        self._arrays: dict[_ArrayKey, str] = {}
        self._bases: dict[Variable, str] = {}
        """For each pointer that is read after the nest, the one that it has moved from."""
        self._outputs = frozenset(str(self._scalar(_as_number(x)).value) for x in sorted(tree.live_out))
        self._assumptions: set[Polynomial] = set()
        self._unchanged: set[str] = set()
        """The symbols whose loads are taken for invariant, also where they have cancelled."""
        self._entry_tests: list[Expr] = []
        self._used: set[str] = set()
        """The arrays, and the symbols in subscripts and bounds, that the source uses whenever those hold."""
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
        symbols, derived = self._invariants.integers(names - self._values.counters)
        bases = map(self._invariants.pointer, self._bases.values())
        hoisted, needs_tests = self._invariants.hoisted(
            [*symbols.values(), *(x.address for x in arrays.values()), *bases], self._unchanged
        )
        region = Region(
            body,
            arrays,
            symbols,
            derived,
            inputs,
            outputs,
            {name: types[name] for name in (*inputs, *assigned_scalars(body))},
            tuple(dict.fromkeys(self._entry_tests)),
            hoisted,
            frozenset(self._assumptions),
            tree.setting,
        )
        unset = unset_operands(region, tree, self._used)
        tests = region.entry_tests if needs_tests or unset.needs_entry_tests else ()
        return replace(region, entry_tests=tests, maybe_unset=unset.anyway)

    def _results(self, line: int) -> Body:
        """Give each variable that is read after the nest the value that it has here."""
        results = []
        for variable in sorted(self._tree.live_out):
            final = self._values.state.forms.get(variable)
            if variable.type.kind == "pointer":
                final = self._values.form(read(variable))
                base = final and self._values.base(final.form)
                if (
                    not final
                    or not base
                    or base in self._values.rows
                    or self._bases.setdefault(variable, base) != base
                ):
                    raise RefusedError(Reason.POINTER_AS_DATA())
                final, variable = Value(final.form - base, final.needs), _as_number(variable)
            if final:
                results.append(Set(self._scalar(variable), self._number(final, variable.type), line))
        return tuple(results)

    def _input(self, variable: Variable) -> Expr:
        """`moved` stands for how far a pointer (its value) is from another (its operand), at first zero."""
        for pointer, base in self._bases.items():
            if variable == _as_number(pointer):
                return Expr("moved", LONG, (self._invariants.pointer(base),), pointer)
        return const(0, variable.type) if variable.name == RESULT else read(variable)

    def _readable(self, base: str, is_used: bool = True) -> Polynomial | None:
        size = self._invariants.readable(base, is_used)
        return self._values.storage.get(base) or (Polynomial.of(size) if size else None)

    def _array(self, key: _ArrayKey) -> Array:
        address, readable = self._invariants.pointer(key.base), None
        if key.row_offset:
            address = Expr("offset", address.type, (address, const(key.row_offset)))
        if not key.row_step:
            readable = self._readable(key.base, self._arrays[key] in self._used)
        for other, distance in self._invariants.distances_to(key.base) if self._values.may_leave else ():
            if (
                not readable and not key.row_step and (whole := self._readable(other))
            ):  # It runs up to the end of something known.
                readable = whole + distance
                self._assumptions.add(-distance)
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
                    self._values.set(
                        variable, self._values.form(statement.value), self._values.invariant(statement.value)
                    )
            elif isinstance(statement, If):
                result += self._branch(statement, is_dry)
            elif isinstance(statement, While):
                result += self._loop(statement, is_dry)
            elif not is_dry:
                self._assume(statement)
        return tuple(result)

    def _assume(self, statement: Assume) -> None:
        self._note(statement.test)
        if (needs := self._values.needs_for(statement.test, statement.result)) is None:
            raise RefusedError(Reason.MAY_REPORT(statement.line))
        self._require(needs)
        # The guard's operands are computed before it can tell whether the source stops here.
        self._is_certain, self._may_have_stopped = False, True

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
        before, sides, states = self._values.state, [], []
        if statement.jump:
            if is_dry:
                return ()
            self._values.state = State(dict(before.forms), dict(before.invariants))
            self._is_certain, self._may_have_stopped = False, True
            then = self._block(statement.then) + self._results(statement.line)
            self._values.state = before
            return (Branch(test, then, (), statement.line, exit=Exit(statement.jump, self._outputs)),)
        for side in (statement.then, statement.otherwise):
            self._values.state = State(dict(before.forms), dict(before.invariants))
            with self._certain_if(False):
                sides.append(self._block(side, is_dry))
            states.append(self._values.state)
        self._values.state = before
        for variable in assigned(statement.then + statement.otherwise):
            one, other = (state.forms.get(variable) for state in states)
            self._values.set(variable, one if one == other else None)
        return (Branch(test, sides[0], sides[1], statement.line),)

    @contextlib.contextmanager
    def _certain_if(self, is_certain: bool) -> Iterator[None]:
        outer, self._is_certain = self._is_certain, self._is_certain and is_certain
        try:
            yield
        finally:
            self._is_certain = outer and not self._may_have_stopped

    def _loop(self, statement: While, is_dry: bool) -> Body:
        staying = [x for x in statement.body if not (isinstance(x, If) and x.jump)]
        changed, before = assigned(staying), self._values.state
        entry_test = const(1, INT) if statement.is_entered else self._values.invariant(statement.test)
        if not is_dry and not statement.is_entered:
            self._note(statement.test)
        starts = {variable: self._values.form(read(variable)) for variable in changed}
        entries = {variable: f"{ENTRY}{variable.number}.{id(statement)}" for variable in changed}
        ends = self._ends(statement, entries)
        steps = {x: step for x, step in self._steps(entries, ends).items() if starts[x]}
        counter, lower = self._counter(statement, steps, starts, is_dry)

        def move_to(position: Polynomial) -> None:
            for variable in changed:
                start, step = starts[variable], steps.get(variable)
                moved = start and step and self._values.product(step.form, position - lower)
                known = (
                    start
                    and step
                    and moved is not None
                    and Value(start.form + moved, start.needs | step.needs)
                )
                self._values.set(variable, known or None)

        move_to(Polynomial.of(counter))
        upper, needs = self._upper_bound(statement.test, counter, lower)
        trips = upper - lower
        loop = Loop(counter, lower, upper, (), statement.line, place=statement.place)
        always_runs = not any(name in self._values.counters or name.startswith(ENTRY) for name in trips.names)
        if not is_dry:
            self._require_of_test(needs, loop)
            if always_runs or statement.is_entered:
                self._require([trips - 1])
                self._entry_tests += [entry_test] if entry_test and self._is_certain else []
            self._loops.append(loop)
            is_tested = always_runs and (entry_test is not None or trips.constant is not None)
            with self._certain_if(is_tested or statement.is_entered):
                self._used.update(lower.names | upper.names if self._is_certain else ())
                loop = replace(loop, body=self._block(statement.body), always_runs=always_runs)
                if statement.is_entered:
                    self._note(statement.test)
            self._loops.pop()
        self._values.state = before
        move_to(upper - 1)
        last = {name: self._values.state.forms[variable] for variable, name in entries.items()}
        move_to(upper)
        for variable in changed:
            if not always_runs or variable not in steps:
                self._values.set(variable, self._substituted(ends[variable], last) if always_runs else None)
        return (loop,)

    def _substituted(self, value: Value | None, entries: dict[str, Value | None]) -> Value | None:
        """What an iteration leaves, given the values that it starts with."""
        if value is None:
            return None
        names = value.form.names.union(*(need.names for need in value.needs))
        known = {name: entry for name, entry in entries.items() if entry and name in names}
        if not names.isdisjoint(self._values.rows) or not names.isdisjoint(entries.keys() - known.keys()):
            return None
        forms = {name: entry.form for name, entry in known.items()}
        needs = frozenset(need.substitute(forms) for need in value.needs)
        return Value(value.form.substitute(forms), needs.union(*(entry.needs for entry in known.values())))

    def _ends(self, statement: While, entries: dict[Variable, str]) -> dict[Variable, Value | None]:
        """The variables at the end of an iteration, in terms of these names for their values at its start."""
        before = self._values.state
        self._values.state = State(dict(before.forms), dict(before.invariants))
        for variable, name in entries.items():
            self._values.set(variable, None if variable.type.kind == "float" else Value(Polynomial.of(name)))
        self._block(statement.body, is_dry=True)
        ends, self._values.state = self._values.state.forms, before
        return ends

    def _steps(
        self, entries: dict[Variable, str], ends: dict[Variable, Value | None]
    ) -> dict[Variable, Value]:
        """What one iteration adds to each induction variable."""
        steps = {}
        for variable, name in entries.items():
            if (end := ends[variable]) and (step := end.form - name).names.isdisjoint(self._values.rows):
                names = step.names.union(*(need.names for need in end.needs))
                if names.isdisjoint(entries.values()):
                    steps[variable] = Value(wrapped(step, variable.type), end.needs)
        return steps

    def _counter(
        self,
        statement: While,
        steps: dict[Variable, Value],
        starts: dict[Variable, Value | None],
        is_dry: bool,
    ) -> tuple[str, Polynomial]:
        """A new counter and its first value. It equals the source's where it can, or is its negative."""
        tested = [x for node in statement.test.walk() if isinstance(x := node.value, Variable) and x in steps]
        if not tested:
            raise RefusedError(Reason.NOT_COUNTED(line=statement.line))
        counter = f"{ENTRY}{id(statement)}" if is_dry else self._fresh(tested[0].name)
        self._values.counters.add(counter)
        for variable in tested:
            start, step = starts[variable], steps[variable].form.constant
            if (
                variable.type.kind == "int"
                and step in (1, -1)
                and start
                and start.form.is_affine_in(self._values.counters)
            ):
                return counter, start.form * step
        return counter, ZERO

    def _upper_bound(
        self, test: Expr, counter: str, lower: Polynomial
    ) -> tuple[Polynomial, frozenset[Polynomial]]:
        if test.op not in ("<", ">", "<=", ">=", "!=") or not (sides := self._values.compared(test)):
            raise RefusedError(Reason.NOT_COUNTED())
        left, right = sides
        gap = (left.form - right.form if test.op[0] == ">" else right.form - left.form) + (
            test.op in ("<=", ">=")
        )
        needs, step = left.needs | right.needs, -(gap.coefficient(counter).constant or 0)
        if test.op == "!=" and step < 0:
            gap, step = -gap, -step
        rest = self._invariants.without_pointers(gap.substitute({counter: ZERO})) or ZERO
        if step <= 0 or not rest.is_affine_in(self._values.counters) or self._values.has_pointer(rest):
            raise RefusedError(Reason.NOT_COUNTED())
        if (upper := rest.divided_by(step)) is None:
            if not rest.names.isdisjoint(self._values.counters) or lower:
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
            if symbol := unchanged_symbol(need):
                self._unchanged.add(symbol)
            else:
                self._assumptions.add(bounds.least(need, self._loops, self._assumptions))

    def _note(self, value: Expr) -> None:
        """Record the invariants that the source is sure to compute."""
        if self._is_certain and (invariant := self._values.invariant(value)):
            self._invariants.note_certain(invariant)
        elif self._is_certain:
            for operand in value.args[: 1 if value.op == "select" else None]:
                self._note(operand)

    def _data(self, value: Expr) -> Expr:
        if value.op == "load":
            return self._element(value)
        if isinstance(variable := value.value, Variable) and value.op == "variable":
            form = self._values.state.forms.get(variable) if variable.type.kind == "int" else None
            is_sure = form and all(unchanged_symbol(need) in self._unchanged for need in form.needs)
            if form and is_sure and not self._invariants.needs_loads(form.form):
                return self._number(form, variable.type)
            return self._scalar(variable)
        is_null_test = value.op in ("==", "!=") and any(
            x == const(0, x.type) and x.type.element for x in value.args
        )
        if (value.op == "distance" or is_null_test) and (count := self._values.form(value)):
            return self._number(count, value.type)
        if value.op in ("address", "member", "offset", "length", "storage", "distance"):
            raise RefusedError(Reason.POINTER_AS_DATA())
        if value.op == "select":
            test = self._data(value.args[0])
            with self._certain_if(False):
                return replace(value, args=(test, *map(self._data, value.args[1:])))
        return replace(value, args=tuple(map(self._data, value.args)))

    def _number(self, value: Value, type_: CType) -> Expr:
        self._require(value.needs)
        return Expr("polynomial", type_, value=value.form)

    def _element(self, load: Expr) -> Expr:
        if load.type.kind not in ("int", "float"):
            raise RefusedError(
                Reason.POINTER_AS_DATA() if load.type.kind == "pointer" else Reason.COPIES_OBJECT()
            )
        address = self._values.form(load.args[0])
        if address is None or (base := self._values.base(address.form)) is None:
            raise RefusedError(Reason.NOT_AFFINE())
        index, row = (address.form - base).divided_by(load.type.size), None
        key = _ArrayKey(base, load.type)
        if base in self._values.rows:
            base, offset, step = self._values.rows[base]
            key = _ArrayKey(base, load.type, step, offset.offset % step)
            row = None if step % LONG.size else (offset - key.row_offset).divided_by(step)
        if index is None or (key.row_step and row is None):
            raise RefusedError(Reason.NOT_AFFINE())
        self._require(address.needs)
        if key not in self._arrays:
            self._arrays[key] = self._fresh(base.removesuffix("_at"))
        element = Element(self._arrays[key], index, row)
        self._used.update({element.array, *element.names} if self._is_certain else ())
        return Expr("element", load.type, value=element)


def _as_number(variable: Variable) -> Variable:
    """A pointer is handed back as the bytes that it has moved."""
    is_pointer = variable.type.kind == "pointer"
    return Variable(f"{variable.name}_moved", LONG, variable.number) if is_pointer else variable
