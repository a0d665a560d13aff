"""Find a minimum or maximum for which clang may pick the other zero than C does, where a rewrite wouldn't.

For a float `x`, LLVM may move the conversion out of `0.0 > x ? 0.0 : x` and swap the sides: -0 becomes +0.
"""

from collections.abc import Iterator

from neurovec.analysis.region import Branch, Region, Set, expressions, nodes, storage
from neurovec.frontend.tree import Expr

_WIDENED, _ZERO = "widened", "zero"


def may_pick_either_zero(region: Region) -> bool:
    held: dict[object, set[str]] = {
        name: {_ZERO, _WIDENED} if x.type.size > 4 else {_ZERO} for name, x in region.inputs.items()
    }

    def origins(value: Expr) -> set[str]:
        if value.op in ("scalar", "element"):
            return held.get(storage(value), set())
        if value.op == "select":
            return origins(value.args[1]) | origins(value.args[2])
        if value.op == "cast" and value.args[0].type.kind == "float":
            return {_WIDENED} if value.type.size > value.args[0].type.size else set()
        return {_ZERO} if _is_zero(value) else set()

    sets = [node for node, _ in nodes(region.body) if isinstance(node, Set)]
    while grown := [node for node in sets if origins(node.value) - origins(node.target)]:
        held[storage(grown[0].target)] = origins(grown[0].value) | origins(grown[0].target)

    def is_risky(test: Expr, then: Expr, otherwise: Expr) -> bool:
        if then.type.kind != "float" or test.op not in ("<", ">", "<=", ">="):
            return False
        if test.args[0].type.kind != "float" or any(x.op == "const" and not _is_zero(x) for x in test.args):
            return False
        if any(x.value == (-0.0).hex() for x in (*test.args, then, otherwise)):  # clang 14 takes it for +0.
            return True
        if _is_zero(then if "=" in test.op else otherwise):  # On a tie LLVM picks the constant too.
            return False
        one, other = (
            {_WIDENED} if side.op == "cast" and side.args[0] in test.args else origins(side)
            for side in (then, otherwise)
        )
        return bool(one and other and _WIDENED in one | other)

    def loses_a_zero(test: Expr, then: Expr, otherwise: Expr) -> bool:
        """clang 14 leaves a sum of -0 as it is in `if (x >= 0) sum += x`, where C makes it +0."""
        if test.op not in ("<", ">", "<=", ">=") or not any(map(_is_zero, test.args)):
            return False
        on_a_tie, total = (then, otherwise) if "=" in test.op else (otherwise, then)
        if _bare(on_a_tie).op != "+" or not _adds_to(on_a_tie, total):
            return False
        values = (node.value for node in sets if node.target == total)
        is_own = total.op == "scalar" and total.value not in region.inputs
        return not (is_own and all(x.value == (0.0).hex() or _adds_to(x, total) for x in values))

    is_lost = any(is_risky(*choice) or loses_a_zero(*choice) for choice in _choices(region))
    return is_lost or _converts_a_clamp(region, sets)


def _converts_a_clamp(region: Region, sets: list[Set]) -> bool:
    """LLVM may also move a later conversion into the sides of `x < 0 ? 0 : x`, and from there out again."""

    def keeps_a_tie(test: Expr, then: Expr, otherwise: Expr) -> bool:
        on_a_tie, other = (then, otherwise) if "=" in test.op else (otherwise, then)
        is_clamp = test.op in ("<", ">", "<=", ">=") and any(map(_is_zero, test.args))
        return (
            is_clamp
            and (_is_zero(other) or other.op == "scalar")
            and on_a_tie in test.args
            and not _is_zero(on_a_tie)
        )

    def is_clamped(value: Expr) -> bool:
        if value.op == "select":
            return keeps_a_tie(*value.args) or any(map(is_clamped, value.args[1:]))
        return value.op in ("scalar", "element") and storage(value) in clamped

    clamped = {storage(place) for place, *choice in _assigned_choices(region) if keeps_a_tie(*choice)}
    while found := {storage(node.target) for node in sets if is_clamped(node.value)} - clamped:
        clamped |= found
    casts = (x for x in expressions(region.body) if x.op == "cast" and x.type.kind == "float")
    return any(is_clamped(value.args[0]) for value in casts)


def _choices(region: Region) -> Iterator[tuple[Expr, ...]]:
    """The test and both sides of each select, and of each that LLVM may make of a branch."""
    yield from (value.args for value in expressions(region.body) if value.op == "select")
    yield from (choice[1:] for choice in _assigned_choices(region))


def _assigned_choices(region: Region) -> Iterator[tuple[Expr, ...]]:
    """Each place that a branch assigns, then the test and the place's value after either side."""
    for branch in (node for node, _ in nodes(region.body) if isinstance(node, Branch)):
        then, otherwise = (
            {node.target: node.value for node in side if isinstance(node, Set)}
            for side in (branch.then, branch.otherwise)
        )
        yield from ((x, branch.test, then.get(x, x), otherwise.get(x, x)) for x in then | otherwise)


def _adds_to(value: Expr, total: Expr) -> bool:
    """Whether it is the total, or that with something added. Neither makes -0 of another number."""
    if (value := _bare(value)).op == "select":
        return all(_adds_to(side, total) for side in value.args[1:])
    return value == _bare(total) or (value.op == "+" and _bare(total) in map(_bare, value.args))


def _bare(value: Expr) -> Expr:
    return _bare(value.args[0]) if value.op == "cast" and value.args[0].type.kind == "float" else value


def _is_zero(value: Expr) -> bool:
    return value.op == "const" and value.type.kind == "float" and not float.fromhex(str(value.value))
