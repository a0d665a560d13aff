"""Read a compiler's command line, and say why the wrapper must step aside if it must."""

import os

from neurovec import limits
from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES, expand_responses, options
from neurovec.wrapper import StepAside, reasons

FOR_SPEED, FOR_SIZE = ("-O2", "-O3", "-O4", "-Ofast"), "-Oz"

# A name that ends in * is a prefix.
_REASONS = {
    reasons.PREPROCESSING: "-E -M -MM",
    reasons.NO_CODE: "-fsyntax-only -emit-ast -emit-llvm --analyze -###",
    reasons.NOT_VECTORIZING: "-fno-vectorize -fno-tree-vectorize -DNEUROVEC_OFF",
    reasons.SANITIZERS: "-fsanitize=* -fsanitize-coverage*",
    reasons.COVERAGE: """--coverage -coverage -fprofile-arcs -ftest-coverage -fcoverage-mapping -p -pg
        -fprofile-generate* -fprofile-instr-generate* -fcs-profile-generate* -finstrument-function*""",
    reasons.RECORDED: """-v -MJ* -grecord-* -frecord-* -gembed-source
        -fembed-bitcode* -save-* --save-*""",
    reasons.REPORT: """-R* -ftime-* -fproc-stat-report* -fsave-optimization-record*
        -foptimization-record-*""",
    reasons.MODULES: "-fmodule* -fprebuilt-module-path* -fcxx-modules --precompile",
    reasons.PLUGINS: "-fplugin* -fpass-plugin*",
    reasons.OFFLOADING: "-fopenmp-targets* -fsycl*",
}
_UNDERSTOOD = """-c -S -o* -x* -O* -D* -U* -I* -M* -W* -w -f* -m* -g* -L* -l* -std* --std* -ansi -pedantic*
    -pthread -pipe -include* -imacros* -isystem* -iquote* -idirafter* -isysroot* --sysroot* -target --target=*
    -nostd* -nodefaultlibs -nostartfiles -nobuiltininc -static* -shared* -pie -no-pie -rdynamic -s -r -z -u -e
    -B* -T* -rpath -Xlinker -Xassembler -rtlib=* --rtlib=* -unwindlib=* --unwindlib=* --ld-path=* -Xclang
    --gcc-toolchain=* --gcc-install-dir=* --param* -Qunused-arguments -no-canonical-prefixes -trigraphs
    --config* --no-default-config --gcc-triple=* --start-no-unused-arguments --end-no-unused-arguments"""
_FRONTEND_OPTIONS = ("-include-pch", "-include", "-fno-pch-timestamp", "-fcolor-diagnostics")
_LANGUAGES_BY_SUFFIX = {
    **SOURCE_LANGUAGES,
    **dict.fromkeys(HEADER_SUFFIXES, "c-header"),
    **dict.fromkeys((".s", ".S", ".sx", ".asm"), "assembler"),
    **dict.fromkeys((".i", ".ii", ".m", ".mm", ".cu", ".hip", ".cl", ".ll", ".bc", ".cppm", ".f90"), "other"),
}
_NAMES_AN_OUTPUT = ("-o", "-MF", "-MT", "-MQ")
_UNSEEN_OPTIONS = ("CCC_OVERRIDE_OPTIONS", "CC_PRINT_OPTIONS", "CC_PRINT_HEADERS", "CC_LOG_DIAGNOSTICS")


class Compile:
    def __init__(
        self,
        arguments: list[str],
        sources: list[tuple[str, str]],
        flags: list[list[str]],
        level: str,
        output: str | None,
    ) -> None:
        self.level, self.output = level, output
        self.arguments = arguments
        """As they were given."""
        self.sources = sources
        """Each with the language that -x gave it, or with none."""
        self.flags = flags
        """Each option with its value, without response files, inputs and the names of outputs."""

    @property
    def words(self) -> list[str]:
        return [word for option in self.flags for word in option]

    @property
    def object_file(self) -> str:
        """If it has one source and `-c`."""
        return self.output or os.path.splitext(os.path.basename(self.sources[0][0]))[0] + ".o"

    def has(self, *prefixes: str) -> bool:
        return any(option[0].startswith(prefixes) for option in self.flags)


def read_command(arguments: list[str], levels: tuple[str, ...] = FOR_SPEED) -> Compile:
    try:
        groups = options(expand_responses(arguments))
    except ValueError:
        raise StepAside(reasons.RESPONSE_FILE) from None
    _refuse_known(groups)
    sources = _sources(groups)
    flags = [group for group in groups if group[0].startswith("-")]
    level = _checked_level(flags, levels)
    outputs = [value[0] if value else name[2:] for name, *value in flags if name.startswith("-o")]
    kept = [g for g in flags if g[0] not in _NAMES_AN_OUTPUT and g[0][:2] not in ("-x", "-o")]
    return Compile(arguments, sources, kept, level, outputs[-1] if outputs else None)


def check_flags(words: list[str], levels: tuple[str, ...]) -> None:
    """Raise StepAside as if these had been typed. A config file or a shim may have added some."""
    _refuse_known(flags := options(words))
    _checked_level(flags, levels)


def _refuse_known(groups: list[list[str]]) -> None:
    names = ["".join(group) if group[0] == "-D" else group[0] for group in groups]
    for reason, listing in _REASONS.items():
        if matching(names, listing):
            raise StepAside(reason)


def _checked_level(flags: list[list[str]], levels: tuple[str, ...]) -> str:
    """Give the optimization level, if it is one of these and every flag is understood."""
    level = next((name for name, *_ in reversed(flags) if name.startswith("-O")), "-O0")
    if level not in levels:
        raise StepAside(reasons.LEVEL.format(level=level))
    if strange := _not_understood(flags):
        raise StepAside(reasons.NOT_UNDERSTOOD.format(option=strange.partition("=")[0]))
    return level


def _sources(groups: list[list[str]]) -> list[tuple[str, str]]:
    sources, forced = [], ""
    for name, *value in groups:
        if name == "-" or any(_is_stream(word) for word in (name.removeprefix("-o"), *value)):
            raise StepAside(reasons.STREAM)
        if name.startswith(("-o", "-MF")) and _is_special(value[0] if value else name[2:].removeprefix("F")):
            raise StepAside(reasons.DEVICE)
        if name == "-Xclang" and value == ["-emit-pch"]:
            raise StepAside(reasons.MAKES_PCH)
        if name.startswith("-x"):
            forced = (value[0] if value else name[2:]).removeprefix("none")
        elif not name.startswith("-"):
            language = forced or _LANGUAGES_BY_SUFFIX.get(os.path.splitext(name)[1], "")
            if language.endswith("-header"):
                raise StepAside(reasons.MAKES_PCH)
            if language not in ("", "c", "c++"):
                raise StepAside(
                    reasons.ASSEMBLY if language.startswith("assembler") else reasons.OTHER_LANGUAGE
                )
            if language:
                sources.append((name, forced))
    if not sources:
        has_inputs = any(not group[0].startswith("-") for group in groups)
        raise StepAside(reasons.LINKING if has_inputs else reasons.NO_INPUT)
    if not all(os.path.isfile(name) for name, _ in sources):
        raise StepAside(reasons.NO_SOURCE)
    if any(os.path.getsize(name) > limits.FILE_BYTES for name, _ in sources):
        raise StepAside(limits.TOO_LARGE)
    return sources


def _not_understood(flags: list[list[str]]) -> str | None:
    names = [group[0] for group in flags]
    understood = set(matching(names, _UNDERSTOOD))
    strange = [name for name in names if name not in understood or name.startswith("-object-file-name")]
    strange += [name for name in _UNSEEN_OPTIONS if os.environ.get(name)]
    for name, *value in flags:
        if name == "-Xclang" and value and value[0].startswith("-") and value[0] not in _FRONTEND_OPTIONS:
            strange.append(f"-Xclang {value[0]}")
        # Such an option could force a count beside our width, which is unsafe.
        if name.startswith("-mllvm") and any(
            word in "".join([name, *value]) for word in ("vector", "interleave")
        ):
            strange.append("-mllvm options for the vectorizer")
    return strange[0] if strange else None


def _is_stream(word: str) -> bool:
    return word == "-" or word.startswith(("/dev/std", "/dev/fd/", "/dev/tty", "/proc/self/fd/"))


def _is_special(path: str) -> bool:
    """Tell whether the path is a pipe or a device, which a second compile couldn't use again."""
    return path != os.devnull and os.path.exists(path) and not os.path.isfile(path)


def matching(names: list[str], listing: str) -> list[str]:
    patterns = listing.split()
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    return [name for name in names if name in patterns or name.startswith(prefixes)]


def frontend_flags(*words: str) -> list[str]:
    return [flag for word in words for flag in ("-Xclang", word)]
