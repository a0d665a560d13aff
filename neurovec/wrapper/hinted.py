"""Compile with hints, and show what plain clang would have shown."""

import os
import sys

from neurovec import cache
from neurovec.edit.replacement import splice
from neurovec.wrapper import StepAside, decisions, inputs, journal, processes, reasons, stats
from neurovec.wrapper.command import Compile, frontend_flags
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import SILENCE, Decision, Edit, Output

_PROFILE_WARNINGS = ("profile-instr-out-of-date", "profile-instr-missing", "backend-plugin")


def compile_and_exit(
    key: str, decision: Decision, compiler: Compiler, command: Compile, wanted: Output | None
) -> None:
    """Returns only if the decision proves to be out of date, or if its untried hints don't pass.

    `wanted` is what plain clang says, if that is known. Raises StepAside if the changed text fails.
    """
    edits = selected(decision.edits)
    if not edits and not decision.flags:
        raise StepAside(reasons.FILTERED_OUT)
    remaps = _remap_flags(edits, decision)
    if remaps is None:
        return
    plain = [*compiler.command, *command.arguments]
    known = dict(vars(decision))
    rewrites = sum(edit[2].startswith("schedule") for edit in edits)
    if decision.outputs != (SILENCE, SILENCE) and decision.appearance != processes.appearance():
        decision.outputs = None

    def compile_hinted() -> tuple[Output | None, bytes]:
        listing = processes.scratch_file()
        extra = [
            "-fno-crash-diagnostics",
            *remaps,
            *frontend_flags("-header-include-file", f"/dev/fd/{listing}"),
        ]
        extra += [*decision.flags, *["-DNEUROVEC_OFF"] * decision.is_annotated]
        if rewrites and command.has("-fprofile-"):  # It no longer fits a rewritten function.
            extra += [word for name in _PROFILE_WARNINGS for word in ("-Xclang", f"-Wno-{name}")]
        if decision.untried:
            from neurovec.wrapper.untried import compile_as_trial

            if tried := compile_as_trial(decision.untried, [*compiler.command, *extra], command):
                decision.untried = None
            return tried, processes.take(listing)
        status, output = processes.run([*compiler.command, *extra, *command.arguments], decisions.timeout())
        if status != 0:
            failed = StepAside(reasons.REWRITES_FAILED if rewrites else reasons.HINTS_FAILED)
            raise decisions.timed_out(key, "the hinted compile") if status is None else failed
        return output, processes.take(listing)

    # A hint can add a warning, hide one or change the line that it quotes. Plain clang has the last word.
    while True:
        if not (wanted or decision.outputs):
            status, wanted = processes.run(plain)
            if status != 0:
                stats.record(reasons.CLANG_ERROR, sys.argv)
                processes.exit_with(wanted, 1 if status is None else status)
        output, headers = compile_hinted()
        if output is None:
            return
        if wanted and (output, wanted) != decision.outputs:
            decision.outputs, decision.appearance = (output, wanted), processes.appearance()
        if decision.outputs and output == decision.outputs[0]:
            break
        decision.outputs = None

    if inputs.confirmed(decision.files) is None:  # A file was saved in mid-compile.
        return
    if decision.headers != cache.digest(headers) and not _were_analysed(headers, decision):
        return
    decision.headers = cache.digest(headers)
    if known != vars(decision):
        decision.save(key)
    hints = [f"{name}:{line}: {label}" for name, line, label, _ in edits]
    stats.record_changes(hints + decision.flags[-1:], rewrites, sys.argv)
    journal.note_hints([(name, line) for name, line, _, _ in edits], decision.flags)
    processes.exit_with(decision.outputs[1], 0)


def _were_analysed(listing: bytes, decision: Decision) -> bool:
    """Whether libclang read the project's headers that clang did. It may be of another version."""
    analysed = {name for name, _, _ in decision.files}
    others = {os.path.realpath(name) for name in inputs.listed(listing) if name not in analysed}
    others = {name for name in others if not name.startswith(("/usr/include/", "/usr/lib/"))}
    return not others or others <= set(map(os.path.realpath, analysed))


def selected(edits: list[Edit]) -> list[Edit]:
    """Those that pass the user's filter and limit. The cache holds them all, so bisecting stays quick."""
    only, limit = os.environ.get("NEUROVEC_ONLY"), os.environ.get("NEUROVEC_LIMIT")
    if only:
        edits = [edit for edit in edits if any(_is_picked(edit, pattern) for pattern in only.split(","))]
    if limit and not limit.isdecimal():
        raise StepAside(reasons.BAD_LIMIT)
    return edits[: int(limit)] if limit else edits


def _is_picked(edit: Edit, pattern: str) -> bool:
    from fnmatch import fnmatchcase

    name, colon, lines = pattern.strip().rpartition(":")
    first, _, last = lines.partition("-")
    if not colon or not (first + last).isdecimal():
        name, first, last = pattern.strip(), "0", str(sys.maxsize)
    if not int(first or 0) <= edit[1] <= int(last or first):
        return False
    path, wanted = os.path.abspath(edit[0]), os.path.normpath(name)
    return name == edit[0] or fnmatchcase(path, wanted) or fnmatchcase(path, f"*/{wanted}")


def _remap_flags(edits: list[Edit], decision: Decision) -> list[str] | None:
    digests = {name: digest for name, digest, _ in decision.files}
    by_file: dict[str, list[tuple[int, int, bytes]]] = {}
    for name, start, end, new in (replacement for edit in edits for replacement in edit[3]):
        by_file.setdefault(name, []).append((start, end, new))
    flags = []
    for name, replacements in by_file.items():
        if cache.digest(text := inputs.contents(name)) != digests[name]:
            return None
        copy = processes.scratch_file(splice(text, dict.fromkeys(replacements)))
        flags += frontend_flags("-remap-file", f"{name};/dev/fd/{copy}")
    return flags
