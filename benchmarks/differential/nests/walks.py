"""The ways in which a lone loop steps through its arrays: by a counter, by pointers, or as a range."""

import enum
from collections.abc import Sequence

from benchmarks.differential.nests import operands as o
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.kernels import Draw, Kernel
from benchmarks.differential.nests.operands import Holder, Operand
from benchmarks.differential.nests.values import Type, Value, Values

_MOST_OPERANDS = 4


class Way(enum.Enum):
    UP = enum.auto()
    DOWN = enum.auto()
    POINTERS = enum.auto()
    RANGE = enum.auto()


class Walk:
    """It also gives the loop's body its operands. The first array is the one that bounds the loop."""

    def __init__(
        self,
        kernel: Kernel,
        is_written: bool,
        way: Way | None = None,
        margin: int = 0,
        holders: Sequence[Holder] = (),
    ) -> None:
        """Subscripts may be `margin` away from the counter. `holders` narrows those of all arrays."""
        self.kernel, self._margin, self._holders = kernel, margin, holders
        pick, is_cxx = kernel.rng.choice, kernel.dialect.is_cxx
        ways = [
            *[Way.UP] * 5,
            Way.DOWN,
            Way.POINTERS,
            Way.POINTERS,
            *[Way.RANGE] * 3 * (is_cxx and not margin),
        ]
        self.way = way or pick(ways)
        self._is_plain = way is not None
        self.size_type = pick([c.INT, c.INT, c.SIZE_T, c.UNSIGNED, c.LONG, *[c.SIZE_T] * 3 * is_cxx])
        self.size_type = (
            c.UNSIGNED if kernel.is_template and self.size_type == kernel.main else self.size_type
        )
        self.bound: str | None = None
        """It is chosen at the end, unless the caller sets it."""
        self._pointers: dict[int, str] = {}
        self._counts = False
        self._factors: dict[Type, Value] = {}
        self.types = [kernel.main] * 5 + [pick([c.FLOAT, c.DOUBLE, c.INT, c.SHORT, c.BYTE])] * kernel.maybe(
            0.3
        )
        self.values = Values(kernel.rng, self.leaf, kernel.dialect.wraps, c.QUIET_MATHS)
        self.first = self.new_operand(kernel.main, is_written)
        if self.way is Way.RANGE and self.first.holder not in o.SIZED | o.FIXED:
            self.way = Way.POINTERS
        self._range = pick(
            [
                "auto &x",
                "auto &&x",
                *["auto x", "const auto &x", f"{kernel.spelled(kernel.main)} x"] * (not is_written),
            ]
        )

    def new_operand(self, type_: Type, is_written: bool) -> Operand:
        kernel = self.kernel
        holders = kernel.holders(type_, is_written)
        if kernel.maybe(0.1) or (kernel.capacity and kernel.maybe(0.5)):
            holders = kernel.fixed_holders(is_written)
        if self._holders:
            possible = kernel.holders(type_, is_written) + kernel.fixed_holders(is_written)
            holders = [x for x in [*possible, Holder.CUT_SHORT] if x in self._holders]
        elif self.way in (Way.UP, Way.DOWN) and not self._is_plain and kernel.maybe(0.06):
            return kernel.operand(type_, Holder.PAIRS, is_written, "2 * count")
        operand = kernel.operand(type_, kernel.rng.choice(holders), is_written)
        if operand.holder in o.CHECKED and self.way is Way.UP and not self._is_plain and kernel.maybe(0.15):
            operand.is_checked = True
            if operand.number:
                operand.length = f"clamped(count + call->slack[{operand.number}], 0, count + 5)"
        return operand

    def operand(self, type_: Type, is_written: bool) -> Operand:
        alike = [x for x in self.kernel.operands if x.type == type_ and x.is_written == is_written]
        if alike and (len(self.kernel.operands) >= _MOST_OPERANDS - 1 or self.kernel.maybe(0.6)):
            return self.kernel.rng.choice(alike)
        return self.new_operand(type_, is_written)

    def element(self, operand: Operand | None = None, offset: int = 0) -> Value:
        operand = operand or self.first
        if self.way is Way.POINTERS:
            pointer = self._pointers.setdefault(operand.number, f"p{operand.number}")
            return Value.of(f"{pointer}[{offset}]" if offset else f"(*{pointer})", operand.type)
        if self.way is Way.RANGE and operand is self.first:
            return Value.of("x", operand.type)
        index = self.position().text + (f" {'-+'[offset > 0]} {abs(offset)}" if offset else "")
        return Value.of(operand.at(index), operand.type)

    def position(self) -> Value:
        if self.way is Way.POINTERS and self.kernel.maybe(0.25):
            return Value(f"(p0 - {self.first.begin})", c.LONG, 1 << 10)
        self._counts = True
        return Value("i", self.size_type, 1 << 10)

    def factor(self, type_: Type) -> Value:
        if type_ not in self._factors:
            self._factors[type_] = self.kernel.number("k", type_, Draw.ANY)
        return self._factors[type_]

    def leaf(self) -> Value:
        kernel = self.kernel
        type_ = kernel.rng.choice(self.types)
        if kernel.maybe(0.3):
            return self.factor(type_)
        if self.way is not Way.RANGE and not self._is_plain and kernel.maybe(0.02):
            self._needs(1)  # It looks invariant, but the loop may store there.
            return Value.of(self.first.at("0"), self.first.type)
        if kernel.maybe(0.03):
            return self.position()
        return self.element(self.first if kernel.maybe(0.3) else self.operand(type_, False))

    def lines(
        self, body: Sequence[str], condition: str = "", after: Sequence[str] = (), is_seen: bool = False
    ) -> list[str]:
        """`condition` joins the loop's test. `after` follows the loop. `is_seen` reports all its counters."""
        kernel = self.kernel
        self._counts |= is_seen and self.way is Way.RANGE
        if not self.size_type.is_signed or self._margin:
            self._needs(2 * self._margin)
        if self.way is Way.RANGE:
            self._needs(0)
            kernel.is_full = self.first.holder in o.FIXED
            start = [f"{self.size_type.name} i = 0;"] * self._counts
            body = [*[f"if (!({condition})) break;"] * bool(condition), *body, *["i++;"] * self._counts]
            reports = [kernel.report("i")] if self._counts and (is_seen or kernel.maybe(0.5)) else []
            return [*start, f"for ({self._range} : {self.first.name}) {{", *body, "}", *after, *reports]
        start, test, steps, prologue, results = (
            self._pointer_header if self.way is Way.POINTERS else self._counter_header
        )()
        test, body = test + f" && {condition}" * bool(condition), [*prologue, *body]
        if prologue and condition:  # The element is there only after the step.
            test, body[1:1] = test.removesuffix(f" && {condition}"), [f"if (!({condition})) break;"]
        if len(start) == 1 and not is_seen and kernel.maybe(0.65):
            return [f"for ({start[0]} {test}; {', '.join(steps)}) {{", *body, "}", *after]
        reports = [kernel.report(x) for x in results if is_seen or kernel.maybe(0.7)]
        if kernel.maybe(0.3) and not any("continue" in line for line in body):
            return [*start, f"while ({test}) {{", *body, *(f"{x};" for x in steps), "}", *after, *reports]
        return [*start, f"for (; {test}; {', '.join(steps)}) {{", *body, "}", *after, *reports]

    def _needs(self, least: int) -> None:
        self.kernel.least = max(self.kernel.least, least)

    def _size(self) -> str:
        kernel, first = self.kernel, self.first
        if self.bound:
            return self.bound
        if first.holder in o.SIZED and kernel.maybe(0.75):
            self._needs(0)
            size = (
                f"std::size({first.name})"
                if kernel.dialect.standard >= 17 and kernel.maybe(0.15)
                else f"{first.name}.size()"
            )
            return size if not self.size_type.is_signed else f"({self.size_type.name}){size}"
        if first.holder in o.FIXED and kernel.maybe(0.4):
            kernel.is_full = True
            return str(kernel.capacity)
        return kernel.number("n", self.size_type, "n").text

    def _counter_header(self) -> tuple[list[str], str, list[str], list[str], list[str]]:
        """Declarations, the test, the steps, steps that start the body, and what may be read afterwards."""
        kernel, pick, first = self.kernel, self.kernel.rng.choice, self._margin
        type_, end = self.size_type.name, self._size() + f" - {first}" * bool(first)
        if self._is_plain:
            return [f"{type_} i = {first};"], f"i < {end}", ["i++"], [], ["i"]
        if self.way is Way.DOWN and self.size_type.is_signed:
            return [f"{type_} i = {end} - 1;"], f"i >= {first}", ["i--"], [], ["i"]
        if self.way is Way.DOWN:
            if kernel.maybe(0.5):
                return [f"{type_} i = {end};"], f"i > {first}", [], ["--i;"], ["i"]
            return [f"{type_} i = {end};"], f"i-- > {first}", [], [], ["i"]
        if kernel.maybe(0.05) and not kernel.capacity:
            type_, kernel.most = pick(["unsigned char", "short"]), 250
        if kernel.maybe(0.15):
            self._needs(1)
            return [f"{type_} i = {first};"], pick([f"i != {end}", f"i <= {end} - 1"]), ["++i"], [], ["i"]
        step = pick(["i++"] * 12 + ["i += 2", "i += 3"])
        return [f"{type_} i = {first or pick([0, 0, 0, 1])};"], f"i < {end}", [step], [], ["i"]

    def _pointer_header(self) -> tuple[list[str], str, list[str], list[str], list[str]]:
        kernel, pick, first, margin = self.kernel, self.kernel.rng.choice, self.first, self._margin
        self._needs(0)
        self.element()
        moved = {name: kernel.operands[number] for number, name in sorted(self._pointers.items())}

        def declared(operand: Operand) -> str:
            return (
                "auto "
                if kernel.dialect.is_cxx
                else f"{'const ' * (not operand.is_written)}{operand.type.name} *"
            )

        start = [
            f"{declared(x)}{name} = {x.begin}{f' + {margin}' * bool(margin)};" for name, x in moved.items()
        ]
        start += [f"{self.size_type.name} i = 0;"] * self._counts
        steps = [pick([f"{name}++", f"++{name}"]) for name in moved] + ["i++"] * self._counts
        results = [f"{name} - {x.begin}" for name, x in moved.items()]
        if first.holder in o.SIZED - {Holder.VALARRAY} and not margin and kernel.maybe(0.7):
            return start, f"p0 {pick(['!=', '!=', '<'])} {first.name}.end()", steps, [], results
        count = self._size() + f" - {2 * margin}" * bool(margin)
        if kernel.maybe(0.25):
            start.append(f"{self.size_type.name} left = {count};")
            test, own = pick([("left--", []), ("left > 0", ["left--"]), ("left", ["--left"])])
            return start, test, steps + own, [], [*results, "left"]
        relation = pick(["<", "!="])
        if kernel.maybe(0.2):
            stride = pick([2, 3, 4])
            steps[0], count = f"p0 += {stride}", f"({count}) / {stride} * {stride}"
        end = f"{first.begin} + ({count})" + f" + {margin}" * bool(margin)
        if kernel.maybe(0.7):
            start, end = [*start, f"{declared(first)}end = {end};"], "end"
        return start, f"p0 {relation} {end}", steps, [], results
