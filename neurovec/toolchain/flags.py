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
# Everything else looks for an option under its usual name. One that ends in = has its value joined to it.
_ALIASES = dict(
    pair.split(":")
    for pair in """--include-directory:-I --include-directory-after:-idirafter --include:-include
    --imacros:-imacros --define-macro:-D --undefine-macro:-U --include-prefix:-iprefix --language:-x
    --include-with-prefix:-iwithprefix --include-with-prefix-after:-iwithprefix --std:-std= --stdlib:-stdlib=
    --include-with-prefix-before:-iwithprefixbefore --vfsoverlay:-vfsoverlay --optimize:-O --debug:-g
    --compile:-c --assemble:-S --preprocess:-E --verbose:-v --no-warnings:-w --dependencies:-M
    --user-dependencies:-MM --write-dependencies:-MD --write-user-dependencies:-MMD --for-linker:-Xlinker
    --print-missing-file-dependencies:-MG --force-link:-u --library-directory:-L --prefix:-B --specs:-specs
    --profile:-pg --pedantic:-pedantic --pedantic-errors:-pedantic-errors --all-warnings:-Wall
    -working-directory:-working-directory""".split()  # noqa: SIM905
)


def code_flags(arguments: Sequence[str], directory: Path) -> tuple[str, ...]:
    """Drop inputs, outputs, depfiles, plugins, warnings and instrumentation."""
    kept: list[str] = []
    passed_on: list[str] = []
    try:
        groups = map(_usual, options(expand_responses(list(arguments), str(directory))))
    except ValueError as error:
        raise NeurovecError(str(error)) from None
    for option, *value in groups:
        if option == "-Xclang" and value:
            inner = value[0]
            if inner in TAKES_VALUE or inner.startswith(_PLUGIN_OPTIONS):
                value += next(groups, [])
            if not _is_dropped(inner):
                kept += [option, *value]
        elif option.startswith("-Xarch_"):
            kept += [option, *value] * (option != "-Xarch_device" and not any(map(_is_dropped, value)))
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


def split_directory(flags: Sequence[str], directory: Path) -> tuple[Path, tuple[str, ...]]:
    """Give the folder that the compile works in, and the flags without `-working-directory`."""
    working, rest = directory, []
    for option, *value in options(list(flags)):
        if option == "-working-directory":
            working = directory.joinpath(*value)
        else:
            rest += [option, *value]
    return working, tuple(rest)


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
    return optimization(flags) is not None


def optimization(flags: Sequence[str]) -> str | None:
    """Give the -O option that counts."""
    return next((name for name, *_ in reversed(options(list(flags))) if name.startswith("-O")), None)


def _usual(group: list[str]) -> list[str]:
    """Respell a long option, and take one for the host out of its wrapping."""
    if group[0] == "-Xarch_host" and group[1:]:
        return _usual(group[1:])
    name, is_joined, joined = group[0].partition("=")
    if not (usual := _ALIASES.get(name)):
        return group
    values = [joined] if is_joined else group[1:]
    return [usual, *values] if usual in TAKES_VALUE else [usual + "".join(values)]


def _is_dropped(option: str) -> bool:
    return option in _DROPPED or (option.startswith(_DROPPED_PREFIXES) and option != "-gcc-toolchain")
