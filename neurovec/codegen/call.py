"""Write the test before the source's nest. If it holds, the rewritten function has done the work."""

from neurovec.analysis.bounds import greatest
from neurovec.analysis.guard import Guard
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Loop, Region, loops, nodes
from neurovec.codegen.function import pointer_type
from neurovec.codegen.scalars import operand, operation, spell
from neurovec.frontend.tree import Expr, Field, Variable

FEWEST_ITERATIONS = 256
"""Of the innermost loops. Fewer don't repay the call and the guard."""


def write_test(name: str, region: Region, guard: Guard) -> str:
    arguments = [
        f"({pointer_type(region, guard, x)}){_operand(array.address)}" for x, array in region.arrays.items()
    ]
    arguments += [f"(long){_operand(value)}" for value in region.symbols.values()]
    copies = {output: f"neurovec_{output}" for output in region.inputs if output in region.outputs}
    arguments += [f"&{copies[x]}" if x in copies else at_site(value) for x, value in region.inputs.items()]
    arguments += [at_site(load.args[0]) for load in region.hoisted]
    call = f"{name}({', '.join(arguments)})"
    if copies:  # Its own address would keep a variable out of a register in the source's loops.
        before = "".join(
            f"{region.scalars[x].name} {copy} = {at_site(region.inputs[x])}; " for x, copy in copies.items()
        )
        after = "".join(
            f"{(v := at_site(region.inputs[x]))} = (__typeof__({v})){copy}; " for x, copy in copies.items()
        )
        call = f"__extension__({{ {before}int neurovec_done = {call}; {after}neurovec_done; }})"
    return " && ".join([*map(_operand, region.entry_tests), *size_tests(region), call])


def size_tests(region: Region) -> list[str]:
    """They look at the bounds alone. Doubles can't overflow, and the guard checks again exactly."""

    def estimate(trips: Polynomial) -> str:
        for name, (dividend, divisor) in reversed([*region.derived.items()]):
            if name in trips.names:
                return f"{operand(estimate(trips.substitute({name: dividend})))} / {divisor}"
        return trips.spelled(lambda symbol: f"(double){_operand(region.symbols[symbol])}")

    fewest: dict[Polynomial, int] = {}
    for loop in (loop for loop in loops(region.body) if loop.always_runs and loop.trips.constant is None):
        fewest[loop.trips] = max(fewest.get(loop.trips, 1), loop.fewest_trips)
    tests = []
    for trips, count in fewest.items():
        is_symbol = (symbol := str(trips - trips.offset)) in region.symbols and count > trips.offset
        if count > 1:
            tests.append(
                f"{_operand(region.symbols[symbol])} >= {count - trips.offset}"
                if is_symbol
                else f"{estimate(trips)} >= {count}"
            )
    deepest = max((around for _, around in nodes(region.body)), key=len)
    factors, least = [], float(FEWEST_ITERATIONS)
    for number, loop in enumerate(deepest):
        trips = _typical_trips(loop, deepest[:number])
        if trips.constant is not None:
            least /= max(1, trips.constant)
        else:
            factors.append(operand(estimate(trips)))
    return tests + [f"{' * '.join(factors)} >= {least:.0f}"] * bool(factors and least > 2)


def _typical_trips(loop: Loop, around: tuple[Loop, ...]) -> Polynomial:
    """For a triangle, those of its longest row."""
    return greatest(loop.trips, around, set())


def at_site(value: Expr) -> str:
    """An invariant, in the names of the nest's own function."""
    return spell(value, _leaf)


def _leaf(value: Expr) -> str | None:
    op = value.op
    if isinstance(value.value, Variable):
        return f"&{value.value.name}" if op == "address" else value.value.name
    if op == "length":
        rows = _typed(value.args[0])
        return f"(long)(sizeof *{rows} / sizeof **{rows})"
    if op == "load" and value.args[0].op == "address":
        return at_site(value.args[0]).removeprefix("&")
    if op == "load":
        type_ = "char *const" if value.type.kind == "pointer" else f"const {value.type.name}"
        return f"*({type_} *){_operand(value.args[0])}"
    if op in ("member", "offset"):
        distance = value.value.offset if isinstance(value.value, Field) else _operand(value.args[1])
        return f"(char *){_operand(value.args[0])} + {distance}"
    if value.type.kind == "pointer" and op in ("cast", "const"):
        return f"(char *){_operand(value.args[0]) if value.args else 0}"
    if op != "call" and value.args and value.args[-1].type.kind == "pointer":
        parts = [f"(char *){_operand(x)}" if x.type.kind == "pointer" else at_site(x) for x in value.args]
        return operation(value, parts)
    return None


def _typed(pointer: Expr) -> str:
    """A pointer into a variable-length array, with its own type."""
    if pointer.op == "variable":
        return at_site(pointer)
    inner = pointer.args[0]
    return (
        inner.value.name
        if isinstance(inner.value, Variable) and inner.op == "address"
        else f"*{_typed(inner)}"
    )


def _operand(value: Expr) -> str:
    return operand(at_site(value))
