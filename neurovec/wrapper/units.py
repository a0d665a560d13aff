"""Turn a command into the units to analyse. What clang says of itself and of the target is cached."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from neurovec import cache
from neurovec.errors import NeurovecError
from neurovec.frontend.libclang import own_library
from neurovec.settings import DEFAULT_MODEL, Settings
from neurovec.toolchain import driver
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Unit
from neurovec.toolchain.flags import code_flags, without_preprocessor_flags
from neurovec.toolchain.target import INSTRUCTION_SETS, Target, find_target
from neurovec.wrapper import StepAside, identity
from neurovec.wrapper.command import FOR_SPEED, Compile, check_flags
from neurovec.wrapper.compilers import Compiler

_PASSED_ON = ("-Wl,", "-Wa,", "-Wp,")


def identify(compiler: Compiler) -> Clang:
    key = cache.key("clang", identity.of_answer(compiler, driver.for_key(compiler.command, [], "c", [])))
    if (known := cache.load(key)) is None:
        try:
            clang = find_clang(compiler.command[0])
        except NeurovecError:
            raise StepAside("the compiler is not clang 14 to 22") from None
        cache.save(key, known := (clang.path, clang.version, str(clang.resource_dir)))
    return Clang(known[0], known[1], Path(known[2]))


def with_targets(
    clang: Clang, compiler: Compiler, command: Compile, chosen: Settings
) -> list[tuple[Unit, Target]]:
    check_flags(real_flags(compiler, command), FOR_SPEED)
    found = []
    for unit in of_command(clang, command, compiler.is_cxx):
        target = _target(clang, compiler, unit)
        if target.obstacle or target.isa is None or target.unknown_flags:
            raise StepAside(target.obstacle or "clang reports an error")
        found.append((unit, target))
    return found


def require_trained(target: Target, chosen: Settings) -> None:
    """Raise StepAside if the model is to choose, and doesn't know this instruction set."""
    if chosen.hint or chosen.plan or target.isa is None:
        return
    if target.isa.name not in _instruction_sets(chosen.model or DEFAULT_MODEL):
        raise StepAside(f"the model wasn't trained for {target.isa.name}")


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
        raise StepAside("a shim gives this file flags of its own")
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
            raise StepAside("this clang's precompiled header can't be read without its own libclang")
    return (*code_flags([word for option in kept for word in option], Path.cwd()), *extra)


def _target(clang: Clang, compiler: Compiler, unit: Unit) -> Target:
    flags = list(without_preprocessor_flags(unit.flags))
    answer = driver.for_target(compiler.command, flags, unit.language)
    key = cache.key("target", identity.of_answer(compiler, answer), unit.language, flags)
    if (known := cache.load(key)) is None:
        target = find_target(clang, unit.language, flags, unit.directory)
        cache.save(key, known := asdict(replace(target, isa=None)) | {"isa": target.isa and target.isa.name})
    return Target(**known | {"isa": INSTRUCTION_SETS.get(known["isa"])})


def _instruction_sets(model: Path) -> list[str]:
    try:
        return list(json.loads((model / "card.json").read_bytes())["instruction_sets"])
    except (OSError, ValueError, KeyError, TypeError):
        raise NeurovecError(f"{model} is not a model") from None
