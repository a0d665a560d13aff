"""Spell scalar expressions in C that is also C++."""

import math
from collections.abc import Callable

from neurovec.analysis.lanes import depends_on_width
from neurovec.frontend.tree import CType, Expr, is_product

_SUFFIXES = {"float": "f", "long double": "L", "unsigned": "u", "long": "L", "unsigned long": "uL"}


def spell(value: Expr, leaf: Callable[[Expr], str | None]) -> str:
    """`leaf` may take over any node. The result needs `operand` around it inside another expression."""
    if (text := leaf(value)) is not None:
        return text
    if value.op == "const":
        return literal(value)
    return operation(value, [spell(part, leaf) for part in value.args])


def operation(value: Expr, operands: list[str]) -> str:
    """The expression's own operation, on operands that are already spelled."""
    op, parts = value.op, list(map(operand, operands))
    if op == "cast":
        text = f"({value.type.name}){parts[0]}"
    elif op == "call":
        text = f"__builtin_{value.value}({', '.join(operands)})"
    elif op == "normal":
        call, result = f"__builtin_{value.value}({', '.join(operands)})", "neurovec_normal"
        test = f"if (!__builtin_isnormal({result})) return 0;"
        text = f"__extension__({{ const {value.type.name} {result} = {call}; {test} {result}; }})"
    elif op == "apart":
        text = _apart(operands[0])
    elif op == "select":
        text = choice(value, *parts)
    elif op in ("negate", "~"):
        text = ("-" if op == "negate" else op) + parts[0]
    elif op in ("<<", ">>") and value.args[1].op != "const":
        # A scalar wraps a count that is too large. LLVM may make a vector of it, which would give 0.
        text = f"{parts[0]} {op} ({parts[1]} & {8 * value.type.size - 1})"
    else:
        text = f"{parts[0]} {op} {parts[1]}"
    if depends_on_width(value):  # The empty assembly keeps LLVM from making a vector of it.
        kept = "neurovec_kept"
        return f'__extension__({{ {value.type.name} {kept} = {text}; __asm__("" : "+r"({kept})); {kept}; }})'
    return text


def choice(value: Expr, test: str, then: str, otherwise: str) -> str:
    """If the copy has made the test a constant, clang would fuse a product on one side with a sum."""
    text = f"{test} ? {then} : {otherwise}"
    return _apart(text) if any(map(is_product, value.args[1:])) else text


def _apart(text: str) -> str:
    return f"__extension__({{ {text}; }})"


def operand(text: str) -> str:
    """In parentheses, unless it has no operator outside its own brackets."""
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if depth == 0 and character in " -*&":
            return f"({text})"
    return text


def literal(value: Expr) -> str:
    type_, number = value.type, value.value
    if isinstance(number, int):
        if number == -(1 << 63) or number == -(1 << 31):  # Neither is the negative of a literal of its type.
            return f"({type_.name})({number + 1} - 1)"
        has_suffix = type_.name in ("int", *_SUFFIXES)
        return (
            f"{number}{_SUFFIXES.get(type_.name, '')}"
            if has_suffix
            else f"({type_.name}){operand(f'{number}' + 'u' * (number >= 1 << 63))}"
        )
    real = float.fromhex(str(number))
    if math.isinf(real):
        return f"{'-' * (real < 0)}({type_.name})__builtin_inf()"
    return _shortest(real, type_) + _SUFFIXES.get(type_.name, "")


def _shortest(real: float, type_: CType) -> str:
    """Nine digits name any float. A long double constant is a short binary fraction, which is exact."""
    return (
        repr(float(f"{real:.9g}")) if type_.size == 4 else repr(real) if type_.size == 8 else f"{real:.10f}"
    )
