"""Find the tests of macros that keep the outcome of an `#if` as it is."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from neurovec.frontend.directives import closing, is_name

# Hints are active only under a clang that presents itself as gcc 4.2.
_CLANG = {"__clang__": 1, "__llvm__": 1, "__GNUC__": 4, "__GNUC_MINOR__": 2, "__GNUC_PATCHLEVEL__": 1}
_CLANG |= {"__STDC__": 1}
# Nor are they active for these compilers and processors.
_FOREIGN = re.compile(
    r"_MSC_(FULL_)?VER|__(INTEL_COMPILER|ICC|ICL|BORLANDC__|TURBOC__|WATCOMC__|MWERKS__|SUNPRO_CC?|TINYC__"
    r"|IBMC__|IBMCPP__|PGI|NVCOMPILER|CC_ARM|ICCARM__|TI_COMPILER_VERSION__|DMC__|CLR_VER|SYMBIAN32__"
    r"|pnacl__|EMSCRIPTEN__|(arm|i386|mips|powerpc|riscv|wasm)(__)?)|DJGPP"
)
_OPERATORS = re.compile(r"__has_(builtin|(c_|cpp_)?attribute|feature|extension|include|warning)")
_LIMITS = re.compile(r"\w+_(MAX|MIN|ENDIAN|BIT)_*|__SIZEOF_\w+|_*BYTE_ORDER_*|__WORDSIZE|__GNUC_PREREQ")
CHAR_LIMITS = ("CHAR_MIN", "CHAR_MAX")
# These are integers wherever they are defined, so comparing them can't fail or warn.
_VERSIONS = ("__STDC_VERSION__", "__cplusplus")
_INTEGER = re.compile(r"(0|[1-9]\d*|0[xX][\da-fA-F]+)[uUlL]*")
_COMPARISONS = {
    "<": (operator.lt, ">="),
    "<=": (operator.le, ">"),
    ">": (operator.gt, "<="),
    ">=": (operator.ge, "<"),
    "==": (operator.eq, "!="),
    "!=": (operator.ne, "=="),
}


class Test(NamedTuple):
    macro: str
    is_defined: bool
    time: int
    """When the macro last changed before the preprocessor made the test, counted in directives."""
    comparison: str = ""

    def __str__(self) -> str:
        return self.comparison or f"{'' if self.is_defined else '!'}defined({self.macro})"


@dataclass(frozen=True)
class Evaluation:
    """What an expression gives, if that is known, and the tests under which it always does."""

    value: int | None = None
    tests: frozenset[Test] = frozenset()
    untestable: str | None = None
    """A macro that it also depends on, in a way that no test can show."""

    @property
    def is_fixed(self) -> bool:
        return not self.tests and not self.untestable


class Macros(Protocol):
    def last_change(self, name: str) -> int: ...

    def is_defined(self, name: str) -> bool: ...

    def is_from_system(self, name: str) -> bool: ...

    def is_from_system_header(self, name: str) -> bool: ...

    def value_of(self, name: str) -> Evaluation: ...


def together(evaluations: Iterable[Evaluation], value: int | None = None) -> Evaluation:
    parts = list(evaluations)
    untestable = min((part.untestable for part in parts if part.untestable), default=None)
    return Evaluation(value, frozenset[Test]().union(*(part.tests for part in parts)), untestable)


def evaluate(words: Sequence[str], macros: Macros) -> Evaluation:
    outside = list(_outside_parentheses(words))
    for joint, decisive in (("||", True), ("&&", False)):
        cuts = [index for index in outside if words[index] == joint]
        if cuts and "?" not in (words[index] for index in outside):
            bounds = zip([-1, *cuts], [*cuts, len(words)], strict=True)
            parts = [evaluate(words[start + 1 : stop], macros) for start, stop in bounds]
            if enough := [part for part in parts if part.value is not None and bool(part.value) == decisive]:
                best = min(enough, key=lambda part: (bool(part.untestable), len(part.tests)))
                return replace(best, value=int(decisive))
            return together(parts, None if any(part.value is None for part in parts) else int(not decisive))
    bare = [words[index] for index in outside]
    if bare == ["("]:
        return evaluate(words[1:-1], macros)
    if bare[:1] == ["!"] and all(word in ("!", "(") or is_name(word) or word.isdigit() for word in bare):
        inner = evaluate(words[1:], macros)
        return replace(inner, value=None if inner.value is None else int(not inner.value))
    cuts = [index for index in outside if words[index] in _COMPARISONS]
    if len(cuts) == 1 and not {"?", "&", "|", "^"}.intersection(bare):
        return _compare(words[: cuts[0]], words[cuts[0]], words[cuts[0] + 1 :], macros)
    operands = list(_operands(words, macros))
    is_single = len(operands) == 1 and (len(words) == 1 or bare in (["defined", "("], ["defined", words[1]]))
    return operands[0] if is_single else together(operands)


def sign_of_char(macros: Macros) -> Evaluation:
    """The test that keeps plain `char` as it is, which `-funsigned-char` changes."""
    return replace(_defined("__CHAR_UNSIGNED__", macros), value=None)


def _compare(left: Sequence[str], sign: str, right: Sequence[str], macros: Macros) -> Evaluation:
    one, other = evaluate(left, macros), evaluate(right, macros)
    if one.value is None or other.value is None:
        return together((one, other))
    compare, opposite = _COMPARISONS[sign]
    holds = compare(one.value, other.value)
    if len(left) == 1 and left[0] in _VERSIONS and macros.is_defined(left[0]) and other.is_fixed:
        test = Test(left[0], True, macros.last_change(left[0]))
        comparison = f"{left[0]} {sign if holds else opposite} {other.value}"
        return Evaluation(holds, frozenset((test, test._replace(comparison=comparison))))
    return together((one, other), holds)


def _operands(words: Sequence[str], macros: Macros) -> Iterator[Evaluation]:
    index = 0
    while index < len(words):
        word, is_call = words[index], list(words[index + 1 : index + 2]) == ["("]
        if word == "defined":
            index += 1 + is_call
            yield _defined("".join(words[index : index + 1]), macros)
        elif _OPERATORS.fullmatch(word) and is_call:
            index = closing(words, index + 1)
            # Hints are off under sanitizers. The rest depend on clang's version or on the machine.
            yield Evaluation() if words[index - 1].endswith("_sanitizer") else Evaluation(untestable=word)
        elif is_name(word):
            yield _value(word, macros)
        elif number := _INTEGER.fullmatch(word):
            yield Evaluation(int(number[1], 0))
        index += 1


def _defined(name: str, macros: Macros) -> Evaluation:
    if name in _CLANG or _OPERATORS.fullmatch(name):
        return Evaluation(1)
    if _FOREIGN.fullmatch(name) and not macros.is_defined(name):
        return Evaluation(0)
    is_defined = macros.is_defined(name)
    # When a system header defined it isn't known, so it settles nothing.
    value = None if macros.is_from_system_header(name) else int(is_defined)
    return Evaluation(value, frozenset([Test(name, is_defined, macros.last_change(name))]))


def _value(name: str, macros: Macros) -> Evaluation:
    if name in _CLANG:
        return Evaluation(_CLANG[name])
    if name in ("true", "false", "and", "or", "not", "__LINE__", "__COUNTER__", "__INCLUDE_LEVEL__"):
        return Evaluation(untestable=name)
    if not macros.is_defined(name):
        return _defined(name, macros)
    if name in CHAR_LIMITS and macros.is_from_system(name):
        return sign_of_char(macros)
    return Evaluation() if _LIMITS.fullmatch(name) and macros.is_from_system(name) else macros.value_of(name)


def _outside_parentheses(words: Sequence[str]) -> Iterator[int]:
    """The indices of the outermost words. An opening parenthesis stands for all up to its match."""
    index = 0
    while index < len(words):
        yield index
        index = closing(words, index) + 1 if words[index] == "(" else index + 1
