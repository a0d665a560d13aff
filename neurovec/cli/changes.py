"""What `annotate` and `strip` do with a report: write it or show it, and pick the exit status."""

import sys
from typing import TYPE_CHECKING

from neurovec.cli.common import ERROR, WOULD_CHANGE, say
from neurovec.errors import counted, shown

if TYPE_CHECKING:
    from neurovec.annotate.report import Report


def print_diff(report: "Report") -> None:
    sys.stdout.flush()
    for change in report.changes:
        sys.stdout.buffer.write(change.diff())
    sys.stdout.flush()


def diff_as_text(report: "Report") -> str:
    return b"".join(change.diff() for change in report.changes).decode(errors="surrogateescape")


def conclude(report: "Report", dry_run: bool, summary: list[str]) -> int:
    sys.stdout.flush()
    for note in report.notes:
        say(f"note: {note}")
    for error in report.errors:
        say(str(error))
    for change in report.changes if dry_run else ():
        say(f"would change {shown(change.path)}")
    if not report.file_count and not report.errors and not report.skipped_files:
        say("note: no C or C++ files were found")
    changed = f"{len(report.changes)} of {counted(report.file_count, 'file')}"
    failed = f"; {counted(len(report.errors), 'error')}" if report.errors else ""
    say(" ".join([*summary, f"{changed} {'would change' if dry_run else 'changed'}{failed}."]))
    return ERROR if report.errors else WOULD_CHANGE if dry_run and report.changes else 0
