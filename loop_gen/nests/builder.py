"""Lay out one nest. A family says what it computes; the builder picks how it is written."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from random import Random

from neurovec.loop_gen.builder import block
from neurovec.loop_gen.nests.linear import Linear, Variable, linear

LAYOUTS = (
    *("flat", "flat", "flat", "pitched", "local rows", "local rows", "row pointers", "struct"),
    *("fixed", "constant", "variable-length", "global", "global", "flat constant", "member", "matrix"),
)
MAX_BYTES = 64_000_000
_MAX_ITERATIONS = 1 << 26
_BYTES = {"double": 8, "long": 8, "short": 2, "unsigned char": 1}
_SIZES = (
    6,
    10,
    12,
    20,
    24,
    30,
    48,
    50,
    60,
    96,
    100,
    150,
    200,
    250,
    300,
    360,
    500,
    640,
    720,
    1000,
    1500,
    2000,
)
_SIZES_OF_ALL_KINDS = (*_SIZES, 5000, 44100, 100_000, 1_000_000, *(1 << power for power in range(3, 23)))
_COUNTERS = ("i j k l", "i j k l", "i j k p", "r c k t", "y x u v", "ii jj kk ll")
_MATRIX = """template <class T> struct {} {{
    T *cells;
    {type} height, width;
    T &operator()({type} r, {type} c) {{ return cells[r * width + c]; }}
    T operator()({type} r, {type} c) const {{ return cells[r * width + c]; }}
}};"""


@dataclass
class Array:
    """`array[i, j]` is the text of an element, and `str(array)` that of the one it was declared with."""

    type: str
    home: tuple[Linear, ...]
    spell: Callable[[Sequence[Linear]], str]

    def __getitem__(self, at: Linear | int | tuple[Linear | int, ...]) -> str:
        return self.spell([linear(index) for index in (at if isinstance(at, tuple) else (at,))])

    def __str__(self) -> str:
        return self[self.home]


@dataclass
class _Block:
    counter: str = ""
    trips: int = 1
    lines: list[str] = field(default_factory=list)
    rows: dict[str, str] = field(default_factory=dict)
    """The local pointers that it starts with, by their values."""


class Builder:
    def __init__(self, rng: Random, name: str, type_: str, layout: str) -> None:
        self.rng, self.type, self.is_float = rng, type_, type_ in ("float", "double")
        self.wide = type_ if self.is_float else "int"
        self.counter_type = rng.choice(("int",) * 6 + ("size_t", "size_t", "long", "unsigned"))
        self.is_cpp = layout in ("member", "matrix")
        self.fits = True
        """Whether the constant sizes keep the arrays and the work within the limits."""
        self.limits: dict[Linear, tuple[Linear | int, Linear]] = {}
        """The start and the end of each counter that doesn't cover its whole size."""
        self.result = "void"
        self._name, self._layout = name, layout
        self._size_type = self.counter_type if self.chance(0.8) else "int"
        self._is_constant = layout in ("constant", "flat constant", "global")
        self._restrict = ("__restrict " if self.is_cpp else "restrict ") * self.chance(0.3)
        self._declares_first = not self.is_cpp and self.chance(0.25)
        self._loop_style = rng.choice(("<",) * 12 + ("<=", "<=", "down", "while"))
        self._step = rng.choice(("{}++", "{}++", "++{}"))
        self._counters, self._used = rng.choice(_COUNTERS).split(), {"self"}
        self._used.update(self._counters)
        self._inputs: dict[str, str] = {}
        self._locals: dict[str, str] = {}
        self._globals: dict[str, str] = {}
        self._functions: dict[str, str] = {}
        self._sizes_in_matrices: dict[str, str] = {}
        self._rows: list[tuple[str, str, list[Linear], str, str]] = []
        self._open = [_Block()]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def axes(self, count: int, square: int = 1) -> list[Linear]:
        """Counters for long loops. The first `square` of them have the same size."""
        scale = self.rng.uniform(16 if self._layout == "fixed" else 8, 25) / count
        sizes = []
        for _ in range(count):
            wanted = scale + self.rng.gauss(0, 0.7)
            size = min((abs(math.log2(size) - wanted), size) for size in _SIZES_OF_ALL_KINDS)[1]
            sizes.append(self._size("n m len rows cols count dim", size, 0.05))
        square = count if self.chance(0.15) else square
        return [self._counter(size) for size in [sizes[0]] * square + sizes[square:]]

    def short(self, *sizes: int, constant: float = 0.5) -> Linear:
        """A counter for taps, channels or steps, whose size is a constant with the given chance."""
        return self._counter(self._size("taps order depth span", self.rng.choice(sizes), constant))

    def scalar(self, type_: str = "") -> str:
        name = self._fresh("alpha beta gain scale level weight")
        self._inputs[name] = f"{type_ or self.wide} {name}"
        return name

    def number(self, value: float) -> str:
        return f"{float(f'{value:.4g}')}{'f' * (self.type == 'float')}" if self.is_float else str(int(value))

    def call(self, function: str, *arguments: object) -> str:
        function += "f" * (self.type == "float")
        linkage, types = 'extern "C" ' * self.is_cpp, ", ".join([self.wide] * len(arguments))
        self._functions[function] = f"{linkage}{self.wide} {function}({types});"
        return f"{function}({', '.join(map(str, arguments))})"

    def input(self, *at: Linear | int, type_: str = "", flip: float = 0) -> Array:
        """An array that is just large enough for `at`. With chance `flip`, its axes are permuted."""
        return self._array(self._fresh("a b src in data w coef ref p q"), "const ", type_, at, flip)

    def output(self, *at: Linear | int, type_: str = "", flip: float = 0) -> Array:
        return self._array(self._fresh("out dst res z grid buf"), "", type_, at, flip)

    def local(self, value: object, type_: str = "") -> str:
        name, type_ = self._fresh("s acc tmp val cur e f g"), type_ or self.wide
        if self._declares_first:
            self._locals[name] = type_
        self.do(f"{'' if self._declares_first else type_ + ' '}{name} = {value};")
        return name

    def do(self, statement: str) -> None:
        self._open[-1].lines.append(re.sub(r"@(\d+)", self._through_row, statement))

    def give_back(self, value: str, type_: str = "") -> None:
        self.result = type_ or self.wide
        self.do(f"return {value};")

    @contextmanager
    def block(self, header: str, counter: str = "", trips: int = 1) -> Iterator[None]:
        self.do(header)
        self._open.append(_Block(counter, trips))
        self.fits &= math.prod(open_.trips for open_ in self._open) <= _MAX_ITERATIONS
        yield
        body, lines = self._open.pop().lines, self._open[-1].lines
        lines += [f"    {body[0]}"] if len(body) == 1 else block(lines.pop(), body)

    @contextmanager
    def loops(self, *counters: Linear, down: bool | None = None) -> Iterator[None]:
        """Nest a loop for each counter. Unless `down` says so, the direction is a matter of style."""
        with ExitStack() as stack:
            for counter in counters:
                is_down = self._loop_style == "down" and self.chance(0.6) if down is None else down
                stack.enter_context(self._loop(counter, is_down))
            yield

    def finish(self) -> str:
        types = dict.fromkeys(self._locals.values())
        lines = [f"{t} {', '.join(name for name in self._locals if self._locals[name] == t)};" for t in types]
        body = "\n".join(lines + self._open[0].lines)
        inputs = {name: text for name, text in self._inputs.items() if _mentions(body, name)}
        shapes = " ".join([body, *inputs.values()])
        inputs = {name: text for name, text in self._inputs.items() if _mentions(shapes, name)}
        head = ["typedef __SIZE_TYPE__ size_t;"] * (self.counter_type == "size_t")
        head += [text for name, text in (self._functions | self._globals).items() if _mentions(body, name)]
        for name in self._globals:
            body = re.sub(rf"\b{name}\b", f"{self._name}_{name}", body)
        function, record = self._name, f"{self._name}_state"
        if any("_matrix<" in text for text in inputs.values()):
            head.append(_MATRIX.format(f"{self._name}_matrix", type=self._size_type))
            for size, member in self._sizes_in_matrices.items():
                if member.split(".")[0] in inputs and size in inputs:
                    del inputs[size]
                    body = re.sub(rf"\b{size}\b", member, body)
        elif self.is_cpp or self._layout == "struct":
            members = [name for name in inputs if self.chance(0.8)] or list(inputs)
            fields = [f"{inputs.pop(name)};" for name in members]
            if self.is_cpp:
                fields.append(f"{self.result} {function}({', '.join(inputs.values())});")
                function = f"{record}::{function}"
            else:
                inputs = {"self": f"{'const ' * self.chance(0.5)}struct {record} *self", **inputs}
                body = re.sub(rf"\b({'|'.join(members)})\b", r"self->\1", body)
            head.append("\n".join(block(f"struct {record}", fields)) + ";")
        parameters = ", ".join(inputs.values()) or "void" * (not self.is_cpp)
        definition = block(f"{self.result} {function}({parameters})", body.split("\n"))
        return "\n".join([*head, "", *definition, ""]).lstrip()

    def _fresh(self, names: str) -> str:
        free = [name for name in names.split() if name not in self._used]
        self._used.add(name := self.rng.choice(free) if free else f"{names.split()[0]}{len(self._used)}")
        return name

    def _size(self, names: str, size: int, constant: float) -> Linear:
        if self._is_constant or self.chance(constant):
            return linear(size)
        name = self._fresh(names)
        self._inputs[name] = f"{self._size_type} {name}"
        return linear(Variable(name, size))

    def _counter(self, size: Linear) -> Linear:
        return linear(Variable(self._counters.pop(0), size.largest - 1, size))

    @contextmanager
    def _loop(self, counter: Linear, down: bool) -> Iterator[None]:
        start, stop = self.limits.get(counter, (0, counter.extent))
        name, is_signed = str(counter), self.counter_type in ("int", "long")
        is_while = self._loop_style == "while" and not down
        if self._declares_first or is_while:
            self._locals[name] = self.counter_type
        declared = name if name in self._locals else f"{self.counter_type} {name}"
        is_inclusive = stop.constant > 0 if stop.counters else self._loop_style == "<=" and is_signed
        test = f"{name} <= {stop - 1}" if is_inclusive else f"{name} < {stop}"
        header = f"for ({declared} = {start}; {test}; {self._step.format(name)})"
        if down and is_signed:
            header = f"for ({declared} = {stop - 1}; {name} >= {start}; {name}--)"
        elif down and start == 1 and stop == counter.extent:
            header = f"for ({declared} = {stop - 1}; {name} > 0; {name}--)"
        elif down:
            header = f"for ({declared} = {stop}; {name}-- > {start};)"
        elif is_while:
            self.do(f"{name} = {start};")
            header = f"while ({test})"
        with self.block(header, name, 1 if counter.extent.terms else counter.extent.constant):
            yield
            if is_while:
                self.do(f"{name}++;")

    def _array(self, name: str, const: str, type_: str, at: Sequence[Linear | int], flip: float) -> Array:
        home, order, type_ = tuple(map(linear, at)), list(range(len(at))), type_ or self.type
        if self.chance(flip):
            order.append(order.pop(self.rng.randrange(max(1, len(at) - 1))))
        extents, layout = [home[axis].extent for axis in order], self._layout
        is_declared = layout in ("fixed", "constant", "global")
        known = [extent.largest for extent in extents if is_declared or not extent.terms]
        self.fits &= math.prod(known) * _BYTES.get(type_, 4) <= MAX_BYTES
        strides = [_grouped(extent) for extent in extents[1:]]
        form, declaration = "[{}]" * len(at), f"{const}{type_} *{self._restrict}{name}"
        if is_declared or layout == "variable-length":
            shape = "][".join(str(extent.largest if is_declared else extent) for extent in extents)
            declaration = f"{const}{type_} {name}[{self._restrict}{shape}]"
            if layout == "global":
                self._globals[name] = f"{type_} {self._name}_{name}[{shape}];"
        elif layout == "row pointers" and len(at) == 2:
            declaration = f"{type_} **{self._restrict}{name}"
        elif layout == "matrix" and len(at) == 2:
            form, declaration = "({}, {})", f"{const}{self._name}_matrix<{type_}> &{name}"
            for extent, member in zip(extents, ("height", "width"), strict=True):
                self._sizes_in_matrices.setdefault(str(extent), f"{name}.{member}")
        else:
            form = ""
        if layout != "global":
            self._inputs[name] = declaration
        if layout == "pitched" and strides and extents[-1].terms:
            strides[-1] = f"ld{name}"
            self._inputs[strides[-1]] = f"{self._size_type} {strides[-1]}"

        def spell(indices: Sequence[Linear]) -> str:
            stored = [indices[axis] for axis in order]
            if form:
                return name + form.format(*stored)
            offset, row = str(stored[0]), ""
            for index, stride in zip(stored[1:], strides, strict=True):
                row = {"0": "", "1": stride}.get(offset, f"{_grouped(offset)} * {stride}")
                offset = f"{row} + {index}".removeprefix(" + ").removesuffix(" + 0")
            if layout != "local rows" or not row:
                return f"{name}[{offset}]"
            self._rows.append((f"{const}{type_}", f"{name} + {row}", stored, f"{name}[{offset}]", name))
            return f"@{len(self._rows) - 1}"

        return Array(type_, home, spell)

    def _through_row(self, mark: re.Match[str]) -> str:
        """Spell an element through a local pointer, if a loop around its statement can set one."""
        type_, row, stored, plain, array = self._rows[int(mark[1])]
        loops = [open_ for open_ in self._open if open_.counter]
        setters = [loop for loop in loops if any(loop.counter in index.counters for index in stored[:-1])]
        if not setters or setters[-1] is loops[-1]:
            return plain
        loop = setters[-1]
        if row not in loop.rows:
            loop.rows[row] = self._fresh(f"{array}_row")
            loop.lines.insert(len(loop.rows) - 1, f"{type_} *{loop.rows[row]} = {row};")
        return f"{loop.rows[row]}[{stored[-1]}]"


def _grouped(value: object) -> str:
    return f"({value})" if " " in str(value) else str(value)


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", text))
