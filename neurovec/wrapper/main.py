"""The wrapper's entry point: hint the compile if all is well, and otherwise become the real compiler."""

import os
import sys

from neurovec import limits
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, expand_responses
from neurovec.wrapper import ANNOTATED, StepAside, ccache, inputs, journal, processes, reasons, stats
from neurovec.wrapper.command import FOR_SIZE, FOR_SPEED, Compile, read_command
from neurovec.wrapper.compilers import Compiler, find_compiler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from neurovec.wrapper.decisions import Decision, Output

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
            arguments = _without_stored_hints(arguments, reason.is_annotated)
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
    """Ends the process if it makes the compile, and raises StepAside if not."""
    if _is_disabled():
        raise StepAside(reasons.DISABLED)
    if not processes.has_standard_streams():
        raise StepAside(reasons.CLOSED_STREAM)
    ccache.check_arrangement(compiler)

    from neurovec.wrapper import identity

    if command.level == FOR_SIZE:
        if not identity.may_have_plan([name for name, _ in command.sources]):
            raise StepAside(reasons.LEVEL.format(level=FOR_SIZE))

        from neurovec.wrapper import sized

        sized.compile_and_exit(compiler, command)

    from neurovec.wrapper import decisions

    key, shown = decisions.key(compiler, command), list[str]()
    for decision, said in _decisions(key, compiler, command):
        stats.note_dropped(decision.dropped)
        for warning in (x for x in decision.warnings if x not in shown):
            print(f"neurovec-cc: {warning}", file=sys.stderr, flush=True)
        shown += decision.warnings
        try:
            if not decision.edits and not decision.flags:
                if said and not decision.is_annotated:
                    stats.record(decision.reason, sys.argv)
                    processes.exit_with(said, 0)
                raise StepAside(decision.reason)

            from neurovec.wrapper import hinted

            hinted.compile_and_exit(key, decision, compiler, command, said)
        except StepAside as reason:
            reason.is_annotated = decision.is_annotated
            raise
    raise StepAside(reasons.OTHER_FILES)


def _decisions(key: str, compiler: Compiler, command: Compile) -> "Iterator[tuple[Decision, Output | None]]":
    """Each is for when the one before doesn't hold. It comes with what plain clang says, if that is known."""
    from neurovec.wrapper import decisions

    if decision := decisions.recall(key):
        stats.note_cache(is_hit=True)
        yield decision, None
    stats.note_cache(is_hit=False)
    yield from _decide(key, compiler, command)


def _decide(key: str, compiler: Compiler, command: Compile) -> "Iterator[tuple[Decision, Output | None]]":
    """The text settles many compiles, and LLVM's remarks many more, before any parser is loaded."""
    import gc

    gc.disable()  # The process is short-lived.
    from neurovec.wrapper import decisions, identity, scan

    has_plan = identity.may_have_plan([name for name, _ in command.sources])
    if decision := scan.outside_plan(command) if has_plan else scan.without_loops(command):
        decision.save(key)
        yield decision, None
        return
    from neurovec.wrapper.first import FirstCompile, allowing_remarks, may_be_trial

    answer = allowing_remarks(compiler, command)
    is_as_written = not has_plan and _without_stored_hints(command.arguments) == command.arguments
    goes_first = is_as_written and not compiler.launcher  # A launcher has to make the outputs itself.
    first = FirstCompile(compiler, command, answer) if answer and goes_first else None
    if first and (decision := first.without_candidates()):
        if decision.files:
            decision.save(key)
        yield decision, first.said(decision)
        return

    def analyze(postpones_trial: bool) -> "Decision":
        from neurovec.wrapper import analysis

        decision = analysis.analyze(compiler, command, first.seen if first else None, postpones_trial)
        if first and first.seen and inputs.confirmed(first.files) is None:
            raise StepAside(reasons.OTHER_FILES)
        return decision

    decision = decisions.make(key, lambda: analyze(bool(answer and may_be_trial(command, answer, first))))
    yield decision, first.said(decision) if first else None
    if decision.untried:  # A hint didn't pass, and the first compile's object is gone.
        decision = decisions.make(key, lambda: analyze(postpones_trial=False))
        yield decision, first.said(decision) if first and decision.edits else None


def _is_disabled() -> bool:
    return os.environ.get("NEUROVEC_DISABLE", "").lower() not in ("", "0", "false", "no", "off")


def _without_stored_hints(arguments: list[str], is_annotated: bool = False) -> list[str]:
    """Switch off the hints in an annotated source that wasn't judged, since they may be stale."""
    if _is_disabled() or not {"-E", "-M", "-MM", "-cc1"}.isdisjoint(arguments):
        return arguments
    try:
        is_annotated = is_annotated or any(map(_switches_hints_on, expand_responses(arguments)))
    except (OSError, ValueError):
        pass
    return ["-DNEUROVEC_OFF"] * is_annotated + arguments


def _switches_hints_on(word: str) -> bool:
    is_source = os.path.splitext(word)[1] in SOURCE_LANGUAGES and os.path.isfile(word)
    if is_source and os.path.getsize(word) <= limits.FILE_BYTES:
        return ANNOTATED in inputs.contents(word)
    return "NEUROVEC_HEADERS" in word


def _fail(message: str) -> None:
    print(f"neurovec-cc: {message}", file=sys.stderr)
    sys.exit(_NOT_FOUND)
