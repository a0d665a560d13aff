"""Describe a loop to the model. It counts the trace, not the text, to see through macros and calls."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from neurovec.analysis.estimates import Estimate, Stream
from neurovec.embeddings.description import ALIASED_BYTES, Description, MachineCode
from neurovec.frontend.machine import COMPARISONS
from neurovec.frontend.nest import Nest
from neurovec.frontend.values import Value, Variable, unconverted
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.target import Target

_LARGEST_GROUP = 8
"""LLVM turns strides of up to this many elements into wide accesses and shuffles."""
_OPERATIONS = {
    **dict.fromkeys(("+", "-", "negate"), "add"),
    **dict.fromkeys(("&", "|", "^", "~", "!", "&&", "||", "all", "copysign"), "logic"),
    **dict.fromkeys(("<<", ">>"), "shift"),
    **dict.fromkeys(("/", "%", "sqrt"), "divide"),
    **dict.fromkeys(("*", "fma"), "multiply"),
    **dict.fromkeys(("min", "max", "fmin", "fmax"), "minmax"),
    **dict.fromkeys(COMPARISONS, "compare"),
    **{name: name for name in ("select", "abs", "round", "bitcount", "bswap")},
}
_FEWEST_TRIPS = 16
_STRIDED = ("small stride", "large stride", "group with gaps")


class Outline(NamedTuple):
    """The part of a description that takes no compile."""

    counts: dict[str, float | int | bool]
    narrowest: int
    widest: int
    largest_stride: int
    trip_count: int | None


def outline(nest: Nest) -> Outline:
    assert nest.trace is not None
    tally = _OperationCounts(estimate := Estimate(nest.trace))
    tally.counts["nested"] = nest.depth > 1
    return Outline(
        {name: count for name, count in tally.counts.items() if count},
        min(tally.sizes, default=4),
        max(tally.sizes, default=4),
        tally.largest_stride,
        estimate.trip_count(),
    )


def often_gains(loop: Outline | Description, is_vectorized: bool) -> bool:
    """Whether a hint is worth two compiles. These are a fifth of all loops, and get most of the hints.

    LLVM takes too few lanes for bytes that are widened, and vectorizes strides that it should leave alone.
    """
    has_float_sum = any(name.startswith("reduction float") for name in loop.counts)
    is_misjudged = loop.narrowest == 1 < loop.widest or any(x.endswith(_STRIDED) for x in loop.counts)
    return (loop.trip_count or 0) >= _FEWEST_TRIPS or has_float_sum or (is_vectorized and is_misjudged)


def describe(nest: Nest, language: str, target: Target, llvm: Factors, code: MachineCode) -> Description:
    from neurovec.embeddings.paths import path_contexts  # Most of the wrapper's compiles need no tree-sitter.
    from neurovec.frontend.syntax import parse_nest

    assert target.isa is not None
    contexts, inner_contexts = path_contexts(*parse_nest(nest.text, nest.offset_in_text, language))
    return Description(
        contexts=contexts,
        inner_contexts=inner_contexts,
        **outline(nest)._asdict(),
        isa=target.isa.name,
        vector_bytes=target.isa.vector_bits // 8,
        llvm_width=llvm.width,
        llvm_interleave=llvm.interleave,
        code=code,
    )


class _OperationCounts:
    def __init__(self, estimate: Estimate) -> None:
        self.counts: Counter[str] = Counter()
        self.sizes: set[int] = set()
        self.largest_stride = 1
        self._estimate = estimate
        self._keys: dict[Value, int] = {}
        self._numbers: dict[object, int] = {}
        streams = [stream for stream in estimate.streams if not stream.is_private]
        self._count_accesses(streams)
        carried = {key: end for key, end in estimate.trace.end.items() if key not in estimate.steps}
        results = [stream.access.value for stream in estimate.streams if stream.access.is_store]
        results += [guard for stream in streams if stream.access.is_store for guard in stream.access.guards]
        for value in self._varying([*results, *carried.values()]):
            self._count_operation(value)
        for variable, end in carried.items():
            self._count_carried(variable, end)

    def _count_accesses(self, streams: list[Stream]) -> None:
        alike: dict[tuple[bool, object], list[Stream]] = {}
        place: object
        for stream in streams:
            place = frozenset(stream.address.items()) if stream.address else self._key(stream.access.address)
            alike.setdefault((stream.access.is_store, place), []).append(stream)
        distinct = [same[0] for same in alike.values()]
        always = {place for (_, place), same in alike.items() if not all(twin.access.guards for twin in same)}
        for (is_store, place), same in alike.items():
            stream, verb = same[0], "store" if is_store else "load"
            pattern = self._pattern(stream, distinct)
            self.counts[f"{verb} {pattern}"] += 1
            if pattern == "fixed" and not is_store:
                continue
            size = min(8, 1 << (max(stream.size, 1).bit_length() - 1))
            self.sizes.add(size)
            spread = "together" if pattern in ("contiguous", "reversed") else "apart"
            self.counts[f"{verb} {size} bytes {spread}"] += 1
            self.counts[f"{verb} float"] += stream.access.value.type.kind == "float"
            if all(twin.access.guards for twin in same) and (is_store or place not in always):
                # Stores on both sides of a branch can become one store of a selected value.
                self.counts[f"guarded {verb} {'on several paths' if same[1:] else spread}"] += 1
                self.counts[f"guarded narrow {verb}"] += size < 4
            self.counts["update in place"] += is_store and (False, place) in alike
        stores = [stream for stream in distinct if stream.access.is_store]
        pairs = [(a, b) for a in stores for b in distinct if a is not b and a.may_cross_iterations(b)]
        checked = {
            frozenset((a.variable or a, b.variable or b)) for a, b in pairs if a.distance_to(b) is None
        }
        self.counts["alias checks"] = len(checked)
        self.counts["known dependence"] = any(a.distance_to(b) is not None for a, b in pairs)

    def _pattern(self, stream: Stream, streams: list[Stream]) -> str:
        stride, size = stream.stride, stream.size
        if stride is None:
            return "indexed" if stream.address is None else "unknown stride"
        if abs(stride) <= size:
            return "fixed" if stride == 0 else "contiguous" if stride > 0 else "reversed"
        if abs(stride) > _LARGEST_GROUP * size:
            self.counts["aliased stride"] += stride % ALIASED_BYTES == 0
            return "large stride"
        self.largest_stride = max(self.largest_stride, abs(stride) // size)
        siblings = (other for other in streams if other.access.is_store == stream.access.is_store)
        offsets = {gap % abs(stride) for other in siblings if (gap := stream.distance_to(other)) is not None}
        if len(offsets) * size >= abs(stride):
            return "full group"
        return "group with gaps" if len(offsets) > 1 else "small stride"

    def _varying(self, results: list[Value]) -> Iterator[Value]:
        """Each distinct operation that has to be done in every lane."""
        seen, pending = set(), list(results)
        while pending:
            value = pending.pop()
            if self._key(value) in seen or self._estimate.is_invariant(value):
                continue
            seen.add(self._key(value))
            yield value
            if value.op != "load" or self._estimate.form(value.args[0]) is None:
                pending += value.args

    def _count_operation(self, value: Value) -> None:
        if value.op == "carried" and value.info in self._estimate.steps:
            self.counts["counter as data"] += 1
        elif value.op == "convert":
            source, target = value.args[0].type, value.type
            if (source.kind == "float") != (target.kind == "float"):
                whole = source if target.kind == "float" else target
                awkward = whole.size == 8 or (whole.size == 4 and not whole.signed)
                self.counts[f"{source.kind} to {target.kind}{' wide or unsigned' * awkward}"] += 1
            elif source.size != target.size:
                self.counts[
                    f"{'widen' if source.size < target.size else 'narrow'} {target.kind} to {target.size}"
                ] += 1
        elif name := _OPERATIONS.get(value.op):
            operand = value.args[-1] if name in ("compare", "select") else value
            if name == "select" and self._is_minmax(value):
                name = "minmax"
                self.counts[f"compare {_class(operand)}"] -= self.counts[f"compare {_class(operand)}"] > 0
            elif name == "select" and self._estimate.is_invariant(value.args[0]):
                name = "invariant select"
            elif name in ("divide", "multiply") and any(
                arg.op == "const" for arg in value.args[name == "divide" :]
            ):
                name += " by constant"
            elif name == "shift" and not self._estimate.is_invariant(value.args[1]):
                name = "varying shift"
            self.counts[f"{name} {_class(operand)}"] += 1
            self.counts["operations"] += 1

    def _count_carried(self, variable: Variable, end: Value) -> None:
        inputs = self._varying([end])
        if any(value.op == "carried" and value.info is variable for value in inputs):
            while end.op == "convert":
                end = end.args[0]
            how = "minmax" if self._is_minmax(end) else "guarded" if end.op == "select" else "plain"
            self.counts[f"reduction {how}"] += 1
            self.counts[f"reduction {variable.type.kind} {variable.type.size}"] += 1
            self.sizes.add(min(8, variable.type.size))
        else:
            users = (arg for value in self._keys for arg in value.args)
            self.counts["recurrence"] += any(arg.op == "carried" and arg.info is variable for arg in users)

    def _is_minmax(self, value: Value) -> bool:
        if value.op != "select" or value.args[0].op not in COMPARISONS:
            return _OPERATIONS.get(value.op) == "minmax"
        compared, chosen = (
            {self._key(unconverted(arg)) for arg in args} for args in (value.args[0].args, value.args[1:])
        )
        return compared == chosen

    def _key(self, value: Value) -> int:
        """The same number for values that are computed in the same way."""
        if value not in self._keys:
            shape = (value.op, value.info, value.type if value.args else None, *map(self._key, value.args))
            self._keys[value] = self._numbers.setdefault(shape, len(self._numbers))
        return self._keys[value]


def _class(value: Value) -> str:
    return "float" if value.type.kind == "float" else "int64" if value.type.size == 8 else "int"
