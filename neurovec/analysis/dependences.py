"""Exact dependence tests between the accesses of a region, with isl."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Access, Branch, Loop, Region, Set, accesses, nodes, rebuild, scalar
from neurovec.analysis.scalars import owners
from neurovec.analysis.subscripts import delinearize
from neurovec.frontend.tree import INT, Expr
from neurovec.frontend.tree_types import MATHS
from neurovec.refusal import Reason, RefusedError

_MAX_ACCESSES = 300
_MAX_PAIRS = 5000
"""Each step of a search tests them all. This allows the 64 stores of an unrolled block of 8 by 8."""
_ERRNO = scalar("errno", INT)

_Group = list[tuple[Access, tuple[Polynomial, ...]]]
"""The accesses to one array or scalar, with their subscripts."""
_Domain = tuple[tuple[str, Polynomial, Polynomial], ...]
"""The counter and the bounds of each loop around an access."""


@dataclass(frozen=True)
class Conflict:
    """Two accesses to one array or scalar, of which one writes. Conditions name the first's counter `i` as
    `a_i`, and the second's as `b_i`."""

    first: Access
    second: Access
    subscripts: tuple[tuple[Polynomial, Polynomial], ...]

    @functools.cached_property
    def common(self) -> tuple[Loop, ...]:
        return tuple(
            a for a, b in zip(self.first.loops, self.second.loops, strict=False) if a.counter == b.counter
        )

    def exists(self, *conditions: str) -> bool:
        """Whether the two can touch one element in iterations that meet these conditions."""
        # Only the difference of two constants matters, so an unrolled body asks few distinct questions.
        subscripts = tuple((a - a.offset, b - a.offset) for a, b in self.subscripts)
        return _meet(subscripts, _domain(self.first.loops), _domain(self.second.loops), conditions)


class Dependences:
    def __init__(self, region: Region) -> None:
        self.assumptions: set[Polynomial] = set()
        """What the subscripts rest on."""
        self._owners = owners(region.body, region.outputs)
        groups: dict[object, dict[object, Access]] = {}
        for access in accesses(region.body):
            name = access.element.array if access.place.op == "element" else access.place.value
            groups.setdefault((access.place.op, name), {})[access.place, access.is_write, access.position] = (
                access
            )
        written = [
            group
            for group in (*(list(group.values()) for group in groups.values()), _errno_writes(region))
            if any(access.is_write for access in group)
        ]
        if sum(map(len, written)) > _MAX_ACCESSES:
            raise RefusedError(Reason.MANY_ACCESSES(limit=_MAX_ACCESSES))
        arrays = (group for group in written if group[0].place.op == "element")
        if sum(len(own) ** 2 - sum(not x.is_write for x in own) ** 2 for own in arrays) > _MAX_PAIRS:
            raise RefusedError(Reason.MANY_PAIRS(limit=_MAX_PAIRS))
        self._groups = [list(zip(group, self._subscripts(group), strict=True)) for group in written]

    def within(self, loop: Loop) -> Iterator[tuple[Conflict, list[str]]]:
        """Each ordered pair inside the loop, with the conditions for one iteration of the loops around it."""
        return _pairs(self._groups, loop)

    def carried_by(self, loop: Loop) -> Iterator[tuple[Conflict, list[str]]]:
        """The pairs whose first access may be in an earlier iteration of the loop than the second."""
        shared = (
            x for x in self._groups if loop.counter not in self._owners.get(str(x[0][0].place.value), ())
        )
        for conflict, outer in _pairs(shared, loop):
            if conflict.exists(*outer, earlier(loop)):
                yield conflict, [*outer, earlier(loop)]

    def _subscripts(self, group: Sequence[Access]) -> list[tuple[Polynomial, ...]]:
        if group[0].place.op == "element":
            return delinearize(group, self.assumptions)
        return [tuple(map(Polynomial.of, self._owners.get(str(group[0].place.value), ())))] * len(group)


def _pairs(groups: Iterable[_Group], loop: Loop) -> Iterator[tuple[Conflict, list[str]]]:
    for group in groups:
        inside = [pair for pair in group if any(x.counter == loop.counter for x in pair[0].loops)]
        for (first, mine), (second, theirs) in itertools.product(inside, repeat=2):
            if first.is_write or second.is_write:
                outer = itertools.takewhile(lambda x: x.counter != loop.counter, first.loops)
                yield (
                    Conflict(first, second, tuple(zip(mine, theirs, strict=True))),
                    [same(x) for x in outer],
                )


def _domain(loops: Sequence[Loop]) -> _Domain:
    return tuple((x.counter, x.lower, x.upper) for x in loops)


@functools.lru_cache(maxsize=20_000)
def _meet(
    subscripts: tuple[tuple[Polynomial, Polynomial], ...],
    first: _Domain,
    second: _Domain,
    conditions: tuple[str, ...],
) -> bool:
    mine, theirs = ({counter for counter, _, _ in domain} for domain in (first, second))
    constraints = [f"{_spelled(a, mine, 'a')} = {_spelled(b, theirs, 'b')}" for a, b in subscripts]
    for domain, counters, prefix in ((first, mine, "a"), (second, theirs, "b")):
        constraints += [
            f"{_spelled(lower, counters, prefix)} <= {prefix}_{counter} < {_spelled(upper, counters, prefix)}"
            for counter, lower, upper in domain
        ]
    return is_satisfiable(" and ".join(f"({text})" for text in (*constraints, *conditions)))


def same(loop: Loop) -> str:
    return f"a_{loop.counter} = b_{loop.counter}"


def earlier(loop: Loop) -> str:
    return f"a_{loop.counter} < b_{loop.counter}"


def later(loop: Loop) -> str:
    return f"a_{loop.counter} > b_{loop.counter}"


def isl_text(form: Polynomial, loops: Sequence[Loop], prefix: str) -> str:
    """A product of symbols is one parameter."""
    return _spelled(form, {loop.counter for loop in loops}, prefix)


def _spelled(form: Polynomial, counters: set[str], prefix: str) -> str:
    terms = (
        f"{factor}*{prefix if monomial[0] in counters else 'p'}_{'__'.join(monomial)}"
        if monomial
        else str(factor)
        for monomial, factor in form.terms
    )
    return " + ".join(terms) or "0"


@functools.lru_cache(maxsize=20_000)
def is_satisfiable(constraints: str) -> bool:
    import islpy  # It takes a tenth of a second, and most compiles have no nest.

    variables = ", ".join(sorted(set(re.findall(r"\b[abp]_\w+", constraints))))
    return not islpy.Set(f"{{ [{variables}] : {constraints or 'true'} }}").is_empty()


def errno_values(values: Iterable[Expr]) -> set[str]:
    """What the calls among these nodes may set errno to."""
    return {error for value in values if value.op == "call" for error in MATHS[str(value.value)]}


def _errno_writes(region: Region) -> list[Access]:
    """Calls must keep their order, unless all that fail leave the same value in errno."""

    def errors(value: Expr) -> set[str]:
        return errno_values(value.walk())

    values = [
        x.value if isinstance(x, Set) else x.test for x, _ in nodes(region.body) if not isinstance(x, Loop)
    ]
    if len(set[str]().union(*map(errors, values))) <= 1:
        return []

    def marked(node: Set | Branch | Loop) -> tuple[Set | Branch | Loop]:
        if isinstance(node, Set) and errors(node.value):
            return (Set(node.target, _ERRNO),)
        return (
            Branch(_ERRNO, node.then, node.otherwise)
            if isinstance(node, Branch) and errors(node.test)
            else node,
        )

    return [x._replace(is_write=True) for x in accesses(rebuild(region.body, marked)) if x.place is _ERRNO]


def is_implied(given: str, ways: Sequence[str]) -> bool:
    """Whether, for all parameters that meet `given`, some iteration meets one of `ways`."""
    import islpy

    def names(prefix: str) -> str:
        return ", ".join(sorted(set(re.findall(rf"\b{prefix}_\w+", " ".join([given, *ways])))))

    either = " or ".join(f"({way})" for way in ways) or "false"
    found = islpy.Set(f"[{names('p')}] -> {{ [{names('a')}] : {either} }}").params()
    return bool(islpy.Set(f"[{names('p')}] -> {{ : {given or 'true'} }}").is_subset(found))
