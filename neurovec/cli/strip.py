"""`neurovec strip`"""

from pathlib import Path

import typer

from neurovec import settings
from neurovec.cli.changes import conclude, print_diff
from neurovec.cli.common import Check, Diff, Exclude, Paths


def strip(paths: Paths, check: Check = False, diff: Diff = False, exclude: Exclude = None) -> None:
    """Remove neurovec's hints, restoring the original bytes."""
    from neurovec.annotate.strip import plan_strip

    flags = settings.Settings(excludes=((Path.cwd(), tuple(exclude or ())),))
    report = plan_strip(paths, settings.resolve(flags, *paths).excludes)
    if diff:
        print_diff(report)
    elif not check:
        report.write()
    raise typer.Exit(conclude(report, check or diff, []))
