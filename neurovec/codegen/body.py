"""Write the loops of a region, with their lanes and jammed copies."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

from neurovec.analysis.lanes import Variation
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import (
    DECLINE,
    Body,
    Branch,
    Element,
    Form,
    Loop,
    Node,
    Region,
    Set,
    assigned_scalars,
    exits,
    expressions,
    has_loop,
    loops,
    nodes,
)
from neurovec.codegen import innermost, tiles
from neurovec.codegen.scalars import operand
from neurovec.codegen.vectors import block_columns, mask_type
from neurovec.codegen.writer import NO_VECTORS, Copy, Writer
from neurovec.frontend.tree import INT, LONG, Expr


def write_body(writer: Writer, body: Body) -> None:
    copies = [Copy(writer)]
    _declare(copies, "")
    _block(body, copies)


def status(region: Region, jump: str) -> int:
    """What the function returns, so that its caller makes this jump."""
    return 1 if jump == "break" else 2 + [x.jump for x in exits(region.body)].index(jump)


def _declare(copies: list[Copy], counter: str) -> None:
    """The scalars that each iteration of this loop has for itself."""
    writer = copies[0].writer
    for name, counters in writer.owners.items():
        if "".join(counters[-1:]) == counter and (counter or name not in writer.region.inputs):
            type_ = writer.region.scalars[name]
            spelled = (
                copies[0].vector_type(type_, copies[0].width) if copies[0].is_vector(name) else type_.name
            )
            writer.add(f"{spelled} {', '.join(f'{copy.variable(name)} = 0' for copy in copies)};")


def _block(body: Body, copies: list[Copy], siblings: Body | None = None) -> None:
    first, siblings = copies[0], siblings or body
    writer, variation = first.writer, first.variation
    for position, node in enumerate(body):
        writer.source_line = node.line
        if variation and body is variation.loop.body and position == variation.tail:
            assert isinstance(node, Loop)
            _peeled_loop(node, copies, body[position + 1 :])
            return
        if isinstance(node, Loop):
            with tiles.around(node, writer):
                (_peeled_loop if variation and variation.moves(node) else _loop)(node, copies)
        elif isinstance(node, Branch) and has_loop((node,)):
            _branch_around_loops(node, copies)
        else:
            for copy in copies:
                if variation is None:
                    _scalar_statement(node, copy)
                elif variation.is_vector(node, siblings):
                    _vector_statement(node, copy, None)
                else:
                    _in_each_lane((node,), copy)


def _branch(node: Branch, copy: Copy, write: Callable[[Body], None]) -> None:
    with copy.writer.block(f"if ({copy.scalar(node.test)})"):
        write(node.then)
        if node.exit == DECLINE:
            copy.writer.add("return 0;")
        elif node.exit:
            copy.writer.finish(status(copy.writer.region, node.exit.jump))
    if node.otherwise:
        with copy.writer.block("else"):
            write(node.otherwise)


def _branch_around_loops(node: Branch, copies: list[Copy]) -> None:
    """Jammed copies run side by side if all pass the test. Otherwise they run in turn, as in the source."""
    writer, tests = copies[0].writer, dict.fromkeys(operand(copy.scalar(node.test)) for copy in copies)
    if len(tests) == 1:
        _branch(node, copies[0], lambda side: _block(side, copies))
        return
    with writer.block(f"if ({' && '.join(tests)})"):
        _block(node.then, copies)
    with writer.block("else"):
        for copy in copies:
            _branch(node, copy, functools.partial(_block, copies=[copy]))


def _scalar_statement(node: Set | Branch, copy: Copy) -> None:
    if isinstance(node, Set):
        copy.writer.add(f"{copy.scalar(node.target)} = {copy.scalar(node.value)};")
    else:
        _branch(node, copy, lambda side: _block(side, [copy]))


def _vector_statement(node: Node, copy: Copy, mask: str | None) -> None:
    """Under a mask, only scalars are assigned."""
    assert copy.variation is not None and not isinstance(node, Loop)
    writer, vectors = copy.writer, copy.vectors

    def write(side: Body, side_mask: str | None) -> None:
        for part in side:
            _vector_statement(part, copy, side_mask)

    if isinstance(node, Branch) and not copy.variation.varies(node.test):
        _branch(node, copy, lambda side: write(side, mask))
    elif isinstance(node, Branch):
        bits = copy.vector_type(INT, copy.width)
        test = copy.temporary(bits, vectors.mask(node.test, INT))
        for side, own in ((node.then, test), (node.otherwise, f"~{test}")):
            write(side, f"{mask} & {own}" if mask else own)
    elif node.target.op == "element":
        for line in vectors.store(node.target, vectors.value(node.value)):
            writer.add(line)
    elif copy.is_vector(node.target.value):
        target, value = copy.scalar(node.target), vectors.value(node.value)
        if mask:
            bits = copy.vector_type(mask_type(node.target.type), copy.width)
            wide = f"__builtin_convertvector({mask}, {bits})"
            value = vectors.blend(wide, value, target, node.target.type)
        writer.add(f"{target} = {value};")
    else:
        _scalar_statement(node, copy)


def _in_each_lane(body: Body, copy: Copy) -> None:
    """Run statements for one lane after another, with its part of each vector in a scalar."""
    assert copy.variation is not None
    writer, lane = copy.writer, copy.writer.new_name("lane")
    inner = {loop.counter for loop in loops(body)}
    named = dict.fromkeys(str(node.value) for node in expressions(body) if node.op == "scalar")
    own = {
        x: writer.new_name(x + "_") for x in named if copy.is_vector(x) and inner.isdisjoint(writer.owners[x])
    }
    alone = replace(
        copy.moved(copy.variation.counter, lane.removeprefix(writer.prefix)), variation=None, own=own
    )
    if has_loop(body) or any(node.op == "call" for node in expressions(body)):
        writer.add(NO_VECTORS)  # Copies of it would only take room.
    elif writer.region.has_ordered_sums:
        writer.add("#pragma clang loop vectorize(disable) interleave(disable)")
    with writer.block(f"for (long {lane} = 0; {lane} < {copy.width}; {lane}++)"):
        for name, local in own.items():
            writer.add(f"{writer.region.scalars[name].name} {local} = {copy.variable(name)}[{lane}];")
        _block(body, [alone])
        for name in filter(own.__contains__, assigned_scalars(body)):
            writer.add(f"{copy.variable(name)}[{lane}] = {own[name]};")


def _loop(loop: Loop, copies: list[Copy]) -> None:
    first, writer = copies[0], copies[0].writer
    counter, lower, upper = writer.name(loop.counter), first.index(loop.lower), first.index(loop.upper)
    if loop.tiling:
        lower, upper = tiles.bounds(loop, lower, upper, writer)
    transposed = (
        first.variation.transposed(loop) if first.variation and first.variation.loop.transposes else []
    )
    if loop.form in innermost.WRITERS:
        with writer.block():
            writer.add(f"long {counter} = {lower};")
            innermost.WRITERS[loop.form](loop, first, _STATEMENTS)
        return
    if loop.block == 1 and not transposed:
        if _may_be_unfused(loop, writer):
            writer.add(NO_VECTORS)
        elif loop.form is Form.BY_LLVM:
            writer.add("#pragma clang loop unroll(disable)")  # Its vectors keep the code small.
        elif first.variation and loop.is_innermost and len(copies) > 3:
            writer.add(NO_VECTORS)  # The registers are full already.
        elif writer.region.is_lone or any(inner.form is Form.OVERLAPPING for inner in loops(loop.body)):
            writer.add(NO_VECTORS)
        with writer.block(f"for (long {counter} = {lower}; {counter} < {upper}; {counter}++)"):
            _iteration(loop, copies)
        return
    with writer.block():
        writer.add(f"long {counter} = {lower};")
        left = None if loop.tiling else loop.trips.constant
        for width, count in (
            [(1, block_columns(transposed[0].type, first.width)), (1, 1)] if transposed else steps(loop)
        ):
            size = width * count
            if left is not None and left < size:
                continue
            left = left and left % size
            writer.source_line = loop.line
            if size < loop.block or transposed or loop.is_innermost or _may_be_unfused(loop, writer):
                writer.add(NO_VECTORS)
            test = (
                f"{counter} + {size} <= {upper}; {counter} += {size}"
                if size > 1
                else f"{counter} < {upper}; {counter}++"
            )
            with writer.block(f"for (; {test})"):
                if transposed and size > 1:
                    _transposed_iterations(loop, copies, transposed)
                else:
                    _iteration(loop, _jammed(loop, copies, width, count))


def _may_be_unfused(loop: Loop, writer: Writer) -> bool:
    """Whether LLVM could find a sum of products in the loop, which the source may not have shown it."""

    def stays(target: Expr) -> bool:
        if isinstance(target.value, Element):
            return not target.value.index.coefficient(loop.counter).constant
        return loop.counter not in writer.owners.get(str(target.value), ())

    if not writer.region.has_ordered_sums:
        return False
    sets = (
        node for node, _ in nodes(loop.body) if isinstance(node, Set) and node.target.type.kind == "float"
    )
    has_product = any(x.op == "*" and x.type.kind == "float" for x in expressions(loop.body))
    return has_product and any(stays(node.target) for node in sets)


def steps(loop: Loop) -> list[tuple[int, int]]:
    """The width and the number of copies in the main loop, and in those that take what is left."""
    if loop.is_innermost:
        return list(dict.fromkeys([(loop.lanes, loop.copies), (loop.lanes, 1), (1, 1)]))
    narrower = [(loop.lanes, 1), (loop.lanes // 4 if loop.lanes > 8 else loop.lanes // 2, 1)]
    middle = [(loop.lanes, loop.copies // 2)] * (loop.copies > 4)
    return list(
        dict.fromkeys([(loop.lanes, loop.copies), *middle, *(x for x in narrower if x[0] > 1), (1, 1)])
    )


def _jammed(loop: Loop, copies: list[Copy], width: int, count: int) -> list[Copy]:
    if width > 1:
        variation = Variation(loop, copies[0].writer.owners)
        copies = [replace(copy, variation=variation, width=width) for copy in copies]
    if count == 1:
        return copies
    return [
        replace(copy.moved(loop.counter, number * width), numbers={**copy.numbers, loop.counter: number})
        for copy in copies
        for number in range(count)
    ]


def _iteration(loop: Loop, copies: list[Copy]) -> None:
    _declare(copies, loop.counter)
    for test, part in tiles.parts(loop, copies[0].writer):
        with copies[0].writer.block(f"if ({test})") if test else contextlib.nullcontext():
            _block(part, copies, loop.body)


def _transposed_iterations(loop: Loop, copies: list[Copy], elements: list[Expr]) -> None:
    columns: dict[Element, str] = {}
    for copy, element in itertools.product(copies, elements):
        assert isinstance(element.value, Element)
        count = block_columns(element.type, copy.width)
        keys = [element.value.substitute(copy.moved(loop.counter, step).positions()) for step in range(count)]
        if not columns.keys() >= set(keys):
            columns |= zip(keys, copy.vectors.columns(element), strict=True)
    for step in range(block_columns(elements[0].type, copies[0].width)):
        with copies[0].writer.block():
            _iteration(loop, [replace(copy.moved(loop.counter, step), columns=columns) for copy in copies])


def _peeled_loop(loop: Loop, copies: list[Copy], rest: Body = ()) -> None:
    """All lanes run the iterations that they share. Each runs its own before and after, and then `rest`."""
    first, last, writer = copies[0], copies[-1], copies[0].writer
    start, end = writer.new_name("from"), writer.new_name("to")
    lows, highs = (
        [first.index(bound), last.index(bound, last.width - 1)] for bound in (loop.lower, loop.upper)
    )
    shared_start, shared_end = (Polynomial.of(name.removeprefix(writer.prefix)) for name in (start, end))
    with writer.block():
        writer.add(f"const long {start} = {_extreme('>', *lows)};")
        writer.add(f"const long {end} = {_extreme('>', start, operand(_extreme('<', *highs)))};")
        if lows[0] != lows[1]:
            before = Expr(
                "<",
                INT,
                tuple(Expr("polynomial", LONG, value=x) for x in (Polynomial.of(loop.counter), loop.upper)),
            )
            head = replace(loop, upper=shared_start, body=(Branch(before, loop.body, (), loop.line),))
            for copy in copies:
                _in_each_lane((head,), copy)
        _loop(replace(loop, lower=shared_start, upper=shared_end), copies)
        if highs[0] != highs[1] or rest:
            for copy in copies:
                _in_each_lane((replace(loop, lower=shared_end), *rest), copy)


def _extreme(relation: str, one: str, other: str) -> str:
    return one if one == other else f"{one} {relation} {other} ? {one} : {other}"


_STATEMENTS = innermost.Statements(_jammed, _declare, _block)
