"""Lay out one kernel. A family says what the body does; the builder picks how it is written."""

from random import Random

from neurovec.loop_gen.kernel import FUNCTION_MARK, MAX_TRIP_COUNT, MAX_WINDOW, Buffer, Kernel
from neurovec.loop_gen.terms import MACROS, RANGES, Term, literal

_NAMES = (
    "src dst in out a b c x y buf data left right ref cur prev line pix samples coef gain weights"
    " mask acc tmp"
    " lhs rhs plane vec window spectrum u v w p q block delta level state energy"
)
_FIELDS = ("xyzwuvst", "rgbapqmn", ("re", "im", "mag", "arg", "lo", "hi", "key", "tag"))
_FIXED_TRIP_COUNTS = (
    8,
    12,
    16,
    16,
    18,
    24,
    32,
    32,
    40,
    48,
    64,
    64,
    80,
    100,
    128,
    160,
    256,
    256,
    512,
    576,
    1024,
)
_MARGIN = 64
"""Items before and after each row, for stencils and misalignment."""


class Array:
    """One buffer as the body sees it: `array[k]` is element k of the current item."""

    def __init__(self, type_: str, template: str, fields: tuple[str, ...] = ()) -> None:
        self.type, self._template, self._fields = type_, template, fields

    def __getitem__(self, k: int) -> Term:
        if self._fields:
            return Term(f"{self._template.format('')}.{self._fields[k]}".replace("[0].", "->"), self.type)
        text = self._template.format(f" + {k}" if k else "")
        return Term(text.replace("[0 + ", "["), self.type)


class Builder:
    def __init__(self, rng: Random, nested: bool | None = None, fixed: bool | None = None) -> None:
        self.rng = rng
        self.body: list[str] = []
        self.trip_count = rng.choice(_FIXED_TRIP_COUNTS) if self._maybe(fixed, 0.2) else None
        self.nested = self._maybe(nested, 0.5 if self.trip_count else 0.25)
        self._names = [f"t{n}" for n in range(32)] + rng.sample(_NAMES.split(), k=len(_NAMES.split()))
        self._counter, self._row = rng.choice((("i", "j"), ("j", "i"), ("k", "row"), ("col", "line_no")))
        self._counter_type = rng.choice(("int",) * 5 + ("size_t", "size_t", "long", "unsigned"))
        self._size = rng.choice(("n", "len", "count", "width"))
        self._bound = str(self.trip_count) if self.trip_count else self._size
        self._style = rng.choice(("for",) * 6 + ("c89", "c89", "while", "bump", "bump", "countdown", "do"))
        self._restrict = rng.choice(("", "", "", "restrict ", "__restrict "))
        self._aligned = rng.random() < 0.5
        self._use_globals = self._style == "for" and not self.nested and rng.random() < 0.15
        self._rows = max(3, 256 // self.trip_count) if self.trip_count else 3
        self._declarations = ["#include <stddef.h>", "#include <stdint.h>"]
        self._parameters: dict[str, str] = {}
        self._buffers: list[Buffer] = []
        self._setup: list[str] = []
        self._row_setup: list[str] = []
        self._steps: list[str] = []
        self._row_end: list[str] = []
        self._results: list[Term] = []

    @property
    def counter(self) -> Term:
        self._style = "for" if self._style in ("countdown", "do") else self._style
        return Term(f"(int32_t){self._counter}" if self._counter_type != "int" else self._counter, "int32_t")

    def array(
        self,
        type_: str,
        stride: int = 1,
        *,
        written: bool = False,
        struct: bool = False,
        values: tuple[float, float] | None = None,
        shared: bool = False,
    ) -> Array:
        """A buffer walked `stride` elements an iteration. Every row sees the same part of a shared one."""
        name, size = self._names.pop(), abs(stride)
        element = type_
        fields: tuple[str, ...] = ()
        if struct:
            fields = tuple(self.rng.choice(_FIELDS))[:size]
            element, stride = f"struct {name}_item", 1
            self._declarations.append(f"{element} {{ {type_} {', '.join(fields)}; }};")
        scale = f"{abs(stride)} * " if abs(stride) > 1 else ""
        if self._use_globals and stride == 1 and not struct:
            return Array(type_, self._global(name, type_, written, values))
        self._pointer(name, type_, element, size, written, values)
        base, by_rows = "", self.nested and not shared
        if by_rows:
            self._parameters["int pitch"] = f"{self.trip_count or '(n + 15) / 16 * 16'}"
            base = f"{scale}{self._row} * pitch + "
        bumps = self._style in ("bump", "countdown", "do")
        if bumps or (by_rows and self.rng.random() < 0.5):
            last = f"{scale}({self._bound} - 1)" if bumps and stride < 0 else "0"
            start = f"{name} + {base}{last}".removesuffix(" + 0")
            name, base = f"{name}_p", ""
            self._row_setup.append(f"{'const ' * (not written)}{element} *{name} = {start};")
        if bumps:
            self._steps.append({1: f"{name}++;", -1: f"{name}--;"}.get(stride, f"{name} += {stride};"))
            return Array(type_, name + "[0{}]", fields)
        index = self._counter if stride > 0 else f"({self._bound} - 1 - {self._counter})"
        return Array(type_, f"{name}[{base}{scale}{index}{{}}]", fields)

    def column(self, type_: str, *, written: bool = False) -> Term:
        """An element of a buffer whose stride is a whole row of a matrix, or known only at run time."""
        name, counter = self._names.pop(), self.counter.text.removeprefix("(int32_t)")
        row = self._row if self.nested and self._rows < 8 else "0"
        if self.rng.random() < 0.4:
            width = self.rng.choice((9, 10, 16, 24, 33))
            self._buffer(name, type_, width, written, None)
            self._parameters[f"{type_} (*{self._restrict}{name})[{width}]"] = (
                f"(void *)(nv_{name} + at * {width})"
            )
            return Term(f"{name}[{counter}][{row}]", type_)
        stride = self.rng.choice((1, 1, 2, 3, 8, 20))
        self._pointer(name, type_, type_, stride, written, None)
        self._parameters[f"int {name}_step"] = str(stride)
        return Term(f"{name}[{counter} * {name}_step + {row}]".replace(" + 0]", "]"), type_)

    def table(self, type_: str, index: Term | str, size: int, *, written: bool = False) -> Term:
        """An element of a table of `size` entries."""
        name = self._names.pop()
        if self.rng.random() < 0.35:
            self._declarations.append(f"extern {type_} {name}[{size}];")
            self._buffers.append(Buffer(name, type_, size, *RANGES[type_], written, f"{name}[{size}]"))
        else:
            self._buffers.append(Buffer(f"nv_{name}", type_, size, *RANGES[type_], written))
            self._parameters[f"{'const ' * (not written)}{type_} *{self._restrict}{name}"] = f"nv_{name}"
        return Term(f"{name}[{index}]", type_)

    def scalar(self, type_: str, value: str | None = None) -> Term:
        """An invariant: a parameter, or a value that is read from memory."""
        if value is None and self.rng.random() < 0.2:
            return self.table(type_, self._row if self.nested else "0", 64)
        name = self._names.pop()
        self._parameters[f"{type_} {name}"] = value or literal(self.rng, type_)
        return Term(name, type_)

    def local(self, value: Term | str, type_: str) -> Term:
        name = self._names.pop()
        if self._style == "c89":
            self._setup.append(f"{type_} {name};")
        self.body.append(f"{'' if self._style == 'c89' else type_ + ' '}{name} = {value};")
        return Term(name, type_)

    def accumulator(self, type_: str, start: str = "0") -> Term:
        """A variable that the loop carries, and whose last value the kernel hands back."""
        term = Term(self._names.pop(), type_)
        if self.nested and self.rng.random() < 0.6:
            self._row_setup.append(f"{type_} {term} = {start};")
            self._row_end.append(f"{self.table(type_, self._row, 64, written=True)} = {term};")
        else:
            self._setup.append(f"{type_} {term} = {start};")
            self._results.append(term)
        return term

    def finish(self, name: str, family: str) -> Kernel:
        lines = [*self._row_setup, *self._loop(), *self._row_end]
        if not self.trip_count:
            self._parameters[f"{self._counter_type} {self._size}"] = "n"
        if self.nested:
            self._parameters["int rows"] = str(self._rows)
            header = f"for (int {self._row} = 0; {self._row} < rows; {self._row}++)"
            lines = block(header, lines)
        for extra in self._results[1:]:
            lines.append(f"{self.table(extra.type, '0', 64, written=True)} = {extra};")
        result = self._results[0].type if self._results else "void"
        lines += [f"return {self._results[0]};"] if self._results else []
        signature = f"{result} kernel({', '.join(self._parameters) or 'void'})"
        function = "\n".join(block(signature, [*self._setup, *lines]))
        helpers = [text for helper, text in MACROS.items() if f"{helper}(" in function]
        source = "\n".join([*self._declarations, *helpers, "", FUNCTION_MARK + function, ""])
        arguments = tuple(self._parameters.values())
        return Kernel(
            name, family, source, signature, arguments, result, tuple(self._buffers), self.trip_count
        )

    def _loop(self) -> list[str]:
        counter, bound, body = self._counter, self._bound, [*self.body, *self._steps]
        declared = f"{self._counter_type} {counter}"
        if self._style == "countdown":
            return [f"{declared} = {bound};", *block(f"while ({counter}--)", body)]
        if self._style == "do":
            return [f"{declared} = {bound};", *block("do", body)[:-1], f"}} while (--{counter});"]
        if self._style == "while":
            return [f"{declared} = 0;", *block(f"while ({counter} < {bound})", [*body, f"{counter}++;"])]
        if self._style == "c89":
            self._setup.append(f"{declared};")
            declared = counter
        step = self.rng.choice((f"{counter}++", f"++{counter}"))
        return block(f"for ({declared} = 0; {counter} < {bound}; {step})", body)

    def _pointer(
        self,
        name: str,
        type_: str,
        element: str,
        size: int,
        written: bool,
        values: tuple[float, float] | None,
    ) -> None:
        self._buffer(name, type_, size, written, values)
        shift = _MARGIN // 2 + (0 if self._aligned else self.rng.choice((0, 1, 3, 4)))
        declaration = f"{'const ' * (not written)}{element} *{self._restrict}{name}"
        self._parameters[declaration] = f"(void *)(nv_{name} + (at + {shift}) * {size})"

    def _buffer(
        self, name: str, type_: str, size: int, written: bool, values: tuple[float, float] | None
    ) -> None:
        span = (self.trip_count or MAX_TRIP_COUNT) * (self._rows if self.nested else 1)
        count = (MAX_WINDOW + span + 2 * _MARGIN) * size
        self._buffers.append(Buffer(f"nv_{name}", type_, count, *(values or RANGES[type_]), written))

    def _global(self, name: str, type_: str, written: bool, values: tuple[float, float] | None) -> str:
        width = (self.trip_count or MAX_TRIP_COUNT) + _MARGIN + 16
        rows = MAX_WINDOW // width + 1
        self._declarations.append(f"extern {type_} {name}[{rows}][{width}];")
        shape = f"{name}[{rows}][{width}]"
        self._buffers.append(Buffer(name, type_, rows * width, *(values or RANGES[type_]), written, shape))
        self._parameters["int channel"] = f"at / {width}"
        return f"{name}[channel][{self._counter} + 16{{}}]"

    def _maybe(self, given: bool | None, chance: float) -> bool:
        return self.rng.random() < chance if given is None else given


def block(header: str, lines: list[str]) -> list[str]:
    return [f"{header} {{", *(f"    {line}" for line in lines), "}"]
