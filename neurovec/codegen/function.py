"""Write the function that checks a region's guard, and runs the region if it passes."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from neurovec.analysis.guard import Guard, Span
from neurovec.analysis.polynomial import Polynomial
from neurovec.analysis.region import DECLINE, Branch, Form, Node, Region, assigned_scalars, stores
from neurovec.analysis.region_risks import needs_default_modes
from neurovec.codegen import tiles
from neurovec.codegen.body import write_body
from neurovec.codegen.scalars import operand
from neurovec.codegen.size_tests import iterations
from neurovec.codegen.writer import Line, Writer
from neurovec.frontend.environment import HAS_OTHER_MODES
from neurovec.frontend.tree import const

ROWS_APART, HAS_AVX2 = "neurovec_rows_apart", "neurovec_has_avx2"
_NOT_KEPT = "__attribute__((noescape)) "
"""Or the address of a caller's struct would escape, and its loops would reload it after every store."""
_KEEPS_REGISTERS = (
    "#if __clang_major__ >= 19 && defined(__x86_64__)",
    "__attribute__((preserve_most))",
    "#endif",
)
"""The caller then saves none on its way to the source's loop. An older clang would lose the result."""
_SAVES_A_REGISTER = (_KEEPS_REGISTERS[0], '__asm__ __volatile__("" ::: "rcx");', "#endif")
"""If such a function saves none, LLVM may realign its stack by popping into one that the caller relies on."""
_HEAD_TRIPS = 16
_HELPER_FILES = {ROWS_APART: "rows.h", HAS_AVX2: "avx2.h"}


class _Range(NamedTuple):
    """The bytes that an array or a hoisted load covers, in each of its rows if it has any."""

    start: str
    end: str
    is_written: bool
    rows: tuple[str, str, str] | None = None
    """The address of the first row pointer, the step to the next, and their number."""


@functools.cache
def helper(name: str) -> str:
    return Path(__file__).with_name(_HELPER_FILES[name]).read_text()


def helpers(region: Region) -> list[str]:
    """The names of those that the function and its call need."""
    return [ROWS_APART] * any(x.row_step for x in region.arrays.values()) + [HAS_AVX2] * region.is_wide


def write_function(name: str, region: Region, guard: Guard, prefix: str) -> list[Line]:
    """It returns 0, having changed nothing, if the guard fails. `prefix` starts all the names in it."""
    writer = Writer(region, prefix)
    if tiles.size_test(region, writer):
        return _with_and_without_tiles(name, region, guard, prefix)
    _write_mode_check(writer)
    _write_arithmetic_checks(writer, guard)
    _write_overlap_checks(writer, guard)
    part = _write_threads(name, writer, guard) if region.setting.threads else []
    if not part:
        _write_region(writer)
    if not has_head(region):
        return part + _function(name, writer, guard)
    return _function(f"{name}_rest", writer, guard) + _head(name, region, guard, prefix)


def _with_and_without_tiles(name: str, region: Region, guard: Guard, prefix: str) -> list[Line]:
    """Small sizes keep a function of their own. Run as one tile, they would be up to a quarter slower."""
    large, small = Writer(region, prefix), Writer(tiles.without_tiles(region), prefix)
    _write_mode_check(small)
    for writer in (large, small):
        _write_arithmetic_checks(writer, guard)
        if writer is small:
            call = f"{name}_tiled({_arguments(writer, guard)})"
            writer.add(f"if ({tiles.size_test(region, writer)}) return {call};")
        _write_overlap_checks(writer, guard)
        _write_region(writer)
    return _function(f"{name}_tiled", large, guard) + _function(name, small, guard)


def has_head(region: Region) -> bool:
    """Whether it is a search that stores nothing before it starts."""
    if region.root.form is not Form.SEARCH or region.root not in region.body:
        return False
    return not stores(region.body[: region.body.index(region.root)])


def _head(name: str, region: Region, guard: Guard, prefix: str) -> list[Line]:
    """Most searches end within a few elements, so those are tried in the caller, before any call."""

    def declining(node: Node) -> Node:
        """A store waits for the test of overlap, so the source's loop makes it."""
        if isinstance(node, Branch) and stores(node.then):
            return replace(node, then=(), exit=DECLINE)
        return node

    root = region.root
    head = replace(root, upper=root.lower + _HEAD_TRIPS, lanes=1, copies=1, form=Form.LANES)
    before = region.body[: region.body.index(root)]
    # In the caller, the elements may have another type, such as an enum, and stores of that must be seen.
    types = {x.element.name: f"{name}_{x.element.name.replace(' ', '_')}" for x in region.arrays.values()}
    arrays = {
        array: x._replace(element=x.element._replace(name=types[x.element.name]))
        for array, x in region.arrays.items()
    }
    writer = Writer(replace(region, is_wide=False, arrays=arrays), prefix)
    _write_arithmetic_checks(writer, guard)
    writer.add(f"if ({writer.index(root.trips)} < {_HEAD_TRIPS}) return 0;")
    _write_outputs(writer)
    # The rest starts over, so it must get what `for (key *= 2, i = 0; ...` was given.
    changed = [x for x in assigned_scalars(before) if x in region.inputs and x not in region.outputs]
    given = {x: writer.new_name("given") for x in changed}
    for input_, copy in given.items():
        writer.add(f"const {region.scalars[input_].name} {copy} = {writer.name(input_)};")
    write_body(writer, (*before, replace(head, body=tuple(map(declining, head.body)))))
    for input_, copy in given.items():
        writer.add(f"{writer.name(input_)} = {copy};")
    call = f"{name}_rest({_arguments(writer, guard)})"
    writer.add(f"return {f'{HAS_AVX2}() ? {call} : 0' if region.is_wide else call};")
    aliases = [Line(f"typedef {x} __attribute__((may_alias)) {y};", 0, root.line) for x, y in types.items()]
    return aliases + _function(name, writer, guard, "always_inline")


def _write_outputs(writer: Writer) -> None:
    for output in sorted(writer.region.outputs):
        writer.add(
            f"{writer.region.scalars[output].name} {writer.name(output)} = *{writer.name(output)}_at_;"
        )


def _write_region(writer: Writer) -> None:
    _write_outputs(writer)
    # Or LLVM might fold what the caller has just stored into a multiply-add.
    writer.add('__asm__ __volatile__("" ::: "memory");')
    write_body(writer, writer.region.body)
    writer.finish()


def _write_threads(name: str, writer: Writer, guard: Guard) -> list[Line]:
    """Share out the blocks of the outermost loop. Gives the function that runs one."""
    region, root = writer.region, writer.region.root
    block = replace(root, lower=Polynomial.of("first_"), upper=Polynomial.of("last_"))
    numbers = dict.fromkeys([*region.symbols, *region.derived, "first_", "last_"], const(0))
    part = Writer(replace(region, body=(block,), symbols=numbers, hoisted=()), writer.prefix)
    _write_region(part)
    first, last, upper = writer.name("first_"), writer.name("last_"), writer.index(root.upper)
    writer.declarations['extern int neurovec_threads(void) __asm__("omp_get_max_threads");'] = None
    # With fewer blocks than threads, the source's loop keeps more of them busy.
    writer.add(f"if ({operand(writer.index(root.trips))} / {root.block} < neurovec_threads()) return 0;")
    writer.add(f"#pragma omp parallel for schedule({region.setting.threads})")
    with writer.block(
        f"for (long {first} = {writer.index(root.lower)}; {first} < {upper}; {first} += {root.block})"
    ):
        writer.add(
            f"const long {last} = {first} + {root.block} < {upper} ? {first} + {root.block} : {upper};"
        )
        writer.add(
            f"{name}_block({', '.join(map(writer.name, [*region.arrays, *numbers, *region.inputs]))});"
        )
    writer.finish()
    return _function(f"{name}_block", part, guard)


def _function(name: str, writer: Writer, guard: Guard, inlining: str = "noinline") -> list[Line]:
    bits = max((8 * type_.size * width for type_, width in writer.vector_types.values()), default=0)
    attributes = (
        inlining + ', target("avx2")' * writer.region.is_wide + ", min_vector_width(512)" * (bits >= 512)
    )
    line, parameters = writer.region.root.line, ", ".join(_parameters(writer, guard)) or "void"
    types = [
        f"typedef {type_.name} {spelled} __attribute__((ext_vector_type({width}), aligned(1)));"
        for spelled, (type_, width) in writer.vector_types.items()
    ]
    header = f"__attribute__(({attributes})) static int {name}({parameters}) {{"
    declarations = [Line(text, 1, line) for text in (*types, *writer.declarations)]
    keeps = [Line(text, 0, line) for text in _KEEPS_REGISTERS] * (inlining == "noinline")
    saves = [Line(text, 1, line) for text in _SAVES_A_REGISTER] * bool(keeps)
    return [*keeps, Line(header, 0, line), *declarations, *saves, *writer.lines, Line("}", 0, line)]


def pointer_type(region: Region, guard: Guard, array: str) -> str:
    element, has_rows = region.arrays[array].element, bool(region.arrays[array].row_step)
    return f"{'const ' * (not guard.footprints[array].is_written)}{element.name} *{'const *' * has_rows}"


def _parameters(writer: Writer, guard: Guard) -> list[str]:
    region, name = writer.region, writer.name
    return [
        *(f"{_NOT_KEPT}{pointer_type(region, guard, x)}__restrict {name(x)}" for x in region.arrays),
        *(f"long {name(symbol)}" for symbol in region.symbols),
        *(
            f"{value.type.name} *{name(x)}_at_" if x in region.outputs else f"{value.type.name} {name(x)}"
            for x, value in region.inputs.items()
        ),
        *(f"{_NOT_KEPT}const void *{name(f'hoisted{number}_')}" for number in range(len(region.hoisted))),
    ]


def _arguments(writer: Writer, guard: Guard) -> str:
    """To pass its own parameters on."""
    names = (x.rpartition(" ")[2].lstrip("*") for x in _parameters(writer, guard))
    return ", ".join(names)


def _write_mode_check(writer: Writer) -> None:
    """Any file may have called `feenableexcept` or `fesetround`. Only x86 is tested."""
    if needs_default_modes(writer.region) and not writer.region.has_ordered_sums:
        writer.add(f"if ({HAS_OTHER_MODES}) return 0;")


def _write_arithmetic_checks(writer: Writer, guard: Guard) -> None:
    def size(symbol: str) -> str:
        return f"(1 + __builtin_fabs((double){writer.name(symbol)}))"

    for monomial, limit in guard.limits.items():
        if monomial[1:]:
            writer.add(f"if ({' * '.join(map(size, monomial))} > {limit}.0) return 0;")
        else:
            writer.add(
                f"if ((unsigned long){writer.name(monomial[0])} + {limit - 1} > {2 * limit - 2}) return 0;"
            )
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
            step = region.arrays[array].row_step
            table = covered(name, *ends(footprint.rows, 8 * step))
            rows = f"(const void *){table.start}", str(step), f"({table.end} - {table.start}) / {8 * step}"
            ranges += [table, _Range(*span, footprint.is_written, rows)]
    for number, load in enumerate(region.hoisted):
        ranges.append(covered(writer.name(f"hoisted{number}_"), "0", str(load.type.size)))
    pairs = [pair for pair in itertools.combinations(ranges, 2) if pair[0].is_written or pair[1].is_written]
    for one, other in (pair for pair in pairs if not (pair[0].rows or pair[1].rows)):
        writer.add(f"if ({one.start} < {other.end} && {other.start} < {one.end}) return 0;")
    work = " * ".join(f"(double){operand(writer.index(trips))}" for trips in iterations(region))
    for one in (x for x in ranges if x.rows and x.is_written):
        writer.add(f"if (!{ROWS_APART}({_as_rows(one)}, 0, 0, 0, 0, 0, {work})) return 0;")
    for one, other in (pair for pair in pairs if pair[0].rows or pair[1].rows):
        writer.add(f"if (!{ROWS_APART}({_as_rows(one)}, {_as_rows(other)}, {work})) return 0;")


def _as_rows(covered: _Range) -> str:
    if covered.rows:
        return ", ".join((*covered.rows, covered.start, covered.end))
    return f"&{covered.start}, 1, 1, 0, {covered.end} - {covered.start}"
