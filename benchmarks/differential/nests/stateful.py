"""Write loops that keep state, as libraries do: cursors, counts and levels that they read and change.

The state lies in locals, members, statics and behind pointers. It changes in statements, inside expressions,
in callees and in a loop's first clause. Effects are sequenced or else stand in a call, so none is undefined.
"""

from collections.abc import Callable

from benchmarks.differential.nests import operands as o
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.kernels import WORD, Draw, Kernel, Place
from benchmarks.differential.nests.lone_loops import assignment
from benchmarks.differential.nests.row_nests import Grid
from benchmarks.differential.nests.values import Type, Value, Values
from benchmarks.differential.nests.walks import Walk, Way

_TYPES = [*[c.UNSIGNED] * 4, c.INT, c.INT, c.SIZE_T, c.BYTE, WORD, c.SHORT, c.BOOL, c.FLOAT, c.DOUBLE]
_RELATIONS = ["<", "<=", ">", ">="]


class _State:
    """The cells that last from one iteration to the next, and the copies that an iteration takes of them."""

    def __init__(self, kernel: Kernel, element: Callable[[], Value]) -> None:
        self.kernel, self.element, self._pick = kernel, element, kernel.rng.choice
        self.after: list[str] = []
        self.copies: list[tuple[Value, Value]] = []
        """Those in scope, each with its cell."""
        self.values = Values(kernel.rng, self.leaf, kernel.dialect.wraps, c.QUIET_MATHS)
        self._setting = kernel.number("mode", c.INT, Draw.MODE).text
        usual = self._pick([kernel.main, *_TYPES])
        types = (usual if kernel.maybe(0.6) else self._pick(_TYPES) for _ in range(self._pick([1, 2, 2, 3])))
        self.cells = list(map(self.new_cell, types))

    def new_cell(self, type_: Type) -> Value:
        """Some are never read after the loop, and some only on one path."""
        kernel, home = self.kernel, self._pick(["local", "local", "local", "static", "memory", "memory"])
        draw = "below(2)" if type_ == c.BOOL else Draw.ELEMENT if type_ == kernel.main else Draw.ANY
        if home == "memory":
            return kernel.number("state", type_, draw, self._pick([Place.MEMBER, Place.POINTER]), True)
        start, name = kernel.number("start", type_, draw, Place.MEMBER).text, kernel.fresh("state")
        if home == "static":
            kernel.definitions[f"static {type_.name} {(name := f'{kernel.name}_{name}')};"] = None
        kernel.top.append(f"{type_.name} " * (home == "local") + f"{name} = {start};")
        if kernel.maybe(0.5):
            self.after += [f"if ({start} > 0) {name} = 1;"] * kernel.maybe(0.2) + [kernel.report(name)]
        return Value.of(name, type_)

    def leaf(self) -> Value:
        if self.copies and self.kernel.maybe(0.5):
            copy, cell = self._pick(self.copies)
            return self.values.binary("-", cell, copy) if self.kernel.maybe(0.4) else copy
        if self.kernel.maybe(0.05):
            return Value(f"({self.test(0.9)})", c.INT, 1)
        return self._pick(self.cells) if self.kernel.maybe(0.4) else self.element()

    def test(self, joins: float = 0.3) -> str:
        """One of its parts may vary from lane to lane, and another be the same in all."""
        one = self.values.test()
        if not self.kernel.maybe(joins):
            return one
        other = (
            f"{self._setting} {self._pick(_RELATIONS)} 1" if self.kernel.maybe(0.6) else self.values.test()
        )
        form = self._pick(["({}) && ({})", "({}) || ({})", "!(({}) && ({}))", "!({}) != !({})"])
        return f"({form.format(*self.kernel.rng.sample([one, other], 2))})"

    def _any(self, cell: Value) -> str:
        """Often a constant, which makes the cell a counter."""
        if self.kernel.maybe(0.3):
            return self._pick(["1", "3", "200"])
        return self.values.fitted(self.values.any(self._pick([0, 0, 0, 1])), cell.type)

    def change(self, cell: Value) -> str:
        if cell.type == c.BOOL:
            return f"{cell.text} = {self._pick([f'!{cell.text}', '1', self.test()])}"
        if self.kernel.maybe(0.2):
            return self._pick([f"{cell.text}++", f"--{cell.text}"])
        if not cell.type.is_real and self.kernel.maybe(0.1):
            return f"{cell.text} {self._pick(['>>= 1', '/= 3', '|= 4'])}"
        return f"{cell.text} {self._pick(['=', '+=', '+=', '-='])} {self._any(cell)}"

    def _call(self, cell: Value) -> Value:
        """Of a function that changes the cell, and may return before it does."""
        kernel, type_ = self.kernel, cell.type.name
        by_reference = kernel.dialect.is_cxx and kernel.maybe(0.5)
        name, own = kernel.fresh(f"{kernel.name}_take"), "at" if by_reference else "(*at)"
        step = f"{own} = by;" if cell.type == c.BOOL or kernel.maybe(0.3) else f"{own} += by;"
        early = f"if (by > {own}) return by; " * kernel.maybe(0.3)
        header = f"static {type_} {name}({type_} {'*&'[by_reference]}at, {type_} by)"
        result = self._pick(["old", own, "by"])
        kernel.definitions[f"{header} {{ {type_} old = {own}; {early}{step} return {result}; }}"] = None
        return Value.of(f"{name}({'&' * (not by_reference)}{cell.text}, {self._any(cell)})", cell.type)

    def _with_effect(self, cell: Value) -> Value:
        kernel, values, pick = self.kernel, self.values, self._pick
        match kernel.rng.randrange(7):
            case 0:
                return (value := values.any(0))._replace(text=f"({self.change(cell)}, {value.text})")
            case 1:
                return Value(f"({values.test()} {pick(['&&', '||'])} ({self.change(cell)}))", c.INT, 1)
            case 2:
                text = f"({values.test()} ? ({self.change(cell)}) : {cell.text})"
                return Value.of(text, c.common(cell.type))
            case 3:
                return values.binary(pick("+-"), *kernel.rng.sample([self._call(cell), self.leaf()], 2))
            case 4 if kernel.dialect.is_cxx:  # It takes both by reference.
                operands = ", ".join(kernel.rng.sample([cell.text, self._call(cell).text], 2))
                return Value.of(f"std::{pick(['min', 'max'])}({operands})", cell.type)
            case 5:
                return self._call(cell)
        return cell._replace(text=f"({self.change(cell)})")

    def _copy(self, cell: Value, value: Value) -> str:
        copy = value._replace(text=self.kernel.fresh("copy"))
        self.copies.append((copy, cell))
        return f"{value.type.name} {copy.text} = {value.text};"

    def statement(self, depth: int = 1) -> list[str]:
        kernel, cell, other = self.kernel, self._pick(self.cells), self._pick(self.cells)
        match kernel.rng.randrange(12):
            case 0 | 1 if self.copies:
                return [self._copy(cell, self.leaf())]
            case 0 | 1 | 2:
                return [self._copy(cell, cell), f"{self.change(cell)};"]
            case 3 | 4:
                return [self._copy(cell, self._with_effect(cell))]
            case 5 if depth:
                test, sides = self.test(), [self.block(1, depth - 1), self.block(1, depth - 1)]
                return [f"if ({test}) {{", *sides[0], *["} else {", *sides[1]] * kernel.maybe(0.4), "}"]
            case 6 if depth:
                count, turn = self._pick("1239"), kernel.fresh("turn")
                return [f"for (int {turn} = 0; {turn} < {count}; {turn}++) {{", *self.block(1, 0), "}"]
            case 7 if cell != other and cell.type == other.type:
                if kernel.maybe(0.4):
                    return [f"{other.text} = {cell.text} = {self._any(cell)};"]
                if kernel.dialect.is_cxx and kernel.maybe(0.5):
                    return [f"std::swap({cell.text}, {other.text});"]
                first = self._copy(cell, cell)
                return [first, f"{cell.text} = {other.text}; {other.text} = {self.copies[-1][0].text};"]
            case 8 if self.copies:  # It puts an earlier value back.
                copy, cell = self._pick(self.copies)
                return [f"{cell.text} = {self.values.fitted(copy, cell.type)};"]
            case 9:
                value, name = self.leaf(), kernel.fresh("pair")
                text = f"{cell.type.name} {name}[2] = {{{cell.text}, 1}}; {self.change(cell)};"
                return [
                    text,
                    self._copy(cell, self.values.binary("+", Value.of(f"{name}[0]", cell.type), value)),
                ]
        return [f"{self.change(cell)};"]

    def block(self, count: int, depth: int = 1, target: Callable[[], Value] | None = None) -> list[str]:
        """It ends with a store to the target, and may have another."""
        outer, lines = len(self.copies), list[str]()
        for _ in range(count):
            lines += self.statement(depth)
            lines += [self.store(target())] if target and self.kernel.maybe(0.15) else []
        lines += [self.store(target())] if target else []
        del self.copies[outer:]
        return lines

    def store(self, target: Value) -> str:
        value = self.values.binary(self._pick("+-*"), self.leaf(), self.leaf())
        return assignment(self.kernel, self.values, target, self._pick([value, self.leaf()]))

    def around(self, walk: Walk, body: list[str]) -> list[str]:
        """The loop, whose first clause may change a cell. No element can be read there."""
        self.element = lambda: self._pick(self.cells)
        self.copies.clear()
        first = self.change(self.cells[0]) if self.kernel.maybe(0.6) else ""
        lines = walk.lines(body, is_seen=bool(first))
        return [line.replace("for (; ", f"for ({first}; ") for line in lines] + self.after


def stateful(kernel: Kernel) -> list[str]:
    kernel.is_template = False  # Its callees have fixed types.
    return kernel.rng.choice([*[_stream] * 4, *[_nest] * 3, _search, _search, _extreme, _cursor])(kernel)


def _stream(kernel: Kernel) -> list[str]:
    walk = Walk(kernel, True)
    state = _State(kernel, walk.leaf)
    body = state.block(kernel.rng.choice([1, 2, 2, 3, 4]), target=walk.element)
    if kernel.maybe(0.15):
        body += [f"if ({state.test()}) continue;", *state.block(1)]
    return state.around(walk, body)


def _nest(kernel: Kernel) -> list[str]:
    """State changes before, in and after an inner loop."""
    grid, pick, subscripts = Grid(kernel), kernel.rng.choice, ["i"]
    kernel.sizes, target = "SMALL_NEST", grid.element("i", True)
    state = _State(kernel, lambda: grid.element(pick(subscripts)))
    body = [line for _ in range(pick([0, 1, 1, 2])) for line in state.statement()]
    total = Value.of("sum", kernel.main)
    body.append(f"{total.type.name} sum = 0;")
    subscripts[:] = [pick(["ij", "ji"]), "j"]
    term = state.values.binary("*", grid.element(subscripts[0]), state.leaf())
    inner = [f"sum += {state.values.fitted(term, total.type)};"]
    inner = state.block(1, 0) + inner if kernel.maybe(0.4) else inner
    subscripts[:] = ["i"]
    body += grid.loop("j", inner)
    state.copies.append((total, state.cells[0]))
    body += state.block(pick([0, 0, 1, 2]), target=lambda: target)
    return [
        *grid.loop("i", [*body, f"{target.text} += {state.values.fitted(total, total.type)};"]),
        *state.after,
    ]


def _search(kernel: Kernel) -> list[str]:
    kernel.may_jump = True
    walk = Walk(kernel, False, holders=[x for x in o.Holder if x in o.FIXED | o.SIZED])
    state, pick = _State(kernel, walk.element), kernel.rng.choice
    state.cells.insert(0, key := state.new_cell(kernel.main))
    counts = [x for x in state.cells[1:] if not x.type.is_real and x.type != c.BOOL and kernel.maybe(0.3)]
    test = f"{walk.element().text} {pick(['==', *_RELATIONS])} {key.text}"
    way_out = [f"if ({test}) {{", *state.block(pick([0, 1, 2]), 0), "break; }"]
    steps = [f"{x.text} += 3;" for x in counts]
    place = kernel.variable("place", c.LONG, "-1").text
    way_out.insert(1, f"{place} = {walk.position().text};")
    return state.around(walk, pick([steps + way_out, way_out + steps]))


def _extreme(kernel: Kernel) -> list[str]:
    walk = Walk(kernel, kernel.maybe(0.3))
    state, pick = _State(kernel, walk.leaf), kernel.rng.choice
    best, key = state.new_cell(kernel.main), walk.element().text
    before = state.statement(0) if kernel.maybe(0.4) else []
    notes = [[f"{best.text} = {key};"], state.block(1, 0)]
    kernel.rng.shuffle(notes)
    body = [*before, f"if ({key} {pick(_RELATIONS)} {best.text}) {{", *notes[0], *notes[1], "}"]
    state.cells.insert(0, best)
    return state.around(walk, body + ([state.store(walk.element())] if walk.first.is_written else []))


def _cursor(kernel: Kernel) -> list[str]:
    """Subscripts come from a position that moves at most once an iteration, or from how far it has."""
    walk, pick = Walk(kernel, True, Way.UP), kernel.rng.choice
    source = kernel.operand(kernel.main, pick(kernel.holders(kernel.main, False)), False, "count + 1")
    state = _State(kernel, walk.leaf)
    at = kernel.number("at", pick([c.INT, c.UNSIGNED, c.SIZE_T]), "0", pick(list(Place)), True)
    step = pick([f"{at.text}++;", f"{at.text}++;", f"if ({state.test()}) {at.text}++;"])
    index = pick([at.text, "from", f"i + ({at.text} - from)", f"{at.text} - from"])
    body = [f"{at.type.name} from = {at.text};", *state.block(pick([0, 0, 1])), step]
    state.copies.append((Value.of(source.at(index), kernel.main), state.cells[0]))
    return state.around(walk, [*body, state.store(walk.element())])
