"""Reduce a compile command to the flags that shape the code."""

from collections.abc import Sequence
from pathlib import Path

from neurovec.errors import NeurovecError
from neurovec.toolchain.arguments import TAKES_VALUE, expand_responses, options

# A probe must write nothing, load nothing and see the optimised, uninstrumented code.
_DROPPED = frozenset(
    """-c -S -E -P -v -w -### -pipe -pg -emit-llvm -emit-pch -emit-ast -fsyntax-only -include-pch --param
    -Xlinker -Xassembler -Xanalyzer -framework -z -u -dependency-file -dependency-dot -dumpdir
    -dumpbase -aux-info -wrapper -load -plugin -add-plugin -fno-pch-timestamp -fstack-usage""".split()  # noqa: SIM905
)
_DROPPED_PREFIXES = tuple(
    """-o --output -M -W -R -g -l -L -B -pedantic -specs -flto- -fplugin -fpass-plugin -plugin-arg- -save-
    --save- -fsave-optimization-record -foptimization-record -ftime- -fproc-stat-report -fdiagnostics-
    -fcolor-diagnostics -serialize-diagnostics --serialize-diagnostics -fsanitize -fno-sanitize --coverage
    -coverage -fcoverage- -ftest-coverage -fprofile-arcs -fprofile-generate -fprofile-instr-generate
    -fcs-profile-generate -fwhole-program-vtables -fvirtual-function-elimination -fthin-link-bitcode
    -fmodule-output -fdeps-""".split()  # noqa: SIM905
)
_PLUGIN_OPTIONS = ("-load", "-plugin", "-add-plugin", "-plugin-arg-")


def code_flags(arguments: Sequence[str], directory: Path) -> tuple[str, ...]:
    """Drop inputs, outputs, depfiles, plugins, warnings and instrumentation."""
    kept: list[str] = []
    passed_on: list[str] = []
    try:
        groups = iter(options(expand_responses(list(arguments), str(directory))))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    for option, *value in groups:
        if option == "-Xclang" and value:
            inner = value[0]
            if inner in TAKES_VALUE or inner.startswith(_PLUGIN_OPTIONS):
                value += next(groups, [])
            if not _is_dropped(inner):
                kept += [option, *value]
        elif option.startswith("-Wp,"):
            kept += code_flags(option.split(",")[1:], directory)
        elif option == "-Xpreprocessor":
            passed_on += value
        elif option.partition("=")[0] == "-fprofile-use":
            # In a database for gcc it names a folder of .gcda files, which clang can't read.
            profile = directory / option.partition("=")[2]
            kept += [option] * (profile.is_file() or (profile / "default.profdata").is_file())
        elif option.partition("=")[0] == "-flto":
            # The target needs to know of it, but not which kind. Whatever compiles a unit adds -fno-lto.
            kept.append("-flto")
        elif option == "-include" and value:
            # The driver would prefer a precompiled copy, which may be gcc's and can't be remapped.
            kept += ["-Xclang", option, "-Xclang", *value]
        elif option.startswith("-") and option not in ("-", "--") and not _is_dropped(option):
            kept += [option, *value]
    return (*kept, *(code_flags(passed_on, directory) if passed_on else ()))


def split_language(flags: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
    """Give the language that `-x` names, and the other flags."""
    language, rest = None, []
    for option, *value in options(list(flags)):
        if option.startswith("-x"):
            language = (value[0] if value else option[2:]).removesuffix("-header")
        else:
            rest += [option, *value]
    return (None if language == "none" else language), tuple(rest)


def without_preprocessor_flags(flags: Sequence[str]) -> tuple[str, ...]:
    """Keep the flags that decide the target, so that files can share one look-up."""
    kept = []
    groups = iter(options(list(flags)))
    for option in groups:
        if option in (["-Xclang", "-include"], ["-Xclang", "-include-pch"]):
            next(groups, None)
        elif not option[0].startswith(("-I", "-D", "-U", "-isystem", "-iquote", "-imacros")):
            kept += option
    return tuple(kept)


def sets_optimization(flags: Sequence[str]) -> bool:
    return any(option[0].startswith("-O") for option in options(list(flags)))


def _is_dropped(option: str) -> bool:
    return option in _DROPPED or (option.startswith(_DROPPED_PREFIXES) and option != "-gcc-toolchain")
