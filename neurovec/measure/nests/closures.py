"""Put a nest's own text in a closure for each schedule, right where it stands.

There it has the same types, macros and functions as the real one. Its function's variables become parameters,
so the harness can call it. A block does for C what a lambda does for C++.
"""

import bisect
import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from neurovec.codegen.inline import at_the_top, before_the_nest
from neurovec.edit.lines import line_start, line_starts, padding
from neurovec.edit.stored import pragma
from neurovec.frontend.tree import (
    ITERATOR,
    RESULT,
    THIS,
    CType,
    Expr,
    If,
    Variable,
    read,
    statements,
    values_in,
)
from neurovec.measure.nests.job import Enclosure, Original
from neurovec.measure.nests.sizes import length_of, rank
from neurovec.refusal import Reason, RefusedError
from neurovec.transform.schedule import Checked

MARK = "# neurovec closure "
"""The first statement of each is this comment in assembly, with its name."""
SETUP = "nv_setup"
INTEGER_SLOTS, FLOAT_SLOTS = 32, 8
"""As in harness.c. The first integer is the closure itself."""
_LARGEST_COPY = 4096
_RESULT_BYTES, _MOST_RESULTS = 16, 64
_DECLARATIONS = (
    b'extern char nv_results[] __asm__("nv_results");\nextern void *nv_globals[] __asm__("nv_globals");\n'
)


class Passing(enum.Enum):
    VALUE = enum.auto()
    ADDRESS = enum.auto()
    GLOBAL = enum.auto()
    """The closure names it itself, and the set-up tells the harness where it is."""


class Binding(NamedTuple):
    passing: Passing
    number: int
    """Its slot among the arguments, or among the globals."""


class Closures:
    """Raises RefusedError."""

    def __init__(self, original: Original, enclosure: Enclosure) -> None:
        self._original, self._site, self._tree = original, enclosure.site, enclosure.tree
        self._text, self._is_cxx = original.texts[original.file], original.unit.language == "c++"
        used = list(values_in(self._tree.body))
        self.has_this = read(THIS) in used
        self.bindings: dict[Variable | Expr, Binding] = {}
        """For each variable, and for each length of a variable-length array."""
        self._types: list[str] = []
        self._parameters: list[str] = []
        self._prologue: list[str] = []
        self._epilogue: list[str] = []
        self._globals: list[str] = []
        self._integers, self._floats = 1, INTEGER_SLOTS
        in_memory = {x.value for x in used if x.op == "address"}
        for variable in sorted(self._tree.declarations, key=lambda x: x.number):
            self._bind(variable, variable in in_memory or variable.type.kind in ("array", "record"))
        results = sorted((x for x in self._tree.live_out if x.name != RESULT), key=lambda x: x.number)
        self._epilogue += [
            f"__builtin_memcpy(nv_results + {_RESULT_BYTES * n}, (void *)&{x.name}, {min(x.type.size, 10)});"
            for n, x in enumerate(results)
        ]
        is_crowded = self._integers > INTEGER_SLOTS or self._floats > INTEGER_SLOTS + FLOAT_SLOTS
        if is_crowded or len(results) > _MOST_RESULTS or len(self._globals) > _MOST_RESULTS:
            raise RefusedError(Reason.MANY_VARIABLES())

    def texts(self, variants: Sequence[Checked | None]) -> tuple[bytes, bytes]:
        """A header to include first, and the nest's file. None stands for the nest as it is."""
        header, closures = [_DECLARATIONS], []
        for number, checked in enumerate(variants):
            change = pragma(checked.draft.clauses).encode() if checked and checked.draft.clauses else b""
            if checked and checked.draft.region and checked.guard:
                rewrite = f"neurovec_copy{number}", checked.draft.region, checked.guard
                header += [x[2] for x in at_the_top(*rewrite, self._original.file, "neurovec", b"")]
                change = before_the_nest(*rewrite, self._text, self._site.offset)[2]
            site = checked.draft.subject.site if checked else self._original.site
            closures.append(self._variant(symbol_of(number), change, site.offset))
        addresses = (
            f"nv_globals[{n}] = (void *)__builtin_addressof({x});" for n, x in enumerate(self._globals)
        )
        closures.append(self._closure(SETUP, "void", [], " ".join(addresses).encode()))
        # Within a test they are part of the nest's own statement, whatever stands before that.
        inserted = [
            b"if (__extension__({",
            *map(str.encode, self._types),
            *closures,
            b"!nv_globals[0]; })) {} else",
        ]
        at = self._site.offset
        return b"\n".join(dict.fromkeys(header)), self._text[:at] + b"\n".join(inserted) + self._from(
            at, len(self._text)
        )

    def _bind(self, variable: Variable, is_in_memory: bool) -> None:
        name, declaration = variable.name, self._tree.declarations[variable]
        type_, declarator, source = f"nv_type{len(self._types)}", name, f"__typeof__({name})"
        if is_in_memory and declaration.is_global:
            self.bindings[variable] = Binding(Passing.GLOBAL, len(self._globals))
            self._globals.append(name)
            return
        is_array, rows = variable.type.kind == "array", variable.type.element
        if is_in_memory and variable.type.kind == "pointer" and _is_variable_length(rows):
            raise RefusedError(Reason.OWN_ARRAY())
        if _is_variable_length(rows) or (is_array and not (self._is_cxx and variable.type.size)):
            source = f"__typeof__({'*' * (1 + rank(rows))}{name})"
            declarator = f"(*{'__restrict ' * is_array}{name}){''.join(self._dimensions(variable, rows))}"
        elif is_in_memory and self._is_cxx:
            declarator = f"&{'' if declaration.is_reference else '__restrict '}{name}"
        elif is_in_memory:  # C has no references, so it gets a copy, which escapes if the real one does.
            if variable.type.size > _LARGEST_COPY:
                raise RefusedError(Reason.LARGE_LOCAL(name=name, limit=_LARGEST_COPY))
            declarator = f"*nv_{name}"
            self._prologue.append(f"{type_} {name} = {declarator};")
            self._prologue += [f'__asm__ volatile("" : : "r"(&{name}) : "memory");'] * declaration.escapes
            self._epilogue.append(f"__builtin_memcpy((void *)nv_{name}, &{name}, sizeof {name});")
        elif (
            variable.type.kind == "pointer"
            and variable.type.name != ITERATOR
            and not declaration.is_parameter
        ):
            source = (
                f"__typeof__({'+' if self._is_cxx else '(void)0, '}{name})"  # LLVM ignores its `restrict`.
            )
        elif variable.type.size > 8:
            raise RefusedError(Reason.UNKNOWN_TYPE(type=variable.type.name))
        self._types.append(f"typedef {source} {type_};")
        passing = Passing.ADDRESS if is_in_memory else Passing.VALUE
        self._pass(
            variable, passing, f"{type_} {declarator}", not is_in_memory and variable.type.kind == "float"
        )

    def _dimensions(self, variable: Variable, array: CType | None) -> Iterator[str]:
        while array and array.kind == "array" and array.element:
            if array.size:
                yield f"[{array.size // array.element.size}]"
            else:
                name = f"nv_length{self._integers}"
                self._pass(length_of(variable, rank(array)), Passing.VALUE, f"long {name}", False)
                yield f"[{name}]"
            array = array.element

    def _pass(self, key: Variable | Expr, passing: Passing, parameter: str, is_float: bool) -> None:
        self.bindings[key] = Binding(passing, self._floats if is_float else self._integers)
        self._floats, self._integers = self._floats + is_float, self._integers + (not is_float)
        self._parameters.append(parameter)

    def _variant(self, name: str, change: bytes, changed: int) -> bytes:
        jumps = {x.jump for x in statements(self._tree.body) if isinstance(x, If)}
        labels = [f"{jump.removeprefix('goto ')}:;" for jump in sorted(jumps) if jump.startswith("goto ")]
        result = next((x.type for x in self._tree.live_out if x.name == RESULT), None)
        after = [";", *labels, *self._epilogue, "return 0;" if result else ""]
        nest = (
            self._from(self._site.offset, changed)
            + b"\n"
            + change
            + self._from(changed, self._site.end_offset)
        )
        body = " ".join(self._prologue).encode() + nest + " ".join(after).encode()
        return self._closure(
            name, (result.name or "const void *") if result else "void", self._parameters, body
        )

    def _closure(self, name: str, result: str, parameters: Sequence[str], body: bytes) -> bytes:
        listed, mark = ", ".join(parameters) or "void", f'{{ __asm__ volatile("{MARK}{name}");'
        if not self._is_cxx:
            return f"nv_globals[0] = (void *)^{result}({listed}) {mark}".encode() + body + b"};"
        head = f"auto {name} = [{'this' * self.has_this}]({listed}) -> {result} {mark}"
        return (
            head.encode() + body + f"}}; auto volatile {name}_used = &decltype({name})::operator();".encode()
        )

    def _from(self, start: int, end: int) -> bytes:
        """Part of the file, at its own line and column, so that remarks name the same places."""
        line = bisect.bisect_right(line_starts(self._text), start)
        return (
            b"\n#line %d\n" % line
            + padding(self._text[line_start(self._text, start) : start])
            + self._text[start:end]
        )


def symbol_of(number: int) -> str:
    return f"nv_variant{number}"


def _is_variable_length(type_: CType | None) -> bool:
    return type_ is not None and type_.kind == "array" and not type_.size
