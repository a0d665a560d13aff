"""Whether a function may read the value that a loop leaves in a variable. In doubt, it may."""

from dataclasses import dataclass, field

from neurovec.frontend import kinds
from neurovec.frontend.libclang import VISIT_CHILDREN, Cursor, binary_operator, children, identity, kind, walk

_TARGETS = (kinds.LABEL, kinds.CASE, kinds.DEFAULT)


@dataclass
class _Step:
    """A statement, reduced to what liveness needs. Variables and loops are identities."""

    kind: int
    identity: int
    parts: list["_Step"] = field(default_factory=list)
    reads: set[int] = field(default_factory=set)
    assigns: int | None = None
    loops: set[int] = field(default_factory=set)


class Liveness:
    def __init__(self, function: Cursor) -> None:
        self._captured: set[int] = set()
        self._body = self._step(children(function)[-1])

    def is_live_after(self, variable: int, loop: int) -> bool:
        """It is dead if every read follows an assignment that the loop can't come after."""
        is_read = variable in self._captured

        def run(step: _Step, reaches: bool) -> bool:
            """The state is whether the loop's value may still be in the variable."""
            nonlocal is_read
            holds_loop, parts = loop in step.loops, step.parts
            if not parts:
                is_read |= (reaches or holds_loop) and variable in step.reads
                return (reaches or holds_loop) and step.assigns != variable
            if step.kind == kinds.BLOCK:
                for part in parts:
                    reaches = run(part, reaches)
                return reaches
            if step.kind in _TARGETS:  # A jump may bring the value here.
                return run(parts[-1], True)
            if step.kind == kinds.FOR and len(parts) == 4:
                reaches, parts = run(parts[0], reaches), parts[1:]
            # Any part may be skipped, and in a loop or under a handler any part may follow any other.
            reaches |= holds_loop and step.identity != loop and step.kind != kinds.IF
            leaves = any([run(part, reaches) for part in parts])  # noqa: C419
            if leaves and not reaches and step.kind in kinds.LOOPS:
                for part in parts:
                    run(part, True)
            return reaches or holds_loop or leaves

        run(self._body, False)
        return is_read

    def _step(self, statement: Cursor) -> _Step:
        category = kind(statement)
        step = _Step(category, identity(statement))
        op = binary_operator(statement) if category == kinds.BINARY else ""
        if op == "=" and kind((sides := children(statement))[0]) == kinds.NAME:
            step.assigns = identity(sides[0].referenced)
            self._scan(sides[1], step)
        elif op == "," or (
            category >= kinds.ATTRIBUTED and category not in (kinds.DECLARATION, kinds.RETURN)
        ):
            step.kind = kinds.BLOCK if op else category
            step.parts = list(map(self._step, children(statement)))
            step.loops = {step.identity}.union(*(part.loops for part in step.parts))
        else:
            self._scan(statement, step)
        return step

    def _scan(self, root: Cursor, step: _Step) -> None:
        """Any mention counts as a read. A lambda may be called at any later time."""
        has_lambda = False

        def visit(cursor: Cursor, _: Cursor) -> int:
            nonlocal has_lambda
            has_lambda |= kind(cursor) in (kinds.LAMBDA, kinds.BLOCK_LITERAL)
            if kind(cursor) in kinds.LOOPS:
                step.loops.add(identity(cursor))
            elif kind(cursor) == kinds.NAME and cursor.referenced is not None:
                step.reads.add(identity(cursor.referenced))
            return VISIT_CHILDREN

        visit(root, root)
        walk(root, visit)
        if has_lambda:
            self._captured |= step.reads
