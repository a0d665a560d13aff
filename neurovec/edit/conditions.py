"""The conditions under which hints are active, stated once at the top of a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from neurovec.toolchain.clang import SUPPORTED
from neurovec.toolchain.target import INSTRUCTION_SETS, Target

BEGIN = "/* neurovec begin: when this file's loop hints apply. `neurovec strip` removes them. */"
END = "/* neurovec end */"
MACRO_PREFIX = "NEUROVEC_"
HEADERS = "NEUROVEC_HEADERS"
"""A source defines this to switch on the hints in the files that it includes."""
HEADERS_ON = re.compile(rb"#\s*define\s+" + HEADERS.encode())

_SANITIZERS = ("address", "hwaddress", "memory", "thread", "undefined_behavior", "coverage")
_MACRO = re.compile(
    rf"{MACRO_PREFIX}({'|'.join(INSTRUCTION_SETS)})(?:_(STRICT_FP|FAST_MATH))?(?:_CLANG_(\d+)_(\d+))?(_H)?"
)


@dataclass(frozen=True, order=True)
class Guard:
    """A macro whose name alone says what it means, so that files annotated apart never disagree."""

    isa: str
    fp: str = ""
    """STRICT_FP or FAST_MATH, for a loop that computes with floating point."""
    oldest_clang: int = SUPPORTED[0]
    newest_clang: int = SUPPORTED[-1]
    """A clang that the differential tests never ran on may have faults that no rule knows."""
    in_header: bool = False
    """A source's own hints must not switch on those of a header that was never judged with it."""

    @classmethod
    def parse(cls, macro: str) -> "Guard | None":
        if not (match := _MACRO.fullmatch(macro)):
            return None
        oldest, newest = int(match[3] or SUPPORTED[0]), int(match[4] or SUPPORTED[-1])
        return cls(match[1], match[2] or "", oldest, newest, bool(match[5]))

    @property
    def macro(self) -> str:
        versions = f"CLANG_{self.oldest_clang}_{self.newest_clang}"
        return MACRO_PREFIX + "_".join(filter(None, (self.isa, self.fp, versions, "H" * self.in_header)))

    def holds_for(self, target: Target) -> bool:
        fp = "FAST_MATH" if target.fast_math else "STRICT_FP"
        return target.isa is not None and target.isa.name == self.isa and self.fp in ("", fp)

    def definition(self) -> list[str]:
        isa = INSTRUCTION_SETS[self.isa]
        needs = isa.needs + (("__FAST_MATH__",) if self.fp == "FAST_MATH" else ())
        excludes = isa.excludes + (("__FAST_MATH__",) if self.fp == "STRICT_FP" else ())
        tests = [*(f"defined({name})" for name in needs), *(f"!defined({name})" for name in excludes)]
        return [
            f"#if __clang_major__ >= {self.oldest_clang} && __clang_major__ <= {self.newest_clang} && \\",
            f"    {' && '.join(tests)}",
            f"#define {self.macro}",
            "#endif",
        ]


def prologue(guards: Iterable[Guard], includes_hints: bool = False) -> list[str]:
    """The block of conditions for a file's own hints, and for those in the files that it includes.

    A later caller or another flag may leave a hinted loop scalar, which must not fail -Werror. clang places
    that warning at the function that the loop is inlined into, and only a pragma at the top of the source
    covers every function. So the hints of an included file wait for the source to ask for them.
    """
    used = sorted(set(guards))
    is_on = f"defined({HEADERS})"
    if not any(guard.in_header for guard in used):
        is_on = f"(__INCLUDE_LEVEL__ == 0 || {is_on})"
    lines = [
        BEGIN,
        "#if defined(__clang__) && !defined(_MSC_VER) && !defined(__INTEL_LLVM_COMPILER) && \\",
        "    defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)",
        f"#if {is_on} && !defined(NEUROVEC_OFF)",
    ]
    if used:
        features = [f"!__has_feature({name}_sanitizer)" for name in _SANITIZERS]
        lines[-1] += " && \\"
        lines += [
            f"    {one} && {other} && \\" for one, other in zip(features[::2], features[1::2], strict=True)
        ]
        lines[-1] = lines[-1].removesuffix(" && \\")
    lines += [line for guard in used for line in guard.definition()]
    if includes_hints:
        lines += [f"#ifndef {HEADERS}", f"#define {HEADERS}", "#endif"]
    # Unlike ||, this reads every macro, as -Wunused-macros wants.
    macros = [*(guard.macro for guard in used), *[HEADERS] * includes_hints]
    active = " | ".join(f"defined({macro})" for macro in macros)
    lines += [f"#if {active}", '#pragma clang diagnostic ignored "-Wpass-failed"', "#endif"]
    return [*lines, "#endif", "#endif", END]
