"""Write the function that checks a region's guard, and runs the region if it passes."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from neurovec.analysis.guard import Guard, Span
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import Region
from neurovec.codegen.body import Line, Writer, write_body
from neurovec.codegen.scalars import operand
from neurovec.codegen.size_tests import iterations
from neurovec.frontend.tree import Expr

ROWS_APART = "neurovec_rows_apart"


class _Range(NamedTuple):
    """The bytes that an array or a hoisted load covers, in each of its rows if it has any."""

    start: str
    end: str
    is_written: bool
    rows: tuple[str, str] | None = None
    """The address of the first row pointer, and their number."""


@functools.cache
def rows_helper() -> str:
    return Path(__file__).with_name("rows.h").read_text()


def write_function(name: str, region: Region, guard: Guard, prefix: str) -> list[Line]:
    """It returns 0, having changed nothing, if the guard fails. `prefix` starts all the names in it."""
    writer = Writer(region, prefix)
    _write_arithmetic_checks(writer, guard)
    _write_overlap_checks(writer, guard)
    for output in sorted(region.outputs):
        writer.add(f"{region.scalars[output].name} {writer.name(output)} = *{writer.name(output)}_at_;")
    # Or LLVM might fold what the caller has just stored into a multiply-add.
    writer.add('__asm__ __volatile__("" ::: "memory");')
    write_body(writer)
    for output in sorted(region.outputs):
        writer.add(f"*{writer.name(output)}_at_ = {writer.name(output)};")
    writer.add("return 1;")
    bits = max((8 * type_.size * width for type_, width in writer.vector_types.values()), default=0)
    attributes = "noinline" + ", min_vector_width(512)" * (bits >= 512)
    line, parameters = region.root.line, ", ".join(_parameters(writer, guard)) or "void"
    types = [
        Line(
            f"typedef {type_.name} {spelled} __attribute__((ext_vector_type({width}), aligned(1)));", 1, line
        )
        for spelled, (type_, width) in writer.vector_types.items()
    ]
    header = f"__attribute__(({attributes})) static int {name}({parameters}) {{"
    return [Line(header, 0, line), *types, *writer.lines, Line("}", 0, line)]


def pointer_type(region: Region, guard: Guard, array: str) -> str:
    element, _, has_rows = region.arrays[array]
    return f"{'const ' * (not guard.footprints[array].is_written)}{element.name} *{'const *' * has_rows}"


def _parameters(writer: Writer, guard: Guard) -> list[str]:
    region, name = writer.region, writer.name

    def scalar(input_: str, value: Expr) -> str:
        """The source may use it only under a condition, and leave it unset otherwise."""
        return f"{value.type.name} {name(input_)}{' __attribute__((maybe_undef))' * (value.op != 'variable')}"

    return [
        *(f"{pointer_type(region, guard, array)}__restrict {name(array)}" for array in region.arrays),
        *(f"long {name(symbol)}" for symbol in region.symbols),
        *(
            f"{value.type.name} *{name(x)}_at_" if x in region.outputs else scalar(x, value)
            for x, value in region.inputs.items()
        ),
        *(f"const void *{name(f'hoisted{number}_')}" for number in range(len(region.hoisted))),
    ]


def _write_arithmetic_checks(writer: Writer, guard: Guard) -> None:
    def size(symbol: str) -> str:
        return f"(1 + __builtin_fabs((double){writer.name(symbol)}))"

    for monomial, limit in guard.limits.items():
        writer.add(f"if ({' * '.join(map(size, monomial))} > {limit}.0) return 0;")
    for name, (dividend, divisor) in writer.region.derived.items():
        text = writer.index(dividend)
        writer.add(
            f"const long {writer.name(name)} = {text if divisor == 1 else f'{operand(text)} / {divisor}'};"
        )
    for need in guard.assumptions:
        larger = Polynomial(tuple(term for term in need.terms if term[1] > 0))
        writer.add(f"if ({writer.index(larger)} < {writer.index(larger - need)}) return 0;")


def _write_overlap_checks(writer: Writer, guard: Guard) -> None:
    region, ranges = writer.region, []

    def local(stem: str, text: str) -> str:
        writer.add(f"const long {(name := writer.new_name(stem))} = {text};")
        return name

    def ends(span: Span, size: int) -> tuple[str, str]:
        def extreme(forms: Sequence[Polynomial], relation: str) -> str:
            text, *others = (writer.index(form * size) for form in forms)
            for other in others:
                text = local("end", f"{text} {relation} {other} ? {text} : {other}")
            return text

        return extreme(span.first, "<"), extreme([last + 1 for last in span.last], ">")

    def covered(address: str, start: str, end: str, is_written: bool = False) -> _Range:
        first, last = (f"(long){address}{'' if x == '0' else f' + {operand(x)}'}" for x in (start, end))
        return _Range(local("start", first), local("end", last), is_written)

    footprints = guard.footprints
    if not any(x.is_written for x in footprints.values()) or not (
        len(footprints) > 1 or region.hoisted or any(x.rows for x in footprints.values())
    ):
        return
    for array, footprint in footprints.items():
        name, span = writer.name(array), ends(footprint.elements, region.arrays[array].element.size)
        if footprint.rows is None:
            ranges.append(covered(name, *span, footprint.is_written))
        else:
            table = covered(name, *ends(footprint.rows, 8))
            rows = f"(const void *){table.start}", f"({table.end} - {table.start}) / 8"
            ranges += [table, _Range(*span, footprint.is_written, rows)]
    for number, load in enumerate(region.hoisted):
        ranges.append(covered(writer.name(f"hoisted{number}_"), "0", str(load.type.size)))
    pairs = [pair for pair in itertools.combinations(ranges, 2) if pair[0].is_written or pair[1].is_written]
    for one, other in (pair for pair in pairs if not (pair[0].rows or pair[1].rows)):
        writer.add(f"if ({one.start} < {other.end} && {other.start} < {one.end}) return 0;")
    work = " * ".join(f"(double){operand(writer.index(trips))}" for trips in iterations(region))
    for one in (x for x in ranges if x.rows and x.is_written):
        writer.add(f"if (!{ROWS_APART}({_as_rows(one)}, 0, 0, 0, 0, {work})) return 0;")
    for one, other in (pair for pair in pairs if pair[0].rows or pair[1].rows):
        writer.add(f"if (!{ROWS_APART}({_as_rows(one)}, {_as_rows(other)}, {work})) return 0;")


def _as_rows(covered: _Range) -> str:
    if covered.rows:
        return ", ".join((*covered.rows, covered.start, covered.end))
    return f"&{covered.start}, 1, 0, {covered.end} - {covered.start}"
