"""Make a program of a whole nest and its rewrites, with sizes that its guard accepts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from neurovec.analysis import bounds
from neurovec.analysis.guard import Guard, Span
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Array, Branch, Loop, Node, Region, loops, nodes, rebuild
from neurovec.codegen.call import write_test
from neurovec.codegen.function import HAS_AVX2, ROWS_APART, helper, write_function
from neurovec.frontend.tree import LONG, VOID, CType, Expr, Setting, Variable, pointer_to, read
from neurovec.measure.lift import LiftError
from neurovec.refusal import Reason

Variant = tuple[Region, Guard]

_TRIPS = {1: (300, 4000), 2: (100, 500), 3: (52, 150), 4: (20, 36)}
"""Of a loop of unknown length, in a small scenario and in a larger one, by how many such loops are nested."""
_DEEP_TRIPS = (9, 17)
_MOST_ITERATIONS = 2e9
_MOST_BYTES = 1 << 28
_REPAIRS = 200
SCENARIOS = 2


class _Buffer(NamedTuple):
    """Its fields are those of `struct nv_buffer`. `start` is the first index that is used."""

    size: int
    is_float: bool
    is_written: bool
    start: int = 0
    length: int = 1
    first_row: int = 0
    rows: int = 0


def nest_program(variants: Sequence[Variant]) -> str:
    """C for nest_harness.c. The first variant is the nest as it is written. Raises LiftError."""
    variants = [(_in_the_harness(region), guard) for region, guard in variants]
    region, guard = variants[0]
    lines = [
        f"struct nv_buffer {{ long {', '.join(_Buffer._fields)}; char *address; }};",
        f"static struct nv_buffer nv_buffers[{len(region.arrays) + len(region.inputs) or 1}];",
        f"static volatile long nv_symbols[{len(region.symbols) + 1}];",
        "static char nv_hoisted[16];",
        helper(ROWS_APART),
        helper(HAS_AVX2) if any(x.is_wide for x, _ in variants) else "",
    ]
    for number, variant in enumerate(variants):
        lines += [line.text for line in write_function(f"nv_nest{number}", *variant, "v_")]
        test = write_test(f"nv_nest{number}", _on_buffers(variant[0], region), variant[1])
        lines.append(f"static int nv_variant{number}(void) {{ return {test}; }}")
    names = ", ".join(f"nv_variant{number}" for number in range(len(variants)))
    lines += [
        f"static int (*const nv_variants[])(void) = {{{names}}};",
        "static void nv_use_scenario(int n) {",
    ]
    for scenario in range(SCENARIOS):
        values = _symbols(variants, scenario)
        buffers = [_buffer(array, guard, name, values) for name, array in region.arrays.items()]
        buffers += [_Buffer(x.type.size, x.type.kind == "float", True) for x in region.inputs.values()]
        if sum(x.size * x.length * max(1, x.rows) for x in buffers) > _MOST_BYTES:
            raise LiftError(Reason.LARGE_ARRAYS())
        lines.append(f"if (n == {scenario}) {{")
        lines += [f"nv_symbols[{number}] = {values[name]};" for number, name in enumerate(region.symbols)]
        for number, buffer in enumerate(buffers):
            lines.append(
                f"nv_buffers[{number}] = (struct nv_buffer){{{', '.join(str(int(x)) for x in buffer)}}};"
            )
        lines.append("}")
    return "\n".join([*lines, "}", '#include "nest_harness.c"', ""])


def _in_the_harness(region: Region) -> Region:
    """There, row pointers lie side by side, and nothing follows the nest."""

    def stays(node: Node) -> tuple[Node]:
        return (
            replace(node, exit=node.exit._replace(jump="break"))
            if isinstance(node, Branch) and node.exit and node.exit.jump
            else node,
        )

    arrays = {name: array._replace(row_step=min(1, array.row_step)) for name, array in region.arrays.items()}
    return replace(region, body=rebuild(region.body, stays), arrays=arrays, setting=Setting())


def _on_buffers(region: Region, source: Region) -> Region:
    """The region, as if it stood where all that it uses is the harness's."""

    def named(text: str, type_: CType) -> Expr:
        return read(Variable(text, type_, 0))

    addresses = {x: f"nv_buffers[{n}].address" for n, x in enumerate([*source.arrays, *source.inputs])}
    symbols = {name: named(f"nv_symbols[{number}]", LONG) for number, name in enumerate(source.symbols)}
    hoisted = (named("nv_hoisted", pointer_to(VOID)),)
    return replace(
        region,
        arrays={x: y._replace(address=named(addresses[x], y.address.type)) for x, y in region.arrays.items()},
        symbols={name: symbols[name] for name in region.symbols},
        inputs={x: named(f"(*({y.type.name} *){addresses[x]})", y.type) for x, y in region.inputs.items()},
        entry_tests=(),
        hoisted=tuple(replace(load, args=hoisted) for load in region.hoisted),
    )


def _buffer(array: Array, guard: Guard, name: str, values: Mapping[str, int]) -> _Buffer:
    def extent(span: Span) -> tuple[int, int]:
        first = min(_value(form, values) for form in span.first)
        return first, max(1, max(_value(form, values) for form in span.last) + 1 - first)

    elements, rows, is_written = guard.footprints[name]
    kind = array.element.size, array.element.kind == "float", is_written
    return _Buffer(*kind, *extent(elements), *(extent(rows) if rows else (0, 0)))


def _symbols(variants: Sequence[Variant], scenario: int) -> dict[str, int]:
    """Values that give each loop about the usual length, raised until every guard's assumptions hold."""
    region = variants[0][0]
    arounds = [around for _, around in nodes(region.body)]
    depth = max(sum(loop.trips.constant is None for loop in around) for around in arounds)
    usual = _TRIPS.get(1 if region.is_lone else max(2, depth), _DEEP_TRIPS)[scenario]
    longest = [[_longest(loop, around[:number]) for number, loop in enumerate(around)] for around in arounds]
    wishes = [x - usual for own in longest for x in own if x.constant is None]
    needs = [need for _, guard in variants for need in guard.assumptions]
    needs += [x.trips - x.fewest_trips for y, _ in variants for x in loops(y.body) if x.always_runs]
    for wanted in ([*needs, *wishes], needs):
        if (values := _solved(region, wanted, 1 if wanted is not needs else usual)) is not None:
            if max(math.prod(max(1, _value(x, values)) for x in own) for own in longest) > _MOST_ITERATIONS:
                raise LiftError(Reason.RUNS_TOO_LONG())
            return values
    raise LiftError(Reason.NO_SIZES())


def _longest(loop: Loop, around: tuple[Loop, ...]) -> Polynomial:
    return bounds.greatest(loop.trips, around, set())


def _solved(region: Region, needs: Sequence[Polynomial], start: int) -> dict[str, int] | None:
    values = dict.fromkeys(region.symbols, start)

    def completed(symbols: Mapping[str, int]) -> dict[str, int]:
        known = dict(symbols)
        for name, (dividend, divisor) in region.derived.items():
            known[name] = math.trunc(_value(dividend, known) / divisor)
        return known

    for _ in range(_REPAIRS):
        known = completed(values)
        if (need := next((x for x in needs if _value(x, known) < 0), None)) is None:
            return known
        # A derived symbol rises in steps, so the slope is taken over many.
        slopes = {
            name: (_value(need, completed(values | {name: value + 64})) - _value(need, known)) / 64
            for name, value in values.items()
        }
        if not slopes or slopes[steepest := max(slopes, key=slopes.__getitem__)] <= 0:
            return None
        values[steepest] += math.ceil(-_value(need, known) / slopes[steepest])
    return None


def _value(form: Polynomial, values: Mapping[str, int]) -> int:
    return sum(factor * math.prod(values[name] for name in monomial) for monomial, factor in form.terms)
