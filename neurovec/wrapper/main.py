"""The wrapper's entry point: hint the compile if all is well, and otherwise become the real compiler."""

import os
import sys

from neurovec import limits
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, expand_responses
from neurovec.wrapper import ANNOTATED, StepAside, ccache, inputs, journal, processes, stats
from neurovec.wrapper.command import FOR_SIZE, FOR_SPEED, Compile, read_command
from neurovec.wrapper.compilers import Compiler, find_compiler

_NOT_FOUND = 127


def main() -> None:
    processes.undo_python_start_up()
    try:
        compiler, arguments = find_compiler(sys.argv[0], sys.argv[1:])
    except LookupError as error:
        _fail(str(error))
        return
    if not compiler.is_nested:
        try:
            if os.environ.get(journal.FILE) and arguments[:1] != ["-cc1"]:
                journal.note_command(arguments, compiler.is_cxx)
                arguments = [*journal.extra_flags(), *arguments]
            if "-E" in arguments and ccache.is_parent():
                arguments = _stamped(compiler, arguments)
            _try_hints(compiler, read_command(arguments, (*FOR_SPEED, FOR_SIZE)))
        except StepAside as reason:
            stats.record(str(reason), sys.argv)
            arguments = arguments if reason.trusts_stored_hints else _without_stored_hints(arguments)
        except Exception as error:  # No fault of ours may fail a build.
            stats.record(stats.describe_error(error), sys.argv)
            arguments = _without_stored_hints(arguments)
    try:
        processes.become([*compiler.launcher, *compiler.command, *arguments])
    except OSError as error:
        _fail(f"can't run {compiler.command[0]}: {error.strerror}")


def _stamped(compiler: Compiler, arguments: list[str]) -> list[str]:
    """The stamp goes late, since only the first -include may be a precompiled header."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *ccache.stamp_flags(compiler, arguments), *arguments[end:]]


def _try_hints(compiler: Compiler, command: Compile) -> None:
    """Ends the process if it makes a hinted compile, and raises StepAside if not."""
    if _is_disabled():
        raise StepAside("NEUROVEC_DISABLE is set")
    if not processes.has_standard_streams():
        raise StepAside("a standard stream is closed")
    ccache.check_arrangement(compiler)

    from neurovec.wrapper import identity

    if command.level == FOR_SIZE:
        if not identity.may_have_plan([name for name, _ in command.sources]):
            raise StepAside(f"optimization level {FOR_SIZE}")

        from neurovec.wrapper import sized

        sized.compile_and_exit(compiler, command)

    from neurovec.wrapper import decisions

    key = decisions.key(compiler, command)
    for decision in (decisions.recall(key), None):
        stats.note_cache(is_hit=decision is not None)
        decision = decision or decisions.make(key, compiler, command)
        for warning in decision.warnings:
            print(f"neurovec-cc: {warning}", file=sys.stderr, flush=True)
        try:
            if not decision.edits and not decision.flags and not decision.drops:
                raise StepAside(decision.reason)

            from neurovec.wrapper import hinted

            # It comes back only if the decision proves to be out of date.
            hinted.compile_and_exit(key, decision, compiler, command)
        except StepAside as reason:
            reason.trusts_stored_hints = decision.drops == []
            raise
    raise StepAside("the compile read other files than were analysed")


def _is_disabled() -> bool:
    return os.environ.get("NEUROVEC_DISABLE", "").lower() not in ("", "0", "false", "no", "off")


def _without_stored_hints(arguments: list[str]) -> list[str]:
    """Switch off the hints in an annotated source that wasn't judged, since they may be stale."""
    if _is_disabled() or not {"-E", "-M", "-MM", "-cc1"}.isdisjoint(arguments):
        return arguments
    try:
        for name in expand_responses(arguments):
            is_source = os.path.splitext(name)[1] in SOURCE_LANGUAGES and os.path.isfile(name)
            if (
                is_source
                and os.path.getsize(name) <= limits.FILE_BYTES
                and ANNOTATED in inputs.contents(name)
            ):
                return ["-DNEUROVEC_OFF", *arguments]
    except (OSError, ValueError):
        pass
    return arguments


def _fail(message: str) -> None:
    print(f"neurovec-cc: {message}", file=sys.stderr)
    sys.exit(_NOT_FOUND)
