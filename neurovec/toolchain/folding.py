"""Find the operations that LLVM could fold in one compile, and so round otherwise than the program would.

A folded multiply-add is rounded once where the CPU rounds twice, or the reverse, and a folded `expf` comes
from the compiler's own library. Folding leaves no trace, so the unit is optimized once more with these
operations hidden from the folder, and with more inlining and unrolling than any real compile does.
"""

import functools
import math
import re
import struct
import tempfile
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from neurovec.errors import SourceError
from neurovec.toolchain.clang import Clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.ir_constants import Constants, Known, operands
from neurovec.toolchain.ir_module import NAME, Frame, Module
from neurovec.toolchain.multiply_adds import UNOPTIMIZED_IR
from neurovec.toolchain.ordered_sums import adds_to_itself, has_ordered_sums
from neurovec.toolchain.probe import compile_unit

_MATHS = r"a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p)?|pow|cbrt|erf"
_MATHS_CALL = re.compile(
    rf"(call [^@\n]*?(float|double) )@(?:llvm\.({_MATHS})\.f\d+|({_MATHS})f?)\((.*)\)(?: #\d+)?"
)
_OPEN_CALL = re.compile(r"call [^@\n]*@([\w.]+\(.*%.*)")
"""With an operand that isn't a constant."""
_INTO_LIBM = re.compile(rf"(?:llvm|neurovec)\.(?:{_MATHS}|either)\.|(?:{_MATHS}|sqrt|fmod|hypot|erfc)f?\(")
_SIMPLE_POWER = re.compile(r"\.(?:pow|either)\.[^,]*, [^,%]* (?:(?:[012]|-1)\.0+e\+00|5\.0+e-01)\)")
"""Were it not hidden, LLVM might turn it into arithmetic."""
_INTRINSICS = ("floor", "ceil", "trunc", "round", "rint", "nearbyint", "fma")
_MULTIPLY_ADD = re.compile(r"(call [^@\n]*@llvm\.)fmuladd(\.\w+\(.*\))(?: #\d+)?")
_DECLARATION = re.compile(r"^(declare [^@\n]*@llvm\.)fmuladd(\.\w+\().*\n", re.MULTILINE)
_HIDDEN = re.compile(r"^.* call [^@\n]*@(?:llvm\.(fma)|neurovec\.(\w+))\.\w+\((.*)", re.MULTILINE)
_POINTER = re.compile(rf"(?:, |\()(ptr|[^,()]*\*) (?:(?:no\w+|align \d+|deref\w+\(\d+\)) )*(%{NAME})")
"""An operand that is a pointer, and its type."""
_INVOKE_END = re.compile(r"\n +(?=to label )")
"""An `invoke` has its operands on one line, and its place in the source on the next."""
_GENEROUS = (
    *("-O3", "-fno-vectorize", "-fno-slp-vectorize", "-w", "-fno-discard-value-names", "-S", "-emit-llvm"),
    *("-mllvm", "-inline-threshold=700", "-mllvm", "-unroll-threshold=700"),
    *("-mllvm", "-unroll-runtime=false", "-mllvm", "-unroll-allow-partial=false"),
)
_TIMEOUT_SECONDS = 900


class Foldable(NamedTuple):
    function: str
    block: str
    frames: tuple[Frame, ...]
    origins: tuple[tuple[str, ...], ...]
    """Of each operand."""
    is_ordered_sum: bool = False
    """It is the vectorizer that could round it otherwise."""


class Folding:
    """One unit's IR, before and after the generous optimization."""

    def __init__(self, clang: Clang, unit: Unit, texts: Mapping[str, bytes]) -> None:
        self._clang, self._unit = clang, unit
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            module = Path(scratch, "code.ll")
            compile_unit(clang, unit, texts, [*UNOPTIMIZED_IR, "-o", str(module)], Path(scratch))
            self._text = _INVOKE_END.sub(" ", module.read_text("latin-1"))
        self.source = Module(self._text)
        self._orders = has_ordered_sums(self._text)

    @staticmethod
    def has_inexact(code: str) -> bool:
        """Whether unoptimized code has an operation that folding could change."""
        return bool(_MULTIPLY_ADD.search(code) or _MATHS_CALL.search(code))

    @functools.cached_property
    def optimized(self) -> Module:
        return self._generous if self.has_inexact(self._text) else Module("")

    @functools.cached_property
    def keeps_libm(self) -> bool:
        """Whether a maths call is left that no instruction replaces."""
        return any(not _SIMPLE_POWER.search(call) for call in self._calls_left if _INTO_LIBM.match(call))

    def keeps_intrinsic(self, function: str) -> bool:
        """Whether one such as `floorf` is left, which is a call on a target that has no instruction."""
        return function.removesuffix("f") in _INTRINSICS and any(
            call.startswith(f"llvm.{function.removesuffix('f')}.") for call in self._calls_left
        )

    @functools.cached_property
    def _calls_left(self) -> list[str]:
        return [call for x in self._generous.functions.values() for call in _OPEN_CALL.findall(x.body)]

    @functools.cached_property
    def _generous(self) -> Module:
        return self._optimize(self._text)

    def foldable_behind_calls(
        self, is_moved: Callable[[tuple[Frame, ...]], bool], statics: Container[str]
    ) -> list[Foldable]:
        """What LLVM could still fold if the code at these places were a call that gets these variables."""
        lines, is_moved = [], functools.cache(is_moved)
        for line in self._text.split("\n"):
            if line.partition(" = internal ")[0] in statics:
                lines.append(line.replace(" = internal ", " = ", 1))
            elif (
                "!dbg" not in line
                or not line.startswith("  ")
                or not is_moved(tuple(self.source.frames_in(line)))
            ):
                lines.append(line)
            elif line.startswith("  br "):
                lines += ['  call void asm sideeffect "", "~{memory}"()', line]
            else:  # The call is given each pointer that the code follows, and each variable that it sets.
                is_read = " = load " in line or " = phi " in line or "@llvm.lifetime" in line
                pointers = () if is_read else _POINTER.findall(line.replace(" = bitcast ", ", "))
                lines += [f'  call void asm sideeffect "", "r,~{{memory}}"({x} {y})' for x, y in pointers]
                lines.append(line)
        module = self._optimize("\n".join(lines))
        return list(self._foldable(module, Constants(module)))

    def _optimize(self, text: str) -> Module:
        with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
            hidden, result = Path(scratch, "hidden.ll"), Path(scratch, "result.ll")
            hidden.write_text(_hide(text), "latin-1")
            triple = re.findall(r'^target triple = "(.*)"', self._text, re.MULTILINE)[0]
            arguments = [f"--target={triple}", *_GENEROUS, str(hidden), "-o", str(result)]
            if (done := self._clang.run(arguments, timeout=_TIMEOUT_SECONDS)).returncode:
                raise SourceError(self._unit.path, 1, f"clang failed on its IR: {done.stderr.strip()[:300]}")
            return Module(result.read_text("latin-1"))

    @functools.cached_property
    def foldable(self) -> list[Foldable]:
        return list(self._foldable(self.optimized, Constants(self.optimized)))

    def _foldable(self, module: Module, constants: Constants) -> Iterator[Foldable]:
        for name, function in module.functions.items():
            for label, block in function.blocks().items() if _HIDDEN.search(function.body) else ():
                for call in _HIDDEN.finditer(block):
                    values = operands(call[3])
                    is_sum = (
                        bool(call[1]) and self._orders and adds_to_itself(call[0], values[2], name, constants)
                    )
                    if is_sum or self._may_differ(call[1] or call[2], values, name, constants):
                        origins = tuple(tuple(constants.origins(name, value)) for value in values)
                        yield Foldable(name, label, tuple(module.frames_in(call[0])), origins, is_sum)

    def _may_differ(self, operation: str, values: list[str], function: str, constants: Constants) -> bool:
        known = (constants.of(function, value) for value in values)
        if operation == "either":
            return any(known)
        if operation != "fma":
            return all(known)
        if next(known) != Known.CONSTANT or next(known) != Known.CONSTANT:
            return False
        # With FMA, LLVM rounds a constant product by itself. Without, only a whole constant is fused.
        features = " ".join(constants.module.attributes(constants.module.functions[function]))
        fuses = "+fma" in features or "+sse2" not in features
        return (fuses or bool(next(known))) and not _is_exact(values[:2], function, constants)


@functools.lru_cache(maxsize=1)
def folding_of(clang: Clang, unit: Unit, texts: tuple[tuple[str, bytes], ...]) -> Folding:
    return Folding(clang, unit, dict(texts))


def _hide(module: str) -> str:
    """`llvm.fma` costs what `llvm.fmuladd` does, and `nobuiltin` keeps the folder off it."""
    added = {
        x[0].replace("fmuladd", "fma")
        for x in _DECLARATION.finditer(module)
        if f"@llvm.fma{x[2]}" not in module
    }

    def opaque(call: re.Match[str]) -> str:
        before, kind, name, arguments = call[1], call[2], call[3] or call[4], call[5]
        values = operands(arguments)
        # One constant makes LLVM turn `pow` into something else.
        is_open = name == "pow" and all(value.startswith("%") for value in values)
        callee = f"@neurovec.{'either' if is_open else name}.{kind}"
        added.add(
            f"declare {kind} {callee}({', '.join([kind] * len(values))}) nounwind readnone willreturn\n"
        )
        return f"{before}{callee}({arguments})"

    hidden = _MULTIPLY_ADD.sub(r"\1fma\2 nobuiltin", _MATHS_CALL.sub(opaque, module))
    return hidden + "".join(sorted(added))


def _is_exact(factors: list[str], function: str, constants: Constants) -> bool:
    """Whether the product needs no rounding, so that fusing it makes no difference."""
    literals = [_number(value) for value in factors if not value.startswith("%")]
    if len(literals) == 2:
        return all(abs(x) < 1 << 12 and x == int(x) for x in literals) or (
            any(map(_is_power_of_two, literals)) and all(1e-18 < abs(x) < 1e18 for x in literals)
        )
    is_whole = any(constants.definition(function, x)[0] in ("sitofp", "uitofp") for x in factors)
    return is_whole and any(map(_is_power_of_two, literals))


def _number(literal: str) -> float:
    if re.fullmatch("f0x[0-9A-F]{8}", literal):  # From LLVM 23 on, these are the bits of its own type.
        return float(struct.unpack(">f", bytes.fromhex(literal[3:]))[0])
    literal = literal[1:] if re.fullmatch("f0x[0-9A-F]{16}", literal) else literal
    if re.fullmatch("0x[0-9A-F]+", literal):
        return float(struct.unpack(">d", bytes.fromhex(literal[2:].zfill(16)))[0])
    return float(literal) if re.fullmatch(r"[-+.\de]+", literal) else math.nan


def _is_power_of_two(number: float) -> bool:
    fraction, exponent = math.frexp(abs(number))
    return fraction == 0.5 and abs(exponent) < 60
