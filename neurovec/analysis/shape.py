"""What it takes to run a nest on made-up data: its trip counts, and the memory that it touches.

Unlike a region, a shape allows subscripts that come from data. Nothing that keeps results rests on it.
"""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from neurovec.analysis import bounds
from neurovec.analysis.affine import Normalizer
from neurovec.analysis.polynomial import ZERO, Polynomial
from neurovec.analysis.region import Access, Set, accesses, chains, scalar
from neurovec.analysis.subscripts import delinearize
from neurovec.frontend.tree import Assign, CType, Expr, Field, Tree
from neurovec.refusal import Reason, RefusedError


class Extent(NamedTuple):
    """In bytes: the first and the last place, and how far apart places lie. That is 0 if there is one."""

    first: Polynomial
    last: Polynomial
    stride: int


class Reference(NamedTuple):
    base: Expr
    """A pointer, as it is computed where the nest stands."""
    type: CType
    elements: Extent
    rows: Extent | None
    """The row pointers that it goes through, from its base."""
    is_indirect: bool
    """Data add to its subscript."""
    is_written: bool = False

    @property
    def room(self) -> int | None:
        """The bytes from its base to the end of a declared array or object."""
        is_open = isinstance(field := self.base.value, Field) and field.may_be_cut_short
        is_declared = self.base.op in ("address", "member") and not is_open and not self.rows
        return (is_declared and self.base.type.element and self.base.type.element.size) or None


@dataclass(frozen=True)
class Shape:
    chains: list[tuple[Polynomial, ...]]
    """For each innermost loop, the most trips of the loops around it, and then its own."""
    references: list[Reference]
    needs: set[Polynomial]
    """Each must be at least zero."""
    layout: set[Polynomial]
    """If these are too, the rows of a flat array lie apart."""
    strides: set[str]
    """The symbols that multiply an innermost counter."""
    symbols: Mapping[str, Expr]
    derived: Mapping[str, tuple[Polynomial, int]]


def shape_of(tree: Tree) -> Shape:
    """Raises RefusedError."""
    return _Reader(tree).shape()


class _Reader(Normalizer):
    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._references: list[tuple[Expr, Reference]] = []
        self._written: set[Expr] = set()
        self._strides: set[str] = set()

    def shape(self) -> Shape:
        body, layout = self._block(self._tree.body), set[Polynomial]()
        trips = [
            tuple(bounds.greatest(x.trips, own[:n], set()) for n, x in enumerate(own)) for own in chains(body)
        ]
        if not trips:
            raise RefusedError(Reason.NO_EFFECT())
        by_array: dict[str, list[Access]] = {}
        for access in (x for x in accesses(body) if x.place.op == "element"):
            by_array.setdefault(access.element.array, []).append(access)
        for own in by_array.values():
            with contextlib.suppress(RefusedError):
                delinearize(own, layout)
        references = list(
            dict.fromkeys(x._replace(is_written=load in self._written) for load, x in self._references)
        )
        needs = set(self._assumptions)
        for x in references:
            needs |= {x.elements.first, -x.elements.last + (x.room - x.type.size)} if x.room else set()
        forms = [*needs, *layout, *(count for chain in trips for count in chain)]
        forms += [end for x in references for own in filter(None, (x.elements, x.rows)) for end in own[:2]]
        symbols, derived = self._invariants.integers({name for form in forms for name in form.names})
        # An access under a condition may seem to leave its array.
        needs, layout = ({x for x in own if x.constant is None} for own in (needs, layout))
        return Shape(trips, references, needs, layout, self._strides & symbols.keys(), symbols, derived)

    def _assignment(self, statement: Assign) -> Set:
        self._written.add(statement.target)
        return super()._assignment(statement)

    def _element(self, load: Expr) -> Expr:
        if load.type.kind in ("int", "float"):
            self._references.append((load, self._reference(load)))
            with contextlib.suppress(RefusedError):
                return super()._element(load)
            return scalar("indirect", load.type)
        return super()._element(load)

    def _reference(self, load: Expr) -> Reference:
        pointer, offset, stride = load.args[0], ZERO, 0
        while not (address := self._values.form(pointer)) or not (base := self._values.base(address.form)):
            if isinstance(pointer.value, Field):
                offset += pointer.value.offset
            elif pointer.op == "offset" and pointer.type.element:
                stride = math.gcd(stride, pointer.type.element.size or load.type.size)
                self._data(pointer.args[1])
            elif pointer.op not in ("cast", "storage"):
                raise RefusedError(Reason.CHANGING_POINTERS())
            pointer = pointer.args[0]
        elements, rows = self._extent(address.form - base + offset, stride), None
        if self._loops:
            self._strides |= address.form.coefficient(self._loops[-1].counter).names
        if base in self._values.rows:
            base, offset, _ = self._values.rows[base]
            rows = self._extent(offset, 0)
        return Reference(self._invariants.pointer(base), load.type, elements, rows, bool(stride))

    def _extent(self, offset: Polynomial, stride: int) -> Extent:
        first, last = (end(offset, self._loops, set()) for end in (bounds.least, bounds.greatest))
        return Extent(first, last, math.gcd(stride, *(factor for names, factor in offset.terms if names)))
