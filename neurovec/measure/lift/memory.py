"""Give a loop's accesses buffers: one for each base address, sized from what the loop does to it."""

from dataclasses import dataclass, field, replace

from neurovec.analysis.estimates import Estimate, Stream
from neurovec.analysis.trace_forms import Polynomial
from neurovec.frontend.values import Type, Value, reachable
from neurovec.loop_gen.kernel import MAX_TRIP_COUNT, MAX_WINDOW, Buffer
from neurovec.loop_gen.terms import RANGES
from neurovec.measure.lift import LiftError
from neurovec.measure.lift.outer import OuterLoops
from neurovec.measure.lift.ranges import Range, whole_range
from neurovec.refusal import Reason

UNKNOWN_STRIDE = 3
"""In elements. Half of the calls use 1 instead, for which LLVM may have a version of its own."""
_MAX_BYTES = 8 << 20
_MAX_SLIDING_STRIDE = 64
_MARGIN = 256
_WIDEST_PASS = 64


def c_type(type_: Type) -> str:
    if type_.kind == "float":
        return "float" if type_.size == 4 else "double"
    if type_.kind != "int" or type_.size > 8:
        raise LiftError(Reason.OBJECTS_IN_KERNEL() if type_.kind == "record" else Reason.POINTERS_IN_KERNEL())
    return f"{'u' * (not type_.signed)}int{8 * type_.size}_t"


@dataclass(frozen=True)
class Place:
    """An address: a region's base, a constant, a step for each iteration, and parts that depend on data."""

    offset: int
    stride: int | None
    """None if it isn't a constant."""
    varying: tuple[Value, ...] = ()
    outer_strides: tuple[int | None, ...] = ()
    """One for each outer loop."""


@dataclass(eq=False)
class Region:
    name: str
    places: dict[Stream, Place] = field(default_factory=dict)

    @property
    def is_written(self) -> bool:
        return any(stream.access.is_store for stream in self.places)

    @property
    def is_private(self) -> bool:
        return next(iter(self.places)).is_private

    @property
    def runs_into_its_neighbour(self) -> bool:
        """Whether a long loop would run from one array of a struct into another, which LLVM rules out."""
        moving = [(stream, place) for stream, place in self.places.items() if place.stride]
        return any(
            store.access.is_store
            and store.access.value.type.kind != other.access.value.type.kind
            and here.stride == there.stride
            and here.offset != there.offset
            and (here.offset - there.offset) % (here.stride or 1) == 0
            and abs(here.offset - there.offset) < abs(here.stride or 0) * _WIDEST_PASS
            for store, here in moving
            for other, there in moving
        )

    @property
    def item_size(self) -> int:
        """The bytes in one item of a row whose length is unknown."""
        return max(max(abs(place.stride or 0), stream.size) for stream, place in self.places.items())

    @property
    def element(self) -> Type:
        """Random integers would make wild floats, so a struct with any float is filled with floats."""
        types = (stream.access.value.type for stream in self.places)
        return max(types, key=lambda type_: (type_.kind == "float", -type_.size))


class Memory:
    def __init__(self, estimate: Estimate, streams: list[Stream], outer: OuterLoops) -> None:
        self._estimate, self._outer = estimate, outer
        by_base: dict[object, Region] = {}
        self.region_of: dict[Stream, Region] = {}
        for stream in streams:
            base, place = self._split(stream)
            region = by_base.setdefault(base, Region(f"p{len(by_base)}"))
            region.places[stream], self.region_of[stream] = place, region
        self.regions = list(by_base.values())
        if any(region.runs_into_its_neighbour for region in self.regions):
            raise LiftError(Reason.SHORT_ARRAYS())
        places = [place for region in self.regions for place in region.places.values()]
        if not all(any(s != 0 for s in own) for own in zip(*(p.outer_strides for p in places), strict=True)):
            raise LiftError(Reason.OUTER_MOVES_NOTHING())
        self._indices = reachable(part for place in places for part in place.varying)
        accesses = (stream.access for stream in streams)
        values = reachable(value for access in accesses for value in (access.value, *access.guards))
        values |= reachable(estimate.trace.end.values())
        self._divisors = reachable(value.args[-1] for value in values if value.op in ("/", "%", "sqrt"))
        self._shifts = reachable(value.args[1] for value in values if value.op in ("<<", ">>"))

    def is_alone(self, region: Region) -> bool:
        """Whether the source tells LLVM that no other region's store or load overlaps this one."""
        others = (stream for stream, owner in self.region_of.items() if owner is not region)
        pairs = ((mine, theirs) for theirs in others for mine in region.places)
        return not any((a.access.is_store or b.access.is_store) and a.may_alias(b) for a, b in pairs)

    def values(self, region: Region) -> tuple[float, float]:
        """The range that its data is drawn from: small where it indexes, divides or shifts."""
        loads = {stream.access.value for stream in region.places if not stream.access.is_store}
        is_float = region.element.kind == "float"
        if all(place.stride == 0 and not place.varying for place in region.places.values()):
            return (0.5, 1.5) if is_float else (1, 7)
        for users, small in ((self._shifts, (1, 7)), (self._divisors, (1, 100)), (self._indices, (0, 127))):
            if not loads.isdisjoint(users):
                return (0.25, 1) if is_float else small
        return RANGES[c_type(region.element)]

    def load_range(self, stream: Stream) -> Range:
        region, type_ = self.region_of[stream], stream.access.value.type
        if region.is_written or region.is_private or type_ != region.element:
            return whole_range(type_)
        low, high = self.values(region)
        return int(low // 1), -int(-high // 1)

    def buffer(self, region: Region, reach: dict[Stream, Range]) -> tuple[Buffer, str]:
        """Its buffer and the argument that points into it. `reach` holds the range of each varying part."""
        strides = [
            UNKNOWN_STRIDE * s.size if p.stride is None else p.stride for s, p in region.places.items()
        ]
        starts, ends = [], []
        for stream, place in region.places.items():
            parts = reach.get(stream, (0, 0)), self._outer.reach(place.outer_strides, region.item_size)
            starts.append(place.offset + sum(low for low, _ in parts))
            ends.append(place.offset + sum(high for _, high in parts) + stream.size)
        trips = min(self._estimate.trip_count() or MAX_TRIP_COUNT, MAX_TRIP_COUNT)
        slide = max(map(abs, strides)) if 0 < max(map(abs, strides)) <= _MAX_SLIDING_STRIDE else 0
        start = -(min(0, *starts) + min(0, *strides) * trips) // _MARGIN * _MARGIN + _MARGIN
        size = start + max(0, *ends) + max(0, *strides) * trips + slide * MAX_WINDOW + _MARGIN
        if size > _MAX_BYTES:
            raise LiftError(Reason.INDEX_OUT_OF_RANGE() if reach else Reason.LARGE_STRIDE())
        element, name = region.element, f"nv_{region.name}"
        buffer = Buffer(name, c_type(element), size // element.size, *self.values(region), region.is_written)
        return buffer, f"(char *){name} + {start} + at * {slide}"

    def _split(self, stream: Stream) -> tuple[object, Place]:
        if stream.address is not None:
            return self._placed(stream, [stream.address], Place(0, stream.stride))
        address, varying, fixed = stream.access.address, [], []
        while (form := self._estimate.form(address)) is None or not self._estimate.is_invariant(address):
            if address.op == "offset":
                part = (
                    self._estimate.form(address.args[1])
                    if self._estimate.is_invariant(address.args[1])
                    else None
                )
                varying += [address.args[1]] * (part is None)
                fixed += [part] if part else []
            elif address.op != "convert" or address.args[0].type.kind != "pointer":
                raise LiftError(Reason.CHANGING_POINTERS())
            address = address.args[0]
        return self._placed(stream, [form, *fixed], Place(0, 0, tuple(varying)))

    def _placed(self, stream: Stream, parts: list[Polynomial], place: Place) -> tuple[object, Place]:
        items = [item for part in parts for item in part.items()]
        base = frozenset(item for item in items if item[0] and self._outer.counters.isdisjoint(item[0]))
        offset = sum(part.get((), 0) for part in parts)
        return base, replace(place, offset=offset, outer_strides=self._outer.strides(stream, items))
