"""Find the running minima and maxima of a loop, with what is noted at each, such as its position."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis.region import (
    Body,
    Branch,
    Loop,
    Node,
    Set,
    accesses,
    assigned_scalars,
    map_values,
    storage,
)
from neurovec.frontend.tree import OPPOSITES, Expr

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Extreme(NamedTuple):
    """`if (key relation best) { best = key; notes }`."""

    best: Expr
    key: Expr
    relation: str
    notes: Body = ()
    takes_nan: bool = False
    """The source tests for the opposite, so it takes a NaN, and anything after one."""


def extremes(loop: Loop, shared: set[Expr]) -> dict[int, Extreme] | None:
    """By position in the body. None unless the places that iterations share serve for nothing else."""
    found, definitions, others = {}, dict[Expr, Expr](), list[Node]()
    for position, node in enumerate(loop.body):
        own = _written((node,))
        if not set(assigned_scalars((node,))).isdisjoint(assigned_scalars(loop.body[:position])):
            return None
        if shared.isdisjoint(own):
            others.append(node)
            # A store in between could change what a definition has loaded.
            stored = _storages(own)
            definitions = {x: y for x, y in definitions.items() if stored.isdisjoint(_storages(y.walk()))}
            if isinstance(node, Set) and node.target.op == "scalar":
                definitions[node.target] = _resolved(node.value, definitions)
        elif (extreme := _extreme(node, definitions, shared)) and shared.issuperset(
            set(own) & set(_read(loop.body[position + 1 :]))
        ):
            found[position] = extreme
        else:
            return None
    noted = [x for position in found for x in _written((loop.body[position],)) if x in shared]
    uses = [*others, *(x for own in found.values() for x in (Set(own.best, own.key), *own.notes))]
    is_apart = len(noted) == len(set(noted)) and shared.isdisjoint(_read(tuple(uses)))
    return found if is_apart else None


def without_copies(body: Body, shared: set[Expr]) -> Body:
    """A call such as `max(best, x)` hides the pattern behind the copies of its arguments and its result."""
    for position, node in enumerate(body):
        if not isinstance(node, Set) or node.target.op != "scalar" or node.target in shared:
            continue
        before, rest, copy = body[:position], body[position + 1 :], node.target
        if copy in _written(rest):
            continue
        if node.value in shared:
            end = next(
                (at for at, x in enumerate(rest) if _storages(_written((x,))) & {storage(node.value)}), 0
            )
            last = rest[end] if rest else None
            later = (*(last.then + last.otherwise if isinstance(last, Branch) else ()), *rest[end + 1 :])
            if copy not in _read(later):
                return without_copies(before + _with(rest, copy, node.value), shared)
        if rest and isinstance(rest[0], Set) and rest[0].value == copy and copy not in _read(rest[1:]):
            return without_copies((*before, replace(rest[0], value=node.value), *rest[1:]), shared)
    return body


def _with(body: Body, old: Expr, new: Expr) -> Body:
    return map_values(body, lambda value, _: new if value == old else value)


def _written(body: Body) -> list[Expr]:
    return [access.place for access in accesses(body) if access.is_write]


def _read(body: Body) -> list[Expr]:
    return [access.place for access in accesses(body) if not access.is_write]


def _storages(places: Iterable[Expr]) -> set[object]:
    return {storage(place) for place in places if place.op in ("scalar", "element")}


def _extreme(node: Node, definitions: dict[Expr, Expr], shared: set[Expr]) -> Extreme | None:
    if isinstance(node, Set) and node.value.op == "select":
        test, then, otherwise = node.value.args
        is_negated = then == node.target
        taken, kept = (otherwise, then) if is_negated else (then, otherwise)
        sets: Body = (Set(node.target, taken),) if kept == node.target else ()
    elif isinstance(node, Branch) and not node.otherwise and not node.exit:
        test, is_negated, sets = node.test, False, node.then
    else:
        return None
    while test.op == "!=" and test.args[1].value == 0 and _narrowest(test.args[0]).op in _MIRRORED:
        test = _narrowest(test.args[0])
    plain, temporaries = list[Set](), dict[Expr, Expr]()
    for part in sets:
        if not isinstance(part, Set) or (part.target not in shared and part.target.op != "scalar"):
            return None
        if part.target in shared:
            plain.append(replace(part, value=_resolved(part.value, temporaries)))
        elif any(x.op == "root" for x in part.value.walk()):  # Unused, it would still set errno.
            return None
        else:
            temporaries[part.target] = _resolved(part.value, temporaries)
    if test.op not in _MIRRORED:
        return None
    for (key, best), relation in ((test.args, test.op), (test.args[::-1], _MIRRORED[test.op])):
        for update in plain:
            own_key, own_best = _narrowest(_resolved(key, definitions)), _narrowest(best)
            if update.target == own_best and _narrowest(_resolved(update.value, definitions)) == own_key:
                if not _holds_all_of(own_best, own_key):
                    return None
                notes = tuple(x for x in plain if x is not update)
                relation = OPPOSITES[relation] if is_negated else relation
                return Extreme(
                    update.target, update.value, relation, notes, is_negated and key.type.kind == "float"
                )
    return None


def _resolved(value: Expr, definitions: dict[Expr, Expr]) -> Expr:
    def operand(part: Expr) -> Expr:
        found = _resolved(part, definitions)
        may_fuse = part in definitions and found.type.kind == "float" and found.op in ("*", "negate")
        return Expr("apart", found.type, (found,)) if may_fuse and value.op in ("+", "-", "negate") else found

    return definitions.get(value) or replace(value, args=tuple(map(operand, value.args)))


def _narrowest(value: Expr) -> Expr:
    """Without the conversions that keep every value, and so every comparison."""
    if value.op != "cast":
        return value
    inner = _narrowest(value.args[0])
    return inner if _holds_all_of(value, inner) else value


def _holds_all_of(wide: Expr, narrow: Expr) -> bool:
    one, other = wide.type, narrow.type
    if "float" in (one.kind, other.kind):
        return one.kind == other.kind and one.size >= other.size
    return one.limits[0] <= other.limits[0] and one.limits[1] >= other.limits[1]
