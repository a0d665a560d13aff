"""Take every hint out again."""

from collections.abc import Sequence
from pathlib import Path

from neurovec.annotate.report import Change, Report
from neurovec.patterns import Excludes
from neurovec.toolchain.collect import collect


def plan_strip(paths: Sequence[Path], excludes: Excludes = ()) -> Report:
    report = Report()
    files = report.read(collect(paths, excludes, report.errors, everywhere=True))
    report.changes = [Change(path, file.text, file.plain) for path, file in files.items() if file.offsets]
    return report
