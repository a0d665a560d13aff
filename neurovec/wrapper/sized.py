"""At -Oz: compile plainly, then swap in the object from the plan's recipe if that is smaller."""

import marshal
import os
import sys
from pathlib import Path

from neurovec import settings
from neurovec.errors import NeurovecError, shown
from neurovec.files import write_whole
from neurovec.plan import Plan
from neurovec.recipe import Recipe
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.wrapper import StepAside, decisions, hinted, processes, reasons, stats
from neurovec.wrapper.command import FOR_SIZE, Compile, check_flags
from neurovec.wrapper.compilers import Compiler

_FOR_DEPFILES = ("-M", "-Wp,-M")


def compile_and_exit(compiler: Compiler, command: Compile) -> None:
    """Compile with the plan's passes, and end as clang did. Raises StepAside if there are none."""
    path = Path(command.sources[0][0])
    try:
        chosen = settings.resolve(settings.Settings(), path)
        entry = Plan.load(chosen.plan).sizes.get(path.resolve()) if chosen.plan else None
    except NeurovecError as error:
        _warn(str(error))
        raise StepAside(reasons.ERROR.format(error=error)) from None
    if entry is None:
        raise StepAside(reasons.NO_RECIPE)
    if not hinted.selected([(command.sources[0][0], 0, "", [])]):
        raise StepAside(reasons.PASSES_FILTERED_OUT)
    if (output := Path(command.output or f"{path.stem}.o")) == Path(os.devnull):
        raise StepAside(reasons.NO_OBJECT)
    if len(command.sources) > 1 or ["-c"] not in command.flags or ["-S"] in command.flags:
        _warn(f"{shown(path)}: the plan's passes need a compile of this file alone, with -c")
        raise StepAside(reasons.NOT_ONE_OBJECT)

    def work() -> bytes:
        try:
            made = _smaller(compiler, command, entry.recipe, bool(chosen.fp_reorder), output.read_bytes())
        except (NeurovecError, StepAside, OSError) as error:
            return marshal.dumps(str(error))
        return marshal.dumps(made)

    status, said = processes.run([*compiler.command, *command.arguments])
    reason = reasons.CLANG_ERROR
    if status == 0 and output.is_file():
        ending, data = processes.fork(work, decisions.timeout())
        result = marshal.loads(data) if ending == 0 else reasons.LLVM_FAILED
        reason = _replace(output, result) if isinstance(result, bytes) else result
        if reason:
            _warn(f"{shown(path)}: the plan's passes aren't applied: {reason}")
    if reason:
        stats.record(reason, sys.argv)
    else:
        stats.record_reordered(sys.argv)
    processes.exit_with(said, 1 if status is None else status)


def _smaller(compiler: Compiler, command: Compile, recipe: Recipe, fp_reorder: bool, plain: bytes) -> bytes:
    from neurovec.passes.evaluator import Evaluator
    from neurovec.passes.inputs import Source, obstacle
    from neurovec.passes.measured import Objective
    from neurovec.passes.shrink import object_by, opened
    from neurovec.toolchain.database import Unit
    from neurovec.wrapper.units import identify, real_flags

    check_flags(real := real_flags(compiler, command), (FOR_SIZE,))
    if flag := obstacle(real):
        raise NeurovecError(f"they can't be under {flag}")
    name, forced = command.sources[0]
    language = forced or ("c++" if compiler.is_cxx else SOURCE_LANGUAGES[os.path.splitext(name)[1]])
    flags = tuple(
        word for option in command.flags if not option[0].startswith(_FOR_DEPFILES) for word in option
    )
    source = Source(identify(compiler), Unit(Path(name).absolute(), Path.cwd(), language, flags, name))
    with Evaluator(source.clang) as evaluator:
        module, guard = opened(evaluator, source, plain, Objective.INSTRUCTIONS, fp_reorder)
        made, size, _ = object_by(module, source, recipe, guard, plain_size := evaluator.object_size(plain))
        if not size.beats(plain_size):
            raise NeurovecError("they are stale: -Oz gives no more code")
    return made


def _replace(output: Path, contents: bytes) -> str:
    try:
        write_whole(output, contents)
    except NeurovecError as error:
        return str(error)
    return ""


def _warn(text: str) -> None:
    print(f"neurovec-cc: {text}", file=sys.stderr, flush=True)
