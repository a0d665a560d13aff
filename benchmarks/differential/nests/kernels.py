"""The frame around an everyday loop: where its arrays and numbers live, and what kind of function it is in.

A kernel takes one struct. Its twin in C says how long each array is, and fills a struct of the same layout.
"""

import enum
import random
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchmarks.differential.nests import operands as o
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.operands import Holder, Operand
from benchmarks.differential.nests.shapes import Dialect, Nest, indented
from benchmarks.differential.nests.values import Type, Value

CHAR, WORD = Type("char", 1, False), Type("unsigned short", 2, False)
_STAND_INS = {
    c.FLOAT: [c.DOUBLE],
    c.DOUBLE: [c.FLOAT],
    c.LONG: [c.INT, c.SHORT],
    c.INT: [c.SHORT, c.SIGNED_BYTE],
    c.SHORT: [c.SIGNED_BYTE],
    c.SIZE_T: [c.UNSIGNED],
    WORD: [c.BYTE],
}
"""What a template's type may also be, without making any expression overflow."""
_HEADERS = {
    "vector": "std::vector",
    "array": "std::array",
    "span": "std::span",
    "string": "std::string ",
    "string_view": "std::string_view",
    "valarray": "std::valarray",
    "memory": "std::unique_ptr",
    "algorithm": "std::(min|max|clamp)",
    "utility": "std::swap",
    "cmath": "std::(sqrt|abs|exp|log|pow)",
    "stdexcept": "std::out_of_range",
}
_MACROS = """\
float powf(float, float), sinf(float), acosf(float);
double pow(double, double), sin(double), acos(double);
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifdef __cplusplus
}
#endif
"""


class Place(enum.Enum):
    LOCAL = enum.auto()
    MEMBER = enum.auto()
    POINTER = enum.auto()
    """It may point into an array."""


class Draw(enum.Enum):
    """How the driver sets a number."""

    ANY = "draw_number(&{to}, {values}, sizeof {to});"
    ELEMENT = "draw_element(&{to}, 0);"
    MODE = "{to} = below(4);"


class _Number(NamedTuple):
    name: str
    type: Type
    place: Place
    setting: str
    is_written: bool
    may_alias: bool


def source(nests: Sequence[Nest]) -> str:
    code = "".join(nest.code for nest in nests)
    code = o.MATRIX * ("Matrix<" in code) + code
    headers = "".join(f"#include <{name}>\n" for name, use in _HEADERS.items() if re.search(use, code))
    return headers + c.PRELUDE + _MACROS + code


class Kernel:
    def __init__(self, name: str, rng: random.Random, dialect: Dialect, main: Type) -> None:
        self.name, self.rng, self.dialect, self.main = name, rng, dialect, main
        self.is_template = dialect.is_cxx and main in _STAND_INS and self.maybe(0.25)
        self._owner = rng.choice(["s->", "s.", "", "", "this->"]) if dialect.is_cxx else "s->"
        self._locality = rng.choice([0, 0, 0.5, 1])
        self.operands: list[Operand] = []
        self._numbers: list[_Number] = []
        self._locals: dict[str, str] = {}
        """For each declaration, the member that it starts as."""
        self._accessors: list[str] = []
        self.definitions: dict[str, None] = {}
        """What stands before its function, at file scope."""
        self.top: list[str] = []
        self._bottom: list[str] = []
        self._reports = self._names = 0
        self.result_type = "void"
        self.may_jump = self.has_threads = False
        self.sizes = "ONE_LOOP"
        self.least, self.most, self.capacity, self.is_full = -7, o.TABLE_BYTES, 0, False
        """The limits of the first size; the length of fixed arrays, and whether all of it is used."""
        self.values = "MODERATE"
        self.may_overlap = True
        self.preparing: list[str] = []
        """Statements of the driver, once it has filled the struct `s`."""

    def maybe(self, probability: float) -> bool:
        return self.rng.random() < probability

    def fresh(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def spelled(self, type_: Type) -> str:
        return "T" if self.is_template and type_ == self.main else type_.name

    def report(self, text: str) -> str:
        """A statement that shows a number to the driver."""
        self._reports += 1
        return f"afterwards[{min(self._reports, 15)}] = {text};"

    def holders(self, type_: Type, is_written: bool) -> list[Holder]:
        """Those that can have any length."""
        dialect, is_text = self.dialect, type_ == CHAR
        if not dialect.is_cxx:
            return [Holder.POINTER]
        found = [Holder.POINTER, *[Holder.VECTOR] * 5, Holder.VALARRAY, Holder.UNIQUE]
        found += [Holder.SPAN] * 3 * (dialect.standard >= 20)
        found += [Holder.STRING] * 9 * (is_text and not dialect.has_libcxx)
        return found + [Holder.VIEW] * 9 * (is_text and not is_written and dialect.standard >= 17)

    def fixed_holders(self, is_written: bool) -> list[Holder]:
        found = [Holder.BLOCK, *[Holder.MEMBER] * (not is_written), *[Holder.ARRAY] * 3 * self.dialect.is_cxx]
        found += [Holder.FIXED_SPAN] * (self.dialect.standard >= 20)
        return found + [Holder.TABLE] * (not self.operands and not self.is_template and self.most > 300)

    def operand(self, type_: Type, holder: Holder, is_written: bool, length: str = "count") -> Operand:
        if holder is Holder.TABLE:
            self.capacity = o.TABLE_BYTES // type_.size
        if holder in o.FIXED or holder is Holder.CUT_SHORT:
            self.capacity = self.capacity or self.rng.choice([64, 67, 100, 128, 131, 200, 249])
        if holder in o.FIXED:
            length = str(self.capacity + (holder is Holder.BLOCK))
        self.operands.append(new := Operand(len(self.operands), type_, holder, is_written, length))
        new.name = self._owner + new.member + "->items" * (holder in (Holder.BLOCK, Holder.CUT_SHORT))
        if holder is Holder.TABLE:
            new.name = f"{self.name}_table"
        elif (holder not in o.IN_STRUCTS or holder is Holder.ARRAY) and self.maybe(self._locality):
            new.name = f"my_{new.member}"
            is_reference = holder not in o.BY_VALUE and holder is not Holder.ARRAY
            declared = new.declaration("&" * is_reference + new.name, self.spelled(type_), self.capacity)
            self._locals["const " * (is_reference and not is_written) + declared] = new.member
        return new

    def number(
        self, stem: str, type_: Type, draw: Draw | str, place: Place | None = None, is_written: bool = False
    ) -> Value:
        """A string to `draw` is its value in the driver's terms, and then no store may reach it."""
        name, spelled = self.fresh(stem), "const " * (not is_written) + self.spelled(type_)
        in_memory = self.rng.choice([Place.MEMBER, Place.MEMBER, Place.POINTER])
        place = place or (Place.LOCAL if self.maybe(self._locality * 0.7) else in_memory)
        setting = draw.value if isinstance(draw, Draw) else f"{{to}} = {draw};"
        may_alias = isinstance(draw, Draw) and type_ != c.BOOL
        self._numbers.append(_Number(name, type_, place, setting, is_written, may_alias))
        text = self._owner + name
        if place is Place.LOCAL:
            self._locals[f"{self.spelled(type_)} {(text := f'my_{name}')}"] = name
        elif place is Place.POINTER and self.dialect.is_cxx and self.maybe(0.4):
            self._locals[f"{spelled} &{(text := f'my_{name}')}"] = f"*{name}"
        elif place is Place.POINTER and self.maybe(0.5):
            self._locals[f"{spelled} *my_{name}"], text = name, f"(*my_{name})"
        elif place is Place.POINTER:
            text = f"(*{text})"
        elif self.dialect.is_cxx and not is_written and self.maybe(0.2):
            self._accessors.append(f"{self.spelled(type_)} get_{name}() const {{ return {name}; }}")
            text = f"{self._owner}get_{name}()"
        self._bottom += [self.report(text)] if is_written else []
        return Value.of(text, type_)

    @property
    def newest(self) -> str:
        """The number that was added last, in the driver's terms."""
        number = self._numbers[-1]
        return f"{'*' * (number.place is Place.POINTER)}s->{number.name}"

    def variable(self, stem: str, type_: Type, start: str) -> Value:
        """A local one that is read after the loop."""
        self.top.append(f"{self.spelled(type_)} {(name := self.fresh(stem))} = {start};")
        self._bottom.append(self.report(name))
        return Value.of(name, type_)

    def nest(self, family: str, loop: list[str]) -> Nest:
        types = [self.main, *(_STAND_INS[self.main] if self.is_template else ())]
        self.rng.shuffle(types)
        entries = {f"{self.name}_{number}": type_ for number, type_ in enumerate(types)}
        twins = "".join(self._twin(*entry) for entry in entries.items())
        descriptions = ",\n  ".join(self._description(*entry) for entry in entries.items())
        return Nest(self.name, self._code(self._body(loop), entries), twins, descriptions, family)

    # The kernel's own code

    def _body(self, loop: list[str]) -> list[str]:
        is_light = not any("&" in declared for declared in self._locals) and self._owner != "s."
        end = ["return 77;"] * (self.result_type != "void")
        if self.dialect.is_cxx and not end and self.maybe(0.2):
            if self.maybe(0.4) and not self.may_jump:
                return [*self.top, "[&] {", *loop, "}();", *self._bottom]
            start = self.rng.choice(
                ["[&]()", *["[=]()"] * (is_light and not self._bottom), *["[=]() mutable"] * is_light]
            )
            return [f"auto work = {start} {{", *self.top, *loop, *self._bottom, "};", "work();"]
        return [*self.top, *loop, *self._bottom, *end]

    def _code(self, body: list[str], entries: dict[str, Type]) -> str:
        data, owner, is_method = f"{self.name}_data", self._owner, self._owner in ("", "this->")
        passed = self._locals if self.maybe(0.6) else {}
        if not passed:
            body = [f"{declared} = {_of(owner, x)};" for declared, x in self._locals.items()] + body
        own = (
            [] if is_method else [f"struct {data}{'<T>' * self.is_template} {'&' if owner == 's.' else '*'}s"]
        )
        header = (
            f"{self.result_type} {self.name}_run({', '.join([*own, *passed, 'long double *afterwards'])})"
        )
        function, template = f"{header} {{\n{indented(body)}}}\n", "template <class T> " * self.is_template
        declared = {
            x.member: x.declaration(
                x.name if x.holder is Holder.TABLE else x.member, self.spelled(x.type), self.capacity
            )
            for x in self.operands
        }
        code = "".join(f"{x}\n" for x in self.definitions)
        code += "".join(f"{declared.pop(x.member)};\n" for x in self.operands if x.holder is Holder.TABLE)
        members = [*(self._members(x, self.spelled(x.type)) for x in self._numbers), *declared.values()]
        code += f"{template}struct {data} {{\n{indented([*(f'{x};' for x in members), *self._accessors])}"
        code += f"{function}}};\n" if is_method else f"}};\n{template}static {function}"
        arguments = [
            *(["*s" if owner == "s." else "s"] * (not is_method)),
            *(_of("s->", x) for x in passed.values()),
        ]
        for entry, type_ in entries.items():
            argument = f"<{type_.name}>" * self.is_template
            call = f"{'s->' * is_method}{self.name}_run{argument * (not is_method)}"
            call += f"({', '.join([*arguments, 'afterwards'])});"
            call = "afterwards[0] = " * (self.result_type != "void") + call
            if any(x.is_checked for x in self.operands):
                call = f"try {{ {call} }} catch (const std::out_of_range &) {{ afterwards[0] = -99; }}"
            code += 'extern "C" ' * self.dialect.is_cxx
            code += f"void {entry}(struct {data}{argument} *s, long double *afterwards) {{ {call} }}\n"
        return code

    def _members(self, number: _Number, type_: str) -> str:
        name = number.name
        return f"{type_} *{name}, {name}_cell" if number.place is Place.POINTER else f"{type_} {name}"

    # Its twin

    def _twin(self, entry: str, main: Type) -> str:
        def actual(type_: Type) -> Type:
            return main if type_ == self.main else type_

        most = min(self.most, self.capacity or self.most)
        size = str(most) if self.is_full else f"clamped(call->sizes[0], {self.least}, {most})"
        if self.capacity and not self.is_full:
            size = f"call->sizes[3] < 4 ? {most + 1} - clamped(call->sizes[3], 1, 3) : {size}"
        sizes = f"long n = {size}, count = n < 0 ? 0 : n;"
        members = [self._members(x, actual(x.type).name) for x in self._numbers]
        lines = []
        for x in (x for x in self.operands if x.holder is not Holder.TABLE):
            if x.holder is Holder.MEMBER:
                members.append(x.declaration(x.member, actual(x.type).name, self.capacity))
                continue
            words = x.words(actual(x.type), self.dialect)
            members.append(f"long {x.member}[{len(words)}]")
            lines += [f"s->{x.member}[{at}] = {word};" for at, word in enumerate(words)]
        for number in self._numbers:
            to, type_ = f"s->{number.name}" + "_cell" * (number.place is Place.POINTER), actual(number.type)
            lines.append(number.setting.format(to=to, values=self._values(type_)))
            if number.place is Place.POINTER:
                lines.append(f"s->{number.name} = {self._target(number, type_, actual)};")
        lines += self.preparing
        lines += [
            f"__builtin_memcpy(s->{x.member}, call->arrays[{x.number}], sizeof s->{x.member});"
            for x in self.operands
            if x.holder is Holder.MEMBER
        ]
        struct = f"struct {{ {''.join(f'{x}; ' for x in members)}}} *s = new_data(call, sizeof *s);"
        reached = " ".join(f"reach({x.number}, {x.rows}, {x.length});" for x in self.operands)
        twin = f"static void {entry}_twin(const struct call *call) {{ {sizes} {reached} }}\n"
        lines = [f"typedef {main.name} T;", sizes, struct, *lines]
        return twin + f"static void {entry}_prepare(struct call *call) {{\n{indented(lines)}}}\n"

    def _target(self, number: _Number, type_: Type, actual: Callable[[Type], Type]) -> str:
        """Where its pointer leads. Bytes may be stored over anything."""
        hosts = [
            x.number
            for x in self.operands
            if (x.is_written or number.is_written)
            and (actual(x.type) == type_ or (actual(x.type) == c.BYTE and not number.is_written))
            and x.holder is not Holder.MEMBER
        ]
        cell = f"&s->{number.name}_cell"
        if not (hosts and number.may_alias and self.may_overlap):
            return cell
        return f"sometimes_within({self.rng.choice(hosts)}, {type_.size}, {cell})"

    def _values(self, type_: Type) -> str:
        return "REAL" if type_.is_real else self.values if type_.can_overflow else "ANY_BITS"

    def _description(self, entry: str, main: Type) -> str:
        types, arrays = [main if x.type == self.main else x.type for x in self.operands], []
        for operand, type_ in zip(self.operands, types, strict=True):
            layout = (
                "ROWS"
                if operand.holder in o.BY_ROWS
                else "TABLE"
                if operand.holder is Holder.TABLE
                else "FLAT"
            )
            is_apart = operand.holder in o.IN_STRUCTS or layout == "TABLE" or not self.may_overlap
            family = 0 if is_apart else 1 + types.index(type_)
            arrays.append(f"{{{layout}, {self._values(type_)}, {type_.size}, {family}}}")
        shape = f"1, {len(arrays)}, {{{', '.join(arrays)}}}, {self.sizes}"
        return f'{{"{entry}", {entry}_twin, call_kernel, {shape}, {entry}_prepare, {self.has_threads:d}}}'


def _of(owner: str, member: str) -> str:
    return f"*{owner}{member[1:]}" if member.startswith("*") else owner + member
