"""Write the loops of a region, with their lanes and jammed copies."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neurovec.analysis.lanes import Variation
from neurovec.analysis.polynomial import ZERO, Polynomial
from neurovec.analysis.region import (
    Body,
    Branch,
    Element,
    Loop,
    Node,
    Region,
    Set,
    assigned_scalars,
    expressions,
    has_loop,
    loops,
)
from neurovec.analysis.scalars import owners
from neurovec.codegen.scalars import operand, spell
from neurovec.codegen.vectors import Vectors, block_columns, mask_type
from neurovec.frontend.tree import INT, LONG, CType, Expr

_NO_VECTORS = "#pragma clang loop vectorize(disable) interleave(disable) unroll(disable)"


class Line(NamedTuple):
    text: str
    depth: int
    source_line: int


class Writer:
    """The lines of one function, and the names that they use."""

    def __init__(self, region: Region, prefix: str) -> None:
        self.region, self.prefix = region, prefix
        self.owners = owners(region.body, region.outputs)
        self.lines: list[Line] = []
        self.vector_types: dict[str, tuple[CType, int]] = {}
        self.source_line = region.root.line
        self._depth, self._numbers = 1, itertools.count()

    def add(self, text: str) -> None:
        self.lines.append(Line(text, self._depth, self.source_line))

    @contextlib.contextmanager
    def block(self, header: str = "") -> Iterator[None]:
        self.add(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    def name(self, name: str) -> str:
        return self.prefix + name

    def new_name(self, stem: str) -> str:
        """The region's own names never end in an underscore."""
        return self.name(f"{stem}{next(self._numbers)}_")

    def index(self, form: Polynomial) -> str:
        return form.spelled(self.name)


@dataclass(frozen=True)
class _Copy:
    """One of the jammed copies of a statement. Under lanes, it is a vector of iterations."""

    writer: Writer
    offsets: Mapping[str, Polynomial] = field(default_factory=dict)
    numbers: Mapping[str, int] = field(default_factory=dict)
    """Its number among the copies of each jammed loop."""
    variation: Variation | None = None
    width: int = 1
    own: Mapping[str, str] = field(default_factory=dict)
    """The scalars that stand for one lane of a vector, while lanes run one after another."""
    columns: Mapping[Element, str] = field(default_factory=dict)

    def moved(self, counter: str, offset: Polynomial | int | str) -> "_Copy":
        return replace(self, offsets={**self.offsets, counter: self.offsets.get(counter, ZERO) + offset})

    def positions(self, lane: int = 0) -> dict[str, Polynomial]:
        offsets = (
            self.moved(self.variation.counter, lane).offsets if self.variation and lane else self.offsets
        )
        return {counter: offset + counter for counter, offset in offsets.items()}

    def index(self, form: Polynomial, lane: int = 0) -> str:
        return self.writer.index(form.substitute(self.positions(lane)))

    def variable(self, name: str) -> str:
        copies = (self.numbers[x] for x in self.writer.owners.get(name, ()) if x in self.numbers)
        return self.own.get(name) or self.writer.name(name) + "".join(
            f"_{number}_" for number in copies
        ).replace("__", "_")

    def is_vector(self, name: object) -> bool:
        return self.variation is not None and name in self.variation.scalars

    def scalar(self, value: Expr, lane: int = 0) -> str:
        def leaf(node: Expr) -> str | None:
            if isinstance(element := node.value, Element):
                row = "" if element.row is None else f"[{self.index(element.row, lane)}]"
                return f"{self.writer.name(element.array)}{row}[{self.index(element.index, lane)}]"
            if isinstance(node.value, Polynomial):
                return f"({node.type.name}){operand(self.index(node.value, lane))}"
            return self.variable(str(node.value)) if node.op == "scalar" else None

        return spell(value, leaf)

    def vector_type(self, type_: CType, width: int) -> str:
        name = self.writer.name(f"{type_.name.replace('unsigned ', 'u').replace(' ', '')}{width}_")
        self.writer.vector_types[name] = type_, width
        return name

    def temporary(self, type_: str, text: str) -> str:
        self.writer.add(f"const {type_} {(name := self.writer.new_name('t'))} = {text};")
        return name

    def loaded(self, element: Expr) -> str | None:
        assert isinstance(element.value, Element)
        return self.columns.get(element.value.substitute(self.positions()))

    @property
    def vectors(self) -> Vectors:
        assert self.variation is not None
        return Vectors(self, self.variation, self.width)


def write_body(writer: Writer) -> None:
    copies = [_Copy(writer)]
    _declare(copies, "")
    _block(writer.region.body, copies)


def _declare(copies: list[_Copy], counter: str) -> None:
    """The scalars that each iteration of this loop has for itself."""
    writer = copies[0].writer
    for name, counters in writer.owners.items():
        if "".join(counters[-1:]) == counter and (counter or name not in writer.region.inputs):
            type_ = writer.region.scalars[name]
            spelled = (
                copies[0].vector_type(type_, copies[0].width) if copies[0].is_vector(name) else type_.name
            )
            writer.add(f"{spelled} {', '.join(f'{copy.variable(name)} = 0' for copy in copies)};")


def _block(body: Body, copies: list[_Copy], siblings: Body | None = None) -> None:
    first, siblings = copies[0], siblings or body
    writer, variation = first.writer, first.variation
    for position, node in enumerate(body):
        writer.source_line = node.line
        if variation and body is variation.loop.body and position == variation.tail:
            assert isinstance(node, Loop)
            _peeled_loop(node, copies, body[position + 1 :])
            return
        if isinstance(node, Loop):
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


def _branch(node: Branch, copy: _Copy, write: Callable[[Body], None]) -> None:
    with copy.writer.block(f"if ({copy.scalar(node.test)})"):
        write(node.then)
    if node.otherwise:
        with copy.writer.block("else"):
            write(node.otherwise)


def _branch_around_loops(node: Branch, copies: list[_Copy]) -> None:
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


def _scalar_statement(node: Set | Branch, copy: _Copy) -> None:
    if isinstance(node, Set):
        copy.writer.add(f"{copy.scalar(node.target)} = {copy.scalar(node.value)};")
    else:
        _branch(node, copy, lambda side: _block(side, [copy]))


def _vector_statement(node: Node, copy: _Copy, mask: str | None) -> None:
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


def _in_each_lane(body: Body, copy: _Copy) -> None:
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
        writer.add(_NO_VECTORS)  # Copies of it would only take room.
    with writer.block(f"for (long {lane} = 0; {lane} < {copy.width}; {lane}++)"):
        for name, local in own.items():
            writer.add(f"{writer.region.scalars[name].name} {local} = {copy.variable(name)}[{lane}];")
        _block(body, [alone])
        for name in filter(own.__contains__, assigned_scalars(body)):
            writer.add(f"{copy.variable(name)}[{lane}] = {own[name]};")


def _loop(loop: Loop, copies: list[_Copy]) -> None:
    first, writer = copies[0], copies[0].writer
    counter, lower, upper = writer.name(loop.counter), first.index(loop.lower), first.index(loop.upper)
    transposed = (
        first.variation.transposed(loop) if first.variation and first.variation.loop.transposes else []
    )
    if loop.block == 1 and not transposed:
        if first.variation and loop.is_innermost and len(copies) > 3:
            writer.add(_NO_VECTORS)  # The registers are full already.
        with writer.block(f"for (long {counter} = {lower}; {counter} < {upper}; {counter}++)"):
            _iteration(loop, copies)
        return
    with writer.block():
        writer.add(f"long {counter} = {lower};")
        left = loop.trips.constant
        for width, count in (
            [(1, block_columns(transposed[0].type, first.width)), (1, 1)] if transposed else steps(loop)
        ):
            size = width * count
            if left is not None and left < size:
                continue
            left = left and left % size
            writer.source_line = loop.line
            if size < loop.block or transposed:
                writer.add(_NO_VECTORS)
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


def steps(loop: Loop) -> list[tuple[int, int]]:
    """The width and the number of copies in the main loop, and in those that take what is left."""
    narrower = [(loop.lanes, 1), (loop.lanes // 4 if loop.lanes > 8 else loop.lanes // 2, 1)]
    middle = [(loop.lanes, loop.copies // 2)] * (loop.copies > 4)
    return list(
        dict.fromkeys([(loop.lanes, loop.copies), *middle, *(x for x in narrower if x[0] > 1), (1, 1)])
    )


def _jammed(loop: Loop, copies: list[_Copy], width: int, count: int) -> list[_Copy]:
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


def _iteration(loop: Loop, copies: list[_Copy]) -> None:
    _declare(copies, loop.counter)
    _block(loop.body, copies)


def _transposed_iterations(loop: Loop, copies: list[_Copy], elements: list[Expr]) -> None:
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


def _peeled_loop(loop: Loop, copies: list[_Copy], rest: Body = ()) -> None:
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
