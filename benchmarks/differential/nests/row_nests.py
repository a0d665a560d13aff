"""Write small nests over matrices, as containers and accessors hold them: short rows, sums and products."""

from collections.abc import Sequence

from benchmarks.differential.nests import operands as o
from benchmarks.differential.nests import values as c
from benchmarks.differential.nests.kernels import Draw, Kernel
from benchmarks.differential.nests.lone_loops import assignment, root
from benchmarks.differential.nests.operands import Holder, Operand
from benchmarks.differential.nests.values import Value, Values

_CLAUSES = ["", "", " schedule(static)", " schedule(dynamic)", " schedule(static, 3)", " schedule(guided)"]


class Grid:
    """The loops `i`, `j` and `k`, and the arrays that they index."""

    def __init__(self, kernel: Kernel, columns: int | None = None) -> None:
        self.kernel, pick = kernel, kernel.rng.choice
        kernel.least = 0
        self.type = pick([x for x in (c.INT, c.INT, c.SIZE_T, c.LONG) if x != kernel.main])
        self._extents = {
            "i": "count",
            "j": str(columns or "clamped(call->sizes[1], 0, 99)"),
            "k": "clamped(call->sizes[2], 0, 99)",
        }
        self._bounds = {"j": str(columns)} if columns else {}
        self._indexed: list[tuple[str, Operand, str]] = []
        self._factor: Value | None = None
        self.subscripts: Sequence[str] = ()
        """Those that a leaf may have, as in `ij`."""
        self.values = Values(kernel.rng, self._leaf, kernel.dialect.wraps, c.QUIET_MATHS)
        self.declares = True

    def bound(self, counter: str) -> str:
        if counter not in self._bounds:
            self._bounds[counter] = self.kernel.number("n", self.type, self._extents[counter]).text
        return self._bounds[counter]

    def loop(self, counter: str, body: Sequence[str]) -> list[str]:
        declared = f"{self.type.name} " * (self.declares or counter == "i")
        return [
            f"for ({declared}{counter} = 0; {counter} < {self.bound(counter)}; {counter}++) {{",
            *body,
            "}",
        ]

    def element(self, counters: str, is_written: bool = False) -> Value:
        kernel = self.kernel
        alike = [text for own, x, text in self._indexed if own == counters and not x.is_written]
        if not is_written and alike and (kernel.maybe(0.6) or len(self._indexed) > 4):
            return Value.of(kernel.rng.choice(alike), kernel.main)
        if counters[1:]:
            operand, text = self._matrix(*counters, is_written=is_written)
        else:
            holder = kernel.rng.choice(kernel.holders(kernel.main, is_written))
            operand = kernel.operand(kernel.main, holder, is_written, self._extents[counters])
            text = operand.at(counters)
            if holder in o.SIZED and kernel.maybe(0.5):
                self._bounds.setdefault(counters, f"({self.type.name}){operand.name}.size()")
        self._indexed.append((counters, operand, text))
        return Value.of(text, kernel.main)

    def _matrix(self, row: str, column: str, *, is_written: bool) -> tuple[Operand, str]:
        kernel, pick, rows, columns = (
            self.kernel,
            self.kernel.rng.choice,
            self._extents[row],
            self._extents[column],
        )
        holders = [Holder.POINTER] * 4 + [Holder.ROW_POINTERS]
        if kernel.dialect.is_cxx:
            holders = [
                Holder.POINTER,
                Holder.VECTOR,
                Holder.VECTOR,
                *[Holder.MATRIX] * 3,
                Holder.NESTED,
                Holder.NESTED,
            ]
        if (holder := pick(holders)) in o.BY_ROWS:
            operand = kernel.operand(kernel.main, holder, is_written, columns)
            operand.rows = rows
            return operand, f"{operand.name}[{row}][{column}]"
        has_slack = holder is Holder.MATRIX or kernel.maybe(0.3)
        # Rows that overlap would be a race between threads.
        slack = f"clamped(call->slack[{len(kernel.operands)}], {-9 * kernel.may_overlap}, 9)"
        stride = f"clamped({columns} + {slack}, 0, 999)" if has_slack else columns
        operand = kernel.operand(
            kernel.main, holder, is_written, f"{rows} ? ({rows} - 1) * {stride} + {columns} : 0"
        )
        operand.stride = stride
        if holder is Holder.MATRIX:
            return operand, operand.name + pick([f"({row}, {column})"] * 3 + [f"[{row}][{column}]"])
        step = kernel.number("stride", self.type, stride).text if has_slack else self.bound(column)
        return operand, operand.at(f"{row} * {step} + {column}")

    def _leaf(self) -> Value:
        if self.kernel.maybe(0.15):
            self._factor = self._factor or self.kernel.number("factor", self.kernel.main, Draw.ANY)
            return self._factor
        return self.element(self.kernel.rng.choice(self.subscripts))


def short_rows(kernel: Kernel) -> list[str]:
    grid, pick = Grid(kernel, kernel.rng.randint(2, 25) if kernel.maybe(0.35) else None), kernel.rng.choice
    kernel.sizes, grid.subscripts, values = "SHORT_ROWS", ["ij", "ij", "j", "j", "i"], grid.values
    target, body = grid.element("ij", True), []
    value = values.binary(
        pick("+-*"), target if kernel.maybe(0.3) else values.any(0), values.any(pick([0, 0, 1]))
    )
    if kernel.main.is_real and kernel.maybe(0.1):
        value = root(kernel, values)
    if kernel.maybe(0.2):
        body.append(f"{value.type.name} t = {value.text};")
        value = Value.of("t", value.type)
    body.append(assignment(kernel, values, target, value))
    if kernel.maybe(0.2):  # It reads what the first statement has stored, and may store there again.
        second = target if kernel.maybe(0.5) else grid.element("ij", True)
        body.append(
            assignment(kernel, values, second, values.binary("+", target, pick([value, values.any(0)])))
        )
    return grid.loop("i", grid.loop("j", body))


def matrices(kernel: Kernel) -> list[str]:
    return _sums(Grid(kernel), is_parallel=False)


def parallel(kernel: Kernel) -> list[str]:
    kernel.may_overlap, kernel.has_threads = False, True
    grid, pick = Grid(kernel), kernel.rng.choice
    grid.declares, clauses = kernel.maybe(0.7), pick(_CLAUSES)
    nest = _sums(grid, is_parallel=True)
    private = [x for x in "jk" if not grid.declares and any(line.startswith(f"for ({x} ") for line in nest)]
    if private:
        clauses += f" private({', '.join(private)})"
    if nest[1].startswith("for (") and nest[-2] == "}" and kernel.maybe(0.2):
        clauses += " collapse(2)"
    pragma = [f"#pragma omp parallel for{clauses}"]
    pragma = ["#ifdef _OPENMP", *pragma, "#endif"] if kernel.maybe(0.2) else pragma
    return [*(f"{grid.type.name} {x};" for x in private), *pragma, *nest]


def _sums(grid: Grid, is_parallel: bool) -> list[str]:
    kernel, values, pick = grid.kernel, grid.values, grid.kernel.rng.choice
    kernel.sizes = "SMALL_NEST"

    def term(one: str, other: str) -> str:
        grid.subscripts = [one, other]
        # Each thread has an errno of its own.
        if kernel.main.is_real and not is_parallel and kernel.maybe(0.4):
            return root(kernel, values).text
        return values.fitted(
            values.binary(
                pick("***-"), grid.element(one), values.any(0) if kernel.maybe(0.2) else grid.element(other)
            ),
            kernel.main,
        )

    def tail(target: str) -> list[str]:
        """It may depend on the iteration before."""
        if is_parallel or kernel.maybe(0.5):
            return [f"{target} = sum;"]
        top = kernel.variable("top", kernel.main, "0").text
        store = pick([f"{target} = sum;", f"{target} = sum / 2 - {top} / 2;"])
        update = pick(
            [f"if ({target} > {top}) {top} = {target};", f"{top} = sum;", f"{top} = MIN({top}, sum);"]
        )
        return kernel.rng.sample([store, update], 2)

    start = f"{kernel.spelled(kernel.main)} sum = 0;"
    match kernel.rng.randrange(5 if is_parallel else 6):
        case 0 | 1 | 2:
            inner = grid.loop("j", [f"sum += {term(*pick([('ij', 'j'), ('ji', 'j'), ('i', 'j')]))};"])
            return grid.loop("i", [start, *inner, *tail(grid.element("i", True).text)])
        case 3:
            inner = grid.loop("k", [f"sum += {term('ik', pick(['kj', 'jk']))};"])
            return grid.loop("i", grid.loop("j", [start, *inner, *tail(grid.element("ij", True).text)]))
        case 4:
            update = f"{grid.element('ij', True).text} += {term('ik', 'kj')};"
            return grid.loop("i", grid.loop("j", grid.loop("k", [update])))
    return grid.loop("i", grid.loop("j", [f"{grid.element('i', True).text} += {term('ji', 'j')};"]))
