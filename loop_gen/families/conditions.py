"""Loops that branch or select."""

from random import Random

from neurovec.loop_gen.builder import Builder, block
from neurovec.loop_gen.families.registry import family
from neurovec.loop_gen.parts import element, emit, formula, inputs, related, store
from neurovec.loop_gen.terms import ANY, Term, condition, expression, literal, promoted


@family()
def selection(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    operands = [
        b.local(term, term.type) if rng.random() < 0.6 else term for term in inputs(b, type_, (1, 2, 2, 3))
    ]
    value = formula(b, operands[-1:])
    for _ in range(rng.choice((1, 1, 2, 3))):
        other = (
            expression(rng, [rng.choice(operands)])
            if rng.random() < 0.7
            else Term(literal(rng, type_), type_)
        )
        test = condition(rng, rng.choice(operands), operands[0] if len(operands) > 1 else None)
        value = Term(f"({test} ? {other} : {value})", promoted([other, value]))
    emit(b, value, related(b, type_))


@family()
def guarded_store(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    target = element(b, type_, written=True, odd=0.15)
    operands = inputs(b, type_, (0, 1, 1, 2)) or [target]
    test = condition(rng, rng.choice((operands[0], element(b, rng.choice(("uint8_t", type_))))), target)
    value = formula(b, operands) if rng.random() < 0.7 else Term(literal(rng, type_), type_)
    b.body += block(f"if ({test})", [store(b, target, value)])


@family()
def branches(b: Builder, rng: Random) -> None:
    type_ = rng.choice(ANY)
    operands = inputs(b, type_, (1, 2, 2, 3))
    targets = [element(b, related(b, type_), written=True) for _ in range(rng.choice((1, 2, 2, 3)))]

    def arm(depth: int) -> list[str]:
        if depth and rng.random() < 0.25:
            return decision(depth - 1)
        chosen = rng.sample(targets, rng.randint(1, min(2, len(targets))))
        return [store(b, target, expression(rng, rng.sample(operands, 1))) for target in chosen]

    def decision(depth: int) -> list[str]:
        test = condition(rng, rng.choice(operands))
        if rng.random() < 0.2:
            test = f"({test}) {rng.choice(('&&', '||'))} ({condition(rng, rng.choice(operands))})"
        return block(f"if ({test})", arm(depth)) + (block("else", arm(depth)) if rng.random() < 0.7 else [])

    for _ in range(rng.choice((1, 1, 2))):
        b.body += decision(1)
