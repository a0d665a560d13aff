"""Run the user's own compile first, with LLVM's remarks. If no change is chosen, it is the only one.

Remarks have clang track source locations, which with one known exception changes no code. Some flags put
locations into an output, as OpenMP and -fstack-usage do, so all flags must be known not to.
"""

import itertools
import os
import time
from collections.abc import Iterable

from neurovec.toolchain import driver, record
from neurovec.toolchain.includes import PROJECT_FOLDERS, SYSTEM_FOLDERS, search_folders
from neurovec.toolchain.loop_metadata import locations_change_nothing
from neurovec.toolchain.own_compile import OwnCompile
from neurovec.wrapper import ANNOTATED, StepAside, inputs, processes, reasons
from neurovec.wrapper.command import FOR_SPEED, Compile, check_flags, frontend_flags, matching
from neurovec.wrapper.compilers import Compiler
from neurovec.wrapper.decisions import Decision, Output
from neurovec.wrapper.scan import absent_headers, project_files

_HARMLESS = """-fPI* -fpi* -fno-* -fvisibility* -fstack-protector* -fstack-clash-protection -fcf-protection*
    -ffunction-sections -fdata-sections -ffile-prefix-map=* -fdebug-prefix-map=* -fmacro-prefix-map=*
    -fomit-frame-pointer -fasynchronous-unwind-tables -funwind-tables -fexceptions -fcxx-exceptions -frtti
    -fstrict-* -fwrapv -fcommon -fsigned-char -funsigned-char -ffreestanding -fbuiltin -fplt -fmerge-* -fpch-*
    -ffast-math -ffp-* -fmath-errno -ffinite-math-only -funsafe-math-optimizations -funroll-* -finline*
    -ftree-* -fvectorize -fslp-vectorize -falign-* -fsized-deallocation -ftemplate-* -fconstexpr-*
    -fpermissive -fdiagnostics-color* -fdiagnostics-show-option -fcolor-diagnostics -fmessage-length=*
    -ferror-limit=* -g -g0 -g1 -g2 -g3 -ggdb* -gdwarf* -gline-tables-only -gsplit-dwarf* -gz*"""
_FROM_LLVM = (b"pass-failed", b"misexpect", b"backend-plugin", b"frame-larger-than", b"attribute-warning")
_SYSTEM = ("-internal-isystem", "-internal-externc-isystem")
_PREFIX_MAPS = ("-ffile-prefix-map=", "-fdebug-prefix-map=")


class FirstCompile:
    def __init__(self, compiler: Compiler, command: Compile, answer: driver.Answer) -> None:
        """Raises StepAside if it fails, to show plain clang's errors."""
        flags = _all_flags(command, answer)
        # Under -MMD, asking for system headers would change the depfile. A precompiled header lists none.
        self._lists_all = not any(
            "-MMD" in word or "-dependency-file" in word or word.startswith("-include") for word in flags
        )
        self._flags, source = command.flags, command.sources[0][0]
        remarks, listing = processes.scratch_file(), processes.scratch_file()
        extra = frontend_flags(
            *("-opt-record-file", f"/dev/fd/{remarks}", "-header-include-file", f"/dev/fd/{listing}"),
            *("-opt-record-passes", record.passes(record.INLINER, record.IDIOMS, record.EVERY_FUNCTION)),
            *["-sys-header-deps"] * self._lists_all,
        )
        start, before = time.time_ns(), _children_seconds()
        status, output = processes.run(
            [*compiler.command, "-fno-crash-diagnostics", *extra, *command.arguments]
        )
        seconds, text, listed = _children_seconds() - before, processes.take(remarks), processes.take(listing)
        if status != 0:
            raise StepAside(reasons.CLANG_ERROR)
        processes.remove_if_ended(command.object_file)
        self.output: Output | None = output if is_as_plain(output[1], text) else None
        """What plain clang would have said, if that is known."""
        self._contents = {x: inputs.contents(x) for x in (source, *inputs.listed(listed))}
        self.has_plain_code = locations_change_nothing(answer.frontend, self._contents.values())
        self.files = [inputs.note(name, data, start) for name, data in self._contents.items()]
        self._own = [source, *_own_headers(self._contents, command, answer.frontend)]
        is_unchanged = all(inputs.is_older(name, start) for name in self._contents)
        is_annotated = any(ANNOTATED in data for data in self._contents.values())
        is_usable = is_unchanged and not is_annotated and _keeps_base_names(flags, self._contents)
        self.seen = OwnCompile(text, os.fsdecode(b"".join(output)), seconds) if is_usable else None
        """None if the remarks aren't the analysis's: a file has changed, is renamed, or has stored hints."""

    def said(self, decision: Decision) -> Output | None:
        """What plain clang says. For a decision without edits, it also means that the object can stay."""
        return self.output if self.seen and (decision.edits or self.has_plain_code) else None

    def without_candidates(self) -> Decision | None:
        """A decision, if no loop of the project's may gain. It has no files if they aren't all known."""
        if self.seen is None or self.seen.has_candidate(set(map(os.path.basename, self._own))):
            return None
        if not self._lists_all:
            return Decision([], [], reasons.NO_LOOP)
        return Decision(self.files, [], reasons.NO_LOOP, absent_headers(self._contents, self._flags))


def allowing_remarks(compiler: Compiler, command: Compile) -> driver.Answer | None:
    """What the driver makes of the command, or None if remarks might change its outputs."""
    answer = driver.for_target(compiler.command, command.words, "c++" if compiler.is_cxx else "c")
    if answer.is_shim or not answer.frontend or command.sources[1:]:
        return None
    triple, flags = _triple(answer), _all_flags(command, answer)
    shaping = [word for word in flags if word.startswith(("-f", "-g", "-mllvm", "-S"))]
    is_known = triple.startswith(("x86_64-", "aarch64-")) and "-linux" in triple
    if not is_known or ["-c"] not in command.flags or matching(shaping, _HARMLESS) != shaping:
        return None
    try:
        if not answer.is_as_typed:
            check_flags(answer.flags, FOR_SPEED)
    except StepAside:
        return None
    return answer


def may_be_trial(command: Compile, answer: driver.Answer, first: FirstCompile | None) -> bool:
    """Whether the changed compile may stand in for a trial. On Arm, a trial's flags change other loops."""
    is_narrowed = os.environ.get("NEUROVEC_ONLY") or os.environ.get("NEUROVEC_LIMIT")
    is_one_process = not any(flag.startswith("-fno-integrated-") for flag in _all_flags(command, answer))
    if is_narrowed or not is_one_process or not _triple(answer).startswith("x86_64-"):
        return False
    if first:
        return first.has_plain_code and first.output is not None
    texts = (text for _, text in project_files([command.sources[0][0]], command.flags))
    return locations_change_nothing(answer.frontend, texts)


def _triple(answer: driver.Answer) -> str:
    return answer.frontend[answer.frontend.index("-triple") + 1]


def _all_flags(command: Compile, answer: driver.Answer) -> list[str]:
    return command.words if answer.is_as_typed else [*command.words, *answer.flags]


def is_as_plain(diagnostics: bytes, remarks: bytes) -> bool:
    """A warning from LLVM names the loop or the call only if locations are tracked.

    A pragma or a system header may silence it there, but not at the function, where plain clang puts it.
    """
    if b"--- !Failure\n" in remarks:
        return False
    are_named = diagnostics.count(b"warning:") <= diagnostics.count(b"[-W")
    return are_named and not any(b"[-W" + name in diagnostics for name in _FROM_LLVM)


def _own_headers(names: Iterable[str], command: Compile, frontend: list[str]) -> list[str]:
    """One search folder may lie in another, and the innermost counts."""
    system = search_folders(command.flags, SYSTEM_FOLDERS, "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
    system += [value for name, value in itertools.pairwise(frontend) if name in _SYSTEM]
    is_own = dict.fromkeys(search_folders(command.flags, PROJECT_FOLDERS, "CPATH"), True)
    is_own |= dict.fromkeys(system, False) | {os.path.dirname(command.sources[0][0]) or ".": True}
    folders = sorted(((f"{folder}/", own) for folder, own in is_own.items()), reverse=True)
    return [x for x in names if next((own for folder, own in folders if x.startswith(folder)), True)]


def _keeps_base_names(flags: list[str], names: Iterable[str]) -> bool:
    """A prefix map may end inside one, as `src/=.` does, which turns src/a.c into .a.c."""
    maps = (flag.split("=", 2)[1:] for flag in flags if flag.startswith(_PREFIX_MAPS))
    return all(
        os.path.basename("".join(new) + name[len(old) :]) == os.path.basename(name)
        for old, *new in maps
        for name in names
        if name.startswith(old)
    )


def _children_seconds() -> float:
    return (times := os.times()).children_user + times.children_system
