"""The lines of the function that is being written, and the jammed copies of a statement in it."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neurovec.analysis.lanes import Variation
from neurovec.analysis.polynomial import ZERO, Polynomial
from neurovec.analysis.region import (
    Element,
    Region,
    Root,
)
from neurovec.analysis.scalars import owners
from neurovec.codegen.scalars import operand, spell
from neurovec.codegen.vectors import Vectors, mask_type
from neurovec.frontend.tree import CType, Expr

NO_VECTORS = "#pragma clang loop vectorize(disable) interleave(disable) unroll(disable)"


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
        self.roots: dict[tuple[CType, int], str] = {}
        """By the type and the width of some square roots, the flag for a negative operand."""
        self.declarations: dict[str, None] = {}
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

    def finish(self, status: int = 1) -> None:
        """Hand back the results."""
        for (type_, width), flag in self.roots.items():
            with self.block(f"if ({flag if width == 1 else f'__builtin_reduce_or({flag})'})"):
                self.add(f"volatile {type_.name} {(negative := self.new_name('negative'))} = -1;")
                self.add(f"{negative} = __builtin_sqrt{_suffix(type_)}({negative});")
        for output in sorted(self.region.outputs):
            self.add(f"*{self.name(output)}_at_ = {self.name(output)};")
        self.add(f"return {status};")


@dataclass(frozen=True)
class Copy:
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

    def moved(self, counter: str, offset: Polynomial | int | str) -> "Copy":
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
        suffix = "x".join(map(str, copies))  # With `_`, copy 1, 0 of `s` would hide copy 0 of `s_1`.
        return self.own.get(name) or self.writer.name(f"{name}_{suffix}_" if suffix else name)

    def is_vector(self, name: object) -> bool:
        return self.variation is not None and name in self.variation.scalars

    def scalar(self, value: Expr, lane: int = 0) -> str:
        def leaf(node: Expr) -> str | None:
            if isinstance(element := node.value, Element):
                step = self.writer.region.arrays[element.array].row_step
                row = "" if element.row is None else f"[{self.index(element.row * step, lane)}]"
                return f"{self.writer.name(element.array)}{row}[{self.index(element.index, lane)}]"
            if node.op == "root":
                return self.root(node, self.scalar(node.args[0], lane), 1)
            if isinstance(node.value, Polynomial):
                return f"({node.type.name}){operand(self.index(node.value, lane))}"
            return self.variable(str(node.value)) if node.op == "scalar" else None

        return spell(value, leaf)

    def root(self, value: Expr, square: str, width: int) -> str:
        """LLVM's own intrinsic, which sets no errno. No builtin names it in every version of clang."""
        assert isinstance(value.value, Root)
        writer, type_, suffix = self.writer, value.type, _suffix(value.type)
        function, x = f"neurovec_sqrt{suffix}", writer.new_name("square")
        label = f'__asm__("llvm.sqrt.f{8 * type_.size}") __attribute__((const))'
        writer.declarations[f"extern {type_.name} {function}({type_.name}) {label};"] = None
        spelled = type_.name if width == 1 else self.vector_type(type_, width)
        result = f"{function}({x})"
        if width > 1:
            result = f"({spelled}){{{', '.join(f'{function}({x}[{lane}])' for lane in range(width))}}}"
        elif value.value.is_conditional:  # LLVM may compute it where the source wouldn't, so it mustn't trap.
            safe = f"__builtin_copysign{suffix}({function}(__builtin_fabs{suffix}({x})), {x})"
            result = f'{x} < 0 ? -__builtin_nan{suffix}("") : {safe}'
        note = ""
        if value.value.may_be_negative:
            bits = mask_type(type_).name if width == 1 else self.vector_type(mask_type(type_), width)
            if (type_, width) not in writer.roots:
                writer.roots[type_, width] = flag = writer.new_name("negative")
                writer.declarations[f"{bits} {flag} = 0;"] = None
            note = f"{writer.roots[type_, width]} |= ({bits})({x} < 0); "
        return f"__extension__({{ const {spelled} {x} = {square}; {note}{result}; }})"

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


def _suffix(type_: CType) -> str:
    return "f" * (type_.size == 4)
