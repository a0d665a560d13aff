"""Have the compile of the changed text stand in for the trial of its hints.

It must also give the object that a rebuild gives, which has no remarks and doesn't forbid reordering.
"""

import os

from neurovec.toolchain import record
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.remarks import Copy, copies_by_place, obey
from neurovec.wrapper import processes
from neurovec.wrapper.command import Compile, frontend_flags
from neurovec.wrapper.decisions import Output, Untried, timeout
from neurovec.wrapper.first import is_as_plain

_FORCED = b"  - Force: "
"""It marks a loop that stays scalar against its pragma. On x86, forbidding reordering changes no other."""


def compile_as_trial(untried: Untried, start: list[str], command: Compile) -> Output | None:
    """`start` is the compiler and the flags that change the text. On None, no object is left."""
    hints, forbids_reordering, seconds = untried
    remarks = processes.scratch_file()
    extra = frontend_flags("-opt-record-file", f"/dev/fd/{remarks}", "-opt-record-passes", record.passes())
    extra += ["-mllvm", "-hints-allow-reordering=false"] * forbids_reordering
    extra += ["-fintegrated-cc1"]  # Or the front end could outlive a time-out, and write its object later.
    processes.remove_if_ended(command.object_file)
    status, output = processes.run([*start, *extra, *command.arguments], min(seconds, timeout()))
    text = processes.take(remarks)
    copies: dict[tuple[str, int, int], list[Copy]] = {}
    for (name, line, column), own in copies_by_place(record.read_remarks(text)).items():
        copies.setdefault((os.path.basename(name), line, column), []).extend(own)
    are_obeyed = all(
        obey(copies.get((os.path.basename(name), line, column), []), Factors(*factors))
        for name, line, column, factors in hints
    )
    if status == 0 and are_obeyed and _FORCED not in text and is_as_plain(output[1], text):
        return output
    processes.remove_unfinished()
    return None
