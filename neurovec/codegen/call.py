"""Write the test before the source's nest. If it holds, the rewritten function has done the work."""

from dataclasses import replace

from neurovec.analysis.guard import Guard
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Form, Region, exits, loops
from neurovec.codegen.body import status
from neurovec.codegen.function import HAS_AVX2, has_head, pointer_type
from neurovec.codegen.scalars import operand, operation, spell
from neurovec.codegen.size_tests import iterations, least_sizes
from neurovec.frontend.tree import ITERATOR, RESULT, Expr, Field, Variable


def write_test(name: str, region: Region, guard: Guard) -> str:
    region = _with_frozen_operands(region)
    arguments = [
        f"({pointer_type(region, guard, x)}){_operand(array.address)}" for x, array in region.arrays.items()
    ]
    arguments += [f"(long){_operand(value)}" for value in region.symbols.values()]
    copies = {output: f"neurovec_new_{output}" for output in region.inputs if output in region.outputs}
    arguments += [f"&{copies[x]}" if x in copies else at_site(value) for x, value in region.inputs.items()]
    arguments += [at_site(load.args[0]) for load in region.hoisted]
    call = f"{name}({', '.join(arguments)})"
    jumps = {status(region, x.jump): x.jump for x in exits(region.body) if x.jump != "break"}
    if copies or jumps:  # Its own address would keep a variable out of a register in the source's loops.
        before, after = (
            "".join(x)
            for x in zip(("", ""), *(_handing_back(region, *x) for x in copies.items()), strict=True)
        )
        result = next((copy for x, copy in copies.items() if region.inputs[x].op == "const"), "")
        after += "".join(f"if (neurovec_done == {n}) {x.replace(RESULT, result)}; " for n, x in jumps.items())
        call = f"__extension__({{ {before}int neurovec_done = {call}; {after}neurovec_done; }})"
    # The call is quick beside a large nest, so its spills and moves should stay off a small one's path.
    sizes = [f"__builtin_expect({test}, 0)" for test in size_tests(region)]
    at_run_time = ["!__builtin_is_constant_evaluated()"] * region.setting.is_constexpr
    return " && ".join(
        [
            *_in_order_of_capture(region.setting.captures),
            *at_run_time,
            *map(_operand, region.entry_tests),
            *sizes,
            *[f"{HAS_AVX2}()"] * (region.is_wide and not has_head(region)),
            call,
        ]
    )


def _with_frozen_operands(region: Region) -> Region:
    """`frozen` is its operand, or any bits if that has no value. LLVM lets no call or branch take none."""

    def frozen(value: Expr) -> Expr:
        return Expr("frozen", value.type, (with_frozen_tests(value),))

    def with_frozen_tests(value: Expr) -> Expr:
        args = (
            frozen(x) if value.op == "select" and not n else with_frozen_tests(x)
            for n, x in enumerate(value.args)
        )
        return replace(value, args=tuple(args))

    def passed(value: Expr) -> Expr:
        return frozen(value) if value in region.maybe_unset else value

    return replace(
        region,
        arrays={name: x._replace(address=passed(x.address)) for name, x in region.arrays.items()},
        symbols={name: passed(x) for name, x in region.symbols.items()},
        inputs={name: x if name in region.outputs else passed(x) for name, x in region.inputs.items()},
    )


def _in_order_of_capture(names: tuple[str, ...]) -> list[str]:
    """Other units and other rewrites rely on the closure's layout, so the test must not change it."""
    mentions = (f"(void){x if x == 'this' else f'__builtin_addressof({x})'}; " for x in names)
    return [f"__extension__({{ {''.join(mentions)}1; }})"] * bool(names)


def _handing_back(region: Region, output: str, copy: str) -> tuple[str, str]:
    """The statements before and after the call, for a scalar that is read later."""
    value, type_ = region.inputs[output], region.scalars[output].name
    if isinstance(value.value, Variable) and value.op == "moved":
        name, start = value.value.name, f"{copy}_from"
        before = f"char *{start} = (char *){_operand(value.args[0])}; long {copy} = 0; "
        if value.value.type.name == ITERATOR:
            stored = f"__builtin_memcpy((void *)__builtin_addressof({name}), &{start}, sizeof {start});"
            return before, f"if (neurovec_done) {{ {start} += {copy}; {stored} }} "
        # Were it assigned under a condition, clang would warn that later code may find it unset.
        return before, f"{name} = neurovec_done ? (__typeof__({name}))({start} + {copy}) : {name}; "
    before = f"{type_} {copy} = {at_site(value)}; "
    if not isinstance(value.value, Variable):
        return before, ""
    return before, f"{value.value.name} = (__typeof__({value.value.name})){copy}; "


def size_tests(region: Region) -> list[str]:
    """They look at the bounds alone, and may wrap, since the guard checks again exactly."""

    def estimate(trips: Polynomial) -> str:
        return trips.spelled(named)

    def named(name: str) -> str:
        if name not in region.derived:
            return f"(unsigned long){_operand(region.symbols[name])}"
        dividend, divisor = region.derived[name]
        return f"(unsigned long)((long)({estimate(dividend)}) / {divisor})"

    short = {
        x.trips: x.block
        for x in loops(region.body)
        if x.form is Form.OVERLAPPING and x.trips.constant is None
    }
    tests = [f"{estimate(trips)} <= {most}" for trips, most in short.items()]
    for (first, *others), least in least_sizes(region).items():
        symbol, bound = str(first - first.offset), least - first.offset
        if not others and symbol in region.symbols and 0 < bound <= region.symbols[symbol].type.limits[1]:
            tests.append(f"{_operand(region.symbols[symbol])} >= {bound}")
        else:
            tests.append(f"{' * '.join(operand(estimate(x)) for x in (first, *others))} >= {least}")
    work = " * ".join(operand(estimate(trips)) for trips in iterations(region))
    return tests + [
        f"{work} {op} {limit}" for op, limit in zip((">=", "<="), region.size_range, strict=True) if limit
    ]


def at_site(value: Expr) -> str:
    """An invariant, in the names of the nest's own function."""
    return spell(value, _leaf)


def _leaf(value: Expr) -> str | None:
    op = value.op
    if isinstance(value.value, Variable):
        if op == "address" and (
            value.value.type.kind == "record" or value.value.type.name == ITERATOR
        ):  # Its class may define `operator&`.
            return f"__builtin_addressof({value.value.name})"
        if op == "variable" and value.type.name == ITERATOR:
            return at_site(Expr("load", value.type, (Expr("address", value.type, value=value.value),)))
        if op == "variable" and value.value.is_enum:
            return f"({value.type.name}){value.value.name}"
        # An array's name gives its address also where it stands for a pointer, as in a timed closure.
        return "&" * (op == "address" and value.value.type.kind != "array") + value.value.name
    if op == "frozen":
        type_, copy = "char *" if value.type.kind == "pointer" else value.type.name, "neurovec_frozen"
        hidden = f'__asm__("" : "+{"r" if value.type.size <= 8 else "m"}"({copy}))'
        return f"__extension__({{ {type_} {copy} = ({type_}){_operand(value.args[0])}; {hidden}; {copy}; }})"
    if op == "length":
        rows = _typed(value.args[0])
        return f"(long)(sizeof **{rows} ? sizeof *{rows} / sizeof **{rows} : 0)"
    if op == "storage":
        return at_site(value.args[0])
    if op == "distance":
        end, start = (f"(unsigned long){_operand(x)}" for x in value.args)
        return f"(long)({end} - {start})" + f" / {value.value}" * (value.value != 1)
    if op == "load" and value.args[0].op == "address" and value.type.name != ITERATOR:
        is_enum = isinstance(variable := value.args[0].value, Variable) and variable.is_enum
        return f"({value.type.name})" * is_enum + at_site(value.args[0]).removeprefix("&")
    if op == "load":
        # Its declared type may be any pointer or an enum, which a load of another type wouldn't alias.
        type_, copy = "char *" if value.type.kind == "pointer" else value.type.name, "neurovec_loaded"
        load = f"__builtin_memcpy(&{copy}, {at_site(value.args[0])}, sizeof {copy})"
        return f"__extension__({{ {type_} {copy}; {load}; {copy}; }})"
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
