"""Find what a set of flags compiles for: the instruction set and the floating-point rules."""

import functools
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from neurovec import cache
from neurovec.cpu import cpu_name
from neurovec.errors import NeurovecError
from neurovec.refusal import Reason, Refusal
from neurovec.toolchain import driver
from neurovec.toolchain.clang import Clang, parse_macros
from neurovec.toolchain.flags import without_preprocessor_flags


@dataclass(frozen=True)
class InstructionSet:
    name: str
    vector_bits: int
    needs: tuple[str, ...]
    excludes: tuple[str, ...] = ()
    usually_has_fma: bool = False

    @property
    def converts_in_two_steps(self) -> bool:
        """Its vectors convert between 64 and 32 bits by way of a third type, which a scalar doesn't."""
        return "__aarch64__" in self.needs


# These exclude each other: two active pragmas on one loop would be a compile error.
INSTRUCTION_SETS = {
    isa.name: isa
    for isa in (
        InstructionSet("SSE2", 128, ("__x86_64__", "__SSE2__"), ("__SSE4_1__",)),
        InstructionSet("SSE4", 128, ("__x86_64__", "__SSE4_1__"), ("__AVX__",)),
        InstructionSet("AVX", 256, ("__x86_64__", "__AVX__"), ("__AVX2__",)),
        InstructionSet("AVX2", 256, ("__x86_64__", "__AVX2__"), ("__AVX512F__",), True),
        InstructionSet("AVX512", 512, ("__x86_64__", "__AVX512F__"), (), True),
        InstructionSet("NEON", 128, ("__aarch64__", "__ARM_NEON"), ("__ARM_FEATURE_SVE",), True),
    )
}

AVX2_ALONE = replace(INSTRUCTION_SETS["AVX2"], usually_has_fma=False)
"""What a version for wider processors is compiled for. FMA would change its bits."""
_NO_AVX2 = re.compile(
    r"-(s?sse[\d.]*|avx2?|xsave)|-mprefer-vector-width=128|-ffreestanding|-no-implicit-float"
)

# With any of these, floating-point results depend on the vector width whatever the loop does.
_RELAXED_FP = (
    "-mreassociate",
    "-freciprocal-math",
    "-fapprox-func",
    "-fno-signed-zeros",
    "-menable-no-",
    "-ffp-contract=fast",
    "-fveclib=",
)
_OBSERVED_ARITHMETIC = (
    "-ftrapv",
    "-fno-strict-float-cast-overflow",
    "-frounding-math",
    "-ffp-exception-behavior=strict",
    "-ffp-exception-behavior=may",
)
_VERSION_MACROS = ("__clang_major__", "__clang_minor__", "__clang_patchlevel__", "_OPENMP")
_CXX_STANDARDS = {"1997": "98", "2021": "2b", "2023": "2b", "2024": "2c"}


MARCH = {
    "SSE2": "x86-64",
    "SSE4": "x86-64-v2",
    "AVX": "sandybridge",
    "AVX2": "x86-64-v3",
    "AVX512": "x86-64-v4",
}
"""The plainest -march that gives each instruction set."""


@dataclass(frozen=True)
class Target:
    isa: InstructionSet | None
    cpu: str
    fast_math: bool
    relaxed_fp: bool
    vectorizes: bool
    obeys_hints: bool
    """It may do so without vectorizing by itself, as at -O1."""
    standard: str
    implied_flags: tuple[str, ...]
    """What libclang must be told to see the same code: it may be of another version, it runs without OpenMP,
    and it knows nothing of a cross compiler's target."""
    unknown_flags: tuple[str, ...]
    """Flags that this clang refuses, such as gcc's own."""
    lto: bool = False
    """The build optimizes again at link time, across units."""
    is_lp64: bool = True
    """A long holds an address, which a rewrite's guard relies on."""
    observes_arithmetic: bool = False
    """An overflow traps or saturates, or the program may set a rounding mode and test for exceptions."""
    math_errno: bool = True
    may_widen: bool = False
    """It is an x86-64 without AVX2, and no flag forbids that."""

    @property
    def refusal(self) -> Refusal | None:
        if self.isa is None:
            return Reason.UNKNOWN_TARGET()
        return None if self.vectorizes else Reason.NOT_VECTORIZING()


def find_target(clang: Clang, language: str, flags: Sequence[str], directory: Path | None = None) -> Target:
    """Ask clang, or recall its answer from the cache on disk."""
    flags = without_preprocessor_flags(flags)
    names_files = any(flag.startswith(("--config", "--sysroot", "-fprofile")) for flag in flags)
    answer = driver.for_target([clang.path], list(flags), language, str(directory or ""))
    is_native = any(flag.endswith("=native") for flag in (*flags, *answer.flags))
    # Without the driver's answer, nothing would tell when a stored target goes stale.
    stamp = cache.key(answer.stamp, is_native and cpu_name()) if answer.frontend else None
    return _cached(clang, language, flags, directory if names_files or answer.is_shim else None, stamp)


@functools.cache
def _cached(
    clang: Clang, language: str, flags: tuple[str, ...], cwd: Path | None, stamp: str | None
) -> Target:
    program = Path(clang.path).stat()
    key = cache.key("target 2", clang, program.st_size, program.st_mtime_ns, language, flags, cwd, stamp)
    if stamp and (known := cache.load(key)):
        return Target(**known | {"isa": INSTRUCTION_SETS.get(known["isa"])})
    target = _ask(clang, language, flags, cwd)
    if stamp:
        cache.save(key, asdict(target) | {"isa": target.isa and target.isa.name})
    return target


def _ask(clang: Clang, language: str, flags: tuple[str, ...], directory: Path | None) -> Target:
    unknown: list[str] = []
    while True:
        known = [flag for flag in flags if flag not in unknown]
        done = clang.run([*known, "-w", "-v", "-dM", "-E", "-x", language, os.devnull], directory)
        errors = [line.partition("error: ")[2] for line in done.stderr.splitlines() if "error: " in line]
        if done.returncode == 0 and not errors:
            break
        refused = [flag for flag in known if any(_is_foreign(flag, error) for error in errors)]
        if not refused:
            raise NeurovecError(f"clang refuses the flags: {errors[0] if errors else done.stderr.strip()}")
        unknown += refused

    macros = parse_macros(done.stdout)
    said = done.stderr.splitlines()
    frontend = shlex.split(next(line for line in said if " -cc1 " in line))
    # The preprocessor's command lacks the options for code generation.
    compiling = driver.for_target([clang.path], known, language, str(directory or "")).frontend
    triple = next(line.removeprefix("Target: ") for line in said if line.startswith("Target: "))
    matching = (
        isa
        for isa in INSTRUCTION_SETS.values()
        if macros.keys() >= set(isa.needs) and macros.keys().isdisjoint(isa.excludes)
    )
    return Target(
        isa=next(matching, None),
        cpu=frontend[frontend.index("-target-cpu") + 1] if "-target-cpu" in frontend else "generic",
        fast_math="__FAST_MATH__" in macros,
        relaxed_fp=any(flag.startswith(_RELAXED_FP) for flag in frontend),
        vectorizes="-vectorize-loops" in frontend and "__OPTIMIZE_SIZE__" not in macros,
        obeys_hints="__OPTIMIZE__" in macros and "__OPTIMIZE_SIZE__" not in macros,
        standard=_standard(macros),
        implied_flags=_implied_flags(triple, macros),
        unknown_flags=tuple(unknown),
        lto=any(flag.partition("=")[0] == "-flto" for flag in compiling),
        is_lp64="__LP64__" in macros,
        observes_arithmetic=any(flag.startswith(_OBSERVED_ARITHMETIC) for flag in (*frontend, *compiling)),
        math_errno="-fmath-errno" in (*frontend, *compiling),
        may_widen=macros.keys() & {"__x86_64__", "__SSE2__", "__AVX2__"} == {"__x86_64__", "__SSE2__"}
        and not any(map(_NO_AVX2.fullmatch, (*frontend, *compiling))),
    )


def _implied_flags(triple: str, macros: dict[str, str]) -> tuple[str, ...]:
    return (
        f"--target={triple}",
        "-funsigned-char" if "__CHAR_UNSIGNED__" in macros else "-fsigned-char",
        *(f"-D{name}={macros[name]}" for name in _VERSION_MACROS if name in macros),
    )


def _is_foreign(flag: str, error: str) -> bool:
    """Tell whether clang's error says that it lacks this flag of gcc's, or this value of it."""
    name, _, value = flag.partition("=")
    if name in ("-mtune", "-mfpmath"):
        # The wording depends on the target and on the version.
        unsupported = error.endswith((f"'{value}' to option '{name}='", f"does not support '{flag}'"))
        return unsupported or (error.startswith("unknown") and error.endswith(f"'{value}'"))
    lacks_value = error.startswith(("invalid value", "invalid integral value")) and flag[:2] in ("-f", "-m")
    return f"'{flag}'" in error and (
        lacks_value or error.startswith(("unknown argument", "unsupported option"))
    )


def _standard(macros: dict[str, str]) -> str:
    """Name the default dialect, which for C++ differs between clang versions."""
    year = macros.get("__cplusplus", "")[:4]
    return f"gnu++{_CXX_STANDARDS.get(year, year[2:])}" if year else "gnu17"
