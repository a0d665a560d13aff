"""The conditions under which hints are active, stated once at the top of a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from neurovec.toolchain.target import INSTRUCTION_SETS, Target

BEGIN = "/* neurovec begin: when this file's loop hints apply. `neurovec strip` removes them. */"
END = "/* neurovec end */"
MACRO_PREFIX = "NEUROVEC_"

_SANITIZERS = ("address", "hwaddress", "memory", "thread", "undefined_behavior", "coverage")


@dataclass(frozen=True, order=True)
class Guard:
    """A macro whose name alone says what it means, so that files annotated apart never disagree."""

    isa: str
    fp: Literal["", "STRICT_FP", "FAST_MATH"] = ""

    @property
    def macro(self) -> str:
        return MACRO_PREFIX + "_".join(filter(None, (self.isa, self.fp)))

    def holds_for(self, target: Target) -> bool:
        fp = "FAST_MATH" if target.fast_math else "STRICT_FP"
        return target.isa is not None and target.isa.name == self.isa and self.fp in ("", fp)

    @property
    def condition(self) -> str:
        isa = INSTRUCTION_SETS[self.isa]
        needs = isa.needs + (("__FAST_MATH__",) if self.fp == "FAST_MATH" else ())
        excludes = isa.excludes + (("__FAST_MATH__",) if self.fp == "STRICT_FP" else ())
        return " && ".join(
            [*(f"defined({name})" for name in needs), *(f"!defined({name})" for name in excludes)]
        )


def instruction_sets(text: bytes) -> set[str]:
    """Those that a file has hints for."""
    names = re.findall(rb"#\s*define %s([A-Z0-9]+)" % MACRO_PREFIX.encode(), text)
    return {name.decode() for name in names} & INSTRUCTION_SETS.keys()


def prologue(guards: Iterable[Guard]) -> list[str]:
    used = sorted(set(guards))
    features = [f"!__has_feature({name}_sanitizer)" for name in _SANITIZERS]
    rows = [" && ".join(features[start : start + 2]) for start in range(0, len(features), 2)]
    lines = [
        BEGIN,
        "#if defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)",
        "#if __clang_major__ >= 14 && !defined(NEUROVEC_OFF) && \\",
        *(f"    {row} && \\" for row in rows[:-1]),
        f"    {rows[-1]}",
    ]
    for guard in used:
        lines += [f"#if {guard.condition}", f"#define {guard.macro}", "#endif"]
    # A later caller or another clang may leave a hinted loop scalar, which must not fail -Werror.
    # The warning is placed at the function that the loop is inlined into, so push and pop would miss it.
    active = " || ".join(f"defined({guard.macro})" for guard in used)
    lines += [f"#if {active}", '#pragma clang diagnostic ignored "-Wpass-failed"', "#endif"]
    return [*lines, "#endif", "#endif", END]
