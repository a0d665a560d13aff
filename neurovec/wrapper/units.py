"""Turn a command into the units to analyze. What clang says of itself is cached."""

import os
from pathlib import Path

from neurovec import cache
from neurovec.errors import NeurovecError
from neurovec.frontend.libclang import own_library
from neurovec.toolchain import driver
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.flags import code_flags, without_preprocessor_flags
from neurovec.toolchain.target import Target, find_target
from neurovec.wrapper import StepAside, identity, reasons
from neurovec.wrapper.command import FOR_SPEED, Compile, check_flags
from neurovec.wrapper.compilers import Compiler

_PASSED_ON = ("-Wl,", "-Wa,", "-Wp,")


def identify(compiler: Compiler) -> Clang:
    key = cache.key("clang", identity.of_answer(compiler, driver.for_key(compiler.command, [], "c", [])))
    if (known := cache.load(key)) is None:
        try:
            clang = find_clang(compiler.command[0])
        except NeurovecError:
            raise StepAside(reasons.OTHER_COMPILER) from None
        cache.save(key, known := (clang.path, clang.version, str(clang.resource_dir)))
    return Clang(known[0], known[1], Path(known[2]))


def with_targets(clang: Clang, compiler: Compiler, command: Compile) -> dict[Unit, Target]:
    check_flags(real_flags(compiler, command), FOR_SPEED)
    found = {}
    for unit in of_command(clang, command, compiler.is_cxx):
        found[unit] = target = find_target(clang, unit.language, unit.flags, unit.directory)
        if target.refusal or target.unknown_flags:
            raise StepAside(str(target.refusal or reasons.CLANG_ERROR))
    return found


def of_command(clang: Clang, command: Compile, is_cxx: bool) -> list[Unit]:
    flags, found = _flags(clang, command), []
    for name, forced in command.sources:
        language = forced or ("c++" if is_cxx else SOURCE_LANGUAGES[os.path.splitext(name)[1]])
        found.append(Unit(Path(name).absolute(), Path.cwd(), language, flags, spelling=name))
    return found


def real_flags(compiler: Compiler, command: Compile) -> list[str]:
    """The command's flags, with those that a config file or a shim adds."""
    question = compiler.command, command.words, "c++" if compiler.is_cxx else "c"
    shared = driver.for_target(*question)
    if shared.is_as_typed or not shared.frontend:
        return command.words
    real = driver.for_files(*question, [name for name, _ in command.sources]).flags
    # The target is looked up once for all files.
    if without_preprocessor_flags(real) != without_preprocessor_flags(shared.flags):
        raise StepAside(reasons.SHIM_FLAGS)
    return real


def warning_flags(command: Compile) -> list[str]:
    names = (option[0] for option in command.flags)
    return [
        n for n in names if (n == "-w" or n.startswith(("-W", "-pedantic"))) and not n.startswith(_PASSED_ON)
    ]


def precompiled_header(command: Compile) -> tuple[str, str | None] | None:
    """The precompiled header that the compile uses, and the `-include` that it stands for, if any."""
    words = [word for word in command.words if word != "-Xclang"]
    included = next((group[1] for group in options(words) if group[0] == "-include" and group[1:]), None)
    if "-include-pch" in words[:-1]:
        return words[words.index("-include-pch") + 1], included
    beside = (f"{included}{suffix}" for suffix in (".pch", ".gch") if ["-include", included] in command.flags)
    return next(((path, included) for path in beside if os.path.exists(path)), None)


def profile_of(unit: Unit) -> Path | None:
    if not any(flag.startswith("-fprofile-") for flag in unit.flags):
        return None
    from neurovec.toolchain.profile import used_profile

    return used_profile(unit)


def other_inputs(unit: Unit) -> list[str]:
    """Files that shape the code, and that the preprocessor doesn't list."""
    names = [unit.flags[unit.flags.index("-include-pch") + 2]] if "-include-pch" in unit.flags else []
    names += [flag.partition("=")[2] for flag in unit.flags if flag.startswith("-fprofile-sample-use=")]
    names += [str(path) for path in [profile_of(unit)] if path]
    return list(filter(os.path.isfile, names))


def _flags(clang: Clang, command: Compile) -> tuple[str, ...]:
    kept, extra = list(command.flags), []
    if precompiled := precompiled_header(command):
        path, included = precompiled
        if own_library(clang) and os.path.isfile(path):
            extra = ["-Xclang", "-include-pch", "-Xclang", path]
            if included and not any("-include-pch" in option for option in kept):
                kept.remove(["-include", included])  # The driver puts the one in place of the other.
        elif included is None:
            raise StepAside(reasons.FOREIGN_PCH)
    return (*code_flags([word for option in kept for word in option], Path.cwd()), *extra)
