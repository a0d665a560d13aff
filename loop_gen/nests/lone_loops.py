"""Loops of depth 1: most stay scalar for one small reason, and some leave nothing to gain."""

from random import Random

from neurovec.loop_gen.nests.builder import Builder
from neurovec.loop_gen.nests.linear import Linear
from neurovec.loop_gen.nests.parts import (
    FLOATS,
    INTEGERS,
    difference,
    family,
    formula,
    identity,
    magnitude,
    update,
)


def _operands(b: Builder, i: Linear) -> list[object]:
    return [b.input(i * b.rng.choice((1,) * 12 + (2, 3))) for _ in range(b.rng.randint(1, 3))]


@family()
def extremes(b: Builder, rng: Random) -> None:
    (i,), operators, has_places = b.axes(1), rng.choice(("<", ">", ">", "<>")), b.chance(0.6)
    bests = [b.local(identity(b, operator)) for operator in operators]
    places = [b.local(0, b.counter_type) for _ in operators * has_places]
    with b.loops(i):
        x, kind = b.input(i), rng.randrange(5)
        value = str(x) if kind < 3 else magnitude(b, x) if kind == 3 else difference(b, x, b.input(i))
        value = b.local(value) if has_places and kind else value
        for number, (operator, best) in enumerate(zip(operators, bests, strict=True)):
            if has_places:
                with b.block(f"if ({value} {operator}{'=' * b.chance(0.2)} {best})"):
                    b.do(f"{best} = {value};")
                    b.do(f"{places[number]} = {i};")
            else:
                update(b, best, operator, value)
    for best in bests[not places :]:
        b.do(f"{b.output(0, type_=b.wide)} = {best};")
    b.give_back(" + ".join(places) or bests[0], b.counter_type if places else "")


@family(layouts=("global",))
def search(b: Builder, rng: Random) -> None:
    (i,) = b.axes(1)
    x, key, top = b.input(i), b.scalar(), b.number(1 if b.is_float else 64)
    tests = (f"{x} == {key}", f"{x} == 0", f"{x} > {key} + {top}", f"{x} + {b.input(i)} > 3 * {top}")
    test = rng.choice(
        (*tests, f"{x} < {b.number(0.25)} * {key}" if b.is_float else f"{x} < 1 || {x} > {top}")
    )
    found = b.local(-1, "long") if b.chance(0.5) else ""
    with b.loops(i, down=b.chance(0.1)), b.block(f"if ({test})"):
        for statement in (f"{found} = {i};", "break;") if found else (f"return {rng.choice((i, i, 1))};",):
            b.do(statement)
    b.give_back(found or "-1", "long")


@family(FLOATS)
def square_roots(b: Builder, rng: Random) -> None:
    (i,) = b.axes(1)
    operands = _operands(b, i)
    root = b.call(
        "sqrt", " + ".join(f"{x} * {x}" for x in operands) if b.chance(0.6) else formula(b, *operands)
    )
    with b.loops(i):
        if b.chance(0.35):
            length = b.local(root)
            for x in operands:
                b.do(f"{b.output(i)} = {x} / {length};")
        else:
            b.do(f"{b.output(i)} = {formula(b, root, *[b.input(i)] * b.chance(0.4))};")


@family(FLOATS)
def invariant_calls(b: Builder, rng: Random) -> None:
    (i,) = b.axes(1)
    functions = rng.sample(("exp", "log", "sin", "cos", "sqrt", "tanh"), rng.randint(1, 2))
    calls = [
        b.call(function, rng.choice(("{}", "{} + 1", "{} / 2")).format(b.scalar())) for function in functions
    ]
    with b.loops(i):
        b.do(
            f"{b.output(i)} {rng.choice(('=', '=', '+='))} {formula(b, calls[0], *_operands(b, i))}"
            + "".join(f" + {call} * {b.input(i)}" for call in calls[1:])
            + ";"
        )


@family()
def invariant_conditions(b: Builder, rng: Random) -> None:
    (i,) = b.axes(1)
    x, mode = b.input(i), b.scalar("int")
    with b.loops(i):
        value, is_chain = b.local(x), b.chance(0.5)
        for number in range(rng.randint(1, 3)):
            test = (
                f"{mode} < {16 * (number + 1)}"
                if is_chain
                else rng.choice((f"{mode} & {1 << number}", f"{b.scalar('int')} > 32"))
            )
            with b.block(f"{'else ' * (is_chain and number > 0)}if ({test})"):
                b.do(f"{value} = {formula(b, value, rng.choice((b.input(i), b.scalar())))};")
        b.do(f"{b.output(i)} = {value};")


@family((*FLOATS, *INTEGERS), ("struct", "struct", "member"))
def members(b: Builder, rng: Random) -> None:
    """A store might change the bound, a pointer or a factor."""
    (i,) = b.axes(1)
    operands = _operands(b, i)
    with b.loops(i):
        for _ in range(rng.choice((1, 1, 2))):
            b.do(f"{b.output(i)} = {formula(b, *operands, b.scalar())};")


@family(FLOATS)
def ordered_sum(b: Builder, rng: Random) -> None:
    (i,) = b.axes(1)
    totals, x = [b.local(0) for _ in range(rng.choice((1, 1, 2)))], b.input(i)
    with b.loops(i):
        for total in totals:
            term = formula(b, x, *_operands(b, i)) if b.chance(0.6) else difference(b, x, b.input(i))
            kind = rng.choice(("sqrt", "sqrt", "/", "/", ""))
            term = (
                b.call(kind, term) if kind == "sqrt" else f"({term}) / ({x} + {b.scalar()})" if kind else term
            )
            update(b, total, "+", term)
    b.give_back(" / ".join(totals[:1] + [f"(1 + {total})" for total in totals[1:]]))


@family()
def plain_loop(b: Builder, rng: Random) -> None:
    """A map that LLVM vectorizes, or a chain that nothing can."""
    (i,) = b.axes(1)
    value, out = formula(b, *_operands(b, i)), b.output(i)
    state = b.local(0) if b.chance(0.45) else ""
    with b.loops(i):
        if state:
            b.do(f"{state} = ({state} + {value}) {f'* {b.number(0.75)}' if b.is_float else '>> 1'};")
        b.do(f"{out} = {state or value};")
