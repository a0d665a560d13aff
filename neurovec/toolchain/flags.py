"""Reduce a compile command to the flags that shape the code."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.errors import NeurovecError

_TAKES_VALUE = frozenset(
    """-o -x -I -D -U -L -l -B -F -T -u -z -MF -MT -MQ -MJ -include -imacros -include-pch -isystem -iquote
    -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -iframework -ivfsoverlay -cxx-isystem
    --sysroot -target -arch -mllvm -Xclang -Xpreprocessor -Xassembler -Xlinker -Xanalyzer -framework --param
    --config --output --serialize-diagnostics -serialize-diagnostics -dependency-file -dependency-dot
    -resource-dir -dumpdir -dumpbase -aux-info -wrapper -specs -gen-cdb-fragment-path""".split()  # noqa: SIM905
)

# A probe must write nothing, load nothing and see the optimised, uninstrumented code.
_DROPPED = frozenset(
    """-c -S -E -P -v -w -### -pipe -pg -emit-llvm -emit-pch -emit-ast -fsyntax-only -include-pch --param
    -Xlinker -Xassembler -Xanalyzer -Xpreprocessor -framework -z -u -dependency-file -dependency-dot -dumpdir
    -dumpbase -aux-info -wrapper -load -plugin -add-plugin -fno-pch-timestamp -fstack-usage""".split()  # noqa: SIM905
)
_DROPPED_PREFIXES = tuple(
    """-o --output -M -W -R -g -l -L -B -pedantic -specs -flto -fplugin -fpass-plugin -plugin-arg- -save-
    --save- -fsave-optimization-record -foptimization-record -ftime- -fproc-stat-report -fdiagnostics-
    -fcolor-diagnostics -serialize-diagnostics --serialize-diagnostics -fsanitize -fno-sanitize --coverage
    -coverage -fcoverage- -ftest-coverage -fprofile-arcs -fprofile-generate -fprofile-instr-generate
    -fcs-profile-generate -fwhole-program-vtables -fvirtual-function-elimination -fthin-link-bitcode
    -fmodule-output -fdeps-""".split()  # noqa: SIM905
)
_PLUGIN_OPTIONS = ("-load", "-plugin", "-add-plugin", "-plugin-arg-")
_MAX_RESPONSE_DEPTH = 16


def code_flags(arguments: Sequence[str], directory: Path) -> tuple[str, ...]:
    """Drop inputs, outputs, depfiles, plugins, warnings and instrumentation."""
    kept: list[str] = []
    options = _options(_expand_responses(arguments, directory))
    for option, *value in options:
        if option == "-Xclang" and value:
            inner = value[0]
            if inner in _TAKES_VALUE or inner.startswith(_PLUGIN_OPTIONS):
                value += next(options, [])
            if not _is_dropped(inner):
                kept += [option, *value]
        elif option.startswith("-Wp,"):
            kept += code_flags(option.split(",")[1:], directory)
        elif option == "-include" and value:
            # The driver would prefer a precompiled copy, which may be gcc's and can't be remapped.
            kept += ["-Xclang", option, "-Xclang", *value]
        elif option.startswith("-") and option not in ("-", "--") and not _is_dropped(option):
            kept += [option, *value]
    return tuple(kept)


def split_language(flags: Sequence[str]) -> tuple[str | None, tuple[str, ...]]:
    """The language that `-x` names, and the other flags."""
    language, rest = None, []
    for option, *value in _options(flags):
        if option.startswith("-x"):
            language = (value[0] if value else option[2:]).removesuffix("-header")
        else:
            rest += [option, *value]
    return (None if language == "none" else language), tuple(rest)


def without_preprocessor_flags(flags: Sequence[str]) -> tuple[str, ...]:
    """The flags that decide the target, so that files can share one look-up."""
    kept = []
    options = _options(flags)
    for option in options:
        if option == ["-Xclang", "-include"]:
            next(options, None)
        elif not option[0].startswith(("-I", "-D", "-U", "-isystem", "-iquote", "-imacros")):
            kept += option
    return tuple(kept)


def sets_optimization(flags: Sequence[str]) -> bool:
    return any(option[0].startswith("-O") for option in _options(flags))


def _is_dropped(option: str) -> bool:
    return option in _DROPPED or (option.startswith(_DROPPED_PREFIXES) and option != "-gcc-toolchain")


def _options(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Each option together with its separate value, if it takes one."""
    position = 0
    while position < len(arguments):
        size = 2 if arguments[position] in _TAKES_VALUE else 1
        yield list(arguments[position : position + size])
        position += size


def _expand_responses(arguments: Sequence[str], directory: Path, depth: int = 0) -> list[str]:
    expanded = []
    for argument in arguments:
        if not argument.startswith("@"):
            expanded.append(argument)
            continue
        path = directory / argument[1:]
        if depth > _MAX_RESPONSE_DEPTH:
            raise NeurovecError(f"the response file {path} includes itself")
        try:
            inner = shlex.split(path.read_text("utf-8-sig", "surrogateescape"))
        except (OSError, ValueError) as error:
            raise NeurovecError(f"can't read the response file {path}: {error}") from None
        expanded += _expand_responses(inner, directory, depth + 1)
    return expanded
