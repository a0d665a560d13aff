"""What must be checked at run time before a rewritten region may stand in for the source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from neurovec.analysis import bounds
from neurovec.analysis.dependences import Dependences, is_implied, isl_text
from neurovec.analysis.polynomial import ONE, Monomial, Polynomial
from neurovec.analysis.region import Access, Loop, Region, Set, accesses, loops, nodes
from neurovec.frontend.tree import LONG
from neurovec.refusal import Reason, RefusedError

_ROOM = 1 << 56
"""No sum in the guard or in a subscript may pass this, which leaves room for the size of an element."""


class Span(NamedTuple):
    """From the least of some polynomials to the greatest of others, both included."""

    first: tuple[Polynomial, ...]
    last: tuple[Polynomial, ...]


class Footprint(NamedTuple):
    elements: Span
    rows: Span | None
    is_written: bool


@dataclass(frozen=True)
class Guard:
    limits: Mapping[Monomial, int]
    """Checked first, so that nothing after it overflows: the most that each product of symbols may be."""
    assumptions: tuple[Polynomial, ...]
    """Each must be at least zero."""
    footprints: Mapping[str, Footprint]
    """No written array may overlap another, or a load that was hoisted."""


def guard_for(region: Region, assumptions: Iterable[Polynomial]) -> Guard:
    """Refuses a region whose guard could never pass."""
    needs = {*region.assumptions, *assumptions}
    by_array: dict[str, list[Access]] = {}
    for access in accesses(region.body):
        if access.place.op == "element":
            by_array.setdefault(access.element.array, []).append(access)
    footprints = {}
    for name, own in by_array.items():
        rows = _span([(x.element.row, x) for x in own if x.element.row is not None], needs)
        elements = _span([(access.element.index, access) for access in own], needs)
        footprints[name] = Footprint(elements, rows if rows.first else None, any(x.is_write for x in own))
    if region.setting.threads:
        needs |= _check_parallel(region)
    kept = _simplified(needs, region)
    for name, footprint in footprints.items():
        address = region.arrays[name].address
        if footprint.is_written and any(
            x.address == address for x in region.arrays.values() if x is not region.arrays[name]
        ):
            raise RefusedError(Reason.MIXED_TYPES(name=name))
        if footprint.rows:
            _check_rows_are_read(footprint.rows, by_array[name], kept, region)
    written = {region.arrays[name].address for name, x in footprints.items() if x.is_written}
    if not written.isdisjoint(load.args[0] for load in region.hoisted):
        raise RefusedError(Reason.NEVER_HOLDS())
    return Guard(_limits(region, kept), kept, footprints)


def _check_parallel(region: Region) -> set[Polynomial]:
    """Threads share out the blocks of its outermost loop. Gives what their independence rests on."""
    root, dependences = region.root, Dependences(region)
    if region.body != (root,) or root.block == 1 or any(True for _ in dependences.carried_by(root)):
        raise RefusedError(Reason.PARALLEL_LOOP())
    return dependences.assumptions


def _span(indices: list[tuple[Polynomial, Access]], needs: set[Polynomial]) -> Span:
    first = _least_offsets(bounds.least(index, access.loops, needs) for index, access in indices)
    last = _least_offsets(bounds.least(-index, access.loops, needs) for index, access in indices)
    return Span(first, tuple(-bound for bound in last))


def _least_offsets(forms: Iterable[Polynomial]) -> tuple[Polynomial, ...]:
    """Of those that differ by a constant, the least."""
    offsets: dict[Polynomial, int] = {}
    for form in forms:
        offsets[form - form.offset] = min(offsets.get(form - form.offset, form.offset), form.offset)
    return tuple(form + offset for form, offset in sorted(offsets.items()))


def _simplified(needs: set[Polynomial], region: Region) -> tuple[Polynomial, ...]:
    """Without those that follow from the symbols' types and from their lower bounds."""
    distinct = _least_offsets(needs)
    # The limits come from the needs that are kept, so they can't be a reason to drop one.
    ranges = {x: (value.type if value.type.size < 8 else LONG).limits for x, value in region.symbols.items()}
    ranges |= dict.fromkeys(region.derived, (-_ROOM, _ROOM))
    floors = {
        x: name
        for x in distinct
        for name in x.names
        if x - x.offset == Polynomial.of(name) and -x.offset > ranges[name][0]
    }
    ranges |= {name: (-need.offset, ranges[name][1]) for need, name in floors.items()}
    kept = []
    for need in distinct:
        low, high = _interval(need, ranges)
        if high < 0:
            raise RefusedError(Reason.NEVER_HOLDS())
        kept += [need] * (low < 0 or need in floors)
    return tuple(sorted(kept, key=lambda need: (need.degree, len(need.terms))))


def _interval(form: Polynomial, ranges: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    low = high = 0
    for monomial, factor in form.terms:
        ends = [factor]
        for name in monomial:
            ends = [end * limit for end in ends for limit in ranges[name]]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _limits(region: Region, needs: tuple[Polynomial, ...]) -> dict[Monomial, int]:
    sizes = [bounds.magnitude(form, ()) for form in (*needs, *(x for x, _ in region.derived.values()))]
    for node, around in nodes(region.body):
        if isinstance(node, Loop):
            sizes.append(bounds.magnitude(Polynomial.of(node.counter), (*around, node)))
            continue
        parts = (*node.target.walk(), *node.value.walk()) if isinstance(node, Set) else node.test.walk()
        for value in (part.value for part in parts if part.op in ("element", "polynomial")):
            forms = [value] if isinstance(value, Polynomial) else filter(None, value[1:])  # type: ignore[index]
            sizes += [bounds.magnitude(form, around) for form in forms]
    derived = [{name: bounds.magnitude(x, ()) + ONE} for name, (x, _) in reversed([*region.derived.items()])]
    weight, monomials = 1, set[Monomial]()
    for size in set(sizes):
        for bound in derived:
            size = size.substitute(bound)
        weight = max(weight, sum(factor for monomial, factor in size.terms if monomial))
        monomials.update(monomial for monomial, _ in size.terms if monomial)
        if size.offset > _ROOM:
            raise RefusedError(Reason.NEVER_HOLDS())
    limit = 1 << (_ROOM // weight).bit_length() - 1

    def is_covered(monomial: Monomial) -> bool:
        is_narrow = not monomial[1:] and 1 << 8 * region.symbols[monomial[0]].type.size <= limit
        return is_narrow or any(
            x != monomial and all(monomial.count(y) <= x.count(y) for y in monomial) for x in monomials
        )

    return {monomial: limit for monomial in sorted(monomials) if not is_covered(monomial)}


def _check_rows_are_read(
    rows: Span, own: list[Access], needs: tuple[Polynomial, ...], region: Region
) -> None:
    """The guard reads all row pointers of the span, so the source must read one at each end, or beyond."""
    known = [*needs, *(x.trips - 1 for x in loops(region.body) if x.always_runs)]
    given = " and ".join(f"{isl_text(need, (), '')} >= 0" for need in known)
    for relation, ends in (("<=", rows.first), (">=", rows.last)):
        for end in ends:
            ways = []
            for access in (x for x in own if not x.is_conditional and x.element.row is not None):
                spell = [
                    isl_text(form, access.loops, "a") for x in access.loops for form in (x.lower, x.upper)
                ]
                domain = [
                    f"{a} <= a_{x.counter} < {b}"
                    for x, a, b in zip(access.loops, spell[::2], spell[1::2], strict=True)
                ]
                row = isl_text(access.element.row or Polynomial(), access.loops, "a")
                ways.append(" and ".join([*domain, f"{row} {relation} {isl_text(end, (), '')}"]))
            counters = {x.counter for x in loops(region.body)}
            if not all(
                x.element.row is None or x.element.row.is_affine_in(counters) for x in own
            ) or not is_implied(given, ways):
                raise RefusedError(Reason.CONDITIONAL_ROWS())
