"""Write a rewritten nest as code for the user's own file, where it must hold for any later build."""

import re
import textwrap
from collections.abc import Sequence

from neurovec.analysis.guard import Guard
from neurovec.analysis.region import Region
from neurovec.analysis.region_risks import uses_fp
from neurovec.codegen.call import write_test
from neurovec.codegen.function import helper, helpers, write_function
from neurovec.toolchain.clang import SUPPORTED
from neurovec.toolchain.target import InstructionSet

SWITCH = "NEUROVEC_OFF"
"""A build defines this to run the source's own nests."""

_COLUMNS = 110
_SKIP = "/* neurovec: skip */"
"""Keeps the wrapper off the loops of a copy."""
_QUIET = ("clang diagnostic push", 'clang diagnostic ignored "-Weverything"')
_TYPE_WORDS = ("float", "double", "int", "long", "short")
_PIN_MACROS = {
    "NEUROVEC_IS": ["#define NEUROVEC_IS(value, ...) _Generic(value, __VA_ARGS__: 1, default: 0)"],
    "NEUROVEC_SPELLS": [
        "#define NEUROVEC_TEXT(...) #__VA_ARGS__",
        "#define NEUROVEC_SPELLS(text, ...) (__builtin_strcmp(text, NEUROVEC_TEXT(__VA_ARGS__)) == 0)",
    ],
}
SPELLING_MACRO = _PIN_MACROS["NEUROVEC_SPELLS"][0]


def function_lines(name: str, region: Region, guard: Guard, indent: str) -> list[str]:
    """The function alone, in the user's own names."""
    lines = []
    for line in write_function(name, region, guard, ""):
        margin = "" if line.text.startswith("#") else indent * line.depth
        lines += _wrapped(line.text, margin, indent) if margin or not line.depth else [line.text]
    return lines


def write_copy(
    macro: str, region: Region, guard: Guard, isa: InstructionSet, pins: Sequence[str], indent: str
) -> list[str]:
    """An `#if` that is left open. Before the nest, `macro` makes it the `else` of a call.

    `pins` are constant expressions that are true while the nest means what it meant when it was copied.
    """
    name = function_name(macro)
    code = function_lines(name, region, guard, indent)
    call = write_test(name, region, guard)
    for shared in helpers(region):  # Each copy has its own, so that any can be removed.
        own = f"{name}{shared.removeprefix('neurovec')}"
        lines = [
            re.sub(r"^(  )+", lambda x: indent * (len(x[0]) // 2), x) for x in helper(shared).splitlines()
        ]
        code, call = [line.replace(shared, own) for line in (*lines, _SKIP, *code)], call.replace(shared, own)
    macros = []
    for helper_name, definitions in _PIN_MACROS.items():
        if any(f"{helper_name}(" in pin for pin in pins):
            macros += [f"#ifndef {helper_name}", *definitions, "#endif"]
    test = [f"{pin} &&" for pin in pins]
    statement = [
        " ".join(map(_pragma_operator, _QUIET)),
        *_filled(["if (", *test], indent * 2),
        *_wrapped(f"{call}) {{", indent * 2, indent),
        f"}} else {_pragma_operator('clang diagnostic pop')}",
    ]
    return [
        *_continued(
            _filled(
                ["#if", *(f"{x} &&" for x in _conditions(region, isa, code)), f"!defined({macro})"], indent
            )
        ),
        *(f"#pragma {text}" for text in _QUIET),
        *macros,
        _SKIP,
        *code,
        *_continued([f"#define {macro}", *(indent + line for line in statement)]),
        "#pragma clang diagnostic pop",
    ]


def function_name(macro: str) -> str:
    return macro.lower().replace("_try_", "_", 1)


def _conditions(region: Region, isa: InstructionSet, code: Sequence[str]) -> list[str]:
    words = set(re.findall(r"\w+", " ".join(code)))
    needed = ["__OPTIMIZE__", "__LP64__", *isa.needs]
    # Old code says `#define float double`.
    absent = [
        *isa.excludes,
        "__OPTIMIZE_SIZE__",
        "__CUDACC__",
        *(x for x in _TYPE_WORDS if x in words),
        SWITCH,
    ]
    return [
        "defined(__clang__)",
        f"__clang_major__ >= {SUPPORTED[0]}",
        f"__clang_major__ <= {SUPPORTED[-1]}",
        "(defined(__cplusplus) || defined(__STDC_VERSION__))",
        *(f"defined({name})" for name in needed),
        *(f"!defined({name})" for name in absent),
        *["!defined(__FAST_MATH__)", "!__FINITE_MATH_ONLY__", "!__FLT_EVAL_METHOD__"] * uses_fp(region),
        *["__STDC_HOSTED__"] * region.is_wide,
    ]


def _pragma_operator(text: str) -> str:
    return '_Pragma("{}")'.format(text.replace('"', '\\"'))


def _wrapped(text: str, margin: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text,
        _COLUMNS,
        initial_indent=margin,
        subsequent_indent=margin + indent * 2,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _filled(parts: Sequence[str], margin: str) -> list[str]:
    """As many whole parts on a line as fit, since one may hold a string."""
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < _COLUMNS - 8 or lines[-1].endswith("("):
            lines[-1] += part if lines[-1].endswith("(") else f" {part}"
        else:
            lines.append(margin + part)
    return lines


def _continued(lines: Sequence[str]) -> list[str]:
    return [*(f"{line} \\" for line in lines[:-1]), lines[-1]]
