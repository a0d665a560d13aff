"""Spell a lone loop's minima and maxima as plain tests, and give up at run time where that would differ."""

from dataclasses import replace

from neurovec.analysis.region import DECLINE, Body, Branch, Node, Region, Set, accesses, stores
from neurovec.frontend.tree import INT, Expr, const

_RELATIONS = {"fmax": ">", "fmaxf": ">", "fmin": "<", "fminf": "<"}


def with_plain_extremes(region: Region) -> Region:
    """For x86, whose `fmax` passes over any NaN. Giving up takes no store back, so there must be none."""
    loop = region.root
    if not region.is_lone or loop not in region.body or stores(region.body):
        return region
    body, before, after = list[Node](), list[Node](), list[Node]()
    for position, node in enumerate(loop.body):
        others = {access.place for access in accesses(loop.body[:position] + loop.body[position + 1 :])}
        if isinstance(node, Set) and (plain := _without_call(node)) and node.target not in others:
            # `fmax` replaces a NaN, and may pick either zero.
            before.append(_declining("!=", node.target, node.target, node.line))
            after.append(_declining("==", node.target, const(0, node.target.type), node.line))
            body.append(plain)
        elif (pair := _least_else_greatest(node)) and others.isdisjoint(pair):
            assert isinstance(node, Branch)
            # From `least <= greatest` on, no value passes both tests.
            before.append(_declining(">", *pair, node.line))
            body += [replace(node, otherwise=()), *node.otherwise]
        else:
            body.append(node)
    has_exit = any(isinstance(node, Branch) and node.exit for node in loop.body)
    return (
        region
        if has_exit
        else region.replacing(loop.counter, *before, replace(loop, body=tuple(body)), *after)
    )


def _declining(relation: str, left: Expr, right: Expr, line: int) -> Branch:
    return Branch(Expr(relation, INT, (left, right)), (), (), line, exit=DECLINE)


def _without_call(node: Set) -> Set | None:
    """`best = fmax(best, key)`."""
    value, best = node.value, node.target
    keys = [operand for operand in value.args if operand != best]
    if value.op != "call" or value.value not in _RELATIONS or len(keys) != 1 or best in keys[0].walk():
        return None
    test = Expr(_RELATIONS[str(value.value)], INT, (keys[0], best))
    return replace(node, value=Expr("select", best.type, (test, keys[0], best)))


def _least_else_greatest(node: Node) -> tuple[Expr, Expr] | None:
    """The two of `if (key < least) least = key; else if (key > greatest) greatest = key;`, either way."""
    match node:
        case Branch(first, one, (Branch(second, other, (), exit=None),), exit=None) if {
            first.op,
            second.op,
        } == {"<", ">"}:
            (key, best), (same, rival) = first.args, second.args
            if key == same and _only_takes(one, best, key, rival) and _only_takes(other, rival, key, best):
                return (best, rival) if first.op == "<" else (rival, best)
    return None


def _only_takes(side: Body, best: Expr, key: Expr, rival: Expr) -> bool:
    written = [access.place for access in accesses(side) if access.is_write]
    takes = [node for node in side if isinstance(node, Set) and (node.target, node.value) == (best, key)]
    return (
        bool(takes) and written.count(best) == 1 and not any(x == rival or x in key.walk() for x in written)
    )
