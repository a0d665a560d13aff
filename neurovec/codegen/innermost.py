"""Write the innermost loops whose lanes do more than run side by side. The counter is declared already."""

from collections.abc import Callable
from typing import NamedTuple

from neurovec.analysis.extremes import Extreme, extremes
from neurovec.analysis.region import Body, Branch, Form, Loop, Set, assigned_scalars
from neurovec.analysis.scalars import live_before, shared_places, without_dead_code
from neurovec.codegen.scalars import operand
from neurovec.codegen.vectors import mask_type, shuffle
from neurovec.codegen.writer import NO_VECTORS, Copy
from neurovec.frontend.tree import INT, CType


class Statements(NamedTuple):
    """How the body's own writer makes the copies of an iteration, declares their scalars, and writes them."""

    jammed: Callable[[Loop, list[Copy], int, int], list[Copy]]
    declare: Callable[[list[Copy], str], None]
    block: Callable[[Body, list[Copy], Body], None]


def _header(loop: Loop, alone: Copy, size: int) -> str:
    counter = alone.writer.name(loop.counter)
    alone.writer.source_line = loop.line
    alone.writer.add(NO_VECTORS)
    return f"for (; {counter} + {size} <= {alone.index(loop.upper)}; {counter} += {size})"


def _remainder(loop: Loop, alone: Copy, statements: Statements) -> None:
    with alone.writer.block(_header(loop, alone, 1)):
        statements.declare([alone], loop.counter)
        statements.block(loop.body, [alone], loop.body)


def _search(loop: Loop, alone: Copy, statements: Statements) -> None:
    writer = alone.writer
    for count in dict.fromkeys((loop.copies, 1)):
        copies, masks = statements.jammed(loop, [alone], loop.lanes, count), []
        tests = [node.test for node in loop.body if isinstance(node, Branch)]
        like = min(
            (x.type for test in tests for x in test.walk() if x.op == "element"), key=_size, default=INT
        )
        with writer.block(_header(loop, alone, loop.lanes * count)):
            statements.declare(copies, loop.counter)
            for node in loop.body:
                for copy in copies:
                    if isinstance(node, Branch):
                        bits = copy.vector_type(mask_type(like), loop.lanes)
                        masks.append(copy.temporary(bits, copy.vectors.mask(node.test, like)))
                    elif isinstance(node, Set):  # Every lane may load, so none needs a mask.
                        value = copy.vectors.value if copy.is_vector(node.target.value) else copy.scalar
                        writer.add(f"{copy.scalar(node.target)} = {value(node.value)};")
            with writer.block(f"if (__builtin_reduce_or({(hits := ' | '.join(masks))}))"):
                if count == 1:  # Go on at the first lane that would leave.
                    numbers = copies[0].vector_type(_unsigned(like), loop.lanes)
                    lanes = f"({numbers})~({hits}) | ({numbers}){{{', '.join(map(str, range(loop.lanes)))}}}"
                    writer.add(f"{writer.name(loop.counter)} += __builtin_reduce_min({lanes});")
                writer.add("break;")
    _remainder(loop, alone, statements)


def _unsigned(like: CType) -> CType:
    return CType("int", like.size, f"unsigned {mask_type(like).name.removeprefix('signed ')}")


def _size(type_: CType) -> int:
    return type_.size


def _overlapping(loop: Loop, alone: Copy, statements: Statements) -> None:
    """Each statement is computed for all vectors before any is stored, so they agree where they overlap."""
    *copies, last = statements.jammed(loop, [alone], loop.lanes, loop.copies)
    copies.append(last.moved(loop.counter, loop.trips - loop.block))
    statements.declare(copies, loop.counter)
    for node in loop.body:
        assert isinstance(node, Set)
        alone.writer.source_line = node.line
        if node.target.op == "scalar":
            statements.block((node,), copies, loop.body)
            continue
        type_ = last.vector_type(node.target.type, loop.lanes)
        values = [copy.temporary(type_, copy.vectors.value(node.value)) for copy in copies]
        for copy, value in zip(copies, values, strict=True):
            for line in copy.vectors.store(node.target, value):
                alone.writer.add(line)


class _Best(NamedTuple):
    """The vectors with each lane's best value, and with how far from the start it was. -1 is before it."""

    values: str
    places: str


def _extremes(loop: Loop, alone: Copy, statements: Statements) -> None:
    writer, copies = alone.writer, statements.jammed(loop, [alone], loop.lanes, loop.copies)
    found = extremes(loop, shared_places(loop, writer.owners))
    assert found is not None
    first, places = copies[0], copies[0].vector_type(INT, loop.lanes)
    bests = {at: [_Best(writer.new_name("best"), writer.new_name("place")) for _ in copies] for at in found}
    writer.add(
        f"{places} {(here := writer.new_name('here'))} = {{{', '.join(map(str, range(loop.lanes)))}}};"
    )
    nans, takes_nan = writer.new_name("nans"), any(extreme.takes_nan for extreme in found.values())
    if takes_nan:
        writer.add(f"{places} {nans} = 0;")
    for at, extreme in found.items():
        type_, best = first.vector_type(extreme.best.type, loop.lanes), alone.scalar(extreme.best)
        writer.add(f"{type_} {', '.join(f'{x.values} = {best}' for x in bests[at])};")
        writer.add(f"{places} {', '.join(f'{x.places} = -1' for x in bests[at])};")
        if extreme.takes_nan:
            writer.add(f"if ({best} != {best}) return 0;")
    with writer.block(_header(loop, alone, loop.block)):
        statements.declare(copies, loop.counter)
        for at, node in enumerate(loop.body):
            if at not in found:
                statements.block((node,), copies, loop.body)
                continue
            writer.source_line, extreme = node.line, found[at]
            for number, (copy, own) in enumerate(zip(copies, bests[at], strict=True)):
                key = copy.temporary(
                    copy.vector_type(extreme.best.type, loop.lanes), copy.vectors.value(extreme.key)
                )
                new = _Best(key, f"{here} + {number * loop.lanes}")
                _keep_better(copy, extreme, own, new, f"{key} {extreme.relation} {own.values}")
                if extreme.takes_nan:
                    writer.add(f"{nans} |= __builtin_convertvector({key} != {key}, {places});")
        writer.add(f"{here} += {loop.block};")
    if takes_nan:
        writer.add(f"if (__builtin_reduce_or({nans})) return 0;")
    for at, extreme in found.items():
        _take_winner(loop, first, extreme, bests[at])
        with writer.block(f"if ({bests[at][0].places}[0] >= 0)"):
            writer.add(f"{alone.scalar(extreme.best)} = {bests[at][0].values}[0];")
            if extreme.notes:
                start = alone.index(loop.lower)
                writer.add(
                    f"const long {writer.name(loop.counter)} = {operand(start)} + {bests[at][0].places}[0];"
                )
                before = tuple(x for n, x in enumerate(loop.body[:at]) if n not in found)
                statements.declare([alone], loop.counter)
                statements.block(_needed(before, extreme.notes) + extreme.notes, [alone], loop.body)
    _remainder(loop, alone, statements)


def _needed(before: Body, notes: Body) -> Body:
    """The statements that the notes' scalars come from. Their stores are done, and are the same again."""
    kept = tuple(node for node in before if assigned_scalars((node,)))
    return without_dead_code(kept, live_before(notes))[0]


def _take_winner(loop: Loop, copy: Copy, extreme: Extreme, bests: list[_Best]) -> None:
    """Leave it in the first lane of the first vector."""
    own, types = bests[0], [copy.vector_type(x, loop.lanes) for x in (extreme.best.type, INT)]
    bits = copy.vector_type(mask_type(extreme.best.type), loop.lanes)

    def merge(other: _Best) -> None:
        order = f"{other.places} {'>' if '=' in extreme.relation else '<'} {own.places}"
        tie = f"({bits})({other.values} == {own.values}) & __builtin_convertvector({order}, {bits})"
        _keep_better(
            copy,
            extreme,
            own,
            other,
            f"({bits})({other.values} {extreme.relation[0]} {own.values}) | ({tie})",
        )

    for other in bests[1:]:
        merge(other)
    for distance in (loop.lanes >> step for step in range(1, loop.lanes.bit_length())):
        order = [lane ^ distance for lane in range(loop.lanes)]
        merge(
            _Best(*(copy.temporary(type_, shuffle(x, x, order)) for type_, x in zip(types, own, strict=True)))
        )


def _keep_better(copy: Copy, extreme: Extreme, own: _Best, other: _Best, test: str) -> None:
    type_, width = extreme.best.type, copy.width
    bits = copy.vector_type(mask_type(type_), width)
    mask = copy.temporary(bits, f"({bits})({test})")
    wide = f"__builtin_convertvector({mask}, {copy.vector_type(INT, width)})"
    copy.writer.add(f"{own.values} = {copy.vectors.blend(mask, other.values, own.values, type_)};")
    copy.writer.add(f"{own.places} = {copy.vectors.blend(wide, other.places, own.places, INT)};")


WRITERS = {Form.SEARCH: _search, Form.OVERLAPPING: _overlapping, Form.EXTREMES: _extremes}
