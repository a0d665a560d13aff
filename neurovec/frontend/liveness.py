"""Whether a variable has a value before a loop, and whether the one that the loop leaves may be read."""

import functools
from dataclasses import dataclass, field

from neurovec.frontend import kinds
from neurovec.frontend.libclang import (
    VISIT_CHILDREN,
    Cursor,
    binary_operator,
    children,
    has_global_storage,
    identity,
    kind,
    walk,
)
from neurovec.frontend.statements import may_be_condition

_TARGETS = (kinds.LABEL, kinds.CASE, kinds.DEFAULT)


@dataclass
class _Step:
    """A statement, reduced to what liveness needs. Variables and loops are identities."""

    kind: int
    identity: int
    parts: list["_Step"] = field(default_factory=list)
    reads: set[int] = field(default_factory=set)
    assigns: int | None = None
    declares: int | None = None
    has_call: bool = False
    has_target: bool = False
    """It is or holds a label."""
    has_two_sides: bool = False
    """It is `if (test) … else …`."""
    loops: set[int] = field(default_factory=set)

    @functools.cached_property
    def variables(self) -> set[int | None]:
        """All that it or a part of it reads, assigns or declares."""
        return {*self.reads, self.assigns, self.declares}.union(*(part.variables for part in self.parts))

    @functools.cached_property
    def has_return(self) -> bool:
        return self.kind == kinds.RETURN or any(part.has_return for part in self.parts)

    @property
    def has_first_clause(self) -> bool:
        """A variable in that place is declared by the test, as in `for (; int left = n - i; i++)`."""
        return self.kind == kinds.FOR and len(self.parts) == 4 and self.parts[0].kind != kinds.VARIABLE


class Liveness:
    def __init__(self, function: Cursor, has_threads: bool = False) -> None:
        self._trusts_assignments = not has_threads
        """Under OpenMP, one may go to a private copy of the variable."""
        self._captured: set[int] = set()
        self._has_attribute = False
        """A `cleanup` makes a call that the tree doesn't show."""
        *heading, body = children(function)
        for part in heading:  # A constructor may give a member a lambda that captures a parameter.
            self._scan(part, _Step(kind(part), 0))
        self._body = self._step(body)

    def is_live_after(self, variable: int, loop: int, is_static: bool) -> bool:
        """It is dead if every read follows an assignment that the loop can't come after.

        A static one has the loop's value on entry, and after any call, which may enter the function again.
        """
        is_read = variable in self._captured or (is_static and self._has_attribute)

        def run(step: _Step, reaches: bool) -> bool:
            """The state is whether the loop's value may still be in the variable."""
            nonlocal is_read
            holds_loop, parts = loop in step.loops, step.parts
            if not (holds_loop or step.has_target or is_static or variable in step.variables):
                return reaches
            if not parts:
                reaches |= is_static and step.has_call
                is_read |= (reaches or holds_loop) and variable in step.reads
                return (reaches or holds_loop) and variable not in (step.assigns, step.declares)
            if step.kind == kinds.BLOCK:
                for part in parts:
                    reaches = run(part, reaches)
                return reaches
            if step.kind in _TARGETS:  # A jump may bring the value here.
                return run(parts[-1], True)
            if step.has_first_clause:
                reaches, parts = run(parts[0], reaches), parts[1:]
            # Any part may be skipped, and in a loop or under a handler any part may follow any other.
            reaches |= holds_loop and step.identity != loop and step.kind != kinds.IF
            leaves = any([run(part, reaches) for part in parts])  # noqa: C419
            if leaves and not reaches and step.kind in kinds.LOOPS:
                for part in parts:
                    run(part, True)
            return reaches or holds_loop or leaves

        run(self._body, is_static)
        return is_read

    def is_set_before(self, variable: int, loop: int) -> bool:
        """Whether every path to the loop assigns it."""
        at_loop = False

        def run(step: _Step, is_set: bool) -> bool:
            nonlocal at_loop
            parts = step.parts
            if not (loop in step.loops or step.has_target or step.has_return or variable in step.variables):
                return is_set
            if step.identity == loop:
                at_loop = is_set and not step.has_target
            if not parts:
                is_set &= step.declares != variable
                return (
                    is_set or step.assigns == variable or step.kind == kinds.RETURN
                ) and not step.has_target
            if step.kind in _TARGETS:
                return run(parts[-1], False)
            if step.kind == kinds.BLOCK:
                for part in parts:
                    is_set = run(part, is_set)
                return is_set
            if step.has_first_clause:
                is_set, parts = run(parts[0], is_set), parts[1:]
            is_set &= not step.has_target
            ends = [run(part, is_set) for part in parts]
            return is_set or (step.has_two_sides and all(ends[1:]))

        run(self._body, False)
        return at_loop

    def _step(self, statement: Cursor) -> _Step:
        category = kind(statement)
        step = _Step(category, identity(statement))
        op = binary_operator(statement) if category == kinds.BINARY else ""
        if op == "=" and self._trusts_assignments and kind((sides := children(statement))[0]) == kinds.NAME:
            step.assigns = identity(sides[0].referenced)
            self._scan(sides[1], step)
        elif op == "," or (kinds.ATTRIBUTED <= category < kinds.ATTRIBUTE and category != kinds.RETURN):
            step.kind = kinds.BLOCK if op or category == kinds.DECLARATION else category
            step.parts = list(map(self._step, parts := children(statement)))
            step.has_target = category in _TARGETS or any(part.has_target for part in step.parts)
            step.has_two_sides = category == kinds.IF and len(parts) == 3 and _is_plain_if(parts)
            step.loops = {step.identity}.union(*(part.loops for part in step.parts))
        else:
            if category == kinds.VARIABLE and not has_global_storage(statement):
                step.declares = identity(statement)
            self._scan(statement, step)
        return step

    def _scan(self, root: Cursor, step: _Step) -> None:
        """Any mention counts as a read. A lambda may be called at any later time."""
        has_lambda = False

        def visit(cursor: Cursor, _: Cursor) -> int:
            nonlocal has_lambda
            category = kind(cursor)
            has_lambda |= category in (kinds.LAMBDA, kinds.BLOCK_LITERAL)
            step.has_target |= category in _TARGETS
            step.has_call |= category == kinds.CALL
            self._has_attribute |= category in kinds.ATTRIBUTES
            if category in kinds.LOOPS:
                step.loops.add(identity(cursor))
            elif category == kinds.NAME and cursor.referenced is not None:
                step.reads.add(identity(cursor.referenced))
            return VISIT_CHILDREN

        visit(root, root)
        walk(root, visit)
        if has_lambda:
            self._captured |= step.reads


def _is_plain_if(parts: list[Cursor]) -> bool:
    """In C++, the first of three parts may be a statement or a declaration, and the second the test."""
    return kind(parts[0]) in kinds.EXPRESSIONS and not may_be_condition(parts[1])
