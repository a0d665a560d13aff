"""Write a random nest, and a twin that has the same loops but only notes which elements they reach."""

import contextlib
import hashlib
import random
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.arrays import SIDE, Array, Style
from benchmarks.differential.nests.values import Value, Values

_COUNTERS, _SIZES, _ARRAYS = "ijkl", "nmpq", "abcdefg"
_GREATEST_SIZE = 1 << 10


class Dialect(NamedTuple):
    is_cxx: bool = False
    declares_in_for: bool = True
    wraps: bool = False
    standard: int = 0
    """The year of the C++ that kernels are written in, as in 17. It is 0 for C."""
    has_libcxx: bool = False
    has_openmp: bool = False


class Nest(NamedTuple):
    name: str
    code: str
    twin: str
    description: str
    """Its `struct nest`. A template has one for each instantiation."""
    family: str = "nests"

    @property
    def identity(self) -> str:
        return hashlib.blake2b(self.code.replace(self.name, "").encode(), digest_size=6).hexdigest()


@dataclass
class _Loop:
    counter: str
    first: str
    rises_by_one: bool
    closing: str = "}"
    start: list[str] = field(default_factory=list)
    """The declarations at the top of its body."""
    twin_start: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    end: list[str] = field(default_factory=list)


def source(nests: Sequence[Nest]) -> str:
    pairs = sorted(set(re.findall(r"struct (pair_(\w+))", "".join(nest.code for nest in nests))))
    types = "".join(f"struct {name} {{ {re.sub('_(?!t$)', ' ', type_)} x, y; }};\n" for name, type_ in pairs)
    return c.PRELUDE + types + "".join(nest.code for nest in nests) + "#ifdef __cplusplus\n}\n#endif\n"


def twins(nests: Sequence[Nest]) -> str:
    table = "".join(f"  {nest.description},\n" for nest in nests)
    code = "".join(nest.twin for nest in nests)
    return f'#include "driver.h"\n{c.PRELUDE}{code}const struct nest nests[] = {{\n{table}  {{0}}\n}};\n'


def generate(name: str, rng: random.Random, dialect: Dialect) -> Nest:
    return _Writer(name, rng, dialect).nest()


class _Writer:
    def __init__(self, name: str, rng: random.Random, dialect: Dialect) -> None:
        self._name, self._rng, self._dialect = name, rng, dialect
        pick = rng.choice
        self._depth = pick([2] * 12 + [3] * 7 + [4])
        main = pick([c.FLOAT, c.FLOAT, c.DOUBLE, c.DOUBLE, pick(c.INTEGERS), pick(c.INTEGERS)])
        others = [c.FLOAT, c.DOUBLE] * 6 + [*c.INTEGERS, c.BOOL, c.BOOL, c.LONG_DOUBLE]
        self._types = [main] * 3 + rng.choices(others, k=pick([0, 0, 0, 1, 2, 4]))
        self._size_type = pick([c.INT] * 6 + [c.UNSIGNED, c.SIZE_T, c.SIZE_T, c.LONG])
        narrow = [c.SHORT, c.BYTE, c.SIGNED_BYTE, c.UNSIGNED, c.INT, c.SIZE_T]
        self._counter_types = [pick(narrow) if self._maybe(0.08) else self._size_type for _ in _COUNTERS]
        self._holder = pick([""] * 5 + ["s->", "this->" if dialect.is_cxx else ""])
        is_square = self._maybe(0.25)
        self._extents = [
            str(pick([3, 4, 5, 8, 17, 20, 32]))
            if self._maybe(0.1)
            else self._holder + _SIZES[0 if is_square else depth]
            for depth in range(self._depth)
        ]
        self._triangles = 0.6 if is_square else 0.06
        self._dependences = pick([0, 0, 0.15, 0.4])
        self._styles = [*[Style.FLAT] * 4, Style.MACRO, Style.FIXED, Style.ROWS, Style.ROWS, Style.GLOBAL]
        self._styles += [Style.VLA] * (not dialect.is_cxx and not self._holder) + [Style.PAIRS] * self._maybe(
            0.3
        )
        self._styles = rng.choices(self._styles, k=pick([1, 1, 3]))
        self._declares_at_top = not dialect.declares_in_for or self._maybe(0.3)
        self._has_limit = self._maybe(0.06)
        self._has_local_pointers = self._maybe(0.25)
        self._values = Values(rng, self._leaf, dialect.wraps)
        self._arrays: list[Array] = []
        self._strides: dict[str, str] = {}
        self._loops: list[_Loop] = []
        self._scalars: list[Value] = []
        self._positive: set[str] = set()
        """The counters that a condition keeps above zero."""
        self._top: list[str] = []
        self._twin_top = ""
        self._afterwards: list[str] = []
        self._code: list[str] = []
        self._twin: list[str] = []
        self._locals = 0

    def nest(self) -> Nest:
        counters = [
            (type_.name, x) for type_, x in zip(self._counter_types, _COUNTERS[: self._depth], strict=False)
        ]
        if self._declares_at_top:
            self._afterwards += [x for _, x in counters if self._maybe(0.25)]
            self._top += [f"{type_} {x}{' = 0' * (x in self._afterwards)};" for type_, x in counters]
        self._loop([self._scalar(is_outside=True)] if self._maybe(0.04) else [])
        results = [f"afterwards[{number}] = {x};" for number, x in enumerate(self._afterwards[:16])]
        return self._functions(
            [*self._top, *self._code, *results], "".join(f"{t} {x}; " for t, x in counters)
        )

    def _functions(self, lines: list[str], counters: str) -> Nest:
        name, size, passed = (
            self._name,
            self._size_type.name,
            [x for x in self._arrays if x.style is not Style.GLOBAL],
        )
        numbers = {f"{size} {x}": f"call->sizes[{at}]" for at, x in enumerate(_SIZES[: self._depth])}
        numbers |= {f"{size} {x}": value for x, value in self._strides.items()}
        pointers = {x.declaration(_ARRAYS[x.number]): f"call->arrays[{x.number}]" for x in passed}
        factor = "call->factor" if self._types[0].is_real else "call->sizes[1] % 9"
        others = {f"{self._types[0].name} factor": factor, "const int *limit": "call->limit"}
        others |= {"long double *afterwards": "call->afterwards"}
        locals_ = "".join(f"{declared} = {self._plain(value)}; " for declared, value in numbers.items())
        members = [declared.split()[-1] for declared in numbers] + list(pointers.values())
        types = ", ".join(x.rsplit(" ", 1)[0] + " *" * ("*" in x) for x in others)
        body, code = (
            indented(lines),
            "".join(f"{x.declaration(x.name)};\n" for x in self._arrays if x not in passed),
        )
        if self._holder:
            fields = "".join(f"{declared}; " for declared in (*numbers, *pointers))
            parameters, call = ", ".join(others), "s->run(factor, limit, afterwards);"
            method = f"__attribute__((always_inline)) void run({parameters}) {{\n{body}}}"
            method, body = (method, f"  {call}\n") if self._holder == "this->" else ("", body)
            code += f"struct {name}_data {{ {fields}{method}}};\n"
            code += f"void {name}(struct {name}_data *s, {parameters}) {{\n{body}}}\n"
            shape = "".join(f"{x}; " for x in numbers) + "".join(f"void *p{x.number}; " for x in passed)
            locals_, arguments = f"{locals_}struct {{ {shape}}} s = {{{', '.join(members)}}}; ", ["&s"]
            types = f"void *, {types}"
        else:
            code += f"void {name}({', '.join([*numbers, *pointers, *others])}) {{\n{body}}}\n"
            types, arguments = f"{size}, " * len(numbers) + "void *, " * len(pointers) + types, members
        lengths = [x for array in passed if array.style is Style.VLA for x in array.strides]
        checks = "".join(f"need({x} > 0 && {x} < 9999); " for x in lengths)
        twin = f"static void {name}_twin(const struct call *call) {{\n"
        twin += f"  {locals_.partition('struct')[0]}{counters}{self._twin_top}"
        twin += f"int limit[] = {{call->sizes[0]}}; {checks}\n{self._plain(indented(self._twin))}}}\n"
        twin += f"static void {name}_call(void (*function)(void), const struct call *call) {{\n  {locals_}\n"
        twin += f"  ((void (*)({types}))function)({', '.join([*arguments, *others.values()])});\n}}\n"
        arrays = ", ".join(
            x.description(1 + self._types.index(x.type) if x.type in self._types else 0) for x in self._arrays
        )
        description = (
            f'{{"{name}", {name}_twin, {name}_call, {self._depth}, {len(self._arrays)}, {{{arrays}}}}}'
        )
        return Nest(name, code, twin, description)

    def _plain(self, text: str) -> str:
        return re.sub(r"\b(s|this)->", "", text)

    def _maybe(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _local(self, stem: str) -> str:
        self._locals += 1
        return f"{stem}{self._locals}"

    # Loops

    def _header(self) -> tuple[_Loop, str]:
        depth, pick = len(self._loops), self._rng.choice
        x, type_ = _COUNTERS[depth], self._counter_types[depth]
        first, end = pick(["0"] * 6 + ["1", "1", "2"]), self._extents[depth] + pick([""] * 9 + [" - 1"])
        if depth and self._maybe(self._triangles):
            outer = pick(self._loops).counter
            first, end = pick(
                [(first, outer), (first, f"{outer} + 1"), (outer, end), (f"{outer} + 1", end)] * 3
                + [(outer, f"{outer} + 5")]
            )
        declared = "" if self._declares_at_top else f"{type_.name} "
        if self._has_limit and end.endswith("n"):
            return _Loop(x, first, True), f"for ({declared}{x} = {first}; {x} < *limit; {x}++)"
        rising = [f"{x} < {end}; {x}++"] * 8 + [
            f"{x} <= {end} - 1; ++{x}",
            f"{x} != {end}; ++{x}",
            f"{end} > {x}; {x} += 1",
        ]
        falling = [f"{end}; {x}-- > {first};", f"{end}; {x} > {first}; {x}--"]
        falling += [f"{end} - 1; {x} >= {first}; {x}--"] * 2 * (type_.is_signed and self._size_type.is_signed)
        if depth and not self._has_limit and self._maybe(0.05):
            test = pick([f"++{x} < {end}", f"++{x} != {end}"])
            return _Loop(x, first, True, f"}} while ({test});"), f"{declared}{x} = {first}; do"
        # Under a bound that may shrink, no loop may come to run longer.
        if self._has_limit or self._maybe(0.84):
            is_macro = self._declares_at_top and depth and self._maybe(0.2)
            header = f"for ({declared}{x} = {first}; {rising[0] if self._has_limit else pick(rising)})"
            return _Loop(x, first, True), f"FOR({x}, {first}, {end})" if is_macro else header
        if self._maybe(0.2):
            return _Loop(
                x, first, False
            ), f"for ({declared}{x} = {first}; {x} < {end}; {x} += {pick([2, 3])})"
        return _Loop(x, first, False), f"for ({declared}{x} = {pick(falling)})"

    def _loop(self, sums: list[Value]) -> None:
        """Its innermost loops update `sums`."""
        (loop, header), outer, visible = self._header(), (self._code, self._twin), len(self._scalars)
        self._loops.append(loop)
        self._code, self._twin = [], []
        (self._innermost if len(self._loops) == self._depth else self._outer)(sums)
        self._loops.pop()
        code = [*loop.before, f"{header} {{", *loop.start, *self._code, *loop.end, loop.closing]
        outer[0].extend(["{", *code, "}"] if loop.before or not header.endswith(")") else code)
        outer[1].extend(["{", f"{header} {{ step();", *loop.twin_start, *self._twin, loop.closing, "}"])
        self._code, self._twin = outer
        del self._scalars[visible:]

    def _outer(self, sums: list[Value]) -> None:
        if self._maybe(0.15):
            self._scalar()
        for _ in range(1 + self._maybe(0.15)):
            if self._maybe(0.2):
                self._statement()
            is_last = len(self._loops) + 1 == self._depth
            own = [
                self._scalar()
                for _ in range(self._rng.choice([0, 0, 1, 1, 1, 2] if is_last else [0] * 5 + [1]))
            ]
            with self._condition() if self._maybe(0.08) else contextlib.nullcontext():
                self._loop(sums + own)
            for value in own:
                self._store(self._values.binary("*", value, self._leaf()) if self._maybe(0.3) else value)
        if self._maybe(0.1):
            self._statement()
        if self._has_limit and len(self._loops) == 1 and len(self._arrays) < len(_ARRAYS):
            self._arrays.append(tally := self._new_array((0,), True, Style.TALLY))
            self._code.append(
                f"{self._access(tally).text} = {self._values.fitted(self._leaf(), c.INT)} & 15;"
            )

    def _innermost(self, sums: list[Value]) -> None:
        if self._maybe(0.2):
            self._scalar()
        if self._maybe(0.04):
            self._code.append(f"if ({self._values.test()}) continue;")
            self._loops[-1].rises_by_one = False
            if self._loops[-1].end:
                self._code.pop()
        for value in sums:
            with self._condition() if self._maybe(0.15) else contextlib.nullcontext():
                self._update(value, self._values.any(self._rng.choice([1, 1, 2])), 0.85)
        for _ in range(self._maybe(0.15) + (not sums)):
            self._statement()

    @contextlib.contextmanager
    def _condition(self) -> Iterator[None]:
        """The twin knows no data, so it takes every branch on them."""
        counter, outer = self._rng.choice(self._loops).counter, set(self._positive)
        if self._maybe(0.4):
            last = self._extents[_COUNTERS.index(counter)]
            tests = [
                f"{counter} > 0",
                f"{counter} + 1 < {last}",
                f"{counter} & 1",
                f"i != {counter}",
                "factor > 0",
            ]
            test = self._rng.choice(tests)
            self._positive |= {counter} if test == tests[0] else set()
            known = "1" if test == tests[-1] else test
        else:
            test, known = self._values.test(), "1"
            test += f" {self._rng.choice(['&&', '||'])} {self._values.test()}" if self._maybe(0.15) else ""
        self._code.append(f"if ({test}) {{")
        self._twin.append(f"if ({known}) {{")
        yield
        self._positive = outer
        if self._maybe(0.25):
            self._code.append("} else {")
            self._twin.append("} if (1) {" if known == "1" else "} else {")
            if self._scalars and self._maybe(0.6):
                self._update(self._rng.choice(self._scalars), self._values.any(1), 0.7)
            else:
                self._store(self._values.any(1))
        self._code.append("}")
        self._twin.append("}")

    # Statements

    def _statement(self) -> None:
        with self._condition() if self._maybe(0.12) else contextlib.nullcontext():
            self._store(self._values.any(self._rng.choice([0, 1, 1, 1, 2, 2])))

    def _scalar(self, is_outside: bool = False) -> Value:
        value = Value.of(self._local("t"), self._rng.choice(self._types))
        if is_outside or not self._dialect.declares_in_for or self._maybe(0.4 * self._declares_at_top):
            self._afterwards += [value.text] * (is_outside or self._maybe(0.1))
            self._top.append(f"{value.type.name} {value.text}{' = 0' * (value.text in self._afterwards)};")
            declared = ""
        else:
            declared = f"{value.type.name} "
        if not is_outside:
            start = (
                "0"
                if self._maybe(0.5)
                else self._values.fitted(self._values.any(self._maybe(0.3)), value.type)
            )
            self._code.append(f"{declared}{value.text} = {start};")
        self._scalars.append(value)
        return value

    def _store(self, value: Value) -> None:
        depths = list(range(len(self._loops)))
        if self._maybe(0.06) and sum(array.is_written for array in self._arrays) < 3:
            self._append(value)
            return
        is_sum = len(depths) > 1 and self._maybe(0.6 if len(depths) == self._depth else 0.15)
        if is_sum:
            depths.remove(self._rng.choice([*depths, depths[-1]]))
        target = self._access(self._array(depths[-3:], is_written=True))
        self._update(target, value, 0.85 if is_sum else 0.25)

    def _append(self, value: Value) -> None:
        """Store through a pointer or an index that runs on through the whole nest."""
        self._arrays.append(array := self._new_array((0,), True, Style.FLAT))
        name, is_pointer = self._local("next"), self._maybe(0.5)
        self._top.append(f"{array.type.name} *{name} = {array.name};" if is_pointer else f"int {name} = 0;")
        self._twin_top += f"long {name} = 0; "
        self._twin.append(array.noting([f"{name}++"], 0))
        self._update(
            Value.of(f"(*{name})" if is_pointer else f"{array.name}[{name}]", array.type), value, 0.25
        )
        self._code.append(f"{name}++;")

    def _update(self, target: Value, value: Value, adds: float) -> None:
        values, name, pick = self._values, target.text, self._rng.choice
        self._twin.append("step();")
        if target.type == c.BOOL or not self._maybe(adds):
            if self._maybe(adds):  # A recurrence, or an extreme.
                larger = values.binary("+", target, value)._replace(text=f"LARGER({name}, {value.text})")
                value = pick(
                    [values.binary("+", values.binary("*", target, self._leaf()), value)] * 2 + [larger]
                )
            self._code.append(f"{name} = {values.fitted(value, target.type)};")
            return
        text = values.fitted(value, target.type)
        forms = [f"{name} += {text};"] * 6 + [
            f"{name} -= {text};",
            f"{name} = {text} + {name};",
            f"ADD_TO({name}, {text});",
        ]
        forms += [f"add_{target.type.name}(&{name}, {text});"] * (
            target.type in (c.FLOAT, c.DOUBLE) and name[-1] == "]"
        )
        forms += [f"{name} ^= {text};"] * (not target.type.is_real and not target.type.can_overflow)
        self._code.append(pick(forms))

    # Operands

    def _leaf(self) -> Value:
        pick, depths = self._rng.choice, range(len(self._loops))
        written = [x for x in self._arrays if x.is_written and x.style is not Style.TALLY]
        if self._maybe(self._dependences):
            return self._access(pick(written) if written else self._array(list(depths)[-2:], is_written=True))
        if self._scalars and self._maybe(0.12):
            return pick(self._scalars)
        if self._maybe(0.06):
            return Value.of("factor", self._types[0])
        if self._maybe(0.04):
            depth = pick(depths)
            return Value(_COUNTERS[depth], self._counter_types[depth], _GREATEST_SIZE)
        home = {
            depths[-1] if self._maybe(0.85) else pick(depths),
            *self._rng.choices(depths, k=pick([0, 1, 2, 2])),
        }
        return self._access(self._array(sorted(home), is_written=False))

    def _array(self, depths: list[int], is_written: bool) -> Array:
        alike = [x for x in self._arrays if x.is_written == is_written and x.style is not Style.TALLY]
        if (fitting := [x for x in alike if sorted(x.home) == depths]) and self._maybe(0.4):
            return self._rng.choice(fitting)
        if len(alike) >= 3:
            return self._rng.choice(fitting or alike)
        home = self._rng.sample(depths, len(depths)) if self._maybe(0.5) else depths
        self._arrays.append(array := self._new_array(tuple(home), is_written, self._rng.choice(self._styles)))
        return array

    def _new_array(self, home: tuple[int, ...], is_written: bool, style: Style) -> Array:
        if (style in (Style.ROWS, Style.FIXED) and len(home) != 2) or (style is Style.GLOBAL and home[2:]):
            style = Style.FLAT
        number, has_offsets = (
            len(self._arrays),
            self._maybe(0.8 if is_written and self._dependences else 0.15),
        )
        strides = []
        for depth in home[1:] if style is not Style.ROWS else ():
            if style in (Style.FIXED, Style.GLOBAL):
                strides.append(str(SIDE))
            elif self._maybe(0.5) and not (has_offsets and (style is Style.VLA or self._maybe(0.8))):
                strides.append(self._extents[depth])
            else:
                name = f"stride_{_ARRAYS[number]}{depth}"
                self._strides[name] = f"{self._extents[depth]} + {2 * has_offsets} + call->slack[{number}]"
                strides.append(self._holder + name)
        name = f"{self._name}_{_ARRAYS[number]}" if style is Style.GLOBAL else self._holder + _ARRAYS[number]
        type_ = c.INT if style is Style.TALLY else self._rng.choice(self._types)
        return Array(number, name, type_, style, home, strides, is_written, has_offsets)

    def _subscript(self, array: Array, depth: int) -> str:
        pick = self._rng.choice
        loop = self._loops[depth] if depth < len(self._loops) else pick(self._loops)
        x, other = loop.counter, pick(self._loops).counter
        if array.style is not Style.TALLY and self._maybe(0.04 + self._dependences / 3 * array.is_written):
            last = self._extents[_COUNTERS.index(x)]
            odd = [
                other,
                other,
                other,
                f"{last} - 1 - {x}",
                pick("012"),
                f"{x} + {other}",
                f"2 * {x} + {pick('01')}",
            ]
            return pick(odd + [f"(unsigned char)({x} + 230)"] * (not array.has_own_rows))
        if x in self._positive and self._maybe(0.5):
            return f"{x} - 1"
        offsets = ["", "", " + 1", " + 2"] + [" - 1"] * 2 * (loop.first in ("1", "2"))
        return x + (pick(offsets) if array.has_offsets else "")

    def _access(self, array: Array) -> Value:
        subscripts, member = (
            [self._subscript(array, depth) for depth in array.home],
            self._rng.randrange(2),
        )
        named = [_COUNTERS.index(x) for x in re.findall(rf"\b[{_COUNTERS}]\b", subscripts[0])]
        is_by_row = self._has_local_pointers and len(subscripts) == 2 and array.style is not Style.PAIRS
        is_by_row = is_by_row and max(named, default=0) < len(self._loops) - 1 and not self._positive
        self._twin.append(array.noting(subscripts, member, is_by_row))
        if not is_by_row:
            return Value.of(array.element(subscripts, member), array.type)
        owner, inner, name = self._loops[max(named, default=0)], self._loops[-1], self._local("row")
        declared = (
            f"{'const ' * (not array.is_written)}{array.type.name} *{name} = {array.row(subscripts[0])}"
        )
        owner.twin_start.append(array.noting_row(subscripts[0]))
        if inner.rises_by_one and subscripts[1] == inner.counter and inner.first == "0" and self._maybe(0.4):
            inner.before.append(f"{declared};")
            inner.end.append(f"{name}++;")
            return Value.of(f"(*{name})", array.type)
        owner.start.append(f"{declared};")
        return Value.of(f"{name}[{subscripts[1]}]", array.type)


def indented(lines: Sequence[str]) -> str:
    text, depth = "", 1
    for line in lines:
        depth -= line.startswith("}")
        text += textwrap.indent(line, "  " * depth) + "\n"
        depth += line.endswith(("{", "{ step();"))
    return text
